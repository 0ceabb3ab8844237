package journal

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// aboutObjects are the fields that may say what a call acted on.
var aboutObjects = []history.Field{
	history.FieldAction, history.FieldResource, history.FieldResourceID, history.FieldMetadata, history.FieldBefore, history.FieldAfter, history.FieldChanges,
}

func isJSON(field history.Field) bool { return slices.Contains(aboutObjects[3:], field) }

// Row returns the row as a history may hold it: masked, capped, and with a
// note of the keys that were in it. Most rows need no change and are shared.
func (r *Journal) Row(run *history.Run, raw *history.Row) *history.Row {
	row := *raw
	row.Leaks = slices.Clip(row.Leaks)
	changed := false
	for _, field := range auditrow.Fields {
		text := auditrow.Of(&row, field)
		if *text == "" {
			continue
		}
		if slices.Contains(aboutObjects, field) {
			changed = r.noteObjects(&row, *text) || changed
			if secret.HoldsPasswordHash(*text) {
				*text, row.PasswordHash, changed = secret.MaskPasswordHashes(*text), string(field), true
			}
		}
		masked, keys := r.Secrets.Scan(*text)
		if masked != *text && keys == nil && r.IsStated(*text) {
			continue
		}
		if field == history.FieldMetadata && r.Secrets.HoldsNamed(masked) {
			r.digestWhole(&row, masked)
			masked = r.Secrets.MaskNamed(masked)
		} else if field == history.FieldMetadata && len(masked) > maxText {
			r.digestWhole(&row, masked)
		}
		// A mask in place of a number would make good metadata look broken.
		if len(masked) > maxText || isJSON(field) && masked != *text && !nesting.Valid(masked) {
			masked = r.shorten(run, field, *text, masked)
		}
		// A history is JSON, and must read back as it was judged.
		if masked = strings.ToValidUTF8(masked, "\uFFFD"); masked != *text {
			*text, changed = masked, true
		}
		row.Leaks = append(row.Leaks, keys...)
	}
	if !changed {
		return raw
	}
	slices.Sort(row.Leaks)
	kept := row
	kept.Leaks = slices.Compact(row.Leaks)
	return &kept
}

// mostDigested is how many rows get the digests of their whole metadata in a run that does not explore. A load's would fill the memory.
const mostDigested = 1000

// digestWhole keeps what tells a row from others, before its metadata is cut or masked.
func (r *Journal) digestWhole(row *history.Row, metadata string) {
	if !r.Digests && r.digested.Add(1) > mostDigested {
		return
	}
	fields := map[string]uint32{}
	auditrow.Digest(fields, auditrow.WholeMetadata, metadata)
	maps.Copy(fields, row.Unmapped)
	row.Unmapped = fields
}

// Inspect notes the keys and the watched objects in a column that is not mapped, and keeps nothing else of it but a digest.
func (r *Journal) Inspect(row *history.Row, column, value string) {
	if r.Digests {
		if row.Unmapped == nil {
			row.Unmapped = map[string]uint32{}
		}
		auditrow.Digest(row.Unmapped, column, r.Secrets.Mask(value))
		r.noteObjects(row, value)
		for _, id := range row.Objects {
			if auditrow.HoldsWord(value, id) && !slices.Contains(row.UnmappedIDs, id) {
				row.UnmappedIDs = append(row.UnmappedIDs, id)
			}
		}
	}
	if row.PasswordHash == "" && secret.HoldsPasswordHash(value) {
		row.PasswordHash = r.Text(column)
	}
	if _, keys := r.Secrets.Scan(value); keys != nil {
		row.Leaks, row.LeakedIn = append(row.Leaks, keys...), append(row.LeakedIn, r.Text(column))
	}
}

// shorten caps a masked field and keeps what the rules read in it.
func (r *Journal) shorten(run *history.Run, field history.Field, raw, masked string) string {
	switch {
	case field == history.FieldMarker:
		return strings.Join(append(auditrow.CallIDs(run, masked), printable.Cap(masked, maxText/2)), " ")
	case !isJSON(field) || !nesting.Valid(raw):
		return printable.Cap(masked, maxText)
	case field != history.FieldMetadata:
		return expr.JSON(r.withShortValues(expr.JSONOrText(raw)))
	}
	kept := map[string]any{"…": printable.Cap(masked, maxText/2)}
	for _, name := range run.Audit.Metadata {
		if value := auditrow.MetadataField(raw, name); len(value.Raw) > 200 || r.Secrets.Mask(value.Raw) != value.Raw {
			kept[name] = printable.Cap(strings.TrimSpace(r.Secrets.Mask(value.String())), 200)
		} else if value.Exists() {
			kept[name] = json.RawMessage(value.Raw)
		}
	}
	return expr.JSON(kept)
}

// withShortValues masks and caps each value of a row's old or new ones, and keeps them all.
func (r *Journal) withShortValues(value any) any {
	switch v := value.(type) {
	case map[string]any:
		short := map[string]any{}
		for name, inner := range v {
			short[r.Text(name)] = r.withShortValues(inner)
		}
		return short
	case []any:
		if len(v) == 2 { // an old and a new value
			return []any{r.withShortValues(v[0]), r.withShortValues(v[1])}
		}
	}
	return r.Value(expr.Text(value))
}
