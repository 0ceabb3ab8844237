package reports

import (
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A matrix is a table with a line for each tool that explore found.
type matrix struct {
	Columns []string
	Lines   []matrixLine
	// Legend explains the columns.
	Legend []fact
	// Reasons are the notes that cells point to, by their number from 1.
	Reasons []string
}

type matrixLine struct {
	Name  string
	Cells []cell
}

// A cell has a class for its colour, a mark, the words for that, and where it leads. Under is written below the mark.
type cell struct {
	Class, Mark, Title, Link, Under string
	Reason                          int
}

var statusMarks = map[history.Status]string{history.StatusPassed: "✓", history.StatusFailed: "✕", history.StatusInconclusive: "?", history.StatusNotRun: "○"}

// cellOf returns a tool's cell in a situation. It adds the reason for an empty one to the matrix's.
func (m *matrix) cellOf(e history.Explored, s history.Situation, l Language) cell {
	status := e.Situations[s]
	c := cell{Class: string(status), Mark: statusMarks[status], Title: l.status(status), Link: proofLink(e.Proofs[s]), Under: few(e.Faulty[s], l)}
	switch why := l.say(e.Omitted[s]); {
	case status == history.StatusPassed && e.Callers[s] != nil:
		c.Title = l.say("holds for %s", few(e.Callers[s], l))
	case status == history.StatusNotRun:
		c.Title = l.say("called; no row was required")
	case status == "" && why != "":
		if !slices.Contains(m.Reasons, why) {
			m.Reasons = append(m.Reasons, why)
		}
		c.Mark, c.Title, c.Reason = "–", why, slices.Index(m.Reasons, why)+1
	}
	return c
}

func surveys(r *history.Result) (list []*history.Survey) {
	for _, scenario := range r.Scenarios {
		for _, step := range scenario.Steps {
			if step.Survey != nil {
				list = append(list, step.Survey)
			}
		}
	}
	return list
}

// matrices returns the tools by situation, and who may call what.
func matrices(r *history.Result, l Language) (situations, access matrix) {
	called := slices.DeleteFunc(slices.Clone(r.Explored), func(e history.Explored) bool { return e.Situations == nil })
	var met []history.Situation
	for _, s := range r.Situations {
		if slices.ContainsFunc(called, func(e history.Explored) bool { return e.Situations[s.Situation] != "" }) {
			met, situations.Columns = append(met, s.Situation), append(situations.Columns, l.say(string(s.Situation)))
			situations.Legend = append(situations.Legend, fact{l.say(string(s.Situation)), l.say(s.Text)})
		}
	}
	for _, e := range called {
		access.Columns = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(access.Columns, maps.Keys(e.Access)))))
	}
	for _, e := range called {
		byStatus, byCaller := matrixLine{Name: e.Name}, matrixLine{Name: e.Name}
		for _, s := range met {
			byStatus.Cells = append(byStatus.Cells, situations.cellOf(e, s, l))
		}
		for _, identity := range access.Columns {
			byCaller.Cells = append(byCaller.Cells, cell{Class: string(e.Access[identity]), Mark: l.say(string(e.Access[identity])), Link: proofLink(e.AccessProofs[identity])})
		}
		situations.Lines, access.Lines = append(situations.Lines, byStatus), append(access.Lines, byCaller)
	}
	return situations, access
}

// notExplored lists what explore left out, or could not make work.
func notExplored(r *history.Result, l Language, add func(reason, name string)) (lines []string) {
	met := map[history.Situation]bool{}
	for _, e := range r.Explored {
		for s, status := range e.Situations {
			met[s] = met[s] || status != history.StatusNotRun
		}
		if e.RowsVary {
			add("its number of rows varies, so the loss of one of several would not be seen", e.Name)
		}
		if e.Skipped != "" {
			add(e.Skipped, e.Name)
		}
	}
	for _, s := range r.Situations {
		if len(met) > 0 && !met[s.Situation] {
			add("explore had no call that owed a row in this situation", l.say(string(s.Situation)))
		}
	}
	for _, survey := range surveys(r) {
		lines = append(lines, l.words(survey.Omitted)...)
	}
	return lines
}

func neverSucceeded(r *history.Result, l Language) (lines []string) {
	for _, e := range r.Explored {
		if e.LastError != "" && !e.Covered {
			lines = append(lines, l.say("%s is not covered: it never succeeded, so give it args. Its last error: %s", e.Name, e.LastError))
		}
		if e.Rejected != nil {
			lines = append(lines, l.say("%s took no value that explore chose for %s. Give one that works, in a further call under objects.", e.Name, few(e.Rejected, l)))
		}
	}
	return lines
}

// exemptions says what keeps explore's tools from being covered, and what the suite lets off.
func exemptions(r *history.Result, l Language) (sentences []string) {
	var uncovered, exempt, public, unlogged []string
	for _, e := range r.Explored {
		switch {
		case e.Covered:
		case e.Exempt:
			exempt = append(exempt, e.Name)
		default:
			uncovered = append(uncovered, e.Name)
		}
		if e.Public {
			public = append(public, e.Name)
		}
	}
	if r.Audit != nil {
		unlogged = slices.Clone(r.Audit.Unlogged)
		for _, tool := range slices.Sorted(maps.Keys(r.Audit.Rows)) {
			if count := r.Audit.Rows[tool]; count.Min == 0 && !count.PerRequest {
				unlogged = append(unlogged, tool)
			}
		}
	}
	add := func(names []string, sentence string) {
		if names != nil {
			sentences = append(sentences, sentence)
		}
	}
	add(uncovered, l.say("Not covered: %s. Cover each, or name it under explore's skip.", few(uncovered, l)))
	add(exempt, l.say("Left out by the suite: %s.", few(exempt, l)))
	add(public, l.say("Open without a key: %s.", few(public, l)))
	add(unlogged, l.say("%s: %s.", l.say("No row is promised for"), few(unlogged, l)))
	return sentences
}
