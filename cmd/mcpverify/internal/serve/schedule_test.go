package serve

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/archive"
	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestSchedules(t *testing.T) {
	for _, c := range [][3]string{
		{"TZ=UTC 0 2 * * 7", "2026-03-04T00:00:00Z", "2026-03-08T02:00:00Z 2026-03-15T02:00:00Z"},
		{"TZ=UTC 0 2 * * 6-7", "2026-03-04T00:00:00Z", "2026-03-07T02:00:00Z 2026-03-08T02:00:00Z"},
		{"TZ=America/New_York 30 2 * * *", "2026-03-07T12:00:00Z", "2026-03-08T07:30:00Z 2026-03-09T06:30:00Z"},
		{"TZ=Europe/Berlin 30 2 * * *", "2026-03-28T12:00:00Z", "2026-03-29T01:30:00Z 2026-03-30T00:30:00Z"},
		{"TZ=America/New_York 30 1 * * *", "2026-10-31T12:00:00Z", "2026-11-01T05:30:00Z 2026-11-02T06:30:00Z"},
	} {
		schedule, err := parseSchedule(c[0])
		testkit.Must(t, err)
		from, _ := time.Parse(time.RFC3339, c[1])
		first := schedule.Next(from)
		if got := first.UTC().Format(time.RFC3339) + " " + schedule.Next(first).UTC().Format(time.RFC3339); got != c[2] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[2])
		}
	}
}

func TestStaleness(t *testing.T) {
	nightly, err := parseSchedule("TZ=UTC 0 2 * * *")
	testkit.Must(t, err)
	last := time.Date(2026, 1, 1, 2, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		s     service
		after time.Duration
		want  string
	}{{service{schedule: nightly}, 24 * time.Hour, ""}, {service{schedule: nightly}, 26 * time.Hour, "overdue"}, {service{}, 6 * 24 * time.Hour, ""}, {service{}, 116 * 24 * time.Hour, "stale: 116 days"}} {
		if got := c.s.staleness(last, last.Add(c.after)); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("after %s: %q", c.after, got)
		}
	}
}

func TestAFigureBelongsToItsRun(t *testing.T) {
	good := archive.Run{DelayMS: new(3.0)}
	for want, latest := range map[string]archive.Run{"3.0 ms": good, "never refused": {NeverRefused: true}, "not measured": {}} {
		if got := delayPlot([]archive.Run{good, latest}).Latest; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
