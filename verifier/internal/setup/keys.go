package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file tries the user's lines for issuing and revoking a key. They are run as they are, and kept out of the suite.

// The variables that hold the two lines.
const issueVariable, revokeVariable = "MCPVERIFY_ISSUE", "MCPVERIFY_REVOKE"

// placeholders are what a line may have in braces, with what each stands for. The first two are for revoking only.
var placeholders = [][2]string{
	{"id", "${identity.key_id}"}, {"key", "${identity.key}"}, {"owner", "${identity.owner.id}"}, {"email", "${identity.owner.email}"}, {"unique", "${call.id}"},
}

// Check reports what is wrong with the two lines and the second person, before anything is run.
func (r Request) Check() error {
	has := func(name string) bool { return action.HasPlaceholder(r.Issue+" "+r.Revoke, name) }
	switch {
	case r.Revoke != "" && !action.HasPlaceholder(r.Revoke, "id") && !action.HasPlaceholder(r.Revoke, "key"):
		return errors.New("--revoke has neither {id} nor {key}, so it might revoke somebody's real key. Write {id} where the key's id goes, or {key} for the key itself")
	case has("owner") && r.OwnerID == "", has("email") && r.OwnerEmail == "":
		return errors.New("{owner} and {email} stand for the id and the address that --owner gives, and it lacks one of them")
	case r.Second.Key != "" && !r.Second.isGiven():
		return errors.New("--second-key needs --second-owner, to say whose it is")
	case r.Second.isGiven() && r.Second.Key == "" && !r.issuesForAnybody():
		return errors.New("--second-owner needs --second-key, or an --issue with {owner} or {email} in it")
	}
	return nil
}

// shellAction writes the action that runs the line in a variable.
func (s *survey) shellAction(variable string, known [][2]string) string {
	var with []string
	for _, placeholder := range known {
		if action.HasPlaceholder(s.private[variable], placeholder[0]) {
			with = append(with, placeholder[0]+": "+quoted(placeholder[1]))
		}
	}
	if with == nil {
		return fmt.Sprintf(`shell: {line: "${env.%s}"}`, variable)
	}
	return fmt.Sprintf(`shell: {line: "${env.%s}", with: {%s}}`, variable, strings.Join(with, ", "))
}

// keyActions returns the actions for the two lines.
func (s *survey) keyActions() (issue, revoke string) {
	s.private = map[string]string{issueVariable: s.Issue, revokeVariable: s.Revoke}
	return s.shellAction(issueVariable, placeholders[2:]), s.shellAction(revokeVariable, placeholders)
}

// issuesForAnybody reports whether the line for issuing is told for whom.
func (r Request) issuesForAnybody() bool {
	return action.HasPlaceholder(r.Issue, "owner") || action.HasPlaceholder(r.Issue, "email")
}

