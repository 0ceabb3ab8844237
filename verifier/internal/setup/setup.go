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
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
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
	Second                   Person
	Command                  []string
	URL                      string
	Headers                  map[string]string
	ClientConfig, ClientName string
	Probe                    bool
	// Tools write, and get a proposal. Reads only read although they are not marked so.
	Tools, Reads []string
	// Issue and Revoke are the user's commands for keys.
	Issue, Revoke string
	// Ask, if set, puts a question to the user.
	Ask func(ctx context.Context, question string, hidden bool) (string, error)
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
	// unwatched has those whose new rows cannot be found cheaply.
	unwatched []string
	// pattern is set if the records of a stream stand behind text.
	pattern string
	// unreadable is set if its lines have a form that the user has to describe.
	unreadable bool
	actorType  string
	metadata   []string
	// remote is set for a server that is not our child, and opening is how long a session takes to open.
	remote  bool
	opening time.Duration
	// worked has some calls that have succeeded, and working one of them that needs the key. LastError is of the latest that has not.
	worked    []trial
	working   *trial
	lastError string
	envelope  *envelope
	// reached is how the server was, and keyName is the header or variable with the key. It gets variables, and not dropped.
	reached            session.Endpoint
	variables, dropped []string
	// inherited are those of the variables that nothing speaks of, so that the suite does not insist on them.
	inherited []string
	keyName   string
	// awaitKey returns once that is known. Closing waits for the sessions that are ending.
	awaitKey func()
	closing  sync.WaitGroup
	// keyID is the id of the caller's key, as rows have it at keyIDPath.
	keyID, keyIDPath, secondKeyID string
	secondWasAsked                bool
	// keys has the suite's section of that name, and refused its condition for a refusal, if that is not the default.
	keys, refused string
	// refusesInWords is set if a made-up key got a result that is not marked as an error.
	refusesInWords bool
	// logsRefusals is set if the first run found a row for each refused call and each revocation.
	logsRefusals bool
	// revoked is the action of the rows that came with revocations, if they do not name the key.
	revoked string
	// refusals has a condition and its words for each other way in which a bad key was turned away.
	refusals  [][2]string
	questions []*question
	// toConfirm is what the user should know, and no setting answers.
	toConfirm []string
	// actions are those of each tool's rows in the first run.
	actions map[string][]string
	// seen is a row of a probe, and route the way by which its marker came.
	seen  *history.Row
	route *route
	// where picks the records of calls, settle is the longest that one took, and zone the offset of their times from UTC.
	where, zone string
	settle      time.Duration
	expect      []string
	// key is the expression for the identity's key, once one has been found.
	key string
	// needed are the variables that the suite reads and the caller has not set.
	needed map[string]string
	// private are those that it reads from its private file.
	private map[string]string
}

// Look studies the server and the audit trail, and drafts a suite for them.
func Look(ctx context.Context, r Request) (*Draft, error) {
	s := &survey{Request: r, needed: map[string]string{}, envelope: &envelope{}}
	if r.DSN != nil {
		s.secrets.Add(r.DSN.Password)
	}
	s.secrets.AddAddress(r.URL, true)
	for _, word := range slices.Concat(r.Command, r.Stream.Exec) {
		_, _, value := splitArgument(word)
		s.secrets.AddWord(value)
	}
	for name, value := range r.Env {
		if vocabulary.IsSecretVariable(name) {
			s.secrets.Add(value)
		}
	}
	if err := s.look(ctx); err != nil {
		return nil, errors.New(s.secrets.Mask(err.Error()))
	}
	for _, note := range s.toConfirm {
		s.Tell("To confirm: " + note)
	}
	if others := slices.DeleteFunc(slices.Clone(s.dropped), ambient.MatchString); len(others) > 0 {
		s.Tell("The server works without these variables, and does not get them: " + strings.Join(others, ", "))
	}
	return &Draft{s: s}, s.askAll(ctx)
}

func (s *survey) confirm(format string, args ...any) {
	s.toConfirm = append(s.toConfirm, s.secrets.Mask(fmt.Sprintf(format, args...)))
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
	s.reached, s.remote = endpoint, endpoint.Command == nil
	mcp, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer s.closing.Wait()
	defer mcp.Close()
	s.awaitKey = s.searchForKey(ctx, mcp)
	defer s.awaitKey()
	if s.DSN != nil {
		return s.lookAtTables(ctx, mcp)
	}
	return s.probe(ctx, mcp, trails)
}

// askForTools finds out which tools may be called, where the server marks none as read-only.
func (s *survey) askForTools(ctx context.Context) error {
	if !s.Probe || s.trials() != nil {
		return nil
	}
	var all, likely []string
	for _, tool := range s.tools {
		if all = append(all, tool.Name); vocabulary.SoundsReadOnly(tool.Name) {
			likely = append(likely, tool.Name)
		}
	}
	problem := "the server marks none of its tools as read-only, so none was called. It has: " + printable.Cap(strings.Join(all, ", "), 2000)
	if s.Ask != nil {
		answer, err := s.Ask(ctx, printable.Line("The server marks no tool as read-only. It has: "+strings.Join(all, ", ")+". Which only read, and may be called? Give names or patterns such as list_*:"), false)
		if s.Reads = strings.Fields(strings.ReplaceAll(answer, ",", " ")); err != nil || s.trials() != nil {
			return err
		}
	}
	if likely == nil {
		return fmt.Errorf("%s. Name those that only read with --reads", problem)
	}
	return fmt.Errorf("%s. Name those that only read. By their names, that is --reads %s", problem, printable.Cap(strings.Join(likely, ","), 2000))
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

// learnFromOldRows finds, in rows that are there, how agents are marked and what their metadata has. That is for want of trial calls.
func (s *survey) learnFromOldRows(rows []history.Row) {
	agents := slices.DeleteFunc(rows, func(row history.Row) bool { return !agentLike.MatchString(row.ActorType) })
	if len(agents) == 0 {
		return
	}
	s.actorType, s.metadata = agents[0].ActorType, []string{}
	for _, name := range slices.Sorted(maps.Keys(gjson.Parse(agents[0].Metadata).Map())) {
		if identifying.MatchString(name) {
			s.metadata = append(s.metadata, name)
		}
		if keyIDName.MatchString(name) && s.columns[history.FieldKeyID] == "" {
			s.columns[history.FieldKeyID] = "metadata." + name
		}
	}
}
