package play

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/action"
	"github.com/mcpverify/mcpverify/verifier/internal/drive/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/drive/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A duty is something that the run has changed, and undoes before it ends.
type duty struct {
	history.Duty
	key *Key
	// tried is set once the undoing action has run, and reply is what that answered.
	tried bool
	reply string
}

// owe writes a duty down at once, so that it outlasts a run that is killed.
func (r *Run) owe(kind history.DutyKind, k *Key) *duty {
	d := &duty{Duty: history.Duty{Kind: kind}, key: k}
	if k != nil {
		d.Identity, d.KeyID = k.Identity, k.ID
		d.Vars = r.Secrets.Mask(expr.JSON(map[string]any{"identity": k.scope["vars"], "scenario": k.vars, "key_id": k.scope["key_id"]}))
	}
	r.state.Lock()
	r.duties = append(r.duties, d)
	d.ID = len(r.duties)
	r.state.Unlock()
	r.settle(d, false, "")
	return d
}

func (r *Run) settle(d *duty, done bool, why string) {
	d.Done, d.Why = done, r.Text(why)
	r.Add(history.Event{Duty: new(d.Duty)})
	_ = r.Flush() // the error stays, and the run's end reports it
}

// undo runs a duty's action. Whether a key is dead afterwards has yet to be seen.
func (r *Run) undo(ctx context.Context, d *duty, id string) (Deed, error) {
	name, actions := "keys.revoke", r.Suite.Keys.Revoke
	switch d.Kind {
	case history.DisabledPerson:
		name, actions = "keys.enable", r.Suite.Keys.Enable
	case history.AuditOutage:
		name, actions = "audit.outage.end", r.Suite.Audit.Outage.End
	}
	done, err := r.Perform(ctx, actions, d.key, id, action.Ordinary)
	if d.Kind == history.LiveKey && actions == nil {
		name = "the issuer's revocation endpoint"
		done, err = r.revokeGrant(ctx, d.key)
	}
	d.tried, d.reply, d.Failed = err == nil, r.Text(done.Reply()), err != nil || done.Suspect
	switch {
	case err != nil:
		err = fmt.Errorf("%s failed for %s: %w", name, d.Duty, err)
		r.settle(d, false, err.Error())
	case !done.Expires.IsZero():
		r.settle(d, false, "its issuer cannot revoke it, so it lives until it expires")
	case done.Suspect:
		r.settle(d, false, name+" answered "+d.reply)
	default:
		r.settle(d, true, "")
	}
	return done, err
}

// RevokeKey runs keys.revoke.
func (r *Run) RevokeKey(ctx context.Context, k *Key, id string) (done Deed, err error) {
	if k.duty != nil {
		done, err = r.undo(ctx, k.duty, id)
	} else if done, err = r.Perform(ctx, r.Suite.Keys.Revoke, k, id, action.Ordinary); err != nil {
		err = fmt.Errorf("keys.revoke failed for %s: %w", journal.KeyName(&k.Key), err)
	}
	if err == nil {
		k.Revoked.Store(true)
	}
	return done, err
}

// ProvedDead notes how a step's probes of a revoked key ended.
func (r *Run) ProvedDead(k *Key, dead bool) {
	if k.duty == nil || !k.duty.tried {
		return
	}
	k.harmless.Store(nil)
	k.duty.Failed = k.duty.Failed && !dead
	r.settle(k.duty, dead, map[bool]string{false: "it was not shown to be refused after its revocation"}[dead])
}

// Disable runs keys.disable. The person is enabled again when the scenario ends.
func (t *Turn) Disable(ctx context.Context, k *Key, id string) (Deed, error) {
	t.disabled = append(t.disabled, t.owe(history.DisabledPerson, k))
	done, err := t.Perform(context.WithoutCancel(ctx), t.Suite.Keys.Disable, k, id, action.Ordinary)
	if err != nil {
		return done, fmt.Errorf("keys.disable failed for %s: %w", k.Identity, err)
	}
	k.Revoked.Store(true)
	return done, nil
}

