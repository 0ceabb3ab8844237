package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Read parses a history.jsonl. A last line without its newline, which is what
// a killed writer leaves, is dropped; the history then has no End. An older format is migrated.
func Read(r io.Reader) (*History, error) {
	h := &History{}
	var sent []*Call
	var migrations []migration
	lines := bufio.NewReaderSize(r, 1<<20)
	for n := 1; ; n++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			if n == 1 {
				return nil, errors.New("the history is empty")
			}
			if h.End.IsZero() {
				h.Calls = append(h.Calls, sent...)
			}
			for _, m := range migrations {
				m.finish(h)
			}
			return h, nil
		}
		if err != nil {
			return nil, err
		}
		var e Event
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("line %d: %w", n, err)
		}
		if (n == 1) != (e.Run != nil) {
			return nil, fmt.Errorf("line %d: a history has one run event, on its first line", n)
		}
		if n == 1 {
			if migrations, err = migrationsFrom(e.Run.Version); err != nil {
				return nil, err
			}
		}
		for _, m := range migrations {
			if err := m.event(&e, line); err != nil {
				return nil, fmt.Errorf("line %d: %w", n, err)
			}
		}
		if h.Add(e); e.Sent != nil {
			sent = append(sent, e.Sent)
		} else if e.Call != nil {
			sent = slices.DeleteFunc(sent, func(c *Call) bool { return c.ID == e.Call.ID && c.Start.Equal(e.Call.Start) })
		}
	}
}
