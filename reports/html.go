package reports

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var (
	//go:embed report.html
	reportTemplate string
	//go:embed report.css
	reportStyle string
)

// Limits that keep the report small enough to mail.
const (
	screenshotBudget = 1 << 20
	mostSteps        = 60
	mostTrials       = 5
)

// HTML writes the sign-off as one page that needs no other file and no network.
// Files holds the run's screenshots, and may be nil.
func HTML(w io.Writer, r *history.Result, l Language, files fs.FS) error {
	budget := screenshotBudget
	page, err := template.New("report").Funcs(template.FuncMap{
		"say": l.say, "status": l.status, "verdict": l.verdict, "title": l.title,
		"text":       func(s string) string { return printable.Line(printable.Cap(s, 700)) },
		"itemStatus": itemStatus, "where": func(f history.Finding) string { return l.where(r, f) }, "name": func(name string) string { return l.name(r, name) },
		"causes": func(item history.ItemResult) []cause { return causes(r, item, l) }, "words": l.words, "ticks": ticks,
		"byVerdict": func(marks []history.Mark) []history.Mark { // what is faulty is drawn last, and so on top
			return slices.SortedStableFunc(slices.Values(marks), func(a, b history.Mark) int { return truth.Count(a.Faulty) - truth.Count(b.Faulty) })
		},
		"findingLink": findingLink, "proofLink": proofLink, "pair": func(f history.Finding) pair { return witnessPair(r, l, f) },
		"minus": func(a, b float64) float64 { return a - b },
		"inc":   func(n int) int { return n + 1 }, "millis": millis, "spread": spread,
		"itemNote":   func(item history.ItemResult) string { return itemNote(r, item, l) },
		"revocation": func(r history.RevocationResult) string { return revocationOutcome(r, l) + probed(r, l) },
		"clock":      func(t time.Time) string { return clock(r, t) }, "statement": func(a history.Attestation) string { return cmp.Or(l.Word(a.Message), a.Statement) },
		"percent": percent, "steps": notableSteps,
		"trials": func(t []history.Trial) []history.Trial { return t[:min(len(t), mostTrials)] },
		"most":   func(counts []int) float64 { return float64(slices.Max(counts)) },
		"float":  func(n int) float64 { return float64(n) },
		"screenshot": func(name string) template.URL {
			if files == nil {
				return ""
			}
			image, err := fs.ReadFile(files, name)
			if budget -= len(image); err != nil || budget < 0 {
				return ""
			}
			return template.URL("data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(image))
		},
	}).Parse(reportTemplate)
	if err != nil {
		return err
	}
	return page.Execute(w, newView(r, l))
}

// A view is a result with what the template cannot work out for itself.
type view struct {
	*history.Result
	Language, SignOffLine, TotalsLine, CoverageLine, Notice string

	Style              template.CSS
	Facts, Edits       []fact
	NotChecked, Left   []string
	Situations, Access matrix
	Shown              []history.Finding
	Hidden             int
	Promises           []strengthLine
	Loads              []history.StepResult
	Pairs              []proofView
	// Span is the timeline's length in seconds, and Longest the revocation plot's in milliseconds.
	Span, Longest float64
	// Shaded is set if the timeline has a period.
	Shaded bool
}

func newView(r *history.Result, l Language) view {
	v := view{
		Result: r, Language: "en", Style: template.CSS(reportStyle),
		SignOffLine: signOffLine(r, l), TotalsLine: totalsLine(r, l), CoverageLine: coverageLine(r, l),
		Facts: append(identification(r, l), troubles(r, l)...), NotChecked: append(neverSucceeded(r, l), notChecked(r, l)...), Promises: strengths(r, l), Loads: loads(r),
	}
	v.Left, v.Edits, v.Pairs = leftovers(r, l), changes(r, l), proofs(r, l)
	v.Situations, v.Access = matrices(r, l)
	if l == Chinese {
		v.Language = "zh-Hans"
	}
	if r.Run.Reference {
		v.Notice = l.say(referenceNotice)
	}
	v.Shown = shownFindings(r)
	v.Hidden = len(r.Findings) + len(r.Waived) - len(v.Shown)
	for _, timeline := range r.Timelines {
		for _, mark := range timeline.Marks {
			v.Span, v.Shaded = max(v.Span, mark.Seconds, mark.Until), v.Shaded || mark.Until > 0
		}
	}
	for _, revocation := range r.Revocations {
		v.Longest = max(v.Longest, revocation.DelayMS, revocation.GraceMS)
	}
	return v
}

func shownFindings(r *history.Result) []history.Finding {
	return slices.Concat(r.Findings[:min(len(r.Findings), mostFindings)], r.Waived[:min(len(r.Waived), mostFindings/4)])
}

// ticks returns round numbers of seconds for an axis.
func ticks(span float64) (list []float64) {
	step := math.Pow(10, math.Floor(math.Log10(max(span, 0.001)/2)))
	for _, factor := range []float64{2, 2.5} {
		if span/step > 7 {
			step *= factor
		}
	}
	for i := 0.0; i*step <= span; i++ {
		list = append(list, math.Round(i*step*1e4)/1e4)
	}
	return list
}

func percent(part, whole float64) string {
	if whole <= 0 {
		return "0%"
	}
	return strings.TrimSuffix(fmt.Sprintf("%.2f", 100*part/whole), ".00") + "%"
}

// notableSteps is all of a short scenario's steps, and of a long one's those with something to show.
func notableSteps(steps []history.StepResult) []history.StepResult {
	if len(steps) > mostSteps {
		steps = slices.DeleteFunc(slices.Clone(steps), func(s history.StepResult) bool {
			return (s.Status == history.StatusPassed || s.Status == history.StatusNotRun) && s.Attestation == nil && s.Trials == nil
		})
	}
	return steps[:min(len(steps), mostSteps)]
}
