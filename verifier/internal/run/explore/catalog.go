package explore

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// Of listed resources, mostInFull are explored in full, and mostResources are read once.
const mostInFull, mostResources = 25, 1000

// A catalog finds out what there is to call, and keeps the survey that says what was left out. It can list, and calls no tool.
type catalog struct {
	spec     *suite.Explore
	suite    *suite.Suite
	log      *journal.Step
	sessions *dial.Dialer
	pacer    *pace.Pacer
	run      *play.Run
	random   *rand.Rand

	targets []*target
	// offered has every tool that any identity is offered, and surveyed the place of each name in the survey.
	offered  []history.Tool
	surveyed map[string]int
	kinds    map[string]*ownKind
	// guessedIDs has, for each kind that explore has proposed for itself, the argument that takes its id.
	guessedIDs map[string]string
	// unspelled names the tools that the step asks for, and may not call.
	unspelled []string
}

// omitCase says why a case that is no single target's was not made.
func (cat *catalog) omitCase(why message.Text) {
	cat.log.Record.Survey.Omitted = append(cat.log.Record.Survey.Omitted, why)
}

// enter puts a name into the survey. Exempt says that it is the suite which leaves it out.
func (cat *catalog) enter(name, skipped string, exempt bool) {
	if _, known := cat.surveyed[name]; !known {
		cat.surveyed[name] = len(cat.log.Record.Survey.Targets)
		cat.log.Record.Survey.Targets = append(cat.log.Record.Survey.Targets, history.Target{
			Name: cat.log.Text(name), Skipped: skipped, Exempt: exempt, Public: policy.Matches(cat.spec.Public, name),
			Named: slices.Contains(cat.spec.Writes, name) || slices.Contains(cat.spec.Reads, name) || cat.spec.Args[name].IsSet() || isCallOf(cat.suite.Objects, name),
		})
	}
}

// ready enters a target that will be called.
func (cat *catalog) ready(g *target) *target {
	cat.enter(g.name, "", false)
	if g.public = policy.Matches(cat.spec.Public, g.name); g.public {
		cat.run.Duties.NeedsNoKey(g.name)
	}
	g.tried, g.denied, g.met, g.omitted = map[string]bool{}, map[string]bool{}, map[*situation]bool{}, map[*situation]string{}
	return g
}

// entry returns a target's line in the survey. All resources share one, and so do all prompts.
func (cat *catalog) entry(g *target) *history.Target {
	return &cat.log.Record.Survey.Targets[cat.surveyed[g.name]]
}

// survey finds what any identity is offered. All of them then try it.
func (cat *catalog) survey(ctx context.Context, callers []*caller) {
	seen := map[string]bool{}
	for _, c := range callers {
		l := cat.sessions.Links[c.key.Identity]
		if l.Offered == nil && slices.Contains(l.Capabilities(), "tools") {
			cat.log.Doubt(message.Errorf("the tools of %s cannot be listed", c.key.Identity))
		}
		for _, tool := range l.Offered {
			if !slices.Contains(dial.ToolNames(cat.offered), tool.Name) {
				cat.offered = append(cat.offered, tool)
			}
		}
	}
	cat.addTools(ctx)
	for _, c := range callers {
		cat.addOthers(ctx, cat.sessions.Links[c.key.Identity], seen)
	}
}

func (cat *catalog) addOthers(ctx context.Context, l *dial.Link, seen map[string]bool) {
	s, isSession := l.Connection.(*session.Session)
	list := func(feature, method, field, identifier string) (items []gjson.Result) {
		if !isSession || !slices.Contains(l.Capabilities(), feature) {
			return nil
		}
		setUp := cat.sessions.SetUpFor(history.PhaseList, l.Key)
		setUp.Variant, setUp.Hurried = setUp.Variant+method, true
		cat.pacer.Phase(ctx, setUp, func() bool {
			var all []gjson.Result
			failure := cat.sessions.Persist(ctx, l.Key, func() (failure *session.Reply) {
				ctx, cancel := context.WithTimeout(ctx, cat.sessions.Timeout())
				defer cancel()
				all, failure = s.List(ctx, method, field)
				return failure
			})
			switch reading := map[string]string{"resources": "resources/read", "prompts": "prompts/get"}[feature]; {
			case failure == nil || failure.RPCCode == mcp.METHOD_NOT_FOUND || policy.Matches(cat.spec.Skip, reading):
			case failure.Code() == http.StatusUnauthorized || failure.Code() == http.StatusForbidden:
				cat.omitCase(message.New("%s was denied to %s.", method, l.Key.Identity))
			default:
				cat.log.Incomplete(message.New("%s failed, so what it lists was not explored: %s", method, printable.Cap(cat.log.Content(failure.Trouble+failure.Text), 300)),
					message.New("If the server has none, add %s to skip.", reading))
			}
			for _, item := range all {
				if id := field + item.Get(identifier).Str; !seen[id] {
					seen[id], items = true, append(items, item)
				}
			}
			return failure == nil
		})
		cat.random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		if len(items) > mostResources {
			cat.omitCase(message.New("%s lists %d items, of which %d were tried.", method, len(items), mostResources))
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
			name: method, feature: feature, free: true, given: cat.spec.Args[method], schema: invent.Schema{Tool: "get " + about, Secrets: cat.suite.Secrets, Root: gjson.Parse(expr.JSON(map[string]any{"properties": properties, "required": required}))},
			step: func(args map[string]any) *suite.Step {
				return &suite.Step{Request: method, Args: suite.Fixed(params(args)), Generated: true}
			},
		}
		if policy.Matches(cat.spec.Skip, method) {
			cat.enter(method, skipLeavesItOut, true)
		} else {
			cat.targets = append(cat.targets, cat.ready(g))
		}
		return g
	}
	for i, resource := range list("resources", "resources/list", "resources", "uri") {
		add("resources/read", "", nil, nil, func(map[string]any) map[string]any { return map[string]any{"uri": resource.Get("uri").Str} }).further = i >= mostInFull
	}
	for _, entry := range list("resources", "resources/templates/list", "resourceTemplates", "uriTemplate") {
		template := resourceTemplate(entry.Get("uriTemplate").Str)
		if template.mayNameAHost(cat.spec.Args["resources/read"].Written()) {
			cat.omitCase(message.New("The template %s was not read: a made-up value would name a host. To read it, give that value in args, under resources/read.", cat.log.Text(string(template))))
			continue
		}
		add("resources/read", string(template), template.variables(), nil, func(args map[string]any) map[string]any {
			return map[string]any{"uri": template.expand(args)}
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
