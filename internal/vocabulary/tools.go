package vocabulary

import (
	"slices"
	"strings"
)

// A Verb is what a name says that a tool does.
type Verb int

// The verbs, by the harm that they can do.
const (
	Reads Verb = iota
	Creates
	// Unclear is for a name with no verb that is known here.
	Unclear
	Changes
	Deletes
)

var verbs = map[Verb][]string{
	Reads:   strings.Fields("get list read search find fetch show view describe query lookup retrieve"),
	Creates: strings.Fields("create add new insert make register write save put upload upsert"),
	Changes: strings.Fields(`update edit modify change set patch replace rename move close reopen resolve complete mark toggle
		assign unassign archive unarchive restore cancel approve reject enable disable activate deactivate lock unlock publish unpublish`),
	Deletes: strings.Fields("delete remove destroy drop erase rm del trash discard"),
}

var (
	prepositions = strings.Fields("to from for by in on of with into at as and or")
	// adverbs stand before a verb, as in bulk_delete and tasks_partial_update.
	adverbs = strings.Fields("bulk batch mass multi partial")
)

// A Kind is a kind of object. For jira_create_issue_comment the system is "jira" and the noun is "issue comment".
type Kind struct{ System, Noun []string }

// Same takes "comment" and "issue comment" for the same, but not Jira's issue and GitHub's.
func (k Kind) Same(other Kind) bool {
	n, alike := min(len(k.Noun), len(other.Noun)), func(a, b string) bool { return Stem(a) == Stem(b) }
	return n > 0 && slices.EqualFunc(k.System, other.System, alike) && slices.EqualFunc(k.Noun[len(k.Noun)-n:], other.Noun[len(other.Noun)-n:], alike)
}

// ReadTool finds a tool's verb, and the kind of object that it acts on. Where a name has
// several verbs, as create_or_update_file has, the one that can do most harm counts.
func ReadTool(tool string) (verb Verb, k Kind) {
	list, verb, at := Words(tool), Unclear, -1
	for i, w := range list {
		for v, known := range verbs {
			joined := at >= 0 && i == at+2 && (list[i-1] == "or" || list[i-1] == "and")
			switch {
			case !slices.Contains(known, w):
			case at < 0:
				verb, at, k.System = v, i, list[:i]
			case joined:
				verb, at = max(verb, v), i
			case verb <= Creates && v == Deletes, verb == Reads && i == len(list)-1 && v > Reads:
				verb = v // as in list_delete, where "list" is the noun
			}
		}
	}
	if at < 0 {
		return Unclear, Kind{Noun: list[min(1, max(0, len(list)-1)):]} // as in comment_ticket
	}
	if k.Noun = list[at+1:]; len(k.Noun) > 1 && k.Noun[len(k.Noun)-1] == "bulk" {
		k.Noun = k.Noun[:len(k.Noun)-1]
	}
	if end := slices.IndexFunc(k.Noun, func(w string) bool { return slices.Contains(prepositions, w) }); end >= 0 {
		k.Noun = k.Noun[:end]
	}
	if n := len(k.System) - 1; n >= 0 && slices.Contains(adverbs, k.System[n]) {
		k.System = k.System[:n]
	}
	if n := len(k.System) - 1; n >= 0 && len(k.Noun) == 0 { // as in tickets.create
		k.System, k.Noun = k.System[:n], k.System[n:]
	}
	return verb, k
}

// SoundsReadOnly reports whether a tool's name has a verb such as get or list, and no other.
func SoundsReadOnly(tool string) bool {
	verb, _ := ReadTool(tool)
	return verb == Reads
}

// ownIDs are the names under which an object has its own id, as opposed to that of its project or its author.
var ownIDs = []string{"id", "uuid", "guid", "publicid", "number", "key", "code", "slug", "name", "path"}

// KindNamedBy returns the kind of object that an argument of a tool names: ticket_id is a ticket's id, and a plain id is that of the tool's own kind.
func KindNamedBy(argument string, ofTool Kind) Kind {
	list := Words(argument)
	if slices.Contains(ownIDs, Plain(argument)) || len(list) == 0 {
		return ofTool
	}
	if slices.Contains(ownIDs, Plain(list[len(list)-1])) {
		list = list[:len(list)-1]
	}
	return Kind{ofTool.System, list}
}
