package setup

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// This file finds how a trail says that a call succeeded. Where failures are logged as successes nothing
// differs between the two, so a field that plainly is an outcome counts even then: the run is to report that.

var (
	outcomeName = regexp.MustCompile(`(?i)(^|[\x00._])(outcome|status|result|success|succeeded|ok)$`)
	verdictName = regexp.MustCompile(`(?i)outcome|status|result|success|decision|verdict|err|fail|denied|allowed|code$|level$`)
	statusName  = regexp.MustCompile(`(?i)(status([\x00._]?(id|code))?|(response|result|http)[\x00._]?code)$`)
	errorName   = regexp.MustCompile(`(?i)^(err|error|exception)[\x00._]?(code|message|msg|type)?$`)

	successWord = regexp.MustCompile(`(?i)^(succe(ss|eded|ssful)|ok|allow(ed)?|completed?|成功)$`)
	failureWord = regexp.MustCompile(`(?i)^(fail(ed|ure)?|error|den(y|ied)|失败)$`)
	// endsInSuccess matches an event's name, such as tool.succeeded.
	endsInSuccess = regexp.MustCompile(`(?i:[._: -](succe(ss|eded|ssful)|ok))$|Succe(ss|eded)$|成功$`)
	lastWord      = regexp.MustCompile(`[A-Z]?[a-z]+$|[A-Z]+$|成功$|失败$|开始$`)
	mcpEndpoint   = regexp.MustCompile(`/(mcp|sse|messages?)/?($|[? ])`)
)

func isFlag(value string) bool {
	return slices.Contains([]string{"true", "false", "1", "0"}, strings.ToLower(value))
}

func is2xx(value string) bool {
	number, err := strconv.Atoi(value)
	return err == nil && number/100 == 2
}

// ofSuccess is what the first success has at the path.
func (m *mapper) ofSuccess(path string) string { return m.good[0].record[path] }

// differs reports whether successes have one short value at the path, and some failure has another.
func (m *mapper) differs(path string) bool {
	value := m.ofSuccess(path)
	return m.mostly(func(c call) bool { return c.record[path] == value }) &&
		slices.ContainsFunc(m.bad, func(c call) bool { return c.record[path] != value }) && (value == "" || isPlainValue(value) && utf8.RuneCountInString(value) < 20)
}

// tellsByItsValues reports whether a field of any name has one value for all successes, and another for all failures or a word for success.
func (m *mapper) tellsByItsValues(path string) bool {
	value := m.constant(path)
	isOfOneTool := !slices.ContainsFunc(m.bad, func(bad call) bool {
		return slices.ContainsFunc(m.good, func(c call) bool { return c.tool == bad.tool })
	}) &&
		!slices.ContainsFunc(m.good, func(c call) bool { return c.tool != m.good[0].tool })
	return successWord.MatchString(value) && !inContent.MatchString(path) || value != "" && m.bad != nil && m.differs(path) && (!isOfOneTool || isFlag(value)) &&
		!slices.ContainsFunc(m.bad, func(c call) bool { return c.record[path] == value || c.record[path] == "" })
}

