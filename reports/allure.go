package reports

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

type allureStep struct {
	Name    string `json:"name"`
	Status  string `json:"status"`
	Stage   string `json:"stage"`
	Details struct {
		Message string `json:"message,omitempty"`
		Trace   string `json:"trace,omitempty"`
	} `json:"statusDetails"`
	Start       int64              `json:"start"`
	Stop        int64              `json:"stop"`
	Steps       []allureStep       `json:"steps,omitempty"`
	Attachments []allureAttachment `json:"attachments,omitempty"`
}

type allureAttachment struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Type   string `json:"type"`
}

type allureLabel struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type allureResult struct {
	allureStep
	UUID      string `json:"uuid"`
	HistoryID string `json:"historyId"`
	// FullName must be unique: Allure takes two alike for retries, and a pass would hide a failure.
	FullName    string        `json:"fullName"`
	Description string        `json:"description,omitempty"`
	Labels      []allureLabel `json:"labels"`
}

var allureStatus = map[history.Status]string{
	history.StatusPassed: "passed", history.StatusFailed: "failed", history.StatusInconclusive: "broken",
	history.StatusNotRun: "skipped", history.StatusWaived: "skipped",
}

type allureWriter struct {
	result *history.Result
	files  fs.FS
	write  func(name string, content []byte) error
	count  int
	err    error
}

// Allure gives write one result for each scenario, with its steps and rules as
// steps, and their evidence as attachments. Files holds the run's screenshots.
func Allure(r *history.Result, files fs.FS, write func(name string, content []byte) error) error {
	a := &allureWriter{result: r, files: files, write: write}
	var assumptions []string
	for _, assumption := range r.Assumptions {
		assumptions = append(assumptions, assumption.Text)
	}
	for _, g := range testGroups(r) {
		result := allureResult{
			allureStep: a.group(g), UUID: a.id(), FullName: g.name, HistoryID: fmt.Sprintf("%x", sha256.Sum256([]byte(g.name))),
			Labels: []allureLabel{{"suite", r.Run.Suite}, {"framework", "mcpverify"}},
		}
		if r.Matching != "" {
			result.Description = fmt.Sprintf("Rows were matched by %s. Assumed: %s", r.Matching, strings.Join(assumptions, " "))
		}
		text, err := json.Marshal(result)
		a.err = errors.Join(a.err, err, write(result.UUID+"-result.json", text))
	}
	return a.err
}

func (a *allureWriter) id() string {
	a.count++
	return fmt.Sprintf("%s-%04d", a.result.Run.ID, a.count)
}

func (a *allureWriter) group(g testGroup) allureStep {
	out := allureStep{Name: strings.TrimPrefix(g.name, a.result.Run.Suite+" › "), Status: "skipped", Stage: "finished"}
	at := a.result.Run.Started
	if first := g.cases[0].step; first != nil && !first.Started.IsZero() {
		at = first.Started
	}
	out.Start = at.UnixMilli()
	rank := map[string]int{"passed": 1, "broken": 2, "failed": 3}
	for _, c := range g.cases {
		step := allureStep{Name: c.name, Status: allureStatus[c.status], Stage: "finished", Start: at.UnixMilli(), Attachments: a.evidence(c)}
		at = at.Add(time.Duration(c.seconds * float64(time.Second)))
		if step.Stop = at.UnixMilli(); c.status != history.StatusPassed {
			step.Details.Message, step.Details.Trace = c.message(), c.body()
		}
		if rank[step.Status] > rank[out.Status] || out.Steps == nil {
			out.Status, out.Details = step.Status, step.Details
		}
		out.Steps = append(out.Steps, step)
	}
	out.Stop = at.UnixMilli()
	return out
}

func (a *allureWriter) evidence(c testCase) (list []allureAttachment) {
	attach := func(name, kind string, content []byte, err error) {
		source := a.id() + "-attachment." + path.Base(kind)
		a.err = errors.Join(a.err, err, a.write(source, content))
		list = append(list, allureAttachment{name, source, kind})
	}
	if c.step == nil {
		return nil // a rule's findings are attached to their steps
	}
	for _, f := range c.findings {
		text, err := json.MarshalIndent(f.Witnesses, "", "  ")
		attach(string(f.Rule)+": calls and rows", "application/json", text, err)
	}
	if c.step.Trials != nil {
		text, err := json.MarshalIndent(c.step.Trials, "", "  ")
		attach("conversations", "application/json", text, err)
	}
	if c.step.Screenshot != "" {
		image, err := fs.ReadFile(a.files, c.step.Screenshot)
		attach("screenshot", "image/jpeg", image, err)
	}
	return list
}
