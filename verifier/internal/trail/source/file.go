package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

// Sizes by which a file's content is recognised.
const (
	headSize = 1024
	markSize = 64
)

const maxFiles = 1000

// Files follows the files that a pattern matches.
type Files struct {
	reader
	list  func() ([]string, error)
	tails []*tail
}

// A tail is an open file. It stays so after a rename, since its writer may go on.
type tail struct {
	*os.File
	info   os.FileInfo
	offset int64
	// head is how the file starts, and mark what stands before the offset.
	head, mark []byte
	// midLine is set while the offset is inside a line that was begun before the run.
	midLine bool
	// unended is where the file ended when it was last found to stop in the middle of a line.
	unended int64
}

func init() { kinds["file"] = openPattern }

func openPattern(_ context.Context, c Config, in Surroundings) (audit.Source, error) {
	pattern, err := c.File.Render(in.Scope)
	if err != nil {
		return nil, err
	}
	return OpenFiles(c, in.Path(pattern))
}

// OpenFiles starts at the end of each file that is there.
func OpenFiles(c Config, pattern string) (*Files, error) {
	f := &Files{reader: newReader(c, "files", filepath.Base(pattern)), list: func() ([]string, error) {
		if _, err := os.Stat(pattern); err == nil {
			return []string{pattern}, nil // a folder's name may have brackets
		}
		return filepath.Glob(pattern)
	}}
	return f, f.start()
}

func (f *Files) start() error {
	found, err := f.discover()
	for _, t := range found {
		t.seek(t.info.Size())
		t.midLine = t.offset > 0 && !bytes.HasSuffix(t.mark, []byte("\n"))
	}
	if f.tails = found; err != nil {
		return errors.Join(fmt.Errorf("cannot read the audit records of %s: %w", f.store.Address, err), f.Close())
	}
	return nil
}

// Close closes the files.
func (f *Files) Close() (err error) {
	for _, t := range f.tails {
		err = errors.Join(err, t.Close())
	}
	return err
}

// Silent says why the source has shown nothing at all, or is "".
func (f *Files) Silent() string {
	if len(f.tails) == 0 {
		return "no file matches " + f.store.Address
	}
	return f.reader.Silent()
}

var packed = regexp.MustCompile(`\.(gz|bz2|xz|zst|zip)$`)

// discover opens the files that are new.
func (f *Files) discover() (found []*tail, _ error) {
	paths, err := f.list()
	if len(paths) > maxFiles {
		return nil, fmt.Errorf("more than the limit of %d files match", maxFiles)
	}
	for _, path := range paths {
		info, statErr := os.Stat(path)
		if statErr != nil || !info.Mode().IsRegular() || packed.MatchString(path) ||
			slices.ContainsFunc(slices.Concat(f.tails, found), func(t *tail) bool { return os.SameFile(t.info, info) }) {
			continue
		}
		t, openErr := openTail(path)
		if errors.Is(openErr, fs.ErrNotExist) {
			continue // rotated just now
		} else if openErr != nil {
			return found, openErr
		}
		found = append(found, t)
	}
	return found, err
}

func openTail(path string) (*tail, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	t := &tail{File: file, info: info}
	t.seek(0)
	return t, nil
}

func (t *tail) at(offset int64, size int) []byte {
	b := make([]byte, size)
	n, _ := t.ReadAt(b, offset) // a short read is what is being looked for
	return b[:n]
}

func (t *tail) seek(offset int64) {
	size := min(offset, markSize)
	t.offset, t.head, t.mark = offset, t.at(0, headSize), t.at(offset-size, int(size))
}

// continues reports whether the file has what has been read of another, or of itself.
func (t *tail) continues(was *tail) bool {
	return bytes.Equal(t.at(was.offset-int64(len(was.mark)), len(was.mark)), was.mark) && bytes.HasPrefix(t.at(0, headSize), was.head[:min(int64(len(was.head)), was.offset)])
}

// Read returns the records of the lines that are complete.
func (f *Files) Read(ctx context.Context, _ bool, _ time.Time) (batch audit.Batch, err error) {
	batch.Start = f.Now()
	for i := 0; i < len(f.tails) && err == nil; i++ {
		if t := f.tails[i]; !t.continues(t) {
			f.gap(&batch, message.New("%s was truncated", filepath.Base(t.Name())))
			if copied := f.copyOf(t); copied != nil {
				f.tails = append(f.tails, copied)
				err = f.read(ctx, copied, &batch)
			}
			t.midLine = false
			t.seek(0)
		}
		err = cmp.Or(err, f.read(ctx, f.tails[i], &batch))
	}
	found, listErr := f.discover()
	for _, t := range found {
		// One that starts like a known file is a copy, and the original will be truncated next.
		if len(t.head) == 0 || slices.ContainsFunc(f.tails, func(known *tail) bool { return bytes.HasPrefix(known.head, t.head) }) {
			_ = t.Close() // it was only read
			continue
		}
		f.tails = append(f.tails, t)
		err = cmp.Or(err, f.read(ctx, t, &batch))
	}
	return batch, f.finish(&batch, cmp.Or(err, listErr))
}

// copyOf finds the copy that was made of a file before it was truncated, at the place where reading had got to.
func (f *Files) copyOf(was *tail) *tail {
	entries, _ := os.ReadDir(filepath.Dir(was.Name())) // without it, the gap stands
	stem := strings.TrimSuffix(filepath.Base(was.Name()), filepath.Ext(was.Name()))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), stem) || !entry.Type().IsRegular() {
			continue
		}
		t, err := openTail(filepath.Join(filepath.Dir(was.Name()), entry.Name()))
		if err != nil {
			continue
		}
		shorter := len(t.head) > 0 && t.info.Size() < was.offset && bytes.HasPrefix(was.head, t.head)
		if (shorter || t.continues(was)) && !slices.ContainsFunc(f.tails, func(known *tail) bool { return os.SameFile(known.info, t.info) }) {
			t.seek(min(was.offset, t.info.Size()))
			t.midLine = was.midLine
			return t
		}
		_ = t.Close() // it was only read
	}
	return nil
}

func (f *Files) read(ctx context.Context, t *tail, batch *audit.Batch) error {
	if len(t.at(t.offset, 1)) == 0 {
		return nil
	}
	if t.midLine && t.at(t.offset, 1)[0] <= '\r' {
		t.midLine = false
	}
	visit := func(line string) {
		if !t.midLine {
			f.take(batch, line)
		}
		t.midLine = false
	}
	n, rest, err := lines(ctx, io.NewSectionReader(t, t.offset, math.MaxInt64-t.offset), visit)
	switch end := t.offset + n + int64(len(rest)); {
	case whole(rest):
		visit(string(bytes.TrimSpace(rest)))
		n += int64(len(rest))
	case len(bytes.TrimSpace(rest)) == 0 || t.midLine:
	case end == t.unended:
		f.gap(batch, message.New("the last line of %s had no end", filepath.Base(t.Name())))
	default:
		t.unended = end
		f.Other(string(rest), false)
	}
	t.seek(t.offset + n)
	return err
}

// rotated matches what rotation adds to a name: audit.log.1, audit.log.2.gz, audit.log-20260101, audit-2026-01-01T10-00-00.000.log.
const rotated = `[._-][0-9][0-9T._-]*`
