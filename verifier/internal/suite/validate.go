package suite

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A validator checks what the shape of the file cannot, and fills in defaults.
type validator struct {
	*decoder
	suite *Suite
	steps int
}

func (v *validator) validate() {
	s := v.suite
	if s.has("version") && s.Version != 1 {
		v.add(s.entry("version").value, "this mcpverify reads suites of version 1")
	}
	v.server(s.Server)
	v.keys()
	if s.Tested != nil {
		v.actions(&s.Tested.Source, "version", s.Tested.Version)
	}
	v.identities()
	v.audit()
	v.objects()
	v.policy()
	v.environment()
	v.scenarios()
	v.checklist()
	for _, u := range s.uses {
		v.name(u)
	}
}

// oneOf returns the one key of the part that says what it is.
func (v *validator) oneOf(part *Source, what string, keys ...string) string {
	given := part.given(keys...)
	switch {
	case len(given) > 1:
		v.add(part.entry(given[1]).key, "%s has one of %s, not both", what, strings.Join(given[:2], " and "))
	case len(given) == 0:
		// A misspelled verb has been reported already.
		if !slices.ContainsFunc(part.entries, func(e entry) bool { return v.reported(e) }) {
			v.add(part.node, "%s needs one of %s", what, strings.Join(keys, ", "))
		}
		return ""
	}
	return given[0]
}

func (v *validator) reported(e entry) bool {
	return slices.ContainsFunc(v.list, func(m mistake) bool { return m.Place == placeOf(e.key) })
}

// refuse reports those of the keys that the part has.
func (v *validator) refuse(part *Source, with string, keys ...string) {
	for _, key := range part.given(keys...) {
		v.add(part.entry(key).key, "%s does not go with %s", key, with)
	}
}

func (v *validator) notEmpty(part *Source, key string, length int) {
	if e := part.entry(key); part.has(key) && length == 0 && !v.reported(entry{key: e.value}) {
		v.add(e.key, "%s is empty", key)
	}
}

func (v *validator) conditions(part *Source, key string, conditions ...*expr.Expr) {
	for i, c := range conditions {
		if c != nil && !c.MayBeBool() {
			n := part.entry(key).value
			if i < len(n.Content) {
				n = n.Content[i]
			}
			v.add(n, "this is not a condition: it is never true or false")
		}
	}
}

func (v *validator) server(s *Server) {
	if s == nil {
		return
	}
	switch kind := v.oneOf(&s.Source, "a server", "command", "url", "client", "page"); kind {
	case "command":
		v.notEmpty(&s.Source, kind, len(s.Command))
		v.refuse(&s.Source, kind, "headers", "cookies", "transport")
	case "url":
		v.refuse(&s.Source, kind, "env", "inherit", "cookies")
	case "page":
		v.refuse(&s.Source, kind, "env", "inherit", "meta", "protocol", "transport")
	case "client":
		v.refuse(&s.Source, kind, "cookies")
		v.client(s)
	}
}

func (v *validator) keys() {
	k := &v.suite.Keys
	for name, actions := range map[string]KeyActions{"issue": k.Issue, "revoke": k.Revoke, "rotate": k.Rotate, "expire": k.Expire, "disable": k.Disable, "enable": k.Enable} {
		v.actions(&k.Source, name, actions)
		if name != "issue" && name != "rotate" && (actions.Saves("key") || actions.Saves("key_id")) {
			v.add(k.entry(name).key, "only keys.issue and keys.rotate can save key and key_id")
		}
	}
	switch at := k.entry("issue").key; {
	case len(k.Issue) == 0 || k.Issue[len(k.Issue)-1].Manual.IsSet():
	case !k.Issue.Saves("key"):
		v.add(at, "keys.issue must say where the key is, such as save: {key: data.key}")
	case !k.Issue.Saves("key_id") && slices.ContainsFunc(k.Revoke, func(a *KeyAction) bool { return a.needs("identity", "key_id") }):
		v.add(at, "keys.revoke uses ${identity.key_id}, so keys.issue must save key_id")
	}
	if k.Rotate != nil && !k.Rotate.Saves("key") && !k.Rotate[len(k.Rotate)-1].Manual.IsSet() {
		v.add(k.entry("rotate").key, "keys.rotate must say where the new key is, such as save: {key: data.key}")
	}
	if k.Disable != nil && k.Enable == nil {
		v.add(k.entry("disable").key, "keys.disable needs keys.enable, so that nobody stays disabled")
	}
	v.furtherEndings(k)
	if k.Connections = cmp.Or(k.Connections, DefaultConnections); k.Connections > maxSessions {
		v.add(k.entry("connections").value, "connections must be from 1 to %d", maxSessions)
	}
	v.conditions(&k.Source, "refused", k.Refused)
	if k.Refused == nil {
		k.Refused, _ = v.compiler.Compile(DefaultRefused) // a constant that compiles
	}
}

