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
}

type matrixLine struct {
	Name  string
	Cells []cell
}

// A cell has a class for its colour, a mark, and the words for that.
type cell struct{ Class, Mark, Title string }

// matrices returns the tools by situation, and who may call what.
func matrices(r *history.Result, l Language) (situations, access matrix) {
	called := slices.DeleteFunc(slices.Clone(r.Explored), func(e history.Explored) bool { return e.Situations == nil })
	met := slices.DeleteFunc(history.Situations(), func(s history.Situation) bool {
		return !slices.ContainsFunc(called, func(e history.Explored) bool { return e.Situations[s] != "" })
	})
	for _, s := range met {
		situations.Columns = append(situations.Columns, l.say(string(s)))
	}
	for _, e := range called {
		access.Columns = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(access.Columns, maps.Keys(e.Access)))))
	}
	for _, e := range called {
		byStatus, byCaller := matrixLine{Name: e.Name}, matrixLine{Name: e.Name}
		for _, s := range met {
			status := e.Situations[s]
			c := cell{string(status), map[history.Status]string{history.StatusPassed: "✓", history.StatusFailed: "✕", history.StatusInconclusive: "?", history.StatusNotRun: "○"}[status], l.status(status)}
			if status == history.StatusNotRun {
				c.Title = l.say("called; no row was required")
			}
			byStatus.Cells = append(byStatus.Cells, c)
		}
		for _, identity := range access.Columns {
			byCaller.Cells = append(byCaller.Cells, cell{Class: string(e.Access[identity]), Mark: l.say(string(e.Access[identity]))})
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
		if e.Skipped != "" {
			add(e.Skipped, e.Name)
		} else if e.LastError != "" {
			lines = append(lines, l.say("%s is not covered: it never succeeded, so give it args. Its last error: %s", e.Name, e.LastError))
		}
	}
	for _, s := range history.Situations() {
		if len(met) > 0 && !met[s] {
			add("explore had no call that owed a row in this situation", l.say(string(s)))
		}
	}
	return lines
}
