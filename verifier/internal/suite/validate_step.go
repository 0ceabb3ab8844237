package suite

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// A verb says which other keys a step takes and what its conditions can read.
type verb struct {
	takes, gives string
	// session is set if the step talks to the server as its identity.
	session bool
}

var verbs = map[string]verb{
	"call":    {"as args outcome rows unlisted expect save headers meta cancel session batch outage", "args data rows requests", true},
	"request": {"as args outcome rows expect save headers meta cancel session outage", "args data rows requests", true},
	"tools":   {"as expect save", "tools", true},
	"start":   {"as expect save", "process", true},
	"ask":     {"as expect", "calls answer", true},
	"goto":    {"as", "", true},
	"see":     {"as", "", true},
	"click":   {"as", "", true},
	"fill":    {"as", "", true},
	"read":    {"as expect save", "data", true},
	"revoke":  {"probe writes rows expect", "data", false},
	"rotate":  {"probe writes rows expect", "data", false},
	"expire":  {"probe writes rows expect", "data", false},
	"disable": {"probe writes rows expect", "data", false},
	"issue":   {"expect save", "", false},
	"http":    {"as expect save", "data response", false},
	"exec":    {"as expect save", "data", false},
	"shell":   {"as expect save", "data", false},
	"sql":     {"as expect save", "data", false},
	"manual":  {"as expect save", "data", false},
	"browser": {"as expect save", "data", false},
	"load":    {"", "", false},
	"explore": {"", "new object", false},
	"restart": {"down", "", false},
	"sweep":   {"", "", false},
	"scan":    {"", "", false},
}

var (
	verbNames    = slices.Sorted(maps.Keys(verbs))
	stepKeys     = keysOf[Step]()
	actionVerbs  = keysOf[Action]()
	gestureVerbs = keysOf[Gesture]()
	everywhere   = strings.Fields("env identity vars call run database services tap audit item")
)

// A position is where a step stands, which limits what it can be.
type position struct {
	name  string
	verbs []string
	takes string
	// refuses are keys that the verb takes elsewhere.
	refuses []string
}

var (
	topLevel = position{name: "a step", verbs: verbNames}
	asProbe  = position{"a probe", []string{"call", "request"}, "", []string{"as", "outcome", "save", "cancel", "session", "batch", "outage"}}
	inMix    = position{"a step of a mix", []string{"call", "request"}, "weight", []string{"as", "save", "cancel", "session", "batch", "outage"}}
	inDuring = position{"a step during a load", append([]string{"revoke", "issue", "restart"}, actionVerbs...), "at", []string{"probe", "writes", "rows", "save"}}
)

type scenarioState struct {
	*Scenario
	saved []string
	// issued lists identities whose key an earlier step has replaced.
	issued []string
}

func (v *validator) step(sc *scenarioState, s *Step, at position) {
	if s.node == nil || s.entries == nil && !isNull(s.node) {
		return
	}
	if s.Verb = v.oneOf(&s.Source, at.name, at.verbs...); s.Verb == "" {
		return
	}
	spec := verbs[s.Verb]
	for _, e := range s.entries {
		key := e.key.Value
		taken := key == s.Verb || key == "name" || key == "name_zh" || key == "each" || key == "timeout" || key == at.takes ||
			slices.Contains(strings.Fields(spec.takes), key) && !slices.Contains(at.refuses, key)
		if !taken && slices.Contains(stepKeys, key) && !v.reported(e) {
			v.add(e.key, "%s does not go with %s in %s", key, s.Verb, at.name)
		}
	}
	if at.name == topLevel.name || at.name == inDuring.name {
		v.actor(sc, s, spec)
	}
	v.conditions(&s.Source, "expect", s.Expect...)
	v.stepNames(sc, s, spec, at)
	v.details(sc, s, at)
	for name := range s.Save {
		sc.saved = append(sc.saved, name)
	}
}

// actor settles which identity a step acts as.
func (v *validator) actor(sc *scenarioState, s *Step, spec verb) {
	switch {
	case slices.Contains([]string{"revoke", "rotate", "expire", "disable", "issue"}, s.Verb):
		s.As = cmp.Or(s.Revoke, s.Rotate, s.Expire, s.Disable, s.Issue)
		v.identity(s.As, s.entry(s.Verb).value)
	case s.has("as") || s.As != "":
		v.identity(s.As, s.entry("as").value)
	case spec.session || s.Load == nil && s.Explore == nil && s.Uses("identity"):
		s.As = v.onlyIdentity(s.node)
	}
	if sc.Server == nil && (spec.session || s.Load != nil || s.Explore != nil || s.Probe != nil) {
		v.add(s.entry(s.Verb).key, "%s needs a server section", s.Verb)
	}
}

func (v *validator) identity(name string, at *yaml.Node) {
	if v.suite.Identities[name] == nil {
		v.add(at, "unknown identity %q%s", name, spelling.Hint(name, InFileOrder(v.suite.Identities)))
	}
}

