package auditrow

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// MetadataField looks up a field by its name or, failing that, as a dotted path.
func MetadataField(metadata, name string) gjson.Result {
	value := gjson.Get(metadata, gjson.Escape(name))
	if outer, inner, nested := strings.Cut(name, "."); nested && !value.Exists() {
		return MetadataField(gjson.Get(metadata, gjson.Escape(outer)).Raw, inner)
	}
	return value
}

func hasValue(v gjson.Result) bool {
	switch v.Type {
	case gjson.Null:
		return false
	case gjson.String:
		return strings.TrimSpace(v.Str) != ""
	case gjson.JSON:
		return strings.Trim(v.Raw, "{}[] \t\r\n") != ""
	}
	return true
}

// MissingFields returns the required fields that are absent, null or empty.
func MissingFields(audit *history.Audit, row *history.Row) (missing []string) {
	if !audit.Has(history.FieldMetadata) || len(audit.Metadata) == 0 {
		return nil
	}
	// gjson would read a value out of text that was cut off in the middle.
	if !nesting.Valid(row.Metadata) {
		return audit.Metadata
	}
	// One pass settles the usual row, whose fields are all there at the top.
	var seen, filled uint64
	gjson.Parse(row.Metadata).ForEach(func(key, value gjson.Result) bool {
		if i := slices.Index(audit.Metadata, key.Str); i >= 0 && seen&(1<<i) == 0 {
			if seen |= 1 << i; key.Type == gjson.String && hasValue(value) {
				filled |= 1 << i
			}
		}
		return bits.OnesCount64(seen) < len(audit.Metadata)
	})
	for i, name := range audit.Metadata {
		if filled&(1<<i) == 0 && !hasValue(MetadataField(row.Metadata, name)) {
			missing = append(missing, name)
		}
	}
	return missing
}
