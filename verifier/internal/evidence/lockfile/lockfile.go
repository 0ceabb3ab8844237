// Package lockfile reads and writes the file that holds a suite's approved tools.
package lockfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/textfile"
	"github.com/mcpverify/mcpverify/verifier/history"
)

const version = 1

type file struct {
	Version int `json:"version"`
	// Tools holds each identity's tools, sorted by name, each with sorted keys.
	Tools  map[string][]json.RawMessage `json:"tools"`
	Access map[string][]string          `json:"access,omitempty"`
	Leaves map[string]map[string]int    `json:"rows,omitempty"`
}

// A Lock is what has been approved. It is zero where there is no lock file.
type Lock struct {
	Tools map[string][]history.Tool
	// Access has the tools that each identity's calls may succeed with; nil if that is not locked.
	Access map[string][]string
	// Leaves counts, by tool and action, the rows that a plain success leaves.
	Leaves map[string]map[string]int
}

// Path returns the name of a suite's lock file.
func Path(suite string) string { return strings.TrimSuffix(suite, filepath.Ext(suite)) + ".lock.json" }

// Read reads a lock file, which need not exist.
func Read(path string) (Lock, error) {
	_, text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Lock{}, nil
	}
	var f file
	if err == nil {
		err = json.Unmarshal(text, &f)
	}
	switch {
	case err != nil:
	case f.Version != version:
		err = fmt.Errorf("it has format version %d, and this mcpverify reads version %d", f.Version, version)
	case len(f.Tools) == 0:
		err = errors.New("it lists no identity")
	}
	if err != nil {
		return Lock{}, fmt.Errorf("cannot read the lock file %s: %w; restore it, or write a new one with mcpverify lock", path, err)
	}
	lists := map[string][]history.Tool{}
	for subject, definitions := range f.Tools {
		lists[subject] = []history.Tool{}
		for _, definition := range definitions {
			lists[subject] = append(lists[subject], history.Tool{Name: gjson.GetBytes(definition, "name").Str, Definition: definition})
		}
	}
	return Lock{lists, f.Access, f.Leaves}, nil
}

// Encode returns a lock file's content.
func Encode(lock Lock) ([]byte, error) {
	f := file{Version: version, Tools: map[string][]json.RawMessage{}, Access: lock.Access, Leaves: lock.Leaves}
	for subject, tools := range lock.Tools {
		f.Tools[subject] = []json.RawMessage{}
		for _, tool := range tools {
			f.Tools[subject] = append(f.Tools[subject], tool.Definition)
		}
	}
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(f)
	return printable.VisibleJSON(b.Bytes()), err
}
