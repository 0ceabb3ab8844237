package source

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

// maxSpool is how much a run takes from a source that pushes.
const maxSpool = 1 << 30

// A Spool takes lines that are pushed at us. They go through a file without a
// name, which keeps memory flat and lets a sweep read them again.
type Spool struct {
	Files
	file *os.File

	mu sync.Mutex
	// size is how much has been written, and failure why something could not be.
	size    int64
	failure error
}

// NewSpool returns an empty spool.
func NewSpool(c Config, product, address string) (*Spool, error) {
	file, err := os.CreateTemp("", "mcpverify-spool-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // where an open file cannot be, Close does it
	info, err := file.Stat()
	return &Spool{file: file, Files: Files{
		reader: newReader(c, product, address), tails: []*tail{{File: file, info: info}}, list: func() ([]string, error) { return nil, nil },
	}}, err
}

// Close removes the spool.
func (s *Spool) Close() error {
	defer os.Remove(s.file.Name())
	return s.file.Close()
}

// Begin passes over what has come so far.
func (s *Spool) Begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tails[0].seek(s.size)
	s.lastRead = s.Now()
}

// Silent says why the source has shown nothing at all, or is "".
func (s *Spool) Silent() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size == 0 {
		return "nothing at all came from " + s.store.Address
	}
	return s.reader.Silent()
}

// put appends whole lines, or notes that some were lost.
func (s *Spool) put(whole []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.size+int64(len(whole)) > maxSpool {
		err = fmt.Errorf("more than the limit of %d GiB has come", maxSpool>>30)
	}
	if err == nil {
		_, err = s.file.Write(whole)
		s.size += int64(len(whole))
	}
	s.failure = cmp.Or(s.failure, err)
}

// Read returns the records that have come.
func (s *Spool) Read(ctx context.Context, complete bool, since time.Time) (audit.Batch, error) {
	batch, err := s.Files.Read(ctx, complete, since)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != nil {
		err = s.finish(&batch, s.failure)
	}
	return batch, err
}

// Sweep reads all that has come during the run.
func (s *Spool) Sweep(ctx context.Context, from time.Time, visit func(*history.Row)) (*history.Remark, error) {
	_, _, err := lines(ctx, io.NewSectionReader(s.file, 0, maxSpool), func(line string) { s.swept(line, from, visit) })
	return &history.Remark{Code: "since-start", Text: message.Fixed("The source keeps no past, so the sweep saw only what came during the run.")}, s.endSweep(err)
}

// Writer returns a writer for one stream of a program. Its lines stay whole among those of others.
func (s *Spool) Writer() io.Writer { return &lineWriter{spool: s} }

type lineWriter struct {
	spool   *Spool
	pending []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	if end := bytes.LastIndexByte(p, '\n'); end >= 0 {
		end += len(w.pending) - len(p) + 1
		w.spool.put(w.pending[:end], nil)
		w.pending = slices.Clone(w.pending[end:])
	}
	if whole(w.pending) {
		w.spool.put(append(w.pending, '\n'), nil)
		w.pending = nil
	} else if len(w.pending) > MaxLine {
		w.spool.put(nil, errLongLine)
		w.pending = nil
	}
	return len(p), nil
}
