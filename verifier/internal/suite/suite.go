// Package suite turns a suite file into a checked model, or into a list of all
// its mistakes.
//
// The struct tags are the format's one definition: the decoder and the JSON
// Schema both read them. `key` names the YAML key and may add "required" or
// "inline"; `doc` describes it; `enum` lists its values; `scope` adds names
// that expressions below it may use.
package suite

import (
	"cmp"
	"crypto/tls"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/clientconfig"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// DefaultIdentity stands in when a suite declares no identities.
const DefaultIdentity = "default"

// DefaultConnections is the default of keys.connections. One replica of three is
// missed by the calls before a revocation, or by those after it, with a chance of 2·(2/3)^19, or 0.09%.
const DefaultConnections = 19

// DefaultRefused is the default of keys.refused.
const DefaultRefused = "call.code == 401"

// A Suite is a whole suite file.
type Suite struct {
	Source
	Version    int                  `key:"version,required" doc:"The suite format's version: 1."`
	Name       string               `key:"name" doc:"The suite's name in reports. Default: the file's name."`
	Include    Names                `key:"include" doc:"Files whose sections this one adds to and overrides."`
	Tested     *Tested              `key:"tested" doc:"What the evidence should name as having been tested."`
	Server     *Server              `key:"server" scope:"identity vars call" doc:"The MCP server under test."`
	Identities map[string]*Identity `key:"identities" doc:"The people whose keys the scenarios use, by name."`
	Keys       Keys                 `key:"keys" scope:"identity vars call" doc:"How keys are issued, revoked and refused."`
	Audit      *Audit               `key:"audit" doc:"The audit table. Without it the suite is a plain MCP test."`
	Objects    map[string]*Object   `key:"objects" doc:"The kinds of object that explore may make, change and delete, by name."`
	Secrets    Names                `key:"secrets" doc:"The names of arguments and fields that hold secrets, beside those that sound so."`
	Database   *Database            `key:"database" doc:"A throwaway MySQL for the run."`
	Services   map[string]*Service  `key:"services" doc:"Programs that the run starts, in this order."`
	Tap        *Tap                 `key:"tap" doc:"A proxy or a mock between the server and its backend, at ${tap.url}."`
	Policy     *Policy              `key:"policy" doc:"Which tools and capabilities are allowed."`
	Waivers    []*Waiver            `key:"waivers" doc:"Findings to set aside, each with its reason."`
	Checklist  []*Item              `key:"checklist" doc:"The items of the sign-off."`
	Model      *Model               `key:"model" doc:"The language model that ask steps use."`
	TLS        *TLS                 `key:"tls" doc:"A private authority and a client certificate."`
	Chromium   string               `key:"chromium" doc:"The browser's path. Default: MCPVERIFY_CHROMIUM, else found on PATH."`
	Timeout    time.Duration        `key:"timeout" doc:"The time limit of a call or action. Default: 30s."`
	Parallel   int                  `key:"parallel" doc:"How many independent scenarios may run at once. Default: 1."`
	Scenarios  []*Scenario          `key:"scenarios,required" scope:"identity vars call item" doc:"What to run."`

	// File is the path as given, and Dir the absolute folder where relative paths start.
	File, Dir string
	Digest    string
	Included  []File
	files     *Mistakes
	// Env is the environment that ${env.…} reads, and EnvUsed the names read.
	Env     map[string]string
	EnvUsed []string
	// FewSessions is set for the first run of init, if the server is slow to start.
	FewSessions bool
}

// Tested names the build.
type Tested struct {
	Source
	Files     Names                    `key:"files" doc:"Files whose digests to note, as glob patterns."`
	Version   KeyActions               `key:"version" scope:"identity call" doc:"An action whose data, or what it saves as version, is the build's version."`
	Addresses map[string]expr.Template `key:"addresses" doc:"Addresses to note, such as the backend's."`
}

// A Server says how to reach the MCP server.
type Server struct {
	Source
	Command   []expr.Template          `key:"command" doc:"A stdio server: the program and its arguments."`
	URL       expr.Template            `key:"url" doc:"A streamable HTTP server."`
	Client    *Client                  `key:"client" doc:"An entry in an MCP client's configuration."`
	Page      expr.Template            `key:"page" doc:"A web page that offers tools through WebMCP."`
	Env       map[string]expr.Template `key:"env" doc:"The child's environment, besides PATH, HOME and the like."`
	Inherit   []string                 `key:"inherit" doc:"Further variables that the child gets, where they are set."`
	Headers   map[string]expr.Template `key:"headers" doc:"HTTP headers, evaluated for each request."`
	Cookies   map[string]expr.Template `key:"cookies" doc:"The page's cookies."`
	Meta      map[string]expr.Template `key:"meta" doc:"Fields for each request's _meta, such as a marker for a stdio server."`
	Failed    *expr.Expr               `key:"failed" scope:"call data" doc:"The condition under which a tool's result is an error, although isError is not set."`
	Throttled *expr.Expr               `key:"throttled" scope:"call data" doc:"The condition under which an answer is a rate limit, besides code 429."`
	Transport string                   `key:"transport" enum:"streamable sse" doc:"sse for the old HTTP+SSE transport."`
	Protocol  string                   `key:"protocol" enum:"2024-11-05 2025-03-26 2025-06-18 2025-11-25 2026-07-28" doc:"The one MCP revision to accept."`
}

// A Client names an entry in an MCP client's configuration file.
type Client struct {
	Source
	Config  string `key:"config,required" doc:"The configuration file."`
	Name    string `key:"name,required" doc:"The entry under mcpServers or servers."`
	Project string `key:"project" doc:"For Claude Code: the project whose entries apply. Default: the one that holds the suite."`

	// Entry is the entry as a server, once it has been read.
	Entry clientconfig.Entry
}

// An Identity is a person with a key.
type Identity struct {
	Source
	Owner      Owner         `key:"owner" doc:"Whom the key's rows must name."`
	Key        expr.Template `key:"key" doc:"The key. Without one, keys.issue makes one for each scenario."`
	KeyID      expr.Template `key:"key_id" doc:"The key's id, as audit rows and keys.revoke know it."`
	OAuth      *OAuth        `key:"oauth" doc:"Gets tokens from an authorization server, in place of a key."`
	TLS        *TLS          `key:"tls" doc:"The identity's own client certificate."`
	Tenant     expr.Template `key:"tenant" doc:"The tenant that the person belongs to, as rows name it."`
	Vars       Value         `key:"vars" doc:"Free values, as ${identity.vars.NAME}."`
	Disposable bool          `key:"disposable" doc:"Lets the run revoke a key that was there before."`
}

// An Owner is the user that a key belongs to.
type Owner struct {
	Source
	ID    Value         `key:"id" doc:"The user's id."`
	Email expr.Template `key:"email" doc:"The user's email address."`
}

// Keys says how keys are managed.
type Keys struct {
	Source
	Issue       KeyActions         `key:"issue" doc:"Makes a key for ${identity}; a save must give key, and should give key_id."`
	Revoke      KeyActions         `key:"revoke" doc:"Revokes the key of ${identity}. Leave it out for tokens that only expire."`
	Rotate      KeyActions         `key:"rotate" doc:"Replaces the key of ${identity}; a save must give its successor as key."`
	Expire      KeyActions         `key:"expire" doc:"An action after which the key of ${identity} has expired."`
	Disable     KeyActions         `key:"disable" doc:"Disables the owner of ${identity}."`
	Enable      KeyActions         `key:"enable" doc:"Enables that person again."`
	ShortLived  *ShortLived        `key:"short_lived" doc:"How to make a key that ends by itself."`
	Endings     map[string]*Ending `key:"endings" doc:"Further ways in which a person's access ends, by name."`
	Connections int                `key:"connections" doc:"How many connections use a key before a step revokes it, so that every replica has seen it. Default: 19."`
	Refused     *expr.Expr         `key:"refused" scope:"data" doc:"The condition under which a call counts as refused. Default: call.code == 401."`
	Grace       time.Duration      `key:"grace" doc:"How long a revoked key may go on working. Default: 0s."`
}

// ShortLived is for systems that can set a key's lifetime only when they issue it.
type ShortLived struct {
	Source
	Issue    KeyActions    `key:"issue,required" doc:"Makes such a key for ${identity}, and saves it as keys.issue does."`
	Lifetime time.Duration `key:"lifetime,required" doc:"How long it lives."`
}

// An Ending is a change to a person after which their keys must not work, such as a demotion.
type Ending struct {
	Source
	As   string     `key:"as,required" doc:"The identity to whom it is done."`
	End  KeyActions `key:"end,required" doc:"Takes the access of ${identity} away."`
	Undo KeyActions `key:"undo,required" doc:"Gives it back."`
}

// KeyActions are run in order. A single one may be written without the list.
type KeyActions []*KeyAction

// A KeyAction is an action with conditions of its own.
type KeyAction struct {
	Source
	Action  `key:",inline"`
	Timeout time.Duration         `key:"timeout" doc:"The action's time limit."`
	Expect  []*expr.Expr          `key:"expect" scope:"data response" doc:"Conditions that show that the action worked."`
	Save    map[string]*expr.Expr `key:"save" scope:"data response" doc:"Where key and key_id are in the action's data. Any other name becomes ${identity.vars.NAME}."`
}

// Audit describes the trail. A key with the tag source names a kind of source, and the tag is what findings call it.
type Audit struct {
	Source
	DSN         expr.Template      `key:"dsn" source:"table" doc:"The database. A SELECT-only account is enough. Default: ${database.dsn}."`
	File        expr.Template      `key:"file" source:"log" doc:"Files of JSON lines, as a glob pattern."`
	Output      string             `key:"output" source:"output" doc:"The service whose output holds the records, or server for a stdio server's stderr."`
	HTTP        *Feed              `key:"http" source:"API" scope:"after paging vars" doc:"An API that lists the records."`
	Exec        []expr.Template    `key:"exec" source:"command" scope:"after paging" doc:"A command that prints the records."`
	Webhook     *Receiver          `key:"webhook" source:"webhook" doc:"A receiver at ${audit.url} to which the system posts records."`
	OTLP        *Receiver          `key:"otlp" source:"OTLP" doc:"An OTLP/HTTP receiver at ${audit.url} for spans and logs."`
	Pattern     *regexp.Regexp     `key:"pattern" doc:"For lines that are no JSON: its named groups make the record."`
	From        string             `key:"from" doc:"A table, or a FROM clause with joins. Default: audit_logs."`
	Where       string             `key:"where" doc:"Leaves out rows of no concern. Never filter on what a rule checks."`
	Columns     map[string]*string `key:"columns" doc:"For each field an SQL expression or, for the other sources, CEL over record; null where there is none."`
	ActorType   string             `key:"actor_type" doc:"The value that marks an agent. Default: agent."`
	Metadata    []string           `key:"metadata" doc:"Metadata fields that must have values. Default: agent_id, agent_name, auth_method."`
	Expect      []*expr.Expr       `key:"expect" scope:"row identity call" doc:"Conditions that every row of a call must meet."`
	Rows        map[string]Count   `key:"rows" doc:"Rows for each successful call, by tool or \"*\": 3, 0, \"1+\" or requests. Default: 1."`
	Actions     map[string]Names   `key:"actions" doc:"The actions that each tool's rows may have."`
	SideEffects []string           `key:"side_effects" doc:"The actions of what the system does by itself after a call, such as a notification. Those rows need not name the caller."`
	Revoked     Names              `key:"revoked" doc:"The actions that say that a key was revoked."`
	Mutable     []string           `key:"mutable" doc:"What the backend fills in after it first wrote the row: time, action, resource, metadata, outcome, or a column that is not mapped."`
	Settle      time.Duration      `key:"settle" doc:"How late a row may arrive. Without it, a run paces itself by 2s, and waits up to 30s for a row that is later."`
	Skew        time.Duration      `key:"skew" doc:"How far the database's clock may be off. Default: 2s."`
	Timezone    string             `key:"timezone" doc:"The zone of times stored without one, as Asia/Shanghai or +08:00. Default: the database's."`
	Refusals    bool               `key:"refusals" doc:"Requires rows for refused calls and for revocations."`
	Attempts    bool               `key:"attempts" doc:"Requires a row for each scripted call that fails too, as explore does."`
	Unlogged    []AttemptKind      `key:"unlogged" doc:"The attempts that need no row."`
	Outage      *Outage            `key:"outage" scope:"identity vars call" doc:"How to make the audit store unwritable for a while."`
	MinCoverage int                `key:"min_coverage" doc:"The percentage of offered tools whose rows must be verified."`

	// Patience is how long a late row is waited for, if the suite does not state Settle.
	Patience time.Duration
	// Mapping is Columns with the defaults filled in, and Zone is Timezone parsed.
	Mapping map[history.Field]string
	Zone    *time.Location
	// Kind is the key that names the source. For any but dsn, Fields and Filter are Mapping and Where compiled.
	Kind   string
	Fields map[history.Field]*expr.Expr
	Filter *expr.Expr
}

// A Feed is an API that lists audit records.
type Feed struct {
	HTTP        `key:",inline"`
	Records     *expr.Expr `key:"records" scope:"data response" doc:"The list of records in the reply. Default: data."`
	Next        *expr.Expr `key:"next" scope:"data response" doc:"The next page's token, which becomes ${paging.next}."`
	Login       KeyActions `key:"login" scope:"identity call" doc:"Actions that run first, and again after a 401. What they save becomes ${vars.NAME}."`
	NewestFirst bool       `key:"newest_first" doc:"The list starts with the newest record."`
}

// A Receiver listens on loopback.
type Receiver struct {
	Source
	Port int `key:"port" doc:"The port, for a system that is already running. Default: any."`
}

// TLS says whom to trust and how to prove who we are, in every HTTP request.
type TLS struct {
	Source
	CA   string `key:"ca" doc:"A PEM file of authorities to trust besides the system's."`
	Cert string `key:"cert" doc:"A PEM file with a client certificate."`
	Key  string `key:"key" doc:"A PEM file with its private key. Default: the same file."`

	// Config is the files, read.
	Config *tls.Config
}

// OAuth says how an identity gets its tokens.
type OAuth struct {
	Source
	ClientID      expr.Template `key:"client_id" doc:"The client. Without one, a client is registered."`
	ClientSecret  expr.Template `key:"client_secret" doc:"Its secret."`
	Issuer        expr.Template `key:"issuer" doc:"The authorization server to trust. Needed unless it has the MCP server's origin."`
	Origins       Names         `key:"origins" doc:"Further origins at which the issuer has its endpoints, such as https://tokens.example.test."`
	Scopes        Names         `key:"scopes" doc:"The scopes to ask for. Default: those that the MCP server names."`
	Grant         string        `key:"grant" enum:"client_credentials refresh_token authorization_code" doc:"Default: what refresh_token or login implies, else client_credentials."`
	RefreshToken  expr.Template `key:"refresh_token" doc:"A stored refresh token."`
	Login         KeyActions    `key:"login" scope:"identity vars call oauth" doc:"Actions that log in at ${oauth.url}. Default: a person at the terminal."`
	RedirectPort  int           `key:"redirect_port" doc:"The port of the redirect URI, http://127.0.0.1:PORT/callback. Default: any."`
	Resource      expr.Template `key:"resource" doc:"The resource to ask tokens for. Default: the one that the MCP server names. With none, no resource is sent, as Entra wants it."`
	Audience      expr.Template `key:"audience" doc:"The audience to ask for, as Auth0 wants it."`
	OtherResource expr.Template `key:"other_resource" doc:"Another resource of the issuer, whose tokens this server must refuse."`
}

// An Outage keeps the system from writing its audit log.
type Outage struct {
	Source
	Begin KeyActions `key:"begin,required" doc:"Makes the store unwritable."`
	End   KeyActions `key:"end,required" doc:"Makes it writable again. It also runs after Ctrl-C."`
}

// A Database is a throwaway MySQL.
type Database struct {
	Source
	Container string   `key:"container,required" doc:"The image, such as mysql:8.4. MCPVERIFY_MYSQL_IMAGE overrides it."`
	Init      []string `key:"init" doc:"SQL files to load, in order."`
}

// A Service is a program that runs for the whole run.
type Service struct {
	Source
	Command []expr.Template          `key:"command,required" doc:"The program and its arguments."`
	Env     map[string]expr.Template `key:"env" doc:"Its environment."`
	Ready   expr.Template            `key:"ready" doc:"A URL that answers 2xx once the service is up, or tcp://host:port."`
	Timeout time.Duration            `key:"timeout" doc:"How long it may take to come up."`
}

// A Tap stands between the server and its backend.
type Tap struct {
	Source
	Target expr.Template `key:"target" doc:"The backend to pass requests on to."`
	Mock   []*Mock       `key:"mock" doc:"Canned replies. The first that fits is used."`
	Port   int           `key:"port" doc:"The loopback port, for a server that is already running. Default: any."`
}

// A Mock is a canned reply.
type Mock struct {
	Source
	Method       string            `key:"method" doc:"The method to answer. Default: any."`
	Path         string            `key:"path,required" doc:"The path to answer; * stands for one segment."`
	Headers      map[string]string `key:"headers" doc:"Headers that the request must have."`
	Status       int               `key:"status" doc:"The reply's status. Default: 200."`
	ReplyHeaders map[string]string `key:"reply_headers" doc:"The reply's headers."`
	Body         Value             `key:"body" doc:"The reply: a string as it is, anything else as JSON."`
}

// A Policy says what a server may offer and do.
type Policy struct {
	Source
	ToolLists    `key:",inline"`
	Environment  string                `key:"environment" doc:"The entry of environments that applies."`
	Environments map[string]*ToolLists `key:"environments" doc:"Further lists, by environment."`
	Capabilities []string              `key:"capabilities" doc:"The capabilities that the server may declare. Default: any."`
	Grant        []string              `key:"grant" enum:"sampling roots" doc:"What the server may ask of the client."`
	Roots        []string              `key:"roots" doc:"The URIs given to a server that is granted roots."`
}

// ToolLists sorts tools by glob patterns.
type ToolLists struct {
	Allow       []string `key:"allow,glob" doc:"The only tools that may be offered or called."`
	Deny        []string `key:"deny,glob" doc:"Tools that must not be offered or called."`
	Destructive []string `key:"destructive,glob" doc:"Tools that run only with approval."`
}

// A Waiver sets findings aside.
type Waiver struct {
	Source
	Rule      history.Rule      `key:"rule,required" doc:"The rule."`
	Match     string            `key:"match" doc:"Whole words that the finding must contain."`
	Tool      string            `key:"tool,glob" doc:"The tool that the finding is about, as a glob pattern."`
	Situation history.Situation `key:"situation" doc:"The situation in which explore made the call."`
	Ending    string            `key:"ending" enum:"succeeded failed denied invalid refused throttled unanswered" doc:"How the call ended."`
	Identity  string            `key:"identity" doc:"Who made the call."`
	Argument  string            `key:"argument" doc:"What explore varied, as a finding gives it."`
	Until     string            `key:"until" doc:"The last day, in UTC, on which the waiver holds, as 2027-03-31."`
	Reason    string            `key:"reason,required" doc:"Why it is acceptable. Reports show this."`

	// Lapses is the end of that day.
	Lapses time.Time
}

// An Item is a box of the checklist.
type Item struct {
	Source
	ID       string         `key:"id,required" doc:"The id that scenarios name under covers."`
	Title    string         `key:"title,required" doc:"What must hold."`
	TitleZH  string         `key:"title_zh" doc:"The title in Chinese reports."`
	Rules    []history.Rule `key:"rules" doc:"Rules that must have examined something for the item to pass."`
	Optional bool           `key:"optional" doc:"The sign-off does not wait for this item."`
	Summary  bool           `key:"summary" doc:"The item holds when all other required items do."`
}

// A Model is an OpenAI-compatible chat endpoint.
type Model struct {
	Source
	URL       string `key:"url,required" doc:"The API's base URL, such as http://127.0.0.1:8000/v1. Empty: ask steps are not run."`
	API       string `key:"api" enum:"openai anthropic" doc:"openai (the default), for any compatible chat completions API, or anthropic."`
	Name      string `key:"name,required" doc:"The model's name."`
	Key       string `key:"key" doc:"The API key."`
	System    string `key:"system" doc:"A system prompt."`
	MaxTurns  int    `key:"max_turns" doc:"Model replies in one conversation. Default: 10."`
	MaxReply  int    `key:"max_reply" doc:"Tokens in one reply. Default: 4096."`
	MaxTokens int    `key:"max_tokens" doc:"Tokens in one conversation, in and out. Default: 200000."`

	// TLS is the suite's, or nil.
	TLS *tls.Config
}

// A Scenario is a sequence of steps with sessions, keys and vars of its own.
type Scenario struct {
	Source
	Name    string  `key:"name,required" doc:"A name that is unique in the suite."`
	NameZH  string  `key:"name_zh" doc:"Its name in Chinese reports."`
	Covers  Names   `key:"covers" doc:"The checklist items that it gives evidence for."`
	Server  *Server `key:"server" doc:"Another server than the suite's."`
	Steps   []*Step `key:"steps,required" doc:"The steps, in order. The first that fails ends the scenario."`
	Finally []*Step `key:"finally" doc:"Steps that run at the end, also after a failure and after Ctrl-C."`
}

// InFileOrder returns a section's names in the order in which they were written, those of included files first.
func InFileOrder[T interface{ Place() Place }](section map[string]T) []string {
	return slices.SortedFunc(maps.Keys(section), func(a, b string) int {
		p, q := section[a].Place(), section[b].Place()
		return cmp.Or(q.Line/fileLines-p.Line/fileLines, p.Line-q.Line, p.Column-q.Column, cmp.Compare(a, b))
	})
}

// Ending returns the actions of a way to end a key: "revoke", "rotate", "expire" or "disable".
func (k *Keys) Ending(way string) KeyActions {
	if ending := k.Endings[way]; ending != nil {
		return ending.End
	}
	return map[string]KeyActions{"revoke": k.Revoke, "rotate": k.Rotate, "expire": k.Expire, "disable": k.Disable}[way]
}

// IsOneRequest reports whether the actions are no more than one request, command or statement.
func (actions KeyActions) IsOneRequest() bool {
	return len(actions) == 0 || len(actions) == 1 && (actions[0].HTTP != nil || actions[0].Exec != nil || actions[0].Shell != nil || actions[0].SQL != nil)
}

// CanIssueFor reports whether keys.issue makes a key that is the identity's. Actions that do not look at
// ${identity} make one person's keys: those of the identities that have none, or else those of the first.
func (s *Suite) CanIssueFor(name string) bool {
	names := InFileOrder(s.Identities)
	return s.Issues(name) || slices.ContainsFunc(s.Keys.Issue, func(a *KeyAction) bool { return a.Uses("identity") || a.Manual.IsSet() }) ||
		name == names[0] && !slices.ContainsFunc(names, s.Issues)
}
