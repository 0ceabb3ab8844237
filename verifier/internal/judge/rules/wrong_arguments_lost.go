package rules

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// checkLostArguments is for a log whose only account of a change is its arguments. Say that edit(price: 5) is logged with its
// price, and edit(price: 0) without. If the price may also be left out, the second row says that it was not touched.
func checkLostArguments(p *Pass, writes []loggedCall) {
	if slices.ContainsFunc(valueColumns, p.Audit.Has) {
		return // wrong-change asks for the value there
	}
	type parameter struct{ tool, name string }
	// given counts the successes that gave an argument, and places has where in the metadata some row has it as it was given.
	successes, given, places := map[string]int{}, map[parameter]int{}, map[parameter]string{}
	byWork := map[*match.Work]loggedCall{}
	for _, c := range writes {
		if c.Ending != outcome.Succeeded || c.Call.Intent != history.Changed {
			continue
		}
		successes[c.Call.Tool], byWork[c.Work] = successes[c.Call.Tool]+1, c
		for _, a := range valuesGiven(c.Call) {
			at := parameter{c.Call.Tool, a.name}
			given[at]++
			if i := slices.IndexFunc(c.fields, func(f metadataField) bool { return f.is(a) }); i >= 0 {
				places[at] = c.fields[i].path
			}
		}
	}
	for _, e := range view.Effects.Of(p.View) {
		// A log may drop all the arguments of a call when they are too long.
		c, isKnown := byWork[e.Write]
		if !isKnown || !p.HasItsOwn(c.Work) || !slices.ContainsFunc(c.arguments, c.logs) {
			continue
		}
		// A row that has an argument which the call did not give is a picture of the object, and may leave empty fields out.
		arguments, isPicture := valuesGiven(c.Call), false
		for at, place := range places {
			isGiven := slices.ContainsFunc(arguments, func(a argument) bool { return a.name == at.name })
			isPicture = isPicture || at.tool == c.Call.Tool && !isGiven && c.has(at.name, place)
		}
		for _, a := range arguments {
			at := parameter{c.Call.Tool, a.name}
			i := slices.IndexFunc(e.Fields, func(f history.FieldChange) bool {
				return lastPart(f.Name) == lastPart(a.name) && (isSameValue(a.value, f.New) || isEmptyValue(a.value) && isEmptyValue(f.New))
			})
			if i < 0 || isPicture || places[at] == "" || given[at] == successes[at.tool] || len(a.value) >= longEnough {
				continue
			}
			if p.Examined(c.Work); !c.has(a.name, places[at]) {
				p.Fail(c.Work, func() history.Witness {
					return witness(c.Call, view.Plain(c.Rows), message.New("After %s, %s.", c.Call.Tool, e.WhatOf(e.Fields[i])),
						message.New("The metadata of %s lacks the argument %s, as if the call had not given it. For other values it is there.", auditrow.Name(p.Audit, c.Rows[0].Row), a.name))
				})
			}
		}
	}
}

// has reports whether the metadata has an argument: in its place, or as in "cleared": ["notes"].
func (c loggedCall) has(name, place string) bool {
	return slices.ContainsFunc(c.fields, func(f metadataField) bool { return f.path == place || f.value == name })
}

// valuesGiven returns a call's arguments. Unlike argumentsOf, it has flags and empty texts too, and a list as one value.
func valuesGiven(call *history.Call) (all []argument) {
	eachValue(gjson.Parse(call.Args), "", func(path, text string) { all = append(all, argument{path, text}) })
	return all
}
