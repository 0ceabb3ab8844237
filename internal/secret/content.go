package secret

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
)

// mostLearned bounds the secrets that results may add to a set, each of which slows every later scan.
const mostLearned = 200

// AddFields masks, from now on and wherever they stand, the values that a JSON text has under the names of secrets.
func (s *Set) AddFields(text string) {
	eachField(text, func(name, value string) {
		if vocabulary.IsSecretArgument(name) && s.Mask(value) != Mask && s.learned.Add(1) <= mostLearned {
			s.Add(value)
		}
	})
}

// HoldsNamed reports whether a JSON text has a value under the name of a secret. It is much quicker than MaskNamed.
func HoldsNamed(text string) (found bool) {
	eachField(text, func(name, _ string) { found = found || vocabulary.IsSecretArgument(name) })
	return found
}

// eachField visits the texts in a JSON value that are as long as secrets are.
func eachField(text string, visit func(name, value string)) {
	if !vocabulary.MentionsSecret(text) || !nesting.Valid(text) {
		return
	}
	var walk func(name string, value gjson.Result)
	walk = func(name string, value gjson.Result) {
		if value.Type == gjson.String && len(value.Str) >= 8 && len(value.Str) <= 4096 {
			visit(name, value.Str)
		}
		if value.IsObject() || value.IsArray() {
			value.ForEach(func(key, inner gjson.Result) bool {
				walk(cmp.Or(key.Str, name), inner)
				return true
			})
		}
	}
	walk("", gjson.Parse(text))
}

var (
	// named finds "password": "…", the same inside a JSON string, PASSWORD=… and password: ….
	named        = regexp.MustCompile(`([\w.-]+)(\\*["']?\s?[:=]\s?)(?:(\\+")(?:[^"\\]|\\[^"\\])*|(")(?:[^"\\]|\\.)*|(')[^']*|((?i:bearer |basic )?)[^\s"',;&{}\[\]\\]+)`)
	ordinaryWord = regexp.MustCompile(`^([A-Z]?[a-z]*|[A-Z]{1,5})\.?$`)
	inUserinfo   = regexp.MustCompile(`(://[^\s:/@"]*:)[^\s/@"]+@`)
)

// MaskNamed masks the values that a text has under the names of secrets, and the passwords in its URLs.
func MaskNamed(text string) string {
	text = inUserinfo.ReplaceAllString(text, "${1}"+Mask+"@")
	if !vocabulary.MentionsSecret(text) {
		return text
	}
	isSecret := func(name string) bool {
		return vocabulary.IsSecretArgument(name) || name == strings.ToUpper(name) && vocabulary.IsSecretVariable(name)
	}
	return replaceNamed(text, isSecret, func(string) string { return Mask })
}

// replaceNamed replaces the values that a text has under some names.
func replaceNamed(text string, isSecret func(name string) bool, replace func(value string) string) string {
	var b strings.Builder
	for {
		at := named.FindStringSubmatchIndex(text)
		if at == nil {
			return b.String() + text
		}
		name, value := text[at[2]:at[3]], max(at[7], at[9], at[11], at[13])
		// "invalid token: expired" and "in the tool 'read_secret': API error" are sentences, and no settings.
		isProse := at[13] >= 0 && strings.HasSuffix(text[at[4]:at[5]], ": ") && strings.HasSuffix(strings.TrimSuffix(text[:at[0]], "'"), " ") && ordinaryWord.MatchString(text[value:at[1]])
		if !isSecret(name) || isProse || slices.Contains([]string{"", "null", "true", "false"}, text[value:at[1]]) {
			b.WriteString(text[:value]) // the value may hold settings of its own
			text = text[value:]
			continue
		}
		b.WriteString(text[:value] + replace(text[value:at[1]]))
		text = text[at[1]:]
	}
}

// WatchFields is AddFields for the values that surely are secrets. Scan then reports them under the ref.
func (s *Set) WatchFields(text string, ref int) {
	eachField(text, func(name, value string) {
		if vocabulary.SurelySecret.MatchString(name) && len(value) >= 12 && !strings.ContainsAny(value, " *•…") && !strings.Contains(strings.ToLower(value), "redacted") &&
			s.Mask(value) == value && s.learned.Add(1) <= mostLearned {
			s.AddKey(value, ref)
		}
	})
}
