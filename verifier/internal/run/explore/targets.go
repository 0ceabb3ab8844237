package explore

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"
	"github.com/yosida95/uritemplate/v3"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// Of listed resources, mostInFull are explored in full, and mostResources are read once.
const mostInFull, mostResources = 25, 1000

// A target is a tool, a resource, a resource template or a prompt. A tool that the suite spells out in two ways is two targets.
type target struct {
	// name is the tool's or the method's, and feature the capability that it falls under.
	name, feature string
	definition    gjson.Result
	schema        invent.Schema
	// step makes the step that calls it.
	step func(args map[string]any) *suite.Step

	// intent is empty for a target that only reads. Kind is set for one of the calls under objects.
	intent history.EditKind
	kind   *suite.Object
	// given are the arguments that the suite gives, and vary names those that it leaves to explore.
	given suite.Value
	vary  []string
	// accepted says, for each of those that has been tried, whether a call with it has succeeded.
	accepted map[string]bool
	// free is set if explore may choose any argument that is not given: the target only reads, or the data is disposable.
	free bool
	// public is set if the suite says that it needs no key, and further if it is one resource of many.
	public, further bool

	successes []success
	// untraceable is set once a creation has succeeded without showing its id. No more are made then.
	untraceable bool
	// tried has the plain calls so far, so that none is made twice. Denied callers need not try more.
	tried  map[string]bool
	denied map[string]bool
	// draws counts the values that have been made up for what varies, so that each call gets others.
	draws int
	// misses counts its plain successes whose rows were waited for in vain, and logged is set once one's came.
	misses int
	logged bool
	// met has the situations that it was called in, and omitted the reasons for cases that were left out.
	met     map[*situation]bool
	omitted map[*situation]string
}

func (g *target) reads() bool { return g.intent == "" }

func (g *target) worksFor(c *caller) bool {
	return slices.ContainsFunc(g.successes, func(s success) bool { return s.key.Identity == c.key.Identity })
}

func (g *target) isUnlogged() bool { return g.misses > 0 && !g.logged }

func (g *target) omit(s *situation, why string) { g.omitted[s] = cmp.Or(g.omitted[s], why) }

// A success is a plain call that worked.
type success struct {
	attempt
	// sent are its arguments, with the explorer's tag in place of the call's own text.
	sent  map[string]any
	reply string
	took  time.Duration
}

// enter puts a name into the survey. Exempt says that it is the suite which leaves it out.
func (e *explorer) enter(name, skipped string, exempt bool) {
	if _, known := e.surveyed[name]; !known {
		e.surveyed[name] = len(e.log.Record.Survey.Targets)
		e.log.Record.Survey.Targets = append(e.log.Record.Survey.Targets, history.Target{
			Name: e.log.Text(name), Skipped: skipped, Exempt: exempt, Public: policy.Matches(e.spec.Public, name),
			Named: slices.Contains(e.spec.Writes, name) || slices.Contains(e.spec.Reads, name) || e.spec.Args[name].IsSet() || isCallOf(e.suite.Objects, name),
		})
	}
}

// ready enters a target that will be called.
func (e *explorer) ready(g *target) *target {
	e.enter(g.name, "", false)
	if g.public = policy.Matches(e.spec.Public, g.name); g.public {
		e.run.Duties.NeedsNoKey(g.name)
	}
	g.tried, g.denied, g.met, g.omitted = map[string]bool{}, map[string]bool{}, map[*situation]bool{}, map[*situation]string{}
	return g
}

// entry returns a target's line in the survey. All resources share one, and so do all prompts.
func (e *explorer) entry(g *target) *history.Target {
	return &e.log.Record.Survey.Targets[e.surveyed[g.name]]
}

// survey finds what any identity is offered. All of them then try it.
func (e *explorer) survey(ctx context.Context) {
	seen := map[string]bool{}
	for _, c := range e.callers {
		l := e.sessions.Links[c.key.Identity]
		if l.Offered == nil && slices.Contains(l.Capabilities(), "tools") {
			e.log.Doubt(message.Errorf("the tools of %s cannot be listed", c.key.Identity))
		}
		for _, tool := range l.Offered {
			if !slices.Contains(dial.ToolNames(e.offered), tool.Name) {
				e.offered = append(e.offered, tool)
			}
		}
	}
	e.addTools(ctx)
	for _, c := range e.callers {
		e.addOthers(ctx, e.sessions.Links[c.key.Identity], seen)
	}
}

