package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:            history.WrongArguments,
	Promise:         message.Fixed("Where a row has arguments, they must be those of its call."),
	Needs:           "`explore`, and arguments in `metadata`",
	Controls:        content,
	Order:           91,
	ReadsRows:       true,
	RestsOnMatching: true,
	Columns:         []history.Field{history.FieldMetadata},
	Run:             checkArguments,
})

// Calls that share a variable are logged with each other's arguments. Nobody has told us where a row has its arguments,
// and a log may clamp a limit, resolve a name or leave a value out. So an argument that is absent or different is no fault.
// It is one if another call's stands in its place, and comparing the calls shows that this cannot be meant.

// A metadataField is a value in the metadata of a row. Its path starts with a dot, and has no list index.
type metadataField struct {
	row         *match.Row
	path, value string
}

// isNamed reports whether the field has the name of an argument, at any depth: input.title is named title.
func (f metadataField) isNamed(a argument) bool { return strings.HasSuffix(f.path, "."+a.name) }

func (f metadataField) is(a argument) bool { return f.isNamed(a) && f.value == a.value }

// A loggedCall is a call's arguments beside the metadata of its rows.
type loggedCall struct {
	*naming
	fields []metadataField
}

func (c loggedCall) logs(a argument) bool {
	return slices.ContainsFunc(c.fields, func(f metadataField) bool { return f.is(a) })
}

func checkArguments(p *Pass) {
	if !p.rule.IsMapped(p.Audit) || !slices.ContainsFunc(p.Calls, func(w *match.Work) bool { return w.Call.Explored() }) {
		return
	}
	var reads, writes []loggedCall
	for _, n := range namings.Of(p.View).list {
		switch {
		case n.Call.OnlyReads():
			reads = append(reads, loggedCall{n, metadataOf(n.Rows)})
		case n.Call.Explored():
			writes = append(writes, loggedCall{n, metadataOf(n.Rows)})
		}
	}
	checkArgumentsOfReads(p, reads)
	checkLaggingArguments(p, reads)
	checkLostArguments(p, writes)
	checkTextsOfWrites(p, slices.DeleteFunc(writes, func(c loggedCall) bool { return c.Call.Mark == "" }))
}

// metadataOf also looks into JSON that a field holds as a string.
func metadataOf(rows []*match.Row) (fields []metadataField) {
	var add func(r *match.Row, prefix, json string)
	add = func(r *match.Row, prefix, json string) {
		leaves(gjson.Parse(json), prefix, func(path string, value gjson.Result) {
			if strings.HasPrefix(value.Str, "{") && nesting.Valid(value.Str) {
				add(r, path, value.Str)
			} else {
				fields = append(fields, metadataField{r, listIndex.ReplaceAllString(path, "$1"), value.String()})
			}
		})
	}
	for _, r := range rows {
		add(r, "", r.Metadata)
	}
	return fields
}

// checkArgumentsOfReads compares identical calls. Say that alice searches for "a" twice, and one row has input.query = "a".
// The other must not lack that and have, under input, what some other call gave. A limit that is clamped is so both times.
func checkArgumentsOfReads(p *Pass, reads []loggedCall) {
	type request struct {
		key        int
		tool, args string
		ending     outcome.Ending
	}
	requestOf := func(c loggedCall) request { return request{c.Call.Key, c.Call.Tool, c.Call.Args, c.Ending} }
	// whole has, for each request, a call that is logged with all its arguments.
	whole := map[request]loggedCall{}
	for _, c := range reads {
		if !slices.ContainsFunc(c.arguments, func(a argument) bool { return !c.logs(a) }) {
			whole[requestOf(c)] = c
		}
	}
	given := namings.Of(p.View).given
	for _, c := range reads {
		twin, found := whole[requestOf(c)]
		if !found || len(c.arguments) == 0 || len(c.Rows) == 0 {
			continue
		}
		p.Examined(c.Work)
		lost := slices.IndexFunc(c.arguments, func(a argument) bool { return !c.logs(a) })
		if lost < 0 {
			continue
		}
		own := c.arguments[lost]
		place := twin.fields[slices.IndexFunc(twin.fields, func(f metadataField) bool { return f.is(own) })]
		// The field may have how many items came back, under the name of the argument that limits them.
		mayBeOfTheResult := func(a argument) bool { return isSmall(a.value) && c.Call.Digest != twin.Call.Digest }
		for _, f := range c.fields {
			name, isBeside := strings.CutPrefix(f.path, strings.TrimSuffix(place.path, own.name))
			if other := (argument{name, f.value}); isBeside && given[other] && !twin.logs(other) && !mayBeOfTheResult(other) && !mayBeTheGivers(p, f) {
				reportArgument(p, c, own, f, message.New("For an identical call, %s has it as it was given.", auditrow.Name(p.Audit, place.row.Row)))
				break
			}
		}
	}
}

