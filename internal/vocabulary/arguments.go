package vocabulary

import (
	"regexp"
	"strings"
)

// Patterns for the names of arguments, and of the fields of results.
var (
	// ID names an object by an id, and Name by a name or a path.
	ID   = regexp.MustCompile(`(?i:(^|[_-])(ids?|[ug]uids?|keys?|slug|ip|number|code))$|[a-z](I[dD]s?|Uuid|Number|Key)$|[编单序]号$|\p{Han}[Ii][Dd]$`)
	Name = regexp.MustCompile(`(?i)(name|path|file|dir|directory|folder|table|bucket|branch)s?$`)
	// VagueID holds anything else as often as an id, and NoObject holds an id that is no object's.
	VagueID  = regexp.MustCompile(`(?i)(key|code|number)s?$`)
	NoObject = regexp.MustCompile(`(?i)session|phone|mobile|fax|card|account_?n|port_?n|pin_?code|otp|verif|recovery|backup_?code|证|卡|会话|(^|_)ips?$`)
	// Label is the text by which people know an object.
	Label = regexp.MustCompile(`(?i)^(title|name|subject|summary|label|text)$`)
	// Quantity is a number that names no object.
	Quantity = regexp.MustCompile(`(?i)(^|[_-])(count|limit|size|amount|price|cost|total|quantity|qty|priority|severity|level|page|offset|depth|age|duration|timeout|ttl|width|height|weight|length|score|rating|point|percent|mileage)s?$`)
	// PageSize says how many items a read returns.
	PageSize = regexp.MustCompile(`(?i)(limit|size|per_?page|count|max_?(results|items|keys)|^first|^top|条数)$`)
	// Address is something that a server may connect to. Host, Mail and IP are kinds of address.
	Address = regexp.MustCompile(`(?i)ur[li]s?$|host|domain|endpoint|webhook|link$|server$|address$`)
	Host    = regexp.MustCompile(`(?i)host|domain`)
	Mail    = regexp.MustCompile(`(?i)mail`)
	IP      = regexp.MustCompile(`(?i)(^|_)ip(_?addr(ess)?)?$`)
	// Person may name who is acting, and People is a tool or a field about people.
	Person = regexp.MustCompile(`(?i)^(user|actor|owner|author|caller|principal|created_?by|on_?behalf_?of|run_?as|as_?user)_?(id|email|name)?$|^email$`)
	People = regexp.MustCompile(`(?i)user|customer|contact|person|people|employee|patient|member|staff|student`)
)

// Patterns for the prose of a schema's descriptions.
var (
	// Example finds the value behind "e.g.".
	Example  = regexp.MustCompile(`(?i)(?:e\.g\.|for example|such as|one of|example|例如|如)[,:：]?\s*["'\x60]?([^\s,，;)）"'\x60]*[^\s,，;)）"'\x60.。])`)
	DateTime = regexp.MustCompile(`(?i)iso[ -]?8601|rfc[ -]?3339|yyyy-mm-ddt`)
	Date     = regexp.MustCompile(`(?i)yyyy-mm-dd`)
)

var (
	acting   = regexp.MustCompile(`\b(delete|remove|purge|drop|clear|reset|mark|ack\w*|consume|fix|repair|apply|execute|run|write|create|update|save|send|notify|commit|confirm|dry|refresh|sync|restart|stop|kill)\b`)
	widening = regexp.MustCompile(`\b(all|any|every\w*|global|bulk|force|recursive|cascade|overwrite|replace|scope|target|admin|owner|root|public|prod\w*|live)\b`)
)

// SoundsActing reports whether an argument with this value may make a tool that reads do more, as action: purge does.
func SoundsActing(name, value string) bool {
	return acting.MatchString(strings.Join(Words(name+" "+value), " "))
}

// SoundsWidening reports whether an argument with this value may turn a change of one object into a change of many, as scope: all does.
func SoundsWidening(name, value string) bool {
	return widening.MatchString(strings.Join(Words(name+" "+value), " "))
}
