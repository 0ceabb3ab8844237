// Package duty keeps what a run has changed and must undo: issued keys, disabled people, outages and objects.
package duty

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/environment"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Duty is something that the run has changed, and undoes before it ends.
type Duty struct {
	history.Duty
	// One of these is set, unless it is about an outage.
	key    *credential.Key
	object *objects.Object
	// tried is set once the undoing action has run, and reply is what that answered.
	tried bool
	reply string
	// proved is set once a step has shown the key to be dead.
	proved bool
	// trials has, by tool, a Trial of the key.
	trials sync.Map
	// unused is the duty for a key that was issued just before this one, and shares its trials. Replacement leads back.
	unused, replacement *Duty
}

// A Ledger has the duties of a run.
type Ledger struct {
	Suite   *suite.Suite
	Journal *journal.Journal
	Env     *environment.Environment
	Actions *credential.Actions

	mu  sync.Mutex
	all []*Duty
	// ofKey and ofObject have the duty for each issued key and each object.
	ofKey, ofObject sync.Map
	// keyless has the tools that need no key.
	keyless sync.Map
}

// Owe writes a duty down at once, so that it outlasts a run that is killed. The key is nil for an outage.
func (l *Ledger) Owe(what history.Duty, k *credential.Key) *Duty {
	d := l.add(&Duty{Duty: what, key: k})
	l.describeDuty(d)
	l.settle(d, false, what.Why)
	return d
}

func (l *Ledger) add(d *Duty) *Duty {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, d)
	d.ID = len(l.all)
	return d
}

// Key returns the key that the duty is about.
func (d *Duty) Key() *credential.Key { return d.key }

// describeDuty notes all that a later run needs in order to carry the duty out.
func (l *Ledger) describeDuty(d *Duty) {
	if d.System = l.systemOf(&d.Duty); d.key != nil {
		k := d.key
		d.Identity, d.KeyID = k.Identity, k.ID
		d.Vars = l.Journal.Secrets.Mask(expr.JSON(map[string]any{"identity": k.Scope["vars"], "scenario": k.Vars, "key_id": k.Scope["key_id"]}))
	}
}

// undoing returns the actions that undo a duty, and their name in the suite.
func (l *Ledger) undoing(d *history.Duty) (name string, actions suite.KeyActions) {
	switch a, kind := l.Suite.Audit, d.Kind; {
	case d.Ending != "":
		return "keys.endings." + d.Ending + ".undo", cmp.Or(l.Suite.Keys.Endings[d.Ending], &suite.Ending{}).Undo
	case kind == history.LiveKey:
		return "keys.revoke", l.Suite.Keys.Revoke
	case kind == history.DisabledPerson:
		return "keys.enable", l.Suite.Keys.Enable
	case a != nil && a.Outage != nil:
		actions = a.Outage.End
	}
	return "audit.outage.end", actions
}

func (l *Ledger) settle(d *Duty, done bool, why string) { l.settleFor(d, done, message.Of(why)) }

func (l *Ledger) settleFor(d *Duty, done bool, why message.Text) {
	why = why.Map(l.Journal.Text)
	if d.Done, d.Why, d.Message = done, why.String(), (message.Text{}); why.ID != "" {
		d.Message = why
	}
	l.Journal.Add(history.Event{Duty: new(d.Duty)})
	_ = l.Journal.Flush() // the error stays, and the run's end reports it
}

// Undo runs a duty's action. Whether a key is dead afterwards has yet to be seen.
func (l *Ledger) Undo(ctx context.Context, d *Duty, id string) (credential.Result, error) {
	name, actions := l.undoing(&d.Duty)
	done, err := l.Actions.PerformSurely(ctx, actions, d.key, id)
	if d.Kind == history.LiveKey && actions == nil {
		name = "the issuer's revocation endpoint"
		done, err = l.revokeGrant(ctx, d.key)
	} else if d.Kind == history.LiveKey && d.key.Grant != nil {
		l.revokeEarlierTokens(ctx, actions, d.key)
	}
	d.tried, d.reply, d.Failed = err == nil, l.Journal.Text(done.Reply()), err != nil || done.Suspect
	switch {
	case err != nil && ctx.Err() != nil:
		d.Failed = false
		l.settle(d, false, "")
	case err != nil:
		err = message.Errorf("%s failed for %s: %w", name, d.Name(), err)
		l.settleFor(d, false, message.Of(err))
	case !done.Expires.IsZero():
		l.settle(d, false, message.Fixed("its issuer cannot revoke it, so it lives until it expires"))
	case done.Suspect:
		l.settleFor(d, false, message.New("%s answered %s. If that means success, say so with an expect on the action", name, d.reply))
	default:
		l.settle(d, true, "")
	}
	return done, err
}

// revokeEarlierTokens runs keys.revoke for the access tokens that a key has had before its present one.
func (l *Ledger) revokeEarlierTokens(ctx context.Context, actions suite.KeyActions, k *credential.Key) {
	for _, token := range k.Grant.Earlier() {
		earlier := &credential.Key{Key: k.Key, Scope: maps.Clone(k.Scope), Vars: k.Vars}
		earlier.Scope["key"] = token
		_, _ = l.Actions.PerformSurely(ctx, actions, earlier, l.Journal.NewID()) // it may have expired, or gone with the present one
	}
}

func (l *Ledger) revokeGrant(ctx context.Context, k *credential.Key) (done credential.Result, err error) {
	k.Revoked.Store(true) // or a call in between would renew it
	lasting, err := k.Grant.Revoke(ctx)
	if done.Scope = l.Env.Scope; lasting {
		done.Expires = k.Grant.Expiry()
	}
	return done, err
}

// UndoAll does every duty that is left, and then looks whether the keys are dead. Deleting objects takes calls, so the caller does that.
func (l *Ledger) UndoAll(ctx context.Context, removeObjects func(), tell func(history.Progress)) {
	for _, kind := range []history.DutyKind{history.AuditOutage, history.DisabledPerson, history.LiveKey} {
		if kind == history.LiveKey {
			removeObjects() // that takes a system in working order, and keys
		}
		for _, d := range l.all {
			switch {
			case d.Kind != kind || d.tried || d.Done || d.Unsure || ctx.Err() != nil:
			case strings.Contains(d.Vars, secret.Mask) && d.key.Ref == 0 && l.needsSaved(d):
				l.settle(d, false, message.Fixed("its action needs a token that the run had saved, and that is not stored; let the action log in itself"))
			case kind == history.LiveKey && l.Suite.Keys.Revoke == nil && (d.key.Grant == nil || !d.key.Grant.Disposable()):
				l.settle(d, false, message.Fixed("the suite has no way to revoke it, so it lives until it expires"))
			default:
				tell(history.Progress{Note: "undoing " + d.String()})
				_, _ = l.Undo(ctx, d, l.Journal.NewID()) // the duty keeps the error
			}
		}
	}
	l.confirmDead(ctx)
}

// needsSaved reports whether the action that undoes a duty reads what only another action saves.
func (l *Ledger) needsSaved(d *Duty) bool {
	_, actions := l.undoing(&d.Duty)
	return len(actions) > 0 && slices.ContainsFunc(actions[0].Reads("identity", "vars"), vocabulary.IsLogin)
}
