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

// IsName reports whether a value under this name is a secret, whatever it looks like.
func (s *Set) IsName(name string) bool {
	return slices.Contains(s.Declared, name) || vocabulary.EndsInSecret(name)
}

// mayBeName also holds for a name that only sounds like a secret's, such as authorization_status.
func (s *Set) mayBeName(name string) bool {
	return slices.Contains(s.Declared, name) || vocabulary.IsSecretArgument(name)
}

// isMentionedIn is a quick test that spares most texts the search for named secrets.
func (s *Set) isMentionedIn(text string) bool {
	return vocabulary.MentionsSecret(text) || strings.Contains(text, `\u`) || slices.ContainsFunc(s.Declared, func(name string) bool { return strings.Contains(text, name) })
}

// AddArguments masks the texts in a JSON value that stand under a secret's name. An ordinary word under
// a name that only sounds like one, as in authorization_status: approved, would be masked wherever it stood.
func (s *Set) AddArguments(value any) {
	switch v := value.(type) {
	case map[string]any:
		for name, item := range v {
			if text, isText := item.(string); isText && (s.IsName(name) || s.mayBeName(name) && !ordinaryWord.MatchString(text)) {
				s.Add(text)
			}
			s.AddArguments(item)
		}
	case []any:
		for _, item := range v {
			s.AddArguments(item)
		}
	}
}

// AddFields masks, from now on and wherever they stand, the values that a JSON text has under the names of secrets.
func (s *Set) AddFields(text string) {
	s.eachField(text, func(name, value string) {
		if s.mayBeName(name) && s.Mask(value) != Mask && s.learned.Add(1) <= mostLearned {
			s.Add(value)
		}
	})
}

// HoldsNamed reports whether a JSON text has a value under the name of a secret. It is much quicker than MaskNamed.
func (s *Set) HoldsNamed(text string) (found bool) {
	s.eachField(text, func(name, _ string) { found = found || s.mayBeName(name) })
	return found
}

// eachField visits the texts in a JSON value that are as long as secrets are.
func (s *Set) eachField(text string, visit func(name, value string)) {
	if !s.isMentionedIn(text) || !nesting.Valid(text) {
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
	named        = regexp.MustCompile(`((?:[\pL\w.-]|\\+u[[:xdigit:]]{4})+)(\\*["']?\s?[:：=]\s?)(?:(\\+")(?:[^"\\]|\\[^"\\])*|(")(?:[^"\\]|\\.)*|(')[^']*|((?i:bearer |basic )?)[^\s"',;&{}\[\]\\]+)`)
	ordinaryWord = regexp.MustCompile(`^([A-Z]?[a-z]*|[A-Z]{1,5})\.?$`)
	backslashes  = regexp.MustCompile(`\\+`)
	inChinese    = regexp.MustCompile(`^\p{Han}[^[:alnum:]]*$`)
	// asciiEnd finds pwd in 用户pwd, since Chinese has no spaces between words.
	asciiEnd   = regexp.MustCompile(`[\w.-]*$`)
	inUserinfo = regexp.MustCompile(`(://[^\s:/@"]*:)[^\s/@"]+@`)
)

// MaskNamed masks the values that a text has under the names of secrets, and the passwords in its URLs.
func (s *Set) MaskNamed(text string) string {
	text = inUserinfo.ReplaceAllString(text, "${1}"+Mask+"@")
	if !s.isMentionedIn(text) {
		return text
	}
	isSecret := func(name string) bool {
		return s.mayBeName(expandEscapes(name)) || name == strings.ToUpper(name) && vocabulary.IsSecretVariable(name)
	}
	return replaceNamed(text, isSecret, func(string) string { return Mask })
}

// expandEscapes reads a name as Python's and PHP's JSON write it, where 密码 is \u5bc6\u7801.
func expandEscapes(name string) string {
	return gjson.Parse(`"` + backslashes.ReplaceAllLiteralString(name, `\`) + `"`).Str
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
		isProse = isProse || at[13] >= 0 && !strings.Contains(text[at[4]:at[5]], "=") && inChinese.MatchString(text[value:at[1]])
		if !isSecret(name) && !isSecret(asciiEnd.FindString(name)) || isProse || slices.Contains([]string{"", "null", "true", "false"}, text[value:at[1]]) {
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
	s.eachField(text, func(name, value string) {
		if (slices.Contains(s.Declared, name) || vocabulary.IsSurelySecret(name)) && len(value) >= 12 && !strings.ContainsAny(value, " *•…") && !strings.Contains(strings.ToLower(value), "redacted") &&
			s.Mask(value) == value && s.learned.Add(1) <= mostLearned {
			s.AddKey(value, ref)
		}
	})
}
