package audit

import (
	"strconv"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
)

// zoneOf returns the zone of a column's times. MySQL writes a TIMESTAMP out in
// the session's zone, whatever the application meant.
func (t *Table) zoneOf(columnType string) *time.Location {
	if t.Zone == nil || t.DSN.Dialect == sqldsn.MySQL && columnType == "TIMESTAMP" {
		return t.session
	}
	return t.Zone
}

// parseTime reads a native time, with or without a zone, or an epoch.
func parseTime(text string, zone *time.Location) (time.Time, bool) {
	if len(text) < len(time.DateTime) || text[4] != '-' {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || !(number > 0 && number < 4e18) {
			return time.Time{}, false
		}
		return time.UnixMicro(int64(number * (float64(epochUnit(number)) / 1e3))).UTC(), true
	}
	if text[10] == 'T' {
		text = text[:10] + " " + text[11:]
	}
	for _, layout := range []string{time.DateTime, time.DateTime + "Z07:00", time.DateTime + "Z0700", time.DateTime + "Z07", time.DateTime + " -0700 MST"} {
		if parsed, err := time.ParseInLocation(layout, text, zone); err == nil && parsed.Year() > 1 && parsed.Year() < 9999 {
			return parsed.UTC(), true
		}
	}
	return time.Time{}, false
}

// epochUnit tells the unit from the size: the ranges do not overlap for any
// time between 1974 and 5138.
func epochUnit(number float64) time.Duration {
	switch {
	case number < 1e11:
		return time.Second
	case number < 1e14:
		return time.Millisecond
	case number < 1e17:
		return time.Microsecond
	}
	return time.Nanosecond
}

// stampLike returns a function that writes a time the way sample is written,
// so that the database can compare the two and use an index.
func stampLike(sample string, zone *time.Location) func(time.Time) string {
	if number, err := strconv.ParseFloat(sample, 64); err == nil {
		return func(t time.Time) string { return strconv.FormatInt(t.UnixNano()/int64(epochUnit(number)), 10) }
	}
	layout := time.DateTime
	if len(sample) > 10 && sample[10] == 'T' {
		layout = "2006-01-02T15:04:05"
	}
	for _, zoned := range []string{"Z07:00", "Z0700", "Z07"} {
		if parsed, err := time.Parse(layout+zoned, sample); err == nil {
			zone = parsed.Location()
		}
	}
	if strings.HasSuffix(sample, " UTC") {
		zone = time.UTC
	}
	return func(t time.Time) string { return "'" + t.In(zone).Format(layout) + "'" }
}
