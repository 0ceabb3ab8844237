package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-shellwords"

	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file turns the user's commands for issuing and revoking a key into actions, and tries them.

// placeholder matches where a revoking command wants the key's id, or the key.
var placeholder = regexp.MustCompile(`\$\{identity\.(key_id|key)\}|\$\{?(KEY_ID|ID|KEY)\b\}?|[{<](key_id|id|key)[}>]`)

// Until a command has been written, these stand for the key's id and the key.
const idMark, keyMark = "mcpverify0id", "mcpverify0key"

var (
	someID = regexp.MustCompile(`^(\d+|[0-9a-fA-F-]{16,})$`)
	// shellSyntax matches what takes a shell to run.
	shellSyntax = regexp.MustCompile("[|;&<>`]|\\$\\(")
	inQuotes    = regexp.MustCompile(`'[^']*'|"[^"$]*"|"[^"(]*"`)
)

// action writes a command as the body of an action. A curl line becomes an http action, whose status is then checked.
func (s *survey) action(command, prefix string, revokes bool) (string, error) {
	if revokes {
		command = placeholder.ReplaceAllStringFunc(command, func(found string) string {
			return map[bool]string{true: idMark, false: keyMark}[strings.Contains(strings.ToLower(strings.ReplaceAll(found, "identity", "")), "id")]
		})
	}
	command = strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(command)
	marks := strings.NewReplacer(idMark, "${identity.key_id}", keyMark, "${identity.key}")
	named := strings.Contains(command, idMark) || strings.Contains(command, keyMark)
	if shellSyntax.MatchString(inQuotes.ReplaceAllString(command, "")) {
		if revokes && !named {
			return "", errNoPlaceholder
		}
		script := strings.NewReplacer("'"+idMark+"'", `"$1"`, "'"+keyMark+"'", `"$2"`, idMark, `$1`, keyMark, `$2`).Replace(command)
		if s.secrets.AddWord(script); s.secrets.Mask(script) != script || credentialInLine.MatchString(script) {
			script = s.variable(script, prefix+"_SECRET_COMMAND")
		} else {
			script = inert(script)
		}
		args := ""
		if revokes {
			given := func(mark string) string {
				return quoted(marks.Replace(map[bool]string{true: mark}[strings.Contains(command, mark)]))
			}
			args = ", sh, " + given(idMark) + ", " + given(keyMark)
		}
		return "exec: [sh, -c, " + quoted(script) + args + "]", nil
	}
	parser := shellwords.NewParser()
	parser.ParseEnv, parser.Getenv = true, func(name string) string { return s.Env[name] }
	words, err := parser.Parse(command)
	if err != nil || len(words) == 0 {
		return "", errors.New("it cannot be read as a command; check its quotes")
	}
	if text, isCurl := s.curl(words, prefix, revokes && !named); isCurl {
		if revokes && !strings.Contains(text, idMark) && !strings.Contains(text, keyMark) {
			return "", errNoPlaceholder
		}
		return marks.Replace(text), nil
	}
	if revokes && !named {
		if slices.ContainsFunc(words[1:], someID.MatchString) || words[0] == "curl" {
			return "", errNoPlaceholder // run as it is, it would revoke a real key
		}
		words = append(words, idMark)
	}
	items := make([]string, len(words))
	for i, word := range words {
		switch {
		case strings.Contains(word, idMark) || strings.Contains(word, keyMark):
			items[i] = quoted(marks.Replace(s.withoutSecrets(word)))
		case i > 0 && (word == s.OwnerID || word == s.OwnerEmail):
			items[i] = quoted(s.ownerIn(word))
		default:
			items[i] = s.argument(words, i, prefix, false)
		}
	}
	return "exec: [" + strings.Join(items, ", ") + "]", nil
}

var (
	errNoPlaceholder = errors.New("write {id} where the key's id goes, or {key} for the key itself")
	credentialInLine = regexp.MustCompile(`(?i)(bearer |basic |(token|key|secret|password|cookie)["']?[:=] ?["']?|-u )[^$\s"']{6}`)
)

