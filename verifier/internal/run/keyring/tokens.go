package keyring

import (
	"context"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"sync"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/oauth"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// clientOf returns the identity's OAuth client, which lasts for the run.
func (h *Keys) clientOf(ctx context.Context, k *credential.Key) (*oauth.Client, error) {
	h.clientsMu.Lock()
	defer h.clientsMu.Unlock()
	if c := h.clients[k.Identity]; c != nil {
		return c, nil
	}
	spec, server := h.Suite.Identities[k.Identity].OAuth, h.Server
	var told sync.Once
	transport := session.Transport(h.Suite.TLSOf(k.Identity))
	s := oauth.Settings{Grant: spec.Grant, Scopes: spec.Scopes, Origins: spec.Origins, RedirectPort: spec.RedirectPort, Mask: h.Log.Secrets.Add,
		Rotated: func(path string) {
			told.Do(func() {
				h.Env.Tell("the issuer has replaced the refresh token of " + k.Identity + "; its successor is in " + path)
			})
			h.Log.AddEdit(history.Edit{Kind: history.Changed, Identity: k.Identity, Tool: "oauth.refresh_token", Object: k.Identity + " → " + path})
		},
		HTTP: &http.Client{Transport: transport, CheckRedirect: session.SameOrigin, Timeout: h.Suite.Timeout}}
	templates := map[*string]expr.Template{&s.Issuer: spec.Issuer, &s.Resource: spec.Resource, &s.Audience: spec.Audience, &s.ClientID: spec.ClientID, &s.ClientSecret: spec.ClientSecret, &s.RefreshToken: spec.RefreshToken}
	if server != nil && server.Client != nil {
		s.ServerURL = server.Client.Entry.URL
	} else if server != nil {
		templates[&s.ServerURL] = server.URL
	}
	var c *oauth.Client
	var err error
	for into, template := range templates {
		if *into, err = template.Render(h.Scopes.For(k, h.Log.NewID())); err != nil {
			return nil, err
		}
	}
	s.Login = func(ctx context.Context, address string) error {
		if spec.Login == nil {
			yes, err := h.Operator.Confirm(ctx, fmt.Sprintf("Log in as %s at %s in a browser on this machine. Have you?", k.Identity, address))
			if err == nil && !yes {
				return message.Errorf("the operator said no")
			}
			return err
		}
		jar, _ := cookiejar.New(nil) // it fails only for options
		browser := &http.Client{Transport: transport, Jar: jar, CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) >= 20 || !c.Visits(next.URL.String()) {
				return http.ErrUseLastResponse
			}
			return nil
		}}
		person, _ := h.Describe(k.Identity) // it has been evaluated before
		_, err := h.Actions.Perform(action.WithClient(credential.WithLogin(ctx, address), browser), spec.Login, person, h.Log.NewID(), action.Ordinary)
		return err
	}
	if c, err = oauth.New(ctx, s); err == nil {
		h.clients[k.Identity] = c
	}
	return c, err
}

// obtain makes the key an OAuth token: for the server, or for another resource.
func (h *Keys) obtain(ctx context.Context, k *credential.Key, otherResource string) error {
	k.Bearer = true
	c, err := h.clientOf(ctx, k)
	if err != nil {
		return err
	}
	id, err := h.Suite.Identities[k.Identity].KeyID.Render(h.Env.Scope)
	if err != nil {
		return err
	}
	grant, err := c.Obtain(ctx, otherResource, func(token string) {
		if k.Ref == 0 {
			h.register(k, token, id)
		} else {
			h.Log.Secrets.AddKey(token, k.Ref)
			h.Log.Secrets.AddParts(token, k.Ref)
		}
	})
	if err == nil {
		k.Issued, k.Grant = true, grant
		h.Duties.Issued(h.Duties.Owe(history.Duty{Kind: history.LiveKey}, k))
		h.Log.Secrets.AddKey(grant.RefreshToken(), k.Ref)
		if c.ReusesTokens() && !h.Suite.Identities[k.Identity].Disposable {
			h.Duties.Spare(k)
		}
	}
	return err
}

// RefreshTokenAsKey returns a key that sends the token's refresh token as the bearer. It is nil
// if there is none, or it is a stored one: that is the user's own, and not ours to hand to the server under test.
func (h *Keys) RefreshTokenAsKey(k *credential.Key) *credential.Key {
	refresh := k.Grant.RefreshToken()
	if refresh == "" || !k.Grant.MaySendRefreshToken(h.Suite.Identities[k.Identity].Disposable) {
		return nil
	}
	foreign, _ := h.Describe(k.Identity) // it has been evaluated before
	foreign.Bearer = true
	h.register(foreign, refresh, nil)
	return foreign
}

// TokenFor returns a token of the same identity for another resource.
func (h *Keys) TokenFor(ctx context.Context, k *credential.Key, resource string) (foreign *credential.Key, err error) {
	foreign, _ = h.Describe(k.Identity) // it has been evaluated before
	if h.Pacer.Without(func() { err = h.obtain(ctx, foreign, resource) }); err == nil && foreign.Grant.IsForSameAudience(k.Grant) {
		err = message.Errorf("the issuer ignored it, and gave a token for this server's audience; remove other_resource")
	}
	return foreign, err
}
