package serve

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/archive"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier/history"
)

//go:embed page.html
var pageSource string

// refresh replaces the page's content when it has changed, and keeps the focus where it was.
const refresh = `setInterval(async () => {
  const reply = await fetch(location.origin + location.pathname, {signal: AbortSignal.timeout(5000)}).catch(() => null);
  document.getElementById('offline').hidden = !!reply?.ok;
  if (!reply?.ok) return;
  const main = document.querySelector('main'), focused = document.activeElement.id;
  const fresh = new DOMParser().parseFromString(await reply.text(), 'text/html').querySelector('main');
  if (fresh.innerHTML === main.innerHTML) return;
  main.replaceWith(fresh);
  document.getElementById(focused)?.focus({preventScroll: true});
}, 2000)`

var refreshHash = sync.OnceValue(func() string {
	sum := sha256.Sum256([]byte(refresh))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
})

// Links are relative, so that they work under any prefix.
var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text": printable.Line, "join": strings.Join,
		"when":    func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"reason":  func(f history.Finding) string { return printable.Cap(reports.Reason(f), 400) },
		"few":     func(list []history.Finding) []history.Finding { return list[:min(len(list), 5)] },
		"refresh": func() template.JS { return refresh },
		"link": func(v suiteView, run archive.Run) string {
			return v.Root + "suites/" + url.PathEscape(v.Name) + "/runs/" + run.ID + "/report.html"
		},
	}).Parse(pageSource))
})

// The page shows this many runs of a suite, however many are stored.
const (
	plotted = 90
	listed  = 10
)

// staleAfter is the age at which a verdict says little, where there is no schedule to go by.
const staleAfter = 7 * 24 * time.Hour

type suiteView struct {
	*archive.Suite
	// Root leads from the page to the status page.
	Root            string
	Running         bool
	Stored          int
	Strip, Recent   []archive.Run
	LastPass, Since archive.Run
	Stale           string
	history.Comparison
	Plots []plot
}

// A plot is a measurement over runs, as bars in a box of 100 by 100.
type plot struct {
	Title, Latest string
	Max           float64
	Bars          []bar
}

// A bar that is Never stands for a key that was not refused at all.
type bar struct {
	X, Y, Width, Height float64
	Never               bool
}

func newPlot(title string, runs []archive.Run, value func(archive.Run) (ms *float64, never bool)) plot {
	p := plot{Title: title}
	for _, run := range runs {
		if v, _ := value(run); v != nil {
			p.Max = max(p.Max, *v)
		}
	}
	for i, run := range runs {
		b := bar{X: 100 * float64(i) / float64(len(runs)), Width: 90 / float64(len(runs)), Height: 100}
		switch v, never := value(run); {
		case never:
			p.Latest, b.Never = "never refused", true
		case v == nil:
			p.Latest = "not measured"
			continue
		default:
			p.Latest, b.Height = fmt.Sprintf("%.1f ms", *v), max(3, 100**v/max(p.Max, 1))
		}
		b.Y = 100 - b.Height
		p.Bars = append(p.Bars, b)
	}
	return p
}

func delayPlot(runs []archive.Run) plot {
	return newPlot("Revocation delay", runs, func(r archive.Run) (*float64, bool) { return r.DelayMS, r.NeverRefused })
}

// staleness says why the latest run is too old to go by, or is "".
func (s *service) staleness(latest, now time.Time) string {
	switch {
	case s.schedule != nil && now.After(s.schedule.Next(latest).Add(time.Hour)):
		return "overdue: a run was due " + s.schedule.Next(latest).UTC().Format("2006-01-02 15:04 UTC")
	case s.schedule == nil && now.Sub(latest) > staleAfter:
		return fmt.Sprintf("stale: %d days old", now.Sub(latest)/(24*time.Hour))
	}
	return ""
}

type pageView struct {
	Suites []suiteView
	Next   time.Time
	// All is set on the page that lists one suite's runs.
	All bool
}

func (s *service) page(w http.ResponseWriter, _ *http.Request) {
	var view pageView
	if s.schedule != nil {
		view.Next = s.schedule.Next(time.Now())
	}
	for _, suite := range s.archive.All() {
		runs, current := suite.Runs()
		v := suiteView{Suite: suite, Running: current != "", Stored: len(runs), Strip: runs[max(0, len(runs)-plotted):], LastPass: archive.LastPass(runs), Since: archive.FailingSince(runs)}
		if v.Recent, v.Comparison = newestFirst(runs[max(0, len(runs)-listed):]), suite.Changes(runs); len(runs) > 0 {
			v.Stale = s.staleness(v.Recent[0].Started, time.Now())
		}
		v.Plots = []plot{newPlot("Audit lag, p95", v.Strip, func(r archive.Run) (*float64, bool) { return r.LagMS, false }), delayPlot(v.Strip)}
		view.Suites = append(view.Suites, v)
	}
	s.show(w, view)
}

func (s *service) runsPage(w http.ResponseWriter, _ *http.Request, suite *archive.Suite) {
	runs, _ := suite.Runs()
	s.show(w, pageView{All: true, Suites: []suiteView{{Suite: suite, Root: "../../", Recent: newestFirst(runs)}}})
}

func (s *service) show(w http.ResponseWriter, view pageView) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if err := pageTemplate().Execute(w, view); err != nil {
		s.archive.Log.Error("page not written", "error", err)
	}
}

// report serves a run's report with a way back. An interrupted run has none, and gets one that says so.
func (s *service) report(w http.ResponseWriter, r *http.Request, suite *archive.Suite, files fs.FS) {
	page, err := fs.ReadFile(files, "report.html")
	if _, sealErr := fs.Stat(files, "statement.json"); err != nil || sealErr != nil {
		var b bytes.Buffer
		result, _ := suite.Result(r.PathValue("run"))         // the run is there
		_ = reports.HTML(&b, result, s.archive.Language, nil) // a buffer takes it all
		page = b.Bytes()
	}
	back := []byte(`<body><style>@media print { nav { display: none } }</style><nav><a href="../../../../">← mcpverify</a></nav>`)
	_, _ = w.Write(bytes.Replace(page, []byte("<body>"), back, 1)) // a client that hung up needs no page
}

func (s *service) startFromPage(w http.ResponseWriter, _ *http.Request, suite *archive.Suite) {
	_, _, _ = s.archive.Start(s.life, suite) // either way, the page shows a run under way
	w.Header().Set("Location", "../../")
	w.WriteHeader(http.StatusSeeOther)
}