func (e *explorer) addOthers(ctx context.Context, l *dial.Link, seen map[string]bool) {
	s, isSession := l.Connection.(*session.Session)
	list := func(feature, method, field, identifier string) (items []gjson.Result) {
		if !isSession || !slices.Contains(l.Capabilities(), feature) {
			return nil
		}
		setUp := e.sessions.SetUpFor(history.PhaseList, l.Key)
		setUp.Variant, setUp.Hurried = setUp.Variant+method, true
		e.pacer.Phase(ctx, setUp, func() bool {
			var all []gjson.Result
			failure := e.sessions.Persist(ctx, l.Key, func() (failure *session.Reply) {
				ctx, cancel := context.WithTimeout(ctx, e.sessions.Timeout())
				defer cancel()
				all, failure = s.List(ctx, method, field)
				return failure
			})
			switch {
			case failure == nil || failure.RPCCode == mcp.METHOD_NOT_FOUND || policy.Matches(e.spec.Skip, map[string]string{"resources": "resources/read", "prompts": "prompts/get"}[feature]):
			case failure.Code() == http.StatusUnauthorized || failure.Code() == http.StatusForbidden:
				e.omitCase(message.New("%s was denied to %s.", method, l.Key.Identity))
			default:
				e.incomplete(message.New("%s failed, so what it lists was not explored: %s", method, printable.Cap(e.log.Content(failure.Trouble+failure.Text), 300)))
			}
			for _, item := range all {
				if id := field + item.Get(identifier).Str; !seen[id] {
					seen[id], items = true, append(items, item)
				}
			}
			return failure == nil
		})
		e.random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		if len(items) > mostResources {
			e.omitCase(message.New("%s lists %d items, of which %d were tried.", method, len(items), mostResources))
		}
		return items[:min(len(items), mostResources)]
	}
	add := func(method, about string, required, optional []string, params func(map[string]any) map[string]any) *target {
		properties := map[string]any{}
		for _, name := range slices.Concat(required, optional) {
			properties[name] = map[string]any{"type": "string"}
		}
		feature, _, _ := strings.Cut(method, "/")
		g := &target{
			name: method, feature: feature, free: true, given: e.spec.Args[method], schema: invent.Schema{Tool: "get " + about, Root: gjson.Parse(expr.JSON(map[string]any{"properties": properties, "required": required}))},
			step: func(args map[string]any) *suite.Step {
				return &suite.Step{Request: method, Args: suite.Fixed(params(args)), Generated: true}
			},
		}
		if policy.Matches(e.spec.Skip, method) {
			e.enter(method, skipLeavesItOut, true)
		} else {
			e.targets = append(e.targets, e.ready(g))
		}
		return g
	}
	for i, resource := range list("resources", "resources/list", "resources", "uri") {
		add("resources/read", "", nil, nil, func(map[string]any) map[string]any { return map[string]any{"uri": resource.Get("uri").Str} }).further = i >= mostInFull
	}
	for _, entry := range list("resources", "resources/templates/list", "resourceTemplates", "uriTemplate") {
		template, err := uritemplate.New(entry.Get("uriTemplate").Str)
		if err != nil {
			e.omitCase(message.New("The template %s was not read: it is no URI template.", e.log.Text(entry.Get("uriTemplate").Str)))
			continue
		}
		if hostVariable.MatchString(template.Raw()) {
			e.omitCase(message.New("The template %s was not read: a made-up value would name a host.", e.log.Text(template.Raw())))
			continue
		}
		add("resources/read", template.Raw(), template.Varnames(), nil, func(args map[string]any) map[string]any {
			values := uritemplate.Values{}
			for name, value := range args {
				values.Set(name, uritemplate.String(expr.Text(value)))
			}
			uri, _ := template.Expand(values) // texts always expand
			return map[string]any{"uri": uri}
		})
	}
	for _, prompt := range list("prompts", "prompts/list", "prompts", "name") {
		var required, optional []string
		for _, argument := range prompt.Get("arguments").Array() {
			if name := argument.Get("name").Str; argument.Get("required").Bool() {
				required = append(required, name)
			} else {
				optional = append(optional, name)
			}
		}
		add("prompts/get", prompt.Get("name").Str, required, optional, func(args map[string]any) map[string]any {
			return map[string]any{"name": prompt.Get("name").Str, "arguments": args}
		})
	}
}

// hostVariable matches a template in which a made-up value would become a host's name.
var hostVariable = regexp.MustCompile(`^(https?://[^/]*)?\{`)
