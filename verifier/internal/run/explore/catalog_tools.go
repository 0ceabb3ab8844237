package explore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/propose"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// This file decides which tools explore may call. One that writes is called only as the suite spells it out:
// under objects, or under args. No name has a say in that, unless the suite says that the data is disposable.

var (
	skipLeavesItOut = message.Fixed("skip leaves it out")
	unspelled       = message.Fixed("it writes, and the suite does not spell its calls out; mcpverify plan proposes how")
)

func (cat *catalog) toolTarget(name string) *target {
	g := &target{name: name, feature: "tools", free: cat.spec.Disposable}
	if i := slices.IndexFunc(cat.offered, func(tool history.Tool) bool { return tool.Name == name }); i >= 0 {
		g.definition = gjson.ParseBytes(cat.offered[i].Definition)
	}
	g.schema = invent.Schema{Tool: name, Root: g.definition.Get("inputSchema"), Writes: true, Secrets: cat.suite.Secrets}
	g.step = func(args map[string]any) *suite.Step {
		return &suite.Step{Call: name, Args: suite.Fixed(args), Generated: true}
	}
	return g
}

// onlyReads reports whether the server or the suite says so, and objects does not say otherwise.
func (cat *catalog) onlyReads(g *target) bool {
	for _, kind := range cat.suite.Objects {
		if slices.ContainsFunc(kind.Calls(), func(c *suite.ObjectCall) bool { return c.Call == g.name && c != kind.Read }) {
			return false
		}
	}
	return g.isMarkedReadOnly() || policy.Matches(cat.spec.Reads, g.name)
}

// isWanted reports whether the step's writes asks for a tool.
func (cat *catalog) isWanted(g *target) bool {
	return slices.Contains(cat.spec.Writes, g.name) || slices.Contains(cat.spec.Writes, "true") && g.definition.Get("annotations.destructiveHint").Type == gjson.False
}

// barred says why a tool must not be called at all, and whether that is the suite's own choice.
func (cat *catalog) barred(ctx context.Context, name string) (why string, exempt bool) {
	if policy.Matches(cat.spec.Skip, name) {
		return skipLeavesItOut, true
	}
	if !cat.run.Gate.Approves(cat.offered, name) {
		return message.Fixed("the lock file has not approved it"), false
	}
	if veto, _ := cat.run.Gate.Veto(ctx, name); !veto.IsZero() {
		return message.Fixed("the policy does not let it be called"), true
	}
	return "", false
}

// addTools makes the targets for tools: first the reads, then the calls under objects with parents first, then the other writes.
func (cat *catalog) addTools(ctx context.Context) {
	cat.requireOffered()
	kinds := maps.Clone(cat.suite.Objects)
	var writing []*target
	for _, tool := range cat.offered {
		g := cat.toolTarget(tool.Name)
		reads, isDeclared := cat.onlyReads(g), isCallOf(kinds, tool.Name)
		if !reads && !isDeclared && !cat.isWanted(g) && !policy.Matches(cat.spec.Skip, g.name) {
			cat.enter(g.name, unspelled, false)
		} else if why, exempt := cat.barred(ctx, g.name); why != "" {
			cat.enter(g.name, why, exempt)
		} else if g.given = cat.spec.Args[g.name]; reads {
			g.free, g.schema.Writes = true, false
			cat.targets = append(cat.targets, cat.ready(g))
		} else if !isDeclared {
			g.schema.Given = g.given.Written()
			writing = append(writing, g)
		}
	}
	slices.SortStableFunc(cat.targets, func(a, b *target) int { return len(a.schema.Required()) - len(b.schema.Required()) })
	if cat.spec.Disposable {
		kinds = cat.withProposal(kinds, writing)
	}
	for _, kind := range suite.ParentsFirst(kinds) {
		cat.addKind(kind)
	}
	for _, g := range writing {
		if isCallOf(kinds, g.name) {
			continue
		}
		if g.intent = history.Wrote; !g.free && !cat.isSpelledOut(g) {
			cat.enter(g.name, unspelled, false)
			cat.unspelled = append(cat.unspelled, g.name)
			continue
		}
		// With disposable data, a name may say that a tool is best called last.
		if verb, _ := vocabulary.ReadTool(g.name); g.free && verb == vocabulary.Deletes {
			g.intent = history.Deleted
		}
		cat.targets = append(cat.targets, cat.ready(g))
	}
}

func isCallOf(kinds map[string]*suite.Object, tool string) bool {
	for _, kind := range kinds {
		if slices.ContainsFunc(kind.Calls(), func(c *suite.ObjectCall) bool { return c.Call == tool }) {
			return true
		}
	}
	return false
}

// isSpelledOut reports whether args has all that a tool requires.
func (cat *catalog) isSpelledOut(g *target) bool {
	_, named := cat.spec.Args[g.name]
	return named && !slices.ContainsFunc(g.schema.Required(), func(f invent.Field) bool {
		_, given := g.given.Written()[f.Name]
		return !given
	})
}

