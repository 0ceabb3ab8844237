// Package source reads audit records from what is no SQL table: files, a program's
// output, an API, a command, a webhook and OTLP. Each gives lines, a line makes a
// record, and the suite's CEL makes that a row.
package source

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-logfmt/logfmt"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// MaxLine is the size of the longest line, or record.
const MaxLine = 4 << 20

var errLongLine = fmt.Errorf("a line is longer than the limit of %d MiB", MaxLine>>20)

// Config says how records become rows.
type Config struct {
	*suite.Audit
	Now func() time.Time
	// Inspect is shown each new row's whole record, and Other each line that makes no row.
	Inspect func(row *history.Row, column, value string)
	Other   func(line string, broken bool)
	// Triage, if set, says whether a new row is to be kept, and may change it.
	Triage func(*history.Row) bool
}

// A reader turns lines into rows.
type reader struct {
	Config
	store    history.Store
	rows     int
	lastRead time.Time
	// parsed and unparsed count the lines that were records, and those that were not.
	parsed, unparsed int
	// begun has the start of a line that a container runtime has split, for each stream.
	begun map[string]string
	// indented has the start of an object that is printed on several lines, and depth counts its open braces.
	indented bytes.Buffer
	depth    int
	// cutOff has such an object that another line has interrupted, until that has been dealt with.
	cutOff string
	// hasIndentedRows is set once such an object has made a row. Until then, one that is cut off is more likely a program's debug output.
	hasIndentedRows bool
	// unreadInSweep counts the records that a sweep could not read.
	unreadInSweep int
	// oldest is the time of the oldest record that a sweep has met.
	oldest time.Time
}

func newReader(c Config, product, address string) reader {
	return reader{Config: c, lastRead: c.Now(), store: history.Store{Product: product, Address: address, Whole: true, Stream: true}}
}

// Silent says that lines came and none was a record, or is "".
func (r *reader) Silent() string {
	if r.parsed == 0 && r.unparsed > 0 {
		return "no line of " + r.store.Address + " could be read as a record; check audit.pattern"
	}
	return ""
}

// Store describes the source.
func (r *reader) Store() history.Store { return r.store }

// record parses a line. Broken is set for one that was meant to be JSON, and cannot be read.
func (r *reader) record(line string) (record map[string]any, broken bool) {
	if r.Pattern == nil {
		record = Parse(line)
		// An OTLP log's body may be JSON as text.
		if body, isText := record["body"].(string); isText && r.OTLP != nil && strings.HasPrefix(body, "{") {
			record["body"] = expr.JSONOrText(body)
		}
		return record, record == nil && strings.HasPrefix(line, `{"`)
	}
	groups := r.Pattern.FindStringSubmatch(line)
	if groups == nil {
		return nil, false
	}
	record = map[string]any{}
	for i, name := range r.Pattern.SubexpNames() {
		if name == "" {
			continue
		}
		if record[name] = groups[i]; strings.HasPrefix(groups[i], "{") {
			record[name] = expr.JSONOrText(groups[i])
		}
	}
	return record, false
}

// Parse reads a line that is a JSON object or key=value pairs, and returns nil for any other.
func Parse(line string) map[string]any {
	if strings.HasPrefix(line, "{") {
		record, _ := expr.JSONOrText(line).(map[string]any)
		return record
	}
	if !startsWithPair.MatchString(line) {
		return nil
	}
	record, pairs := map[string]any{}, logfmt.NewDecoderSize(strings.NewReader(line), len(line)+1)
	for pairs.ScanRecord() {
		for pairs.ScanKeyval() {
			record[string(pairs.Key())] = string(pairs.Value())
		}
	}
	if pairs.Err() != nil || len(record) < 2 {
		return nil
	}
	return record
}

var startsWithPair = regexp.MustCompile(`^[\w.@-]+=`)

// row returns nil for a line that is no audit record.
func (r *reader) row(line string) (row *history.Row, broken bool) {
	record, broken := r.record(line)
	if record == nil {
		r.unparsed++
		return nil, broken
	}
	r.parsed++
	values := map[string]any{"record": record, "metadata": map[string]any{}}
	row = &history.Row{}
	if e := r.Fields[history.FieldMetadata]; e != nil {
		row.Metadata = text(evaluate(e, values))
		if values["metadata"] = expr.JSONOrText(row.Metadata); row.Metadata == "" {
			values["metadata"] = map[string]any{}
		}
	}
	if r.Filter != nil && evaluate(r.Filter, values) != true {
		return nil, false
	}
	for field, e := range r.Fields {
		if field != history.FieldMetadata {
			audit.Set(row, field, text(evaluate(e, values)), cmp.Or(r.Zone, time.Local))
		}
	}
	return row, false
}

