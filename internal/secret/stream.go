package secret

import (
	"slices"
	"strings"
	"sync"
)

// tailSize is how much of a stream is kept.
const tailSize = 16 << 10

// A Stream takes any amount of a child's output, watches it for keys and keeps its end.
type Stream struct {
	set  *Set
	mu   sync.Mutex
	tail []byte
	cut  bool
	keys []int
}

// Stream starts watching a stream for the set's keys.
func (s *Set) Stream() *Stream { return &Stream{set: s} }

func (s *Stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	overlap := max(0, len(s.tail)-s.set.Longest())
	s.tail = append(s.tail, p...)
	_, keys := s.set.Scan(string(s.tail[overlap:]))
	for _, key := range keys {
		if !slices.Contains(s.keys, key) {
			s.keys = append(s.keys, key)
		}
	}
	if len(s.tail) > 2*tailSize {
		s.tail, s.cut = slices.Clone(s.tail[len(s.tail)-tailSize:]), true
	}
	return len(p), nil
}

// Tail is the end of the stream, not masked.
func (s *Stream) Tail() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := string(s.tail)
	if s.cut {
		// The cut may have halved a secret, which no mask would then match.
		text = strings.Replace(text, text[:min(s.set.Longest(), len(text))], "", 1)
	}
	return strings.TrimSpace(text)
}

// Excerpt is the last few lines of the stream, masked, for a message.
func (s *Stream) Excerpt() string {
	const limit = 600
	text := s.set.Mask(s.Tail())
	if len(text) > limit {
		return "…" + strings.ToValidUTF8(text[len(text)-limit:], "")
	}
	return text
}

// Keys returns the refs of the keys that appeared.
func (s *Stream) Keys() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.keys)
}
