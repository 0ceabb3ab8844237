package play

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/oauth"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A Key is a credential with its value.
type Key struct {
	history.Key
	// scope is what ${identity} gives for it.
	scope map[string]any
	// vars are those of the scenario that issued it, for revoking it later.
	vars map[string]any
	// Revoked is set once it should not work any more.
	Revoked atomic.Bool
	// withdrawn is set if it was its owner's access that ended. A server may then know the key, and forbid all.
	withdrawn bool
	// absent is set if it stands for the lack of a key.
	absent bool
	// bearer is set for an OAuth token, and grant renews it.
	bearer bool
	grant  *oauth.Grant
	// duty is to revoke it, if the run issued it.
	duty *duty
	// harmless has, by tool, a read-only call that has worked with it.
	harmless sync.Map
}

// describe evaluates an identity, all but its key.
func (r *Run) describe(name string) (*Key, error) {
	spec := r.Suite.Identities[name]
	id, err := spec.Owner.ID.Fill(r.Scope)
	email, emailErr := spec.Owner.Email.Render(r.Scope)
	vars, varsErr := spec.Vars.Fill(r.Scope)
	tenant, tenantErr := spec.Tenant.Render(r.Scope)
	k := &Key{Key: history.Key{Identity: name, Email: r.Text(email), Tenant: r.Text(tenant)}, vars: map[string]any{}}
	owner := map[string]any{}
	if id != nil {
		owner["id"], k.UserID = id, r.Text(expr.Text(id))
	}
	if email != "" {
		owner["email"] = email
	}
	k.scope = map[string]any{"name": name, "owner": owner, "tenant": tenant, "vars": vars}
	return k, errors.Join(err, emailErr, varsErr, tenantErr)
}

// register makes a key's value known to the masks, and then the key to the history.
func (r *Run) register(k *Key, value string, id any) {
	r.state.Lock()
	defer r.state.Unlock()
	r.keys = append(r.keys, k)
	k.Ref, k.scope["key"] = len(r.keys), value
	// A short word that is written out in the suite is a dummy, such as "invalid".
	k.Unwatched = len(value) < secret.MinLength || k.Literal && len(value) < 8
	k.Wordlike = k.Literal && len(value) < 16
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
			return message.Errorf("the identity %s: %w", name, err)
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

// IssueKey gives the identity a new key.
func (t *Turn) IssueKey(ctx context.Context, name string) (*Key, error) {
	k, err := t.IssueSpare(ctx, name)
	if err == nil {
		t.Adopt(k)
	}
	return k, err
}

// IssueSpare issues a key that does not replace the identity's. It is revoked when the scenario ends.
func (t *Turn) IssueSpare(ctx context.Context, name string) (*Key, error) {
	return t.IssueWith(ctx, name, t.Suite.Keys.Issue)
}

// IssueWith is IssueSpare with these actions. If their answer is lost, it issues another key, and the first is named as one that may be left.
func (t *Turn) IssueWith(ctx context.Context, name string, actions suite.KeyActions) (k *Key, err error) {
	err = t.persistently(ctx, nil, func() (err error) {
		k, err = t.issueOnce(ctx, name, actions)
		return err
	})
	return k, err
}

func (t *Turn) issueOnce(ctx context.Context, name string, actions suite.KeyActions) (*Key, error) {
	k, err := t.describe(name)
	if err != nil {
		return nil, err
	}
	k.Issued, k.vars = true, maps.Clone(t.vars)
	t.Pacer.Phase(ctx, pace.SetUp{Kind: history.PhaseIssue, Step: t.Step.ID, Key: &k.Key, Hurried: true}, func() bool {
		t.Pacer.Without(func() {
			if t.Suite.Identities[name].OAuth != nil {
				err = t.authorize(ctx, k)
			} else {
				_, err = t.mint(ctx, actions, k, k, t.NewID())
			}
		})
		return err == nil
	})
	if err != nil {
		section := message.Of("keys.issue")
		if k.bearer {
			section = message.New("its oauth section")
		}
		return nil, message.Errorf("cannot issue a key for %s: %w; check %s", name, err, section)
	}
	t.issued = append(t.issued, k)
	return k, nil
}

// Adopt makes a key the one that its identity uses.
func (t *Turn) Adopt(k *Key) {
	t.state.Lock()
	defer t.state.Unlock()
	if t.given[k.Identity] == nil {
		t.held[k.Identity] = k
		return
	}
	// The given key may be revoked, and later scenarios need one.
	t.given[k.Identity], t.issued = k, slices.DeleteFunc(t.issued, func(issued *Key) bool { return issued == k })
}

// Rotate runs keys.rotate, and returns the key's successor.
func (t *Turn) Rotate(ctx context.Context, old *Key, id string) (k *Key, done ActionResult, err error) {
	if k, err = t.describe(old.Identity); err == nil {
		k.Issued, k.vars = true, maps.Clone(t.vars)
		done, err = t.mint(ctx, t.Suite.Keys.Rotate, old, k, id)
	}
	if err != nil {
		return nil, done, message.Errorf("keys.rotate failed for %s: %w", auditrow.KeyName(&old.Key), err)
	}
	old.Revoked.Store(true)
	t.issued = append(t.issued, k)
	return k, done, nil
}

// Bogus returns a key that is sent as the other is, but has this value, or none.
func (t *Turn) Bogus(like *Key, name, value string) *Key {
	k := &Key{Key: history.Key{Identity: name, Bogus: true}, scope: maps.Clone(like.scope), bearer: like.bearer, absent: value == ""}
	t.register(k, value, nil)
	return k
}

// SendsKey reports whether the scenario's server is given the key at all.
func (t *Turn) SendsKey(k *Key) bool {
	server := t.Spec.Server
	return k.Value() != "" && !server.Page.IsSet() && (k.bearer || usesKey(server.URL) || slices.ContainsFunc(server.Command, usesKey) ||
		slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(server.Headers)), slices.Collect(maps.Values(server.Env)), slices.Collect(maps.Values(server.Meta))), usesKey))
}

