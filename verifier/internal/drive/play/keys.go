package play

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
	"github.com/mcpverify/mcpverify/verifier/internal/drive/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/drive/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A Key is a credential with its value.
type Key struct {
	history.Key
	// scope is what ${identity} gives for it.
	scope map[string]any
	// vars are those of the scenario that issued it, for revoking it later.
	vars    map[string]any
	Revoked atomic.Bool
}

// describe evaluates an identity, all but its key.
func (r *Run) describe(name string) (*Key, error) {
	spec := r.Suite.Identities[name]
	id, err := spec.Owner.ID.Fill(r.Scope)
	email, emailErr := spec.Owner.Email.Render(r.Scope)
	vars, varsErr := spec.Vars.Fill(r.Scope)
	k := &Key{Key: history.Key{Identity: name, Email: r.Text(email)}, vars: map[string]any{}}
	owner := map[string]any{}
	if id != nil {
		owner["id"], k.UserID = id, r.Text(expr.Text(id))
	}
	if email != "" {
		owner["email"] = email
	}
	k.scope = map[string]any{"name": name, "owner": owner, "vars": vars}
	return k, errors.Join(err, emailErr, varsErr)
}

// register makes a key's value known to the masks, and then the key to the history.
func (r *Run) register(k *Key, value string, id any) {
	r.state.Lock()
	defer r.state.Unlock()
	r.keys = append(r.keys, k)
	k.Ref, k.scope["key"] = len(r.keys), value
	// A short word that is written out in the suite is a dummy, such as "invalid".
	k.Unwatched = len(value) < secret.MinLength || k.Literal && len(value) < 8
	if id != nil && id != "" {
		k.scope["key_id"], k.ID = id, r.Text(expr.Text(id))
	}
	r.AddKey(&k.Key, value)
}

// loadGiven evaluates the keys that the suite gives, so that all are masked from the start.
func (r *Run) loadGiven() error {
	for _, name := range suite.InFileOrder(r.Suite.Identities) {
		if r.Suite.Issues(name) {
			continue
		}
		spec := r.Suite.Identities[name]
		k, err := r.describe(name)
		value, valueErr := spec.Key.Render(r.Scope)
		id, idErr := spec.KeyID.Render(r.Scope)
		if err := errors.Join(err, valueErr, idErr); err != nil {
			return fmt.Errorf("the identity %s: %w", name, err)
		}
		k.Literal = len(spec.Key.Exprs) == 0
		r.register(k, value, id)
		r.given[name] = k
	}
	return nil
}

// KeyOf returns the identity's key in this scenario, and issues one at first use.
func (t *Turn) KeyOf(ctx context.Context, name string) (*Key, error) {
	if k := t.Current(name); k != nil {
		return k, nil
	}
	return t.IssueKey(ctx, name)
}

func (sc *Scenario) Current(name string) *Key {
	sc.state.Lock()
	defer sc.state.Unlock()
	return cmp.Or(sc.held[name], sc.given[name])
}

func (t *Turn) IssueKey(ctx context.Context, name string) (*Key, error) {
	k, err := t.describe(name)
	if err != nil {
		return nil, err
	}
	k.Issued, k.vars = true, maps.Clone(t.vars)
	t.Pacer.Phase(ctx, pace.SetUp{Kind: history.PhaseIssue, Step: t.Step.ID, Key: &k.Key, Hurried: true}, func() bool {
		t.Pacer.Without(func() { err = t.mint(ctx, k) })
		return err == nil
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

func (t *Turn) mint(ctx context.Context, k *Key) error {
	spec := t.Suite.Keys.Issue
	if !spec.Manual.IsSet() {
		// Ctrl-C must not cut in between the backend making the key and our
		// learning of it, or it could not be revoked.
		if err := ctx.Err(); err != nil {
			return err
		}
		ctx = context.WithoutCancel(ctx)
	}
	scope, result, err := t.perform(ctx, spec, k, t.NewID(), action.Issuing)
	if t.KeepEvidence(result.Evidence); err != nil {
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
	return Unmet(spec.Expect, scope)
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

func Unmet(conditions []*expr.Expr, scope *expr.Scope) error {
	for _, c := range conditions {
		if !c.Holds(scope) {
			return errors.New(strings.Join(failed(c, scope), "; "))
		}
	}
	return nil
}

// perform runs a key action, and returns the scope for its expect and save.
func (r *Run) perform(ctx context.Context, spec *suite.KeyAction, k *Key, id string, purpose action.Purpose) (*expr.Scope, action.Result, error) {
	scope := r.Scope.With("identity", k.scope).With("vars", k.vars).With("call", callScope(id))
	result, err := r.System.Act(ctx, &spec.Action, scope, cmp.Or(spec.Timeout, r.Suite.Timeout), purpose)
	if err == nil && result.Rejection != "" {
		err = errors.New(result.Rejection)
	}
	return result.Bind(scope), result, err
}

// RevokeKey runs keys.revoke, and returns the scope of its result.
func (r *Run) RevokeKey(ctx context.Context, k *Key, id string, keep func(browser.Evidence)) (*expr.Scope, error) {
	spec := r.Suite.Keys.Revoke
	scope, result, err := r.perform(ctx, spec, k, id, action.Ordinary)
	if keep(result.Evidence); err == nil {
		err = Unmet(spec.Expect, scope)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot revoke %s: %w; check keys.revoke", journal.KeyName(&k.Key), err)
	}
	k.Revoked.Store(true)
	return scope, nil
}

// Value is the key itself.
func (k *Key) Value() string {
	value, _ := k.scope["key"].(string)
	return value
}

// AllKeys returns the keys that the run has held so far.
func (r *Run) AllKeys() []*Key {
	r.state.Lock()
	defer r.state.Unlock()
	return slices.Clone(r.keys)
}

// RevokeIssued revokes the keys that the run issued and that are still live.
func (r *Run) RevokeIssued(ctx context.Context) {
	for _, k := range r.keys {
		if !k.Issued || k.Revoked.Load() {
			continue
		}
		r.Progress(history.Progress{Note: "revoking the keys that the run issued"})
		if _, err := r.RevokeKey(ctx, k, r.NewID(), func(browser.Evidence) {}); err != nil {
			r.Trouble(journal.Sentence(err.Error()), "The key is still live; revoke it by hand.")
		}
	}
}
