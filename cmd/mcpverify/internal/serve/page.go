package serve

import (
	_ "embed"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/archive"
	"github.com/mcpverify/mcpverify/internal/printable"
)

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text": printable.Line,
		"when": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") },
		// An interrupted run has no report, and its result says why.
		"link": func(suite string, run archive.Run) string {
			if run.Interrupted {
				return "/api/suites/" + suite + "/runs/" + run.ID
			}
			return "/suites/" + suite + "/runs/" + run.ID + "/report.html"
		},
	}).Parse(pageSource))
})

// The page shows this many runs of a suite, however many are stored.
const (
	plotted = 90
	listed  = 10
)

type suiteView struct {
	*archive.Suite
	Running        bool
	Stored         int
	Strip, Recent  []archive.Run
	LastPass       archive.Run
	Failing, Fixed []archive.Check
	Plots          []plot
}

// A plot is a measurement over runs, as the points of a line in a box of 100 by 100.
type plot struct {
	Title, Points string
	Latest, Max   float64
}

func newPlot(title string, runs []archive.Run, value func(archive.Run) *float64) (p plot) {
	p.Title = title
	for _, run := range runs {
		if v := value(run); v != nil {
			p.Latest, p.Max = *v, max(p.Max, *v)
		}
	}
	var points []string
	for i, run := range runs {
		if v := value(run); v != nil {
			// Each run is a step as wide as its square in the strip above.
			for _, edge := range []int{i, i + 1} {
				points = append(points, fmt.Sprintf("%.1f,%.1f", 100*float64(edge)/float64(len(runs)), 100-100**v/max(p.Max, 1)))
			}
		}
	}
	p.Points = strings.Join(points, " ")
	return p
}

func (s *service) page(w http.ResponseWriter, _ *http.Request) {
	view := struct {
		Suites  []suiteView
		Next    time.Time
		Refresh bool
	}{}
	if s.schedule != nil {
		view.Next = s.schedule.Next(time.Now())
	}
	for _, suite := range s.archive.All() {
		runs, current := suite.Runs()
		v := suiteView{Suite: suite, Running: current != "", Stored: len(runs), Strip: runs[max(0, len(runs)-plotted):], LastPass: archive.LastPass(runs)}
		v.Recent = newestFirst(runs[max(0, len(runs)-listed):])
		v.Failing, v.Fixed = archive.Changes(runs)
		v.Plots = []plot{
			newPlot("Audit lag, p95", v.Strip, func(r archive.Run) *float64 { return r.LagMS }),
			newPlot("Revocation delay", v.Strip, func(r archive.Run) *float64 { return r.DelayMS }),
		}
		view.Suites, view.Refresh = append(view.Suites, v), view.Refresh || v.Running
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if err := pageTemplate().Execute(w, view); err != nil {
		s.archive.Log.Error("page not written", "error", err)
	}
}

func (s *service) startFromPage(w http.ResponseWriter, r *http.Request, suite *archive.Suite) {
	_, _, _ = s.archive.Start(s.life, suite) // either way, the page shows a run under way
	http.Redirect(w, r, "/", http.StatusSeeOther)
}