var unsureWhy = message.Fixed("keys.issue was begun, and no key came back; if one was made, revoke it by hand")

// mint runs the actions as one key, and makes what they save the value of k.
func (t *Turn) mint(ctx context.Context, actions suite.KeyActions, as, k *Key, id string) (done ActionResult, err error) {
	manual := actions[len(actions)-1].Manual.IsSet()
	if !manual {
		// Ctrl-C must not cut in between the backend making the key and our
		// learning of it, or it could not be revoked.
		if err := ctx.Err(); err != nil {
			return done, err
		}
		var stop context.CancelFunc
		ctx, stop = t.Lasting(ctx)
		defer stop()
	}
	// A run that is killed while the backend makes the key must leave a trace of it.
	intent := t.owe(history.Duty{Kind: history.LiveKey, Unsure: true, Why: unsureWhy}, k)
	done, err = t.Perform(ctx, actions, as, id, action.Issuing)
	t.KeepEvidence(done.Evidence)
	if pasted, ok := done.Data.(map[string]any); ok && manual && done.key == nil {
		done.key, done.keyID = pasted["key"], pasted["key_id"]
	}
	value, _ := done.key.(string)
	if value != "" && !actions.Saves("key_id") && done.keyID == nil {
		done.keyID = as.scope["key_id"] // a rotation may keep the id
	}
	if value != "" || done.keyID != nil {
		t.register(k, value, done.keyID) // whatever else is wrong, it has to be revoked
		k.duty, intent.Unsure = intent, false
		t.describeDuty(intent)
		t.settle(intent, false, "")
	} else if err != nil && (manual || done.Status/100 == 4 || errors.Is(err, syscall.ECONNREFUSED)) {
		t.settle(intent, true, "") // the backend was not reached, or said no
	}
	switch {
	case err == nil && value == "":
		return done, message.Errorf("save.key gives no text; the reply has the shape %s, and a key may have been made that has to be revoked by hand", shape(done.Data))
	case err == nil && actions.Saves("key_id") && k.ID == "":
		return done, message.Errorf("save.key_id gives no value")
	}
	return done, err
}

// Value is the key itself.
func (k *Key) Value() string {
	if k.grant != nil {
		return k.grant.AccessToken(!k.Revoked.Load())
	}
	value, _ := k.scope["key"].(string)
	return value
}

// identity is what ${identity} gives. A token in it is renewed as it is read.
func (k *Key) identity() any {
	if k.grant == nil {
		return k.scope
	}
	return func() any {
		scope := maps.Clone(k.scope)
		scope["key"] = k.Value()
		return scope
	}
}

// AllKeys returns the keys that the run has held so far.
func (r *Run) AllKeys() []*Key {
	r.state.Lock()
	defer r.state.Unlock()
	return slices.Clone(r.keys)
}

// Owner returns the id and the email of the key's owner, as the suite gives them.
func (k *Key) Owner() (id, email any) {
	owner, _ := k.scope["owner"].(map[string]any)
	return owner["id"], owner["email"]
}
