package duty

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
)

// This file has the duty to revoke an issued key, which is done only once the key is seen to be refused.

// Intend notes that a key is about to be issued. A run that is killed while the backend makes it must leave a trace of it.
func (l *Ledger) Intend(k *credential.Key) *Duty {
	return l.Owe(history.Duty{Kind: history.LiveKey, Unsure: true, Why: message.Fixed("keys.issue was begun, and no key came back; if one was made, revoke it by hand")}, k)
}

// Issued notes that the key of such a duty has come back.
func (l *Ledger) Issued(d *Duty) {
	d.Unsure = false
	l.ofKey.Store(d.key, d)
	l.describeDuty(d)
	l.settle(d, false, "")
}

// NotIssued notes that no key was made.
func (l *Ledger) NotIssued(d *Duty) { l.settle(d, true, "") }

// Spare gives up the duty to revoke a key, if there is one, since the key may have been there before the run.
func (l *Ledger) Spare(k *credential.Key) {
	if d := l.Of(k); d != nil {
		d.Unsure = true
		l.settle(d, false, message.Fixed("nothing shows that it is new, so it may have been there before the run; if not, revoke it by hand"))
	}
}

// Of returns the duty to revoke a key, or nil if the run has not issued it.
func (l *Ledger) Of(k *credential.Key) *Duty {
	found, _ := l.ofKey.Load(k)
	d, _ := found.(*Duty)
	return d
}

// Succeed lets a key stand for another that has the same value.
func (l *Ledger) Succeed(old, k *credential.Key) { l.ofKey.Store(k, l.Of(old)) }

// IsTried reports whether the action that undoes it has run.
func (d *Duty) IsTried() bool { return d.tried }

// Reopen notes that a key which was revoked is of use again.
func (d *Duty) Reopen() { d.tried, d.Done = false, false }

// ProvedDead notes how a step's probes of a revoked key ended.
func (l *Ledger) ProvedDead(k *credential.Key, dead bool) {
	d := l.Of(k)
	if d == nil || !d.tried && !dead {
		return // one that has outlived its rotation or expiry is still to be revoked
	}
	d.trials.Clear()
	if d.tried, d.Failed, d.proved = true, d.Failed && !dead, dead; dead {
		l.settle(d, true, "")
	} else {
		l.settle(d, false, message.Fixed("it was not shown to be refused after its revocation"))
	}
}

// A Trial makes again, on a new session, a call that only reads and has worked.
type Trial func(context.Context, *credential.Key) (works, refused bool)

// KeepTrial keeps the first trial of each tool, to see at the end whether the key is dead.
func (d *Duty) KeepTrial(tool string, try Trial) {
	if d.trials.LoadOrStore(tool, try); d.unused != nil {
		d.unused.KeepTrial(tool, try)
	}
}

// ShareTrials lets a key that no call will use be tried with the calls of the one that was issued in its place.
func (l *Ledger) ShareTrials(unused, used *credential.Key) {
	l.Of(used).unused, l.Of(unused).replacement = l.Of(unused), l.Of(used)
}

// NeedsNoKey notes a tool that answers whatever the key, and so says nothing of a revoked one.
func (l *Ledger) NeedsNoKey(tool string) { l.keyless.Store(tool, true) }

func (l *Ledger) takeTrial(d *Duty) (tool string, try Trial) {
	for name, trial := range d.trials.Range {
		if _, isKeyless := l.keyless.Load(name); !isKeyless && (try == nil || name.(string) < tool) {
			tool, try = name.(string), trial.(Trial)
		}
	}
	d.trials.Clear()
	return tool, try
}

// confirmDead tries the revoked keys once each. An answer that has meant a dead key is taken to mean that again.
func (l *Ledger) confirmDead(ctx context.Context) {
	proved := map[string]bool{}
	for _, d := range l.all {
		proved[d.reply] = proved[d.reply] || d.proved && l.Suite.Keys.Grace > 0 // within the grace period, a try shows nothing
	}
	// Going backwards, a key that was never used is tried after its replacement, which is known to have worked.
	for _, d := range slices.Backward(l.all) {
		// Revoking the unused key may have failed because issuing its replacement had ended it.
		mayHaveEnded := d.Failed && d.replacement != nil && d.replacement.Done
		if d.Kind != history.LiveKey || !d.tried && !mayHaveEnded || d.tried && proved[d.reply] || ctx.Err() != nil {
			continue
		}
		d.key.Revoked.Store(true)
		tool, try := l.takeTrial(d)
		if try == nil {
			continue
		}
		switch works, refused := try(ctx, d.key); {
		case refused:
			proved[d.reply], d.Failed = proved[d.reply] || d.tried, false
			l.settle(d, true, "")
		case !d.tried: // it keeps its action's error
		case works && l.Suite.Keys.Grace > 0 && !d.Failed && d.Done:
			l.settle(d, false, message.Fixed("it has been revoked, and may go on working until keys.grace is over"))
		case works:
			l.settleFor(d, false, message.New("%s still worked with it after its revocation was answered with %s", tool, cmp.Or(d.reply, "an empty reply")))
		}
	}
}
