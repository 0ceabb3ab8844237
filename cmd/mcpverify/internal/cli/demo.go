package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/verifier"
)

type demoCommand struct {
	Suite    string `arg:"" optional:"" enum:",phase4,explore,load,webmcp" default:"" help:"phase4 (the default), explore, load or webmcp."`
	DB       string `default:"embedded" placeholder:"DB" help:"embedded (SQLite, the default), container (MySQL in Docker) or a DSN, whose existing tables are left alone."`
	Fault    string `placeholder:"NAME" help:"Switch on a fault. The name list shows them all."`
	ModelURL string `name:"model-url" placeholder:"URL" help:"A model's API, for the four questions of phase4. Its key is read from MODEL_KEY."`
	Model    string `placeholder:"NAME" help:"The model's name."`
	ModelAPI string `name:"model-api" enum:"openai,anthropic" default:"openai" help:"openai (or compatible) or anthropic."`
	runFlags
}

func (*demoCommand) Help() string {
	return `Examples:

    mcpverify demo
    mcpverify demo --fault list
    mcpverify demo --db container --fault key-cache
    mcpverify demo explore --fault unlogged-denial
    mcpverify demo --model-url http://127.0.0.1:8000/v1 --model NAME
    mcpverify demo webmcp`
}

func (c *demoCommand) Run(ctx context.Context) (err error) {
	if c.Fault == "list" {
		fmt.Fprintln(stdout, demo.List())
		return nil
	}
	if (c.ModelURL == "") != (c.Model == "") {
		return errors.New("give --model-url and --model together")
	}
	if c.DB == "container" {
		fmt.Fprintln(stdout, "Starting MySQL in a container.")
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
	system.Env["MODEL_URL"], system.Env["MODEL_NAME"], system.Env["MODEL_API"] = c.ModelURL, c.Model, c.ModelAPI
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
		_ = writeResult(stdout, result) // it never fails
	}
	if err != nil {
		complain(errors.Join(cause, err))
	}
	return inconclusive
}
