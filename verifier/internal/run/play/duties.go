package play

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A duty is something that the run has changed, and undoes before it ends.
type duty struct {
	history.Duty
	// One of these is set, unless it is about an outage.
	key    *Key
	object *objects.Object
	// tried is set once the undoing action has run, and reply is what that answered.
	tried bool
	reply string
	// proved is set once a step has shown the key to be dead.
	proved bool
}

// owe writes a duty down at once, so that it outlasts a run that is killed.
func (r *Run) owe(what history.Duty, k *Key) *duty {
	d := &duty{Duty: what, key: k}
	r.describeDuty(d)
	r.state.Lock()
	r.duties = append(r.duties, d)
	d.ID = len(r.duties)
	r.state.Unlock()
	r.settle(d, false, what.Why)
	return d
}

// describeDuty notes all that a later run needs in order to carry the duty out.
func (r *Run) describeDuty(d *duty) {
	if d.System = r.systemOf(&d.Duty); d.key != nil {
		k := d.key
		d.Identity, d.KeyID = k.Identity, k.ID
		d.Vars = r.Secrets.Mask(expr.JSON(map[string]any{"identity": k.scope["vars"], "scenario": k.vars, "key_id": k.scope["key_id"]}))
	}
}

// undoing returns the actions that undo a duty, and their name in the suite.
func (r *Run) undoing(d *history.Duty) (name string, actions suite.KeyActions) {
	switch a, kind := r.Suite.Audit, d.Kind; {
	case d.Ending != "":
		return "keys.endings." + d.Ending + ".undo", cmp.Or(r.Suite.Keys.Endings[d.Ending], &suite.Ending{}).Undo
	case kind == history.LiveKey:
		return "keys.revoke", r.Suite.Keys.Revoke
	case kind == history.DisabledPerson:
		return "keys.enable", r.Suite.Keys.Enable
	case a != nil && a.Outage != nil:
		actions = a.Outage.End
	}
	return "audit.outage.end", actions
}

func (r *Run) settle(d *duty, done bool, why string) { r.settleFor(d, done, message.Of(why)) }

func (r *Run) settleFor(d *duty, done bool, why message.Text) {
	why = why.Map(r.Text)
	if d.Done, d.Why, d.Message = done, why.String(), (message.Text{}); why.ID != "" {
		d.Message = why
	}
	r.Add(history.Event{Duty: new(d.Duty)})
	_ = r.Flush() // the error stays, and the run's end reports it
}

// undo runs a duty's action. Whether a key is dead afterwards has yet to be seen.
func (r *Run) undo(ctx context.Context, d *duty, id string) (ActionResult, error) {
	name, actions := r.undoing(&d.Duty)
	done, err := r.performPersistently(ctx, actions, d.key, id)
	if d.Kind == history.LiveKey && actions == nil {
		name = "the issuer's revocation endpoint"
		done, err = r.revokeGrant(ctx, d.key)
	}
	d.tried, d.reply, d.Failed = err == nil, r.Text(done.Reply()), err != nil || done.Suspect
	switch {
	case err != nil && ctx.Err() != nil:
		d.Failed = false
		r.settle(d, false, "")
	case err != nil:
		err = message.Errorf("%s failed for %s: %w", name, d.Name(), err)
		r.settleFor(d, false, message.Of(err))
	case !done.Expires.IsZero():
		r.settle(d, false, message.Fixed("its issuer cannot revoke it, so it lives until it expires"))
	case done.Suspect:
		r.settleFor(d, false, message.New("%s answered %s", name, d.reply))
	default:
		r.settle(d, true, "")
	}
	return done, err
}

// RevokeKey runs keys.revoke.
func (r *Run) RevokeKey(ctx context.Context, k *Key, id string) (done ActionResult, err error) {
	if k.duty != nil {
		done, err = r.undo(ctx, k.duty, id)
	} else if done, err = r.performPersistently(ctx, r.Suite.Keys.Revoke, k, id); err != nil {
		err = message.Errorf("keys.revoke failed for %s: %w", auditrow.KeyName(&k.Key), err)
	}
	if err == nil {
		k.Revoked.Store(true)
	}
	return done, err
}

