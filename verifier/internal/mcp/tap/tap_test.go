package tap

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestATargetUnderAPrivateAuthorityGetsNoCertificateOfOurs(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) > 0 {
			t.Error("the tap has shown a certificate")
		}
	}))
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequestClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	trusting := server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	trusting.Certificates = server.TLS.Certificates
	target, err := url.Parse(server.URL)
	testkit.Must(t, err)
	for settings, want := range map[*tls.Config]int{nil: http.StatusBadGateway, trusting: http.StatusOK} {
		reply := httptest.NewRecorder()
		if newProxy(target, settings).ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)); reply.Code != want {
			t.Errorf("got %d, want %d: %s", reply.Code, want, reply.Body)
		}
	}
}

func TestTheTapChangesNeitherARequestNorWhereItGoesNext(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", strings.Replace(r.Header.Get("Next"), "BACKEND", "http://"+r.Host, 1))
		w.WriteHeader(http.StatusTemporaryRedirect)
		fmt.Fprint(w, r.RequestURI, r.Header["X-Forwarded-For"], r.Header["Forwarded"], r.Header["X-Forwarded-Host"])
	}))
	defer backend.Close()
	target, err := url.Parse(backend.URL + "/api")
	testkit.Must(t, err)
	for next, want := range map[string]string{
		"BACKEND/api/notes/?a=1": "/notes/?a=1", "/api/notes/": "/notes/", "BACKEND/login": backend.URL + "/login", "https://other.example.test/api/x": "https://other.example.test/api/x",
	} {
		request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/notes?a=1;b=2", nil), httptest.NewRecorder()
		request.Header = http.Header{"X-Forwarded-For": {"203.0.113.7"}, "Forwarded": {"for=203.0.113.7"}, "Next": {next}}
		newProxy(target, nil).ServeHTTP(reply, request)
		if got := reply.Header().Get("Location"); got != want || reply.Body.String() != "/api/notes?a=1;b=2[203.0.113.7] [for=203.0.113.7] []" {
			t.Errorf("%s became %s, and the backend saw %s", next, got, reply.Body)
		}
	}
}
