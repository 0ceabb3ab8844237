package verifier

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/drive/play"
	"github.com/mcpverify/mcpverify/verifier/internal/folder"
	"github.com/mcpverify/mcpverify/verifier/internal/proc"
)

// Cleanup undoes what the run in dir left behind: keys, a disabled person, an outage
// and, on Linux, processes. It returns each of those duties as it stands now.
func (s *Suite) Cleanup(ctx context.Context, dir string, o Options) ([]history.Duty, error) {
	claim, err := folder.Claim(dir)
	if err != nil {
		return nil, err
	}
	defer claim.Close()
	h, err := readHistory(os.DirFS(dir))
	if err != nil {
		return nil, fmt.Errorf("cannot read the run in %s: %w", dir, err)
	}
	if h.Run.Suite != s.Name() {
		return nil, fmt.Errorf("%s is a run of the suite %q, not of %q", dir, h.Run.Suite, s.Name())
	}
	proc.EndTagged(h.Run.ID)
	var open []history.Duty
	for _, d := range h.Duties {
		if !d.Done {
			open = append(open, *d)
		}
	}
	if open == nil {
		return nil, nil
	}
	duties, err := play.New(s.spec, o.driving(s)).Resume(context.WithoutCancel(ctx), open)
	if err != nil || !h.End.IsZero() {
		return duties, err // a finished run's files are sealed
	}
	return duties, appendDuties(filepath.Join(dir, folder.History), duties)
}

// appendDuties adds to a history that was cut short, after its last whole line.
func appendDuties(path string, duties []history.Duty) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	err = file.Truncate(int64(bytes.LastIndexByte(text, '\n') + 1))
	for _, d := range duties {
		err = errors.Join(err, json.NewEncoder(file).Encode(history.Event{Duty: &d}))
	}
	return errors.Join(err, file.Close())
}
