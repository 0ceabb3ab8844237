package oauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
)

// A Grant is an access token, with those that renew it.
type Grant struct {
	client   *Client
	resource string
	seen     func(string)

	// The client's lock guards these.
	token   *oauth2.Token
	renewAt time.Time
	// earlier are the access tokens that it has replaced.
	earlier []string
}

func (g *Grant) fetch(ctx context.Context) (*oauth2.Token, error) {
	if g.client.Grant == "client_credentials" {
		return g.client.exchange(ctx, g.resource, url.Values{})
	}
	return g.refresh(ctx)
}

func (g *Grant) refresh(ctx context.Context) (*oauth2.Token, error) {
	if g.client.Grant == "refresh_token" {
		return g.client.refreshStored(ctx, g.resource)
	}
	return g.client.refresh(ctx, g.resource, g.token.RefreshToken)
}

// newest returns the refresh token that works now. Another grant of the client may have had a stored one rotated.
func (g *Grant) newest() string {
	if g.client.Grant == "refresh_token" {
		return g.client.stored
	}
	return g.token.RefreshToken
}

// MaySendRefreshToken reports whether the refresh token may be tried as the MCP server's bearer.
func (g *Grant) MaySendRefreshToken(disposable bool) bool {
	return (disposable || g.client.Grant != "refresh_token") && (g.client.ServerURL == "" || isPrivate(g.client.ServerURL))
}

func (g *Grant) adopt(token *oauth2.Token) {
	if g.seen(token.AccessToken); g.token != nil && g.token.AccessToken != token.AccessToken {
		g.earlier = append(g.earlier, g.token.AccessToken)
	}
	g.token, g.renewAt = token, time.Now().Add(time.Until(token.Expiry)/2)
}

// AccessToken returns the token, after renewing it if that is asked for and half its life is over.
func (g *Grant) AccessToken(renew bool) string {
	g.client.mu.Lock()
	defer g.client.mu.Unlock()
	if renew && !g.token.Expiry.IsZero() && time.Now().After(g.renewAt) {
		if token, err := g.fetch(context.Background()); err == nil {
			g.adopt(token)
		} else {
			g.renewAt = time.Now().Add(time.Second)
		}
	}
	return g.token.AccessToken
}

// Earlier returns the access tokens that it has replaced.
func (g *Grant) Earlier() []string {
	g.client.mu.Lock()
	defer g.client.mu.Unlock()
	return slices.Clone(g.earlier)
}

// Expiry is when the access token ends by itself, or zero.
func (g *Grant) Expiry() time.Time {
	g.client.mu.Lock()
	defer g.client.mu.Unlock()
	return g.token.Expiry
}

// RefreshToken is "" if the issuer gave none.
func (g *Grant) RefreshToken() string {
	g.client.mu.Lock()
	defer g.client.mu.Unlock()
	return g.newest()
}

// Disposable reports whether the run may revoke it unasked. That could end a stored refresh token too.
func (g *Grant) Disposable() bool {
	return g.client.Grant != "refresh_token" && g.client.server.Revocation != ""
}

// Revoke revokes all its tokens by RFC 7009. Lasting is set if the issuer says that it cannot revoke such an access token.
func (g *Grant) Revoke(ctx context.Context) (lasting bool, _ error) {
	c := g.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server.Revocation == "" {
		return false, errors.New("the issuer has none; give keys.revoke")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, token := range slices.Concat([]string{g.token.AccessToken, g.newest()}, g.earlier) {
		if token == "" {
			continue
		}
		form, request := url.Values{"token": {token}}, http.Request{Header: http.Header{}}
		if c.config.Endpoint.AuthStyle == oauth2.AuthStyleInHeader {
			request.SetBasicAuth(url.QueryEscape(c.config.ClientID), url.QueryEscape(c.config.ClientSecret))
		} else if form.Set("client_id", c.config.ClientID); c.config.ClientSecret != "" {
			form.Set("client_secret", c.config.ClientSecret)
		}
		status, _, reply, err := c.send(ctx, http.MethodPost, c.server.Revocation, "application/x-www-form-urlencoded", form.Encode(), request.Header)
		if err == nil && token != g.newest() && bytes.Contains(reply, []byte("unsupported_token_type")) {
			lasting = true
		} else if err != nil || status != http.StatusOK {
			return false, cmp.Or(err, fmt.Errorf("it answered HTTP %d: %s", status, reply))
		}
	}
	return lasting, nil
}

// SelfContained reports whether the access token is a JWT, which a server can accept without asking its issuer.
func (g *Grant) SelfContained() bool { return strings.Count(g.AccessToken(false), ".") == 2 }

// Refreshes reports whether the refresh token still gets new tokens. The error says why that is unknown.
func (g *Grant) Refreshes(ctx context.Context) (bool, error) {
	g.client.mu.Lock()
	defer g.client.mu.Unlock()
	return g.tryToReplace(ctx, g.refresh, func(answer *oauth2.RetrieveError) bool { return answer.ErrorCode == "invalid_grant" })
}

// Renews reports whether the issuer gives a new access token, which then replaces the old one. The error says why that is unknown.
func (g *Grant) Renews(ctx context.Context) (bool, error) {
	g.client.mu.Lock()
	defer g.client.mu.Unlock()
	if g.client.Grant != "client_credentials" && g.newest() == "" {
		return false, nil
	}
	return g.tryToReplace(ctx, g.fetch, func(answer *oauth2.RetrieveError) bool {
		return slices.Contains([]int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden}, answer.Response.StatusCode)
	})
}

// tryToReplace asks for a new token, and adopts it. An answer that is the issuer's refusal is no error.
func (g *Grant) tryToReplace(ctx context.Context, ask func(context.Context) (*oauth2.Token, error), isRefusal func(*oauth2.RetrieveError) bool) (bool, error) {
	token, err := ask(ctx)
	if answer, answered := errors.AsType[*oauth2.RetrieveError](err); answered && isRefusal(answer) {
		return false, nil
	}
	if err == nil {
		g.adopt(token)
	}
	return err == nil, err
}

// audience returns whom a JWT says that it is for, and whether the token is one.
func (g *Grant) audience() (names []string, known bool) {
	parts := strings.Split(g.AccessToken(false), ".")
	if len(parts) != 3 {
		return nil, false
	}
	claims, err := base64.RawURLEncoding.DecodeString(parts[1])
	for _, name := range gjson.GetBytes(claims, "aud").Array() {
		names = append(names, name.Str)
	}
	return names, err == nil
}

// IsForSameAudience reports whether the token is plainly good wherever the other is. Some issuers ignore the resource that is asked for.
func (g *Grant) IsForSameAudience(other *Grant) bool {
	ours, known := g.audience()
	theirs, alsoKnown := other.audience()
	return known && alsoKnown && !slices.ContainsFunc(theirs, func(name string) bool { return !slices.Contains(ours, name) })
}
