package setup

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/internal/typed"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/propose"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A document is YAML that is written line by line, for the sake of its comments.
type document struct {
	strings.Builder
	// presume has open questions count as answered with yes.
	presume bool
}

// line keeps what a server or a database said from starting a line of its own.
func (d *document) line(format string, args ...any) {
	d.WriteString(printable.Line(fmt.Sprintf(format, args...)) + "\n")
}

var bare = regexp.MustCompile(`^[A-Za-z_./][\w./-]*$`)

// literal writes text as a YAML string in which nothing is evaluated.
func literal(text string) string {
	if bare.MatchString(text) && !slices.Contains([]string{"null", "true", "false"}, strings.ToLower(text)) {
		return text
	}
	return quoted(inert(text))
}

func inert(text string) string  { return strings.ReplaceAll(text, "${", "$${") }
func quoted(text string) string { return expr.JSON(text) }

func list(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = literal(text)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// write returns the suite. With byHand, it ends by having the user revoke their own key.
func (s *survey) write(d *document, byHand bool) string {
	d.line("# Written by mcpverify init. Check what is marked GUESSED, and complete what is marked FILL IN.")
	if len(s.openQuestions()) > 0 {
		d.line("# To answer a QUESTION with yes, take the comment sign from its line, and from its key above. Otherwise a run fails on it.")
	}
	for _, note := range s.toConfirm {
		d.line("# CONFIRM: %s", note)
	}
	d.line("version: 1")
	d.line("name: %s", literal(s.secrets.Mask(cmp.Or(s.server.Name, "my-server"))))
	d.line("")
	s.writeServer(d)
	s.writeRoute(d, true)
	s.writeIdentity(d, byHand)
	s.writeAudit(d)
	if slices.ContainsFunc(s.questions, func(q *question) bool { return q.key == "waivers" && q.answer != typed.No }) {
		d.line("")
		s.writeSetting(d, "", "waivers", "")
	}
	d.line("")
	if s.writeScenarios(d); byHand {
		d.line(`      - {revoke: me, probe: {call: %s, args: %s, rows: "1+"}}`, literal(s.working.tool), inert(expr.JSON(s.working.args)))
	}
	// Names of tables and tools are not masked: a password may be a word that is in them.
	return d.String()
}

// owner writes a person. An id that is a number is written as one.
func owner(id, email string) string {
	var parts []string
	if n, err := strconv.ParseInt(id, 10, 53); err == nil && fmt.Sprint(n) == id {
		parts = append(parts, "id: "+id)
	} else if id != "" {
		parts = append(parts, "id: "+quoted(inert(id)))
	}
	if email != "" {
		parts = append(parts, "email: "+quoted(inert(email)))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func (s *survey) writeIdentity(d *document, byHand bool) {
	d.line("")
	d.line("identities:")
	d.line("  me:")
	if s.key != "" && s.keys == "" {
		d.line("    key: %s", s.key)
	}
	if byHand {
		d.line("    disposable: true")
	}
	// Taking the owner from the rows would have them prove themselves right.
	if s.OwnerID+s.OwnerEmail != "" {
		d.line("    owner: %s", owner(s.OwnerID, s.OwnerEmail))
	} else {
		d.line("    # FILL IN: whose key it is. Look that up; do not copy it from the audit table.")
		d.line("    # owner: {id: 1, email: me@example.test}")
	}
	if s.seen != nil && s.OwnerID+s.OwnerEmail == "" && s.seen.UserID+s.seen.Email != "" {
		d.line("    # The rows of the trial calls name the user %q, %q.", s.secrets.Mask(s.seen.UserID), s.secrets.Mask(s.seen.Email))
	}
	switch {
	case s.columns[history.FieldKeyID] == "" || s.keys != "":
	case s.keyID != "":
		d.line("    key_id: %s   # measured: every row of this key has it", quoted(inert(s.keyID)))
	default:
		d.line("    # key_id: 1   # FILL IN, to tell this key's rows from those of the owner's other agents")
	}
	s.writeSecond(d)
	s.writeKeys(d, byHand)
}

func (s *survey) writeSecond(d *document) {
	if !s.Second.isGiven() {
		d.line("  # FILL IN: a second person. With one, a log that always names that one looks right. init takes --second-owner and --second-key.")
		return
	}
	d.line("  second:")
	d.line("    owner: %s", owner(s.Second.ID, s.Second.Email))
	if s.issuesForAnybody() {
		return
	}
	d.line("    key: %s", s.variable(s.Second.Key, "MCP_SECOND_KEY"))
	if s.secondKeyID != "" && s.columns[history.FieldKeyID] != "" {
		d.line("    key_id: %s   # measured", quoted(inert(s.secondKeyID)))
	}
}

// timeForSessions is how long a run should spend on opening the sessions that use a key before it is revoked.
const timeForSessions = 4 * time.Second

func (s *survey) writeKeys(d *document, byHand bool) {
	d.line("")
	d.line("keys:")
	if s.refused == "" {
		s.writeSetting(d, "  ", "keys.refused", "")
	} else {
		s.writeSetting(d, "  ", "keys.refused", quoted(s.refused)+"   # measured: how the server answers a made-up key")
	}
	if n := max(1, int(timeForSessions/max(s.opening, time.Millisecond))); n < suite.DefaultConnections && (byHand || s.keys != "") {
		d.line("  connections: %d   # measured: a session takes %s to open. If the backend has replicas, delete this line, so that each is tried.", n, s.opening.Round(100*time.Millisecond))
	}
	switch {
	case byHand:
		d.line(`  revoke: {manual: "Now revoke the key that you gave mcpverify, as in your admin page. Is it revoked?"}`)
	case s.keys != "":
		d.line("  # Your two lines are in the private file beside this one. A nightly job sets these variables in its place.")
		d.WriteString(s.keys)
	default:
		d.line("  # FILL IN, to prove revocation: keys.issue and keys.revoke. init writes them from --issue and --revoke.")
	}
}

func (s *survey) writeAudit(d *document) {
	d.line("")
	d.line("audit:")
	switch {
	case s.DSN == nil:
		s.writeSource(d)
	case s.measured:
		d.line("  dsn: %s", s.dsn())
		d.line("  from: %s   # measured: the trial calls left their rows here", literal(s.from))
	default:
		d.line("  dsn: %s", s.dsn())
		d.line("  from: %s   # GUESSED%s", literal(s.from), strings.Join(append([]string{""}, s.others...), "; or "))
	}
	if s.pattern != "" {
		d.line("  pattern: %s", quoted(s.pattern))
	}
	if s.where != "" {
		d.line("  where: %s   # measured: a call leaves other records too", literal(s.where))
	}
	if s.zone != "" {
		d.line(`  timezone: "%s"   # measured`, s.zone)
	}
	for _, key := range []string{"audit.timezone", "audit.unlogged", "audit.rows", "audit.side_effects"} {
		s.writeSetting(d, "  ", key, "")
	}
	defer s.writeActions(d)
	if s.logsRefusals {
		d.line("  refusals: true   # measured: each refused call and each revocation left a row")
	} else if s.keys != "" {
		d.line("  # refusals: true   # would require a row for each refused call and each revocation; revoked names the action of those")
	}
	if s.revoked != "" {
		d.line("  # revoked: %s   # such a row came with a revocation; uncomment this too if it records that", list([]string{s.revoked}))
	}
	if s.settle > time.Second {
		d.line("  settle: %s   # measured: a record took %s", (3 * s.settle).Round(time.Second), printable.About(s.settle))
	}
	if s.all != nil {
		d.line("  # Its columns: %s", strings.Join(s.all, ", "))
	}
	if s.Stream.OTLP && (!s.measured || s.route != nil && s.route.name == "traceparent" && strings.Contains(s.columns[history.FieldAction], "gen_ai.tool.name")) {
		d.line("  # The columns are those of OpenTelemetry's conventions for MCP.")
		return
	}
	d.line("  columns:   # GUESSED, where the trial calls did not show it. A rule whose column is null is not checked.")
	if s.unreadable {
		d.line("    action: record.action   # FILL IN: a group in pattern for each field of the log's lines, and its name here. See docs/sources.md.")
	} else if len(s.columns) == 0 {
		d.line("    action: record.action   # FILL IN: no record of a call was seen. See docs/sources.md.")
	}
	for _, field := range []history.Field{
		history.FieldID, history.FieldTime, history.FieldActorType, history.FieldUserID, history.FieldEmail, history.FieldAction,
		history.FieldResource, history.FieldMetadata, history.FieldKeyID, history.FieldMarker, history.FieldOutcome,
		history.FieldResourceID, history.FieldAddress, history.FieldHash, history.FieldPreviousHash,
	} {
		value := ""
		if column := s.columns[field]; column != "" {
			value = literal(column)
		} else if field == history.FieldUserID && s.columns[history.FieldEmail] == "" && slices.ContainsFunc(s.openQuestions(), func(q *question) bool { return q.key == "audit.columns.user_id" }) {
			value = `""   # If the answer below is no, put here the column that names the owner.`
		} else if field == history.FieldUserID && s.columns[history.FieldEmail] == "" {
			value = `""   # FILL IN: the column that names the owner, here or as email. If the trail names nobody and you accept that, set both to null.`
		} else if suite.DefaultColumns()[field] != "" && s.DSN != nil {
			value = "null"
		}
		s.writeSetting(d, "    ", "audit.columns."+string(field), value)
	}
	unmapped := "tenant, before and after"
	if s.columns[history.FieldResourceID] == "" {
		unmapped = "resource_id, " + unmapped
	}
	if s.columns[history.FieldOutcome] == "" {
		unmapped = "outcome (true for a success), " + unmapped
	}
	d.line("    # Map %s, if the trail has them, and more is checked.", unmapped)
	if s.marker != "" {
		d.line(`    # marker: %s   # makes matching exact, if a header with "${call.id}" reaches it`, literal(s.marker))
	}
	if s.columns[history.FieldActorType] != "" {
		s.writeSetting(d, "  ", "audit.actor_type", literal(cmp.Or(s.actorType, "agent"))+"   # GUESSED: the value that marks an agent")
	}
	if s.metadata == nil {
		s.metadata = usualMetadata
	}
	if s.columns[history.FieldMetadata] != "" {
		d.line("  metadata: %s   # GUESSED: the fields that must have values", list(s.metadata))
	}
	if s.columns[history.FieldMetadata] != "" && s.expect != nil {
		d.line("  expect: %s   # GUESSED. Add a condition for each field whose value you know.", list(s.expect))
	} else if slices.ContainsFunc(s.questions, func(q *question) bool { return q.key == "audit.expect" }) {
		s.writeSetting(d, "  ", "audit.expect", "")
	} else if s.columns[history.FieldMetadata] != "" && len(s.metadata) > 0 {
		d.line(`  # expect: ["row.metadata.auth_method == 'api_key'"]   # FILL IN: the values that those fields must have. Without this, any value passes.`)
	}
}

func (s *survey) writeActions(d *document) {
	if len(s.actions) > 0 {
		d.line("  actions:   # As the first run saw them, which proves nothing. Check that each says what its tool does.")
	}
	for _, tool := range slices.Sorted(maps.Keys(s.actions)) {
		d.line("    %s: %s", literal(tool), list(s.actions[tool]))
	}
}

// dsn writes the DSN. Only that of SQLite can hold no secret.
func (s *survey) dsn() string {
	if s.DSN.Dialect != sqldsn.SQLite || slices.Contains(slices.Collect(maps.Values(s.Env)), s.DSNText) {
		return s.variable(s.DSNText, "AUDIT_DSN")
	}
	file, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(s.DSNText, "sqlite:"), "//"), "?")
	return literal("sqlite:" + s.fromSuite(file))
}

func (s *survey) writeScenarios(d *document) {
	d.line("scenarios:")
	d.line("  - name: calls are audited")
	d.line("    steps:")
	d.line("      - explore:   # calls all that only reads; mcpverify plan proposes objects for the tools that write")
	if s.Reads != nil {
		d.line("          reads: %s", list(s.Reads))
	} else if s.trials() == nil {
		d.line("          # FILL IN: no tool is marked read-only, so name those that only read, as in reads: [TOOL]")
	}
	s.writeSetting(d, "          ", "explore.public", "")
	d.line("          args: {}   # for a tool that needs values which no result shows, as in {TOOL: {NAME: VALUE}}")
	s.writeProposal(d)
}

// writeProposal writes calls of the tools that the user named, as a comment, since nobody has read them yet.
func (s *survey) writeProposal(d *document) {
	named := slices.DeleteFunc(s.schemas(false), func(schema invent.Schema) bool { return !slices.Contains(s.Tools, schema.Tool) })
	proposal := propose.For(named, s.schemas(true), nil).String()
	if proposal == "" {
		return
	}
	d.line("")
	d.line("# This is guessed from names, and nothing in it has been called. To have explore make these calls,")
	d.line("# read them, take the comment signs away, and see what mcpverify plan prints.")
	for line := range strings.Lines(s.secrets.Mask(proposal)) {
		d.line("# %s", printable.Line(strings.TrimSuffix(line, "\n")))
	}
}

// Scenario writes a recording's calls as an item of a suite's scenarios.
func Scenario(h *history.History) string {
	calls := slices.Clone(h.Calls)
	slices.SortStableFunc(calls, func(a, b *history.Call) int { return a.Start.Compare(b.Start) })
	d := &document{}
	d.line("  - name: %s", literal("recorded on "+h.Run.Started.Format("2006-01-02 at 15:04:05")))
	d.line("    steps:")
	for _, call := range calls {
		if call.Outcome == history.OutcomeUnknown || call.Args != "" && (!nesting.Valid(call.Args) || strings.Contains(call.Args, secret.Mask)) {
			d.line("      # FILL IN: a call of %s got no answer, or its arguments were too long or held a secret.", call.Tool)
			continue
		}
		d.line("      - call: %s", literal(call.Tool))
		if identity := h.Keys[call.Key-1].Identity; identity != suite.DefaultIdentity {
			d.line("        as: %s", literal(identity))
		}
		if call.Args != "" {
			d.line("        args: %s", inert(call.Args))
		}
		if call.Outcome != history.OutcomeOK {
			d.line("        outcome: %s", call.Outcome)
		}
	}
	return d.String()
}
