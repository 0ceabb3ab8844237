package play

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/oauth"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// loginKey holds ${oauth} in the context of a login's actions.
type loginKey struct{}

// clientOf returns the identity's OAuth client, which lasts for the run.
func (t *Turn) clientOf(ctx context.Context, k *Key) (*oauth.Client, error) {
	t.Approving.Lock()
	defer t.Approving.Unlock()
	if c := t.clients[k.Identity]; c != nil {
		return c, nil
	}
	spec, server := t.Suite.Identities[k.Identity].OAuth, t.Spec.Server
	transport := session.Transport(t.Suite.TLSOf(k.Identity))
	s := oauth.Settings{Grant: spec.Grant, Scopes: spec.Scopes, Origins: spec.Origins, RedirectPort: spec.RedirectPort, Mask: t.Secrets.Add,
		Rotated: func(path string) {
			t.AddEdit(history.Edit{Kind: history.Changed, Identity: k.Identity, Tool: "oauth.refresh_token", Object: k.Identity + " → " + path})
		},
		HTTP: &http.Client{Transport: transport, CheckRedirect: session.SameOrigin, Timeout: t.Suite.Timeout}}
	templates := map[*string]expr.Template{&s.Issuer: spec.Issuer, &s.Resource: spec.Resource, &s.Audience: spec.Audience, &s.ClientID: spec.ClientID, &s.ClientSecret: spec.ClientSecret, &s.RefreshToken: spec.RefreshToken}
	if server != nil && server.Client != nil {
		s.ServerURL = server.Client.Entry.URL
	} else if server != nil {
		templates[&s.ServerURL] = server.URL
	}
	var c *oauth.Client
	var err error
	for into, template := range templates {
		if *into, err = template.Render(t.ScopeFor(k, t.NewID())); err != nil {
			return nil, err
		}
	}
	s.Login = func(ctx context.Context, address string) error {
		if spec.Login == nil {
			yes, err := t.Operator.Confirm(ctx, fmt.Sprintf("Log in as %s at %s in a browser on this machine. Have you?", k.Identity, address))
			return cmp.Or(err, map[bool]error{false: message.Errorf("the operator said no")}[yes])
		}
		jar, _ := cookiejar.New(nil) // it fails only for options
		browser := &http.Client{Transport: transport, Jar: jar, CheckRedirect: func(next *http.Request, via []*http.Request) error {
			return map[bool]error{false: http.ErrUseLastResponse}[len(via) < 20 && c.Visits(next.URL.String())]
		}}
		person, _ := t.describe(k.Identity) // it has been evaluated before
		_, err := t.Perform(action.WithClient(context.WithValue(ctx, loginKey{}, map[string]any{"url": address}), browser), spec.Login, person, t.NewID(), action.Ordinary)
		return err
	}
	if c, err = oauth.New(ctx, s); err == nil {
		t.clients[k.Identity] = c
	}
	return c, err
}

// authorize makes the key an OAuth token.
func (t *Turn) authorize(ctx context.Context, k *Key) error { return t.obtain(ctx, k, "") }

func (t *Turn) obtain(ctx context.Context, k *Key, otherResource string) error {
	k.bearer = true
	c, err := t.clientOf(ctx, k)
	if err != nil {
		return err
	}
	id, err := t.Suite.Identities[k.Identity].KeyID.Render(t.Scope)
	if err != nil {
		return err
	}
	grant, err := c.Obtain(ctx, otherResource, func(token string) {
		if k.Ref == 0 {
			t.register(k, token, id)
		} else {
			t.Secrets.AddKey(token, k.Ref)
			t.Secrets.AddParts(token, k.Ref)
		}
	})
	if err == nil {
		k.Issued, k.grant, k.duty = true, grant, t.owe(history.Duty{Kind: history.LiveKey}, k)
		t.Secrets.AddKey(grant.RefreshToken(), k.Ref)
	}
	return err
}

func (r *Run) revokeGrant(ctx context.Context, k *Key) (done ActionResult, err error) {
	k.Revoked.Store(true) // or a call in between would renew it
	lasting, err := k.grant.Revoke(ctx)
	if done.Scope = r.Scope; lasting {
		done.Expires = k.grant.Expiry()
	}
	return done, err
}

