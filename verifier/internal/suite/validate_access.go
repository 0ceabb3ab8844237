package suite

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"

	"github.com/mcpverify/mcpverify/internal/textfile"
)

// tls reads the files. An identity's section adds to the suite's.
func (v *validator) tls(t, outer *TLS) {
	if t == nil {
		return
	}
	if t.Config = (&tls.Config{MinVersion: tls.VersionTLS12}); outer != nil {
		t.Config = outer.Config.Clone()
	}
	if t.CA != "" {
		_, pem, err := textfile.Read(v.suite.Path(t.CA))
		if t.Config.RootCAs, _ = x509.SystemCertPool(); t.Config.RootCAs == nil {
			t.Config.RootCAs = x509.NewCertPool()
		}
		if err != nil || !t.Config.RootCAs.AppendCertsFromPEM(pem) {
			v.add(t.entry("ca").value, "%v", cmp.Or(err, errors.New("this file holds no PEM certificate")))
		}
	}
	if t.Cert+t.Key != "" {
		pair, err := tls.LoadX509KeyPair(v.suite.Path(t.Cert), v.suite.Path(cmp.Or(t.Key, t.Cert)))
		if t.Config.Certificates = []tls.Certificate{pair}; err != nil {
			v.add(t.entry("cert").value, "cannot read the client certificate: %v", err)
		}
	}
}

// TLSOf returns the settings for an identity's requests, or the suite's for "". Nil means the defaults.
func (s *Suite) TLSOf(identity string) *tls.Config {
	if own := s.Identities[identity]; own != nil && own.TLS != nil {
		return own.TLS.Config
	}
	if s.TLS != nil {
		return s.TLS.Config
	}
	return nil
}

func (v *validator) oauth(identity *Identity) {
	o := identity.OAuth
	if o == nil {
		return
	}
	v.refuse(&identity.Source, "oauth", "key")
	v.actions(&o.Source, "login", o.Login)
	switch {
	case o.RefreshToken.IsSet():
		o.Grant = cmp.Or(o.Grant, "refresh_token")
	case o.Login != nil:
		o.Grant = cmp.Or(o.Grant, "authorization_code")
	}
	if o.Grant = cmp.Or(o.Grant, "client_credentials"); o.Grant == "refresh_token" && (!o.RefreshToken.IsSet() || !o.ClientID.IsSet()) {
		v.add(o.node, "this grant needs refresh_token, and the client_id that it was issued to")
	}
	if o.OtherResource.IsSet() && o.Resource.String() == "none" && !o.Audience.IsSet() {
		v.add(o.node, "with resource: none and no audience, a token for other_resource cannot be asked for; remove other_resource")
	}
	if server := v.suite.Server; (server == nil || !server.Remote()) && !o.Issuer.IsSet() {
		v.add(o.node, "oauth needs issuer, unless the suite's server is a URL")
	}
}
