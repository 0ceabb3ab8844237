package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

type checkCommand struct {
	Dir             string `arg:"" help:"The run's folder."`
	AllowedSigners  string `placeholder:"FILE" help:"An allowed-signers file of ssh-keygen. The run must then be signed, and by these alone."`
	Approvers       uint8  `placeholder:"N" help:"How many different people of that file must have signed."`
	RequireAccepted bool   `help:"Exit 1 unless the sign-off is accepted."`
}

func (*checkCommand) Help() string {
	return `Example:

    mcpverify check release-1.4 --allowed-signers approvers.txt`
}

func (c *checkCommand) Run() error {
	if c.Approvers > 0 && c.AllowedSigners == "" {
		return errors.New("--approvers needs --allowed-signers, which tells people apart")
	}
	e, err := verifier.Check(c.Dir, c.AllowedSigners)
	if err != nil {
		return err
	}
	for _, problem := range e.Problems {
		fmt.Fprintln(stdout, printable.Line(problem))
	}
	if e.Result == nil {
		fmt.Fprintln(stdout, "\nINCONCLUSIVE  this folder cannot be trusted")
		return inconclusive
	}
	if e.Stored != nil {
		fmt.Fprintln(stdout, "Every file has the digest that statement.json gives it.")
	}
	for _, s := range e.Signatures {
		if s.Principal != "" {
			fmt.Fprintf(stdout, "Signed by %s (%s).\n", printable.Line(s.Principal), s.Fingerprint)
		} else {
			fmt.Fprintf(stdout, "Signed with the key %s; --allowed-signers tells whose it is.\n", s.Fingerprint)
		}
	}
	if e.Signatures == nil {
		fmt.Fprintln(stdout, "It is not signed, so whoever could edit the files could have edited the digests too.")
	}
	if e.Stored != nil && (e.Stored.Verdict != e.Verdict || e.Stored.SignOff != e.Result.SignOff) {
		showRejudged(e.Stored, e.Result)
	}
	_ = writeResult(stdout, e.Result) // it never fails
	people, keys := map[string]bool{}, map[string]bool{}
	for _, s := range e.Signatures {
		people[s.Principal], keys[s.Fingerprint] = true, true
	}
	if signed := min(len(people), len(keys)); signed < int(c.Approvers) {
		fmt.Fprintf(stdout, "\nINCONCLUSIVE  %d of the %d approvers have signed\n", signed, c.Approvers)
		return statusOf(e.Verdict.Worst(history.Inconclusive))
	}
	return gate(e.Result, c.RequireAccepted)
}

// showRejudged says why the rules of today come to another verdict than those of the run.
func showRejudged(stored, now *history.Result) {
	fmt.Fprintln(stdout, printable.Line(fmt.Sprintf("The stored reports, by mcpverify %s, say %s and %s. Judged again by %s, the history says %s and %s.",
		stored.Run.Verifier, stored.Verdict, stored.SignOff, verifier.Version(), now.Verdict, now.SignOff)))
	only := func(these, others []history.Finding, label string) {
		for _, f := range these {
			if !slices.ContainsFunc(others, func(o history.Finding) bool {
				return o.Rule == f.Rule && o.StepID == f.StepID && o.Verdict == f.Verdict
			}) {
				fmt.Fprintln(stdout, printable.Line(fmt.Sprintf("  %s: %s %s %s", label, f.Verdict, f.Rule, f.Place)))
			}
		}
	}
	only(now.Findings, stored.Findings, "found now")
	only(stored.Findings, now.Findings, "no longer found")
}

// gate gives a result's exit status.
func gate(result *history.Result, requireAccepted bool) status {
	if requireAccepted && result.Verdict == history.Pass && result.SignOff != history.Accepted {
		return failed
	}
	return statusOf(result.Verdict)
}

type signCommand struct {
	Dir        string `arg:"" help:"The run's folder."`
	Key        string `required:"" placeholder:"FILE" help:"Your SSH private key. Its passphrase is asked for, or read from MCPVERIFY_KEY_PASSPHRASE."`
	Unaccepted bool   `help:"Sign although the run is not accepted."`
}

func (*signCommand) Help() string {
	return `Example:

    mcpverify sign release-1.4 --key ~/.ssh/id_ed25519`
}

func (c *signCommand) Run(ctx context.Context) error {
	path, err := verifier.Sign(c.Dir, c.Key, verifier.SignOptions{Unaccepted: c.Unaccepted, Passphrase: func() (string, error) {
		if phrase, ok := os.LookupEnv("MCPVERIFY_KEY_PASSPHRASE"); ok {
			return phrase, nil
		}
		if ask := newScreen().asker(); ask != nil {
			return ask(ctx, "The key's passphrase:", true)
		}
		return "", errors.New("it has a passphrase, and there is no terminal; set MCPVERIFY_KEY_PASSPHRASE")
	}})
	if errors.Is(err, verifier.ErrNotAccepted) {
		return fmt.Errorf("%w; to sign it all the same, add --unaccepted", err)
	}
	if err == nil {
		fmt.Fprintln(stdout, "Wrote", printable.Line(path))
	}
	return err
}