// ownerIn returns the expression for a value that is the owner's id or email, so that the action serves any identity.
func (s *survey) ownerIn(value string) string {
	return map[bool]string{true: "${identity.owner.id}", false: "${identity.owner.email}"}[value == s.OwnerID]
}

// withoutSecrets writes a text with the caller's variables in place of the secrets in it.
func (s *survey) withoutSecrets(text string) string {
	text = inert(text)
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if value := s.Env[name]; vocabulary.IsSecretVariable(name) && identifier.MatchString(name) && len(value) >= secret.MinLength {
			text = strings.ReplaceAll(text, value, "${env."+name+"}")
		}
	}
	return text
}

// perform runs an action for a key.
func (s *survey) perform(ctx context.Context, body string, key string, id any, purpose action.Purpose) (action.Result, error) {
	env := maps.Clone(s.Env)
	maps.Copy(env, s.needed)
	spec, err := suite.Parse("action", []byte("version: 1\nidentities: {me: {key: k, key_id: k, owner: {id: 1, email: e}}}\nscenarios: [{name: s, steps: [{as: me, "+body+"}]}]"), env)
	if err != nil {
		return action.Result{}, err
	}
	identity := map[string]any{"key": key, "key_id": id, "owner": map[string]any{"id": expr.JSONOrText(s.ownerID()), "email": s.OwnerEmail}}
	runner := &action.Runner{Dir: s.Dir, Env: s.Env, Secrets: &s.secrets}
	result, err := runner.Run(ctx, &spec.Scenarios[0].Steps[0].Action, (*expr.Scope)(nil).With("env", env).With("identity", identity).With("call", map[string]any{"id": auditrow.NewID(auditrow.NewPrefix())}), timeout, purpose)
	if err == nil && result.Rejection != "" {
		err = errors.New(result.Rejection)
	}
	return result, err
}

// A leaf is a value in a reply, and the expression for it.
type leaf struct {
	expression string
	value      any
}

// leavesOf lists a reply's texts and numbers. A reply in plain text has its words.
func leavesOf(expression string, value any) (leaves []leaf) {
	switch v := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			leaves = append(leaves, leavesOf(expression+map[bool]string{true: "." + name, false: "[" + quoted(name) + "]"}[identifier.MatchString(name)], v[name])...)
		}
	case []any:
		for i, item := range v {
			leaves = append(leaves, leavesOf(fmt.Sprintf("%s[%d]", expression, i), item)...)
		}
	case string:
		if expression != "data" || !strings.ContainsAny(strings.TrimRight(v, "="), " \n\t=,") {
			return []leaf{{expression, v}}
		}
		spaced := "data"
		for _, mark := range []string{"\n", "\r", "\t", "=", ","} {
			if strings.Contains(v, mark) {
				spaced, v = fmt.Sprintf("%s.replace('%s', ' ')", spaced, strings.Trim(strconv.Quote(mark), `"`)), strings.ReplaceAll(v, mark, " ")
			}
		}
		for i, word := range strings.Split(v, " ") {
			if word != "" {
				leaves = append(leaves, leaf{fmt.Sprintf("%s.split(' ')[%d]", spaced, i), word})
			}
		}
	case int64, uint64:
		return []leaf{{expression, v}}
	}
	return leaves
}

