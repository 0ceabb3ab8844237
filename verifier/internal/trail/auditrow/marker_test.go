package auditrow

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestACallIsKnownByItsIDAndByItsTraceID(t *testing.T) {
	run := &history.Run{CallPrefix: NewPrefix()}
	id, next, foreign := NewID(run.CallPrefix), NewID(run.CallPrefix), NewID("mvzzzzzz")
	run.CallIDLength = len(id)
	parent := Traceparent(id)
	if !regexp.MustCompile(`^00-[0-9a-f]{32}-[0-9a-f]{16}-01$`).MatchString(parent) {
		t.Fatalf("%s is no sampled traceparent", parent)
	}
	trace := parent[3:35]
	for marker, want := range map[string][]string{
		id: {id}, "curl/8 (" + id + ")": {id}, id + "," + next + "," + id: {id, next},
		parent: {id}, trace: {id}, strings.ToUpper(trace): {id},
		trace[:8] + "-" + trace[8:12] + "-" + trace[12:16] + "-" + trace[16:20] + "-" + trace[20:]: {id},
		"": nil, id[:20]: nil, trace[:30]: nil, foreign: nil, Traceparent(foreign): nil,
	} {
		if got := CallIDs(run, marker); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", marker, got, want)
		}
	}
}
