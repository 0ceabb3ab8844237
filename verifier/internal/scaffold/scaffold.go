// Package scaffold writes suites for people to finish: a first one from what a
// server and a database show of themselves, and a scenario from a recording.
package scaffold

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

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/clientconfig"
	"github.com/mcpverify/mcpverify/verifier/internal/proc"
	"github.com/mcpverify/mcpverify/verifier/internal/protocol"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/internal/session"
)

const (
	timeout = 30 * time.Second
	// probeSettle is how long a probed call's rows are waited for.
	probeSettle = time.Second
)

// A Request says what to look at. One of Command, URL and ClientConfig is set.
type Request struct {
	DSN                      *sqldsn.DSN
	DSNText                  string
	Command                  []string
	URL                      string
	Headers                  map[string]string
	ClientConfig, ClientName string
	Probe                    bool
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
	actorType string
	metadata  []string
	// rows counts the rows of each probed tool, and failed holds why others gave none.
	rows   map[string]int
	failed map[string]string
	// seen is a row of a probe.
	seen *history.Row
	// needed are the variables that the suite reads and the caller has not set.
	needed []string
}

// Suite looks at the server and the database, and returns a suite and the
// names of the variables that have to be set for it.
func Suite(ctx context.Context, r Request) (text string, needed []string, err error) {
	s := &survey{Request: r, rows: map[string]int{}, failed: map[string]string{}}
	s.secrets.Add(r.DSN.Password)
	s.secrets.AddURL(r.URL)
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
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	tables, err := readSchema(limited, s.DSN)
	if err != nil {
		return err
	}
	if s.layout, err = guessLayout(tables, s.DSN.Dialect); err != nil {
		return err
	}
	table, err := audit.Connect(ctx, audit.Config{DSN: s.DSN, From: s.from, Columns: maps.Clone(s.columns), Settle: probeSettle, Now: time.Now})
	if err != nil {
		return err
	}
	defer table.Close()
	endpoint, err := s.endpoint()
	if err != nil {
		return err
	}
	mcp, failure := session.Open(limited, session.Config{Endpoint: endpoint, Schemas: &protocol.Schemas{}, Version: s.Version})
	if failure == nil {
		defer mcp.Close()
		s.server = mcp.Server()
		s.tools, failure = mcp.Tools(limited)
	}
	if failure != nil {
		return fmt.Errorf("cannot list the server's tools: %s", describe(failure))
	}
	if s.Probe {
		if err := s.probe(ctx, mcp, table); err != nil {
			return err
		}
	}
	rows, err := table.Sample(ctx)
	s.learnHabits(rows)
	return err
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
	e := session.Endpoint{URL: entry.URL, NewID: rand.Text, Secrets: &s.secrets}
	e.Headers = func(string) (map[string]string, error) { return entry.Headers, nil }
	if entry.Command != nil {
		e.Command = &proc.Command{Args: entry.Command, Dir: entry.Dir, Env: entry.Env}
	}
	return e, nil
}

// harmless reports whether a tool says that it only reads, and needs no argument.
func harmless(tool history.Tool) bool {
	definition := gjson.ParseBytes(tool.Definition)
	return definition.Get("annotations.readOnlyHint").Bool() && len(definition.Get("inputSchema.required").Array()) == 0
}

// probe calls the harmless tools, one at a time, and counts the rows that follow each.
func (s *survey) probe(ctx context.Context, mcp *session.Session, table *audit.Table) error {
	time.Sleep(probeSettle) // for the rows of the handshake
	follower, err := table.Follow(ctx)
	for _, tool := range s.tools {
		if err != nil || !harmless(tool) {
			continue
		}
		limited, cancel := context.WithTimeout(ctx, timeout)
		reply := mcp.Call(limited, rand.Text(), tool.Name, nil)
		cancel()
		time.Sleep(probeSettle)
		var batch audit.Batch
		if batch, err = follower.Read(ctx, true, time.Now()); !reply.OK {
			s.failed[tool.Name] = describe(reply)
			continue
		}
		// Where some rows are plainly an agent's, the others are bystanders.
		rows := slices.DeleteFunc(slices.Clone(batch.Rows), func(row *history.Row) bool { return !agentLike.MatchString(row.ActorType) })
		if len(rows) == 0 {
			rows = batch.Rows
		}
		if s.rows[tool.Name] = len(rows); len(rows) > 0 {
			s.seen = rows[0]
		}
	}
	return err
}

var agentLike = regexp.MustCompile(`(?i)agent|mcp|bot`)

// learnHabits finds, in rows that are there, how agents are marked and what their metadata has.
func (s *survey) learnHabits(rows []history.Row) {
	agents := slices.DeleteFunc(rows, func(row history.Row) bool { return !agentLike.MatchString(row.ActorType) })
	if len(agents) > 0 {
		s.actorType = agents[0].ActorType
	} else if s.seen != nil {
		agents = []history.Row{*s.seen} // its actor type may be the very fault, so that is not adopted
	} else {
		return
	}
	counts := map[string]int{}
	for _, row := range agents {
		for name := range gjson.Parse(row.Metadata).Map() {
			counts[name]++
		}
	}
	s.metadata = slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(name string) bool {
		return counts[name]*2 <= len(agents) || !identifying.MatchString(name)
	})
	for _, name := range []string{"key_id", "api_key_id", "agent_id"} {
		if s.columns[history.FieldKeyID] == "" && counts[name] > 0 {
			s.columns[history.FieldKeyID] = "metadata." + name
		}
	}
}

var identifying = regexp.MustCompile(`(?i)agent|auth|client|key`)
