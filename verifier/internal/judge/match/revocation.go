package match

import (
	"math"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Grace says where a refused call stands in its key's grace period.
type Grace uint8

// The zero value is that of any other call.
const (
	// FirstRefusal began within the grace period, before any refusal had ended.
	FirstRefusal Grace = iota + 1
	// WithinGrace began within it, after a refusal.
	WithinGrace
	AfterGrace
)

// MayHaveBegun is how many rows of work a refused call may have left before its key stopped working.
// A tool that makes three requests may have the first two let in.
func (w *Work) MayHaveBegun() int {
	switch {
	case w.Grace != FirstRefusal && w.Grace != WithinGrace || w.Call.Handshake:
		return 0
	case w.Should.Usual.Open:
		return math.MaxInt32
	}
	return max(0, w.Should.Usual.Min-1)
}

// addRevocations lists them, and places each refusal that a key's first revocation may have caused.
func (m *Result) addRevocations() {
	m.refusedAt = map[*history.Key]time.Duration{}
	for _, r := range m.History.Revocations {
		w := new(m.newWork(r.Step, r.Key, r.Start, r.End.Add(m.Audit.Settle)))
		if w.Revocation = r; m.Audit.Refusals && !r.Disabled && r.Way == "" {
			w.Should = outcome.Rows{Least: 1, ForRefusal: true}
		}
		if !slices.ContainsFunc(m.Revocations, func(earlier *Work) bool { return earlier.Key == w.Key }) {
			m.placeRefusals(w)
		}
		m.Revocations = append(m.Revocations, w)
	}
}

func (m *Result) placeRefusals(revocation *Work) {
	graceEnd, firstEnd := m.Since(revocation.Revocation.End)+m.History.Run.Grace, time.Duration(math.MaxInt64)
	for _, at := range *timelineOf(m.callsOf, revocation.Key) {
		w := at.value
		if w.Ending != outcome.Refused || !w.Call.End.After(revocation.Revocation.Start) {
			continue
		}
		switch {
		case at.From >= graceEnd:
			w.Grace = AfterGrace
		case at.From >= firstEnd:
			w.Grace = WithinGrace
		default:
			w.Grace = FirstRefusal
		}
		if _, seen := m.refusedAt[w.Key]; !seen && at.From > revocation.Window.From {
			m.refusedAt[w.Key] = at.From
		}
		firstEnd = min(firstEnd, m.Since(w.Call.End))
	}
}

var (
	endingVerb = regexp.MustCompile(`(?i)revo[kc]|delet|remov|disabl|destroy|deactiv|invalidat|吊销|撤销|删除|禁用|停用|作废`)
	aboutAKey  = regexp.MustCompile(`(?i)key|token|credential|agent|密钥|令牌|^revoked? ?$`)
	otherVerb  = regexp.MustCompile(`(?i)(^|[^a-z])(view|list|get|read|show|fetch|search|creat|issu|generat|us(e|ed|age)\b)|(?-i:View|List|Get|Read|Creat)|查看|查询|创建|签发`)
)

// recordsRevocation reports whether the row may be the record of the revocation, and whether it surely is.
// A row that names the key does not say that it was revoked: an administrator may have looked at it.
func (m *Result) recordsRevocation(w *Work, r *Row) (may, sure bool) {
	ends := endingVerb.MatchString(r.Action)
	mentionsAKey := slices.ContainsFunc(m.History.Keys, func(k *history.Key) bool { return auditrow.Mentions(m.Audit, r.Row, k) })
	switch {
	case r.Look.Failure || !ends && otherVerb.MatchString(r.Action):
		return false, false
	case strings.Contains(r.Marker, w.Revocation.ID):
		return auditrow.Mentions(m.Audit, r.Row, w.Key) || !mentionsAKey, true
	case auditrow.Mentions(m.Audit, r.Row, w.Key):
		// An action such as key.update will do if the row of the key's issue, which mentions it too, is another.
		afterIssue := w.Key.Issued && !slices.ContainsFunc(m.SetUps, func(s *Work) bool {
			return s.Phase.Kind == history.PhaseIssue && s.Key == w.Key && s.Window.Overlaps(r.Arrival)
		})
		unlikeIssue := slices.ContainsFunc(m.Rows[:r.Index], func(o *Row) bool { return o.Look != r.Look && auditrow.Mentions(m.Audit, o.Row, w.Key) })
		return !r.Look.OfCalls || r.Action == "", !r.Look.OfCalls && (ends || endingVerb.MatchString(r.Metadata) || afterIssue || w.Key.Issued && unlikeIssue)
	}
	may = strings.Contains(strings.ToLower(r.Action), "revok") && !mentionsAKey
	return may, may && m.Audit.Refusals && !r.Look.OfOthers && aboutAKey.MatchString(r.Action+" "+r.Resource)
}

// MatchRevocations gives each revocation the row that records it, from those that no call has.
func (m *Result) MatchRevocations() {
	for _, w := range m.Revocations {
		var found, possible *Row
		for _, r := range m.Rows[sort.Search(len(m.Rows), func(i int) bool { return m.Rows[i].Arrival.To >= w.Window.From }):] {
			if r.Work != nil || !r.Arrival.Overlaps(w.Window) {
				continue
			}
			if may, sure := m.recordsRevocation(w, r); may && sure {
				found = r
				break
			} else if may {
				possible = r
			}
		}
		switch {
		case found != nil:
			w.Give(found)
		case w.Should.Least == 0 || !w.Settled:
		case possible != nil:
			w.Give(possible)
			m.Doubts = append(m.Doubts, Doubt{Borrowed, w, possible})
		default:
			w.Lacks = 1
		}
	}
}
