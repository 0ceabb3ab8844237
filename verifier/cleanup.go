package verifier

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/textfile"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/evidence/folder"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
)

// Cleanup undoes what the run in dir left behind: keys, a disabled person, an outage and, on Linux,
// processes. It does the same for the killed runs that later ones moved to dir.1, dir.2 and so on.
// It returns each of those duties as it stands now.
func (s *Suite) Cleanup(ctx context.Context, dir string, o Options) ([]history.Duty, error) {
	earlier, err := openEarlier(dir)
	if err != nil {
		return nil, err
	}
	defer earlier.claim.Close()
	if earlier.Run.Suite != s.Name() {
		return nil, fmt.Errorf("%s is a run of the suite %q, not of %q", dir, earlier.Run.Suite, s.Name())
	}
	var all []history.Duty
	visited := map[string]bool{}
	for _, sibling := range folder.Unfinished(dir) {
		killed, err := openEarlier(sibling)
		if err != nil {
			continue // it is still under way, or never got to do anything
		}
		if killed.Run.Suite == s.Name() {
			duties, appendErr := s.resume(ctx, killed, o, func(d *history.Duty) bool { return !visited[d.From] })
			all, err, visited[killed.Run.ID] = append(all, duties...), appendErr, true
		}
		if err = errors.Join(err, killed.claim.Close()); err != nil {
			return all, err
		}
	}
	duties, err := s.resume(ctx, earlier, o, func(d *history.Duty) bool { return !visited[d.From] })
	return append(all, duties...), err
}

// finishEarlier carries out what the run in o.Out has left, before a new run moves it aside. It returns what is still left.
func (s *Suite) finishEarlier(ctx context.Context, o Options) (left []history.Duty) {
	earlier, err := openEarlier(o.Out)
	if err != nil {
		return nil // there is none, or the new run is about to say what is wrong with the folder
	}
	defer earlier.claim.Close()
	// A run that ended has named what it left. Each duty that it failed at, or did not get to, has one more try.
	wanted := func(d *history.Duty) bool {
		return earlier.End.IsZero() || d.From == "" && (d.Failed || d.Why == "")
	}
	duties := earlier.open(wanted)
	if earlier.Run.Suite == s.Name() {
		duties, _ = s.resume(ctx, earlier, o, wanted) // if that cannot be noted there, it is only tried again
	}
	for _, d := range duties {
		if !d.Done {
			d.From = cmp.Or(d.From, earlier.Run.ID)
			left = append(left, d)
		} else if o.Progress != nil {
			o.Progress(history.Progress{Note: "undid " + d.String() + ", which the last run had left", Stays: true})
		}
	}
	return left
}

// An earlierRun is a run's history, with its folder locked.
type earlierRun struct {
	*history.History
	dir   string
	claim *os.File
}

func openEarlier(dir string) (*earlierRun, error) {
	claim, err := folder.Claim(dir)
	if err != nil {
		return nil, err
	}
	h, err := readWithoutCalls(filepath.Join(dir, folder.History))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot read the run in %s: %w", dir, err), claim.Close())
	}
	return &earlierRun{h, dir, claim}, nil
}

// readWithoutCalls reads a history but for its calls, rows and steps. There may be a million, and a clean-up needs none.
func readWithoutCalls(path string) (*history.History, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var kept bytes.Buffer
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return history.Read(&kept)
		} else if err != nil {
			return nil, err
		}
		if kind, _, _ := bytes.Cut(line, []byte(":")); !slices.Contains([]string{`{"call"`, `{"row"`, `{"step"`}, string(kind)) {
			kept.Write(line)
		}
	}
}

func (e *earlierRun) open(wanted func(*history.Duty) bool) (open []history.Duty) {
	for _, d := range e.Duties {
		if !d.Done && wanted(d) {
			open = append(open, *d)
		}
	}
	return open
}

func (s *Suite) resume(ctx context.Context, earlier *earlierRun, o Options, wanted func(*history.Duty) bool) ([]history.Duty, error) {
	proc.EndTagged(earlier.Run.ID)
	open := earlier.open(wanted)
	if open == nil {
		return nil, nil
	}
	duties := play.New(s.spec, o.driving(s)).Resume(ctx, open)
	if !earlier.End.IsZero() {
		return duties, nil // a finished run's files are sealed
	}
	return duties, appendDuties(filepath.Join(earlier.dir, folder.History), duties)
}

// appendDuties adds to a history that was cut short, after its last whole line.
func appendDuties(path string, duties []history.Duty) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var lines strings.Builder
	for _, d := range duties {
		err = errors.Join(err, json.NewEncoder(&lines).Encode(history.Event{Duty: &d}))
	}
	return errors.Join(err, os.Truncate(path, int64(bytes.LastIndexByte(text, '\n')+1)), textfile.Write(path, lines.String(), os.O_APPEND, 0o600))
}
