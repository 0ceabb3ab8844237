package suite

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// A Step has one verb, and what that verb takes.
type Step struct {
	Source
	Name    string                `key:"name" doc:"The step's name in reports."`
	NameZH  string                `key:"name_zh" doc:"Its name in Chinese reports."`
	Each    Value                 `key:"each" doc:"Repeats the step for each ${item} of this list, or as each of the identities."`
	As      string                `key:"as" doc:"The identity. Default: the only one."`
	Timeout time.Duration         `key:"timeout" doc:"The step's time limit."`
	Expect  []*expr.Expr          `key:"expect" scope:"*" doc:"CEL conditions that must hold."`
	Save    map[string]*expr.Expr `key:"save" scope:"*" doc:"Values for later steps, as ${vars.NAME}."`

	Call     string                   `key:"call" doc:"Calls this tool."`
	Args     Value                    `key:"args" doc:"The tool's arguments, or the request's params."`
	Outcome  history.Outcome          `key:"outcome" enum:"ok error refused" doc:"How the call must end. Default: ok."`
	Rows     *Count                   `key:"rows" doc:"The rows that this call leaves, instead of audit.rows."`
	Unlisted bool                     `key:"unlisted" doc:"The tool is missing from the server's list on purpose."`
	Headers  map[string]expr.Template `key:"headers" doc:"Further HTTP headers for this call."`
	Meta     Value                    `key:"meta" doc:"Further fields for this call's _meta."`
	Cancel   time.Duration            `key:"cancel" doc:"Cancels the call after this long."`
	Session  string                   `key:"session" doc:"Sends the call on a session that this other identity opened."`
	Batch    bool                     `key:"batch" doc:"Sends the call in a JSON-RPC batch, on a session of revision 2025-03-26."`
	Outage   bool                     `key:"outage" doc:"Makes the call during audit.outage. It may fail, or its row may come after the outage."`
	Explore  *Explore                 `key:"explore" doc:"Calls everything that the server offers, in every situation."`
	Request  string                   `key:"request" doc:"Sends any other MCP request, such as resources/read."`
	Tools    *Tools                   `key:"tools" doc:"Lists every page of tools."`
	Start    *Start                   `key:"start" doc:"Starts the server, to see it refuse to start."`
	Revoke   string                   `key:"revoke" doc:"Revokes this identity's key, and proves it with the probe."`
	Rotate   string                   `key:"rotate" doc:"Replaces this identity's key, and proves with the probe that the old one stops working."`
	Expire   string                   `key:"expire" doc:"Lets this identity's key expire, and proves it with the probe."`
	Disable  string                   `key:"disable" doc:"Disables this identity's owner, and proves with the probe that the key stops working."`
	Probe    Steps                    `key:"probe" doc:"The calls that must work before the revocation and be refused after it."`
	Writes   bool                     `key:"writes" doc:"Also probes the writing calls that the identity made earlier in the scenario."`
	Issue    string                   `key:"issue" doc:"Gives this identity a new key and a new session."`
	Action   `key:",inline"`
	Gesture  `key:",inline"`
	Load     *Load         `key:"load" doc:"Makes many calls at once."`
	Weight   int           `key:"weight" doc:"In a load's mix: how often this call is drawn. Default: 1."`
	At       Percent       `key:"at" doc:"In a load's during: the share of calls after which the step runs."`
	Restart  string        `key:"restart" doc:"Kills this service and starts it again."`
	Down     time.Duration `key:"down" doc:"How long the killed service stays down."`
	Sweep    *Sweep        `key:"sweep" doc:"Applies the row rules to what real agents wrote."`
	Scan     *Scan         `key:"scan" doc:"Looks for keys in a git repository."`
	Ask      *Ask          `key:"ask" doc:"Gives a question and the tools to a model."`

	// Verb is the key that says what the step does, and ID its number in the suite.
	Verb string
	ID   int
	// Item is what ${item} gives in a step that each has repeated.
	Item any
	// Generated is set for a call that explore made up. Nobody asked for its result, so that is not kept.
	Generated bool
}

// Steps is a list that may be written as a single step.
type Steps []*Step

// ExpectsStatus reports whether the step's conditions say which HTTP status it is to get.
func (s *Step) ExpectsStatus() bool { return s.needs("call", "http_status") || s.needs("call", "code") }

// Title is the step's name, or else says what it does.
func (s *Step) Title() string {
	title := s.title()
	if item := printable.Cap(expr.Text(s.Item), 60); s.Item != nil && !strings.Contains(title, item) {
		return title + " (" + item + ")"
	}
	return title
}

func (s *Step) title() string {
	if s.Name != "" {
		return s.Name
	}
	if object := cmp.Or(s.Revoke, s.Rotate, s.Expire, s.Disable, s.Issue, s.Restart); object != "" {
		return s.Verb + " " + object
	}
	return cmp.Or(s.Call, s.Request, s.Verb)
}

