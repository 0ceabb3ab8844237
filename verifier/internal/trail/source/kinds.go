package source

import (
	"context"

	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

// An opener starts at the newest record. What it returns is closed at the end of the run, if it is an io.Closer.
type opener func(context.Context, Config, Surroundings) (audit.Source, error)

// kinds has the openers, under the keys of suite.Audit that ask for them. Each source's file adds its own.
// Records that are pushed at us need none: a receiver puts them into a Spool, or the run copies a program's output there.
var kinds = map[string]opener{"webhook": nil, "otlp": nil, "output": nil}

// Surroundings are what a source may need of the run.
type Surroundings struct {
	Scope *expr.Scope
	// Path resolves a path that the suite gives.
	Path func(string) string
	// Act runs a request or a command.
	Act func(context.Context, *suite.Action, *expr.Scope) (action.Result, error)
}

// Open reaches a source that is not pushed, and passes over the records that are there.
func Open(ctx context.Context, c Config, in Surroundings) (audit.Source, error) {
	return kinds[c.Kind](ctx, c, in)
}

// IsPushed reports whether the records come by themselves. They then need a Spool before the system starts.
func IsPushed(a *suite.Audit) bool { return a != nil && a.Kind != "dsn" && kinds[a.Kind] == nil }
