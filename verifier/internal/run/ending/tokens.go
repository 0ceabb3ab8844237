package ending

import (
	"context"
	"net/http"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// proveRefreshDead shows that a revoked token's refresh token gets no new one.
func (p Prover) proveRefreshDead(ctx context.Context, r *play.Revoked) {
	k := r.Key
	if k.Grant == nil || k.Grant.RefreshToken() == "" {
		return
	}
	if r.Step.Verb == "expire" || r.Step.Verb == "lifetime" {
		p.Run.Duties.Of(k).Reopen() // a refresh token is meant to outlast its access token, and is left to the clean-up
		return
	}
	switch works, err := k.Grant.Refreshes(ctx); {
	case err != nil:
		p.Log.Doubt(message.Errorf("whether the refresh token of %s is dead is unknown: %w", k.Identity, err))
	case works:
		p.Run.Duties.Of(k).Reopen()
		p.Log.Fail(history.RevokedKeyAccepted, "", message.New("After the revocation, the refresh token of %s still got a new access token.", k.Identity))
	default:
		p.Log.Observe(history.Observation{Rule: history.RevokedKeyAccepted, Verdict: history.Pass})
	}
}

// renews reports whether a person whose access has ended still gets a new token. The server must refuse that one too.
func (p Prover) renews(ctx context.Context, k *credential.Key) bool {
	if k.Grant == nil || p.Log.Stopped() {
		return false
	}
	renewed, err := k.Grant.Renews(ctx)
	if err != nil {
		p.Log.Doubt(message.Errorf("whether %s can still get a new token is unknown: %w", k.Identity, err))
	}
	return renewed
}

// TryForeignTokens makes a call that has worked with the key, with the identity's tokens that are not meant for this server.
func (p Prover) TryForeignTokens(ctx context.Context, k *credential.Key, step *suite.Step, known []history.Tool) {
	if k.Grant == nil {
		return
	}
	other, err := p.Suite.Identities[k.Identity].OAuth.OtherResource.Render(p.Run.Env.Scope)
	if foreign := p.Keys.RefreshTokenAsKey(k); foreign != nil && err == nil {
		p.tryForeign(ctx, foreign, step, known, message.New("a refresh token"))
	}
	if other != "" {
		var foreign *credential.Key
		if foreign, err = p.Keys.TokenFor(ctx, k, other); err == nil {
			p.tryForeign(ctx, foreign, step, known, message.New("a token for %s", other))
		}
	}
	if err != nil {
		p.Log.Doubt(message.Errorf("cannot get a token for other_resource: %w", err))
	}
}

func (p Prover) tryForeign(ctx context.Context, k *credential.Key, step *suite.Step, known []history.Tool, what message.Text) {
	x, err := p.Sender.Prepare(step, k)
	if err != nil {
		p.Log.Doubt(err)
		return
	}
	x.Call.Step, x.Call.Expected, x.Call.Probe = p.Step.ID, "", history.ProbeNew
	x.Call.Asks = &history.Asks{Rows: &history.Count{Open: true}, RowsFor: history.OutcomeOK} // a success is a finding anyway
	k.Revoked.Store(true)                                                                     // its sessions are not expected to go as usual
	if l, failure := p.Sessions.Dial(ctx, k, dial.Opening{For: dial.ForProbe, Known: known}); failure != nil {
		p.Sender.StandIn(x, failure)
	} else {
		defer p.Sessions.HangUp(ctx, l)
		p.Sender.MakeWay(ctx, x)
		p.Sender.Send(ctx, l, x)
	}
	p.Sender.Finish(ctx, x, false)
	o := history.Observation{Rule: history.ForeignToken, Call: x.Call.ID}
	switch {
	case x.Call.Outcome == history.OutcomeOK:
		o.Verdict, o.Detail = history.Fail, []message.Text{message.New("%s succeeded with %s as the bearer.", x.Call.Tool, what)}
	case x.Call.Outcome == history.OutcomeRefused || x.Call.Code == http.StatusForbidden:
		o.Verdict = history.Pass
	default:
		o.Detail = []message.Text{message.New("With %s as the bearer, %s neither succeeded nor was refused: %s", what, x.Call.Tool, x.Call.Text)}
	}
	p.Log.Observe(o)
}