func (v *validator) furtherEndings(k *Keys) {
	if short := k.ShortLived; short != nil && short.Issue != nil {
		if v.actions(&short.Source, "issue", short.Issue); !short.Issue.Saves("key") {
			v.add(short.entry("issue").key, "keys.short_lived.issue must say where the key is, such as save: {key: data.key}")
		}
		if short.has("lifetime") && (short.Lifetime < time.Second || short.Lifetime > 10*time.Minute) {
			v.add(short.entry("lifetime").value, "the run waits for the lifetime to pass, so it must be from 1s to 10m")
		}
	}
	for name, ending := range k.Endings {
		at := v.mapping(k.entry("endings").value).entry(name).key
		v.actions(&ending.Source, "end", ending.End)
		v.actions(&ending.Source, "undo", ending.Undo)
		switch identities := InFileOrder(v.suite.Identities); {
		case slices.Contains([]string{"", "revoke", "rotate", "expire", "disable", "lifetime"}, name):
			v.add(at, "%q is taken; give the ending another name", name)
		case k.Issue == nil || k.Revoke == nil:
			v.add(at, "an ending is proved on a key of the run's own, so it needs keys.issue and keys.revoke")
		case ending.has("as") && !slices.Contains(identities, ending.As):
			v.add(ending.entry("as").value, "identities has no %q%s", ending.As, spelling.Hint(ending.As, identities))
		}
	}
}

func (v *validator) actions(part *Source, key string, actions KeyActions) {
	v.notEmpty(part, key, len(actions))
	for _, action := range actions {
		v.oneOf(&action.Source, "an action", actionVerbs...)
		v.action(&action.Source, &action.Action)
		v.conditions(&action.Source, "expect", action.Expect...)
	}
}

// Saves reports whether one of the actions saves a value under the name.
func (actions KeyActions) Saves(name string) bool {
	return slices.ContainsFunc(actions, func(a *KeyAction) bool { _, ok := a.Save[name]; return ok })
}

func (v *validator) identities() {
	s := v.suite
	if len(s.Identities) == 0 {
		s.Identities = map[string]*Identity{DefaultIdentity: {}}
	}
	needsKey := s.Server != nil && s.Server.needs("identity", "key")
	if v.tls(s.TLS, nil); s.Model != nil {
		s.Model.TLS = s.TLSOf("")
	}
	for name, identity := range s.Identities {
		v.tls(identity.TLS, s.TLS)
		v.oauth(identity)
		if needsKey && !identity.Key.IsSet() && identity.OAuth == nil && s.Keys.Issue == nil {
			v.add(cmp.Or(identity.node, s.Server.node), "the server uses ${identity.key}, but the identity %q has no key and there is no keys.issue", name)
		}
	}
}

func (v *validator) policy() {
	p := v.suite.Policy
	if p == nil {
		return
	}
	names := slices.Collect(maps.Keys(p.Environments))
	if len(names) > 0 && !slices.Contains(names, p.Environment) && !v.reported(entry{key: p.entry("environment").value}) {
		v.add(p.entry("environment").value, "policy.environment is %q, which is not among the environments%s", p.Environment, spelling.Hint(p.Environment, names))
	}
}

// environment checks what the run brings up around the server.
func (v *validator) environment() {
	s := v.suite
	if s.Database != nil {
		for _, file := range s.Database.Init {
			if _, err := os.Stat(s.Path(file)); err != nil {
				v.add(s.Database.entry("init").value, "cannot read %s: it must be in the suite's folder, or an absolute path", file)
			}
		}
	}
	for _, service := range s.Services {
		v.notEmpty(&service.Source, "command", len(service.Command))
	}
	if s.Tap != nil && !s.Tap.Target.IsSet() && len(s.Tap.Mock) == 0 {
		v.add(s.entry("tap").key, "a tap needs a target, a mock or both")
	}
	if s.Parallel > 1 && (s.Tap != nil || s.Audit != nil && s.Audit.Mapping[history.FieldMarker] == "") {
		v.add(s.entry("parallel").key, "parallel scenarios need audit.columns.marker and no tap; otherwise rows and requests cannot be told apart")
	}
	for _, w := range s.Waivers {
		v.notEmpty(&w.Source, "reason", len(strings.TrimSpace(w.Reason)))
		if day, err := time.Parse(time.DateOnly, w.Until); err == nil {
			w.Lapses = day.AddDate(0, 0, 1)
		} else if w.has("until") {
			v.add(w.entry("until").value, "until is a date, such as 2027-03-31")
		}
	}
}

func (v *validator) scenarios() {
	s := v.suite
	v.notEmpty(&s.Source, "scenarios", len(s.Scenarios))
	lines := map[string]int{}
	for _, scenario := range s.Scenarios {
		if line, ok := lines[scenario.Name]; ok && scenario.has("name") {
			v.add(scenario.entry("name").value, "the scenario on line %d has the same name", line%fileLines)
		}
		lines[scenario.Name] = scenario.Place().Line
		v.server(scenario.Server)
		scenario.Server = cmp.Or(scenario.Server, s.Server)
		v.notEmpty(&scenario.Source, "name", len(scenario.Name))
		v.notEmpty(&scenario.Source, "steps", len(scenario.Steps))
		state := &scenarioState{Scenario: scenario}
		for _, step := range slices.Concat(scenario.Steps, scenario.Finally) {
			v.steps++
			step.ID = v.steps
			v.step(state, step, topLevel)
		}
	}
}

func (v *validator) checklist() {
	var ids []string
	for _, item := range v.suite.Checklist {
		if slices.Contains(ids, item.ID) {
			v.add(item.entry("id").value, "two items have the id %q", item.ID)
		}
		ids = append(ids, item.ID)
	}
	for _, scenario := range v.suite.Scenarios {
		for _, id := range scenario.Covers {
			if !slices.Contains(ids, id) {
				v.add(scenario.entry("covers").value, "the checklist has no item %q%s", id, spelling.Hint(id, ids))
			}
		}
	}
}
