package acceptance

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// fleetFaults has the rules that each breaks. One that breaks none is a healthy variant.
var fleetFaults = map[string]string{
	"": "", "the log has ids of its own": "", "a review's row comes with each": "", "a row about its key comes with each": "", "bob may write too": "",
	"rows have their calls' arguments": "",

	"old values are false":                           "wrong-change",
	"old values are empty":                           "wrong-change",
	"old values are read afterwards":                 "wrong-change",
	"text is garbled":                                "wrong-change",
	"a creation's text is garbled":                   "wrong-change",
	"a creation's text is cut":                       "wrong-change",
	"one field is left out":                          "wrong-change",
	"empty values are left out":                      "wrong-change",
	"an untouched field is emptied":                  "wrong-change",
	"rows have the arguments of the call before":     "wrong-arguments",
	"a cascade has the parent's type":                "wrong-resource",
	"a creation's row has no id":                     "wrong-resource",
	"a creation that fails late is stored":           "wrong-outcome",
	"deleting what is not there is not logged":       "missing-row",
	"a change takes its user from a global variable": "wrong-owner",
	"an edit that changes nothing is not logged":     "missing-row",
	"a cascade is not logged":                        "missing-row",
	"a password's hash is logged":                    "secret-leak",
	"a denial's columns are shifted":                 "wrong-resource",
	"the wrong vehicle is logged as created":         "wrong-resource",
	"the wrong vehicle is logged as fetched":         "wrong-resource",
	"the wrong vehicle is logged as updated":         "wrong-resource",
	"the wrong vehicle is logged as deleted":         "wrong-resource",
	"a deletion's row has no id":                     "wrong-resource",
	"a deletion's row has no type":                   "wrong-resource",
	"a write is logged as the creator's":             "wrong-owner",
	"a lifetime has no effect":                       "revoked-key-accepted",
	"keys outlive a demotion":                        "revoked-key-accepted",
	"an ended key lists the tools":                   "revoked-key-accepted",
	"the queue drops rows in a burst":                "missing-row",
	"the current user is a global variable":          "wrong-owner",
	"another tenant can change it":                   "cross-tenant",
	"the list has every tenant's":                    "cross-tenant",
	"a denied creation is stored":                    "denied-write-applied",
	"each row is written twice":                      "extra-row",
	"one format is logged as a failure":              "wrong-outcome",
	"one tool has only the review's row":             "missing-row",
	"denials are not logged":                         "missing-row",
}

// Each fault must be found by marker and by key, and with names that mean nothing.
func TestFaultsOfWritesAndOfAccess(t *testing.T) {
	t.Parallel()
	quick := []string{"old values are false", "the queue drops rows in a burst", "a creation that fails late is stored"}
	for fault, rules := range fleetFaults {
		for _, matching := range []history.Matching{history.ByMarker, history.ByKey} {
			for _, renamed := range []bool{false, true} {
				name := fmt.Sprintf("%s by %s%s", cmp.Or(fault, "healthy"), matching, either(renamed, ", renamed", ""))
				sample(t, renamed && either(fault == "", matching == history.ByKey, matching == history.ByMarker && slices.Contains(quick, fault)), name, func(t *testing.T) {
					system := &fleet{fault: fault, names: either(renamed, newRenamer(fleetWords), renamer{})}
					url, log := system.start(t)
					result := runText(t, system.suite(url, log, matching), nil)
					want(t, result, either(rules == "", history.Pass, history.Fail), rules)
					if fault == "" {
						contains(t, render(result), "lifetime over, revoked, demoted")
						lacks(t, render(result), "May be left", "Rows name the right object        partly", "Rows say what changed             not", "Late rows")
					}
					if fault == "the list has every tenant's" {
						contains(t, render(result), "repeated 3 times, and the same showed in 3")
						lacks(t, render(result), "X-Tenant")
					}
					if len(system.records) != 5 || system.demoted {
						t.Errorf("left: %v\n%s", system.records, render(result))
					}
				})
			}
		}
	}
}

func TestValuesAreFollowedThroughProse(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"", "old values are false", "old values are empty", "old values are read afterwards", "text is garbled", "a creation's text is garbled", "one field is left out"} {
		sample(t, fault == "" || fault == "old values are read afterwards", cmp.Or(fault, "healthy"), func(t *testing.T) {
			system := &fleet{fault: fault, prose: true, names: newRenamer(fleetWords)}
			url, log := system.start(t)
			result := runText(t, system.suite(url, log, history.ByMarker), nil)
			if want(t, result, either(fault == "", history.Pass, history.Fail), fleetFaults[fault]); fault == "" {
				contains(t, render(result), "Rows say what changed             shown")
			}
		})
	}
}

func TestALockNoticesWhatALaterNightLoses(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	for _, c := range []struct{ before, after, rules, phrase string }{
		{"", "", "", ""},
		{"", "a viewer can write", "tool-drift", "bob can call create_vehicle"},
		{"a review's row comes with each", "", "missing-row", `leaves 1 row with the action "review", and it left 0`},
	} {
		sample(t, c.rules == "missing-row", cmp.Or(c.rules, "nothing"), func(t *testing.T) {
			system := &fleet{fault: c.before}
			url, log := system.start(t)
			suite, out := writeSuite(t, system.suite(url, log, history.ByMarker)), filepath.Join(t.TempDir(), "run")
			want(t, runFile(t, suite, nil, verifier.Options{Out: out}), history.Pass, "")
			_, err := verifier.Lock(contextOf(t), suite, nil, verifier.Options{})
			testkit.Must(t, err)
			_, err = verifier.LockAccess(suite, out)
			testkit.Must(t, err)
			system.fault = c.after
			want(t, runFile(t, suite, nil, verifier.Options{}), either(c.rules == "", history.Pass, history.Fail), c.rules, c.phrase)
		})
	}
}

func TestAVariedArgumentThatNeverWorksIsNamed(t *testing.T) {
	t.Parallel()
	sample(t, false, "mileage", func(t *testing.T) {
		system := &fleet{fault: "no mileage is good enough"}
		url, log := system.start(t)
		want(t, runText(t, system.suite(url, log, history.ByMarker), nil), history.Pass, "", "update_vehicle took no value that explore chose for mileage. Give")
	})
}
