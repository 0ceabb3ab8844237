package explore

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

var awkward situation

func init() {
	define(&awkward, situation{
		name: "awkward", meaning: message.Fixed("with text that is hard to store"), order: 60, mayGoUnlogged: true,
		manner: history.Manner{Garbled: true}, whyNot: noSuchArgument, each: tryAwkwardTexts, once: tryAwkwardHeaders, late: tryHugeTexts,
	})
}

// longText is beyond the usual column sizes, and longTextSource is how a suite writes it.
var longText = strings.Repeat("x", 5000)

const longTextSource = "${lists.range(5000).map(i, 'x').join()}"

// awkwardTexts are legal, and hard on a store. A finding's pattern calls them by their names.
var (
	awkwardTexts = []string{`it's "资产" \ 😀`, "a\x00b", longText}
	awkwardNames = []string{"<quotes, Chinese, emoji>", "<NUL>", "<5,000 letters>"}
)

// tryAwkwardTexts gives the first text argument each awkward value. The others take turns.
func tryAwkwardTexts(ctx context.Context, e *explorer, s success) {
	var variants []attempt
	for n, text := range awkwardTexts {
		text = e.args.tagged(s.target, text)
		for i, leaf := range e.args.textLeaves(s, text) {
			if i == 0 || (i-1)%len(awkwardTexts) == n {
				a := e.args.setting(s.attempt, &awkward, leaf, text)
				a.argument += "=" + awkwardNames[n]
				variants = append(variants, a)
			}
		}
	}
	e.tryVariants(ctx, variants)
}

// tryAwkwardHeaders sends what a log copies from headers: a long User-Agent, and twice the same request id.
func tryAwkwardHeaders(ctx context.Context, e *explorer) {
	some := e.some(e.callers[0])
	if some == nil || !e.server.Remote() || e.server.Page.IsSet() {
		return
	}
	headers := map[string]string{"User-Agent": "mcpverify " + longText[:1100]}
	// Writes, resources and prompts are often logged by other code than reads are.
	for _, s := range e.unusualSamples() {
		if s.situation == &plain && s.ending == outcome.Succeeded {
			userAgent := e.literalHeaders(headers)
			e.try(ctx, s.crossed(&awkward, nil, func(step *suite.Step) { step.Headers = userAgent }))
		}
	}
	if audit := e.run.Plan.Audit; audit != nil && !audit.Has(history.FieldMarker) {
		headers["X-Request-Id"], headers["X-Correlation-Id"] = "mcpverify-same-id", "mcpverify-same-id"
	}
	for range 2 {
		e.try(ctx, some[0].crossed(&awkward, nil, func(step *suite.Step) { step.Headers = e.literalHeaders(headers) }))
	}
}

// hugeTexts are the sizes that are tried until one is accepted: over 1 MiB, and over 64 KiB.
var hugeTexts = []int{1_100_000, 70_000}

// hugeTextSource is how a suite writes a text of one of those sizes.
func hugeTextSource(size int) string {
	tenfold := ""
	for ; size%10 == 0; size /= 10 {
		tenfold += ".replace('x', 'xxxxxxxxxx')"
	}
	return "${'" + strings.Repeat("x", size) + "'" + tenfold + "}"
}

// tryHugeTexts sends one to a tool that reads, and to one that creates an object which can be deleted again.
// A log that copies arguments may lose the row of a call whose text is over the size of a column, a packet or
// a queue's message. Many gateways turn such a call back unseen, so only a success owes a row.
func tryHugeTexts(ctx context.Context, e *explorer) {
	tried := map[bool]bool{}
	for _, g := range e.targets {
		s, works := e.someSuccess(g)
		isRemoved := g.intent == history.Created && g.kind.Delete != nil
		if !works || tried[g.reads()] || g.feature != "tools" || e.server.Page.IsSet() || !g.reads() && !isRemoved {
			continue
		}
		for _, size := range hugeTexts {
			text := e.args.tagged(g, strings.Repeat("x", size))
			leaves := slices.DeleteFunc(e.args.textLeaves(s, text), func(l invent.Leaf) bool { return l.IsID() || g.reads() && g.isGiven(l) })
			if len(leaves) == 0 {
				continue
			}
			a := e.args.setting(s.attempt, &awkward, leaves[0], text)
			if a.mayBeTurnedBack, tried[g.reads()] = true, true; succeeded(e.try(ctx, a)) {
				break
			}
		}
	}
}
