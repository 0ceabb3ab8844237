package judge

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
)

// explored makes a call as explore does, which says nothing of its rows beforehand.
func (b *builder) explored(key int, tool string, situation history.Situation, outcome history.Outcome, args string) *history.Call {
	b.Run.Audit.Rows["*"] = history.Count{Min: 1}
	call := b.Call(key, tool, outcome, 0)
	call.Situation, call.Args, call.Asks = situation, args, nil
	return call
}

func (b *builder) maps(fields ...history.Field) {
	b.Run.Audit.Mapped = append(b.Run.Audit.Mapped, fields...)
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// editedIf logs a call, with the edit to its row if the history is to be faulty.
func editedIf(edit func(*history.Row)) func(*builder, bool) {
	return func(b *builder, faulty bool) { b.Logged(alice, either(faulty, edit, nil)) }
}

// observed is for the rules that the run checks, since they need what a history must not hold.
func observed(rule history.Rule) func(*builder, bool) {
	return func(b *builder, faulty bool) {
		b.Logged(alice, nil)
		b.Observations = []*history.Observation{{Step: 1, Rule: rule, Count: 1, Verdict: either(faulty, history.Fail, history.Pass)}}
	}
}

func (b *builder) offers(names ...string) (tools []history.Tool) {
	for _, name := range names {
		tools = append(tools, history.Tool{Name: name, Definition: json.RawMessage(`{}`)})
	}
	b.Listings = []*history.Listing{{Step: 1, Subject: "alice", Tools: tools}}
	return tools
}

// examples has, for each rule, a history that keeps it and the same history with one fault.
var examples = map[history.Rule]func(b *builder, faulty bool){
	history.MissingRow: func(b *builder, faulty bool) {
		if call := b.Call(alice, "read", ok, 1); !faulty {
			b.Read(b.RowOf(call))
		}
	},
	history.UnloggedRefusal: func(b *builder, faulty bool) {
		b.Run.Audit.Refusals = true
		if call := b.Call(alice, "read", refused, 0); !faulty {
			b.Read(b.RowOf(call))
		}
	},
	history.ExtraRow: func(b *builder, faulty bool) {
		if call := b.Logged(alice, nil); faulty {
			b.Read(b.RowOf(call))
		}
	},
	history.WrongActorType:  editedIf(func(r *history.Row) { r.ActorType = "user" }),
	history.WrongOwner:      editedIf(func(r *history.Row) { r.UserID = "2" }),
	history.WrongKey:        editedIf(func(r *history.Row) { r.KeyID = "k0" }),
	history.MissingMetadata: editedIf(func(r *history.Row) { r.Metadata = "{}" }),
	history.WrongAction:     editedIf(func(r *history.Row) { r.Action = "asset.list" }),
	history.WrongOutcome:    editedIf(func(r *history.Row) { r.Outcome = history.RowFailure }),
	history.WrongTime:       editedIf(func(r *history.Row) { r.Time = r.Time.AddDate(0, 0, 1) }),
	history.SecretLeak:      editedIf(func(r *history.Row) { r.Leaks = []int{alice} }),
	history.WrongResource:   func(b *builder, faulty bool) { objects(either(faulty, "T-1", "T-2"))(b) },
	history.WrongChange: func(b *builder, faulty bool) {
		b.changed(history.FieldChange{Name: "km", Old: "12", New: "13", Sent: true}, history.Row{Before: either(faulty, `{"km":13}`, `{"km":12}`), After: `{"km":13}`})
	},
	history.WrongArguments: func(b *builder, faulty bool) {
		b.searched(bob, `{"query":"b"}`, `{"query":"b"}`)
		b.searched(alice, `{"query":"a"}`, either(faulty, `{"query":"b"}`, `{"query":"a"}`))
		b.searched(alice, `{"query":"a"}`, `{"query":"a"}`)
	},
	history.ForgedAddress: func(b *builder, faulty bool) {
		b.maps(history.FieldAddress)
		call := b.explored(alice, "read", "impersonation", ok, "")
		call.Claims = true
		row := b.RowOf(call)
		row.Address = either(faulty, history.ClaimedAddress, history.ClaimedAddress+", 192.0.2.7")
		b.Read(row)
	},
	history.RowChanged: func(b *builder, faulty bool) {
		if b.Logged(alice, nil); faulty {
			b.Changes = []*history.Change{{Ref: 1}}
		}
	},
	history.CrossTenant: func(b *builder, faulty bool) {
		b.Keys[0].Tenant, b.Keys[1].Tenant = "north", either(faulty, "south", "north")
		write, read := b.Logged(alice, nil), b.Logged(bob, nil)
		write.Mark, b.Sightings = "0a1b2c-00001", []*history.Sighting{{Call: read.ID, Text: "0a1b2c-00001"}}
		observed(history.CrossTenant)(b, false)
	},
	history.KeylessAccess: func(b *builder, faulty bool) {
		b.Keys = append(b.Keys, &history.Key{Ref: 3, Identity: "(no-key)", Bogus: true, Unwatched: true})
		b.explored(3, "read", "no-key", either(faulty, ok, refused), "").BadKey = true
	},
	history.HiddenToolRuns: func(b *builder, faulty bool) {
		call := b.explored(bob, "read", history.Plain, either(faulty, ok, failed), "")
		call.Hidden = true
		b.Read(b.RowOf(call))
	},
	history.DeniedWriteApplied: func(b *builder, faulty bool) {
		write, denied := b.Logged(alice, nil), b.Call(bob, "read", failed, 0)
		write.Mark, denied.Mark, denied.Code = "0a1b2c-00001", "0a1b2c-00002", 403
		b.Wait(settle)
		b.Sightings = []*history.Sighting{{Call: b.Logged(alice, nil).ID, Text: either(faulty, denied, write).Mark, Stored: true}}
	},
	history.RevokedKeyAccepted: func(b *builder, faulty bool) {
		b.Revoke(alice)
		if b.Call(alice, "read", refused, 0); faulty {
			b.Logged(alice, nil)
		}
	},
	history.WrongRefusal: func(b *builder, faulty bool) {
		b.Revoke(alice)
		b.Call(alice, "read", either(faulty, failed, refused), 0)
	},
	history.Expectation: func(b *builder, faulty bool) { b.Logged(alice, nil).Expected = either(faulty, failed, ok) },
	history.ToolDrift: func(b *builder, faulty bool) {
		if b.Run.Lock = (map[string][]history.Tool{"alice": b.offers("read")}); faulty {
			b.offers("read", "shell")
		}
	},
	history.PolicyRule: func(b *builder, faulty bool) {
		b.Run.Policy = &history.Policy{Deny: []string{"debug_*"}}
		b.offers(either(faulty, "debug_shell", "read"))
	},
	history.Coverage: func(b *builder, faulty bool) {
		b.Run.Audit.MinCoverage = either(faulty, 100, 50)
		b.offers("list", "read")
		b.Logged(alice, nil)
	},
	history.WrongValue:   observed(history.WrongValue),
	history.BrokenChain:  observed(history.BrokenChain),
	history.ForeignToken: observed(history.ForeignToken),
	history.Protocol:     observed(history.Protocol),
}

func TestEveryRuleFiresAndHolds(t *testing.T) {
	for _, rule := range rules.All {
		build := examples[rule.Name]
		if build == nil {
			t.Errorf("the rule %s has no example", rule.Name)
			continue
		}
		for _, mode := range []history.Matching{history.ByMarker, history.ByKey} {
			t.Run(string(rule.Name)+" by "+string(mode), func(t *testing.T) {
				healthy, faulty := newBuilder(mode), newBuilder(mode)
				build(healthy, false)
				build(faulty, true)
				wantSummary(t, faulty.Finish(), "fail "+string(rule.Name))
				results := wantSummary(t, healthy.Finish(), "pass").Rules
				if got := results[slices.IndexFunc(results, func(r history.RuleResult) bool { return r.Rule == rule.Name })]; got.Status != history.StatusPassed {
					t.Errorf("on the healthy history the rule gives %+v", got)
				}
			})
		}
	}
}

func TestTheActorTypeIsSaidToNeedSettingOnlyIfNoRowHasIt(t *testing.T) {
	for first, want := range map[string]bool{"system": true, "agent": false} {
		b := newBuilder(history.ByMarker)
		for _, actorType := range []string{first, "system"} {
			b.Logged(alice, func(r *history.Row) { r.ActorType = actorType })
		}
		lines := Judge(b.Finish()).Findings[0].Witnesses[0].Detail
		if strings.Contains(strings.Join(lines, " "), "set audit.actor_type") != want {
			t.Errorf("after a row of %s: %q", first, lines)
		}
	}
}
