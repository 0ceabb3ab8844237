package play

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// RevokeKeys revokes the keys that were issued for the scenario, since a backend may allow a person only a few.
func (sc *Scenario) RevokeKeys(ctx context.Context) {
	for _, k := range sc.issued {
		if ctx.Err() != nil || k.grant != nil || k.duty.tried || sc.Suite.Keys.Revoke == nil {
			continue
		}
		setUp := sc.NewTurn(sc.Last).SetUpFor(history.PhaseRevoke, k)
		setUp.Hurried = true
		sc.Pacer.Phase(ctx, setUp, func() bool {
			lasting, stop := sc.Lasting(ctx)
			defer stop()
			_, err := sc.RevokeKey(lasting, k, sc.NewID()) // the duty keeps the error
			return err == nil
		})
	}
}

// Undo does every duty that is left, and then looks whether the keys are dead.
func (r *Run) Undo(ctx context.Context) {
	for _, kind := range []history.DutyKind{history.AuditOutage, history.DisabledPerson, history.LiveKey} {
		if kind == history.LiveKey {
			r.removeObjects(ctx) // that takes a system in working order, and keys
		}
		for _, d := range r.duties {
			switch {
			case d.Kind != kind || d.tried || d.Done || d.Unsure || ctx.Err() != nil:
			case strings.Contains(d.Vars, secret.Mask) && d.key.Ref == 0 && r.needsSaved(d):
				r.settle(d, false, message.Fixed("its action needs a token that the run had saved, and that is not stored; let the action log in itself"))
			case kind == history.LiveKey && r.Suite.Keys.Revoke == nil && (d.key.grant == nil || !d.key.grant.Disposable()):
				r.settle(d, false, message.Fixed("the suite has no way to revoke it, so it lives until it expires"))
			default:
				r.Progress(history.Progress{Note: "undoing " + d.String()})
				_, _ = r.undo(ctx, d, r.NewID()) // the duty keeps the error
			}
		}
	}
	r.confirmDead(ctx)
}

// confirmDead tries the revoked keys once each. An answer that has meant a dead key is taken to mean that again.
func (r *Run) confirmDead(ctx context.Context) {
	proved := map[string]bool{}
	for _, d := range r.duties {
		proved[d.reply] = proved[d.reply] || d.proved && r.Suite.Keys.Grace > 0 // within the grace period, a try shows nothing
	}
	for _, d := range r.duties {
		if d.Kind != history.LiveKey || !d.tried || proved[d.reply] || ctx.Err() != nil {
			continue
		}
		d.key.Revoked.Store(true)
		call := r.takeHarmlessCall(d.key)
		if call == nil {
			continue
		}
		switch works, refused := call.try(ctx, d.key); {
		case refused:
			proved[d.reply], d.Failed = true, false
			r.settle(d, true, "")
		case works && r.Suite.Keys.Grace > 0 && !d.Failed && d.Done:
			r.settle(d, false, message.Fixed("it has been revoked, and may go on working until keys.grace is over"))
		case works:
			r.settleFor(d, false, message.New("%s still worked with it after its revocation was answered with %s", call.tool, cmp.Or(d.reply, "nothing")))
		}
	}
}

// needsSaved reports whether the action that undoes a duty reads what only another action saves.
func (r *Run) needsSaved(d *duty) bool {
	_, actions := r.undoing(&d.Duty)
	return len(actions) > 0 && slices.ContainsFunc(actions[0].Reads("identity", "vars"), vocabulary.IsLogin)
}

// A harmlessCall is one of a tool that says it only reads.
type harmlessCall struct {
	scenario *Scenario
	tool     string
	args     map[string]any
	known    []history.Tool
}

// NeedsNoKey notes a tool that answers whatever the key, and so says nothing of a revoked one.
func (r *Run) NeedsNoKey(tool string) { r.keyless.Store(tool, true) }

