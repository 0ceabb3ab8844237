// Package propose guesses, from names, how a suite might spell out the calls of writing tools.
// A person reads the result before anything is sent, unless the suite says that the system's data is disposable.
package propose

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Proposal has kinds of object, and the calls of the tools that seem to act on none of them.
type Proposal struct {
	kinds  []*kind
	others []call
}

type kind struct {
	vocabulary.Kind
	name string
	// declared is set if the suite has it already.
	declared         bool
	create           call
	read             *call
	changes, deletes []call
	// idArgument is the argument by which its other calls name it.
	idArgument string
}

// A call has its arguments as a suite would, with expressions in them.
type call struct {
	tool string
	args map[string]any
	vary []string
	// lacks names the arguments that must name something, which we cannot know.
	lacks []string
}

// For proposes calls of the writing tools. Reading are the tools that only read, and declared the suite's own objects.
func For(writing, reading []invent.Schema, declared map[string]*suite.Object) *Proposal {
	p := &Proposal{}
	for _, name := range suite.InFileOrder(declared) {
		_, of := vocabulary.ReadTool(declared[name].Create.Call)
		p.kinds = append(p.kinds, &kind{Kind: of, name: name, declared: true})
	}
	// Those with fewer arguments come first, so that a ticket is known before its comment.
	rest := slices.SortedStableFunc(slices.Values(writing), func(a, b invent.Schema) int { return len(a.Required()) - len(b.Required()) })
	for _, patient := range []bool{true, true, false} {
		rest = slices.DeleteFunc(rest, func(s invent.Schema) bool { return p.addKind(s, patient) })
	}
	for _, s := range rest {
		verb, of := vocabulary.ReadTool(s.Tool)
		k, c := p.kindLike(of), p.callOf(s, false)
		if k == nil && verb == vocabulary.Changes && len(of.Noun) > 1 {
			of.Noun = of.Noun[:len(of.Noun)-1] // as in set_ticket_status
			k = p.kindLike(of)
		}
		switch {
		case k == nil || k.declared || verb < vocabulary.Changes || !k.isNamedIn(c):
			p.others = append(p.others, withoutNumbers(s, c))
		case verb == vocabulary.Deletes:
			k.deletes = append(k.deletes, c)
		default:
			c.vary = append(variable(s, c), k.parentsToMoveTo(s, c)...)
			k.changes = append(k.changes, c)
		}
	}
	for _, s := range reading {
		_, of := vocabulary.ReadTool(s.Tool)
		if k, c := p.kindLike(of), p.callOf(s, false); k != nil && k.read == nil && k.knowsAllOf(c) && k.isNamedIn(c) && len(of.Noun) == len(k.Noun) {
			k.read = &c
		}
	}
	p.leavePlacesOpen()
	return p
}

// withoutNumbers leaves it to a person to give the arguments in which we have made a number up, at any depth and under any name. It could be somebody's id.
func withoutNumbers(s invent.Schema, c call) call {
	for _, f := range s.Fields() {
		if !f.IsChoice() && holdsNumber(c.args[f.Name]) {
			c.lacks = append(c.lacks, f.Name)
		}
	}
	return c
}

func holdsNumber(value any) bool {
	switch v := value.(type) {
	case []any:
		return slices.ContainsFunc(v, holdsNumber)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), holdsNumber)
	}
	return gjson.Parse(expr.JSON(value)).Type == gjson.Number
}

// parentsToMoveTo returns the arguments of a tool such as move_document that name the object's parent.
func (k *kind) parentsToMoveTo(s invent.Schema, c call) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(c.args)) {
		if text, _ := c.args[name].(string); slices.Contains(vocabulary.Words(s.Tool), "move") && strings.HasPrefix(text, "${object.") && text != k.reference() {
			names = append(names, name)
		}
	}
	return names
}

// knowsAllOf reports whether a call lacks nothing but what the kind's creation lacks too, such as the repository's owner.
func (k *kind) knowsAllOf(c call) bool {
	return !slices.ContainsFunc(c.lacks, func(name string) bool { return !slices.Contains(k.create.lacks, name) })
}

// leavePlacesOpen finds the texts that say where an object is, and not what it holds: those that its read takes beside its id,
// as get_issue takes repo. A made-up one would name nothing, so a person has to give it.
func (p *Proposal) leavePlacesOpen() {
	var places []string
	var calls []*call
	for _, k := range p.kinds {
		if calls = append(calls, &k.create); k.read != nil {
			calls = append(calls, k.read)
			for name, value := range k.read.args {
				if value == "${new.text}" && k.hasText(name) && strings.Count(expr.JSON(k.create.args), "${new.text") > 1 {
					places = append(places, name)
				}
			}
		}
		for _, list := range [][]call{k.changes, k.deletes} {
			for i := range list {
				calls = append(calls, &list[i])
			}
		}
	}
	for _, c := range calls {
		for _, name := range places {
			if c.args[name] == "${new.text}" {
				delete(c.args, name)
				c.lacks = append(c.lacks, name)
			}
		}
	}
}

