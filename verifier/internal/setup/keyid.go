package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// This file finds a key's id in the reply of --issue. Revoking by any other id could end somebody else's key.

var idName = regexp.MustCompile(`(?i)\.(id|uuid|(api_?)?(key|token)_?id)$`)

// A secondKey is the reply to issuing once more, by expression. It is nil if the system allows only one key, or one of each name.
type secondKey map[string]any

var errOldKey = errors.New("--issue gave a key that was there already, so nothing was revoked. Have it make a new key each time, or leave --issue and --revoke out")

// issueSecond issues another key, to hold the first against. Some systems hand out a person's one token, and revoking that would lock them out.
func (s *survey) issueSecond(ctx context.Context, key leaf) (secondKey, error) {
	value := expr.Text(key.value)
	given := slices.Concat(slices.Collect(maps.Values(s.Headers)), slices.Collect(maps.Values(s.Env)), s.Command, []string{s.URL, s.Second.Key})
	if key.value != nil && slices.ContainsFunc(given, func(text string) bool { return strings.Contains(text, value) }) {
		return nil, errOldKey
	}
	issue, _ := s.keyActions()
	var second secondKey
	if reply, err := s.perform(ctx, issue, "", nil); err == nil {
		second = secondKey{}
		for _, l := range leavesOf("data", reply.Data) {
			second[l.expression] = l.value
		}
		s.secrets.Add(expr.Text(second[key.expression]))
	}
	if key.value != nil && second[key.expression] == key.value {
		return nil, errOldKey
	}
	return second, nil
}

// findID returns the value that the key's rows have, which is logged. Failing that, it returns the one value that is named
// like an id and that the second key does not share, as it does its account's. It may return none.
func (s *survey) findID(leaves []leaf, key leaf, logged string, second secondKey) leaf {
	ids := slices.DeleteFunc(slices.Clone(leaves), func(l leaf) bool { return !idName.MatchString(l.expression) })
	isAnothers := func(l leaf) bool {
		if second == nil {
			return expr.Text(l.value) == s.OwnerID
		}
		return second[l.expression] == nil || second[l.expression] == l.value
	}
	for _, l := range slices.Concat(besideKey(ids, key), ids, leaves) {
		if logged != "" && expr.Text(l.value) == logged && l.expression != key.expression && !personIDName.MatchString(l.expression) && (second == nil || !isAnothers(l)) {
			return l
		}
	}
	if !isSpelledOut(leaves) {
		ids = slices.DeleteFunc(ids, isAnothers)
	}
	if len(ids) > 1 || second == nil {
		ids = besideKey(ids, key)
	}
	if len(ids) != 1 {
		return leaf{}
	}
	return ids[0]
}

// isSpelledOut reports whether a reply is just what init asks for where it finds no id, and so the user's word.
func isSpelledOut(leaves []leaf) bool {
	return len(leaves) == 2 && leaves[0].expression == "data.id" && leaves[1].expression == "data.key"
}

// lastMember matches the end of an expression such as data.key or data["令牌"].
var lastMember = regexp.MustCompile(`(\.\w+|\["([^"\\]|\\.)*"\]|\[\d+\])$`)

// besideKey returns the values that are in the same object as the key.
func besideKey(leaves []leaf, key leaf) []leaf {
	if key.value == nil {
		return leaves
	}
	object := func(l leaf) string { return lastMember.ReplaceAllString(l.expression, "") }
	return slices.DeleteFunc(slices.Clone(leaves), func(l leaf) bool { return object(l) != object(key) })
}

// revokeIssued revokes the one or two keys. IsRefused says whether the first is turned away.
func (s *survey) revokeIssued(ctx context.Context, leaves []leaf, key, id leaf, second secondKey, isRefused func() bool) error {
	_, revoke := s.keyActions()
	keys := "the key that --issue has just made"
	if second != nil {
		keys = "the two keys that --issue has just made"
	}
	// With an empty id, DELETE /keys/ might end every key.
	lacks := func(placeholder string, l leaf) bool {
		return action.HasPlaceholder(s.Revoke, placeholder) && (l.value == nil || second != nil && second[l.expression] == nil)
	}
	if lacks("id", id) || lacks("key", key) {
		return fmt.Errorf("the reply of --issue does not plainly have what --revoke needs, so %s must be revoked by hand. "+
			"The reply has %s. Have the line print the two as id and key, as with | jq '{id: .NAME, key: .NAME}'", keys, namesOf(leaves))
	}
	// Where a person has one key at a time, the second has taken the first one's place.
	isReplaced := second != nil && isRefused()
	var errs [2]error
	if second != nil {
		_, errs[0] = s.perform(ctx, revoke, expr.Text(second[key.expression]), cmp.Or[any](second[id.expression], ""))
	}
	if _, err := s.perform(ctx, revoke, expr.Text(key.value), cmp.Or[any](id.value, "")); !isReplaced {
		errs[1] = err
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return fmt.Errorf("--revoke failed, so %s must be revoked by hand: %w", keys, err)
	}
	return nil
}
