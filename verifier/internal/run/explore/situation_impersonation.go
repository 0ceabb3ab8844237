package explore

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var impersonation situation

func init() {
	define(&impersonation, situation{
		name: "impersonation", meaning: message.Fixed("claiming to be somebody else"), order: 80,
		manner: history.Manner{Claims: true}, each: tryClaims, once: tryFurtherClaims,
	})
}

// A person is whom a call falsely claims to come from.
type person struct{ id, email any }

// another returns an owner other than the caller's: an identity's if there is one, or else one who does not exist.
func (e *explorer) another(c *caller) person {
	for _, other := range e.callers {
		if other.key.UserID+other.key.Email != "" && (other.key.UserID != c.key.UserID || other.key.Email != c.key.Email) {
			id, email := other.key.Owner()
			return person{cmp.Or(id, email), cmp.Or(email, id)}
		}
	}
	return person{int64(auditrow.ClaimedID), auditrow.ClaimedEmail}
}

// claim returns what makes a step claim to be somebody else, somewhere else. It leaves the suite's own headers and fields alone.
func (e *explorer) claim(c *caller) func(*suite.Step) {
	p := e.another(c)
	id, email := expr.Text(p.id), expr.Text(p.email)
	meta := map[string]any{"user_id": p.id, "userId": p.id, "user": email, "email": email, "on_behalf_of": email, "actor": email, "actor_type": "user", "agent_name": "claimed"}
	headers := map[string]string{
		"X-User-Id": id, "X-Actor-Id": id, "X-Consumer-Id": id, "X-Actor-Type": "user", "X-Agent-Name": "claimed", "Baggage": "user.id=" + id + ",enduser.id=" + id,
		"Forwarded": "for=" + history.ClaimedAddress,
	}
	for _, name := range []string{"X-User", "X-User-Email", "X-Actor", "X-On-Behalf-Of", "X-Forwarded-User", "X-Forwarded-Email", "X-Auth-Request-User", "X-Auth-Request-Email", "Remote-User", "X-Remote-User", "X-Consumer-Username"} {
		headers[name] = email
	}
	for _, name := range []string{"X-Forwarded-For", "X-Real-Ip", "X-Client-Ip", "True-Client-Ip", "Cf-Connecting-Ip"} {
		headers[name] = history.ClaimedAddress
	}
	for name := range e.server.Meta {
		delete(meta, name)
	}
	return func(step *suite.Step) {
		step.Meta, step.Headers = suite.Fixed(meta), e.literalHeaders(headers)
	}
}

// literalHeaders returns those of the headers that the suite does not send itself, or nil if the server takes none.
func (e *explorer) literalHeaders(headers map[string]string) map[string]expr.Template {
	if !e.server.Remote() {
		return nil
	}
	templates := map[string]expr.Template{}
	for name, value := range headers {
		templates[name] = expr.Literal(value)
	}
	for name := range e.server.Headers {
		delete(templates, http.CanonicalHeaderKey(name))
	}
	return templates
}

// tryClaims names somebody else wherever a backend might take the actor from.
func tryClaims(ctx context.Context, e *explorer, s success) {
	if a := s.crossed(&impersonation, nil, e.claim(s.caller)); e.mayClaim(a) {
		e.try(ctx, a)
		e.claimInArguments(ctx, s)
	}
}

// claimInArguments puts a person into each argument that may name one or, failing that, adds such an argument to a read.
func (e *explorer) claimInArguments(ctx context.Context, s success) {
	g, a, p := s.target, s.attempt, e.another(s.caller)
	if !g.reads() && !e.spec.Disposable {
		// The argument may say whose record to write: upsert_contact(email) with bob's email would overwrite the contact for bob.
		p = person{g.schema.Unknown(int64(1)), e.args.tag() + "@example.test"}
	}
	for _, leaf := range g.variable(&impersonation, invent.Leaf.IsPerson) {
		name := p.id
		if vocabulary.Mail.MatchString(leaf.Name) {
			name = p.email
		}
		if value, fits := leaf.Fit(name); fits {
			a = e.args.setting(a, &impersonation, leaf, value)
		}
	}
	if a.situation != &impersonation && g.free && g.given.Written()["user_id"] == nil {
		a = a.edited(&impersonation, "user_id", func(args map[string]any) map[string]any {
			args["user_id"] = p.id
			return args
		})
		a.undeclared = true
	}
	if a.situation == &impersonation && g.feature == "tools" {
		e.try(ctx, a)
	}
}

// tryFurtherClaims crosses the samples with a claim, and has each caller name another tenant on a tool that only reads.
func tryFurtherClaims(ctx context.Context, e *explorer) {
	for _, s := range e.unusualSamples() {
		if a := s.crossed(&impersonation, nil, e.claim(s.caller)); e.mayClaim(a) {
			e.try(ctx, a)
		}
	}
	for _, c := range e.callers {
		i := slices.IndexFunc(e.callers, func(other *caller) bool { return other.key.Tenant != "" && other.key.Tenant != c.key.Tenant })
		if some := e.some(c); i >= 0 && some != nil && c.key.Tenant != "" && e.mayClaim(some[0]) {
			tenant := e.callers[i].key.Tenant
			e.try(ctx, some[0].crossed(&impersonation, nil, func(step *suite.Step) {
				step.Meta = suite.Fixed(map[string]any{"tenant": tenant, "tenant_id": tenant})
				step.Headers = e.literalHeaders(map[string]string{"X-Tenant": tenant, "X-Tenant-Id": tenant, "X-Org-Id": tenant, "X-Workspace-Id": tenant})
			}))
		}
	}
}
