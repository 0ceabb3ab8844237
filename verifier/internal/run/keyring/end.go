package keyring

import (
	"context"
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/duty"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Revoke runs keys.revoke.
func (h *Keys) Revoke(ctx context.Context, k *credential.Key, id string) (done credential.Result, err error) {
	if d := h.Duties.Of(k); d != nil {
		done, err = h.Duties.Undo(ctx, d, id)
	} else if done, err = h.Actions.PerformSurely(ctx, h.Suite.Keys.Revoke, k, id); err != nil {
		err = message.Errorf("keys.revoke failed for %s: %w", auditrow.KeyName(&k.Key), err)
	}
	if err == nil {
		k.Revoked.Store(true)
	}
	return done, err
}

// Discard revokes a key that is no longer needed, as set-up. If that fails, the key's duty keeps the error.
func (h *Keys) Discard(ctx context.Context, k *credential.Key, as pace.SetUp) (done bool) {
	h.Pacer.Phase(ctx, as, func() bool {
		lasting, stop := h.Env.Lasting(ctx)
		defer stop()
		_, err := h.Revoke(lasting, k, h.Log.NewID())
		done = err == nil
		return done
	})
	return done
}

// Expire runs keys.expire.
func (h *Keys) Expire(ctx context.Context, k *credential.Key, id string) (credential.Result, error) {
	done, err := h.Actions.PerformSurely(ctx, h.Suite.Keys.Expire, k, id)
	if err != nil {
		return done, message.Errorf("keys.expire failed for %s: %w", auditrow.KeyName(&k.Key), err)
	}
	k.Revoked.Store(true)
	return done, nil
}

// Withdraw takes a person's access away, by keys.disable or by one of keys.endings. It is given back by Restore, or when the scenario ends.
func (h *Keys) Withdraw(ctx context.Context, k *credential.Key, way, id string) (credential.Result, error) {
	owed, name := history.Duty{Kind: history.DisabledPerson}, "keys.disable"
	if way != "disable" {
		owed.Ending, name, k.Withdrawn = way, "keys.endings."+way+".end", true
	}
	h.Held.disabled = append(h.Held.disabled, h.Duties.Owe(owed, k))
	ctx, stop := h.Env.Lasting(ctx)
	defer stop()
	done, err := h.Actions.PerformSurely(ctx, h.Suite.Keys.Ending(way), k, id)
	if err != nil {
		return done, message.Errorf("%s failed for %s: %w", name, k.Identity, err)
	}
	k.Revoked.Store(true)
	return done, nil
}

// Restore gives back the access that was last taken away. The system may have ended all that person's keys, so one that the run issued is replaced at its next use.
func (h *Keys) Restore(ctx context.Context) {
	d := h.Held.disabled[len(h.Held.disabled)-1]
	h.Held.disabled = h.Held.disabled[:len(h.Held.disabled)-1]
	h.giveBack(ctx, d)
	if k := h.Current(d.Identity); k != nil && h.Suite.Issues(d.Identity) {
		k.Revoked.Store(true)
		h.mu.Lock()
		delete(h.Held.keys, d.Identity)
		h.mu.Unlock()
	}
}

func (h *Keys) giveBack(ctx context.Context, d *duty.Duty) {
	lasting, stop := h.Env.Lasting(ctx)
	defer stop()
	h.Pacer.Phase(ctx, pace.SetUp{Kind: history.PhaseAction, Step: h.Log.Record.ID, Hurried: ctx.Err() != nil}, func() bool {
		_, err := h.Duties.Undo(lasting, d, h.Log.NewID())
		return err == nil
	})
}

// Enable undoes the scenario's disable steps. A key that the suite gave then begins a new life.
func (h *Keys) Enable(ctx context.Context) {
	for _, d := range h.Held.disabled {
		h.giveBack(ctx, d)
		if old := d.Key(); h.Current(old.Identity) == old && !h.Suite.Issues(old.Identity) {
			k := &credential.Key{Key: old.Key, Scope: maps.Clone(old.Scope), Vars: old.Vars}
			h.Duties.Succeed(old, k)
			h.register(k, old.Value(), old.Scope["key_id"])
			h.mu.Lock()
			h.given[k.Identity] = k
			h.mu.Unlock()
		}
	}
}

// ToRevoke returns the keys that were issued for the scenario, and that keys.revoke has yet to end.
func (h *Keys) ToRevoke() []*credential.Key {
	return slices.DeleteFunc(slices.Clone(h.Held.issued), func(k *credential.Key) bool {
		return k.Grant != nil || h.Suite.Keys.Revoke == nil || h.Duties.Of(k).IsTried() || h.Duties.Of(k).Unsure
	})
}
