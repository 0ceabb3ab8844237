package explore_test

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestACreationIsMadeTwiceAndNothingIsLeft(t *testing.T) {
	for name, answer := range map[string]func(id int64, title string) *session.Reply{
		"a second object": func(int64, string) *session.Reply { return nil },
		"an error":        func(int64, string) *session.Reply { return &session.Reply{Answered: true, Text: "it is there already"} },
		"a no in words":   func(int64, string) *session.Reply { return runtest.OK("it is there already") },
		"the first object": func(id int64, title string) *session.Reply {
			return runtest.OK(map[string]any{"id": id, "text": title, "code": 409})
		},
	} {
		t.Run(name, func(t *testing.T) {
			d, duplicates, deletions := newDesk(0), 0, map[int64]int{}
			d.before = func(c runtest.Call) *session.Reply {
				if c.Tool == d.names["drop"] && d.records[idIn(c, d.names["ID"])] == nil {
					deletions[idIn(c, d.names["ID"])]++
				}
				for id, r := range d.records {
					if c.Tool == d.names["new project"] && c.Args[d.names["TITLE"]] == r.title {
						duplicates++
						return answer(id, r.title)
					}
				}
				return nil
			}
			wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil), history.Pass, "nothing is left")
			if d.wantAsBefore(t); duplicates != 1 || len(deletions) > 0 {
				t.Errorf("%d duplicates were sent, and these ids were deleted when they were no longer ours: %v", duplicates, deletions)
			}
		})
	}
}
