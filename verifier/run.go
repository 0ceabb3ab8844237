package verifier

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/user"
	"path"
	"regexp"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/evidence/folder"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/run"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/wiretap"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// Options are the settings of one run. The zero value runs everything and writes nothing.
type Options struct {
	// Out is the run's folder. An earlier run there is moved to a numbered sibling.
	Out string
	// Select picks scenarios by name.
	Select *regexp.Regexp
	// Approve names destructive tools that may be called.
	Approve []string
	// Recordings are folders of Record, as evidence for ask steps.
	Recordings []string
	// Language is that of report.html and signoff.md.
	Language reports.Language
	// Allure adds allure-results to the folder.
	Allure bool
	// Progress, if set, is told of each step. It may be called concurrently.
	Progress func(history.Progress)
	// Ask, if set, puts a question to the operator; a hidden answer is a secret.
	Ask func(ctx context.Context, question string, hidden bool) (string, error)
	// Operator is the name under attestations; by default the account's.
	Operator string
	// Labels, such as a commit or a ticket, go into the evidence of what was tested.
	Labels map[string]string
	// Abandon, once closed, ends the clean-up that follows the end of the context. The result names what is left.
	Abandon <-chan struct{}
	// Reference makes reports say that the built-in stand-in was tested, not a real system.
	Reference bool
}

func (o Options) driving(s *Suite) play.Options {
	if account, err := user.Current(); err == nil {
		o.Operator = cmp.Or(o.Operator, account.Username)
	}
	return play.Options{
		History: io.Discard, Progress: o.Progress, Operator: action.Operator{Name: o.Operator, Ask: o.Ask},
		Select: o.Select, Approved: o.Approve, Lock: s.lock.Tools, Version: Version(), Reference: o.Reference,
		Labels: o.Labels, Abandon: o.Abandon,
		Word: o.Language.Word, Access: s.lock.Access, Leaves: s.lock.Leaves,
	}
}

// Run carries out the suite and judges it. When the context ends it cleans up,
// and the verdict is not a pass.
//
// An error without a result means that nothing was started. An error with a
// result means that the evidence could not be stored; that result is not a pass.
func (s *Suite) Run(ctx context.Context, o Options) (*history.Result, error) {
	if o.Select != nil && !slices.ContainsFunc(s.Scenarios(), o.Select.MatchString) {
		return nil, fmt.Errorf("no scenario's name matches %s", o.Select)
	}
	driving := o.driving(s)
	for _, dir := range o.Recordings {
		recording, err := readRecording(dir)
		if err != nil {
			return nil, err
		}
		driving.Recordings = append(driving.Recordings, recording)
	}
	driving.Inherited = s.finishEarlier(ctx, o)
	return keep(o, false, driving, func(d play.Options) (*history.History, error) { return run.Run(ctx, s.spec, d) })
}

// Record relays MCP between a client, on in and out, and the suite's server,
// and judges the client's calls. It ends when in or the context does. An empty
// identity means the only one. Errors are as for Run.
func (s *Suite) Record(ctx context.Context, identity string, in io.Reader, out io.Writer, o Options) (*history.Result, error) {
	names := suite.InFileOrder(s.spec.Identities)
	if identity == "" && len(names) == 1 {
		identity = names[0]
	}
	if !slices.Contains(names, identity) {
		return nil, fmt.Errorf("the suite has no identity %q%s", identity, spelling.Hint(identity, names))
	}
	if s.spec.Server == nil || s.spec.Server.Page.IsSet() {
		return nil, errors.New("a recording needs a suite whose server is a command or a URL")
	}
	driving := o.driving(s)
	driving.Inherited = s.finishEarlier(ctx, o)
	return keep(o, true, driving, func(d play.Options) (*history.History, error) {
		return wiretap.Record(ctx, s.spec, d, identity, in, out)
	})
}

// shelfBatch is how many of a load's settled calls leave the memory at a time.
const shelfBatch = 4000

// keep drives, judges, and stores the evidence.
func keep(o Options, displace bool, driving play.Options, carryOut func(play.Options) (*history.History, error)) (*history.Result, error) {
	if o.Out == "" {
		h, err := carryOut(driving)
		return judge.Judge(h), err
	}
	f, err := folder.Create(o.Out, displace)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	file, err := f.CreateHistory()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	driving.History, driving.Rows.Shelf, driving.Attach = file, &journal.Shelf{File: file, Batch: shelfBatch}, f.Write
	h, err := carryOut(driving)
	var result *history.Result
	if err == nil {
		result, err = judge.WithShelf(h, driving.Rows.Shelf)
	}
	if err = errors.Join(err, file.Sync()); err == nil {
		if err = render(f, result, o); err == nil {
			return result, nil
		}
	}
	err = fmt.Errorf("cannot store the evidence in %s: %w", o.Out, err)
	h.Add(history.Event{Observation: &history.Observation{Rule: history.Incomplete, Detail: []message.Text{message.New("The evidence could not be stored.")}}})
	f.Discard()
	if result, unread := judge.WithShelf(h, driving.Rows.Shelf); unread == nil {
		return result, err
	}
	return judge.Judge(h), fmt.Errorf("%w; the calls of a load that had settled are lost with it, and were not judged", err)
}

func render(f *folder.Folder, result *history.Result, o Options) (err error) {
	write := func(name string, render func(io.Writer) error) {
		var b bytes.Buffer
		if err == nil {
			err = render(&b)
		}
		if err == nil {
			err = f.Write(name, b.Bytes())
		}
	}
	write(folder.JUnit, func(w io.Writer) error { return reports.JUnit(w, result) })
	write(folder.Report, func(w io.Writer) error { return reports.HTML(w, result, o.Language, f.FS()) })
	write(folder.SignOff, func(w io.Writer) error { return reports.Markdown(w, result, o.Language) })
	write(folder.Result, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", " ")
		return encoder.Encode(result)
	})
	if err == nil && o.Allure {
		err = reports.Allure(result, f.FS(), func(name string, content []byte) error { return f.Write(path.Join(folder.Allure, name), content) })
	}
	if err != nil {
		return err
	}
	return f.Seal(result)
}

// Unstarted stores an inconclusive run for a suite that could not be begun, so
// that whoever reads the reports finds the cause there. The cause must hold no secret.
func Unstarted(name string, cause error, o Options) (*history.Result, error) {
	s := &Suite{spec: &suite.Suite{Name: name, File: name}}
	return keep(o, false, o.driving(s), func(d play.Options) (*history.History, error) { return run.Unstarted(s.spec, d, cause) })
}
