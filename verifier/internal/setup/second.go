package setup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/typed"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// With one key, a field that is the same in all of its rows may be the owner, the key, or a constant. A second person's key tells which.

// A Person is a second owner. Key may be empty if the line for issuing is told for whom.
type Person struct{ ID, Email, Key string }

func (p Person) isGiven() bool { return p.ID+p.Email != "" }

// askForSecond asks for one at a terminal.
func (s *survey) askForSecond(ctx context.Context) error {
	if s.Ask == nil || s.Second.isGiven() || s.keyName == "" || s.OwnerID+s.OwnerEmail == "" {
		return nil
	}
	reply, err := s.Ask(ctx, "With one person's key, a log that always names that person looks right. Do you have a second person's? [y/N]", false)
	if err != nil || typed.YesOrNo(reply) != typed.Yes {
		return err
	}
	owner, err := s.Ask(ctx, "Whose is it? Give an id, an email address, or both with a comma:", false)
	if s.Second.ID, s.Second.Email = typed.Owner(owner); err == nil {
		s.Second.Key, err = s.Ask(ctx, "The key:", true)
		s.Second.Key, s.secondWasAsked = strings.TrimSpace(s.Second.Key), true
	}
	return err
}

// ownerFieldIn returns "id" or "email" if the server's variable holds that of the owner, as the user's name beside a password does.
// A short value, such as 1, may be anything.
func (s *survey) ownerFieldIn(variable string) string {
	switch value := s.Env[variable]; {
	case len(value) < 3:
	case value == s.OwnerID && s.Second.ID != "":
		return "id"
	case value == s.OwnerEmail && s.Second.Email != "":
		return "email"
	}
	return ""
}

// trySecond makes the working calls with the second key, and returns them with the records that came.
func (s *survey) trySecond(ctx context.Context, w *watch) (made []trial, err error) {
	if err := s.askForSecond(ctx); err != nil || s.Second.Key == "" && !s.secondWasAsked {
		return nil, err
	}
	if s.keyName == "" {
		return nil, fmt.Errorf("--second-key needs a variable or a header that gives the server its key, and none was found. Leave it out, and add the second person to the suite by hand")
	}
	s.secrets.Add(s.Second.Key)
	endpoint := s.with(s.variables, s.keyName, s.Second.Key)
	for _, name := range s.variables {
		if field := s.ownerFieldIn(name); field != "" && endpoint.Command != nil {
			endpoint.Command.Env[name] = map[string]string{"id": s.Second.ID, "email": s.Second.Email}[field]
		}
	}
	mcp, _, failure := s.open(ctx, endpoint)
	if failure == nil {
		defer mcp.Close()
		for _, plan := range s.worked {
			if t, callErr := s.call(ctx, mcp, w, plan); callErr != nil {
				return nil, callErr
			} else if !t.failed {
				made = append(made, t)
			}
		}
	}
	switch {
	case made != nil && s.Second.isGiven():
	case s.secondWasAsked:
		s.Second = Person{}
		s.Tell("No trial call works with that key, so init goes on without it.")
		return nil, nil
	default:
		return nil, fmt.Errorf("no trial call works with --second-key")
	}
	return made, nil
}

// recordsOfSecond returns those that came with the second key's calls, and name its owner or carry their marker.
func (s *survey) recordsOfSecond(run *history.Run, t *trail, trials []trial) (records []record) {
	if own, route, _ := byMarker(run, t, trials); route != nil {
		return slices.Concat(own...)
	}
	for _, trial := range trials {
		for _, r := range trial.records[t] {
			if r.find(func(value string) bool { return value != "" && (value == s.Second.ID || value == s.Second.Email) }) != "" {
				records = append(records, r)
			}
		}
	}
	return records
}

// ofSecond returns the value that all of the second key's records have at a path, or "".
func (f *finding) ofSecond(path string) (value string) {
	for _, r := range f.second {
		if value != "" && r[path] != "" && r[path] != value {
			return ""
		} else if r[path] != "" {
			value = r[path]
		}
	}
	return value
}

func (s *survey) askAboutSharedKeyID(path, value string) {
	s.raise(question{
		text: fmt.Sprintf("The rows of two keys have the same %s, %q. Is that field about something other than the key?", dotted(path), value),
		key:  "audit.columns.key_id", entries: []string{"null"}, rule: history.WrongKey, unseen: true,
	})
}

func dotted(path string) string { return strings.ReplaceAll(path, separator, ".") }