func text(value any) string {
	if value == nil {
		return ""
	}
	return expr.Text(value)
}

// evaluate takes a field that is missing for an empty one.
func evaluate(e *expr.Expr, values map[string]any) any {
	for filled := false; ; filled = true {
		value, err := e.Eval((*expr.Scope)(nil).With("record", values["record"]).With("metadata", values["metadata"]))
		if err == nil || filled {
			return value
		}
		for _, ref := range slices.Backward(e.Refs) { // a path comes after its prefixes
			if !ref.Guarded {
				values = with(values, ref.Path)
			}
		}
	}
}

// with returns the object, or a copy of it that has an empty value at the path.
func with(object map[string]any, path []string) map[string]any {
	inner, isObject := object[path[0]].(map[string]any)
	if object[path[0]] != nil && (len(path) == 1 || !isObject) {
		return object
	}
	copied := map[string]any{}
	maps.Copy(copied, object)
	if copied[path[0]] = ""; len(path) > 1 {
		copied[path[0]] = with(inner, path[1:])
	}
	return copied
}

// criLine is how containerd and CRI-O write a container's output: a time, the stream, and P for a part or F for the end of a line.
var criLine = regexp.MustCompile(`^(\d{4}-\d\d-\d\dT\S+ (stdout|stderr)) ([PF])(?: |$)`)

// join puts a line together that a container runtime has split, as it does at 16 KiB.
// Without a pattern, which may want it, the runtime's prefix is dropped.
func (r *reader) join(line string) (_ string, isWhole bool) {
	head := criLine.FindStringSubmatch(line)
	if head == nil {
		return r.joinIndented(line)
	}
	if r.begun == nil {
		r.begun = map[string]string{}
	}
	text := r.begun[head[2]] + line[len(head[0]):]
	if head[3] == "P" && len(text) < MaxLine {
		r.begun[head[2]] = text
		return "", false
	}
	if delete(r.begun, head[2]); r.Pattern == nil {
		return text, true
	}
	return head[1] + " F " + text, true
}

// innerLine matches the lines inside an object that is printed with a member on each, as by jq.
var innerLine = regexp.MustCompile(`^(["\d-]|[{}\[\]]+,?$|(true|false|null),?$)`)

// joinIndented puts such an object together. Any other line ends it, so that a stray brace hides no record.
func (r *reader) joinIndented(line string) (_ string, isWhole bool) {
	if line != "{" && (r.indented.Len() == 0 || !innerLine.MatchString(line)) || r.indented.Len() > MaxLine {
		if r.indented.Len() > len("{") {
			r.cutOff = r.indented.String()
		}
		r.indented.Reset()
		r.depth = 0
		return line, true
	}
	if r.indented.WriteString(line); strings.HasSuffix(line, "{") {
		r.depth++
	} else if strings.HasPrefix(line, "}") {
		r.depth--
	}
	if r.depth > 0 {
		return "", false
	}
	defer r.indented.Reset()
	return r.indented.String(), true
}

// take adds a new line to a read.
func (r *reader) take(batch *audit.Batch, piece string) {
	line, isWhole := r.join(piece)
	if r.cutOff != "" {
		r.skip(batch, r.cutOff, r.hasIndentedRows)
		r.cutOff = ""
	}
	if !isWhole {
		r.Other(piece, false) // the rest may never come
		return
	}
	row, broken := r.row(line)
	if row == nil {
		r.skip(batch, line, broken)
		return
	}
	r.hasIndentedRows = r.hasIndentedRows || piece == "}"
	// Key=value pairs are told apart field by field, as those of JSON are.
	if r.Inspect(row, "record", line); row.Unmapped != nil && !strings.HasPrefix(line, "{") {
		record, _ := r.record(line)
		clear(row.Unmapped)
		auditrow.Digest(row.Unmapped, "record", expr.JSON(record))
	}
	if r.Triage != nil && !r.Triage(row) {
		return
	}
	r.rows++
	row.Ref, row.Absent, batch.Rows = r.rows, r.lastRead, append(batch.Rows, row)
}

