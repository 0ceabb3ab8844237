package setup

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// This file turns a pasted curl line into an http action.

// curl writes a curl line as an http action, if it has only the usual options. With replaceID, an id at the URL's end is that of some other key.
func (s *survey) curl(words []string, prefix string, replaceID bool) (action string, ok bool) {
	flags := pflag.NewFlagSet("curl", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	method, headers, user, cookie := flags.StringP("request", "X", "", ""), flags.StringArrayP("header", "H", nil, ""), flags.StringP("user", "u", "", ""), flags.StringP("cookie", "b", "", "")
	var body, address string
	flags.StringVarP(&body, "data", "d", "", "")
	flags.StringVar(&address, "url", "", "")
	for _, name := range []string{"data-raw", "data-binary", "json"} {
		flags.StringVar(&body, name, "", "")
	}
	for name, letter := range map[string]string{"silent": "s", "show-error": "S", "fail": "f", "location": "L", "compressed": "", "fail-with-body": ""} {
		flags.BoolP(name, letter, false, "")
	}
	if filepath.Base(words[0]) != "curl" || flags.Parse(words[1:]) != nil || flags.NArg()+boolInt(address != "") != 1 || strings.HasPrefix(body, "@") {
		return "", false
	}
	if address = cmp.Or(address, flags.Arg(0)); !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parts := strings.Split(address, "/")
	if end := len(parts) - 1; replaceID && end > 2 && (parts[end] == "" || someID.MatchString(parts[end])) {
		parts[end] = idMark
	}
	s.secrets.AddAddress(address, false)
	for i, part := range parts {
		if parts[i] = s.withoutSecrets(part); i > 3 && part != "" && (part == s.OwnerID || part == s.OwnerEmail) && strings.Contains(parts[i-1], "user") {
			parts[i] = s.ownerIn(part)
		} else if s.secrets.Mask(parts[i]) != parts[i] && !strings.Contains(part, idMark) && !strings.Contains(part, keyMark) {
			parts[i] = s.variable(part, fmt.Sprint(prefix, "_SECRET_", i))
		}
	}
	if *cookie != "" {
		*headers = append(*headers, "Cookie: "+*cookie)
	}
	var written []string
	if *user != "" {
		written = append(written, "Authorization: "+quoted("Basic ${base64.encode(bytes("+s.login(*user)+"))}"))
	}
	isJSON := nesting.Valid(strings.NewReplacer(idMark, "1").Replace(body))
	if body != "" && !isJSON && !strings.Contains(strings.ToLower(strings.Join(*headers, "")), "content-type") {
		written = append(written, "Content-Type: application/x-www-form-urlencoded")
	}
	for _, header := range *headers {
		lead, name, value := splitArgument(header)
		if name == "" {
			name, value, _ = strings.Cut(header, ":")
			lead = name + ":"
		}
		expression := s.withoutSecrets(value)
		if !strings.Contains(value, keyMark) && (vocabulary.IsSecretVariable(name) || !strings.EqualFold(name, "Content-Type") && !strings.HasPrefix(strings.ToLower(name), "accept") && !secret.IsPlain(value)) {
			expression = s.variable(value, "ADMIN_SECRET_"+variableName(name))
		}
		written = append(written, literal(name)+": "+quoted(strings.TrimLeft(lead[len(name):], ": ")+expression))
	}
	action = fmt.Sprintf("http: {method: %s, url: %s, headers: {%s}", literal(cmp.Or(*method, map[bool]string{true: "POST", false: "GET"}[body != ""])), quoted(strings.Join(parts, "/")), strings.Join(written, ", "))
	if body != "" {
		action += ", body: " + s.body(body, isJSON, prefix, !strings.Contains(address+body, "mcpverify0"))
	}
	return action + "}", true
}

// login writes curl's user:password as an expression.
func (s *survey) login(pair string) string {
	inner := func(expression string) string { return strings.TrimSuffix(strings.TrimPrefix(expression, "${"), "}") }
	if user, password, _ := strings.Cut(pair, ":"); password != "" && plainValue.MatchString(strings.ReplaceAll(user, "@", "")) && secret.IsPlain(user) {
		return "'" + user + ":' + " + inner(s.variable(password, "ADMIN_PASSWORD"))
	}
	return inner(s.variable(pair, "ADMIN_USER_AND_PASSWORD"))
}

// keyLabel matches the field in which a new key gets its name. Many systems turn down a name that is in use.
var keyLabel = regexp.MustCompile(`(?i)^((api_?)?(key|token)_?)?(name|label|alias|title)$`)

// body writes a request's body, with the owner and any secret as expressions.
func (s *survey) body(text string, isJSON bool, prefix string, issues bool) string {
	if !isJSON {
		if credentialInLine.MatchString(text) && !strings.Contains(text, "mcpverify0") {
			return quoted(s.variable(text, prefix+"_SECRET_BODY"))
		}
		return quoted(s.withoutSecrets(text))
	}
	var rewrite func(name string, value any) any
	rewrite = func(name string, value any) any {
		object, isObject := value.(map[string]any)
		for inner := range object {
			object[inner] = rewrite(inner, object[inner])
		}
		switch text, isText := value.(string); {
		case isObject || value == nil || isText && strings.Contains(text, "mcpverify0"):
		case whoName.MatchString(name) && (expr.Text(value) == s.OwnerID || expr.Text(value) == s.OwnerEmail):
			if _, err := strconv.Atoi(text); err == nil {
				return "${string(identity.owner.id)}"
			}
			return s.ownerIn(expr.Text(value))
		case isText && vocabulary.IsSecretArgument(name):
			return s.variable(text, prefix+"_"+variableName(name))
		case isText && issues && keyLabel.MatchString(name) && text != s.OwnerID && text != s.OwnerEmail:
			return s.withoutSecrets(text) + "-${call.id}"
		case isText:
			return s.withoutSecrets(text)
		}
		return value
	}
	return expr.JSON(rewrite("", expr.JSONOrText(regexp.MustCompile(`:\s*`+idMark).ReplaceAllString(text, `:"`+idMark+`"`))))
}
