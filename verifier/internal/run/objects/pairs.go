package objects

import (
	"slices"

	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A tool that creates many objects takes a list, and the suite's id reads the first item of one, as data.created[0].id does.

// HasIDInAList reports whether that is so for a creation that has succeeded.
func HasIDInAList(kind *suite.Object, args map[string]any, reply *session.Reply) bool {
	return idIn(kind, args, readings(reply)) != nil && idWith(func([]any) []any { return nil }, kind, args, reply) == nil
}

// FirstAndLastID returns the ids that such a creation has given for two items. Nothing has shown yet that they are the run's own.
func FirstAndLastID(kind *suite.Object, args map[string]any, reply *session.Reply) []any {
	reversed := func(list []any) []any {
		slices.Reverse(list)
		return list
	}
	return []any{idIn(kind, args, readings(reply)), idWith(reversed, kind, args, reply)}
}

// idWith evaluates the kind's id once every list in the arguments and the result has been edited.
func idWith(edit func([]any) []any, kind *suite.Object, args map[string]any, reply *session.Reply) any {
	var results []any
	for _, data := range readings(reply) {
		results = append(results, withLists(edit, data))
	}
	return idIn(kind, withLists(edit, args), results)
}

// withLists returns a copy of the value in which each list has been edited.
func withLists(edit func([]any) []any, value any) any {
	switch v := value.(type) {
	case map[string]any:
		copied := map[string]any{}
		for name, inner := range v {
			copied[name] = withLists(edit, inner)
		}
		return copied
	case []any:
		copied := make([]any, len(v))
		for i, item := range v {
			copied[i] = withLists(edit, item)
		}
		return edit(copied)
	}
	return value
}
