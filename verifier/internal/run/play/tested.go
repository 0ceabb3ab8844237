package play

import (
	"context"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/textfile"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// identify writes down what is being tested, beyond what the server says of itself.
func (r *Run) identify(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
		r.note("label", name, r.Labels[name])
	}
	for _, file := range r.Suite.Included {
		r.note("suite", file.Name, file.Digest)
	}
	if tap := r.Suite.Tap; tap != nil && tap.Target.IsSet() {
		target, _ := tap.Target.Render(r.Scope) // the tap has been started with it
		r.note("address", "backend", withoutCredentials(target))
	}
	spec := r.Suite.Tested
	if spec == nil {
		return nil
	}
	for _, pattern := range spec.Files {
		paths, _ := filepath.Glob(r.Suite.Path(pattern)) // a bad pattern matches nothing
		if len(paths) == 0 {
			return message.Errorf("tested.files: no file matches %s", pattern)
		}
		for _, path := range paths {
			if r.noteFile(path) == "" {
				return message.Errorf("tested.files: %s is no file that can be read", filepath.Base(path))
			}
		}
	}
	addresses, err := expr.RenderMap(spec.Addresses, r.Scope)
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		r.note("address", name, withoutCredentials(addresses[name]))
	}
	if err != nil || spec.Version == nil {
		return err
	}
	nobody := &Key{scope: map[string]any{}}
	done, err := r.Perform(ctx, spec.Version, nobody, r.NewID(), action.Ordinary)
	if err != nil {
		return message.Errorf("tested.version failed: %w", err)
	}
	if e := spec.Version[len(spec.Version)-1].Save["version"]; e != nil {
		done.Data, _ = e.Eval(done.Scope) // it has just been saved
	}
	r.note("version", "build", printable.Cap(r.Secrets.Mask(expr.Text(done.Data)), 200))
	return nil
}

func (r *Run) note(kind, name, value string) {
	if _, again := r.noted.LoadOrStore([3]string{kind, name, value}, true); !again {
		r.Add(history.Event{Tested: &history.Fact{Kind: kind, Name: r.Text(name), Value: r.Text(value)}})
	}
}

// noteFile returns the file's digest, or "".
func (r *Run) noteFile(path string) string {
	name, err := filepath.Rel(r.Suite.Dir, path)
	if err != nil || !filepath.IsLocal(name) {
		name = filepath.Base(path)
	}
	digest := r.digestOf(path)
	if digest != "" {
		r.note("file", filepath.ToSlash(name), digest)
	}
	return digest
}

var script = regexp.MustCompile(`\.([cm]?[jt]s|py|rb|php|pl|sh|jar|dll)$`)

// noteScripts names what an interpreter runs, since the program's digest is then only the interpreter's.
func (r *Run) noteScripts(c *proc.Command) {
	for _, arg := range c.Args[1:] {
		if script.MatchString(arg) {
			r.noteFile(textfile.Resolve(c.Dir, arg))
		}
	}
}

func withoutCredentials(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		u.User, u.RawQuery = nil, ""
		return u.String()
	}
	return address
}
