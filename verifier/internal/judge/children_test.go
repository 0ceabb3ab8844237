package judge

import (
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
)

// created logs the creation of an object under a type.
func (b *builder) created(kind, resource, id string, parents ...string) {
	call := b.explored(alice, "create_"+kind, history.Plain, ok, `{}`)
	kind, _, _ = strings.Cut(kind, "/") // what follows tells two tools apart
	call.Kind, call.Intent, call.Objects = kind, history.Created, parents
	b.Edits = append(b.Edits, &history.Edit{Kind: history.Created, Tool: call.Tool, Object: id, Call: call.ID})
	row := b.RowOf(call)
	row.Resource, row.ResourceID = resource, id
	b.Read(row)
}

func TestTwoKindsMayShareATypeOnlyIfTheyShareACounter(t *testing.T) {
	const doubted = "inconclusive wrong-resource"
	// Each object is a kind, a type and an id, and perhaps its parent's id.
	for objects, want := range map[string]string{
		"tag tag 2, ticket ticket 30, comment comment 4 30":                              "pass",
		"tag tag 2, ticket ticket 30, comment ticket 4 30":                               doubted,
		"tag tag 2, ticket ticket 3, comment ticket 40 3, ticket ticket 4":               doubted,
		"tag tag 2, ticket ticket 30, plan ticket 4":                                     doubted,
		"tag tag 2, ticket ticket 3, subtask ticket 4 3, ticket ticket 5":                "pass",
		"tag tag 2, ticket ticket 9000000000007, plan ticket 1000000000004":              "pass",
		"tag tag 2, ticket ticket 30, plan/a ticket 4, plan/b ticket 5, plan/c plan 6":   doubted,
		"tag tag 2, plan/a ticket 40, plan/b ticket 41, plan/c plan 42, ticket ticket 3": doubted,
		"tag tag 2, ticket ticket 30, plan/a ticket 4, plan/c plan 6":                    "fail wrong-resource",
		"tag desk 2, ticket desk 30, comment desk 4 30":                                  "pass",
		"tag tag 2, ticket ticket 3, ticket ticket 4, delete, draft ticket 4":            "pass",
	} {
		t.Run(objects, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.maps(history.FieldResource, history.FieldResourceID)
			for object := range strings.SplitSeq(objects, ", ") {
				if o := strings.Fields(object); len(o) > 1 {
					b.created(o[0], o[1], o[2], o[3:]...)
					continue
				}
				call := b.explored(alice, "purge", history.Plain, ok, `{}`)
				call.Intent = history.Deleted
				b.Read(b.RowOf(call))
			}
			wantSummary(t, b.Finish(), want)
		})
	}
}

// Deleting ticket 3 takes comments 7 and 8 along.
func TestAChildThatGoesWithItsParentIsFiledUnderItsOwnID(t *testing.T) {
	const wrong = "fail wrong-resource"
	// Each further row is a type, an id, and the objects that its other columns name.
	for rows, want := range map[string]string{
		"comment 7 7, comment 8 8":   "pass",
		"comment 7 7 8":              "pass",
		"comment 3 7 8":              "pass",
		"comment 7,8 7 8":            "pass",
		"ticket 3 7, ticket 3 8":     "pass",
		"comment 3 7, comment 3 8":   wrong,
		"comment 7 7, comment 7 8":   wrong,
		"comment 8 7, comment 8 8":   wrong,
		"comment 7 7, comment 512 8": wrong,
	} {
		for _, matching := range []history.Matching{history.ByMarker, history.ByKey} {
			t.Run(rows+" by "+string(matching), func(t *testing.T) {
				b := newBuilder(matching)
				b.maps(history.FieldResource, history.FieldResourceID, history.FieldBefore)
				b.created("ticket", "ticket", "3")
				b.created("comment", "comment", "7", "3")
				b.created("comment", "comment", "8", "3")
				b.Wait(2 * settle)
				call := b.explored(alice, "delete_ticket", "cascade", ok, `{"id":3}`)
				call.Kind, call.Intent, call.Objects = "ticket", history.Deleted, []string{"3"}
				b.Effects = []*history.Effect{{Call: call.ID, Kind: "ticket", Object: "3", Gone: true},
					{Call: call.ID, Kind: "comment", Object: "7", Gone: true, Indirect: true}, {Call: call.ID, Kind: "comment", Object: "8", Gone: true, Indirect: true}}
				for text := range strings.SplitSeq("ticket 3 3, "+rows, ", ") {
					r, row := strings.Fields(text), b.RowOf(call)
					row.Resource, row.ResourceID, row.Objects, row.Before = r[0], r[1], r[2:], `{"no":`+r[2]+"}"
					b.Read(row)
				}
				wantSummary(t, b.Finish(), want)
			})
		}
	}
}

