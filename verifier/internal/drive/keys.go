package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/action"
	"github.com/mcpverify/mcpverify/verifier/internal/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A key is a credential with its value.
type key struct {
	history.Key
	// identity is what ${identity} gives for it.
	identity map[string]any
	// vars are those of the scenario that issued it, for revoking it later.
	vars    map[string]any
	revoked atomic.Bool
}

// describe evaluates an identity, all but its key.
func (r *run) describe(name string) (*key, error) {
	spec := r.suite.Identities[name]
	id, err := spec.Owner.ID.Fill(r.scope)
	email, emailErr := spec.Owner.Email.Render(r.scope)
	vars, varsErr := spec.Vars.Fill(r.scope)
	k := &key{Key: history.Key{Identity: name, Email: r.text(email)}, vars: map[string]any{}}
	owner := map[string]any{}
	if id != nil {
		owner["id"], k.UserID = id, r.text(expr.Text(id))
	}
	if email != "" {
		owner["email"] = email
	}
	k.identity = map[string]any{"name": name, "owner": owner, "vars": vars}
	return k, errors.Join(err, emailErr, varsErr)
}

// register makes a key's value known to the masks, and then the key to the history.
func (r *run) register(k *key, value string, id any) {
	r.state.Lock()
	defer r.state.Unlock()
	r.keys = append(r.keys, k)
	k.Ref, k.identity["key"] = len(r.keys), value
	// A short word that is written out in the suite is a dummy, such as "invalid".
	if k.Unwatched = len(value) < secret.MinLength || k.Literal && len(value) < 8; !k.Unwatched {
		r.secrets.AddKey(value, k.Ref)
	}
	if id != nil && id != "" {
		k.identity["key_id"], k.ID = id, r.text(expr.Text(id))
	}
	r.expectValues(k.ID, k.UserID, k.Email)
	r.add(history.Event{Key: &k.Key})
}

// loadGiven evaluates the keys that the suite gives, so that all are masked from the start.
func (r *run) loadGiven() error {
	for _, name := range suite.InFileOrder(r.suite.Identities) {
		if r.suite.Issues(name) {
			continue
		}
		spec := r.suite.Identities[name]
		k, err := r.describe(name)
		value, valueErr := spec.Key.Render(r.scope)
		id, idErr := spec.KeyID.Render(r.scope)
		if err := errors.Join(err, valueErr, idErr); err != nil {
			return fmt.Errorf("the identity %s: %w", name, err)
		}
		k.Literal = len(spec.Key.Exprs) == 0
		r.register(k, value, id)
		r.given[name] = k
	}
	return nil
}

// keyOf returns the identity's key in this scenario, and issues one at first use.
func (t *turn) keyOf(ctx context.Context, name string) (*key, error) {
	if k := t.current(name); k != nil {
		return k, nil
	}
	return t.issueKey(ctx, name)
}

func (sc *scenario) current(name string) *key {
	sc.state.Lock()
	defer sc.state.Unlock()
	return cmp.Or(sc.held[name], sc.given[name])
}

func (t *turn) issueKey(ctx context.Context, name string) (*key, error) {
	k, err := t.describe(name)
	if err != nil {
		return nil, err
	}
	k.Issued, k.vars = true, maps.Clone(t.vars)
	t.ledger.phase(ctx, setUp{kind: history.PhaseIssue, step: t.step.ID, key: &k.Key, subject: name, hurried: true}, func() {
		t.ledger.without(func() { err = t.mint(ctx, k) })
	})
	if err != nil {
		return nil, fmt.Errorf("cannot issue a key for %s: %w; check keys.issue", name, err)
	}
	t.state.Lock()
	defer t.state.Unlock()
	if t.given[name] != nil {
		t.given[name] = k // the given key may be revoked, and later scenarios need one
	} else {
		t.held[name] = k
	}
	return k, nil
}

func (t *turn) mint(ctx context.Context, k *key) error {
	spec := t.suite.Keys.Issue
	if !spec.Manual.IsSet() {
		// Ctrl-C must not cut in between the backend making the key and our
		// learning of it, or it could not be revoked.
		if err := ctx.Err(); err != nil {
			return err
		}
		ctx = context.WithoutCancel(ctx)
	}
	scope, result, err := t.perform(ctx, spec, k, t.newID(), action.Issuing)
	if t.keepEvidence(result.Evidence); err != nil {
		if !spec.Manual.IsSet() {
			err = fmt.Errorf("%w; if a key was made all the same, revoke it by hand", err)
		}
		return err
	}
	saved, _ := result.Data.(map[string]any) // what an operator pasted, unless save says otherwise
	if spec.Save != nil {
		saved = map[string]any{}
	}
	for name, e := range spec.Save {
		value, evalErr := e.Eval(scope)
		saved[name], err = value, errors.Join(err, evalErr)
	}
	value, _ := saved["key"].(string)
	if value != "" || saved["key_id"] != nil {
		t.register(k, value, saved["key_id"]) // whatever else is wrong, it has to be revoked
	}
	switch {
	case err != nil || value == "":
		// The reply holds a key that we cannot mask, so only its shape is shown.
		return fmt.Errorf("%w; the reply has the shape %s, and a key may have been made that has to be revoked by hand",
			cmp.Or(err, errors.New("save.key gives no text")), shape(result.Data))
	case spec.Save["key_id"] != nil && k.ID == "":
		return errors.New("save.key_id gives no value")
	}
	return unmet(spec.Expect, scope)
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

func unmet(conditions []*expr.Expr, scope *expr.Scope) error {
	for _, c := range conditions {
		if !c.Holds(scope) {
			return errors.New(strings.Join(failed(c, scope), "; "))
		}
	}
	return nil
}

// perform runs a key action, and returns the scope for its expect and save.
func (r *run) perform(ctx context.Context, spec *suite.KeyAction, k *key, id string, purpose action.Purpose) (*expr.Scope, action.Result, error) {
	scope := r.scope.With("identity", k.identity).With("vars", k.vars).With("call", map[string]any{"id": id})
	result, err := r.actions.Run(ctx, &spec.Action, scope, cmp.Or(spec.Timeout, r.suite.Timeout), purpose)
	if err == nil && result.Rejection != "" {
		err = errors.New(result.Rejection)
	}
	return result.Bind(scope), result, err
}

// revokeKey runs keys.revoke, and returns the scope of its result.
func (r *run) revokeKey(ctx context.Context, k *key, id string, keep func(browser.Evidence)) (*expr.Scope, error) {
	spec := r.suite.Keys.Revoke
	scope, result, err := r.perform(ctx, spec, k, id, action.Ordinary)
	if keep(result.Evidence); err == nil {
		err = unmet(spec.Expect, scope)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot revoke %s: %w; check keys.revoke", k.name(), err)
	}
	k.revoked.Store(true)
	return scope, nil
}

func (k *key) name() string { return strings.TrimSpace(k.Identity + "'s key " + k.ID) }

// revokeIssued revokes the keys that the run issued and that are still live.
func (r *run) revokeIssued(ctx context.Context) {
	for _, k := range r.keys {
		if !k.Issued || k.revoked.Load() {
			continue
		}
		r.Progress(history.Progress{Note: "revoking the keys that the run issued"})
		if _, err := r.revokeKey(ctx, k, r.newID(), func(browser.Evidence) {}); err != nil {
			r.trouble(sentence(err.Error()), "The key is still live; revoke it by hand.")
		}
	}
}