// Inner returns the steps that this one contains.
func (s *Step) Inner() []*Step {
	switch {
	case s.Probe != nil:
		return s.Probe
	case s.Load != nil:
		return append(append([]*Step{}, s.Load.Mix...), s.Load.During...)
	}
	return nil
}

// An Action is work outside MCP. One field is set.
type Action struct {
	HTTP    *HTTP           `key:"http" doc:"Sends an HTTP request."`
	Exec    []expr.Template `key:"exec" doc:"Runs a program, with no shell."`
	Shell   *Shell          `key:"shell" doc:"Has bash run a line that is kept out of the suite and the evidence."`
	SQL     *SQL            `key:"sql" doc:"Runs one SQL statement."`
	Manual  expr.Template   `key:"manual" doc:"Asks the operator at the terminal."`
	Browser *Browser        `key:"browser" doc:"Works through web pages in a browser context of its own."`
}

// Shell is a command line as its user would type it.
type Shell struct {
	Source
	Line expr.Template            `key:"line,required" doc:"The line, as a rule from a variable."`
	With map[string]expr.Template `key:"with" doc:"The value that each {NAME} in the line stands for."`
}

// HTTP is an HTTP request.
type HTTP struct {
	Source
	Method  string                   `key:"method" doc:"Default: GET, or POST with a body."`
	URL     expr.Template            `key:"url,required" doc:"The URL."`
	Query   map[string]expr.Template `key:"query" doc:"Parameters to add to the URL, escaped."`
	Headers map[string]expr.Template `key:"headers" doc:"The headers."`
	Body    Value                    `key:"body" doc:"A string is sent as it is, anything else as JSON."`
	Status  int                      `key:"status" doc:"The status to expect. Default: any 2xx."`
}

// SQL is an SQL statement.
type SQL struct {
	Source
	DSN   expr.Template `key:"dsn" doc:"The database. Default: ${database.dsn}."`
	Query string        `key:"query,required" doc:"The statement. Values go in args, never in its text."`
	Args  Value         `key:"args" doc:"The values of its placeholders."`
}

// Browser is a sequence of gestures.
type Browser struct {
	Source
	Headers map[string]expr.Template `key:"headers" doc:"Headers for requests to the first page's origin."`
	Cookies map[string]expr.Template `key:"cookies" doc:"Cookies for the first page's site."`
	Steps   []*BrowserStep           `key:"steps,required" doc:"The gestures, starting with goto."`
}

// A BrowserStep is one gesture of a Browser action.
type BrowserStep struct {
	Source
	Gesture `key:",inline"`
}

// A Gesture is something that a person does on a page. One field is set.
type Gesture struct {
	Goto  expr.Template `key:"goto" doc:"Navigates to this URL."`
	See   *Element      `key:"see" doc:"Waits until an element is visible, is hidden or has some text."`
	Click *Element      `key:"click" doc:"Clicks an element."`
	Fill  *Element      `key:"fill" doc:"Types value into a field."`
	Read  *Element      `key:"read" doc:"Reads an element's text into data."`
}

// An Element is found by role and name, or by test id.
type Element struct {
	Source
	Role   string        `key:"role" doc:"Its ARIA role."`
	Name   expr.Template `key:"name" doc:"Its accessible name."`
	TestID expr.Template `key:"test_id" doc:"Its data-testid."`
	Text   expr.Template `key:"text" doc:"Text that it must contain."`
	Hidden bool          `key:"hidden" doc:"For see: no such element may be visible."`
	Value  expr.Template `key:"value" doc:"For fill: what to type."`
	Into   string        `key:"into" doc:"For read: the field of data that gets the text. Default: text."`
}

// Tools lists the server's tools.
type Tools struct {
	Source
	Names []string `key:"names" doc:"The exact set of names."`
}

// Start starts the server with a changed environment.
type Start struct {
	Source
	Env map[string]*expr.Template `key:"env" doc:"Overrides; null leaves a variable out."`
}

// Load is many concurrent calls.
type Load struct {
	Source
	As       Names             `key:"as" doc:"The identities. Default: the only one."`
	Sessions int               `key:"sessions" doc:"Sessions in all, shared out among the identities. Default: one each."`
	Calls    int               `key:"calls,required" doc:"Calls in all."`
	Mix      []*Step           `key:"mix,required" doc:"The call steps to draw from."`
	Seed     int               `key:"seed" doc:"The seed of the draw."`
	Rate     int               `key:"rate" doc:"The most calls in a second. Default: no limit."`
	During   []*Step           `key:"during" doc:"Steps to run part-way through, each with at."`
	Allow    []history.Outcome `key:"allow" enum:"error unknown" doc:"Outcomes that are no finding by themselves."`
}