// Expires returns the end of a token that a server may accept without asking its issuer, or zero.
func (k *Key) Expires() time.Time {
	if k.grant == nil || !k.grant.SelfContained() {
		return time.Time{}
	}
	return k.grant.Expiry()
}

// expired reports whether the key is a token that could not be renewed in time.
func (k *Key) expired() bool {
	return k.grant != nil && !k.Revoked.Load() && !k.grant.Expiry().IsZero() && time.Now().After(k.grant.Expiry().Add(-time.Second))
}

// ProveRefreshDead shows that a revoked token's refresh token gets no new one.
func (t *Turn) ProveRefreshDead(ctx context.Context, k *Key) {
	if k.grant == nil || k.grant.RefreshToken() == "" {
		return
	}
	switch works, err := k.grant.Refreshes(ctx); {
	case err != nil:
		t.Doubt(message.Errorf("whether the refresh token of %s is dead is unknown: %w", k.Identity, err))
	case works:
		k.duty.tried, k.duty.Done = false, false
		t.Fail(history.RevokedKeyAccepted, "", message.New("After the revocation, the refresh token of %s still got a new access token.", k.Identity))
	default:
		t.Observe(history.Observation{Step: t.Step.ID, Rule: history.RevokedKeyAccepted, Verdict: history.Pass})
	}
}

// TryForeignTokens makes a call that has worked with the key, with the identity's tokens that are not meant for this server.
func (t *Turn) TryForeignTokens(ctx context.Context, k *Key, step *suite.Step, known []history.Tool) {
	if k.grant == nil {
		return
	}
	other, err := t.Suite.Identities[k.Identity].OAuth.OtherResource.Render(t.Scope)
	// A stored refresh token is the user's own, and is not ours to hand to the server under test.
	if refresh := k.grant.RefreshToken(); refresh != "" && err == nil && k.grant.MaySendRefreshToken(t.Suite.Identities[k.Identity].Disposable) {
		foreign, _ := t.describe(k.Identity) // it has been evaluated before
		foreign.bearer = true
		t.register(foreign, refresh, nil)
		t.tryForeign(ctx, foreign, step, known, message.New("a refresh token"))
	}
	if other != "" {
		foreign, _ := t.describe(k.Identity)
		if t.Pacer.Without(func() { err = t.obtain(ctx, foreign, other) }); err == nil && foreign.grant.IsForSameAudience(k.grant) {
			err = message.Errorf("the issuer ignored it, and gave a token for this server's audience; remove other_resource")
		} else if err == nil {
			t.tryForeign(ctx, foreign, step, known, message.New("a token for %s", other))
		}
	}
	if err != nil {
		t.Doubt(message.Errorf("cannot get a token for other_resource: %w", err))
	}
}

func (t *Turn) tryForeign(ctx context.Context, k *Key, step *suite.Step, known []history.Tool, what message.Text) {
	x, err := t.Prepare(step, k)
	if err != nil {
		t.Doubt(err)
		return
	}
	x.Call.Step, x.Call.Expected, x.Call.Probe = t.Step.ID, "", history.ProbeNew
	x.Call.Asks = &history.Asks{Rows: &history.Count{Open: true}, RowsFor: history.OutcomeOK} // a success is a finding anyway
	k.Revoked.Store(true)                                                                     // its sessions are not expected to go as usual
	if l, failure := t.Dial(ctx, k, Opening{For: ForProbe, Known: known}); failure != nil {
		t.StandIn(x, failure)
	} else {
		defer t.HangUp(ctx, l)
		t.MakeWay(ctx, x)
		t.Send(ctx, l, x)
	}
	t.Finish(ctx, x, false)
	o := history.Observation{Step: t.Step.ID, Rule: history.ForeignToken, Call: x.Call.ID}
	switch {
	case x.Call.Outcome == history.OutcomeOK:
		o.Verdict, o.Detail = history.Fail, []message.Text{message.New("%s succeeded with %s as the bearer.", x.Call.Tool, what)}
	case x.Call.Outcome == history.OutcomeRefused || x.Call.Code == http.StatusForbidden:
		o.Verdict = history.Pass
	default:
		o.Detail = []message.Text{message.New("With %s as the bearer, %s neither succeeded nor was refused: %s", what, x.Call.Tool, x.Call.Text)}
	}
	t.Observe(o)
}
