package setup

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

const (
	// repeats is how often each tool is called, and then how often nothing is.
	repeats = 3
	// mostTools is how many tools are tried. The suite's explore step calls all.
	mostTools = 4
	// firstWait is how long the first records may take. Exporters buffer for five seconds.
	firstWait = 8 * time.Second
	// longLag is how long a later one may take, once they are known to come late.
	longLag = 5 * time.Second
	// promptLag is the longest that a record takes which was written before the call was answered.
	promptLag = 150 * time.Millisecond
)

// A route is a usual way for a request's id to get into a log.
type route struct {
	name, template string
	meta           bool
}

// routes are in the order of preference.
var routes = []route{
	{"X-Request-Id", "${call.id}", false}, {"X-Correlation-Id", "${call.id}", false},
	{"traceparent", "${call.traceparent}", false}, {"traceparent", "${call.traceparent}", true}, {"User-Agent", "mcpverify/${call.id}", false},
}

// A trial is a call, or with no tool a time without one, and the records that came meanwhile.
type trial struct {
	tool   string
	schema invent.Schema
	args   map[string]any
	// words is its result, if that is prose and came twice alike. Whether a call fails may then show only by comparison with it.
	words string
	// fields is its result, if that is a JSON object.
	fields map[string]any
	// object is the id that it names, and failed is set once it has been answered with an error.
	object string
	failed bool
	// ids has the call's id by each route.
	ids []string
	at  time.Time
	// took is how long its answer took, and lag how long the first record that may be its own.
	took, lag time.Duration
	records   map[*trail][]record
}

// schemas returns those of the tools that only read, or of the others.
func (s *survey) schemas(reading bool) (list []invent.Schema) {
	for _, tool := range s.tools {
		definition := gjson.ParseBytes(tool.Definition)
		if reads := definition.Get("annotations.readOnlyHint").Bool() || policy.Matches(s.Reads, tool.Name); reads == reading {
			list = append(list, invent.Schema{Tool: tool.Name, Root: definition.Get("inputSchema"), Writes: !reads})
		}
	}
	return list
}

// trials returns a call of each tool that only reads, those that need no argument first. Init calls no other.
func (s *survey) trials() (reading []trial) {
	for _, schema := range s.schemas(true) {
		reading = append(reading, trial{tool: schema.Tool, schema: schema, args: schema.Arguments(invent.Draw{Tag: "mcpverify", Secret: "made-up"})})
	}
	slices.SortStableFunc(reading, func(a, b trial) int { return len(a.args) - len(b.args) })
	return reading
}

// send makes the call, with another id on each route.
func (t *trial) send(ctx context.Context, mcp *session.Session, run *history.Run, remote bool) *session.Reply {
	extras := session.Extras{Meta: map[string]any{}, Headers: map[string]string{}}
	for _, r := range routes {
		id := auditrow.NewID(run.CallPrefix)
		value := strings.NewReplacer("${call.id}", id, "${call.traceparent}", auditrow.Traceparent(id)).Replace(r.template)
		if t.ids = append(t.ids, id); r.meta {
			extras.Meta[r.name] = value
		} else if remote {
			extras.Headers[r.name] = value
		}
	}
	ctx, cancel := context.WithTimeout(session.WithExtras(ctx, extras), timeout)
	defer cancel()
	return mcp.Call(ctx, t.ids[0], t.tool, t.args)
}

// A watch reads the trails while the trials go on.
type watch struct {
	trails []*trail
	run    *history.Run
	// known has the traits of who and what that came with no call.
	known map[trait]bool
	// lag is the longest that a call's first record took, and patience how long the next is waited for.
	lag, patience time.Duration
}

// isNew reports whether a record may be a call's.
func (w *watch) isNew(r record) bool {
	return slices.ContainsFunc(r.traits(), func(t trait) bool {
		return !w.known[t] && (whoName.MatchString(t.path) || kindName.MatchString(last(t.path)) || strings.Contains(t.path, "tool") || len(w.known) == 0) || auditrow.CallIDs(w.run, t.value) != nil
	})
}

// collect reads every trail for so long. After a call, that time counts from its first record.
func (w *watch) collect(ctx context.Context, t *trial, wait time.Duration) (err error) {
	t.records = map[*trail][]record{}
	began, waiting := time.Now(), t.tool != ""
	for end, last := began.Add(max(wait, w.patience*time.Duration(truth.Count(waiting)))), false; !last && err == nil; err = cmp.Or(err, ctx.Err()) {
		last = time.Now().After(end)
		for _, trail := range w.trails {
			records, readErr := trail.read(ctx)
			if t.records[trail], err = append(t.records[trail], records...), cmp.Or(err, readErr); waiting && slices.ContainsFunc(records, w.isNew) {
				if !t.failed { // a failure may leave no record, and this one be a stranger's
					t.lag = time.Since(began)
					w.lag = max(w.lag, t.lag)
				}
				waiting, last, end = false, false, time.Now().Add(wait+w.lag/2)
			}
		}
		retry.Sleep(ctx, 20*time.Millisecond)
	}
	// Records that are sent on their own take now this long and now that.
	if t.tool != "" && w.lag >= promptLag {
		w.patience = max(longLag, 2*w.lag)
	} else if t.tool != "" && (w.patience == firstWait || !waiting) {
		w.patience = time.Second / 2
	}
	return err
}

