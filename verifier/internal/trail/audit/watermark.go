package audit

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

const (
	sampleSize = 64
	// timeMargin is how far before the run a watermark by time lies.
	timeMargin = 5 * time.Minute
)

// A sample is the rows with the highest ids, which show how a table's ids and times go.
type sample struct {
	// ids is descending, and nil unless every id is an integer.
	ids   []int64
	times []time.Time
	rows  []history.Row
}

// sample also teaches the table how its times are written.
func (t *Table) sample(ctx context.Context) (sample, error) {
	tail := fmt.Sprintf("LIMIT %d", sampleSize)
	if id := t.Columns[history.FieldID]; id != "" {
		tail = "ORDER BY " + id + " DESC " + tail
	}
	var s sample
	timeColumn := slices.Index(t.selected, history.FieldTime)
	rows, err := t.query(ctx, t.selectAll(tail), func(values []sql.RawBytes) error {
		var row history.Row
		t.decode(values, &row)
		s.rows = append(s.rows, row)
		if id, err := strconv.ParseInt(row.ID, 10, 64); err == nil {
			s.ids = append(s.ids, id)
		}
		if !row.Time.IsZero() {
			s.times = append(s.times, row.Time)
			text := strings.Trim(string(values[timeColumn]), `"`)
			t.stamp = stampLike(text, t.zoneOf(t.types[timeColumn]), t.DSN.Dialect)
			t.unzoned = t.types[timeColumn] != "TIMESTAMP" && lacksZone(text)
		}
		return nil
	})
	// Digits in a text column sort as text, where 99 comes after 100.
	if len(s.ids) < rows || t.Columns[history.FieldID] == "" || !slices.IsSortedFunc(s.ids, func(a, b int64) int { return cmp.Compare(b, a) }) {
		s.ids = nil
	} else if s.ids == nil {
		s.ids = []int64{}
	}
	return s, err
}

// ordered reports whether a new row will get a higher id than the sample's:
// the ids are close together, or the times fall with them.
func (s sample) ordered() bool {
	if len(s.ids) < sampleSize {
		return false
	}
	if uint64(s.ids[0]-s.ids[len(s.ids)-1]) < 1000*sampleSize {
		return true
	}
	falls, rises := 0, 0
	for i := 1; i < len(s.times); i++ {
		if s.times[i].Before(s.times[i-1]) {
			falls++
		} else if s.times[i].After(s.times[i-1]) {
			rises++
		}
	}
	return falls >= 8 && rises*8 <= falls
}

// since is the condition for rows from a time on, or "" if there is none.
func (t *Table) since(from time.Time) string {
	if t.stamp == nil {
		return ""
	}
	return fmt.Sprintf("%s >= %s", t.Columns[history.FieldTime], t.stamp(from))
}

// holesBelow returns the condition for the widest runs of unused ids among the newest rows. A writer that
// takes ids in blocks, as with TiDB or a sequence's cache, goes on filling its block there.
func (t *Table) holesBelow(ctx context.Context, floor int64) (string, error) {
	const depth, narrowest, most = 60_000, 8, 16 // TiDB's blocks have 30,000
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	id := t.Columns[history.FieldID]
	var ids []int64
	if err := t.db.SelectContext(ctx, &ids, fmt.Sprintf("SELECT %[1]s FROM %s WHERE %[1]s <= %[3]d ORDER BY %[1]s DESC LIMIT %[4]d", id, t.From, floor, depth)); err != nil {
		return "", err
	}
	var holes [][2]int64
	for i := 1; i < len(ids); i++ {
		if ids[i-1]-ids[i] > narrowest {
			holes = append(holes, [2]int64{ids[i] + 1, ids[i-1] - 1})
		}
	}
	slices.SortStableFunc(holes, func(a, b [2]int64) int { return cmp.Compare(b[1]-b[0], a[1]-a[0]) })
	var ranges []string
	for _, hole := range holes[:min(len(holes), most)] {
		ranges = append(ranges, fmt.Sprintf("%s BETWEEN %d AND %d", id, hole[0], hole[1]))
	}
	if ranges == nil {
		return "", nil
	}
	return "(" + strings.Join(ranges, " OR ") + ")", nil
}