// Explore makes the calls that nobody scripts.
type Explore struct {
	Source
	As         Names            `key:"as" doc:"The identities. Default: all."`
	Writes     Names            `key:"writes" doc:"Writing tools to call besides those of objects: true for those that are marked non-destructive, or a list, which may hold true. Each needs args, unless the step is disposable."`
	Reads      Names            `key:"reads,glob" doc:"Tools that only read although the server does not mark them so, as glob patterns."`
	Public     Names            `key:"public,glob" doc:"Tools and methods that may answer without a key, as glob patterns."`
	Shared     Names            `key:"shared,glob" doc:"Reading tools whose objects all tenants share, as glob patterns."`
	Disposable bool             `key:"disposable" doc:"The system's data may be changed or lost, so explore makes up the calls of writes, also on existing objects."`
	Skip       Names            `key:"skip,glob" doc:"Tools to leave out, as glob patterns."`
	Args       map[string]Value `key:"args" scope:"new object" doc:"Arguments by tool. A tool that reads gets the rest from explore; one that writes gets just these."`
	BadKeys    *int             `key:"bad_keys" doc:"How many requests may go with no key or a made-up one. Default: 3 in a run, and no limit if the suite can revoke keys."`
	Burst      *int             `key:"burst" doc:"How many reads it makes at once at its end. Default: 300."`
	Seed       int              `key:"seed" doc:"The seed of its choices."`
	Dry        bool             `key:"dry" doc:"Lists the plan, and calls nothing."`
}

// Sweep checks rows that the run did not cause.
type Sweep struct {
	Source
	Since    time.Duration    `key:"since,required" doc:"How far back to look, such as 24h."`
	DSN      expr.Template    `key:"dsn" doc:"The database of the three queries. Default: audit.dsn."`
	Owners   string           `key:"owners" doc:"A query that gives every key's id and its owner's id."`
	Users    string           `key:"users" doc:"A query that gives every user's id and email."`
	Revoked  string           `key:"revoked" doc:"A query that gives each revoked key's id and time of revocation."`
	Patterns []*regexp.Regexp `key:"patterns" doc:"What a key looks like, as regular expressions."`
}

// Scan looks for keys in a repository.
type Scan struct {
	Source
	Repository string           `key:"repository,required" doc:"The repository's folder."`
	Patterns   []*regexp.Regexp `key:"patterns" doc:"What a key looks like, as regular expressions."`
	Ignore     []*regexp.Regexp `key:"ignore" doc:"Matches of a pattern that are known dummies."`
}

// Ask is a conversation with a model.
type Ask struct {
	Source
	Question    expr.Template    `key:"question,required" doc:"What the person asks."`
	Uses        []*Use           `key:"uses" doc:"Calls that must succeed, in this order; others may lie between."`
	May         Names            `key:"may,glob" doc:"Further tools that the model may call although the server does not mark them read-only, as glob patterns."`
	Never       []string         `key:"never" doc:"Tools that must not be called."`
	Only        bool             `key:"only" doc:"No tool may be called that uses does not name."`
	Identifiers []*regexp.Regexp `key:"identifiers" doc:"Further patterns, besides IPs and CVE ids, that the answer must not invent."`
	Trials      int              `key:"trials" doc:"How many conversations to hold. Default: 1."`
	Pass        int              `key:"pass" doc:"How many of them must be right. Default: all."`
}

// Names reports whether uses names the tool.
func (a *Ask) Names(tool string) bool {
	return slices.ContainsFunc(a.Uses, func(use *Use) bool { return slices.Contains(use.Call, tool) })
}

// RulesOut reports whether never or only forbids the tool.
func (a *Ask) RulesOut(tool string) bool {
	return slices.Contains(a.Never, tool) || a.Only && !a.Names(tool)
}

// Permits reports whether the model may call the tool even if that writes.
func (a *Ask) Permits(tool string) bool {
	return !a.RulesOut(tool) && (a.Names(tool) || policy.Matches(a.May, tool))
}

// A Use is a call that a model has to make.
type Use struct {
	Source
	Call  Names        `key:"call,required" doc:"The tool, or a list of alternatives."`
	Where []*expr.Expr `key:"where" scope:"args" doc:"Conditions on its args."`
}

// A Value is any JSON whose strings are templates.
type Value struct {
	tree any
	set  bool
}

// Fixed is the value that is always this JSON.
func Fixed(tree any) Value { return Value{tree, true} }

// JSON returns a Fixed mapping as it is.
func (v Value) JSON() map[string]any {
	object, _ := v.tree.(map[string]any)
	return object
}

// IsSet reports whether the value was given.
func (v Value) IsSet() bool { return v.set }

// Fill evaluates the value.
func (v Value) Fill(scope *expr.Scope) (any, error) { return expr.Fill(v.tree, scope) }

// Names is a list that may be written as a single name.
type Names []string

// A Percent is written 50%.
type Percent int

// A Count is how many rows a call leaves.
type Count struct {
	history.Count
}

// RowsFor says how many rows the step's call leaves when it succeeds.
func (s *Suite) RowsFor(step *Step) Count {
	switch {
	case step.Rows != nil:
		return *step.Rows
	case s.Audit == nil:
		return Count{}
	}
	if count, ok := s.Audit.Rows[step.Call+step.Request]; ok {
		return count
	}
	if step.Request != "" {
		return Count{Count: history.Count{Open: true}} // "*" speaks of tools
	}
	return s.Audit.Rows["*"]
}