// call makes a trial's call, and collects what follows.
func (s *survey) call(ctx context.Context, mcp *session.Session, w *watch, t trial) (trial, error) {
	t.at = time.Now()
	session.Persist(ctx, func(session.Setback) (*session.Reply, session.Setback) {
		t.ids = nil
		reply := t.send(ctx, mcp, w.run, s.remote)
		s.envelope.mark(reply)
		t.failed = !reply.OK
		return reply, session.SetbackOf(reply)
	})
	for _, f := range t.schema.Required() {
		if (f.IsID() || f.Name == "name") && t.args[f.Name] != nil {
			t.object = expr.Text(t.args[f.Name])
		}
	}
	return t, w.collect(ctx, &t, 100*time.Millisecond)
}

// probe is an experiment with controls. It watches the trails while idle, while some tools are called in
// turn, while calls fail, and while idle again.
func (s *survey) probe(ctx context.Context, mcp *session.Session, trails []*trail) (err error) {
	if !s.Probe {
		return nil
	}
	w := &watch{trails: trails, run: &history.Run{CallPrefix: auditrow.NewPrefix()}, known: map[trait]bool{}, patience: firstWait}
	w.run.CallIDLength = len(auditrow.NewID(w.run.CallPrefix))
	var made []trial
	idle := func(settle time.Duration) trial {
		var t trial
		err = cmp.Or(err, w.collect(ctx, &t, settle)) // what came before is not among the controls
		err = cmp.Or(err, w.collect(ctx, &t, time.Second+w.lag))
		return t
	}
	try := func(t trial) {
		if err == nil {
			t, err = s.call(ctx, mcp, w, t)
			made = append(made, t)
		}
	}
	// The calls that showed which tools work may still have records on their way. A table has been followed only since
	// then, so they are made once more: the first record that comes shows how long to wait.
	for i := 0; i < len(s.worked) && s.DSN != nil; i++ {
		s.attempt(ctx, mcp, &s.worked[i])
	}
	earlier := trial{tool: s.worked[0].tool}
	err = w.collect(ctx, &earlier, 0)
	control := idle(0)
	namesOwner := func(r record) bool {
		return r.find(func(value string) bool { return len(value) > 1 && (value == s.OwnerID || value == s.OwnerEmail) }) != ""
	}
	if w.lag >= promptLag || slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(control.records))...), namesOwner) {
		control, w.patience = idle(longLag), max(w.patience, longLag)
	}
	for _, r := range slices.Concat(slices.Collect(maps.Values(control.records))...) {
		for _, t := range r.traits() {
			w.known[t] = true
		}
	}
	for range repeats {
		for _, plan := range s.worked {
			try(plan)
		}
	}
	for _, plan := range failing(s.trials(), s.worked) {
		if try(plan); err == nil && !made[len(made)-1].failed {
			made = made[:len(made)-1] // it may have failed in words alone
		}
	}
	if made = append(made, idle(w.lag)); err != nil {
		return err
	}
	if s.settle = w.lag; s.isSlowChild() {
		s.awaitKey()
		if err := w.collect(ctx, &trial{}, w.lag); err != nil { // the records of those calls are no trial's
			return err
		}
	}
	ofSecond, err := s.trySecond(ctx, w)
	if err != nil {
		return err
	}
	if err := s.tryKeyActions(ctx, w, s.conclude(w.run, trails, made, ofSecond)); err != nil {
		return err
	}
	s.askAboutEnvelope()
	s.askAboutRefusals()
	s.findRateLimit(ctx, mcp)
	// The run would take records that are still on their way for a stranger's use of its key.
	return w.collect(ctx, &trial{}, 100*time.Millisecond+2*w.lag)
}

// failing returns calls that should fail: for an id that does not exist, those that did not work with made-up arguments, and with a value of the wrong type.
func failing(plans, worked []trial) []trial {
	var unknown, madeUp, invalid []trial
	for _, plan := range plans {
		if len(plan.args) > 0 && !slices.ContainsFunc(worked, func(t trial) bool { return t.tool == plan.tool }) {
			madeUp = append(madeUp, plan)
		}
		for _, f := range plan.schema.Fields() {
			changed := plan
			changed.args = maps.Clone(plan.args)
			if f.IsID() && f.Required {
				changed.args[f.Name] = plan.schema.Unknown(plan.args[f.Name])
				unknown = append(unknown, changed)
			} else if changed.args[f.Name] = f.WrongType("mcpverify"); changed.args[f.Name] != nil {
				invalid = append(invalid, changed)
			}
		}
	}
	return slices.Concat(unknown[:min(len(unknown), 2)], madeUp[:min(len(madeUp), 3)], invalid[:min(len(invalid), 1)])
}

// find returns the most exact path whose value is wanted, or "".
func (r record) find(wanted func(value string) bool) (best string) {
	for _, path := range slices.Sorted(maps.Keys(r)) {
		if wanted(r[path]) && (best == "" || len(r[path]) < len(r[best])) {
			best = path
		}
	}
	return best
}

// says reports whether the record has a plain value at the path.
func (r record) says(path string) bool { return r[path] != "" && !strings.HasPrefix(r[path], "{") }

// has reports whether the record has a value under such a name.
func (r record) has(name *regexp.Regexp) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(r)), func(path string) bool { return r.says(path) && name.MatchString(path) })
}
