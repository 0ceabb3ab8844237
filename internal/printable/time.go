package printable

import "time"

// Clock writes a time in UTC, to the millisecond.
func Clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 UTC") }

// About rounds a duration to what a reader cares about.
func About(d time.Duration) time.Duration {
	if d.Abs() > time.Minute {
		return d.Round(time.Second)
	}
	return d.Round(time.Millisecond)
}
