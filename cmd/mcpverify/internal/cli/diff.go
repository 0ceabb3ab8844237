package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

type diffCommand struct {
	Old string `arg:"" help:"The earlier run's folder."`
	New string `arg:"" help:"The later run's folder."`
}

func (*diffCommand) Help() string {
	return `Exit status: 1 if the later run has a new failure, 3 if it has a new doubt, else 0.`
}

// resultIn judges an intact run again.
func resultIn(dir string) (*history.Result, error) {
	e, err := verifier.Check(dir, "")
	if err != nil {
		return nil, err
	}
	if e.Result == nil {
		return nil, fmt.Errorf("%s is not an intact run: %s", dir, e.Problems[0])
	}
	return e.Result, nil
}

func (c *diffCommand) Run() error {
	before, err := resultIn(c.Old)
	after, afterErr := resultIn(c.New)
	if err := cmp.Or(err, afterErr); err != nil {
		return err
	}
	return compare(before, after)
}

// compare prints the changes, and gates on what is new. A run that could not be carried out never gets through.
func compare(before, after *history.Result) status {
	changes := history.Compare(before, after)
	_ = reports.Changes(stdout, before, after, changes) // it never fails
	verdict := history.Pass
	for _, f := range changes.New {
		verdict = verdict.Worst(f.Verdict)
	}
	if slices.ContainsFunc(changes.Still, func(f history.Finding) bool { return f.Rule == history.Incomplete }) {
		verdict = verdict.Worst(history.Inconclusive)
	}
	return statusOf(verdict)
}

type cleanupCommand struct {
	Suite string `arg:"" help:"The suite file."`
	Dir   string `arg:"" optional:"" default:"mcpverify-run" help:"The run's folder (default: mcpverify-run)."`
}

func (c *cleanupCommand) Run(ctx context.Context) error {
	suite, err := verifier.Load(c.Suite, nil)
	if err != nil {
		return err
	}
	duties, err := suite.Cleanup(ctx, c.Dir, verifier.Options{Ask: newScreen().asker(), Abandon: abandoned})
	if err != nil {
		return err
	}
	if len(duties) == 0 {
		fmt.Fprintln(stdout, "That run left nothing to undo.")
	}
	exit := passed
	for _, d := range duties {
		if d.Done {
			fmt.Fprintln(stdout, printable.Line("Undone       "+d.String()))
		} else {
			exit = inconclusive
			fmt.Fprintln(stdout, printable.Line(fmt.Sprintf("May be left  %s (%s)", d, cmp.Or(d.Why, "the clean-up was stopped"))))
		}
	}
	return exit
}
