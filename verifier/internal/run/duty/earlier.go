package duty

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// This file takes over the duties that an earlier run left open.

// Resume does the duties that an earlier run of the suite left open, and returns how each stands.
// Provide starts what the actions need, and describe evaluates an identity.
func (l *Ledger) Resume(open []history.Duty, provide func() error, describe func(identity string) (*credential.Key, error), undoAll func()) (duties []history.Duty) {
	var all []*Duty
	for _, earlier := range open {
		d := &Duty{Duty: earlier}
		if all = append(all, d); l.Suite.Database != nil {
			d.Done, d.Why = true, "" // it ended with that run's own database
		} else if d.Kind == history.OwnObject {
			d.Why = l.restoreObject(d)
		}
		if d.Done || d.Kind == history.OwnObject && d.object == nil || d.Kind != history.OwnObject && !l.canUndo(d) {
			continue
		}
		err := provide()
		if err == nil && d.object == nil {
			err = d.restoreKey(describe)
		}
		if err != nil {
			d.Why = l.Journal.Text(err.Error())
		} else {
			l.all = append(l.all, d)
		}
	}
	inherited := len(l.all)
	undoAll()
	for _, d := range all {
		duties = append(duties, d.Duty)
	}
	// A key that was issued for deleting objects, and is not dead, gets a number that the earlier run has not used.
	for _, d := range l.all[inherited:] {
		if d.ID = int(time.Now().Unix()) + d.ID; !d.Done {
			duties = append(duties, d.Duty)
		}
	}
	return duties
}

// canUndo reports whether this suite's actions can carry out an earlier run's duty, and says in the duty why not.
func (l *Ledger) canUndo(d *Duty) bool {
	switch _, actions := l.undoing(&d.Duty); {
	case d.Unsure:
	case actions == nil || d.Kind != history.AuditOutage && l.Suite.Identities[d.Identity] == nil:
		d.Why = cmp.Or(d.Why, message.Fixed("the suite does not say how to undo it"))
	case d.System != "" && d.System != l.systemOf(&d.Duty):
		d.Why = otherSystem
	default:
		return true
	}
	return false
}

// restoreKey gives a duty of an earlier run what its action reads of the key.
func (d *Duty) restoreKey(describe func(string) (*credential.Key, error)) (err error) {
	if d.Kind == history.AuditOutage {
		return nil
	}
	saved, _ := expr.JSONOrText(d.Vars).(map[string]any)
	d.key, err = describe(d.Identity)
	d.key.Scope["vars"], d.key.Scope["key_id"] = saved["identity"], saved["key_id"]
	d.key.Vars, _ = saved["scenario"].(map[string]any)
	return err
}

// systemOf sums up where the actions that undo a duty go: the hosts that they name, and
// the variables that they read other than secrets, which may be renewed from one run to the next.
func (l *Ledger) systemOf(d *history.Duty) string {
	var parts, variables []string
	_, actions := l.undoing(d)
	for _, a := range actions {
		if variables = append(variables, a.Reads("env")...); a.HTTP != nil {
			parts = append(parts, origin.FindString(a.HTTP.URL.Start()))
		}
	}
	return l.digestOfSystem(parts, variables)
}

func (l *Ledger) digestOfSystem(parts, variables []string) string {
	for _, name := range variables {
		if !vocabulary.IsSecretVariable(name) {
			parts = append(parts, l.Journal.Secrets.Mask(l.Suite.Env[name]))
		}
	}
	slices.Sort(parts)
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(slices.Compact(parts), "\n"))))
}

// otherSystem is said of a duty that is not carried out, since key 17 or ticket 17 of another system is somebody else's.
var otherSystem = message.Fixed("the suite now points at another system; run cleanup with the variables of that run")

var origin = regexp.MustCompile(`^\w+://[^/]+`)