func (r *Run) takeHarmlessCall(k *Key) (found *harmlessCall) {
	k.harmless.Range(func(tool, value any) bool {
		call := value.(*harmlessCall)
		if _, isKeyless := r.keyless.Load(tool); !isKeyless && (found == nil || call.tool < found.tool) {
			found = call
		}
		return true
	})
	k.harmless.Clear()
	return found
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

// systemOf sums up where the actions that undo a duty go: the hosts that they name, and
// the variables that they read other than secrets, which may be renewed from one run to the next.
func (r *Run) systemOf(d *history.Duty) string {
	var parts, variables []string
	_, actions := r.undoing(d)
	for _, a := range actions {
		if variables = append(variables, a.Reads("env")...); a.HTTP != nil {
			parts = append(parts, origin.FindString(a.HTTP.URL.Start()))
		}
	}
	return r.digestOfSystem(parts, variables)
}

func (r *Run) digestOfSystem(parts, variables []string) string {
	for _, name := range variables {
		if !vocabulary.IsSecretVariable(name) {
			parts = append(parts, r.Secrets.Mask(r.Suite.Env[name]))
		}
	}
	slices.Sort(parts)
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(slices.Compact(parts), "\n"))))
}

// otherSystem is said of a duty that is not carried out, since key 17 or ticket 17 of another system is somebody else's.
var otherSystem = message.Fixed("the suite now points at another system; run cleanup with the variables of that run")

var origin = regexp.MustCompile(`^\w+://[^/]+`)

// Resume does the duties that an earlier run of the suite left open, and returns how each stands.
func (r *Run) Resume(ctx context.Context, open []history.Duty) (duties []history.Duty) {
	ctx, stop := r.Lasting(ctx)
	defer stop()
	defer r.ShutDown()
	provide := sync.OnceValue(func() error {
		if err := r.Provide(ctx, r.records()); err != nil {
			return err
		}
		if err := r.loadGiven(); err != nil {
			return err
		}
		return r.StartServices(ctx)
	})
	var all []*duty
	for _, earlier := range open {
		d := &duty{Duty: earlier}
		if all = append(all, d); r.Suite.Database != nil {
			d.Done, d.Why = true, "" // it ended with that run's own database
		} else if d.Kind == history.OwnObject {
			d.Why = r.restoreObject(d)
		}
		if d.Done || d.Kind == history.OwnObject && d.object == nil || d.Kind != history.OwnObject && !r.canUndo(d) {
			continue
		}
		err := provide()
		if err == nil && d.object == nil {
			err = r.restoreKey(d)
		}
		if err != nil {
			d.Why = r.Text(err.Error())
		} else {
			r.duties = append(r.duties, d)
		}
	}
	inherited := len(r.duties)
	r.Undo(ctx)
	for _, d := range all {
		duties = append(duties, d.Duty)
	}
	// A key that was issued for deleting objects, and is not dead, gets a number that the earlier run has not used.
	for _, d := range r.duties[inherited:] {
		if d.ID = int(time.Now().Unix()) + d.ID; !d.Done {
			duties = append(duties, d.Duty)
		}
	}
	return duties
}

// canUndo reports whether this suite's actions can carry out an earlier run's duty, and says in the duty why not.
func (r *Run) canUndo(d *duty) bool {
	switch _, actions := r.undoing(&d.Duty); {
	case d.Unsure:
	case actions == nil || d.Kind != history.AuditOutage && r.Suite.Identities[d.Identity] == nil:
		d.Why = cmp.Or(d.Why, message.Fixed("the suite does not say how to undo it"))
	case d.System != "" && d.System != r.systemOf(&d.Duty):
		d.Why = otherSystem
	default:
		return true
	}
	return false
}

// restoreKey gives a duty of an earlier run what its action reads of the key.
func (r *Run) restoreKey(d *duty) (err error) {
	if d.Kind == history.AuditOutage {
		return nil
	}
	saved, _ := expr.JSONOrText(d.Vars).(map[string]any)
	d.key, err = r.describe(d.Identity)
	d.key.scope["vars"], d.key.scope["key_id"] = saved["identity"], saved["key_id"]
	d.key.vars, _ = saved["scenario"].(map[string]any)
	return err
}