func (v *validator) onlyIdentity(at *yaml.Node) string {
	names := InFileOrder(v.suite.Identities)
	if len(names) > 1 {
		v.add(at, `say with "as" which identity acts: %s`, strings.Join(names, ", "))
	}
	return names[0]
}

// stepNames checks the names that a step's own expressions read.
func (v *validator) stepNames(sc *scenarioState, s *Step, spec verb, at position) {
	if s.Inner() != nil && len(s.Expect) == 0 {
		return // the inner steps answer for theirs
	}
	for _, u := range s.uses {
		root := u.Path[0]
		switch {
		case root == "vars" && len(u.Path) == 2 && !u.Guarded && !slices.Contains(sc.saved, u.Path[1]):
			v.add(u.node, "no earlier step of this scenario saves %q%s", u.Path[1], spelling.Nearest(u.Path[1], sc.saved))
		case root == "item" && s.Item == nil && at.name == topLevel.name:
			v.add(u.node, "item needs each")
		case slices.Contains(everywhere, root), root == "args" && (s.Ask != nil || s.Probe != nil):
		case !slices.Contains(strings.Fields(spec.gives), root):
			v.add(u.node, "%s gives no %s%s", s.Verb, root, spelling.Hint(root, strings.Fields(spec.gives)))
		case (root == "rows" || root == "requests") && at.name == inMix.name:
			v.add(u.node, "%s cannot be told apart by call under load", root)
		}
	}
	for name, e := range s.Save {
		if e != nil && e.Uses("rows") {
			v.add(s.entry("save").key, "%s cannot be saved from rows: they are final only at the end of the run", name)
		}
	}
}

func (v *validator) details(sc *scenarioState, s *Step, at position) {
	v.count(&s.Source, s.Rows)
	if s.Rows != nil && v.suite.Audit == nil {
		v.add(s.entry("rows").key, "rows needs an audit section")
	}
	page := sc.Server != nil && sc.Server.Page.IsSet()
	switch s.Verb {
	case "call", "request":
		s.Outcome = cmp.Or(s.Outcome, history.OutcomeOK)
		v.notEmpty(&s.Source, s.Verb, len(s.Call+s.Request))
		if args := s.entry("args").value; s.has("args") && args.Kind == yaml.SequenceNode {
			v.add(args, "args is a mapping from names to values")
		}
		if s.Request == "tools/call" {
			v.add(s.entry("request").value, "use a call step, to which the policy and the audit rules apply")
		}
		if s.Request != "" && page {
			v.add(s.entry("request").key, "a page offers only tools")
		}
		v.manner(sc, s)
	case "explore":
		v.explore(s.Explore)
	case "start":
		if sc.Server != nil && sc.Server.Command == nil && (sc.Server.Client == nil || sc.Server.Remote()) {
			v.add(s.entry("start").key, "start needs a server that is a command")
		}
	case "revoke", "rotate", "expire":
		v.revoke(sc, s)
		v.probes(sc, s, at)
	case "disable":
		if v.probes(sc, s, at); v.suite.Keys.Disable == nil {
			v.add(s.entry("disable").key, "disable needs keys.disable and keys.enable")
		}
	case "issue":
		sc.issued = append(sc.issued, s.Issue)
		if identity := v.suite.Identities[s.Issue]; v.suite.Keys.Issue == nil && (identity == nil || identity.OAuth == nil) {
			v.add(s.entry("issue").key, "issue needs keys.issue")
		}
	case "load":
		v.load(sc, s.Load)
	case "restart":
		if names := InFileOrder(v.suite.Services); !slices.Contains(names, s.Restart) {
			v.add(s.entry("restart").value, "unknown service %q%s", s.Restart, spelling.Hint(s.Restart, names))
		}
	case "sweep":
		v.sweep(s)
	case "ask":
		v.ask(s.Ask)
	case "goto", "see", "click", "fill", "read":
		v.gesture(&s.Gesture)
		if sc.Server != nil && !page {
			v.add(s.entry(s.Verb).key, "%s needs a server that is a page; elsewhere, put it in a browser action", s.Verb)
		}
	default:
		v.action(&s.Source, &s.Action)
	}
}

func (v *validator) revoke(sc *scenarioState, s *Step) {
	identity := v.suite.Identities[s.As]
	if v.suite.Keys.Ending(s.Verb) == nil && (identity == nil || identity.OAuth == nil || s.Verb != "revoke") {
		v.add(s.entry(s.Verb).key, "%[1]s needs keys.%[1]s", s.Verb)
	}
	if identity != nil && (!v.suite.Issues(s.As) || identity.OAuth != nil && identity.OAuth.RefreshToken.IsSet()) && !identity.Disposable && !slices.Contains(sc.issued, s.As) {
		v.add(s.entry(s.Verb).value, "the run did not issue this key; to let it be revoked, give %q disposable: true", s.As)
	}
}

