package setup

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
)

// This file finds which variable or header is the key: the one without which a call fails. That call is the one to try keys with.

var (
	keyLike = regexp.MustCompile(`(?i)key|token|auth|bearer|(^|_)pat$`)
	// keyShape is of a value that may be a key under any name.
	keyShape = regexp.MustCompile(`^(\w+ )?[\w.+=-]{16,}$`)
)

// mostUnnamed is how many values are tried for their shape alone.
const mostUnnamed = 3

// A suspect is a variable or a header that may be the key.
type suspect struct {
	name string
	// isNamed is set if its name says that it is a secret.
	isNamed bool
	// open opens a session with a made-up value in its place, when it is first called.
	open func() (*session.Session, *session.Reply)
}

// suspects returns them, the likeliest first.
func (s *survey) suspects(ctx context.Context) (list []suspect) {
	names, values := slices.Sorted(maps.Keys(s.Headers)), s.Headers
	if s.ClientConfig != "" {
		return nil
	} else if !s.remote {
		names, values = slices.Clone(s.variables), s.Env
	}
	// Of a pair such as ACCESS_KEY_ID and SECRET_ACCESS_KEY, calls fail without either. The id is no secret, and may be logged.
	rank := func(name string) int {
		return 3*truth.Count(strings.Contains(strings.ToUpper(name), "ADMIN")) - truth.Count(keyLike.MatchString(name), vocabulary.IsSecretVariable(name))
	}
	slices.SortStableFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	var unnamed []suspect
	for _, name := range names {
		value := strings.TrimSpace(values[name])
		if len(value) < secret.MinLength || isSwitch.MatchString(value) {
			continue
		}
		endpoint := s.with(s.variables, name, invent.KeyLike(value[strings.LastIndex(value, " ")+1:]))
		one := suspect{name, vocabulary.IsSecretVariable(name) || keyLike.MatchString(name), sync.OnceValues(func() (*session.Session, *session.Reply) {
			bad, _, failure := s.open(ctx, endpoint)
			return bad, failure
		})}
		if one.isNamed {
			list = append(list, one)
		} else if keyShape.MatchString(value) && len(unnamed) < mostUnnamed {
			unnamed = append(unnamed, one)
		}
	}
	return append(list, unnamed...)
}

// searchForKey returns what has to be called before the key is needed. A child that is slow to start does so meanwhile.
func (s *survey) searchForKey(ctx context.Context, mcp *session.Session) (finish func()) {
	suspects := s.suspects(ctx)
	finish = sync.OnceFunc(func() { s.findKey(ctx, mcp, suspects) })
	if s.Probe && s.isSlowChild() && suspects != nil {
		go func() { _, _ = suspects[0].open() }() // it keeps the result for findKey
	} else {
		finish()
	}
	return finish
}

func (s *survey) findKey(ctx context.Context, mcp *session.Session, suspects []suspect) {
	if s.worked != nil {
		s.working = &s.worked[0]
	}
	for _, one := range suspects {
		if s.Probe && s.turnsAway(ctx, mcp, one) {
			s.keyName = one.name
			s.secrets.Add(s.Env[one.name])
			return
		}
	}
	if len(suspects) > 0 && keyLike.MatchString(suspects[0].name) {
		s.keyName = suspects[0].name // if it is the key and the server does not check it, the run will say so
	}
}

// turnsAway reports whether a call that works on the good session fails with a made-up value for the suspect.
func (s *survey) turnsAway(ctx context.Context, good *session.Session, one suspect) bool {
	bad, failure := one.open()
	if failure == nil {
		defer s.closing.Go(bad.Close)
	}
	needsKey := s.working
	for i := 0; failure == nil && i < len(s.worked); i++ {
		t := &s.worked[i]
		reply := s.attempt(ctx, bad, t)
		s.envelope.learnFromBadKey(t.fields, reply)
		if t.hasOtherWords(reply) || mayRefuse(reply) && !mayRefuse(s.attempt(ctx, good, t)) {
			failure, needsKey = reply, t
		}
	}
	// Calls fail with a made-up id of a project too. Without a name to go by, the answer has to be that of a bad key.
	if failure == nil || !one.isNamed && failure.Code() != http.StatusUnauthorized && !strings.Contains(failure.Text, "401") && !badKey.MatchString(failure.Text) {
		return false
	}
	s.working, s.refusesInWords = needsKey, failure.OK
	s.learnRefusal(failure)
	return true
}