// findOutcome looks for what differs between a success and a failure, or is plainly an outcome.
// It returns what has to follow the field to make a condition, which is "" for one that is true or false.
func (m *mapper) findOutcome() (condition string) {
	for _, c := range m.bad {
		m.paths = slices.AppendSeq(m.paths, maps.Keys(c.record)) // a success may have no field for an error
	}
	if m.neverEnds {
		m.taken[history.FieldOutcome], condition = m.findOutcomeOfFailures()
		return condition
	}
	differs := func(path string) bool { return verdictName.MatchString(last(path)) && m.differs(path) }
	// A field that failures merely lack may be part of one tool's result.
	statesBoth := func(path string) bool {
		value := m.ofSuccess(path)
		return differs(path) && value != "" && slices.ContainsFunc(m.bad, func(c call) bool { return c.record[path] != "" && c.record[path] != value })
	}
	path := cmp.Or(m.first(func(path string) bool { return outcomeName.MatchString(path) && statesBoth(path) }),
		m.first(func(path string) bool {
			value, isNamedSuccess := m.ofSuccess(path), strings.Contains(strings.ToLower(last(path)), "succe") || strings.EqualFold(last(path), "ok")
			return outcomeName.MatchString(path) && (isNamedSuccess && isFlag(value) || successWord.MatchString(value) || failureWord.MatchString(value))
		}),
		// That a call was allowed does not say that it succeeded, and an error does say that it failed.
		m.first(func(path string) bool { return statusName.MatchString(path) && statesBoth(path) }),
		m.first(func(path string) bool { return errorName.MatchString(path) && differs(path) }),
		m.first(func(path string) bool { return differs(path) && !strings.HasSuffix(strings.ToLower(path), "level") }))
	if path == "" {
		if m.taken[history.FieldOutcome], condition = m.findOutcomeInEvent(); condition != "" {
			return condition
		}
		if path = cmp.Or(m.first(differs), m.first(m.tellsByItsValues)); path == "" {
			path = m.findSteadyOutcome()
		}
	}
	m.taken[history.FieldOutcome] = path
	value, isStream := m.ofSuccess(path), m.table == ""
	_, notANumber := strconv.Atoi(value)
	switch {
	case path == "" || m.isFlagOfSuccess(path):
		return ""
	case failureWord.MatchString(value):
		value = "success"
	case value == "" && isStream:
		return " in ['', null]"
	case value == "":
		return " IS NULL OR " + m.field(path) + " = ''"
	case is2xx(value) && isStream:
		return " in [200, 201, 202, 204, '200', '201', '202', '204']"
	case is2xx(value) && m.DSN.Dialect == sqldsn.SQLite: // which holds that 200 is not '200'
		return " IN (200, 201, 202, 204, '200', '201', '202', '204')"
	case is2xx(value):
		return " IN ('200', '201', '202', '204')"
	case isStream && (notANumber == nil || value == "false"):
		return fmt.Sprintf(" in [%s, '%[1]s']", value)
	case notANumber == nil && m.DSN.Dialect == sqldsn.SQLite:
		return fmt.Sprintf(" IN (%s, '%[1]s')", value)
	case value == "false" && m.DSN.Dialect == sqldsn.SQLite && strings.Contains(path, separator):
		return " = 0"
	}
	if isStream {
		return " == '" + value + "'"
	}
	return " = '" + value + "'"
}

// isFlagOfSuccess reports whether the field is true or 1 for a success, and false or 0 for a failure. OCSF's status_id is 1 or 2.
func (m *mapper) isFlagOfSuccess(path string) bool {
	value := m.ofSuccess(path)
	if !isFlag(value) || m.namesFailure(path) || slices.ContainsFunc(m.bad, func(c call) bool { return c.record[path] != "" && !isFlag(c.record[path]) }) {
		return false
	}
	return strings.EqualFold(value, "true") || value == "1" && m.differs(path) || !m.differs(path) && !statusName.MatchString(path)
}

var failureName = regexp.MustCompile(`(?i)^(is_?|has_?)?(error|failed)$`)

// namesFailure reports whether the field is a flag for a failure, such as is_error, that successes have unset.
func (m *mapper) namesFailure(path string) bool {
	return failureName.MatchString(last(path)) && slices.Contains([]string{"false", "0"}, m.ofSuccess(path))
}

// endsIn is what follows a field to say that it ends in the word: CEL for a stream, and SQL for a table.
func (m *mapper) endsIn(word string) string {
	if m.table == "" {
		return ".endsWith('" + word + "')"
	}
	return " LIKE '%" + word + "'"
}

