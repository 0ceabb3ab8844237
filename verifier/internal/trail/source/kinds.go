package source

import (
	"context"

	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

// A kind is a way to get records. Its file adds it to kinds, under the key of suite.Audit that asks for it.
type kind struct {
	// open starts at the newest record. What it returns is closed at the end of the run, if it is an io.Closer.
	open func(context.Context, Config, Surroundings) (audit.Source, error)
	// Or, where records are pushed at us: listen, if set, has them go into the spool, and returns the address to send them to.
	isPushed bool
	listen   func(context.Context, *Spool) (url string, stop func(), _ error)
}

var kinds = map[string]kind{}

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
	return kinds[c.Kind].open(ctx, c, in)
}

// IsPushed reports whether the records come by themselves. They then need a Spool before the system starts.
func IsPushed(a *suite.Audit) bool { return a != nil && kinds[a.Kind].isPushed }

// Listen returns the address to which the system is to send its records, or "" if this kind of source has none.
func (s *Spool) Listen(ctx context.Context) (url string, stop func(), _ error) {
	if listen := kinds[s.Kind].listen; listen != nil {
		return listen(ctx, s)
	}
	return "", func() {}, nil
}