func (v *validator) probes(sc *scenarioState, s *Step, at position) {
	for _, probe := range s.Probe {
		v.step(sc, probe, asProbe)
		probe.ID, probe.As, probe.Timeout = s.ID, s.As, cmp.Or(probe.Timeout, s.Timeout)
	}
	if len(s.Probe) == 0 && at.name == topLevel.name {
		v.add(s.entry(s.Verb).key, "%s needs a probe, such as probe: {call: TOOL}", s.Verb)
	}
}

// Limits of a load step.
const (
	maxSessions = 1024
	maxCalls    = 2_000_000
)

func (v *validator) load(sc *scenarioState, l *Load) {
	if len(l.As) == 0 {
		l.As = Names{v.onlyIdentity(l.node)}
	}
	for _, name := range l.As {
		v.identity(name, l.entry("as").value)
	}
	l.Sessions = cmp.Or(l.Sessions, len(l.As))
	if l.Sessions < len(l.As) || l.Sessions > maxSessions {
		v.add(l.entry("sessions").value, "sessions must be from %d, one for each identity, to %d", len(l.As), maxSessions)
	}
	if l.has("calls") && (l.Calls < 1 || l.Calls > maxCalls) {
		v.add(l.entry("calls").value, "calls must be from 1 to %d", maxCalls)
	}
	v.notEmpty(&l.Source, "mix", len(l.Mix))
	for _, s := range l.Mix {
		if s.has("weight") && s.Weight < 1 {
			v.add(s.entry("weight").value, "weight must be at least 1; to leave the call out, remove it from the mix")
		}
		s.ID, s.Weight = v.steps, cmp.Or(s.Weight, 1)
		v.step(sc, s, inMix)
		if v.suite.RowsFor(s).PerRequest {
			v.add(s.node, "requests cannot be told apart by call under load; give this step a number of rows")
		}
	}
	for _, s := range l.During {
		s.ID = v.steps
		v.step(sc, s, inDuring)
		if !s.has("at") {
			v.add(s.node, `"at" is missing: say when the step runs, such as at: 50%%`)
		}
		if s.Revoke != "" && !slices.Contains(l.As, s.Revoke) {
			v.add(s.entry("revoke").value, "%q makes none of the load's calls, so nothing would prove the revocation", s.Revoke)
		}
	}
}

func (v *validator) sweep(s *Step) {
	needs := func(key string, fields ...history.Field) {
		for _, field := range fields {
			if s.Sweep.has(key) && v.suite.Audit.Mapping[field] == "" {
				v.add(s.Sweep.entry(key).key, "%s needs audit.columns.%s", key, field)
			}
		}
	}
	if v.suite.Audit == nil {
		v.add(s.entry("sweep").key, "sweep needs an audit section")
		return
	}
	if s.Sweep.has("dsn") || v.suite.Audit.Kind != "dsn" && s.Sweep.given("users", "owners", "revoked") != nil {
		v.dsn(&s.Sweep.Source, &s.Sweep.DSN)
	}
	needs("since", history.FieldTime)
	needs("revoked", history.FieldKeyID)
	needs("users", history.FieldUserID)
	needs("owners", history.FieldKeyID, history.FieldUserID)
}

func (v *validator) ask(a *Ask) {
	a.Trials = cmp.Or(a.Trials, 1)
	if a.Pass = cmp.Or(a.Pass, a.Trials); a.Pass > a.Trials {
		v.add(a.entry("pass").value, "pass cannot be more than the %d trials", a.Trials)
	}
	for _, u := range a.Uses {
		v.notEmpty(&u.Source, "call", len(u.Call))
		v.conditions(&u.Source, "where", u.Where...)
	}
}

func (v *validator) action(part *Source, a *Action) {
	v.notEmpty(part, "exec", len(a.Exec))
	if a.Shell != nil && slices.ContainsFunc(everywhere, func(name string) bool { return name != "env" && a.Shell.Line.Uses(name) }) {
		v.add(a.Shell.entry("line").value, "the shell would run such a value as code; write {NAME} in the line, and give the value under with")
	}
	if a.SQL != nil {
		v.dsn(&a.SQL.Source, &a.SQL.DSN)
		if query := a.SQL.entry("query").value; a.SQL.has("query") && strings.Contains(strings.ReplaceAll(query.Value, "$${", ""), "${") {
			v.add(query, "a query cannot contain ${…}; use a placeholder and args")
		}
	}
	if a.Browser == nil {
		return
	}
	v.notEmpty(&a.Browser.Source, "steps", len(a.Browser.Steps))
	for i, s := range a.Browser.Steps {
		if verb := v.oneOf(&s.Source, "a browser step", gestureVerbs...); i == 0 && verb != "goto" && verb != "" {
			v.add(s.node, "a browser action starts with goto")
		}
		v.gesture(&s.Gesture)
	}
}