// perform runs an action for a key.
func (s *survey) perform(ctx context.Context, body string, key string, id any) (action.Result, error) {
	env := maps.Clone(s.Env)
	maps.Copy(env, s.private)
	spec, err := suite.Parse("action", []byte("version: 1\nidentities: {me: {key: k, key_id: k, owner: {id: 1, email: e}}}\nscenarios: [{name: s, steps: [{as: me, "+body+"}]}]"), env)
	if err != nil {
		return action.Result{}, err
	}
	identity := map[string]any{"key": key, "key_id": id, "owner": map[string]any{"id": s.OwnerID, "email": s.OwnerEmail}}
	scope := (*expr.Scope)(nil).With("env", env).With("identity", identity).With("call", map[string]any{"id": auditrow.NewID(auditrow.NewPrefix())})
	runner := &action.Runner{Dir: s.Dir, Env: s.Env, Secrets: &s.secrets}
	result, err := runner.Run(ctx, &spec.Scenarios[0].Steps[0].Action, scope, timeout, action.Issuing)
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

// namesOf says where a reply has values, and gives none of them.
func namesOf(leaves []leaf) string {
	var names []string
	for _, l := range leaves {
		names = append(names, l.expression)
	}
	return printable.Cap(cmp.Or(strings.Join(names, ", "), "no value"), 300)
}

// leavesOf lists a reply's texts and numbers. A reply in plain text has its words.
func leavesOf(expression string, value any) (leaves []leaf) {
	switch v := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			leaves = append(leaves, leavesOf(member(expression, name), v[name])...)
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
	if s.keyName == "" || s.working == nil {
		return errors.New("--issue needs a variable or a header that gives the server its key, and none was found")
	}
	issue, revoke := s.keyActions()
	lasting := context.WithoutCancel(ctx) // a key that has been issued must be revoked
	reply, err := s.perform(lasting, issue, "", nil)
	if err != nil {
		return fmt.Errorf("--issue failed: %w", err)
	}
	leaves := leavesOf("data", reply.Data)
	key, mcp := s.findIssuedKey(lasting, leaves)
	var records []record
	if mcp != nil {
		defer s.closing.Go(mcp.Close)
	}
	if mcp != nil && found != nil {
		t, _ := s.call(lasting, mcp, w, *s.working) // without records, the key's id is not mapped
		records = t.records[found.trail]
	}
	logged := s.loggedKeyID(records, leaves)
	second, err := s.issueSecond(lasting, key)
	if err != nil {
		return err
	}
	id := s.findID(leaves, key, logged, second)
	if s.keyIDPath == "" && id.value != nil && found != nil && found.mapper.findKeyIDByValue(records, expr.Text(id.value)) {
		logged = expr.Text(id.value)
	}
	isRefused := func() bool { return mcp != nil && !s.tookKey(s.attempt(lasting, mcp, s.working)) }
	if err := s.revokeIssued(lasting, leaves, key, id, second, isRefused); err != nil {
		return err
	}
	if key.value == nil {
		return fmt.Errorf("no value in the reply of --issue works as a key in %s. The reply has %s. If a key has two parts, such as an id and a secret, "+
			"leave --issue and --revoke out, and add keys.issue to the suite with ${identity.key_id} for the id", s.keyName, namesOf(leaves))
	}
	s.watchRevokedKey(ctx, mcp)
	save := "key: " + quoted(key.expression)
	if id.value != nil {
		save += ", key_id: " + quoted(id.expression)
	}
	if id.value == nil || expr.Text(id.value) != logged {
		delete(s.columns, history.FieldKeyID) // the rows know a key by something that issuing does not give
		if logged != "" && logged == s.keyID {
			s.askAboutSharedKeyID(s.keyIDPath, logged)
		}
	}
	s.keys = fmt.Sprintf("  issue:\n    %s\n    save: {%s}   # measured\n  revoke:\n    %s\n", issue, save, revoke)
	return nil
}

// longestGrace is how long init waits for a revoked key to stop working.
const longestGrace = 15 * time.Second

// watchRevokedKey learns how the key is turned away, and after how long.
func (s *survey) watchRevokedKey(ctx context.Context, mcp *session.Session) {
	revoked := time.Now()
	reply := s.attempt(ctx, mcp, s.working)
	outlived := s.tookKey(reply)
	for s.tookKey(reply) && time.Since(revoked) < longestGrace && retry.Sleep(ctx, 500*time.Millisecond) {
		reply = s.attempt(ctx, mcp, s.working)
	}
	if s.tookKey(reply) || reply.Expired {
		return
	}
	if took := time.Since(revoked).Round(time.Second); outlived {
		s.confirm("A revoked key went on working for %s. If you accept that, add grace: %s under keys.", took, took+2*time.Second)
	}
	s.learnRefusal(reply)
}

// findIssuedKey returns the value that works as a key, and a session with it.
func (s *survey) findIssuedKey(ctx context.Context, leaves []leaf) (leaf, *session.Session) {
	candidates := slices.DeleteFunc(slices.Clone(leaves), func(l leaf) bool {
		text, _ := l.value.(string)
		return len(text) < 8 || strings.Contains(text, " ") || audit.IsTime(text)
	})
	rank := func(l leaf) int {
		return -len(expr.Text(l.value)) - 1000*truth.Count(vocabulary.IsSecretVariable(l.expression[strings.LastIndex(l.expression, ".")+1:]))
	}
	slices.SortStableFunc(candidates, func(a, b leaf) int { return rank(a) - rank(b) })
	for _, l := range candidates[:min(len(candidates), 5)] {
		mcp, _, failure := s.open(ctx, s.with(s.variables, s.keyName, expr.Text(l.value)))
		if failure != nil {
			continue
		}
		if s.tookKey(s.attempt(ctx, mcp, s.working)) {
			s.secrets.Add(expr.Text(l.value))
			return l, mcp
		}
		mcp.Close()
	}
	return leaf{}, nil
}

// loggedKeyID returns the id under which the records of an issued key know it, if that is in the reply or is the first key's.
func (s *survey) loggedKeyID(records []record, leaves []leaf) (logged string) {
	for _, r := range records {
		isInReply := slices.ContainsFunc(leaves, func(l leaf) bool { return expr.Text(l.value) == r[s.keyIDPath] })
		if s.keyIDPath != "" && (isInReply || logged == "" && r[s.keyIDPath] == s.keyID) {
			logged = r[s.keyIDPath]
		}
	}
	return logged
}
