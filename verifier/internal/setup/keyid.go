package setup

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// This file finds a key's id in the reply of --issue. Revoking by any other id could end somebody else's key.

var idName = regexp.MustCompile(`(?i)\.(id|uuid|(api_?)?(key|token)_?id)$`)

// findID returns the value that the key's rows have. Failing that, it returns the one value that is named like an id and
// is the key's own, or none. Logged is the id in the key's rows, if they have one.
func (s *survey) findID(ctx context.Context, leaves []leaf, key leaf, logged string) (id leaf, err error) {
	ids := slices.DeleteFunc(slices.Clone(leaves), func(l leaf) bool { return !idName.MatchString(l.expression) })
	for _, l := range slices.Concat(besideKey(ids, key), ids, leaves) {
		if logged != "" && expr.Text(l.value) == logged && l.expression != key.expression && !personIDName.MatchString(l.expression) {
			return l, nil
		}
	}
	if action.HasPlaceholder(s.Revoke, "id") && len(ids) > 0 && !isSpelledOut(leaves) {
		ids, err = s.thoseOfAKey(ctx, ids, key)
	} else {
		ids = besideKey(ids, key)
	}
	if len(ids) != 1 {
		return leaf{}, err
	}
	return ids[0], nil
}

// isSpelledOut reports whether a reply is just what unrevoked asks for, and so the user's word.
func isSpelledOut(leaves []leaf) bool {
	return len(leaves) == 2 && leaves[0].expression == "data.id" && leaves[1].expression == "data.key"
}

// besideKey returns the values that are in the same object as the key.
func besideKey(leaves []leaf, key leaf) []leaf {
	if key.value == nil {
		return leaves
	}
	object := func(l leaf) string { return l.expression[:max(0, strings.LastIndex(l.expression, "."))] }
	return slices.DeleteFunc(slices.Clone(leaves), func(l leaf) bool { return object(l) != object(key) })
}

// thoseOfAKey issues a second key, to drop the ids that it shares with the first, such as their account's. It revokes that key again.
func (s *survey) thoseOfAKey(ctx context.Context, ids []leaf, key leaf) ([]leaf, error) {
	issue, revoke := s.keyActions()
	reply, err := s.perform(ctx, issue, "", nil)
	if err != nil {
		isOwners := func(l leaf) bool { return expr.Text(l.value) == s.OwnerID }
		return slices.DeleteFunc(besideKey(ids, key), isOwners), nil //nolint:nilerr // a system may allow only one key, or one of each name
	}
	leaves, second := leavesOf("data", reply.Data), map[string]any{}
	for _, l := range leaves {
		second[l.expression] = l.value
	}
	s.secrets.Add(expr.Text(second[key.expression]))
	ids = slices.DeleteFunc(ids, func(l leaf) bool { return second[l.expression] == nil || second[l.expression] == l.value })
	if len(ids) > 1 {
		ids = besideKey(ids, key)
	}
	if len(ids) != 1 {
		return nil, unrevoked("the two keys that it has just made", leaves)
	}
	if _, err := s.perform(ctx, revoke, expr.Text(second[key.expression]), second[ids[0].expression]); err != nil {
		return nil, fmt.Errorf("--revoke failed, so the two keys that --issue has just made must be revoked by hand: %w", err)
	}
	return ids, nil
}

func unrevoked(keys string, reply []leaf) error {
	return fmt.Errorf("the reply of --issue does not plainly have what --revoke needs, so %s must be revoked by hand. "+
		"The reply has %s. Have the line print the two as id and key, as with | jq '{id: .NAME, key: .NAME}'", keys, namesOf(reply))
}
