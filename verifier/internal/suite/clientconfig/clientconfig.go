// Package clientconfig reads a server's entry from the configuration of Claude
// Desktop, Claude Code, Cursor or VS Code.
package clientconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"github.com/tailscale/hujson"

	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/internal/textfile"
)

// An Entry is a stdio server, with Command, or an HTTP one, with URL.
type Entry struct {
	Command []string
	Dir     string
	Env     map[string]string
	URL     string
	// SSE is set for the old HTTP+SSE transport.
	SSE     bool
	Headers map[string]string
	// Variables names those of the environment that were expanded.
	Variables []string
}

// A Query names an entry.
type Query struct {
	// File may start with ~, or be relative to Dir.
	File, Dir string
	Name      string
	// Project is the folder whose entries in Claude Code's file apply; by default the one that holds Dir.
	Project string
	Env     map[string]string
	// Overridden are variables and headers that the caller supplies itself.
	Overridden []string
}

type written struct {
	Type    string            `json:"type"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Cwd     string            `json:"cwd"`
	Env     map[string]scalar `json:"env"`
	EnvFile string            `json:"envFile"`
	URL     string            `json:"url"`
	Headers map[string]scalar `json:"headers"`
}

// A scalar is a string, or a number or boolean taken as one.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if text[0] == '"' || text[0] == '{' || text[0] == '[' || text[0] == 'n' {
		return json.Unmarshal(text, (*string)(s))
	}
	*s = scalar(text)
	return nil
}

// Read returns the entry with its variables expanded.
func Read(q Query) (Entry, error) {
	x := &expander{env: q.Env, home: cmp.Or(q.Env["HOME"], q.Env["USERPROFILE"])}
	path := q.File
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(x.home, rest)
	}
	path = textfile.Resolve(q.Dir, path)
	w, project, err := find(path, q)
	if err != nil {
		return Entry{}, err
	}
	x.workspace = filepath.Dir(path)
	if folder := filepath.Base(x.workspace); folder == ".vscode" || folder == ".cursor" {
		x.workspace = filepath.Dir(x.workspace)
	}
	x.workspace = cmp.Or(project, x.workspace)
	// Claude Desktop hands "${VAR}" to the server as it stands, and starts it in no folder of the user's.
	if x.literal = filepath.Base(path) == "claude_desktop_config.json"; x.literal {
		x.workspace, w.Cwd = filepath.VolumeName(path)+string(filepath.Separator), ""
	}
	entry, err := x.entry(w, q.Overridden)
	if err != nil {
		return Entry{}, fmt.Errorf("%s: entry %q: %w", path, q.Name, err)
	}
	entry.Variables = x.used
	return entry, nil
}

// find returns the entry, and its project's folder if it has one.
func find(path string, q Query) (w written, project string, _ error) {
	name := q.Name
	_, text, err := textfile.Read(path)
	if err != nil {
		return w, "", fmt.Errorf("cannot read the client configuration: %w", err)
	}
	var file struct {
		MCPServers map[string]json.RawMessage `json:"mcpServers"`
		Servers    map[string]json.RawMessage `json:"servers"`
		Projects   map[string]struct {
			MCPServers map[string]json.RawMessage `json:"mcpServers"`
		} `json:"projects"`
	}
	if text, err = hujson.Standardize(append(text, '\n')); err == nil {
		err = json.Unmarshal(text, &file)
	}
	if err != nil {
		// The parser's reason may quote the file, which holds keys; its position does not.
		position := regexp.MustCompile(`line \d+, column \d+`).FindString(err.Error())
		return w, "", fmt.Errorf("%s is not a JSON configuration (%s)", path, cmp.Or(position, "wrong shape"))
	}
	entries := map[string]json.RawMessage{}
	maps.Copy(entries, file.Servers)
	maps.Copy(entries, file.MCPServers)
	var elsewhere []string
	for _, folder := range slices.Sorted(maps.Keys(file.Projects)) {
		if raw := file.Projects[folder].MCPServers[name]; raw == nil {
			continue
		} else if inside, err := filepath.Rel(folder, textfile.Resolve(q.Dir, q.Project)); err == nil && filepath.IsLocal(inside) {
			entries[name], project = raw, folder
		} else {
			elsewhere = append(elsewhere, folder)
		}
	}
	if entries[name] == nil && len(elsewhere) == 1 && q.Project == "" {
		project = elsewhere[0]
		entries[name] = file.Projects[project].MCPServers[name]
	}
	raw, ok := entries[name]
	if !ok && elsewhere != nil {
		return w, "", fmt.Errorf("%s has %q only for the projects %s; name one with project", path, name, strings.Join(elsewhere, ", "))
	}
	if !ok {
		return w, "", fmt.Errorf("%s has no entry %q under mcpServers or servers%s", path, name, spelling.Hint(name, slices.Collect(maps.Keys(entries))))
	}
	if err := json.Unmarshal(raw, &w); err != nil {
		return w, "", fmt.Errorf("%s: entry %q: %w", path, name, err)
	}
	return w, project, nil
}

// An expander replaces variables, and remembers the first that it could not.
type expander struct {
	env             map[string]string
	home, workspace string
	literal         bool
	used            []string
	err             error
}

func (x *expander) entry(w written, overridden []string) (Entry, error) {
	isOverridden := func(name string) bool {
		return slices.ContainsFunc(overridden, func(o string) bool { return strings.EqualFold(o, name) })
	}
	expandAll := func(values map[string]scalar) map[string]string {
		expanded := map[string]string{}
		for name, value := range values {
			if !isOverridden(name) {
				expanded[name] = x.expand(string(value))
			}
		}
		return expanded
	}
	switch {
	case w.Type == "ws":
		return Entry{}, fmt.Errorf("the transport %q is not supported; only stdio and HTTP are", w.Type)
	case w.URL != "":
		entry := Entry{URL: x.expand(w.URL), SSE: w.Type == "sse", Headers: expandAll(w.Headers)}
		return entry, x.err
	case w.Command == "":
		return Entry{}, errors.New("it has neither a command nor a url")
	}
	entry := Entry{Dir: textfile.Resolve(x.workspace, x.expand(w.Cwd)), Env: map[string]string{}}
	for _, arg := range append([]string{w.Command}, w.Args...) {
		entry.Command = append(entry.Command, x.expand(arg))
	}
	if w.EnvFile != "" {
		_, text, err := textfile.Read(textfile.Resolve(x.workspace, x.expand(w.EnvFile)))
		if err != nil {
			return Entry{}, fmt.Errorf("envFile: %w", err)
		}
		if entry.Env, err = godotenv.UnmarshalBytes(text); err != nil {
			return Entry{}, fmt.Errorf("envFile %s is not a list of NAME=value lines", w.EnvFile)
		}
		maps.DeleteFunc(entry.Env, func(name, _ string) bool { return isOverridden(name) })
	}
	maps.Copy(entry.Env, expandAll(w.Env))
	if path, own := entry.Env["PATH"]; own && filepath.Base(entry.Command[0]) == entry.Command[0] && x.err == nil {
		entry.Command[0], x.err = lookIn(path, entry.Dir, entry.Command[0])
	}
	return entry, x.err
}

// lookIn finds a program as the client would, on the PATH that the entry sets.
func lookIn(path, dir, name string) (string, error) {
	for _, folder := range filepath.SplitList(path) {
		if program, err := exec.LookPath(filepath.Join(textfile.Resolve(dir, folder), name)); err == nil {
			return program, nil
		}
	}
	return name, fmt.Errorf("%s is not on the PATH that the entry sets", name)
}

var variable = regexp.MustCompile(`\$\{[^}]+\}`)

func (x *expander) expand(text string) string {
	if x.literal {
		return text
	}
	return variable.ReplaceAllStringFunc(text, func(whole string) string {
		name := whole[2 : len(whole)-1]
		switch name {
		case "workspaceFolder":
			return x.workspace
		case "workspaceFolderBasename":
			return filepath.Base(x.workspace)
		case "userHome":
			return x.home
		case "pathSeparator", "/":
			return string(filepath.Separator)
		}
		name, fallback, hasFallback := strings.Cut(strings.TrimPrefix(name, "env:"), ":-")
		value, set := x.env[name]
		x.used = append(x.used, name)
		switch {
		case hasFallback:
			return cmp.Or(value, fallback)
		case strings.HasPrefix(name, "input:"):
			x.err = cmp.Or(x.err, fmt.Errorf("%s is prompted for by the editor; override that value under the server's env or headers", whole))
		case !set:
			x.err = cmp.Or(x.err, fmt.Errorf("the environment variable %s is not set", name))
		}
		return value
	})
}