func (cat *catalog) requireOffered() {
	names, named := dial.ToolNames(cat.offered), slices.Concat(cat.spec.Writes, slices.Sorted(maps.Keys(cat.spec.Args)))
	for _, kind := range suite.ParentsFirst(cat.suite.Objects) {
		// A step may be for identities who are offered none of a kind's tools. One that is missing among others is a mistake.
		if calls := kind.Calls(); slices.ContainsFunc(calls, func(c *suite.ObjectCall) bool { return c != kind.Read && slices.Contains(names, c.Call) }) || len(cat.spec.As) == len(cat.suite.Identities) {
			for _, c := range calls {
				named = append(named, c.Call)
			}
		}
	}
	for _, name := range named {
		if name != "true" && !slices.Contains(names, name) {
			cat.log.Doubt(message.Errorf("explore names the tool %q, which the server does not offer%s", name, spelling.Nearest(name, names)))
		}
	}
}

// mayCall reports whether a call under objects is of a tool that is offered, and not left out.
func (cat *catalog) mayCall(c *suite.ObjectCall) bool {
	at, entered := cat.surveyed[c.Call]
	return slices.Contains(dial.ToolNames(cat.offered), c.Call) && (!entered || cat.log.Record.Survey.Targets[at].Skipped == "")
}

// addKind makes the targets of a kind of object. None is made unless it can be read and deleted as the suite says.
func (cat *catalog) addKind(kind *suite.Object) {
	needed := slices.Concat([]*suite.ObjectCall{kind.Create, kind.Read}, kind.Delete[:min(1, len(kind.Delete))])
	if slices.ContainsFunc(needed, func(c *suite.ObjectCall) bool { return c != nil && !cat.mayCall(c) }) ||
		slices.ContainsFunc(kind.Create.Args.Kinds(), func(parent string) bool { return cat.kinds[parent] == nil }) {
		for _, c := range kind.Calls() {
			if cat.mayCall(c) {
				cat.enter(c.Call, message.Fixed("its object is not made, since a tool that creates, reads or deletes it or its parent is left out"), false)
			}
		}
		return
	}
	k := &ownKind{Object: kind, deleting: map[*suite.ObjectCall]*target{}, noise: map[string]bool{}, readBy: map[string]bool{}, constant: map[string]bool{}}
	cat.kinds[kind.Kind] = k
	for _, c := range kind.Calls() {
		if !cat.mayCall(c) {
			continue
		}
		g := cat.ready(cat.toolTarget(c.Call))
		g.kind, g.given, g.vary, g.accepted = kind, c.Args, c.Vary, map[string]bool{}
		g.schema.Given, g.schema.Vary = c.Args.Written(), c.Vary
		cat.requireArguments(g)
		switch {
		case c == kind.Read:
			k.reading, g.free = g, false
			continue // it is called only to look at an object. If the tool only reads, it has a target for all else
		case c == kind.Create:
			k.creating, g.intent = g, history.Created
		case slices.Contains(kind.Change, c):
			g.intent = history.Changed
		default:
			k.deleting[c], g.intent = g, history.Deleted
		}
		cat.targets = append(cat.targets, g)
	}
}

// requireArguments keeps a misspelled name under vary from passing for an argument that was tried.
func (cat *catalog) requireArguments(g *target) {
	for _, name := range g.vary {
		if !slices.ContainsFunc(g.schema.Leaves(), func(l invent.Leaf) bool { return l.Within(name) }) {
			cat.log.Doubt(message.Errorf("vary names %q, and %s has no such argument", name, g.name))
		}
	}
}

// propose guesses how the suite might spell out calls of these tools.
func (cat *catalog) propose(writing []*target) *propose.Proposal {
	var writes, reads []invent.Schema
	for _, g := range writing {
		writes = append(writes, g.schema)
	}
	for _, g := range cat.targets {
		if g.reads() && g.feature == "tools" {
			reads = append(reads, g.schema)
		}
	}
	return propose.For(writes, reads, cat.suite.Objects)
}

// withProposal adds the kinds that explore proposes for itself, for the tools whose arguments the suite does not give.
func (cat *catalog) withProposal(kinds map[string]*suite.Object, writing []*target) map[string]*suite.Object {
	proposed, ids, err := cat.propose(slices.DeleteFunc(slices.Clone(writing), func(g *target) bool { return g.given.IsSet() })).Objects()
	if err != nil || proposed == nil {
		return kinds // its tools are then called without objects
	}
	cat.guessedIDs = ids
	maps.Copy(proposed, kinds)
	return proposed
}

// reportUnspelled keeps a run from passing that was asked for writes which it may not make.
func (cat *catalog) reportUnspelled() {
	if names := cat.unspelled; names != nil {
		cat.log.Record.Survey.Writes = &history.WritePlan{Proposal: cat.proposalFor(func(name string) bool { return slices.Contains(names, name) })}
		cat.log.Incomplete(message.New("writes asks for %s, and the suite does not spell those calls out, so they were not made.", printable.Cap(strings.Join(names, ", "), 1000)),
			message.New("mcpverify plan proposes an objects block to read and paste. Name the tools that are not to be called under skip."))
	}
}

func (cat *catalog) proposalFor(wanted func(tool string) bool) string {
	var writing []*target
	for _, tool := range cat.offered {
		if wanted(tool.Name) {
			writing = append(writing, cat.toolTarget(tool.Name))
		}
	}
	return cat.log.Secrets.Mask(cat.propose(writing).String())
}
