package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/mcpverify/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier"
)

// reportFlags say how a run is written down.
type reportFlags struct {
	Lang   reports.Language `enum:"en,zh" default:"en" help:"The language of report.html and signoff.md: en or zh."`
	Allure bool             `help:"Also write allure-results."`
}

// runFlags are those of run that demo has too.
type runFlags struct {
	Out  string         `default:"mcpverify-run" placeholder:"DIR" help:"The run's folder (default: mcpverify-run). An earlier run there is moved to DIR.1, DIR.2 and so on."`
	Only *regexp.Regexp `name:"run" placeholder:"REGEX" help:"Run only the scenarios whose names match."`
	reportFlags
	RequireAccepted bool `help:"Exit 1 unless the sign-off is accepted, as a release gate."`
}

func (f runFlags) run(ctx context.Context, suite *verifier.Suite, options verifier.Options) error {
	screen := newScreen()
	options.Out, options.Language, options.Allure = f.Out, f.Lang, f.Allure
	options.Progress, options.Ask = screen.progress, screen.asker()
	if f.Only != nil {
		options.Select = f.Only
	}
	result, err := suite.Run(ctx, options)
	if screen.clear(); result == nil {
		return err
	}
	_ = reports.Text(os.Stdout, result) // a reader that has gone changes no verdict
	if err != nil {
		complain(err)
	} else {
		fmt.Println("Report:", printable.Line(filepath.Join(f.Out, "report.html")))
	}
	return gate(result, f.RequireAccepted)
}

type runCommand struct {
	Suite string `arg:"" help:"The suite file."`
	runFlags
	Approve   []string `placeholder:"TOOL" help:"Allow calls of this destructive tool. Can be repeated."`
	Recording []string `placeholder:"DIR" sep:"none" help:"Take this recording as the evidence for ask steps. Can be repeated."`
	Operator  string   `placeholder:"NAME" help:"Your name under what you attest (default: your account's)."`
}

func (*runCommand) Help() string {
	return `Examples:

    mcpverify run suite.yaml
    mcpverify run suite.yaml --run revoked --out debug
    mcpverify run suite.yaml --recording chat --require-accepted --lang zh`
}

func (c *runCommand) Run(ctx context.Context) error {
	suite, err := verifier.Load(c.Suite, nil)
	if err != nil {
		return err
	}
	return c.run(ctx, suite, verifier.Options{Approve: c.Approve, Recordings: c.Recording, Operator: c.Operator})
}

type demoCommand struct {
	Suite string `arg:"" optional:"" enum:",phase4,load,webmcp" default:"" help:"phase4 (the default), load or webmcp."`
	DB    string `default:"embedded" placeholder:"DB" help:"embedded (SQLite, the default), container (MySQL in Docker) or a DSN, whose existing tables are left alone."`
	Fault string `placeholder:"NAME" help:"Switch on a fault. An unknown name lists them all."`
	runFlags
}

func (*demoCommand) Help() string {
	return `Examples:

    mcpverify demo
    mcpverify demo --fault list
    mcpverify demo --db container --fault key-cache
    mcpverify demo webmcp`
}

func (c *demoCommand) Run(ctx context.Context) (err error) {
	if c.DB == "container" {
		fmt.Println("Starting MySQL in a container.")
	}
	system, err := demo.Start(ctx, demo.Config{Suite: c.Suite, Fault: c.Fault, DB: c.DB})
	if errors.As(err, new(demo.UsageError)) {
		return err
	}
	if err != nil {
		return c.unstarted(err)
	}
	defer func() {
		if stopErr := system.Stop(); stopErr != nil {
			complain(fmt.Errorf("cannot clean up after the demo: %w", stopErr))
		}
	}()
	suite, err := verifier.Load(system.Suite, system.Env)
	if err != nil {
		return err
	}
	return c.run(ctx, suite, verifier.Options{Reference: true, Select: demo.Runnable(suite.Scenarios())})
}

// unstarted writes the run's folder all the same, so that CI has a report that says why.
func (c *demoCommand) unstarted(cause error) error {
	result, err := verifier.Unstarted("demo", cause, verifier.Options{Out: c.Out, Language: c.Lang, Allure: c.Allure, Reference: true})
	if result != nil {
		_ = reports.Text(os.Stdout, result) // a reader that has gone changes no verdict
	}
	if err != nil {
		complain(errors.Join(cause, err))
	}
	return inconclusive
}

type validateCommand struct {
	Suite string `arg:"" help:"The suite file."`
}

func (c *validateCommand) Run() error {
	suite, err := verifier.Load(c.Suite, nil)
	if err == nil {
		fmt.Printf("%s is valid: %s.\n", printable.Line(c.Suite), printable.Count(len(suite.Scenarios()), "scenario"))
	}
	return err
}

type lockCommand struct {
	Suite string `arg:"" help:"The suite file. The lock file is written beside it."`
}

func (c *lockCommand) Run(ctx context.Context) error {
	locked, err := verifier.Lock(ctx, c.Suite, nil, verifier.Options{Ask: newScreen().asker()})
	if locked == nil {
		return err
	}
	if err != nil {
		return couldNot(err)
	}
	for _, line := range locked.Changes {
		fmt.Println(printable.Line(line))
	}
	for _, subject := range slices.Sorted(maps.Keys(locked.Tools)) {
		fmt.Printf("%s: %s\n", printable.Line(subject), printable.Count(locked.Tools[subject], "tool"))
	}
	fmt.Printf("Wrote %s. Review it, and commit it with the suite.\n", printable.Line(locked.Path))
	return nil
}

type schemaCommand struct{}

func (*schemaCommand) Run() error {
	schema, err := verifier.Schema()
	if err == nil {
		_, err = os.Stdout.Write(schema)
	}
	return err
}
