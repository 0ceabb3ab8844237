// Package credential has a key with its value, what expressions read of it, and the suite's actions that are run for it.
package credential

import (
	"maps"
	"sync/atomic"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/oauth"
	"github.com/mcpverify/mcpverify/verifier/internal/run/environment"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A Key is a credential with its value.
type Key struct {
	history.Key
	// Scope is what ${identity} gives for it.
	Scope map[string]any
	// Vars are those of the scenario that issued it, for revoking it later.
	Vars map[string]any
	// Revoked is set once it should not work any more.
	Revoked atomic.Bool
	// Withdrawn is set if it was its owner's access that ended. A server may then know the key, and forbid all.
	Withdrawn bool
	// Absent is set if it stands for the lack of a key.
	Absent bool
	// Bearer is set for an OAuth token, and Grant renews it.
	Bearer bool
	Grant  *oauth.Grant
}

// Value is the key itself.
func (k *Key) Value() string {
	if k.Grant != nil {
		return k.Grant.AccessToken(!k.Revoked.Load())
	}
	value, _ := k.Scope["key"].(string)
	return value
}

// identity is what ${identity} gives. A token in it is renewed as it is read.
func (k *Key) identity() any {
	if k.Grant == nil {
		return k.Scope
	}
	return func() any {
		scope := maps.Clone(k.Scope)
		scope["key"] = k.Value()
		return scope
	}
}

// Owner returns the id and the email of the key's owner, as the suite gives them.
func (k *Key) Owner() (id, email any) {
	owner, _ := k.Scope["owner"].(map[string]any)
	return owner["id"], owner["email"]
}

// Expires returns the end of a token that a server may accept without asking its issuer, or zero.
func (k *Key) Expires() time.Time {
	if k.Grant == nil || !k.Grant.SelfContained() {
		return time.Time{}
	}
	return k.Grant.Expiry()
}

// HasExpired reports whether the key is a token that could not be renewed in time.
func (k *Key) HasExpired() bool {
	return k.Grant != nil && !k.Revoked.Load() && !k.Grant.Expiry().IsZero() && time.Now().After(k.Grant.Expiry().Add(-time.Second))
}

// Scopes makes what the expressions of one scenario read.
type Scopes struct {
	Env *environment.Environment
	// Vars is replaced, never modified, so that a scope keeps the values it was made with.
	Vars map[string]any
	// Item is ${item} of the latest step that was begun, or nil.
	Item any
}

// For returns the scope of the request with that id. The key may be nil.
func (s *Scopes) For(k *Key, id string) *expr.Scope {
	scope := s.Env.Scope.With("vars", s.Vars).With("call", CallScope(id))
	if s.Item != nil {
		scope = scope.With("item", s.Item)
	}
	if k != nil {
		scope = scope.With("identity", k.identity())
	}
	return scope
}

// CallScope is what ${call} gives before the call is made.
func CallScope(id string) func() any {
	return func() any { return map[string]any{"id": id, "traceparent": auditrow.Traceparent(id)} }
}
