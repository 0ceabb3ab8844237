package reports

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// Plan writes, for a terminal, what a run would write.
func Plan(w io.Writer, plan history.WritePlan) error {
	var b strings.Builder
	if plan.Writes == nil {
		b.WriteString("A run would call no tool that writes.\n")
	}
	writeWrites(&b, plan)
	writeProposal(&b, plan)
	_, err := io.WriteString(w, b.String())
	return err
}

func writeWrites(b *strings.Builder, plan history.WritePlan) {
	if plan.Writes == nil {
		return
	}
	b.WriteString("A run would make these writing calls:\n")
	place := ""
	for _, write := range plan.Writes {
		if write.Place != place {
			place = write.Place
			fmt.Fprintf(b, "\n  %s\n", printable.Line(place))
		}
		line := fmt.Sprintf("%s %s", write.Tool, write.Args)
		if write.Disposable {
			line += ", and any other arguments, on existing data too"
		} else if len(write.Vary) > 0 {
			line += ", varying " + strings.Join(write.Vary, ", ")
		}
		fmt.Fprintf(b, "    %-15s %s\n", "about "+printable.Count(write.Times, "time"), printable.Line(line))
	}
	if slices.ContainsFunc(plan.Writes, func(write history.PlannedWrite) bool {
		return strings.Contains(write.Args, "${object.") || strings.Contains(write.Args, "${new.")
	}) {
		b.WriteString(`
${object.…} is the id of an object that the run has made, and a list may hold two. Explore may put awkward text
behind ${new.text}, leave out an argument whose value is its own, and send a call as another identity.
`)
	}
	for _, kind := range plan.PileUp {
		fmt.Fprintf(b, "\nEach run leaves its objects of the kind %s behind, unless a parent takes them along: objects.%[1]s has no delete.\n", printable.Line(kind))
	}
}

func writeProposal(b *strings.Builder, plan history.WritePlan) {
	if plan.Proposal == "" {
		return
	}
	b.WriteString("\n# For the writing tools that the suite does not spell out. This is guessed from names, so read it before you paste it.\n")
	for line := range strings.Lines(plan.Proposal) {
		b.WriteString(printable.Line(strings.TrimSuffix(line, "\n")) + "\n")
	}
}