// checkLaggingArguments finds a tool whose rows are one call behind: an argument is not in its own call's row, but in that of the next call, which did not give it.
// A default may be what the call before gave, so it takes two values of one argument. By window, rows that come late look the same.
func checkLaggingArguments(p *Pass, reads []loggedCall) {
	firstValue := map[[2]string]string{}
	for i := 1; i < len(reads) && p.ByMarker(); i++ {
		earlier, c := reads[i-1], reads[i]
		for _, a := range earlier.arguments {
			j := slices.IndexFunc(c.fields, func(f metadataField) bool { return f.is(a) })
			if j < 0 || c.Call.Tool != earlier.Call.Tool || c.Ending != earlier.Ending || isSmall(a.value) || earlier.logs(a) || slices.Contains(c.arguments, a) {
				continue
			}
			at := [2]string{c.Call.Tool, a.name}
			if firstValue[at] = cmp.Or(firstValue[at], a.value); firstValue[at] != a.value {
				p.Examined(c.Work)
				p.Fail(c.Work, func() history.Witness {
					return witness(c.Call, []*history.Row{c.fields[j].row.Row},
						message.New("The metadata of %s has %s as %s, which this call did not give.", auditrow.Name(p.Audit, c.fields[j].row.Row), auditrow.Quote(a.value), c.fields[j].path[1:]),
						message.New("The call before it did, and that one's rows lack it."))
				})
			}
		}
	}
}

// checkTextsOfWrites goes by the text that is unique to each write. A row may have the old text of its object, or that of its
// parent, under the argument's name. It must not lack its own and have the one that the same tool was given for another object.
func checkTextsOfWrites(p *Pass, writes []loggedCall) {
	isForAnotherObject := func(c, other *history.Call) bool {
		object := p.MadeBy(other)
		if other.Intent != history.Created && len(other.Objects) > 0 {
			object = other.Objects[0]
		}
		return other.Tool == c.Tool && other.Kind == c.Kind && !slices.Contains(c.Objects, object) && !slices.Contains(c.Parents, object) &&
			(object != "" || other.Intent == history.Created && c.Intent == history.Created && other.Recipe == c.Recipe)
	}
	for _, c := range writes {
		i := slices.IndexFunc(c.arguments, func(a argument) bool { return strings.Contains(a.value, c.Call.Mark) })
		// One that a change has renamed was given texts under its earlier name too.
		if i < 0 || c.Ending != outcome.Succeeded || slices.ContainsFunc(c.Call.Objects, func(id string) bool { return !p.WasCreatedAs(id) }) {
			continue
		}
		if slices.ContainsFunc(c.Rows, func(r *match.Row) bool { return history.HasMark(r.Metadata, c.Call.Mark) }) {
			p.Examined(c.Work)
			continue
		}
		for _, f := range c.fields {
			gaveIt := func(other loggedCall) bool {
				return history.HasMark(f.value, other.Call.Mark) && isForAnotherObject(c.Call, other.Call)
			}
			if f.isNamed(c.arguments[i]) && slices.ContainsFunc(writes, gaveIt) && !mayBeTheGivers(p, f) {
				p.Examined(c.Work)
				reportArgument(p, c, c.arguments[i], f, message.New("That call was for another object."))
				break
			}
		}
	}
}

// mayBeTheGivers reports whether, by window, the field's row may have come late from a call that did give that value.
func mayBeTheGivers(p *Pass, f metadataField) bool {
	return !p.ByMarker() && slices.ContainsFunc(p.Calls, func(w *match.Work) bool {
		mayHaveLeftIt := slices.Contains(f.row.Keys, w.Key) && (f.row.Arrival.Overlaps(w.Window) || len(w.Rows) == 0)
		return mayHaveLeftIt && slices.ContainsFunc(argumentsOf(w.Call), func(a argument) bool {
			return f.isNamed(a) && (a.value == f.value || history.HasMark(f.value, w.Call.Mark))
		})
	})
}

func reportArgument(p *Pass, c loggedCall, own argument, f metadataField, why message.Text) {
	p.Fail(c.Work, func() history.Witness {
		return witness(c.Call, []*history.Row{f.row.Row}, message.New("%s was given %s as %s.", c.Call.Tool, auditrow.Quote(own.value), own.name),
			message.New("The metadata of %s lacks that. It has %s as %s, which another call gave.", auditrow.Name(p.Audit, f.row.Row), auditrow.Quote(f.value), f.path[1:]), why)
	})
}
