package explore

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A composer puts the arguments of calls together.
type composer struct {
	log      *journal.Step
	scenario *play.Scenario
	run      *play.Run
	// views has how each of the run's objects last read.
	views map[*objects.Object]objects.View
}

// tag stands for ${new.text} while arguments are put together. Each call gets a number of its own in place of the zeros.
func (co *composer) tag() string { return "mcpverify-" + co.mark(0) }

// mark is the part of such a text that is unique, such as 4f2a9c-00007.
func (co *composer) mark(n int64) string { return fmt.Sprintf("%s-%05d", co.log.Prefix[2:], n) }

// draw completes a draw for a target's made-up values.
func (co *composer) draw(g *target, d invent.Draw) invent.Draw {
	if d.Secret, d.Tag = co.run.Env.Secret, "mcpverify"; !g.reads() {
		d.Tag = co.tag()
	}
	return d
}

// draft makes up the arguments that the suite does not give, if explore may do that.
func (co *composer) draft(g *target, c *caller, d invent.Draw) map[string]any {
	if !g.free {
		return nil
	}
	d.Pool, d.Given = c.pool, g.given.Written()
	args := g.schema.Arguments(co.draw(g, d))
	maps.DeleteFunc(args, func(name string, _ any) bool {
		_, given := d.Given[name]
		return given
	})
	return args
}

// argsOf puts an attempt's arguments together. It returns nil if the suite's cannot be evaluated.
func (co *composer) argsOf(a attempt) map[string]any {
	g, args := a.target, map[string]any{}
	given, ok := co.given(a, a.named())
	if !ok {
		return nil
	}
	maps.Copy(args, a.drafted)
	maps.Copy(args, given)
	for _, leaf := range a.fresh {
		args = co.put(g, args, leaf, co.freshValue(a, leaf))
	}
	if a.edit != nil {
		args = a.edit(args)
	}
	return args
}

// given evaluates the suite's arguments for these objects. Of two of one kind, the first counts.
func (co *composer) given(a attempt, named []*objects.Object) (args map[string]any, ok bool) {
	var current any
	ids := map[string]any{}
	for _, o := range slices.Backward(named) {
		if maps.Copy(ids, o.IDs()); o.Kind == a.target.kind {
			current = o.Current
		}
	}
	args, err := co.scenario.ObjectArgs(a.target.given, a.key, ids, current, co.tag(), a.target.definition)
	if err != nil {
		co.log.Doubt(message.Errorf("the args of %s cannot be evaluated: %w", a.target.name, err))
	}
	return args, err == nil
}

// put sets one argument. Only where explore is free does it add what the schema requires beside that.
func (co *composer) put(g *target, args map[string]any, leaf invent.Leaf, value any) map[string]any {
	if g.free {
		return g.schema.With(args, leaf, value, co.draw(g, invent.Draw{}))
	}
	return leaf.Put(args, value)
}

// freshValue makes up a value that the attempt's object does not hold already, so that the call changes it.
func (co *composer) freshValue(a attempt, leaf invent.Leaf) (value any) {
	var held []string
	if len(a.objects) > 0 {
		held = slices.Collect(maps.Values(co.views[a.named()[0]].Fields))
	}
	for range 8 {
		a.target.draws++
		if value = a.target.schema.Value(leaf.Field, co.draw(a.target, invent.Draw{N: a.target.draws})); !slices.Contains(held, expr.Text(value)) {
			break
		}
	}
	return value
}

// isGiven reports whether the suite gives the argument that holds the leaf.
func (g *target) isGiven(leaf invent.Leaf) bool {
	_, given := g.given.Written()[leaf.Top()]
	return given
}

// mayVary reports whether explore may give the leaf values of its own.
func (g *target) mayVary(leaf invent.Leaf) bool { return g.varies(leaf) || g.free && !g.isGiven(leaf) }

// varies reports whether vary covers the leaf. With data: {project: 7} and vary: [data], the project stays 7: it takes data.project to vary that.
func (g *target) varies(leaf invent.Leaf) bool {
	switch leaf.In(g.given.Written()).(type) {
	case nil:
		return slices.ContainsFunc(g.vary, leaf.Within)
	case map[string]any:
		return false
	}
	return slices.Contains(g.vary, leaf.String()) && !strings.Contains(expr.Text(leaf.In(g.given.Written())), "${object") // an object is replaced only by another of the run's own
}

// variable returns the leaves that explore may vary. If another one would have done, the situation gets the reason.
func (g *target) variable(s *situation, suits func(invent.Leaf) bool) (leaves []invent.Leaf) {
	for _, leaf := range g.schema.Leaves() {
		switch {
		case !suits(leaf):
		case g.mayVary(leaf):
			leaves = append(leaves, leaf)
		default:
			g.omit(s, notSpelledOut)
		}
	}
	return leaves
}

// textLeaves returns the places where any text may go: those that may vary, and those where just ${new.text} stands.
func (co *composer) textLeaves(s success, text string) (leaves []invent.Leaf) {
	g := s.target
	if g.renames || g.intent == history.Created && g.kind.Create.ID.Uses("args") {
		return nil // the text would be the object's id, and might then not get it deleted
	}
	for _, leaf := range g.schema.Leaves() {
		if leaf.Admits(text) && !leaf.IsPerson() && (g.mayVary(leaf) || g.reads() && !g.isFixed(leaf.Top()) || leaf.In(s.sent) == co.tag()) {
			leaves = append(leaves, leaf)
		}
	}
	if texts := slices.DeleteFunc(slices.Clone(leaves), invent.Leaf.IsID); len(texts) > 0 || !g.reads() {
		return texts
	}
	return leaves
}

// setting returns the attempt in a situation, with a value at a leaf.
func (co *composer) setting(a attempt, in *situation, leaf invent.Leaf, value any) attempt {
	if a.argument = leaf.String(); in == &choice || in == &emptied {
		a.argument += "=" + printable.Cap(expr.JSON(value), 100)
	}
	return a.edited(in, leaf.String()+"="+printable.Cap(expr.JSON(value), 100), func(args map[string]any) map[string]any { return co.put(a.target, args, leaf, value) })
}

// withNewMark gives arguments a text of their own in place of the tag. It returns its mark too, if they have room for one.
func (co *composer) withNewMark(args map[string]any) (map[string]any, string) {
	text := expr.JSON(args)
	if !strings.Contains(text, co.mark(0)) {
		return args, ""
	}
	mark := co.mark(co.run.Marks.Add(1))
	marked, _ := expr.JSONOrText(strings.ReplaceAll(text, co.mark(0), mark)).(map[string]any)
	return marked, mark
}

// tagged puts the tag before a text that a tool is to write, so that it names nothing real even if it is cut short.
func (co *composer) tagged(g *target, text string) string {
	if g.reads() {
		return text
	}
	return co.tag() + " " + text
}

// isFixed reports whether the suite gives an argument that may be all that keeps the tool from writing, as dry_run: true may.
// That is so unless the server itself says that the tool only reads.
func (g *target) isFixed(argument string) bool {
	_, given := g.given.Written()[argument]
	return given && !g.isMarkedReadOnly()
}
