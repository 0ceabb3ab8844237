package environment

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/textfile"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/evidence/folder"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Identify writes down what is being tested, beyond what the server says of itself.
func (e *Environment) Identify(labels map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		e.NoteTested("label", name, labels[name])
	}
	for _, file := range e.suite.Included {
		e.NoteTested("suite", file.Name, file.Digest)
	}
	if tap := e.suite.Tap; tap != nil && tap.Target.IsSet() {
		target, _ := tap.Target.Render(e.Scope) // the tap has been started with it
		e.NoteTested("address", "backend", WithoutCredentials(target))
	}
	spec := e.suite.Tested
	if spec == nil {
		return nil
	}
	for _, pattern := range spec.Files {
		paths, _ := filepath.Glob(e.suite.Path(pattern)) // a bad pattern matches nothing
		if len(paths) == 0 {
			return message.Errorf("tested.files: no file matches %s", pattern)
		}
		for _, path := range paths {
			if e.noteFile(path) == "" {
				return message.Errorf("tested.files: %s is no file that can be read", filepath.Base(path))
			}
		}
	}
	addresses, err := expr.RenderMap(spec.Addresses, e.Scope)
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		e.NoteTested("address", name, WithoutCredentials(addresses[name]))
	}
	return err
}

// NoteTested writes down one such fact, once.
func (e *Environment) NoteTested(kind, name, value string) {
	if _, again := e.noted.LoadOrStore([3]string{kind, name, value}, true); !again {
		e.journal.Add(history.Event{Tested: &history.Fact{Kind: kind, Name: e.journal.Text(name), Value: e.journal.Text(value)}})
	}
}

// noteFile returns the file's digest, or "".
func (e *Environment) noteFile(path string) string {
	name, err := filepath.Rel(e.suite.Dir, path)
	if err != nil || !filepath.IsLocal(name) {
		name = filepath.Base(path)
	}
	digest := e.DigestOf(path)
	if digest != "" {
		e.NoteTested("file", filepath.ToSlash(name), digest)
	}
	return digest
}

var script = regexp.MustCompile(`\.([cm]?[jt]s|py|rb|php|pl|sh|jar|dll)$`)

// NoteScripts names what an interpreter runs, since the program's digest is then only the interpreter's.
func (e *Environment) NoteScripts(c *proc.Command) {
	for _, arg := range c.Args[1:] {
		if script.MatchString(arg) {
			e.noteFile(textfile.Resolve(c.Dir, arg))
		}
	}
}

// DigestOf returns a program's SHA-256, or "" if it can be run but not read.
func (e *Environment) DigestOf(program string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.digests[program] == "" {
		if digest, err := folder.Digest(os.DirFS(filepath.Dir(program)), filepath.Base(program)); err == nil {
			e.digests[program] = digest
		}
	}
	return e.digests[program]
}

// WithoutCredentials leaves the user and the query out of a URL.
func WithoutCredentials(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		u.User, u.RawQuery = nil, ""
		return u.String()
	}
	return address
}