// tryKeyActions issues a key, finds it and its id in the reply by trying them, and revokes it.
func (s *survey) tryKeyActions(ctx context.Context, w *watch, found *finding) error {
	if s.Issue == "" {
		return nil
	}
	issue, issueErr := s.action(s.Issue, "ISSUE", false)
	revoke, revokeErr := s.action(s.Revoke, "REVOKE", true)
	switch {
	case issueErr != nil:
		return fmt.Errorf("--issue: %w", issueErr)
	case revokeErr != nil:
		return fmt.Errorf("--revoke: %w", revokeErr)
	case s.keyName == "" || s.working == nil:
		return errors.New("--issue needs a variable or a header that gives the server its key, and none was found")
	}
	lasting := context.WithoutCancel(ctx) // a key that has been issued must be revoked
	reply, err := s.perform(lasting, issue, "", nil, action.Issuing)
	if err != nil {
		return fmt.Errorf("--issue failed: %w", err)
	}
	leaves := leavesOf("data", reply.Data)
	key, logged := s.findIssuedKey(lasting, leaves, w, found)
	id := findID(leaves, key, logged)
	// With an empty id, DELETE /keys/ might end every key.
	if id.value == nil && strings.Contains(revoke, "${identity.key_id}") || key.value == nil && strings.Contains(revoke, "${identity.key}") {
		return errors.New("the reply of --issue does not plainly have what --revoke needs, so the key that it has just made must be revoked by hand")
	}
	if _, err := s.perform(lasting, revoke, expr.Text(key.value), cmp.Or[any](id.value, ""), action.Ordinary); err != nil {
		return fmt.Errorf("--revoke failed, so the key that --issue has just made must be revoked by hand: %w", err)
	}
	if key.value == nil {
		return fmt.Errorf("no value in the reply of --issue works as a key; it has %d", len(leaves))
	}
	save := "key: " + quoted(key.expression)
	if id.value != nil {
		save += ", key_id: " + quoted(id.expression)
	}
	if id.value == nil || expr.Text(id.value) != logged {
		delete(s.columns, history.FieldKeyID) // the rows know a key by something that issuing does not give
		if logged != "" && logged == s.keyID {
			s.confirm("The rows of two keys have the same %s, %q.", strings.ReplaceAll(s.keyIDPath, separator, "."), logged)
		}
	}
	s.keys = fmt.Sprintf("  issue:\n    %s\n    save: {%s}   # measured\n  revoke:\n    %s\n", issue, save, revoke)
	return nil
}

// findIssuedKey returns the value that works as a key, and the id under which its rows know it.
func (s *survey) findIssuedKey(ctx context.Context, leaves []leaf, w *watch, found *finding) (key leaf, logged string) {
	candidates := slices.DeleteFunc(slices.Clone(leaves), func(l leaf) bool {
		text, _ := l.value.(string)
		return len(text) < 8 || strings.Contains(text, " ") || audit.IsTime(text)
	})
	rank := func(l leaf) int {
		return -len(expr.Text(l.value)) - 1000*boolInt(vocabulary.IsSecretVariable(l.expression[strings.LastIndex(l.expression, ".")+1:]))
	}
	slices.SortStableFunc(candidates, func(a, b leaf) int { return rank(a) - rank(b) })
	for _, l := range candidates[:min(len(candidates), 5)] {
		s.secrets.Add(expr.Text(l.value))
		if !s.attempt(ctx, s.with(s.variables, s.keyName, expr.Text(l.value)), s.working).OK {
			continue
		}
		t := *s.working
		if err := w.collect(ctx, &t, 500*time.Millisecond); err != nil || found == nil {
			return l, ""
		}
		for _, r := range t.records[found.trail] {
			isInReply := slices.ContainsFunc(leaves, func(l leaf) bool { return expr.Text(l.value) == r[s.keyIDPath] })
			if s.keyIDPath != "" && (isInReply || logged == "" && r[s.keyIDPath] == s.keyID) {
				logged = r[s.keyIDPath]
			}
		}
		return l, logged
	}
	return leaf{}, ""
}

var ownIDName = regexp.MustCompile(`(?i)\.(id|uuid|(api_?)?(key|token)_?id)$`)

// findID takes the value that the key's rows have, or else one that is plainly named its id. Revoking by any other could end somebody else's key.
func findID(leaves []leaf, key leaf, logged string) leaf {
	named := slices.DeleteFunc(slices.Clone(leaves), func(l leaf) bool {
		return !ownIDName.MatchString(l.expression) || personIDName.MatchString(l.expression) || strings.Contains(l.expression, "owner")
	})
	slices.SortStableFunc(named, func(a, b leaf) int { return strings.Count(a.expression, ".") - strings.Count(b.expression, ".") })
	for _, l := range slices.Concat(named, leaves) {
		if logged != "" && expr.Text(l.value) == logged && l.expression != key.expression && !personIDName.MatchString(l.expression) {
			return l
		}
	}
	return append(named, leaf{})[0]
}
