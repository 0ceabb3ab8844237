package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/notify"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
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
	result, err := f.carryOut(ctx, suite, options)
	if result == nil {
		return err
	}
	return gate(result, f.RequireAccepted)
}

// carryOut returns an error only without a result.
func (f runFlags) carryOut(ctx context.Context, suite *verifier.Suite, options verifier.Options) (*history.Result, error) {
	screen := newScreen()
	options.Out, options.Language, options.Allure, options.Abandon = f.Out, f.Lang, f.Allure, abandoned
	options.Progress, options.Ask = tunedUntilLoad(screen.progress), screen.asker()
	if f.Only != nil {
		options.Select = f.Only
	}
	result, err := suite.Run(ctx, options)
	if screen.clear(); result == nil {
		return nil, err
	}
	_ = writeResult(stdout, result) // it never fails
	if err != nil {
		complain(err)
	} else {
		fmt.Fprintln(stdout, "Report:", printable.Line(filepath.Join(f.Out, "report.html")))
	}
	return result, nil
}

type runCommand struct {
	Suite string `arg:"" help:"The suite file."`
	runFlags
	Approve   []string          `placeholder:"TOOL" help:"Allow calls of this destructive tool. Can be repeated."`
	Recording []string          `placeholder:"DIR" sep:"none" help:"Take this recording as the evidence for ask steps. Can be repeated."`
	Operator  string            `placeholder:"NAME" help:"Your name under what you attest (default: your account's)."`
	Label     map[string]string `placeholder:"KEY=VALUE" mapsep:"none" help:"Note a commit or a ticket in the evidence. Can be repeated."`
	Baseline  string            `placeholder:"DIR" help:"Compare with this run, and let only new findings decide the exit status."`
	notifyFlag
	Attached bool `hidden:"" help:"Stop when stdin closes."`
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
	notifier, err := c.notifier()
	if err != nil {
		return err
	}
	var before *history.Result
	if c.Baseline != "" {
		if before, err = resultIn(c.Baseline); err != nil {
			return err
		}
	}
	last := before
	if notifier != nil {
		previous, _ := resultIn(c.Out) // there need be none
		last = cmp.Or(previous, before)
	}
	if c.Attached {
		ctx = untilStdinCloses(ctx)
	}
	result, err := c.carryOut(ctx, suite, verifier.Options{Approve: c.Approve, Recordings: c.Recording, Operator: c.Operator, Labels: c.Label})
	if result == nil {
		return err
	}
	if err := notifier.Changed(ctx, last, result, ""); err != nil {
		complain(err)
	}
	if before == nil {
		return gate(result, c.RequireAccepted)
	}
	if exit := compare(before, result); exit != passed || !c.RequireAccepted {
		return exit
	}
	return gate(result, true)
}

func untilStdinCloses(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin) // any end of it will do
	}()
	return ctx
}

type notifyFlag struct {
	Notify string `enum:",json,slack,feishu,dingtalk" default:"" placeholder:"FORMAT" help:"When the verdict changes, or a finding is new or fixed, post to MCPVERIFY_NOTIFY_URL as json, slack, feishu or dingtalk."`
}

func (f notifyFlag) notifier() (*notify.Notifier, error) {
	return notify.New(f.Notify, os.Getenv("MCPVERIFY_NOTIFY_URL"), os.Getenv("MCPVERIFY_NOTIFY_SECRET"))
}
