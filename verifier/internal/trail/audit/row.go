package audit

import (
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// metadataPrefix marks a column that is a field of the metadata. Each database
// has its own syntax for that, and fails in its own way on text that is not JSON.
const metadataPrefix = "metadata."

// decode turns raw columns into a row, with one allocation for all its text.
func (t *Table) decode(values []sql.RawBytes, row *history.Row) {
	for i, c := range t.unmapped {
		if value := values[len(t.selected)+i]; len(value) > 0 {
			text, columnType := string(value), t.types[len(t.selected)+i]
			if columnType == "BIT" && len(value) == 1 {
				text = strconv.Itoa(int(value[0]))
			} else if len(value) == uuidSize && !utf8.Valid(value) {
				text = t.idText(value, columnType)
			}
			t.Inspect(row, c.name, text)
		}
	}
	values = values[:len(t.selected)]
	size := 0
	for _, value := range values {
		size += len(value)
	}
	var all strings.Builder
	all.Grow(size)
	for i, value := range values {
		start := all.Len()
		all.Write(value)
		text, field := all.String()[start:], t.selected[i]
		switch {
		case field == history.FieldMetadata:
		case t.types[i] == "JSON" || strings.HasPrefix(text, `"`) && nesting.Valid(text):
			text = gjson.Parse(text).String() // what JSON_EXTRACT gives still has its quotes
		case strings.HasSuffix(string(field), "id") && (t.types[i] == "" || t.types[i][0] == 'B' || t.types[i] == "VARBINARY") && t.types[i] != "BIGINT",
			strings.HasSuffix(t.types[i], "BINARY") && !utf8.ValidString(text):
			text = t.idText(value, t.types[i])
		}
		Set(row, field, text, t.zoneOf(t.types[i]))
	}
	// JSON that was stored as a JSON string is the same JSON.
	if strings.HasPrefix(row.Metadata, `"`) && nesting.Valid(row.Metadata) {
		row.Metadata = gjson.Parse(row.Metadata).Str
	}
	for _, field := range t.derived {
		value := auditrow.MetadataField(row.Metadata, strings.TrimPrefix(t.Columns[field], metadataPrefix))
		Set(row, field, value.String(), t.session)
	}
}

const uuidSize = 16

// idText reads an id that may be bytes. Those are in hex, with dashes if the suite has that UUID.
func (t *Table) idText(value []byte, columnType string) string {
	if len(value) == uuidSize && t.IsStated != nil {
		dashed := fmt.Sprintf("%x-%x-%x-%x-%x", value[:4], value[4:6], value[6:8], value[8:10], value[10:])
		for _, text := range []string{dashed, strings.ToUpper(dashed)} {
			if t.IsStated(text) {
				return text
			}
		}
	}
	return sqldsn.Text(value, columnType)
}

func parseOutcome(text string) history.RowOutcome {
	switch strings.ToLower(text) {
	case "1", "\x01", "true", "t":
		return history.RowSuccess
	case "0", "\x00", "false", "f":
		return history.RowFailure
	}
	return ""
}
