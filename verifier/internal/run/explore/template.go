package explore

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"

	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A resourceTemplate is a URI template as servers write them. They take more than RFC 6570 does, such as
// tickets://{编号} and notes://my notes/{user-id}, so only the expressions go to the library, with their names percent-encoded.
type resourceTemplate string

var (
	expression = regexp.MustCompile(`\{[^{}]+\}`)
	// variable matches a name within an expression. A number is none: in {id:3} it is a length.
	variable = regexp.MustCompile(`[\pL_][\pL\pN_.-]*`)
	// schemeAndHost matches the start of any text, valid URL or not.
	schemeAndHost = regexp.MustCompile(`^([^:/?#]*)(://[^/?#]*)?`)
)

func (t resourceTemplate) variables() (names []string) {
	for _, e := range expression.FindAllString(string(t), -1) {
		for _, name := range variable.FindAllString(e, -1) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// expand fills in the variables that have a value.
func (t resourceTemplate) expand(args map[string]any) string {
	encode := func(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "-", "%2D") }
	values := uritemplate.Values{}
	for name, value := range args {
		values.Set(encode(name), uritemplate.String(expr.Text(value)))
	}
	return expression.ReplaceAllStringFunc(string(t), func(e string) string {
		strict, err := uritemplate.New(variable.ReplaceAllStringFunc(strings.ReplaceAll(e, " ", ""), encode))
		if err != nil {
			return e // it names no variable, as in {*}
		}
		text, _ := strict.Expand(values) // texts always expand
		return strings.ReplaceAll(text, "%2D", "-")
	})
}

// networkSchemes are those of the URL Standard whose hosts are reached over a network. In
// any other scheme, as in weather://{city}, it is the server that says what the first part means.
var networkSchemes = []string{"http", "https", "ws", "wss", "ftp"}

// mayNameAHost reports whether the values that are not given could decide which host the server turns to.
func (t resourceTemplate) mayNameAHost(given map[string]any) bool {
	origin := func(madeUp string) (scheme, host string) {
		args := map[string]any{}
		for _, name := range t.variables() {
			if args[name] = given[name]; given[name] == nil {
				args[name] = madeUp
			}
		}
		parts := schemeAndHost.FindStringSubmatch(t.expand(args))
		return strings.ToLower(parts[1]), parts[2]
	}
	scheme, host := origin("1")
	otherScheme, otherHost := origin("2")
	return scheme != otherScheme || host != otherHost && slices.Contains(networkSchemes, scheme)
}
