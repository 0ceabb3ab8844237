package auditrow

import (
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
	for _, name := range audit.Metadata {
		if !hasValue(MetadataField(row.Metadata, name)) {
			missing = append(missing, name)
		}
	}
	return missing
}
