// Package oauth gets an identity's tokens as the MCP authorization specification says.
package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// maxReply is the size of the largest document that an authorization server may send.
const maxReply = 1 << 20

// Settings are an identity's oauth section, evaluated.
type Settings struct {
	Audience                             string
	ServerURL, Issuer, Resource          string
	ClientID, ClientSecret, RefreshToken string
	Grant                                string
	Scopes                               []string
	// Origins are those besides the issuer's own at which it may have endpoints.
	Origins []string
	// Rotated is told where the successor of a stored refresh token has been saved.
	Rotated      func(path string)
	RedirectPort int
	HTTP         *http.Client
	// Mask is told of every secret before anything else is.
	Mask func(string)
	// Login takes the person through the authorization URL.
	Login func(ctx context.Context, address string) error
}

// metadata is what RFC 8414 and OpenID discovery say of an authorization server.
type metadata struct {
	Issuer        string   `json:"issuer"`
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	Registration  string   `json:"registration_endpoint"`
	Revocation    string   `json:"revocation_endpoint"`
	Methods       []string `json:"token_endpoint_auth_methods_supported"`
	SendsIssuer   bool     `json:"authorization_response_iss_parameter_supported"`
	Challenges    []string `json:"code_challenge_methods_supported"`
}

func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return "none"
	}
	return u.Scheme + "://" + u.Host
}

func pathOf(address string) string {
	path, _, _ := strings.Cut(strings.TrimPrefix(address, origin(address)), "?")
	return strings.TrimSuffix(path, "/")
}

// send returns the reply, with its body read.
func (s *Settings) send(ctx context.Context, method, address, kind, body string, header http.Header) (status int, _ http.Header, reply []byte, _ error) {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return 0, nil, nil, err
	}
	maps.Copy(request.Header, header)
	request.Header.Set("Accept", "application/json, text/event-stream")
	if kind != "" {
		request.Header.Set("Content-Type", kind)
	}
	response, err := s.HTTP.Do(request)
	if err != nil {
		return 0, nil, nil, err
	}
	defer response.Body.Close()
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		reply, err = io.ReadAll(io.LimitReader(response.Body, maxReply))
	}
	return response.StatusCode, response.Header, reply, err
}

// first reads the first of the addresses that has a JSON document.
func first[T any](ctx context.Context, s *Settings, addresses ...string) (document T, err error) {
	for _, address := range addresses {
		status, _, reply, sendErr := s.send(ctx, http.MethodGet, address, "", "", nil)
		if sendErr == nil && status == http.StatusOK && json.Unmarshal(reply, &document) == nil {
			return document, nil
		}
		err = cmp.Or(err, sendErr, fmt.Errorf("%s has no metadata (HTTP %d)", address, status))
	}
	return document, err
}

func challenge(header http.Header, name string) string {
	found := regexp.MustCompile(`\b` + name + `=(?:"([^"]*)"|([^\s,]+))`).FindStringSubmatch(strings.Join(header.Values("WWW-Authenticate"), ", "))
	if found == nil {
		return ""
	}
	return found[1] + found[2]
}

// issuers asks the MCP server who issues its tokens, and fills in the resource and the scopes.
func (s *Settings) issuers(ctx context.Context) ([]string, error) {
	if s.ServerURL == "" {
		return nil, nil
	}
	_, header, _, err := s.send(ctx, http.MethodPost, s.ServerURL, "application/json", `{"jsonrpc":"2.0","id":1,"method":"ping"}`, nil)
	if err != nil {
		return nil, err
	}
	home := origin(s.ServerURL)
	addresses := []string{home + "/.well-known/oauth-protected-resource" + pathOf(s.ServerURL), home + "/.well-known/oauth-protected-resource"}
	if named := challenge(header, "resource_metadata"); origin(named) == home || named != "" && origin(named) == origin(s.Issuer) {
		addresses = []string{named}
	}
	// Before 2025-06-18 there was no such document, and the server was its own issuer.
	resource, _ := first[struct {
		Resource string   `json:"resource"`
		Servers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported"`
	}](ctx, s, addresses...)
	// A server that could name another's resource would be handed that one's token.
	if s.Resource == "" && resource.Resource != "" && (origin(resource.Resource) != home || !strings.HasPrefix(pathOf(s.ServerURL)+"/", pathOf(resource.Resource)+"/")) {
		return nil, fmt.Errorf("the server calls itself %s; if that is right, add to the oauth section: resource: %[1]s", resource.Resource)
	}
	s.Resource = cmp.Or(s.Resource, resource.Resource, home+pathOf(s.ServerURL))
	if s.Scopes == nil {
		s.Scopes = strings.Fields(cmp.Or(challenge(header, "scope"), strings.Join(resource.Scopes, " ")))
	}
	return resource.Servers, nil
}

// discover finds the authorization server. Nothing is sent to one that the suite does not vouch for.
func (s *Settings) discover(ctx context.Context) (m metadata, _ error) {
	named, err := s.issuers(ctx)
	if err != nil {
		return m, fmt.Errorf("cannot ask the server who issues its tokens: %w", err)
	}
	home, issuer := origin(s.ServerURL), s.Issuer
	if issuer == "" {
		if issuer = append(named, home)[0]; origin(issuer) != home {
			return m, fmt.Errorf("the server takes its tokens from %s, which has another origin; if you trust it with your secret, add to the oauth section: issuer: %[1]s", issuer)
		}
	}
	at, path := origin(issuer), pathOf(issuer)
	m, err = first[metadata](ctx, s, at+"/.well-known/oauth-authorization-server"+path, at+"/.well-known/openid-configuration"+path, at+path+"/.well-known/openid-configuration")
	if err != nil {
		return m, err
	}
	if strings.TrimSuffix(m.Issuer, "/") != strings.TrimSuffix(issuer, "/") {
		return m, fmt.Errorf("the metadata of %s is that of another issuer, %s", issuer, m.Issuer)
	}
	for _, endpoint := range []string{m.Authorization, m.Token, m.Registration, m.Revocation} {
		trusted := origin(endpoint) == at || slices.ContainsFunc(s.Origins, func(o string) bool { return origin(o) == origin(endpoint) })
		switch {
		case endpoint == "":
		case !trusted:
			return m, fmt.Errorf("the issuer has an endpoint at %s; if you trust that with your secret, add to the oauth section: origins: [%[1]s]", origin(endpoint))
		case !isPrivate(endpoint):
			return m, fmt.Errorf("the issuer has an endpoint at %s, and secrets do not go over plain HTTP except on loopback; use https", origin(endpoint))
		}
	}
	return m, nil
}

// isPrivate reports whether nobody on the way can read what is sent to the address.
func isPrivate(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}
