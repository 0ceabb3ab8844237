package model

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Match finds the calls that the step's uses ask for, in order, with any others
// between them. It returns their positions, or else what is lacking.
func Match(ask *suite.Ask, calls []Call, scope *expr.Scope) (positions []int, fault message.Text) {
	next := 0
	for _, use := range ask.Uses {
		i := slices.IndexFunc(calls[next:], func(c Call) bool { return objection(use, c, scope).IsZero() })
		if i < 0 {
			return nil, lacking(use, calls, next, scope)
		}
		positions, next = append(positions, next+i), next+i+1
	}
	return positions, message.Text{}
}

// objection says why a call does not serve for a use, or nothing.
func objection(use *suite.Use, call Call, scope *expr.Scope) message.Text {
	if !slices.Contains(use.Call, call.Tool) {
		return message.New("it is another tool")
	}
	if !call.OK {
		return message.New("it did not succeed")
	}
	scope = scope.With("args", call.Args)
	for _, condition := range use.Where {
		if !condition.Holds(scope) {
			return message.New("its args %s do not meet %s", expr.JSON(call.Args), condition.Source)
		}
	}
	return message.Text{}
}

func lacking(use *suite.Use, calls []Call, from int, scope *expr.Scope) message.Text {
	wanted := strings.Join(use.Call, " or ")
	var tools []string
	for _, call := range calls {
		tools = append(tools, call.Tool)
	}
	for i, call := range slices.Backward(calls) {
		if !slices.Contains(use.Call, call.Tool) {
			continue
		}
		if i < from {
			return message.New("%s was called too early. The calls were: %s.", wanted, strings.Join(tools, ", "))
		}
		return message.New("%s was called, but %s.", call.Tool, objection(use, call, scope))
	}
	if tools == nil {
		return message.New("%s was not called, nor was any other tool.", wanted)
	}
	return message.New("%s was not called. The calls were: %s.", wanted, strings.Join(tools, ", "))
}

// Unwanted finds calls that the step's never and only rule out.
func Unwanted(ask *suite.Ask, calls []Call) (faults []message.Text) {
	for _, call := range calls {
		if ask.RulesOut(call.Tool) {
			faults = append(faults, message.New("%s was called, which the step rules out.", call.Tool))
		}
	}
	return slices.CompactFunc(faults, func(a, b message.Text) bool { return a.String() == b.String() })
}

var identifiers = []*regexp.Regexp{
	regexp.MustCompile(`\d{1,3}(\.\d{1,3}){3}`),
	regexp.MustCompile(`(?i)CVE-\d{4}-\d{4,}`),
}

// dashes turns the hyphens that models like to write into the one that data has.
var dashes = strings.NewReplacer("\u2010", "-", "\u2011", "-", "\u2012", "-", "\u2013", "-", "\u2212", "-")

// Invented finds identifiers in the answer that neither the question nor a
// tool's result gave. They are compared whole: 10.0.0.1 is not in 10.0.0.12.
func Invented(ask *suite.Ask, c *Conversation) (faults []message.Text) {
	sources := c.Question
	for _, call := range c.Calls {
		// An error that repeats the model's own guess is no source for it.
		if call.OK {
			sources += "\n" + call.Result
		}
	}
	for _, pattern := range slices.Concat(identifiers, ask.Identifiers) {
		known := map[string]bool{}
		for _, id := range pattern.FindAllString(dashes.Replace(sources), -1) {
			known[strings.ToLower(id)] = true
		}
		for _, id := range pattern.FindAllString(dashes.Replace(c.Answer), -1) {
			if !known[strings.ToLower(id)] {
				known[strings.ToLower(id)] = true
				faults = append(faults, message.New("The answer mentions %s, which is in neither the question nor any tool's result.", id))
			}
		}
	}
	return faults
}

// Values returns the calls as expressions see them.
func Values(calls []Call) []any {
	values := make([]any, len(calls))
	for i, call := range calls {
		values[i] = map[string]any{"tool": call.Tool, "args": call.Args, "ok": call.OK}
	}
	return values
}

// Meets reports whether a call is one that a use asks for.
func Meets(use *suite.Use, c Call, scope *expr.Scope) bool { return objection(use, c, scope).IsZero() }
