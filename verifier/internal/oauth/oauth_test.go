package oauth

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

// An issuer that rotates refresh tokens, at the MCP server's own origin.
func TestAStoredRefreshTokenIsRotatedAndKept(t *testing.T) {
	current, tokenEndpoint := 1, "/token"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch home := "http://" + r.Host; {
		case r.URL.Path == "/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"issuer": %q, "token_endpoint": %q, "revocation_endpoint": "%[1]s/revoke"}`, home, strings.Replace(tokenEndpoint, "/token", home+"/token", 1))
		case r.FormValue("refresh_token") == fmt.Sprint("r", current) && r.FormValue("resource") == home+"/mcp":
			current++
			fmt.Fprintf(w, `{"access_token": "a%d", "refresh_token": "r%[1]d"}`, current)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	var masked []string
	mask := func(secret string) { masked = append(masked, secret) }
	settings := Settings{ServerURL: server.URL + "/mcp", ClientID: "c", Grant: "refresh_token", RefreshToken: "r1", HTTP: server.Client(), Mask: mask}
	c, err := New(t.Context(), settings)
	testkit.Must(t, err)
	for _, want := range []string{"a2", "a3"} {
		g, err := c.Obtain(t.Context(), "", mask)
		if testkit.Must(t, err); g.AccessToken(true) != want || g.Disposable() {
			t.Errorf("got %s, want %s, which clean-up must leave alone", g.AccessToken(false), want)
		}
	}
	if got := strings.Join(masked, " "); got != " r1 r2 a2 r3 a3" {
		t.Errorf("masked %q", got)
	}
	tokenEndpoint = "https://elsewhere.example.test/t"
	if _, err := New(t.Context(), settings); err == nil || !strings.Contains(err.Error(), "issuer: "+server.URL) {
		t.Errorf("a secret would go to an origin that nobody vouched for: %v", err)
	}
}
