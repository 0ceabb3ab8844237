package oauth

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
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
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	var masked []string
	mask, saved := func(secret string) { masked = append(masked, secret) }, ""
	settings := Settings{
		ServerURL: server.URL + "/mcp", ClientID: "c", Grant: "refresh_token", RefreshToken: "r1", HTTP: server.Client(),
		Mask: mask, Rotated: func(path string) { saved = path },
	}
	var grants []*Grant
	// The second client is a later run, whose suite still gives r1.
	for _, wanted := range [][]string{{"a2", "a3"}, {"a4"}} {
		c, err := New(t.Context(), settings)
		testkit.Must(t, err)
		for _, want := range wanted {
			g, err := c.Obtain(t.Context(), "", mask)
			if testkit.Must(t, err); g.AccessToken(true) != want || g.Disposable() || g.MaySendRefreshToken(false) || !g.MaySendRefreshToken(true) {
				t.Errorf("got %s, want %s, whose refresh token is to be left alone", g.AccessToken(false), want)
			}
			grants = append(grants, g)
		}
	}
	if got := testkit.Read(t, saved); got != "r4\n" || !slices.Contains(masked, "r4") {
		t.Errorf("saved %q, and masked %q", got, masked)
	}
	if works, err := grants[0].Refreshes(t.Context()); !works {
		t.Errorf("a spent refresh token was tried in place of its successor: %v", err)
	}

	settings.Issuer = server.URL
	for endpoint, want := range map[string]string{"https://elsewhere.example.test/t": "origins: [https://elsewhere.example.test]", "http://plain.example.test/t": "plain HTTP"} {
		tokenEndpoint, settings.Origins = endpoint, []string{"http://plain.example.test"}
		if _, err := New(t.Context(), settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a secret would go to %s: %v", endpoint, err)
		}
	}
}

// An issuer that offers both ways to send the secret, takes only the body, and ignores the resource.
func TestAnIssuerWithWaysOfItsOwn(t *testing.T) {
	var asked url.Values
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Method == http.MethodGet:
			fmt.Fprintf(w, `{"issuer": "http://%s", "token_endpoint": "http://%[1]s/token", "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"]}`, r.Host)
		case r.FormValue("client_secret") != "s":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			asked = r.PostForm
			fmt.Fprintf(w, `{"access_token": "h.%s.s"}`, base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"aud": %q}`, cmp.Or(r.FormValue("audience"), "account"))))
		}
	}))
	defer server.Close()
	for audience, isSame := range map[string]bool{"": true, "api": false} {
		ignore := func(string) {}
		c, err := New(t.Context(), Settings{Issuer: server.URL, Resource: "none", Audience: audience, ClientID: "c", ClientSecret: "s", Grant: "client_credentials", HTTP: server.Client(), Mask: ignore})
		testkit.Must(t, err)
		own, err := c.Obtain(t.Context(), "", ignore)
		if testkit.Must(t, err); asked.Has("resource") || asked.Get("audience") != audience {
			t.Errorf("it asked for %v", asked)
		}
		other, err := c.Obtain(t.Context(), "other", ignore)
		if testkit.Must(t, err); other.IsForSameAudience(own) != isSame {
			t.Errorf("with the audience %q, the other token is taken for the same: %v", audience, !isSame)
		}
	}
}

func TestRunsAtOnceSpendNoRefreshTokenTwice(t *testing.T) {
	var current atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch n, _ := strconv.ParseInt(strings.TrimPrefix(r.FormValue("refresh_token"), "r"), 10, 64); {
		case r.Method == http.MethodGet:
			fmt.Fprintf(w, `{"issuer": "http://%s", "token_endpoint": "http://%[1]s/token"}`, r.Host)
		case current.CompareAndSwap(n, n+1):
			fmt.Fprintf(w, `{"access_token": "a", "refresh_token": "r%d"}`, n+1)
		default:
			http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		}
	}))
	defer server.Close()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	ignore := func(string) {}
	var runs sync.WaitGroup
	for range 8 {
		c, err := New(t.Context(), Settings{Issuer: server.URL, ClientID: "c", Grant: "refresh_token", RefreshToken: "r0", HTTP: server.Client(), Mask: ignore, Rotated: ignore})
		testkit.Must(t, err)
		runs.Go(func() {
			for range 5 {
				if _, err := c.Obtain(t.Context(), "", ignore); err != nil {
					t.Error(err)
				}
			}
		})
	}
	runs.Wait()
}