// ProvedDead notes how a step's probes of a revoked key ended.
func (r *Run) ProvedDead(k *Key, dead bool) {
	if k.duty == nil || !k.duty.tried && !dead {
		return // one that has outlived its rotation or expiry is still to be revoked
	}
	k.duty.tried = true
	k.harmless.Clear()
	k.duty.Failed, k.duty.proved = k.duty.Failed && !dead, dead
	r.settle(k.duty, dead, map[bool]string{false: message.Fixed("it was not shown to be refused after its revocation")}[dead])
}

// Expire runs keys.expire.
func (t *Turn) Expire(ctx context.Context, k *Key, id string) (ActionResult, error) {
	done, err := t.performPersistently(ctx, t.Suite.Keys.Expire, k, id)
	if err != nil {
		return done, message.Errorf("keys.expire failed for %s: %w", auditrow.KeyName(&k.Key), err)
	}
	k.Revoked.Store(true)
	return done, nil
}

// Withdraw takes a person's access away, by keys.disable or by one of keys.endings. It is given back by Restore, or when the scenario ends.
func (t *Turn) Withdraw(ctx context.Context, k *Key, way, id string) (ActionResult, error) {
	owed, name := history.Duty{Kind: history.DisabledPerson}, "keys.disable"
	if way != "disable" {
		owed.Ending, name, k.withdrawn = way, "keys.endings."+way+".end", true
	}
	t.disabled = append(t.disabled, t.owe(owed, k))
	ctx, stop := t.Lasting(ctx)
	defer stop()
	done, err := t.performPersistently(ctx, t.Suite.Keys.Ending(way), k, id)
	if err != nil {
		return done, message.Errorf("%s failed for %s: %w", name, k.Identity, err)
	}
	k.Revoked.Store(true)
	return done, nil
}

// Restore gives back the access that was last taken away. The system may have ended all that person's keys, so one that the run issued is replaced at its next use.
func (t *Turn) Restore(ctx context.Context) {
	d := t.disabled[len(t.disabled)-1]
	t.disabled = t.disabled[:len(t.disabled)-1]
	t.giveBack(ctx, d)
	if k := t.Current(d.Identity); k != nil && t.Suite.Issues(d.Identity) {
		k.Revoked.Store(true)
		t.state.Lock()
		delete(t.held, d.Identity)
		t.state.Unlock()
	}
}

func (sc *Scenario) giveBack(ctx context.Context, d *duty) {
	lasting, stop := sc.Lasting(ctx)
	defer stop()
	sc.Pacer.Phase(ctx, pace.SetUp{Kind: history.PhaseAction, Step: sc.Last.ID, Hurried: ctx.Err() != nil}, func() bool {
		_, err := sc.undo(lasting, d, sc.NewID())
		return err == nil
	})
}

// enable undoes the scenario's disable steps. A key that the suite gave then begins a new life.
func (sc *Scenario) enable(ctx context.Context) {
	for _, d := range sc.disabled {
		sc.giveBack(ctx, d)
		if old := d.key; sc.Current(old.Identity) == old && !sc.Suite.Issues(old.Identity) {
			k := &Key{Key: old.Key, scope: maps.Clone(old.scope), vars: old.vars, duty: old.duty}
			sc.register(k, old.Value(), old.scope["key_id"])
			sc.state.Lock()
			sc.given[k.Identity] = k
			sc.state.Unlock()
		}
	}
}

// DuringOutage keeps the audit store unwritable during work, and returns when that was over.
// The store may be unreadable too, so work must not wait for rows.
func (t *Turn) DuringOutage(ctx context.Context, work func()) (end time.Time, err error) {
	t.Pacer.BeforeAttempt(ctx, nil, nil)
	t.Pacer.AfterOutage(ctx, t.Now()) // earlier rows must not get caught in it
	d := t.owe(history.Duty{Kind: history.AuditOutage}, nil)
	lasting, stop := t.Lasting(ctx)
	defer stop()
	t.Pacer.Without(func() {
		var began ActionResult
		if began, err = t.performPersistently(lasting, t.Suite.Audit.Outage.Begin, nil, t.NewID()); err != nil {
			err = message.Errorf("audit.outage.begin failed: %w", err)
		} else if began.Suspect {
			err = message.Errorf("audit.outage.begin answered %s", began.Reply())
		} else {
			work()
		}
		_, endErr := t.undo(lasting, d, t.NewID())
		err = cmp.Or(err, endErr)
	})
	return t.Now(), err
}
