// Package gitscan looks for keys in a git repository: in the files that are or
// would be tracked, and in every object that a ref can reach.
package gitscan

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
)

const (
	mostHits = 200
	// Large files are searched in chunks that overlap by more than any key's length.
	chunkSize, overlap = 1 << 20, 16 << 10
)

// Needles are what to look for. To set a match aside, Ignore must match all of it.
type Needles struct {
	Keys             *secret.Set
	Patterns, Ignore []*regexp.Regexp
}

// A Hit is one of the run's keys, or a match of a pattern, in one place.
type Hit struct {
	Where   message.Text
	Key     int
	Pattern string
	// Match is the text that the pattern matched. It is a secret.
	Match string
}

// A Report is the outcome of a scan.
type Report struct {
	Hits []Hit
	// Omitted counts the hits beyond the limit.
	Omitted int
	Scanned int
	Shallow bool
}

type scanner struct {
	Needles
	Report
	dir    string
	buffer []byte
}

// Scan searches the whole repository that contains dir.
func Scan(ctx context.Context, dir string, needles Needles) (Report, error) {
	s := &scanner{Needles: needles, dir: dir, buffer: make([]byte, chunkSize)}
	facts, err := s.git(ctx, "rev-parse", "--is-shallow-repository", "--is-bare-repository", "--show-cdup")
	if errors.Is(err, exec.ErrNotFound) {
		return Report{}, errors.New("git is not installed, and a scan step needs it")
	}
	if err != nil {
		return Report{}, fmt.Errorf("the folder %s is not a git repository that can be read (%w)", dir, err)
	}
	fields := append(strings.Fields(facts), "")
	if fields[2] != "" {
		// Otherwise an ignored folder would pass on the strength of the repository around it.
		if tracked, _ := s.git(ctx, "ls-files"); tracked == "" {
			return Report{}, fmt.Errorf("the folder %s is not a git repository, and the one around it tracks nothing in it", dir)
		}
	}
	s.Shallow, s.dir = fields[0] == "true", filepath.Join(dir, fields[2])
	if fields[1] != "true" {
		if err := s.workTree(ctx); err != nil {
			return Report{}, err
		}
	}
	if err := s.objects(ctx); err != nil {
		return Report{}, fmt.Errorf("cannot read the history of %s: %w", dir, err)
	}
	if s.Scanned == 0 {
		return Report{}, fmt.Errorf("the repository %s is empty", dir)
	}
	return s.Report, nil
}

func (s *scanner) command(ctx context.Context, args ...string) *exec.Cmd {
	// A repository's own configuration must not get to run a program.
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", s.dir, "--no-replace-objects", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false"}, args...)...)
	// In a git hook these would point at another repository.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_DIR=") || strings.HasPrefix(v, "GIT_WORK_TREE=") || strings.HasPrefix(v, "GIT_INDEX_FILE=")
	})
	return cmd
}

func (s *scanner) git(ctx context.Context, args ...string) (string, error) {
	out, err := s.command(ctx, args...).Output()
	if failure := (*exec.ExitError)(nil); errors.As(err, &failure) {
		err = errors.New(strings.TrimSpace(string(failure.Stderr)))
	}
	return string(out), err
}

func (s *scanner) workTree(ctx context.Context) error {
	list, err := s.git(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	for name := range strings.SplitSeq(list, "\x00") {
		path := filepath.Join(s.dir, name)
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
			continue // deleted, a link or a submodule
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		err = s.search(file, func() message.Text { return message.New("The file %s", name) })
		if err := errors.Join(err, file.Close(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// objects searches each version of each file once, and the messages of commits and tags.
func (s *scanner) objects(ctx context.Context) error {
	list := s.command(ctx, "rev-list", "--all", "--objects", "--indexed-objects")
	read := s.command(ctx, "cat-file", "--batch=%(objectname) %(objecttype) %(objectsize) %(rest)")
	var err error
	if read.Stdin, err = list.StdoutPipe(); err != nil {
		return err
	}
	stdout, err := read.StdoutPipe()
	if err != nil {
		return err
	}
	if err := list.Start(); err != nil {
		return err
	}
	if err := read.Start(); err != nil {
		return errors.Join(err, list.Process.Kill(), list.Wait())
	}
	if err = s.batch(ctx, bufio.NewReader(stdout)); err != nil {
		err = errors.Join(err, list.Process.Kill(), read.Process.Kill())
	}
	return errors.Join(err, read.Wait(), list.Wait())
}

func (s *scanner) batch(ctx context.Context, objects *bufio.Reader) error {
	for {
		header, err := objects.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var id, kind string
		var size int64
		if _, err := fmt.Sscan(header, &id, &kind, &size); err != nil {
			return fmt.Errorf("git gave %q", header)
		}
		_, name, _ := strings.Cut(strings.TrimSpace(header), fmt.Sprintf(" %s %d ", kind, size))
		err = s.search(io.LimitReader(objects, size+1), func() message.Text {
			if kind != "blob" {
				return message.New("The %s %s", kind, id[:12])
			}
			commits, _ := s.git(ctx, "log", "--all", "-m", "--no-patch", "--reverse", "--format=%h", "--abbrev=12", "--find-object="+id) // the blob's id is enough without it
			if first, _, _ := strings.Cut(commits, "\n"); first != "" {
				return message.New("The file %s in commit %s", name, first)
			}
			return message.New("The file %s (blob %s)", name, id[:12])
		})
		if err != nil {
			return err
		}
	}
}

// search reads content to its end, and notes each needle's first hit.
func (s *scanner) search(content io.Reader, where func() message.Text) error {
	s.Scanned++
	content = transform.NewReader(content, unicode.BOMOverride(transform.Nop))
	var found []Hit
	for kept := 0; ; kept = copy(s.buffer, s.buffer[chunkSize-overlap:]) {
		n, err := io.ReadFull(content, s.buffer[kept:])
		found = s.find(s.buffer[:kept+n], found)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		}
		if err != nil {
			return err
		}
	}
	for _, hit := range found {
		if len(s.Hits) == mostHits {
			s.Omitted++
			continue
		}
		hit.Where = where()
		s.Hits = append(s.Hits, hit)
	}
	return nil
}

func (s *scanner) find(chunk []byte, found []Hit) []Hit {
	note := func(hit Hit) {
		if !slices.ContainsFunc(found, func(h Hit) bool { return h.Key == hit.Key && h.Pattern == hit.Pattern }) {
			found = append(found, hit)
		}
	}
	text := string(chunk)
	_, keys := s.Keys.Scan(text)
	for _, key := range keys {
		note(Hit{Key: key})
	}
	for _, pattern := range s.Patterns {
		for _, match := range pattern.FindAllString(text, -1) {
			_, known := s.Keys.Scan(match)
			if known == nil && !slices.ContainsFunc(s.Ignore, func(dummy *regexp.Regexp) bool { return dummy.FindString(match) == match }) {
				note(Hit{Pattern: pattern.String(), Match: match})
			}
		}
	}
	return found
}