func (r *reader) skip(batch *audit.Batch, line string, broken bool) {
	if r.store.Skipped++; broken {
		r.gap(batch, message.New("a record could not be read, as it is cut off or %s", nesting.Excess))
	}
	r.Other(line, broken)
}

func (r *reader) gap(batch *audit.Batch, why message.Text) {
	if !slices.ContainsFunc(batch.Gaps, func(g history.Gap) bool { return g.Why.ID == why.ID }) {
		batch.Gaps = append(batch.Gaps, history.Gap{Interval: history.Interval{Start: r.lastRead, End: r.Now()}, Why: why})
	}
}

func (r *reader) finish(batch *audit.Batch, err error) error {
	batch.End, r.lastRead = r.Now(), batch.Start
	for _, row := range batch.Rows {
		row.Seen = batch.End
	}
	if err == nil && r.rows > audit.MaxRows {
		err = fmt.Errorf("more than %d records have come; narrow them with audit.where", audit.MaxRows)
	}
	if err != nil {
		return fmt.Errorf("cannot read the audit records of %s: %w", r.store.Address, err)
	}
	return nil
}

// swept gives a line of a sweep to visit, and reports whether it is from before the period.
func (r *reader) swept(piece string, from time.Time, visit func(*history.Row)) (older bool) {
	line, isWhole := r.join(piece)
	if r.cutOff != "" {
		r.cutOff, r.unreadInSweep = "", r.unreadInSweep+truth.Count(r.hasIndentedRows)
	}
	if !isWhole {
		return false
	}
	row, broken := r.row(line)
	if row == nil || row.BadTime != "" {
		// One without a readable time may be from any period.
		r.unreadInSweep += truth.Count(broken || row != nil)
		return false
	}
	r.hasIndentedRows = r.hasIndentedRows || piece == "}"
	if !row.Time.IsZero() && (r.oldest.IsZero() || row.Time.Before(r.oldest)) {
		r.oldest = row.Time
	}
	if older = !row.Time.IsZero() && row.Time.Before(from); !older {
		r.Inspect(row, "record", line)
		visit(row)
	}
	return older
}

// endSweep says why a sweep has not seen everything, if it has not.
func (r *reader) endSweep(err error) error {
	if n := r.unreadInSweep; n > 0 && err == nil {
		err = fmt.Errorf("%s could not be read, having no readable time, being cut off or %s", printable.Count(n, "record"), nesting.Excess)
	}
	if r.unreadInSweep = 0; err != nil {
		return fmt.Errorf("cannot sweep %s: %w", r.store.Address, err)
	}
	return nil
}

// whole reports whether a line is complete without its end: nothing can follow a JSON object.
func whole(unended []byte) bool {
	unended = bytes.TrimSpace(unended)
	return bytes.HasPrefix(unended, []byte("{")) && bytes.HasSuffix(unended, []byte("}")) && nesting.Valid(string(unended))
}

// lines gives each whole line to visit, and returns how many bytes those were.
func lines(ctx context.Context, from io.Reader, visit func(string)) (n int64, rest []byte, _ error) {
	scanner := bufio.NewScanner(from)
	scanner.Buffer(nil, MaxLine)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.IndexByte(data, '\n') + 1
		if end == 0 {
			if atEOF {
				rest = data
			}
			return 0, nil, nil
		}
		return end, data[:end], nil
	})
	for scanner.Scan() && ctx.Err() == nil {
		line := scanner.Bytes()
		if bytes.HasPrefix(line, []byte("\xff\xfe")) || bytes.HasPrefix(line, []byte("\xfe\xff")) {
			return n, nil, errors.New("it is UTF-16; have it written as UTF-8")
		}
		// A writer that goes on at its old offset after a truncation leaves NULs.
		if n += int64(len(line)); len(bytes.TrimSpace(line)) > 0 {
			text := strings.TrimLeft(string(line), "\ufeff\x00")
			if head := criLine.FindStringSubmatch(text); head != nil && head[3] == "P" {
				visit(strings.TrimRight(text, "\r\n")) // the part may end in a space
			} else {
				visit(strings.TrimSpace(text))
			}
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return n, nil, errLongLine
	}
	return n, rest, cmp.Or(scanner.Err(), ctx.Err())
}
