package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A situation is a way of calling a tool. Each is a value in a file of its own, named situation_….go.
type situation struct {
	name history.Situation
	// meaning explains it in reports, and order is its place there and among the calls.
	meaning string
	order   int
	// manner is what the judge has to know of its calls, to say which rows they owe. With none set, it holds them to a plain call's.
	manner history.Manner
	// mayGoUnlogged lets audit.unlogged name it.
	mayGoUnlogged bool
	// whyNot says why a tool that works had no such call, unless target.omit has given another reason. Without it, the situation tests a path and not the tool.
	whyNot string

	// each makes its calls of one tool, starting from a plain call that has worked.
	each func(context.Context, *explorer, success)
	// once makes the calls that are not for each tool. Late ones may delete objects, and last ones come after the clean-up.
	once, late, last calls
}

type calls func(context.Context, *explorer)

var situations []*situation

// define fills a situation in, and adds it to the table. Its file calls that from init, since its calls refer to it.
func define(s *situation, value situation) {
	*s = value
	situations = append(situations, s)
	slices.SortFunc(situations, func(a, b *situation) int { return a.order - b.order })
	suite.AddSituation(s.name, s.mayGoUnlogged)
}

func meanings() (list []history.Meaning) {
	for _, s := range situations {
		list = append(list, history.Meaning{Situation: s.name, Text: s.meaning})
	}
	return list
}

func (e *explorer) inEachSituation(ctx context.Context, stage func(*situation) calls) {
	for _, s := range situations {
		if run := stage(s); run != nil && !e.over(ctx) {
			run(ctx, e)
		}
	}
}

// Reasons that several situations give for leaving a call out.
var (
	noSuchArgument = message.Fixed("it has no such argument")
	notSpelledOut  = message.Fixed("the suite does not let explore vary such an argument")
	actsAsAnother  = message.Fixed("acting as somebody else could touch other people's data")
	tooManyValues  = message.Fixed("it has too many values to try them all")
)
