package setup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/textfile"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/protocol"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
)

// This file finds, by trying, which of the caller's variables a stdio server needs, and which variable or header is its key.

var (
	// ambient matches the variables of a shell, a desktop or a toolchain, which no server is configured by.
	ambient = regexp.MustCompile(`^(_|PATH|HOME|USER|LOGNAME|SHELL|SHLVL|(OLD)?PWD|LANG(UAGE)?|TZ|TE?MP(DIR)?|HOSTNAME|EDITOR|PAGER|DISPLAY|MAIL|CI|PS\d|LS_COLORS|(COLOR)?TERM.*|GO[A-Z0-9]+|(LC|XDG|SSH|DBUS|GITHUB|RUNNER|CGO|MCPVERIFY|npm)_.*)$`)
	keyLike = regexp.MustCompile(`(?i)key|token|auth|bearer|(^|_)pat$`)
)

// likelyVariables returns those of the caller's variables that the server may read. Leaving one out can
// change where it logs with no error to show for it, so any sign is enough to keep one.
func (s *survey) likelyVariables() (likely, rest []string) {
	program, _ := proc.Command{Args: s.Command, Dir: s.Here}.Program() // it has just been run
	var code []byte
	for _, file := range append([]string{program}, s.Command[1:]...) {
		text, _ := os.ReadFile(textfile.Resolve(s.Here, file)) // most arguments are not files
		code = append(code, text...)
	}
	prefix, _, _ := strings.Cut(variableName(s.server.Name), "_")
	log := textfile.Resolve(s.Here, s.Stream.File)
	if s.DSN != nil {
		log = s.DSNText
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		value := s.Env[name]
		switch {
		case !identifier.MatchString(name) || ambient.MatchString(name) || value == "":
		case len(prefix) > 2 && strings.HasPrefix(name, prefix+"_"),
			len(name) > 3 && bytes.Contains(code, []byte(name)) && (name != "AUDIT_DSN" || len(code) < 1<<20),
			name != "AUDIT_DSN" && (strings.Contains(name, "AUDIT") || len(value) > 3 && strings.Contains(log, strings.TrimPrefix(value, "./"))):
			likely = append(likely, name)
		default:
			rest = append(rest, name)
		}
	}
	return likely, rest
}

// attempt opens a session of its own and makes one call, or lists the tools if there is none to make.
func (s *survey) attempt(ctx context.Context, e session.Endpoint, t *trial) *session.Reply {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	mcp, failure := session.Open(ctx, session.Config{Endpoint: e, Schemas: &protocol.Schemas{}, Version: s.Version})
	if failure != nil {
		return failure
	}
	defer mcp.Close()
	if _, failure = mcp.Tools(ctx); failure != nil || t == nil {
		return cmp.Or(failure, &session.Reply{OK: true})
	}
	return mcp.Call(ctx, rand.Text(), t.tool, t.args)
}

// with returns the server's endpoint with only these variables, and with another value, if given, for a variable or header.
func (s *survey) with(variables []string, name, value string) session.Endpoint {
	e := s.reached
	if e.Command != nil {
		command := *e.Command
		command.Env = maps.Clone(command.Env)
		maps.DeleteFunc(command.Env, func(name, _ string) bool {
			return !slices.Contains(variables, name) && !strings.HasPrefix(name, "OTEL_")
		})
		if e.Command = &command; name != "" {
			command.Env[name] = value
		}
		return e
	}
	headers := maps.Clone(s.Headers)
	if scheme, _, has := strings.Cut(headers[name], " "); has && strings.EqualFold(name, "Authorization") {
		value = scheme + " " + value
	}
	headers[name] = value
	e.Headers = func(string) (map[string]string, error) { return headers, nil }
	return e
}

// findKey settles the server's variables, and then which of them, or which header, is the key: the one without which a call fails.
func (s *survey) findKey(ctx context.Context) {
	if s.ClientConfig != "" {
		return
	}
	var call *trial
	for i, t := range s.trials() {
		if s.Probe && call == nil && i < mostTools && s.attempt(ctx, s.reached, &t).OK {
			call = &t
		}
	}
	names, values := slices.Sorted(maps.Keys(s.Headers)), s.Headers
	if !s.remote {
		s.findVariables(func(names []string) bool { return s.attempt(ctx, s.with(names, "", ""), call).OK })
		names, values = slices.Clone(s.variables), s.Env
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return !vocabulary.IsSecretVariable(name) && !keyLike.MatchString(name) || len(values[name]) < secret.MinLength
	})
	rank := func(name string) int {
		return 2*boolInt(strings.Contains(strings.ToUpper(name), "ADMIN")) - boolInt(keyLike.MatchString(name))
	}
	slices.SortStableFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	for _, name := range names {
		if !s.Probe {
			break
		}
		words := strings.Fields(values[name])
		if reply := s.attempt(ctx, s.with(s.variables, name, invent.KeyLike(words[len(words)-1])), call); !reply.OK {
			s.keyName = name
			s.learnRefusal(reply.Code(), reply.Text)
			return
		}
	}
	if names != nil && keyLike.MatchString(names[0]) {
		s.keyName = names[0] // if it is the key and the server does not check it, the run will say so
	}
}

// findVariables keeps the likely variables and, if those are not enough, the others that the server cannot do without.
func (s *survey) findVariables(works func(names []string) bool) {
	likely, rest := s.likelyVariables()
	if s.variables = likely; works(likely) {
		return
	}
	// Halving finds a few among a hundred in some twenty starts of the server.
	for size := (len(rest) + 1) / 2; size > 0; size /= 2 {
		for i := 0; i < len(rest); {
			if fewer := slices.Concat(rest[:i], rest[min(len(rest), i+size):]); works(slices.Concat(likely, fewer)) {
				rest = fewer
			} else {
				i += size
			}
		}
	}
	s.variables = slices.Sorted(slices.Values(slices.Concat(likely, rest)))
}
