package rules

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// findValueColumns says where rows have old and new values, in a suite that does not map them. It goes by the values:
// if the run changed a note from A to B, and a row has A in x.note and B in y.note, then x is before and y is after.
func findValueColumns(v *view.View) (best string) {
	votes := map[string]int{}
	for _, c := range changes.Of(v) {
		if !c.Sent || c.Old == "" {
			continue
		}
		for _, r := range c.rows {
			for _, mapping := range mappingsFor(v.Fields(r), c) {
				votes[strings.ReplaceAll(mapping, "=metadata", "metadata")]++
			}
		}
	}
	for _, mapping := range slices.Sorted(maps.Keys(votes)) {
		if votes[mapping] > votes[best] {
			best = mapping
		}
	}
	return best
}

// mappingsFor returns each way of mapping a row's fields under which it says what the change was.
func mappingsFor(fields map[string]uint32, c change) (mappings []string) {
	holding := func(value string) (paths []string) {
		wanted := crc32.ChecksumIEEE([]byte(value))
		for path, digest := range fields {
			if digest == wanted {
				paths = append(paths, path)
			}
		}
		return paths
	}
	parent := func(path string) string { return path[:max(0, strings.LastIndex(path, "."))] }
	before, _ := json.Marshal(c.Old) // a text always encodes
	after, _ := json.Marshal(c.New)
	for _, pair := range slices.Concat(holding(fmt.Sprintf("[%s,%s]", before, after)), holding(fmt.Sprintf("[%s, %s]", before, after))) {
		mappings = append(mappings, "changes: "+parent(pair))
	}
	withNew, names := holding(c.New), holding(c.Name)
	for _, old := range holding(c.Old) {
		for _, now := range withNew {
			switch {
			case parent(old) != parent(now):
				mappings = append(mappings, fmt.Sprintf("before: %s, after: %s", parent(old), parent(now)))
			case len(names) == 1:
				mappings = append(mappings, fmt.Sprintf("field: %s, before: %s, after: %s", names[0], old, now))
			case parent(parent(old)) != "":
				mappings = append(mappings, "changes: "+parent(parent(old)))
			}
		}
	}
	return mappings
}
