package setup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/typed"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// On a system that we have never seen, much that looks like a fault is a decision. Init puts each such thing as a
// question, whose "yes" is a setting of the suite. Without that setting a run fails, and so does a "no".

// A question is something that init cannot know.
type question struct {
	text string
	// key is the setting that a yes makes, such as audit.unlogged. Entries are its value, or its items if it is a list or a mapping.
	key     string
	entries []string
	// rule is the one that a no breaks. With unseen, no run would find that by itself.
	rule   history.Rule
	unseen bool
	// after, if set, has to be answered with no before this is asked.
	after *question
	// meanwhile has the setting hold in the suite while the question is open.
	meanwhile bool
	answer    typed.Answer
	wasAsked  bool
}

// A shape is what kind of YAML a setting is.
type shape int

const (
	scalar shape = iota
	sequence
	mapping
)

func shapeOf(key string) shape {
	switch key {
	case "audit.unlogged", "audit.expect", "audit.side_effects", "explore.public", "waivers":
		return sequence
	case "audit.rows":
		return mapping
	}
	return scalar
}

// setting reads "audit.unlogged: [invalid]".
func (q *question) setting() string {
	value := strings.Join(q.entries, ", ")
	switch shapeOf(q.key) {
	case sequence:
		value = "[" + value + "]"
	case mapping:
		value = "{" + value + "}"
	}
	return q.key + ": " + value
}

func (q *question) isDue() bool { return q.after == nil || q.after.answer == typed.No }

func (q *question) isOpen() bool { return q.answer == typed.Neither && q.isDue() }

// raise adds a question, unless it has been raised before. It returns the one that stands.
func (s *survey) raise(q question) *question {
	q.text = printable.Line(s.secrets.Mask(q.text))
	for _, known := range s.questions {
		if known.setting() == q.setting() {
			return known
		}
	}
	s.questions = append(s.questions, &q)
	return &q
}

// askAll puts the new questions to the user, if there is one.
func (s *survey) askAll(ctx context.Context) error {
	for _, q := range s.questions {
		if s.Ask == nil || !q.isOpen() || q.wasAsked {
			continue
		}
		q.wasAsked = true
		reply, err := s.Ask(ctx, printable.Line(q.text+"  If so: "+q.setting()+"  [y, n, or Enter to leave it open]"), false)
		if err != nil {
			return err
		}
		q.answer = typed.YesOrNo(reply)
	}
	return nil
}

func (s *survey) openQuestions() []*question {
	return slices.DeleteFunc(slices.Clone(s.questions), func(q *question) bool { return !q.isOpen() })
}

// writeSetting writes a setting as far as it has been agreed to, and as comments what is still open. Otherwise is the
// value of a scalar that has not, and may be "". With the document's presume, open questions count as answered with yes.
func (s *survey) writeSetting(d *document, indent, key, otherwise string) {
	name := key[strings.LastIndex(key, ".")+1:]
	holds := func(q *question) bool { return q.answer == typed.Yes || q.isOpen() && (d.presume || q.meanwhile) }
	questions := slices.DeleteFunc(slices.Clone(s.questions), func(q *question) bool { return q.key != key || q.answer == typed.No || !q.isDue() })
	isSet, inner := slices.ContainsFunc(questions, holds), indent+"  "
	switch {
	case shapeOf(key) == scalar:
		if inner = indent; !isSet && otherwise != "" {
			d.line("%s%s: %s", indent, name, otherwise)
		} else if otherwise != "" && len(questions) > 0 && d.presume && questions[0].isOpen() && !questions[0].meanwhile {
			d.line("%s# %s: %s", indent, name, otherwise) // so that findings have the line numbers of the file
		}
	case isSet:
		d.line("%s%s:", indent, name)
	case len(questions) > 0:
		d.line("%s# %s:", indent, name)
	}
	for _, q := range questions {
		remark := "   # " + q.text + " Yes."
		if q.isOpen() {
			remark = fmt.Sprintf("   # QUESTION %d: %s", slices.Index(s.openQuestions(), q)+1, q.text)
		}
		if q.isOpen() && !holds(q) && otherwise != "" {
			remark += " If so, this replaces the line above."
		}
		for _, entry := range q.entries {
			if d.presume && q.isOpen() {
				entry = strings.Replace(entry, waiverReason, "only while the question about it is open", 1)
			}
			line := inner + entry
			if shapeOf(key) == scalar {
				line = inner + name + ": " + entry
			} else if shapeOf(key) == sequence {
				line = inner + "- " + entry
			}
			if !holds(q) {
				line = indent + "# " + line[len(indent):]
			}
			d.line("%s%s", line, remark)
			remark = ""
		}
	}
}
