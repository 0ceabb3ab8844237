package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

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
	options.Progress, options.Ask = oneThreadUntilLoad(screen.progress), screen.asker()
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
