package source

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/pretty"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// This file reads log files from their start, for a sweep.

// withSiblings adds the files that the paths have been rotated to, and reports whether there are any.
func withSiblings(paths []string) (all []string, isRotated bool) {
	all = slices.Clone(paths)
	for _, path := range paths {
		name, ext := regexp.QuoteMeta(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))), regexp.QuoteMeta(filepath.Ext(path))
		sibling := regexp.MustCompile("^" + name + "(" + ext + rotated + "|" + rotated + ext + `)(\.(gz|bz2|xz|zst|zip))?$`)
		entries, _ := os.ReadDir(filepath.Dir(path)) // a folder need not be listable
		for _, entry := range entries {
			if sibling.MatchString(entry.Name()) {
				all, isRotated = append(all, filepath.Join(filepath.Dir(path), entry.Name())), true
			}
		}
	}
	for i, path := range all {
		all[i] = filepath.Clean(path)
	}
	return slices.Compact(slices.Sorted(slices.Values(all))), isRotated
}

// Sweep reads the files and their rotated siblings from their starts, packed ones too.
func (f *Files) Sweep(ctx context.Context, from time.Time, visit func(*history.Row)) (*history.Remark, error) {
	paths, err := f.list()
	paths, isRotated := withSiblings(paths)
	reachesBack := false
	f.oldest = time.Time{}
	for _, path := range paths {
		switch info, statErr := os.Stat(path); {
		case err != nil || statErr != nil || !info.Mode().IsRegular():
		case info.ModTime().Before(from):
			reachesBack = true
		default:
			err = sweepFile(ctx, path, func(line string) { f.swept(line, from, visit) })
		}
	}
	if err = f.endSweep(err); err != nil {
		return nil, err
	}
	if reachesBack || !f.oldest.After(from) {
		return nil, nil
	}
	// The log begins within the period. One that has never been rotated may simply be that young.
	if isRotated {
		return nil, message.Errorf("the oldest record of %s is from %s, so the rest of the period may have been rotated away; shorten since", f.store.Address, printable.Clock(f.oldest))
	}
	return &history.Remark{Code: "period", Text: message.New("The log begins at %s, and no earlier one was kept elsewhere.", printable.Clock(f.oldest)).String()}, nil
}

func sweepFile(ctx context.Context, path string, visit func(string)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var content io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		content, err = gzip.NewReader(file)
	} else if packed.MatchString(path) {
		err = errors.New("of packed files only .gz can be read")
	}
	var rest []byte
	if err == nil {
		buffered := bufio.NewReader(content)
		if start, _ := buffered.Peek(64); startsArray.Match(start) { // a short file gives what it has
			err = eachElement(buffered, visit)
		} else {
			_, rest, err = lines(ctx, buffered, visit)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	if nesting.Valid(string(rest)) { // otherwise it is still being written
		visit(string(rest))
	}
	return nil
}

var startsArray = regexp.MustCompile(`^\x{feff}?\s*\[\s*\{`)

// eachElement reads a log that was exported as one JSON array.
func eachElement(from *bufio.Reader, visit func(string)) error {
	if _, err := from.ReadString('['); err != nil {
		return err
	}
	decoder := json.NewDecoder(io.MultiReader(strings.NewReader("["), from))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var element json.RawMessage
		if err = decoder.Decode(&element); err == nil {
			visit(string(pretty.Ugly(element)))
		}
	}
	if err == nil {
		_, err = decoder.Token()
	}
	return err
}
