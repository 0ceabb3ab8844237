package setup

import (
	"slices"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/judgetest"
)

func TestWhenInitAsksWhoseOutcomeARowHas(t *testing.T) {
	const wide, narrow = "waivers: [{rule: wrong-outcome, ending: failed, reason: it is meant}]", "waivers: [{rule: wrong-outcome, tool: read, reason: it is meant}]"
	for name, c := range map[string]struct {
		remote, marksFailures bool
		want                  string
	}{
		"an adapter before a backend that marks other failures": {false, true, wide},
		"a trail that marks no failure":                         {false, false, narrow},
		"a server that may keep the trail itself":               {true, true, narrow},
	} {
		b := judgetest.New(history.ByMarker)
		b.Logged(judgetest.Alice, nil)
		row := b.RowOf(b.Call(judgetest.Alice, "read", history.OutcomeError, 1))
		row.Outcome = history.RowSuccess
		if b.Read(row); c.marksFailures {
			b.Read(b.RowOf(b.Call(judgetest.Alice, "list", history.OutcomeError, 1)))
		}
		s := &survey{remote: c.remote}
		s.question(b.Finish())
		var asked []string
		for _, q := range s.openQuestions() {
			asked = append(asked, q.setting())
		}
		if !slices.Equal(asked, []string{c.want}) {
			t.Errorf("%s: it asks %q", name, asked)
		}
	}
}

func TestAYesToOneMissingFieldLeavesTheOthersRequired(t *testing.T) {
	for metadata, want := range map[string][]string{
		`{"agent_name":"nightly"}`: {`waivers: [{rule: missing-metadata, match: ", agent_id is", tool: read, reason: it is meant}]`},
		`{}`: {
			`waivers: [{rule: missing-metadata, match: ", agent_name is", tool: read, reason: it is meant}]`,
			`waivers: [{rule: missing-metadata, match: ", agent_id is", tool: read, reason: it is meant}]`,
		},
		`{"agent_name":"nightly","agent_id":1}`: nil,
		`{"agent_name":"nigh`:                   nil,
	} {
		b := judgetest.New(history.ByMarker)
		b.Run.Audit.Metadata = []string{"agent_name", "agent_id"}
		b.Logged(judgetest.Alice, func(r *history.Row) { r.Metadata = metadata })
		s := &survey{}
		s.question(b.Finish())
		var asked []string
		for _, q := range s.openQuestions() {
			asked = append(asked, q.setting())
		}
		if !slices.Equal(asked, want) {
			t.Errorf("%s: it asks %q", metadata, asked)
		}
	}
}

func TestTheWordsThatWaiveAFieldCoverNoOther(t *testing.T) {
	for _, c := range []struct{ field, other, metadata string }{
		{"代理", "代理编号", `{}`}, {"编号", "代理编号", `{}`}, {"row", "agent_id", `{}`}, {"agent_name", "agent_id", `{"agent_name":"nigh`},
	} {
		for metadata, want := range map[string]history.Verdict{`{"` + c.other + `":1}`: history.Pass, c.metadata: history.Fail} {
			b := judgetest.New(history.ByMarker)
			b.Run.Audit.Metadata = []string{c.field, c.other}
			b.Run.Waivers = []history.Waiver{{Rule: history.MissingMetadata, Match: wordsAbout(c.field), Reason: waiverReason}}
			b.Logged(judgetest.Alice, func(r *history.Row) { r.Metadata = metadata })
			if got := judge.Judge(b.Finish()).Verdict; got != want {
				t.Errorf("with %s waived, %s gives %s", c.field, metadata, got)
			}
		}
	}
}