// enable undoes the scenario's disable steps. A key that the suite gave then begins a new life.
func (sc *Scenario) enable(ctx context.Context) {
	for _, d := range sc.disabled {
		sc.Pacer.Phase(ctx, pace.SetUp{Kind: history.PhaseAction, Step: sc.Last.ID, Hurried: ctx.Err() != nil}, func() bool {
			_, err := sc.undo(context.WithoutCancel(ctx), d, sc.NewID())
			return err == nil
		})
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
	t.Pacer.BeforeAttempt(ctx, nil)
	t.Pacer.AfterOutage(ctx, t.Now()) // earlier rows must not get caught in it
	d := t.owe(history.AuditOutage, nil)
	t.Pacer.Without(func() {
		var began Deed
		if began, err = t.Perform(context.WithoutCancel(ctx), t.Suite.Audit.Outage.Begin, nil, t.NewID(), action.Ordinary); err != nil {
			err = fmt.Errorf("audit.outage.begin failed: %w", err)
		} else if began.Suspect {
			err = fmt.Errorf("audit.outage.begin answered %s", began.Reply())
		} else {
			work()
		}
		_, endErr := t.undo(context.WithoutCancel(ctx), d, t.NewID())
		err = cmp.Or(err, endErr)
	})
	return t.Now(), err
}

// Undo does every duty that is left, and then looks whether the keys are dead.
func (r *Run) Undo(ctx context.Context) {
	for _, kind := range []history.DutyKind{history.AuditOutage, history.DisabledPerson, history.LiveKey} {
		for _, d := range r.duties {
			switch {
			case d.Kind != kind || d.tried || d.Done:
			case strings.Contains(d.Vars, secret.Mask) && d.key.Ref == 0 && r.needsSaved(kind):
				r.settle(d, false, "its action needs a token that the run had saved, and that is not stored; let the action log in itself")
			case kind == history.LiveKey && r.Suite.Keys.Revoke == nil && (d.key.grant == nil || !d.key.grant.Disposable()):
				r.settle(d, false, "the suite has no way to revoke it, so it lives until it expires")
			default:
				r.Progress(history.Progress{Note: "undoing " + d.String()})
				_, _ = r.undo(ctx, d, r.NewID()) // the duty keeps the error
			}
		}
	}
	// One answer that has meant a dead key is taken to mean that again.
	deadline, proven := time.Now().Add(r.Suite.Keys.Grace), map[string]bool{}
	for _, d := range r.duties {
		if d.Kind != history.LiveKey || !d.tried || proven[d.reply] {
			continue
		}
		d.key.Revoked.Store(true)
		call := d.key.harmless.Swap(nil)
		for call != nil {
			works, refused := call.try(ctx, d.key)
			if proven[d.reply] = refused; refused {
				d.Failed = false
				r.settle(d, true, "")
			} else if works && time.Now().Before(deadline) {
				time.Sleep(min(200*time.Millisecond, time.Until(deadline)))
				continue
			} else if works {
				r.settle(d, false, fmt.Sprintf("%s still worked with it after its revocation was answered with %s", call.tool, cmp.Or(d.reply, "nothing")))
			}
			break
		}
	}
}

// needsSaved reports whether the action that undoes a duty reads what only another action saves.
func (r *Run) needsSaved(kind history.DutyKind) bool {
	actions := map[history.DutyKind]suite.KeyActions{history.LiveKey: r.Suite.Keys.Revoke, history.DisabledPerson: r.Suite.Keys.Enable}[kind]
	return len(actions) > 0 && slices.ContainsFunc(actions[0].Reads("identity", "vars"), isLogin)
}

// A harmlessCall is one of a tool that says it only reads.
type harmlessCall struct {
	scenario *Scenario
	tool     string
	args     map[string]any
	known    []history.Tool
}

// try makes the call on a new session. It is no part of the history: the table has been read for the last time.
func (c *harmlessCall) try(ctx context.Context, k *Key) (works, refused bool) {
	t := c.scenario.NewTurn(&suite.Step{})
	ctx, cancel := context.WithTimeout(ctx, min(t.Timeout(), LeastHandshake))
	defer cancel()
	e, err := t.Endpoint(k)
	if err != nil {
		return false, false
	}
	connection, reply := t.System.Connect(ctx, t.sessionConfig(e, Opening{For: ForProbe, Known: c.known}))
	if reply == nil {
		defer connection.Close()
		reply = connection.Call(ctx, t.NewID(), c.tool, c.args)
	}
	refused = t.Refused(reply, t.ScopeFor(k, reply.ID))
	return reply.OK && !refused, refused
}

// Resume does the duties that an earlier run of the suite left open, and returns how each stands.
func (r *Run) Resume(ctx context.Context, open []history.Duty) (duties []history.Duty, err error) {
	if err = r.Provide(ctx, r.records()); err != nil {
		return nil, err
	}
	defer r.ShutDown()
	for _, earlier := range open {
		d := &duty{Duty: earlier}
		if r.Suite.Identities[d.Identity] != nil {
			saved, _ := expr.JSONOrText(d.Vars).(map[string]any)
			d.key, err = r.describe(d.Identity)
			d.key.scope["vars"], d.key.scope["key_id"] = saved["identity"], saved["key_id"]
			d.key.vars, _ = saved["scenario"].(map[string]any)
		}
		unknown := d.Kind == history.AuditOutage && (r.Suite.Audit == nil || r.Suite.Audit.Outage == nil) ||
			d.Kind == history.DisabledPerson && r.Suite.Keys.Enable == nil || d.Kind != history.AuditOutage && d.key == nil
		if err != nil || unknown {
			return nil, cmp.Or(err, fmt.Errorf("the suite does not say how to undo %s", earlier))
		}
		r.duties = append(r.duties, d)
	}
	r.Undo(ctx)
	for _, d := range r.duties {
		duties = append(duties, d.Duty)
	}
	return duties, nil
}
