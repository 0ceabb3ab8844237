package explore

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/yosida95/uritemplate/v3"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// mostResources is how many listed resources are read.
const mostResources = 25

// An effect is what a call does to the system.
type effect int

const (
	reads effect = iota
	writes
	destroys
)

// A target is a tool, a resource, a resource template or a prompt.
type target struct {
	// name is the tool's or the method's, and feature the capability that it falls under.
	name, feature string
	schema        invent.Schema
	effect        effect
	// step makes the step that calls it.
	step      func(args map[string]any) *suite.Step
	successes []success
	// tried has the plain calls so far, so that none is made twice. Denied callers need not try more.
	tried  map[string]bool
	denied map[*caller]bool
	// unsafe is set once a call was left out because it could have touched other people's data.
	unsafe bool
}

// A success is a plain call that worked.
type success struct {
	*caller
	args  map[string]any
	own   []*invent.Object
	reply string
	took  time.Duration
}

func (e *explorer) add(g *target, skipped string) {
	survey := e.Record.Survey
	if name := e.Text(g.name); !slices.ContainsFunc(survey.Targets, func(t history.Target) bool { return t.Name == name }) {
		survey.Targets = append(survey.Targets, history.Target{Name: name, Skipped: e.Text(skipped)})
	}
	if g.tried, g.denied = map[string]bool{}, map[*caller]bool{}; skipped == "" {
		e.targets = append(e.targets, g)
	}
}

// survey finds what any identity is offered. All of them then try it.
func (e *explorer) survey(ctx context.Context) {
	var names []string
	seen := map[string]bool{}
	for _, c := range e.callers {
		l := e.Links[c.key.Identity]
		if l.Offered == nil && slices.Contains(l.Capabilities(), "tools") {
			e.Doubt(message.Errorf("the tools of %s cannot be listed", c.key.Identity))
		}
		for _, tool := range l.Offered {
			if !slices.Contains(names, tool.Name) {
				names = append(names, tool.Name)
				e.addTool(ctx, tool)
			}
		}
		e.addOthers(ctx, l, seen)
	}
	for _, name := range slices.Concat(e.spec.Writes, slices.Sorted(maps.Keys(e.spec.Args))) {
		if name != "true" && !slices.Contains(names, name) {
			e.Doubt(message.Errorf("explore names the tool %q, which the server does not offer%s", name, spelling.Nearest(name, names)))
		}
	}
	slices.SortStableFunc(e.targets, func(a, b *target) int { return len(a.schema.Required()) - len(b.schema.Required()) })
}

func (e *explorer) addTool(ctx context.Context, tool history.Tool) {
	definition := gjson.ParseBytes(tool.Definition)
	g := &target{name: tool.Name, feature: "tools", schema: invent.Schema{Tool: tool.Name, Root: definition.Get("inputSchema")}}
	g.step = func(args map[string]any) *suite.Step {
		return &suite.Step{Call: tool.Name, Args: suite.Fixed(args), Generated: true}
	}
	g.schema.Writes = !definition.Get("annotations.readOnlyHint").Bool() && !policy.Matches(e.spec.Reads, tool.Name)
	if g.schema.Effect() == invent.Deletes {
		g.effect = destroys
	} else if g.schema.Writes {
		g.effect = writes
	}
	skipped, harmless := "", definition.Get("annotations.destructiveHint").Type == gjson.False
	switch named := slices.Contains(e.spec.Writes, tool.Name); {
	case policy.Matches(e.spec.Skip, tool.Name):
		skipped = message.Fixed("skip leaves it out")
	case g.schema.Writes && !named && !harmless:
		skipped = message.Fixed("it may destroy data; explore calls it only if writes names it")
	case g.schema.Writes && !named && !slices.Contains(e.spec.Writes, "true"):
		skipped = message.Fixed("it writes; explore calls it with writes: true")
	default:
		if why, _ := e.Veto(ctx, tool.Name); !why.IsZero() {
			skipped = message.Fixed("the policy does not let it be called")
		}
	}
	e.add(g, skipped)
}

func (e *explorer) addOthers(ctx context.Context, l *play.Link, seen map[string]bool) {
	s, isSession := l.Connection.(*session.Session)
	list := func(feature, method, field, identifier string) (items []gjson.Result) {
		if !isSession || !slices.Contains(l.Capabilities(), feature) {
			return nil
		}
		setUp := e.SetUpFor(history.PhaseList, l.Key)
		setUp.Variant, setUp.Hurried = setUp.Variant+method, true
		e.Pacer.Phase(ctx, setUp, func() bool {
			ctx, cancel := context.WithTimeout(ctx, e.Timeout())
			defer cancel()
			all, failure := s.List(ctx, method, field)
			if failure != nil && !failure.Answered {
				e.Doubt(message.Errorf("%s failed: %s", method, failure.Trouble))
			}
			for _, item := range all {
				if id := field + item.Get(identifier).Str; !seen[id] {
					seen[id], items = true, append(items, item)
				}
			}
			return failure == nil
		})
		e.random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		return items[:min(len(items), mostResources)]
	}
	add := func(method, about string, required, optional []string, params func(map[string]any) map[string]any) {
		properties := map[string]any{}
		for _, name := range slices.Concat(required, optional) {
			properties[name] = map[string]any{"type": "string"}
		}
		feature, _, _ := strings.Cut(method, "/")
		e.add(&target{
			name: method, feature: feature, schema: invent.Schema{Tool: "get " + about, Root: gjson.Parse(expr.JSON(map[string]any{"properties": properties, "required": required}))},
			step: func(args map[string]any) *suite.Step {
				return &suite.Step{Request: method, Args: suite.Fixed(params(args)), Generated: true}
			},
		}, map[bool]string{true: message.Fixed("skip leaves it out")}[policy.Matches(e.spec.Skip, method)])
	}
	for _, resource := range list("resources", "resources/list", "resources", "uri") {
		add("resources/read", "", nil, nil, func(map[string]any) map[string]any { return map[string]any{"uri": resource.Get("uri").Str} })
	}
	for _, entry := range list("resources", "resources/templates/list", "resourceTemplates", "uriTemplate") {
		template, err := uritemplate.New(entry.Get("uriTemplate").Str)
		if err != nil || hostVariable.MatchString(template.Raw()) {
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
		names := map[bool][]string{}
		for _, argument := range prompt.Get("arguments").Array() {
			names[argument.Get("required").Bool()] = append(names[argument.Get("required").Bool()], argument.Get("name").Str)
		}
		add("prompts/get", prompt.Get("name").Str, names[true], names[false], func(args map[string]any) map[string]any {
			return map[string]any{"name": prompt.Get("name").Str, "arguments": args}
		})
	}
}

// hostVariable matches a template in which a made-up value would become a host's name.
var hostVariable = regexp.MustCompile(`^(https?://[^/]*)?\{`)
