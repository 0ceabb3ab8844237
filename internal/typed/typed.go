// Package typed reads what a person types, in a flag or as the answer to a question.
package typed

import "strings"

// Owner reads "1,me@example.test", or either part.
func Owner(text string) (id, email string) {
	for part := range strings.SplitSeq(text, ",") {
		if part = strings.TrimSpace(part); strings.Contains(part, "@") {
			email = part
		} else if part != "" {
			id = part
		}
	}
	return id, email
}

// An Answer is that to a question of yes or no.
type Answer int

// The answers.
const (
	Neither Answer = iota
	Yes
	No
)

// YesOrNo reads one, in English or Chinese.
func YesOrNo(text string) Answer {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "y", "yes", "是":
		return Yes
	case "n", "no", "否":
		return No
	}
	return Neither
}
