package tap

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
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
