package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

type validateCommand struct {
	Suite string `arg:"" help:"The suite file."`
}

func (c *validateCommand) Run() error {
	suite, err := verifier.Load(c.Suite, nil)
	if err == nil {
		fmt.Fprintf(stdout, "%s is valid: %s.\n", printable.Line(c.Suite), printable.Count(len(suite.Scenarios()), "scenario"))
	}
	return err
}

type planCommand struct {
	Suite string `arg:"" help:"The suite file."`
}

func (c *planCommand) Run(ctx context.Context) error {
	suite, err := verifier.Load(c.Suite, nil)
	if err != nil {
		return err
	}
	plan, err := suite.Plan(ctx, optionsWithoutSteps())
	if err != nil {
		return couldNot(err)
	}
	return reports.Plan(stdout, plan)
}

type lockCommand struct {
	Suite  string `arg:"" help:"The suite file. The lock file is written beside it."`
	Access string `placeholder:"DIR" help:"The run from which to approve who may call what, and which rows each tool leaves. Default: mcpverify-run, if this suite passed there."`
}

func (c *lockCommand) Run(ctx context.Context) error {
	locked, err := verifier.Lock(ctx, c.Suite, nil, optionsWithoutSteps())
	if locked == nil {
		return err
	}
	if err != nil {
		return couldNot(err)
	}
	for _, line := range locked.Changes {
		fmt.Fprintln(stdout, printable.Line(line))
	}
	for _, subject := range slices.Sorted(maps.Keys(locked.Tools)) {
		fmt.Fprintf(stdout, "%s: %s\n", printable.Line(subject), printable.Count(locked.Tools[subject], "tool"))
	}
	if c.Access == "" && verifier.HasExplored(c.Suite, "mcpverify-run") {
		c.Access = "mcpverify-run"
	}
	if c.Access == "" {
		fmt.Fprintln(stdout, "To approve who may call what and which rows each tool leaves, add --access with the folder of a run that explored.")
	} else {
		fmt.Fprintf(stdout, "As in the run %s:\n", printable.Line(c.Access))
		access, err := verifier.LockAccess(c.Suite, c.Access)
		if err != nil {
			return err
		}
		for _, identity := range slices.Sorted(maps.Keys(access)) {
			fmt.Fprintln(stdout, printable.Line(identity+" may call "+strings.Join(access[identity], ", ")))
		}
	}
	fmt.Fprintf(stdout, "Wrote %s. Review it, and commit it with the suite.\n", printable.Line(locked.Path))
	return nil
}

type schemaCommand struct{}

func (*schemaCommand) Run() error {
	schema, err := verifier.Schema()
	if err == nil {
		_, err = stdout.Write(schema)
	}
	return err
}

// optionsWithoutSteps are for a command that opens sessions and takes no step, so that only what must be known is shown.
func optionsWithoutSteps() verifier.Options {
	screen := newScreen()
	return verifier.Options{Ask: screen.asker(), Progress: func(p history.Progress) {
		if p.Stays {
			screen.progress(p)
		}
	}}
}
