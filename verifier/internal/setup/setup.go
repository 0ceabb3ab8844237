// Package setup writes suites for people to finish: a first one from what a
// server and a database show of themselves, and a scenario from a recording.
package setup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/protocol"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/clientconfig"
)

const (
	timeout = 30 * time.Second
)

// A Request says what to look at. One of Command, URL and ClientConfig is set, and one of DSN and Stream.
type Request struct {
	DSN     *sqldsn.DSN
	DSNText string
	Stream  Stream
	// OwnerID and OwnerEmail say whose the key is, if the caller knows.
	OwnerID, OwnerEmail      string
	Command                  []string
	URL                      string
	Headers                  map[string]string
	ClientConfig, ClientName string
	Probe                    bool
	// Tools may be called although they write, and Reads only read although they are not marked so.
	Tools, Reads []string
	// Tell is given what the user has to know while the probes go on.
	Tell func(note string)
	// Env is the caller's environment, Here its folder, and Dir the suite's.
	Env       map[string]string
	Here, Dir string
	Version   string
}

// A survey is what was learned.
type survey struct {
	Request
	secrets secret.Set
	server  history.Server
	tools   []history.Tool
	*layout
	tables map[string][]string
	// pattern is set if the records of a stream stand behind text.
	pattern   string
	actorType string
	metadata  []string
	// rows counts the rows of each probed tool, and failed holds why others gave none.
	rows   map[string]int
	failed map[string]string
	// seen is a row of a probe, and route the way by which its marker came.
	seen  *history.Row
	route *route
	// where picks the records of calls, settle is the longest that one took, and offset how far their times were from UTC.
	where          string
	settle, offset time.Duration
	expect         []string
	// receiver is the address of a webhook or of OTLP.
	receiver string
	// key is the expression for the identity's key, once one has been found.
	key string
	// needed are the variables that the suite reads and the caller has not set.
	needed map[string]string
}

// Suite looks at the server and the database, and returns a suite and the
// variables that have to be set for it, with their values.
func Suite(ctx context.Context, r Request) (text string, needed map[string]string, err error) {
	s := &survey{Request: r, needed: map[string]string{}, rows: map[string]int{}, failed: map[string]string{}}
	if r.DSN != nil {
		s.secrets.Add(r.DSN.Password)
	}
	s.secrets.AddAddress(r.URL, true)
	for _, word := range slices.Concat(r.Command, r.Stream.Exec) {
		_, _, value := splitArgument(word)
		s.secrets.AddWord(value)
	}
	for name, value := range r.Env {
		if secret.IsName(name) {
			s.secrets.Add(value)
		}
	}
	if err := s.look(ctx); err != nil {
		return "", nil, errors.New(s.secrets.Mask(err.Error()))
	}
	return s.write(), s.needed, nil
}

func (s *survey) look(ctx context.Context) error {
	s.layout = &layout{columns: map[history.Field]string{}}
	endpoint, err := s.endpoint()
	if err != nil {
		return err
	}
	var trails []*trail
	if s.DSN == nil {
		stream, stop, err := s.openStream(ctx, &endpoint)
		if err != nil {
			return err
		}
		defer stop()
		trails = []*trail{stream}
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	mcp, failure := session.Open(limited, session.Config{Endpoint: endpoint, Schemas: &protocol.Schemas{}, Version: s.Version})
	if failure == nil {
		defer mcp.Close()
		s.server = mcp.Server()
		s.tools, failure = mcp.Tools(limited)
	}
	if failure != nil {
		return fmt.Errorf("cannot list the server's tools: %s", describe(failure))
	}
	if s.DSN != nil {
		return s.lookAtTables(ctx, mcp, endpoint.Command == nil)
	}
	return s.probe(ctx, mcp, trails, endpoint.Command == nil)
}

func describe(r *session.Reply) string {
	return cmp.Or(r.Trouble, fmt.Sprintf("code %d: %s", r.Code(), r.Text))
}

func (s *survey) endpoint() (session.Endpoint, error) {
	entry := clientconfig.Entry{Command: s.Command, Dir: s.Here, Env: s.Env, URL: s.URL, Headers: s.Headers}
	if s.ClientConfig != "" {
		var err error
		if entry, err = clientconfig.Read(clientconfig.Query{File: s.ClientConfig, Dir: s.Here, Name: s.ClientName, Env: s.Env}); err != nil {
			return session.Endpoint{}, err
		}
	}
	for _, values := range []map[string]string{entry.Env, entry.Headers} {
		for name, value := range values {
			s.secrets.AddHeader(name, value)
		}
	}
	e := session.Endpoint{URL: entry.URL, SSE: entry.SSE, NewID: rand.Text, Secrets: &s.secrets}
	e.Headers = func(string) (map[string]string, error) { return entry.Headers, nil }
	if entry.Command != nil {
		e.Command = &proc.Command{Args: entry.Command, Dir: entry.Dir, Env: maps.Clone(entry.Env)}
	}
	return e, nil
}

var agentLike = regexp.MustCompile(`(?i)agent|mcp|bot`)

// learnHabits finds, in rows that are there, how agents are marked and what their metadata has.
func (s *survey) learnHabits(rows []history.Row) {
	agents := slices.DeleteFunc(rows, func(row history.Row) bool { return !agentLike.MatchString(row.ActorType) })
	if len(agents) > 0 {
		s.actorType = agents[0].ActorType
	}
	if s.seen != nil {
		agents = []history.Row{*s.seen} // an actor type that is no agent's may be the very fault, so that is not adopted
		if method := gjson.Get(s.seen.Metadata, "auth_method").Str; byKey.MatchString(method) {
			s.expect = append(s.expect, "row.metadata.auth_method == '"+method+"'")
		}
	} else if len(agents) == 0 {
		return
	}
	s.metadata = []string{}
	counts := map[string]int{}
	for _, row := range agents {
		for name := range gjson.Parse(row.Metadata).Map() {
			counts[name]++
		}
	}
	s.metadata = slices.DeleteFunc(slices.AppendSeq(s.metadata, slices.Values(slices.Sorted(maps.Keys(counts)))), func(name string) bool {
		return counts[name]*2 <= len(agents) || !identifying.MatchString(name)
	})
	for _, name := range []string{"key_id", "api_key_id", "agent_id"} {
		if s.columns[history.FieldKeyID] == "" && counts[name] > 0 {
			s.columns[history.FieldKeyID] = "metadata." + name
		}
	}
}

var byKey = regexp.MustCompile(`^(?i)[\w-]*(key|token|bearer|oauth)[\w-]*$`)

var identifying = regexp.MustCompile(`(?i)agent|auth|client|key`)
