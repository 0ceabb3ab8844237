package setup

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/textfile"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
)

var (
	assignment = regexp.MustCompile(`^((-{0,2}[A-Za-z_][\w.-]*)=)(.*)$`)
	headerLine = regexp.MustCompile(`^((?:--?[\w-]+=)?([A-Za-z][\w-]*):(?: *(?i:bearer|basic|token) | +|\b))([^/].*)$`)
	setting    = regexp.MustCompile(`^([0-9.:]{0,21}|true|false)$`)
)

// splitArgument takes an argument such as --token=X, PAT=X or "Authorization: Bearer X" apart.
// Lead is all that stands before the value.
func splitArgument(word string) (lead, name, value string) {
	if parts := headerLine.FindStringSubmatch(word); parts != nil && (strings.HasSuffix(parts[1], " ") || vocabulary.IsSecretVariable(parts[2])) {
		return parts[1], parts[2], parts[3]
	}
	if parts := assignment.FindStringSubmatch(word); parts != nil {
		return parts[1], parts[2], parts[3]
	}
	return "", "", word
}

// command writes a command as a YAML list. A value that may be a secret becomes a variable, whose
// name starts with the prefix. With takesKey, the first that surely is one becomes the identity's key.
func (s *survey) command(words []string, prefix string, takesKey bool) string {
	items := make([]string, len(words))
	for i := range words {
		items[i] = s.argument(words, i, prefix, takesKey)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (s *survey) argument(words []string, i int, prefix string, takesKey bool) string {
	word := words[i]
	lead, name, value := splitArgument(word)
	if lead == "" && i > 0 && strings.HasPrefix(words[i-1], "-") && !strings.Contains(words[i-1], "=") && !strings.HasPrefix(word, "--") {
		name = words[i-1]
	}
	_, err := os.Stat(textfile.Resolve(s.Here, value))
	isFile, isFlag := err == nil && value != "", lead == "" && strings.HasPrefix(word, "-") && len(word) < 40 && word == strings.ToLower(word)
	isSecret := !isFile && !isFlag && !setting.MatchString(value) && vocabulary.IsSecretVariable(name)
	switch {
	case i == 0 && !strings.ContainsAny(word, `/\`):
		return literal(word)
	case isSecret && takesKey:
		return quoted(inert(lead) + s.asKey(s.variable(value, prefix+"_"+variableName(name))))
	case isSecret:
		return quoted(inert(lead) + s.variable(value, prefix+"_"+variableName(name)))
	case s.secrets.Mask(value) == value && (i == 0 || isFile || isFlag || isHarmless(lead, value)):
		return literal(s.fromSuite(word))
	case strings.Contains(value, "://"):
		return quoted(inert(lead) + s.variable(value, prefix+"_URL"))
	default:
		// The name has a run mask it.
		return quoted(inert(lead) + s.variable(value, fmt.Sprint(prefix, "_SECRET_", i)))
	}
}

// isHarmless reports whether a value is plainly no secret. Any header or variable may be one, whatever it looks like.
func isHarmless(lead, value string) bool {
	switch {
	case strings.Contains(value, "://"):
		return !secret.MayHoldKey(value)
	case lead != "" && !strings.HasPrefix(lead, "-") || strings.HasSuffix(lead, " "):
		return setting.MatchString(value)
	}
	return secret.IsPlain(value) && !hasPassword.MatchString(value)
}

var hasPassword = regexp.MustCompile(`:[^/@\s]+@`)
