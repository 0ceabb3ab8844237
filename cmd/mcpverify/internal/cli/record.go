package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/mcpverify/mcpverify/verifier"
)

type recordCommand struct {
	Suite       string   `arg:"" help:"The suite whose server, audit table and policy to use."`
	As          string   `placeholder:"NAME" help:"The identity whose key the client gets."`
	Out         string   `required:"" placeholder:"DIR" help:"The recording's folder. An earlier recording there is moved to DIR.1, DIR.2 and so on."`
	Approve     []string `placeholder:"TOOL" help:"Allow calls of this destructive tool. Can be repeated."`
	PrintConfig bool     `help:"Print the entry to paste into the client's configuration, and exit."`
	reportFlags
}

func (*recordCommand) Help() string {
	return `This is the command in a client's configuration; it writes only MCP to stdout. To get the entry:

    mcpverify record suite.yaml --as alice --out chat --print-config`
}

func (c *recordCommand) Run(ctx context.Context) error {
	suite, err := verifier.Load(c.Suite, nil)
	if err != nil {
		return err
	}
	if c.PrintConfig {
		return c.printConfig(suite)
	}
	result, err := suite.Record(ctx, c.As, os.Stdin, os.Stdout, verifier.Options{Out: c.Out, Approve: c.Approve, Language: c.Lang, Allure: c.Allure})
	if result == nil {
		return err
	}
	_ = writeResult(os.Stderr, result) // the client may have closed it
	if err != nil {
		complain(err)
	}
	return statusOf(result.Verdict)
}

// printConfig uses absolute paths, since a client starts its servers in a folder of its own.
func (c *recordCommand) printConfig(suite *verifier.Suite) error {
	type entry struct {
		Command string            `json:"command"`
		Args    []string          `json:"args"`
		Env     map[string]string `json:"env,omitempty"`
	}
	program, err := os.Executable()
	file, fileErr := filepath.Abs(c.Suite)
	out, outErr := filepath.Abs(c.Out)
	if err := errors.Join(err, fileErr, outErr); err != nil {
		return err
	}
	e := entry{program, []string{"record", file, "--out", out, "--lang", string(c.Lang)}, map[string]string{}}
	if c.As != "" {
		e.Args = append(e.Args, "--as", c.As)
	}
	if c.Allure {
		e.Args = append(e.Args, "--allure")
	}
	for _, tool := range c.Approve {
		e.Args = append(e.Args, "--approve", tool)
	}
	for _, name := range suite.Variables() {
		if _, set := os.LookupEnv(name); set {
			e.Env[name] = "FILL IN" // any of them may be a secret
		}
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string]map[string]entry{"mcpServers": {suite.Name(): e}})
}

type scenarioCommand struct {
	Dir string `arg:"" help:"The recording's folder."`
}

func (c *scenarioCommand) Run() error {
	text, err := verifier.ScenarioOf(c.Dir)
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}