func (p *Proposal) kindLike(of vocabulary.Kind) *kind {
	for _, k := range p.kinds {
		if k.Same(of) {
			return k
		}
	}
	return nil
}

func (k *kind) reference() string { return "${object." + k.name + "}" }

func (k *kind) isNamedIn(c call) bool {
	for _, name := range slices.Sorted(maps.Keys(c.args)) {
		if strings.Contains(expr.JSON(c.args[name]), k.reference()) {
			k.idArgument = cmp.Or(k.idArgument, name)
			return true
		}
	}
	return false
}

// addKind reports whether the tool seems to make a new kind of object. While patient, it waits for the kinds of that object's parents.
func (p *Proposal) addKind(s invent.Schema, patient bool) bool {
	verb, of := vocabulary.ReadTool(s.Tool)
	if verb != vocabulary.Creates || len(of.Noun) == 0 || p.kindLike(of) != nil {
		return false
	}
	c := p.callOf(s, true)
	if !strings.Contains(expr.JSON(c.args), "${new.text") || patient && c.lacks != nil {
		return false
	}
	name := strings.Join(slices.Concat(of.System, of.Noun), "_")
	for slices.ContainsFunc(p.kinds, func(k *kind) bool { return k.name == name }) {
		name += "_"
	}
	c.vary = variable(s, c)
	p.kinds = append(p.kinds, &kind{Kind: of, name: name, create: c})
	return true
}

// tag stands for ${new.text} while a value is made up. Its last 12 characters are enough to be unique.
const tag = "mcpverify-0a1b2c-00000"

var asExpressions = strings.NewReplacer("${", "$${", tag, "${new.text}", tag[10:], "${new.text.substring(10)}", "\x00secret", "${run.secret}")

// callOf fills the arguments that a tool requires, and those that name its object. Many schemas lack "required".
func (p *Proposal) callOf(s invent.Schema, creates bool) call {
	_, of := vocabulary.ReadTool(s.Tool)
	c := call{tool: s.Tool, args: map[string]any{}}
	for _, f := range s.Fields() {
		named := vocabulary.KindNamedBy(f.Name, of)
		k, isOwn := p.kindLike(named), named.Same(of)
		isReference := f.IsID() || vocabulary.Name.MatchString(f.Name) || f.Type() == "integer" && !vocabulary.Quantity.MatchString(f.Name)
		switch {
		case k != nil && isReference && !f.IsChoice() && (f.Required || isOwn && f.IsID()) && (f.IsID() || !isOwn || !k.isNamedIn(c) && k.hasText(f.Name)):
			if c.args[f.Name] = k.reference(); f.Type() == "array" {
				c.args[f.Name] = []any{k.reference()}
			}
		case !f.Required && (!creates || !vocabulary.Label.MatchString(f.Name) || !f.Admits(tag)):
		case vocabulary.IP.MatchString(f.Name) && f.Type() == "string":
			c.args[f.Name] = "198.18.0.${new.number}"
		case !f.IsChoice() && (f.IsID() || f.IsPerson() && !vocabulary.Mail.MatchString(f.Name) || isReference && f.Type() == "integer") && (!creates || !isOwn || !f.Admits(tag)):
			c.lacks = append(c.lacks, f.Name)
		default:
			c.args[f.Name] = madeUp(s, f)
		}
	}
	return c
}

// hasText reports whether the kind is made with ${new.text} in an argument of this name, which can then name it.
func (k *kind) hasText(argument string) bool {
	text, _ := k.create.args[argument].(string)
	return strings.Contains(text, "${new.text")
}

func madeUp(s invent.Schema, f invent.Field) any {
	s.Writes = true
	value := s.Value(f, invent.Draw{Tag: tag, Secret: "\x00secret"})
	for _, choice := range f.Choices() {
		if !vocabulary.SoundsWidening("", expr.Text(choice)) {
			value = choice
			break
		}
	}
	return expr.ReplaceLeaves(value, func(text string) any { return asExpressions.Replace(text) })
}

// variable returns the arguments that seem to be an object's own fields. It leaves out flags, and what may name or reach something else.
func variable(s invent.Schema, c call) (names []string) {
	for _, f := range s.Fields() {
		isPlain := f.IsChoice() || f.IsSecret() || f.Admits(tag) && !vocabulary.Name.MatchString(f.Name) || vocabulary.Label.MatchString(f.Name) || vocabulary.Quantity.MatchString(f.Name)
		widens := vocabulary.SoundsWidening(f.Name, expr.JSON(f.Choices())) || vocabulary.SoundsActing(f.Name, "")
		if isPlain && !widens && !f.IsID() && !f.IsPerson() && !strings.Contains(expr.JSON(c.args[f.Name]), "${") {
			names = append(names, f.Name)
		}
	}
	return names
}
