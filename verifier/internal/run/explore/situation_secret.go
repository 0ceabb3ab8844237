package explore

import (
	"context"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
)

var withSecret situation

func init() {
	define(&withSecret, situation{
		name: "secret", meaning: message.Fixed("with a made-up password or token"), order: 70,
		whyNot: noSuchArgument, each: trySecrets,
	})
}

func trySecrets(ctx context.Context, e *explorer, s success) {
	g := s.target
	var variants []attempt
	for _, leaf := range g.variable(&withSecret, func(l invent.Leaf) bool { return l.IsSecret() || l.IsSecretNumber() || l.IsFreeForm() }) {
		var value any = e.run.Env.Secret
		if leaf.IsSecretNumber() {
			value = e.run.Env.SecretNumber
		} else if leaf.IsFreeForm() {
			value = map[string]any{"password": e.run.Env.Secret, "api_key": e.run.Env.Secret, "token": e.run.Env.Secret, "authorization": e.run.Env.Secret}
		}
		variants = append(variants, e.args.setting(s.attempt, &withSecret, leaf, value))
	}
	if e.tryVariants(ctx, variants); variants == nil {
		return
	}
	// Loggers that mask a success's arguments often write a failure's out whole.
	s.attempt = variants[0]
	tryInvalid(ctx, e, s)
	tryUnknownID(ctx, e, s)
	for _, c := range e.callers {
		if !g.worksFor(c) && (g.reads() || c.pool == s.pool && e.mayNameAll(ctx, s.objects, c)) {
			e.try(ctx, s.as(c))
		}
	}
}