// findOutcomeInEvent looks for an outcome in the name of the event, as in tool.succeeded and tool.failed.
func (m *mapper) findOutcomeInEvent() (path, condition string) {
	for _, path := range m.paths {
		value := m.ofSuccess(path)
		word := lastWord.FindString(value)
		endsAlike := func(c call) bool { return strings.HasSuffix(c.record[path], word) }
		if !kindName.MatchString(last(path)) && !stageName.MatchString(last(path)) || word == "" || !m.mostly(endsAlike) {
			continue
		}
		endsInFailure := func(c call) bool { return failureWord.MatchString(lastWord.FindString(c.record[path])) }
		if !endsInSuccess.MatchString(value) && (failureWord.MatchString(word) || !slices.ContainsFunc(m.bad, endsInFailure)) {
			continue
		}
		return path, m.endsIn(word)
	}
	return "", ""
}

// findOutcomeOfFailures is for a trail that showed no success's end. Any end that is no failure's is then taken for one.
func (m *mapper) findOutcomeOfFailures() (path, condition string) {
	m.confirm("The calls that succeeded left only a record of their start. Those that failed left one of their end too.")
	for _, c := range m.bad {
		for _, t := range c.record.traits() {
			word := lastWord.FindString(t.value)
			if !failureWord.MatchString(word) || !kindName.MatchString(last(t.path)) && !outcomeName.MatchString(t.path) {
				continue
			}
			if m.table == "" {
				return t.path, m.endsIn(word) + " == false"
			}
			return t.path, " NOT" + m.endsIn(word)
		}
	}
	return "", ""
}

// findSteadyOutcome looks for a field that is the same for our failures as for our successes, and so may be the very fault:
// a status, a flag for errors, or a field for an error that only other people's records have.
// The status of the MCP endpoint itself is 200 for a tool's error too, and says nothing.
func (m *mapper) findSteadyOutcome() string {
	for _, r := range m.trail.all {
		for _, t := range r.traits() {
			if errorName.MatchString(t.path) && !slices.Contains(m.paths, t.path) {
				m.paths = append(m.paths, t.path)
			}
		}
	}
	isOfEndpoint := m.good[0].record.find(mcpEndpoint.MatchString) != ""
	path := cmp.Or(m.first(func(path string) bool {
		value := m.ofSuccess(path)
		return m.namesFailure(path) || statusName.MatchString(path) && (is2xx(value) && !isOfEndpoint || isFlag(value)) && !inContent.MatchString(path)
	}), m.first(func(path string) bool {
		return errorName.MatchString(path) && !slices.ContainsFunc(m.good, func(c call) bool { return c.record[path] != "" })
	}))
	switch {
	case m.bad == nil:
	case path == "":
		m.confirm("No field of the records tells the calls that failed from those that succeeded. If the trail has one, failures are logged as successes: map it as audit.columns.outcome.")
	default:
		m.raise(question{
			text: fmt.Sprintf("Calls that failed have %s %q, just as those that succeeded. Is that field about something other than the call's outcome?", last(path), m.ofSuccess(path)),
			key:  "audit.columns.outcome", entries: []string{"null"}, rule: history.WrongOutcome,
		})
	}
	return path
}

// inContent matches a field of an argument, an object or a person, whose status is not the call's.
var inContent = regexp.MustCompile(`(?i)(args|arguments|param(eter)?s?|input|old|new|before|after|user|actor)\x00`)

// exceptOpenings has the condition for the outcome give none for an opening record, which would else read as a failure.
func (m *mapper) exceptOpenings(outcome string) string {
	if m.openings == nil || outcome == "" {
		return outcome
	}
	opening, path := m.openings[0], m.taken[history.FieldOutcome]
	field, isStream := m.field(path), m.table == ""
	var isOpening string
	switch said := opening.record.opening(opening.tool); {
	case said != "":
		isOpening = m.field(said) + m.endsIn(lastWord.FindString(opening.record[said]))
	case opening.record[path] != "" || m.ofSuccess(path) == "":
		return outcome
	case isStream:
		isOpening = field + " in ['', null]"
	default:
		return outcome // in SQL, a comparison with NULL gives none
	}
	if isStream {
		return fmt.Sprintf("%s ? null : dyn(%s)", isOpening, outcome)
	}
	return fmt.Sprintf("CASE WHEN %s THEN NULL ELSE %s END", isOpening, outcome)
}
