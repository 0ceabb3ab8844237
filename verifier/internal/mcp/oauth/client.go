package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/mcpverify/mcpverify/internal/host"
	"github.com/mcpverify/mcpverify/internal/retry"
)

const timeout = 30 * time.Second

// A Client is one identity at its authorization server. It is safe for concurrent use.
type Client struct {
	Settings
	server metadata
	config oauth2.Config
	// mu is held while tokens are fetched, and guards stored.
	mu sync.Mutex
	// stored is the suite's refresh token or, once the issuer has rotated that, its newest successor.
	stored string
	// inBody is set once the token endpoint has been found to want the secret in the body.
	inBody bool
	// isCompared is set once two tokens have been fetched in a row, and reuses unless they differed.
	isCompared, reuses bool
}

// New discovers the authorization server.
func New(ctx context.Context, s Settings) (*Client, error) {
	s.Mask(s.ClientSecret)
	s.Mask(s.RefreshToken)
	m, err := s.discover(ctx)
	c := &Client{Settings: s, server: m, stored: s.RefreshToken}
	c.config = oauth2.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret, Scopes: s.Scopes, Endpoint: oauth2.Endpoint{AuthURL: m.Authorization, TokenURL: m.Token}}
	return c, err
}

// enrol registers a client if there is none, and settles how it authenticates.
func (c *Client) enrol(ctx context.Context) error {
	if c.config.ClientID == "" {
		if c.server.Registration == "" {
			return errors.New("the issuer does not register clients, so a client_id is needed")
		}
		registration := map[string]any{"client_name": "mcpverify", "grant_types": []string{c.Grant}, "response_types": []string{}, "redirect_uris": []string{}}
		if c.Grant == "authorization_code" {
			maps.Copy(registration, map[string]any{
				"grant_types": []string{c.Grant, "refresh_token"}, "response_types": []string{"code"}, "redirect_uris": []string{c.config.RedirectURL},
				"token_endpoint_auth_method": "none", "application_type": "native",
			})
		}
		body, _ := json.Marshal(registration) // texts always marshal
		status, _, reply, err := c.send(ctx, http.MethodPost, c.server.Registration, "application/json", string(body), nil)
		var client struct {
			ID     string `json:"client_id"`
			Secret string `json:"client_secret"`
			Why    string `json:"error_description"`
		}
		if err != nil || json.Unmarshal(reply, &client) != nil || client.ID == "" {
			return cmp.Or(err, fmt.Errorf("the issuer did not register a client (HTTP %d): %s", status, client.Why))
		}
		c.Mask(client.Secret)
		c.config.ClientID, c.config.ClientSecret = client.ID, client.Secret
	}
	// Left to itself, oauth2 would try one way after the other, and so spend a code or a refresh token twice.
	if c.config.Endpoint.AuthStyle = oauth2.AuthStyleInParams; c.config.ClientSecret != "" && !c.inBody && (c.server.Methods == nil || slices.Contains(c.server.Methods, "client_secret_basic")) {
		c.config.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	return nil
}

// target returns the parameters that say whom a token is for.
func (c *Client) target(resource string) url.Values {
	params := url.Values{}
	if resource != "" && c.Resource != "none" {
		params.Set("resource", resource)
	}
	if c.Audience != "" && resource == c.Resource {
		params.Set("audience", c.Audience)
	} else if c.Audience != "" {
		params.Set("audience", resource)
	}
	return params
}

// exchange asks the token endpoint. It goes through the one flow of oauth2 that
// takes any parameters, since its refresh cannot name a resource.
func (c *Client) exchange(ctx context.Context, resource string, params url.Values) (*oauth2.Token, error) {
	maps.Copy(params, c.target(resource))
	config := clientcredentials.Config{ClientID: c.config.ClientID, ClientSecret: c.config.ClientSecret, TokenURL: c.server.Token, AuthStyle: c.config.Endpoint.AuthStyle, EndpointParams: params}
	if !params.Has("grant_type") {
		config.Scopes = c.Scopes
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, c.HTTP), timeout)
	defer cancel()
	token, err := config.Token(ctx)
	// A client that is not let in has spent no code and no refresh token.
	if refusal := (*oauth2.RetrieveError)(nil); errors.As(err, &refusal) && config.AuthStyle == oauth2.AuthStyleInHeader &&
		(refusal.Response.StatusCode == http.StatusUnauthorized || refusal.ErrorCode == "invalid_client" || refusal.ErrorCode == "unauthorized_client") {
		config.AuthStyle = oauth2.AuthStyleInParams
		if again, againErr := config.Token(ctx); againErr == nil {
			token, err, c.inBody = again, nil, true
			c.config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
		}
	}
	if err == nil {
		c.Mask(token.RefreshToken)
	}
	return token, err
}

