package play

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
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A ActionResult is what came of a list of actions. Its result is the last one's that ran.
type ActionResult struct {
	action.Result
	// Scope is what conditions on that result read.
	Scope *expr.Scope
	// Suspect is set if the reply reads like an error, and the suite says nothing of what it should be.
	Suspect bool
	// Expires is set for a token that its issuer cannot revoke.
	Expires    time.Time
	key, keyID any
}

// Perform runs actions in order for a key, which may be nil. What they save becomes the key's vars.
func (r *Run) Perform(ctx context.Context, actions suite.KeyActions, k *Key, id string, purpose action.Purpose) (done ActionResult, err error) {
	k = cmp.Or(k, &Key{scope: map[string]any{}})
	identity := maps.Clone(k.scope)
	if k.grant != nil {
		identity["key"] = k.grant.AccessToken(false)
	}
	for i, spec := range actions {
		why := purpose
		if purpose == action.Issuing && spec.Manual.IsSet() && i < len(actions)-1 {
			why = action.Ordinary
		}
		scope := r.Scope.With("identity", identity).With("vars", k.vars).With("call", callScope(id)).With("oauth", ctx.Value(loginKey{}))
		if done.Result, err = r.System.Act(ctx, &spec.Action, scope, cmp.Or(spec.Timeout, r.Suite.Timeout), why); err == nil && done.Rejection != "" {
			err = errors.New(done.Rejection)
		}
		if err != nil && done.Lost {
			return done, lostAction{err}
		} else if err != nil {
			return done, err
		}
		done.Scope, done.Suspect = done.Bind(scope), done.Suspect || spec.Expect == nil && done.Result.Suspect()
		if err = r.save(spec, &done, identity); purpose == action.Issuing {
			k.scope["vars"] = identity["vars"] // nobody else has the key yet
		}
		if err = cmp.Or(err, Unmet(spec.Expect, done.Scope)); err != nil {
			return done, err
		}
	}
	return done, nil
}

// performPersistently is Perform for actions that end or restore something, and so may be run again if their answer is lost.
// If the first attempt did its work, the second may be turned down. Whether the work was done is then for later calls to show.
func (r *Run) performPersistently(ctx context.Context, actions suite.KeyActions, k *Key, id string) (done ActionResult, err error) {
	attempts := 0
	err = r.persistently(ctx, k, func() (err error) {
		attempts++
		done, err = r.Perform(ctx, actions, k, id, action.Ordinary)
		return err
	})
	if attempts > 1 && err != nil && done.Status/100 == 4 {
		done.Suspect, done.Scope, err = true, done.Bind(r.Scope), nil
	}
	return done, err
}

func (r *Run) save(spec *suite.KeyAction, done *ActionResult, identity map[string]any) (err error) {
	vars := map[string]any{}
	if earlier, ok := identity["vars"].(map[string]any); ok {
		maps.Copy(vars, earlier)
	}
	for name, e := range spec.Save {
		value, evalErr := e.Eval(done.Scope)
		switch err = errors.Join(err, evalErr); name {
		case "key":
			done.key, identity[name] = value, value
		case "key_id":
			done.keyID, identity[name] = value, value
		default:
			vars[name], identity["vars"] = value, vars
			if text, isText := value.(string); isText && vocabulary.IsLogin(name) {
				r.Secrets.Add(text)
			}
		}
	}
	if err != nil {
		// The reply may hold a key that we cannot mask, so only its shape is shown.
		return message.Errorf("%w; the reply has the shape %s", err, shape(done.Data))
	}
	return nil
}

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

// Unmet says why the first condition that does not hold does not, or is nil.
func Unmet(conditions []*expr.Expr, scope *expr.Scope) error {
	for _, c := range conditions {
		if !c.Holds(scope) {
			return message.Errorf("%s", message.Join(failed(c, scope)...))
		}
	}
	return nil
}
