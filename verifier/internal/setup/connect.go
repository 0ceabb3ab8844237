package setup

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/protocol"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
)

// This file opens sessions, and finds calls that work on them.

// with returns the server's endpoint with only these variables, and with another value, if given, for a variable or header.
func (s *survey) with(variables []string, name, value string) session.Endpoint {
	e := s.reached
	if s.ClientConfig != "" {
		return e
	}
	if e.Command != nil {
		command := *e.Command
		command.Env = maps.Clone(command.Env)
		maps.DeleteFunc(command.Env, func(name, _ string) bool {
			return !slices.Contains(variables, name) && !proc.IsAlwaysPassed(name) && !strings.HasPrefix(name, "OTEL_")
		})
		if e.Command = &command; name != "" {
			command.Env[name] = value
		}
		return e
	}
	if name != "" {
		headers := maps.Clone(s.Headers)
		if scheme, _, has := strings.Cut(headers[name], " "); has && strings.EqualFold(name, "Authorization") {
			value = scheme + " " + value
		}
		headers[name] = value
		e.Headers = func(string) (map[string]string, error) { return headers, nil }
	}
	return e
}

// open opens a session and lists its tools.
func (s *survey) open(ctx context.Context, e session.Endpoint) (mcp *session.Session, tools []history.Tool, failure *session.Reply) {
	session.Persist(ctx, func(session.Setback) (*session.Reply, session.Setback) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if mcp, failure = session.Open(ctx, session.Config{Endpoint: e, Schemas: &protocol.Schemas{}, Version: s.Version, Hint: s.server.Protocol}); failure == nil {
			if tools, failure = mcp.Tools(ctx); failure != nil {
				mcp.Close()
			}
		}
		return failure, session.SetbackOf(failure)
	})
	return mcp, tools, failure
}

// attempt makes a trial's call, with no look at the trail.
func (s *survey) attempt(ctx context.Context, mcp *session.Session, t *trial) (reply *session.Reply) {
	session.Persist(ctx, func(session.Setback) (*session.Reply, session.Setback) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		reply = mcp.Call(ctx, rand.Text(), t.tool, t.args)
		return reply, session.SetbackOf(reply)
	})
	s.envelope.mark(reply)
	return reply
}

// connect opens the session for the trials, and settles which variables the server gets.
func (s *survey) connect(ctx context.Context) (mcp *session.Session, err error) {
	if s.Command != nil {
		s.sortVariables()
	}
	works := func(variables []string) bool {
		if mcp != nil {
			mcp.Close()
		}
		began := time.Now()
		opened, tools, failure := s.open(ctx, s.with(variables, "", ""))
		if mcp, err = nil, nil; failure != nil {
			err = fmt.Errorf("cannot list the server's tools: %s", describe(failure))
			return false
		}
		mcp, s.tools, s.server, s.opening = opened, tools, opened.Server(), time.Since(began)
		if err = s.askForTools(ctx); err != nil {
			return true // no variable would mend that
		}
		return !s.Probe || s.tryReads(ctx, mcp)
	}
	if !works(s.variables) {
		if s.addNeeded(works) {
			works(s.variables)
		}
	} else if without := s.worked; s.mayLackASecret() {
		changesAnswers := func(variables []string) bool { return works(variables) && answersOtherwise(without, s.worked) }
		// The second start is a control: a result may differ from one start to the next anyway.
		if changesAnswers(slices.Concat(s.variables, s.dropped)) && !changesAnswers(s.variables) {
			s.addNeeded(changesAnswers)
		}
		works(s.variables)
	}
	if err == nil && s.Probe && s.worked == nil {
		err = fmt.Errorf("none of the trial calls succeeded, so the key or the server does not work. The last was %s", s.lastError)
	}
	if err != nil && mcp != nil {
		mcp.Close()
	}
	return mcp, err
}

// mayLackASecret reports whether the calls that seem to work may be saying that they do not, as in "Error: no credentials".
func (s *survey) mayLackASecret() bool {
	return slices.ContainsFunc(s.worked, func(t trial) bool { return t.words != "" }) &&
		slices.ContainsFunc(s.dropped, func(name string) bool { return !ambient.MatchString(name) && !s.isOnlyForUs(name) })
}

// answersOtherwise reports whether a call has another result than the same words that it had before.
func answersOtherwise(before, after []trial) bool {
	return slices.ContainsFunc(after, func(t trial) bool {
		return slices.ContainsFunc(before, func(was trial) bool { return was.tool == t.tool && was.words != t.words })
	})
}

// tryReads finds some calls that work. What those without arguments return gives the others their ids.
func (s *survey) tryReads(ctx context.Context, mcp *session.Session) bool {
	s.worked, s.envelope = nil, &envelope{}
	plans, pool := s.trials(), &invent.Pool{}
	for _, t := range plans[:min(len(plans), 4*mostTools)] {
		if len(s.worked) == mostTools {
			break
		}
		var began time.Time
		try := func(n int) *session.Reply {
			t.args, began = t.schema.Arguments(invent.Draw{Tag: "mcpverify", Secret: "made-up", Pool: pool, N: n}), time.Now()
			return s.attempt(ctx, mcp, &t)
		}
		reply := try(0)
		if !reply.OK && pool.Size() > 0 && slices.ContainsFunc(t.schema.Required(), invent.Field.IsID) {
			reply = try(invent.FirstOfAnyKind)
		}
		if reply.OK {
			if t.took = time.Since(began); reply.IsProse() && s.attempt(ctx, mcp, &t).Text == reply.Text {
				t.words = reply.Text
			}
			t.fields, _ = reply.Data().(map[string]any)
			s.worked = append(s.worked, t)
			s.envelope.learn(reply)
			pool.Learn(t.tool, nil, objects.Data(reply))
		} else {
			s.lastError = t.tool + ": " + describe(reply)
		}
	}
	return s.worked != nil
}

func (s *survey) isSlowChild() bool { return !s.remote && s.opening > dial.SlowStart }
