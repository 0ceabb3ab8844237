package setup

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/typed"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A Draft is a suite in the making. Its first run may add to it.
type Draft struct {
	s *survey
	// byHand has the first run end with the user revoking their own key. That can be done once, so it is not in the suite that stays.
	byHand bool
	// created is the text that the file was given.
	created string
}

// text is the suite, with the answers to open questions as comments.
func (d *Draft) text() string { return d.s.write(&document{}, false) }

// Needed has the variables that have to be set for the suite, with their values.
func (d *Draft) Needed() map[string]string { return d.s.needed }

// Revision is that of the protocol which the server has spoken.
func (d *Draft) Revision() string { return d.s.server.Protocol }

// A Question is open. Setting is what a yes would put into the suite.
type Question struct{ Text, Setting string }

// Questions returns those that are open.
func (d *Draft) Questions() (open []Question) {
	for _, q := range d.s.openQuestions() {
		open = append(open, Question{q.text, q.setting()})
	}
	return open
}

// OfferRevocationByHand asks whether the first run should end with that, if it has no other way to prove one.
func (d *Draft) OfferRevocationByHand(ctx context.Context) error {
	if s := d.s; s.Ask == nil || s.keys != "" || s.key == "" || s.working == nil {
		return nil
	}
	reply, err := d.s.Ask(ctx, "Prove revocation by hand? At the end you revoke the key that you gave mcpverify, for good. [y/N]", false)
	d.byHand = typed.YesOrNo(reply) == typed.Yes
	return err
}

// Where rows are there as soon as a call is answered, the first run need not wait for them as long as a nightly one does.
const promptSettle, promptPatience = 500 * time.Millisecond, 2 * time.Second

// ForFirstRun returns the suite as if each open question had been answered with yes, so that none hides anything else.
func (d *Draft) ForFirstRun(path string) (*suite.Suite, error) {
	env := maps.Clone(d.s.Env)
	maps.Copy(env, d.s.needed)
	maps.Copy(env, d.s.private)
	spec, err := suite.ReadAs(path, []byte(d.text()), []byte(d.s.write(&document{presume: true}, d.byHand)), env)
	if err == nil && d.s.measured && d.s.settle < promptLag {
		spec.Audit.Settle, spec.Audit.Patience = promptSettle, promptPatience
	}
	if err == nil {
		spec.FewSessions = d.s.isSlowChild()
	}
	return spec, err
}

// Review makes questions of the first run's findings, and asks them. It returns the events with which the same history is to be judged.
func (d *Draft) Review(ctx context.Context, path string, h *history.History) (events []history.Event, err error) {
	s, amended := d.s, *h
	amend := func() error {
		spec, err := d.ForFirstRun(path)
		if err != nil {
			return err
		}
		amended.Run = *play.Amend(h.Run, spec)
		amended.Run.Public = spec.Scenarios[0].Steps[0].Explore.Public
		return nil
	}
	// An answer may uncover a finding that gave way to another.
	for err == nil && ctx.Err() == nil && s.measured && s.question(&amended) {
		if err = s.askAll(ctx); err == nil {
			err = amend()
		}
	}
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	if s.columns[history.FieldAction] != "" && s.measured && ctx.Err() == nil {
		s.actions = map[string][]string{}
		for tool, rows := range judge.RowsByTool(&amended) {
			if rows.Actions != nil {
				s.actions[tool] = rows.Actions
			}
		}
	}
	if s.keys != "" && s.measured && ctx.Err() == nil {
		s.tryRefusals(func() *history.Result {
			_ = amend() // if that fails, it does so again below
			return judge.Findings(&amended)
		})
	}
	if err := amend(); err != nil {
		return nil, err
	}
	amended.Run.ActionsWritten = len(s.actions) > 0
	for _, q := range s.questions {
		if q.isOpen() {
			amended.Run.Questions = append(amended.Run.Questions, q.text)
		} else if q.answer == typed.No && q.unseen {
			events = append(events, history.Event{Observation: &history.Observation{
				Rule: q.rule, Verdict: history.Fail, Detail: []message.Text{message.New("The answer to this was no: %s", strings.TrimSpace(q.text))},
			}})
		}
	}
	return append(events, history.Event{Amended: &amended.Run}), nil
}

// tryRefusals sets audit.refusals where refused keys and revocations are logged today, so that the suite notices if that stops.
// Judged judges the first run by the suite as it then stands.
func (s *survey) tryRefusals(judged func() *history.Result) {
	before := len(judged().Findings)
	s.logsRefusals = true
	result := judged()
	status := result.Rules[slices.IndexFunc(result.Rules, func(r history.RuleResult) bool { return r.Rule == history.UnloggedRefusal })].Status
	if s.logsRefusals = len(result.Findings) == before && status == history.StatusPassed; status != history.StatusInconclusive {
		return
	}
	s.confirm("Refused calls and revocations seem to leave rows, though not each could be matched. To notice if that stops, uncomment audit.refusals.")
	for _, f := range result.Findings {
		for _, w := range f.Witnesses {
			if f.Rule == history.UnloggedRefusal && w.Call == nil && len(w.Rows) == 1 {
				s.revoked = w.Rows[0].Action
			}
		}
	}
}

// CanRun reports whether a run of the suite as it stands could read the trail.
func (d *Draft) CanRun() bool { return !d.s.unreadable }
