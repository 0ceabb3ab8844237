package serve

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// sunday matches weekday 7 at the end of an expression, alone or ending a range.
var sunday = regexp.MustCompile(`^(?:([0-6])-)?7$`)

func parseSchedule(text string) (cron.Schedule, error) {
	fields := strings.Fields(text)
	if len(fields) < 2 && strings.Contains(text, "TZ=") {
		return nil, errors.New("it has a zone and no times") // the parser would panic
	}
	if len(fields) >= 5 {
		days := strings.Split(fields[len(fields)-1], ",")
		for i, day := range days {
			if m := sunday.FindStringSubmatch(day); m != nil && m[1] != "" {
				days[i] = m[1] + "-6,0"
			} else if m != nil {
				days[i] = "0"
			}
		}
		fields[len(fields)-1] = strings.Join(days, ",")
	}
	schedule, err := cron.ParseStandard(strings.Join(fields, " "))
	if spec, ok := schedule.(*cron.SpecSchedule); ok {
		onTheWall := *spec
		onTheWall.Location = time.UTC
		return wallClock{&onTheWall, spec.Location}, nil
	}
	return schedule, err
}

// A wallClock runs a schedule by what the clock on the wall says, so that
// a time which summer time skips comes an hour later, and one that it repeats comes once.
type wallClock struct {
	spec *cron.SpecSchedule
	zone *time.Location
}

func (w wallClock) Next(after time.Time) time.Time {
	in := func(t time.Time, zone *time.Location) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
	}
	for wall := w.spec.Next(in(after.In(w.zone), time.UTC)); !wall.IsZero(); wall = w.spec.Next(wall) {
		next := in(wall, w.zone)
		if next = next.Add(max(0, wall.Sub(in(next, time.UTC)))); next.After(after) {
			return next
		}
	}
	return time.Time{}
}
