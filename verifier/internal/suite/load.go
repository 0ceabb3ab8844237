package suite

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/textfile"
)

// Read loads and checks a suite file. The error is a *Mistakes if the file
// could be read.
func Read(path string, env map[string]string) (*Suite, error) {
	raw, text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return ReadAs(path, raw, text, env)
}

// ReadAs checks a suite as if it were in that file. Raw is its bytes, and text the same in UTF-8.
func ReadAs(path string, raw, text []byte, env map[string]string) (*Suite, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if env, err = withPrivate(path, env); err != nil {
		return nil, err
	}
	digest := sha256.Sum256(raw)
	s := &Suite{File: path, Dir: dir, Digest: hex.EncodeToString(digest[:]), Env: env}
	return s.decode(text)
}

// Parse checks a suite that is in no file.
func Parse(name string, text []byte, env map[string]string) (*Suite, error) {
	return (&Suite{File: name, Env: env}).decode(text)
}

func (s *Suite) decode(text []byte) (*Suite, error) {
	mistakes := &Mistakes{file: s.File, lines: strings.Split(string(text), "\n"), included: map[int]*Mistakes{}}
	s.files = mistakes
	if root := mistakes.parse(text); root != nil {
		d := &decoder{Mistakes: mistakes, env: s.Env, scope: []string{"env", "run", "database", "services", "tap", "audit"}}
		own, _ := filepath.EvalSymlinks(filepath.Join(s.Dir, filepath.Base(s.File))) // a suite need not be in a file
		root = d.include(s, root, []string{own})
		if part := d.mapping(root); part.has("identities") {
			for _, e := range d.mapping(part.entry("identities").value).entries {
				d.identities = append(d.identities, e.key.Value)
			}
		}
		d.decode(root, reflect.ValueOf(s).Elem(), nil)
		if s.entries != nil {
			(&validator{decoder: d, suite: s}).validate()
		}
	}
	if len(mistakes.list) > 0 {
		return nil, mistakes
	}
	s.Name = cmp.Or(s.Name, strings.TrimSuffix(filepath.Base(s.File), filepath.Ext(s.File)))
	s.Timeout = cmp.Or(s.Timeout, 30*time.Second)
	for _, u := range s.uses {
		if u.Path[0] == "env" && len(u.Path) == 2 && !slices.Contains(s.EnvUsed, u.Path[1]) {
			s.EnvUsed = append(s.EnvUsed, u.Path[1])
		}
	}
	return s, nil
}

// Path resolves a path that the suite gave.
func (s *Suite) Path(path string) string { return textfile.Resolve(s.Dir, path) }

// Issues reports whether the run has to issue the identity's key.
func (s *Suite) Issues(identity string) bool {
	return !s.Identities[identity].Key.IsSet() && s.Keys.Issue != nil || s.Identities[identity].OAuth != nil
}

// HasActions reports whether a step of the suite is an action, which may do anything.
func (s *Suite) HasActions() bool {
	isAction := func(step *Step) bool {
		return slices.Contains([]string{"http", "exec", "shell", "sql", "manual", "browser"}, step.Verb)
	}
	return slices.ContainsFunc(s.Scenarios, func(sc *Scenario) bool {
		return slices.ContainsFunc(slices.Concat(sc.Steps, sc.Finally), func(step *Step) bool { return isAction(step) || slices.ContainsFunc(step.Inner(), isAction) })
	})
}

// Explores reports whether the suite has an explore step.
func (s *Suite) Explores() bool {
	return slices.ContainsFunc(s.Scenarios, func(sc *Scenario) bool {
		return slices.ContainsFunc(sc.Steps, func(step *Step) bool { return step.Explore != nil })
	})
}
