package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A log need not hold a whole key to give it away. It may drop the "sk_", or cut off the last few characters. So any
// part that is long enough to be the secret counts as the key. What logs rightly show of a key does not count: its
// prefix, its id, up to the first half of the rest, or its last four characters.

const (
	// A part is two thirds of the secret, within these bounds.
	shortestPart, longestPart = 10, 16
	// anchor is the length of the pieces by which parts are found. A text is sampled every stride bytes,
	// so that any part in it holds a whole sample.
	anchor = 6
	stride = shortestPart - anchor + 1
)

// A watched text is the end of a key's secret in one encoding, of which least bytes in a row are a leak.
type watched struct {
	text  string
	least int
	key   int
}

type place struct {
	*watched
	at int
}

// parts finds the parts of keys in a text.
type parts struct {
	mu     sync.RWMutex
	places map[string][]place
}

var keyPrefix = regexp.MustCompile(`^([A-Za-z]{1,16}\d{0,2}[-_.:]){1,3}`)

// secretOf returns the part of a key that is secret. Public are values that logs may show, such as the key's id.
func secretOf(key string, public []string) string {
	if strings.HasPrefix(key, "eyJ") && strings.Count(key, ".") >= 2 {
		return key[strings.LastIndex(key, ".")+1:] // of a JWT, only the signature
	}
	for _, value := range public {
		if len(value) >= MinLength {
			key = slices.MaxFunc(strings.Split(key, value), func(a, b string) int { return len(a) - len(b) })
		}
	}
	if rest := key[len(keyPrefix.FindString(key)):]; len(rest) >= shortestPart {
		return rest
	}
	return key
}

// AddParts masks each part of a key that is long enough to be its secret. Scan reports those by the key's ref.
func (s *Set) AddParts(key string, ref int, public ...string) {
	secret := secretOf(key, public)
	if len(secret) < shortestPart {
		return
	}
	least := min(longestPart, max(shortestPart, len(secret)*2/3))
	end := secret[max(0, len(secret)/2+1-least):] // a part must reach into the second half
	s.parts.mu.Lock()
	defer s.parts.mu.Unlock()
	if s.parts.places == nil {
		s.parts.places = map[string][]place{}
	}
	for _, text := range encodings(end) {
		w := &watched{text, min(len(text), max(least, least*len(text)/len(end))), ref}
		for at := 0; at+anchor <= len(text); at++ {
			s.parts.places[text[at:at+anchor]] = append(s.parts.places[text[at:at+anchor]], place{w, at})
		}
	}
}

// mask masks the parts in a text, and adds their keys to those that are known.
func (p *parts) mask(text string, keys []int) (string, []int) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.places == nil {
		return text, keys
	}
	var masked strings.Builder
	done := 0
	for at := 0; at+anchor <= len(text); at += stride {
		for _, found := range p.places[text[at:at+anchor]] {
			from, to := found.extend(text, at)
			if to-from < found.least || to <= done || isMonotonous(text[from:to]) {
				continue
			}
			if from > done || done == 0 {
				masked.WriteString(text[done:from] + Mask)
			}
			if done = to; !slices.Contains(keys, found.key) {
				keys = append(keys, found.key)
			}
		}
	}
	if done == 0 {
		return text, keys
	}
	return masked.String() + text[done:], keys
}

// extend returns how far the text agrees with the watched one, on both sides of a place where it does.
func (p place) extend(text string, at int) (from, to int) {
	shift := p.at - at
	for from = at; from > 0 && from+shift > 0 && text[from-1] == p.text[from-1+shift]; {
		from--
	}
	for to = at + anchor; to < len(text) && to+shift < len(p.text) && text[to] == p.text[to+shift]; {
		to++
	}
	return from, to
}

// isMonotonous reports whether a text has so few different characters that it turns up by chance, as 000000000000 does.
func isMonotonous(text string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values([]byte(text))))) < 5
}