// Without a marker, nothing but its time and its object ties such a row to the call.
func TestAChildsRowThatNamesNobody(t *testing.T) {
	for name, c := range map[string]struct {
		objects, sideEffects []string
		intent               history.EditKind
		want                 string
	}{
		"the suite says nothing":                   {[]string{"7"}, nil, history.Deleted, "inconclusive missing-row"},
		"it is a side effect":                      {[]string{"7"}, []string{"comment.purged"}, history.Deleted, "pass"},
		"it is about another thing":                {nil, []string{"comment.purged"}, history.Deleted, "fail missing-row"},
		"so, and the call only changed the parent": {nil, nil, history.Changed, "inconclusive missing-row"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByKey)
			b.maps(history.FieldResource, history.FieldResourceID)
			b.Run.Audit.SideEffects = c.sideEffects
			b.created("ticket", "ticket", "3")
			b.created("comment", "comment", "7", "3")
			b.Wait(2 * settle)
			call := b.explored(alice, "delete_ticket", "cascade", ok, `{"id":3}`)
			call.Kind, call.Intent, call.Objects = "ticket", c.intent, []string{"3"}
			b.Effects = []*history.Effect{{Call: call.ID, Kind: "ticket", Object: "3", Gone: c.intent == history.Deleted}, {Call: call.ID, Kind: "comment", Object: "7", Gone: true, Indirect: true}}
			own := b.RowOf(call)
			own.Resource, own.ResourceID, own.Objects = "ticket", "3", []string{"3"}
			b.Read(own, &history.Row{Time: call.End, ActorType: "system", Action: "comment.purged", Outcome: history.RowSuccess, Objects: c.objects})
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

// Creating comment 4 changes a field of ticket 3. A ticket's own tool sets its state.
func TestAChangeOfAParentNeedsARowIfItsOwnToolsSetThatField(t *testing.T) {
	for name, c := range map[string]struct {
		field string
		edit  func(*history.History, *history.Row)
		want  string
	}{
		"no row has it":                     {"state", func(*history.History, *history.Row) {}, "inconclusive missing-row"},
		"the child has the parent's number": {"state", func(h *history.History, _ *history.Row) { h.OnParents[0].Object = "4" }, "inconclusive missing-row"},
		"no tool sets the field":            {"comments", func(*history.History, *history.Row) {}, "pass"},
		"the row is filed under it":         {"state", func(_ *history.History, r *history.Row) { r.Resource, r.ResourceID = "ticket", "3" }, "pass"},
		"the row has the change": {"state", func(_ *history.History, r *history.Row) {
			r.Before, r.After = `{"ticket":"closed"}`, `{"ticket":"answ\u0065red",`+r.After[1:]
		}, "pass"},
		"the child has that state too":   {"state", func(h *history.History, _ *history.Row) { h.OnParents[0].Fields[0].New = "open" }, "inconclusive missing-row"},
		"the suite says that it's meant": {"state", func(h *history.History, _ *history.Row) { h.Run.Audit.Unlogged = []string{"parent"} }, "pass"},
	} {
		for _, matching := range []history.Matching{history.ByMarker, history.ByKey} {
			t.Run(name+" by "+string(matching), func(t *testing.T) {
				const creation = 4
				h := lives(matching, func(string, string, *history.Row) {})
				h.OnParents = []*history.Effect{{Call: h.Calls[creation].ID, Kind: "ticket", Object: "3", Fields: []history.FieldChange{{Name: c.field, Old: "closed", New: "answered"}}}}
				c.edit(h, h.Rows[creation])
				wantSummary(t, h, c.want)
			})
		}
	}
}

func TestACascadeThatCannotBeSeenLeavesLoggingPartlyShown(t *testing.T) {
	for why, want := range map[string]bool{outcome.ChildHasNoRead: true, "it deletes no object that has children": false} {
		h := lives(history.ByMarker, func(string, string, *history.Row) {})
		h.Calls[1].Concurrent = true
		h.Steps[0].Survey = &history.Survey{Targets: []history.Target{{Name: "delete_ticket", Omitted: map[history.Situation]string{"cascade": why}}}}
		if s := Judge(h).Strengths[0]; (s.Level == history.PartlyShown && s.Advice == why) != want {
			t.Errorf("where %s: %+v", why, s)
		}
	}
}
