// Package secret masks keys and passwords in text, in every form in which
// they tend to leak, and tells which keys it met.
package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mcpverify/mcpverify/internal/vocabulary"
)

// Mask is what stands in a secret's place.
const Mask = "[masked]"

// MinLength is the length below which a value is not masked: it would match
// ordinary words, and the masks would spell it out.
const MinLength = 6

type form struct {
	text string
	key  int
}

// A Set holds the secrets of a run. It is safe for concurrent use.
type Set struct {
	// Declared are the names that the suite gives for secrets, beside those that sound like one.
	Declared []string

	adding sync.Mutex
	known  map[form]bool
	// forms is longest first, so that a secret is never masked only in part
	// because a shorter one lies inside it.
	forms atomic.Pointer[[]form]
	// learned counts the secrets that were found in results.
	learned atomic.Int64
	parts   parts
}

// Add masks a value from now on.
func (s *Set) Add(value string) { s.AddKey(value, 0) }

// AddHeader masks a header's value if its name says that it is a secret.
func (s *Set) AddHeader(name, value string) {
	if !vocabulary.IsSecretVariable(name) {
		return
	}
	if _, credential, ok := strings.Cut(value, " "); ok && strings.HasSuffix(strings.ToLower(name), "authorization") {
		value = credential
	}
	s.Add(value)
}

// AddURL masks the password and the secret parameters of a URL.
func (s *Set) AddURL(text string) {
	u, err := url.Parse(text)
	if err != nil {
		return
	}
	password, _ := u.User.Password()
	s.Add(password)
	for name, values := range u.Query() {
		if vocabulary.IsSecretVariable(name) {
			s.Add(values[0])
		}
	}
}

// AddKey masks a key, which Scan then reports by its ref.
func (s *Set) AddKey(value string, ref int) {
	s.adding.Lock()
	defer s.adding.Unlock()
	if len(value) < MinLength || s.known[form{value, ref}] {
		return
	}
	if s.known == nil {
		s.known = map[form]bool{}
	}
	s.known[form{value, ref}] = true
	forms := slices.Clone(s.load())
	for _, text := range encodings(value) {
		forms = append(forms, form{text, ref})
	}
	slices.SortStableFunc(forms, func(a, b form) int { return cmp.Compare(len(b.text), len(a.text)) })
	s.forms.Store(&forms)
}

func (s *Set) load() []form {
	if forms := s.forms.Load(); forms != nil {
		return *forms
	}
	return nil
}

// Scan masks every secret in text and returns the refs of the keys among them.
func (s *Set) Scan(text string) (masked string, keys []int) {
	masked, keys = s.scan(text, nil)
	if !strings.Contains(masked, `\u00`) && !strings.Contains(masked, `\\/`) && !strings.Contains(masked, "%") {
		return masked, keys
	}
	// Each encoder escapes other characters, such as Gson the = that pads a key.
	plain := escape.ReplaceAllStringFunc(masked, unescape)
	if again, all := s.scan(plain, keys); again != plain {
		return again, all
	}
	return masked, keys
}

var escape = regexp.MustCompile(`(\\+u00|%)[2-7][[:xdigit:]]|\\+/`)

// unescape leaves alone what JSON cannot hold unescaped.
func unescape(sequence string) string {
	b, err := hex.DecodeString(sequence[len(sequence)-2:])
	switch {
	case err != nil:
		return "/"
	case b[0] == '"' || b[0] == '\\':
		return sequence
	}
	return string(b)
}

func (s *Set) scan(text string, known []int) (masked string, keys []int) {
	masked, keys = text, known
	for _, f := range s.load() {
		if !strings.Contains(text, f.text) {
			continue
		}
		masked = strings.ReplaceAll(masked, f.text, Mask)
		if f.key != 0 && !slices.Contains(keys, f.key) {
			keys = append(keys, f.key)
		}
	}
	return s.parts.mask(masked, keys)
}

// Mask returns text with every secret masked.
func (s *Set) Mask(text string) string {
	masked, _ := s.Scan(text)
	return masked
}

// Longest is the length of the longest form, which is how much a reader of a
// stream must keep so as not to miss a secret that spans two reads.
func (s *Set) Longest() int {
	if forms := s.load(); len(forms) > 0 {
		return len(forms[0].text)
	}
	return 0
}

func encodings(value string) []string {
	quoted, _ := json.Marshal(value) // a string always marshals
	escaped := string(quoted[1 : len(quoted)-1])
	// Most encoders leave alone the three characters that Go's escapes for HTML.
	plain := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(escaped)
	digits := hex.EncodeToString([]byte(value))
	forms := []string{
		value, escaped, plain, strings.ReplaceAll(plain, "/", `\/`),
		url.QueryEscape(value), url.PathEscape(value), digits, strings.ToUpper(digits),
	}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		// Inside longer base64 the value starts at one of three offsets. The
		// characters at both ends also depend on its neighbours and are left out.
		for offset := range 3 {
			text := encoding.EncodeToString([]byte(strings.Repeat("\x00", offset) + value))
			forms = append(forms, text[(offset*8+5)/6:(offset+len(value))*8/6])
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}
