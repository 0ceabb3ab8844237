package secret

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Some services put the key in the URL's path, as in /mcp/s/KEY, and a command line may hold one anywhere.
// No name gives those away, so this file goes by what a word looks like.

var (
	routeWord = regexp.MustCompile(`^(?i)(|v\d+(\.\d+)?|.{1,5}|(mcp[-_])?(servers?|messages?|stream(able)?([-_]?http)?|jsonrpc|gateway|endpoint|public|connect|agents?))$`)
	plainPart = regexp.MustCompile(`^([A-Z]?[a-z]{1,14}[0-9]{0,2}|[A-Z]{1,8}|v?[0-9]{1,5})$`)
	keyPart   = regexp.MustCompile(`(?i)^([sprw]k|pat|gh[pousr]|glpat|xox.)$|key|token|secret|passw`)
)

// IsPlain reports whether a word is made of ordinary words and small numbers, as @scope/my-server@1.2 and 127.0.0.1:8080 are.
func IsPlain(word string) bool {
	for _, part := range strings.FieldsFunc(word, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if !plainPart.MatchString(part) || keyPart.MatchString(part) {
			return false
		}
	}
	return true
}

// isRandom reports whether a word is too long and too odd to be anything but a key or an id.
func isRandom(word string) bool {
	return len(word) >= 16 && !IsPlain(word) && !strings.ContainsAny(word, " \\{") && strings.ContainsAny(word, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
}

// MayHoldKey reports whether a server's URL has any part that is not plainly a host or a route.
func MayHoldKey(address string) bool {
	u, err := url.Parse(address)
	return err != nil || u.User != nil || u.RawQuery != "" || u.Fragment != "" ||
		slices.ContainsFunc(strings.Split(u.Path, "/"), func(segment string) bool { return !routeWord.MatchString(segment) })
}

// AddAddress is AddURL for the address of a server, whose path or query may hold a key under no name.
// Of an address that the user keeps out of the suite, every segment that is no usual route is masked.
func (s *Set) AddAddress(address string, private bool) {
	s.AddURL(address)
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return
	}
	parts := slices.Concat(slices.Concat(slices.Collect(maps.Values(u.Query()))...), strings.Split(u.Path, "/"))
	if _, hasPassword := u.User.Password(); !hasPassword {
		parts = append(parts, u.User.Username())
	}
	for _, part := range parts {
		if isRandom(part) {
			s.Add(part)
		}
	}
	for segment := range strings.SplitSeq(u.EscapedPath(), "/") {
		if private && !routeWord.MatchString(segment) && !isRandom(segment) {
			s.Add("/" + segment) // with its slash, or a word such as "tickets" would be masked everywhere
		}
	}
}

// AddWord masks an argument of a command if it looks like a key, or is a URL that holds one.
func (s *Set) AddWord(word string) {
	if strings.Contains(word, "://") {
		s.AddAddress(word, false)
	} else if isRandom(word) && !strings.ContainsAny(word, "/.") && !strings.HasPrefix(word, "-") {
		s.Add(word)
	}
}
