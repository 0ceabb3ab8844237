// Package keyring gives each identity its key, and issues, rotates and ends keys as the suite says.
package keyring

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/oauth"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/duty"
	"github.com/mcpverify/mcpverify/verifier/internal/run/environment"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Ring has the keys of a run.
type Ring struct {
	Suite    *suite.Suite
	Journal  *journal.Journal
	Env      *environment.Environment
	Actions  *credential.Actions
	Duties   *duty.Ledger
	Operator action.Operator

	// makesNewKeys is set once keys.issue has shown that it does not hand out a key which was there before.
	makesNewKeys atomic.Bool

	mu   sync.Mutex
	keys []*credential.Key
	// given has, by identity, the keys that the suite gives, or their successors.
	given map[string]*credential.Key
	// clients has each identity's OAuth client.
	clients   map[string]*oauth.Client
	clientsMu sync.Mutex
}

// Describe evaluates an identity, all but its key.
func (r *Ring) Describe(name string) (*credential.Key, error) {
	spec := r.Suite.Identities[name]
	id, err := spec.Owner.ID.Fill(r.Env.Scope)
	email, emailErr := spec.Owner.Email.Render(r.Env.Scope)
	vars, varsErr := spec.Vars.Fill(r.Env.Scope)
	tenant, tenantErr := spec.Tenant.Render(r.Env.Scope)
	k := &credential.Key{Key: history.Key{Identity: name, Email: r.Journal.Text(email), Tenant: r.Journal.Text(tenant)}, Vars: map[string]any{}}
	owner := map[string]any{}
	if id != nil {
		owner["id"], k.UserID = id, r.Journal.Text(expr.Text(id))
	}
	if email != "" {
		owner["email"] = email
	}
	k.Scope = map[string]any{"name": name, "owner": owner, "tenant": tenant, "vars": vars}
	return k, errors.Join(err, emailErr, varsErr, tenantErr)
}

// register makes a key's value known to the masks, and then the key to the history.
func (r *Ring) register(k *credential.Key, value string, id any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keys = append(r.keys, k)
	k.Ref, k.Scope["key"] = len(r.keys), value
	// A short word that is written out in the suite is a dummy, such as "invalid".
	k.Unwatched = len(value) < secret.MinLength || k.Literal && len(value) < 8
	k.Wordlike = k.Literal && len(value) < 16
	if id != nil && id != "" {
		k.Scope["key_id"], k.ID = id, r.Journal.Text(expr.Text(id))
	}
	r.Journal.AddKey(&k.Key, value)
}

// LoadGiven evaluates the keys that the suite gives, so that all are masked from the start.
func (r *Ring) LoadGiven() error {
	r.given, r.clients = map[string]*credential.Key{}, map[string]*oauth.Client{}
	for _, name := range suite.InFileOrder(r.Suite.Identities) {
		if r.Suite.Issues(name) {
			continue
		}
		spec := r.Suite.Identities[name]
		k, err := r.Describe(name)
		value, valueErr := spec.Key.Render(r.Env.Scope)
		id, idErr := spec.KeyID.Render(r.Env.Scope)
		if err := errors.Join(err, valueErr, idErr); err != nil {
			return message.Errorf("the identity %s: %w", name, err)
		}
		k.Literal = len(spec.Key.Exprs) == 0
		r.register(k, value, id)
		r.given[name] = k
	}
	return nil
}

// All returns the keys that the run has held so far.
func (r *Ring) All() []*credential.Key {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.keys)
}

// liveKeyWith returns a key with the value that the suite gives or that the identity holds, or nil.
func (r *Ring) liveKeyWith(identity, value string) *credential.Key {
	for _, k := range r.All() {
		if value != "" && k.Value() == value && !k.Revoked.Load() && (!k.Issued || k.Identity == identity) {
			return k
		}
	}
	return nil
}
