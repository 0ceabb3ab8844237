package explore

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A target is a tool, a resource, a resource template or a prompt. A tool that the suite spells out in two ways is two targets.
type target struct {
	// name is the tool's or the method's, and feature the capability that it falls under.
	name, feature string
	definition    gjson.Result
	schema        invent.Schema
	// step makes the step that calls it.
	step func(args map[string]any) *suite.Step

	// intent is empty for a target that only reads. Kind is set for one of the calls under objects.
	intent history.EditKind
	kind   *suite.Object
	// given are the arguments that the suite gives, and vary names those that it leaves to explore.
	given suite.Value
	vary  []string
	// accepted says, for each of those that has been tried, whether a call with it has succeeded.
	accepted map[string]bool
	// free is set if explore may choose any argument that is not given: the target only reads, or the data is disposable.
	free bool
	// public is set if the suite says that it needs no key, and further if it is one resource of many.
	public, further bool

	successes []success
	// untraceable is set once a creation has succeeded without showing its id. No more are made then.
	untraceable bool
	// needsOpen is set once a call has worked only on an object that no other change has closed.
	needsOpen bool
	// renames is set once a call has given its object another id, and hides once one has made it unreadable in another way.
	renames, hides bool
	// replaced counts the objects that it has hidden when it was given some other value than at first.
	replaced int
	// erasures has the objects whose text it may have replaced with something of its own.
	erasures []*erasure
	// hasDeleted is set once a read has shown a deletion of its to work. Spared has the objects that read as before after one.
	hasDeleted bool
	// hasChanged is set once a call has changed what a read shows, other than a time or a version.
	hasChanged bool
	spared     []*objects.Object
	// answerForTwo is its result for a list of two objects.
	answerForTwo *answer
	// tried has the plain calls so far, so that none is made twice. Denied callers need not try more.
	tried  map[string]bool
	denied map[string]bool
	// way says which of leastVaried its plain calls take.
	way int
	// draws counts the values that have been made up for what varies, so that each call gets others.
	draws int
	// misses counts its plain successes whose rows were waited for in vain, and logged is set once one's came.
	misses int
	logged bool
	// met has the situations that it was called in, and omitted the reasons for cases that were left out.
	met     map[*situation]bool
	omitted map[*situation]string
}

func (g *target) reads() bool { return g.intent == "" }

func (g *target) isMarkedReadOnly() bool { return g.definition.Get("annotations.readOnlyHint").Bool() }

func (g *target) worksFor(c *caller) bool {
	return slices.ContainsFunc(g.successes, func(s success) bool { return s.key.Identity == c.key.Identity })
}

func (g *target) isUnlogged() bool { return g.misses > 0 && !g.logged }

func (g *target) omit(s *situation, why string) { g.omitted[s] = cmp.Or(g.omitted[s], why) }

// A success is a plain call that worked.
type success struct {
	attempt
	// sent are its arguments, with the explorer's tag in place of the call's own text.
	sent  map[string]any
	reply string
	took  time.Duration
}

// content is what the call's result says.
func (x *sending) content() string { return objects.Content(x.Reply) }

func (x *sending) asSuccess(a attempt) success {
	return success{a, x.tagged, x.content(), x.Call.Duration()}
}

// owesRows reports whether the suite wants a success of the target logged. Without an audit section, it exempts none.
func (e *explorer) owesRows(g *target) bool {
	return e.suite.Audit == nil || e.pacer.LeastOfExplored(g.name, g.feature == "tools", g.intent) > 0
}