func (c *Client) refresh(ctx context.Context, resource, refreshToken string) (*oauth2.Token, error) {
	token, err := c.exchange(ctx, resource, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {refreshToken}})
	if err == nil {
		token.RefreshToken = cmp.Or(token.RefreshToken, refreshToken)
	}
	return token, err
}

// Obtain gets a token for the server or, if other is set, for that resource. Seen is told of each access token.
func (c *Client) Obtain(ctx context.Context, other string, seen func(string)) (*Grant, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := &Grant{client: c, resource: cmp.Or(other, c.Resource), seen: seen}
	var token *oauth2.Token
	var err error
	if c.Grant == "authorization_code" {
		token, err = c.authorize(ctx, g.resource)
	} else if err = c.enrol(ctx); err == nil {
		token, err = g.fetch(ctx)
	}
	if err != nil {
		return nil, err
	}
	if g.adopt(token); c.Grant == "client_credentials" && !c.isCompared {
		retry.Policy{Pause: time.Second, Tries: 3}.Do(ctx, func() (bool, time.Duration) {
			again, err := g.fetch(ctx)
			if c.isCompared, c.reuses = err == nil, err != nil || again.AccessToken == token.AccessToken; err == nil {
				g.adopt(again)
			}
			return err != nil, 0
		})
	}
	return g, nil
}

// ReusesTokens reports whether the issuer may hand out the client's live token again, which a real service may be using.
func (c *Client) ReusesTokens() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reuses
}

// authorize is the authorization code grant, with PKCE and a redirect to loopback.
func (c *Client) authorize(ctx context.Context, resource string) (*oauth2.Token, error) {
	if !slices.Contains(c.server.Challenges, "S256") {
		return nil, errors.New("the issuer does not offer PKCE with S256, without which an MCP client must not go on")
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", c.RedirectPort))
	if err != nil {
		return nil, err
	}
	c.RedirectPort, c.config.RedirectURL = listener.Addr().(*net.TCPAddr).Port, "http://"+listener.Addr().String()+"/callback"
	state, verifier, answers := rand.Text(), oauth2.GenerateVerifier(), make(chan url.Values, 1)
	server := &http.Server{ReadTimeout: timeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Get("state") == state && len(answers) == 0 {
			c.Mask(query.Get("code"))
			answers <- query
			fmt.Fprintln(w, "mcpverify has what it needs. This page can be closed.")
		}
	})}
	stop := host.Serve(server, listener)
	defer stop()
	if err := c.enrol(ctx); err != nil {
		return nil, err
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	for name, values := range c.target(resource) {
		options = append(options, oauth2.SetAuthURLParam(name, values[0]))
	}
	if slices.Contains(c.Scopes, "offline_access") {
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent")) // OpenID Connect asks for it
	}
	if err := c.Login(ctx, c.config.AuthCodeURL(state, options...)); err != nil {
		return nil, fmt.Errorf("the login failed: %w", err)
	}
	var answer url.Values
	select {
	case answer = <-answers:
	case <-time.After(5 * time.Second):
		return nil, errors.New("the login ended, but the issuer has not redirected to " + c.config.RedirectURL)
	}
	if c.server.SendsIssuer && !answer.Has("iss") && !answer.Has("error") {
		return nil, errors.New("the authorization response has no iss, although the issuer says that it sends one (RFC 9207)")
	}
	if answer.Has("error") || answer.Has("iss") && answer.Get("iss") != c.server.Issuer {
		return nil, fmt.Errorf("the issuer did not authorize us: %s", cmp.Or(answer.Get("error_description"), answer.Get("error"), "another issuer answered"))
	}
	return c.exchange(ctx, resource, url.Values{"grant_type": {"authorization_code"}, "code": {answer.Get("code")}, "code_verifier": {verifier}, "redirect_uri": {c.config.RedirectURL}})
}

// Visits reports whether a login may be redirected to the address.
func (c *Client) Visits(address string) bool {
	return slices.Contains([]string{origin(c.server.Issuer), origin(c.server.Authorization), origin(c.config.RedirectURL)}, origin(address))
}
