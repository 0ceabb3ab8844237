package credential

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/environment"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Result is what came of a list of actions. Its result is the last one's that ran.
type Result struct {
	action.Result
	// Scope is what conditions on that result read.
	Scope *expr.Scope
	// Suspect is set if the reply reads like an error, and the suite says nothing of what it should be.
	Suspect bool
	// Expires is set for a token that its issuer cannot revoke.
	Expires time.Time
	// Key and KeyID are what the actions saved under those names.
	Key, KeyID any
	// Last is the index of the last action that ran.
	Last int
}

// Actions runs the lists of actions that a suite has for keys, logins and outages.
type Actions struct {
	Journal *journal.Journal
	Env     *environment.Environment
	Timeout time.Duration
	// Act carries out one action.
	Act func(context.Context, *suite.Action, *expr.Scope, time.Duration, action.Purpose) (action.Result, error)
}

type loginKey struct{}

// WithLogin gives the actions of an OAuth login the address to go to, as ${oauth.url}.
func WithLogin(ctx context.Context, address string) context.Context {
	return context.WithValue(ctx, loginKey{}, map[string]any{"url": address})
}

// Perform runs actions in order for a key, which may be nil. What they save becomes the key's vars.
func (a *Actions) Perform(ctx context.Context, actions suite.KeyActions, k *Key, id string, purpose action.Purpose) (done Result, err error) {
	k = cmp.Or(k, &Key{Scope: map[string]any{}})
	identity := maps.Clone(k.Scope)
	if k.Grant != nil {
		identity["key"] = k.Grant.AccessToken(false)
	}
	for i, spec := range actions {
		why := purpose
		if purpose == action.Issuing && spec.Manual.IsSet() && i < len(actions)-1 {
			why = action.Ordinary
		}
		done.Last = i
		scope := a.Env.Scope.With("identity", identity).With("vars", k.Vars).With("call", CallScope(id)).With("oauth", ctx.Value(loginKey{}))
		if done.Result, err = a.Act(ctx, &spec.Action, scope, cmp.Or(spec.Timeout, a.Timeout), why); err == nil && done.Rejection != "" {
			err = errors.New(done.Rejection)
		}
		if err != nil && done.Lost {
			return done, lostAction{err}
		} else if err != nil {
			return done, err
		}
		done.Scope, done.Suspect = done.Bind(scope), done.Suspect || spec.Expect == nil && done.Result.Suspect()
		if err = a.save(spec, &done, identity); purpose == action.Issuing {
			k.Scope["vars"] = identity["vars"] // nobody else has the key yet
		}
		if err = cmp.Or(err, expr.Unmet(spec.Expect, done.Scope)); err != nil {
			return done, err
		}
	}
	return done, nil
}

// PerformSurely is Perform for actions that end or restore something, and so may be run again if their answer is lost.
// If the first attempt did its work, the second may be turned down. Whether the work was done is then for later calls to show.
func (a *Actions) PerformSurely(ctx context.Context, actions suite.KeyActions, k *Key, id string) (done Result, err error) {
	attempts := 0
	err = a.Persistently(ctx, k, func() (err error) {
		attempts++
		done, err = a.Perform(ctx, actions, k, id, action.Ordinary)
		return err
	})
	if attempts > 1 && err != nil && done.Status/100 == 4 {
		done.Suspect, done.Scope, err = true, done.Bind(a.Env.Scope), nil
	}
	return done, err
}

func (a *Actions) save(spec *suite.KeyAction, done *Result, identity map[string]any) (err error) {
	vars := map[string]any{}
	if earlier, ok := identity["vars"].(map[string]any); ok {
		maps.Copy(vars, earlier)
	}
	for name, e := range spec.Save {
		value, evalErr := e.Eval(done.Scope)
		switch err = errors.Join(err, evalErr); name {
		case "key":
			done.Key, identity[name] = value, value
		case "key_id":
			done.KeyID, identity[name] = value, value
		default:
			vars[name], identity["vars"] = value, vars
			if text, isText := value.(string); isText && vocabulary.IsLogin(name) {
				a.Journal.Secrets.Add(text)
			}
		}
	}
	if err != nil {
		// The reply may hold a key that we cannot mask, so only its shape is shown.
		return message.Errorf("%w; the reply has the shape %s", err, done.Shape())
	}
	return nil
}

// Shape shows the fields of the reply without their values.
func (r Result) Shape() string { return shape(r.Data) }

func shape(value any) string {
	object, ok := value.(map[string]any)
	if !ok {
		return "…"
	}
	var fields []string
	for _, name := range slices.Sorted(maps.Keys(object)) {
		fields = append(fields, name+": "+shape(object[name]))
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// A lostAction is the error of an action whose request or answer the network lost.
type lostAction struct{ error }

func (e lostAction) Unwrap() error { return e.error }

// IsLost reports whether an action failed for that reason.
func IsLost(err error) bool { return errors.As(err, &lostAction{}) }

// Persistently runs an action again while the network loses its answer. It is for actions that do no harm if they are carried out twice.
func (a *Actions) Persistently(ctx context.Context, k *Key, act func() error) (err error) {
	session.Persist(ctx, func(after session.Setback) (*session.Reply, session.Setback) {
		if after == session.Lost {
			a.Journal.NoteLoss(cmp.Or(k, &Key{}).Ref)
		}
		if err = act(); IsLost(err) {
			return &session.Reply{}, session.Lost
		}
		return nil, session.NoSetback
	})
	return err
}
