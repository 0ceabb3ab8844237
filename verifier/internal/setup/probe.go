package setup

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

const (
	// repeats is how often each tool is called, and then how often nothing is.
	repeats = 3
	// firstWait is how long the first records may take. Exporters buffer for five seconds.
	firstWait = 8 * time.Second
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
	// ids has the call's id by each route.
	ids     []string
	at      time.Time
	records map[*trail][]record
}

// trials returns a call of each tool that only reads, those that need no argument first. The
// writing tools that the user named are left to the suite's explore step, which removes what it
// creates. Only if there is no other way to find the trail is one called here, and never on existing data.
func (s *survey) trials() []trial {
	var reading, writing []trial
	for _, tool := range s.tools {
		definition := gjson.ParseBytes(tool.Definition)
		t := trial{tool: tool.Name, schema: invent.Schema{Tool: tool.Name, Root: definition.Get("inputSchema")}}
		t.schema.Writes = !definition.Get("annotations.readOnlyHint").Bool() && !policy.Matches(s.Reads, tool.Name)
		draft := t.draft()
		switch t.args = draft.Args; {
		case t.schema.Writes && (draft.Unsafe || !slices.Contains(s.Tools, tool.Name)):
		case t.schema.Writes && !t.schema.SoundsReadOnly():
			writing = append(writing, t)
		default:
			reading = append(reading, t)
		}
	}
	if reading == nil {
		return writing[:min(1, len(writing))]
	}
	slices.SortStableFunc(reading, func(a, b trial) int { return len(a.args) - len(b.args) })
	return reading
}

func (t *trial) draft() invent.Draft {
	tag := "mcpverify"
	if t.schema.Writes {
		tag += "-" + strings.ToLower(rand.Text()[:invent.MarkLength])
	}
	return t.schema.Arguments(invent.Draw{Tag: tag, Secret: "made-up"})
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

// collect reads every trail for a while. With patience, it goes on until a record bears the trial's mark.
func (t *trial) collect(ctx context.Context, trails []*trail, wait, patience time.Duration, marks func(record) bool) (lag time.Duration, err error) {
	t.records = map[*trail][]record{}
	for began, last := time.Now(), false; !last && err == nil; err = cmp.Or(err, ctx.Err()) {
		last = time.Since(began) > max(wait+2*lag, patience)
		for _, trail := range trails {
			records, readErr := trail.read(ctx)
			if t.records[trail], err = append(t.records[trail], records...), cmp.Or(err, readErr); slices.ContainsFunc(records, marks) && patience > 0 {
				lag, patience = time.Since(began), 0
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
	return lag, err
}

// probe calls the tools, and goes by where that leaves records.
func (s *survey) probe(ctx context.Context, mcp *session.Session, trails []*trail, remote bool) error {
	if !s.Probe {
		return nil
	}
	run := &history.Run{CallPrefix: auditrow.NewPrefix()}
	run.CallIDLength = len(auditrow.NewID(run.CallPrefix))
	var made []trial
	var before trial
	// What comes without a call, the handshake's records included, shows what is no call's.
	_, err := before.collect(ctx, trails, time.Second, 0, func(record) bool { return false })
	wait, patience := 150*time.Millisecond, firstWait
	for _, plan := range append(s.trials(), trial{}) {
		if plan.schema.Writes {
			s.Tell(fmt.Sprintf("to find the audit trail, %s will be called up to %d times; what it writes is not removed, and any text in it starts with mcpverify-", plan.tool, repeats))
		}
		for i := 0; i < repeats && err == nil && s.failed[plan.tool] == ""; i++ {
			t := plan
			if t.at = time.Now(); t.tool != "" {
				t.args = t.draft().Args // a name may have to be unique
				if reply := t.send(ctx, mcp, run, remote); !reply.OK {
					s.failed[t.tool] = describe(reply)
				}
			}
			var lag time.Duration
			lag, err = t.collect(ctx, trails, wait, patience, func(r record) bool {
				return r.find(func(v string) bool { return auditrow.CallIDs(run, v) != nil }) != "" || !slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(before.records))...), func(o record) bool { return o.author() == r.author() })
			})
			if wait, patience, s.settle = wait+2*lag, 0, max(s.settle, lag); s.failed[t.tool] == "" {
				made = append(made, t)
			}
		}
	}
	if err == nil {
		s.conclude(run, trails, made)
	}
	return err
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

var whoName = regexp.MustCompile(`(?i)actor|user|owner|principal|agent_?id|key_?id|token_?id|mail`)

// author sums up whom a record names.
func (r record) author() (sum string) {
	for _, path := range slices.Sorted(maps.Keys(r)) {
		if whoName.MatchString(path) && !strings.HasPrefix(r[path], "{") && !strings.Contains(strings.ToLower(path), "user_agent") {
			sum += path + "=" + r[path] + separator
		}
	}
	return sum
}

// ours picks each trial's own records in a trail: by an id that came through or,
// failing that, by an author who writes after calls and never without one.
func ours(run *history.Run, t *trail, trials []trial) (own [][]record, by *route, marker string) {
	own = make([][]record, len(trials))
	for i := range routes {
		for _, heard := range trials {
			for _, r := range heard.records[t] {
				for n, sent := range trials {
					if path := r.find(func(v string) bool { return sent.tool != "" && slices.Contains(auditrow.CallIDs(run, v), sent.ids[i]) }); path != "" {
						own[n], by, marker = append(own[n], r), &routes[i], cmp.Or(marker, path)
					}
				}
			}
		}
		if by != nil {
			return own, by, marker
		}
	}
	rounds, bystanders := map[string]map[string]int{}, map[string]bool{}
	for _, trial := range trials {
		authors := map[string]bool{}
		for _, r := range trial.records[t] {
			authors[r.author()] = true
		}
		for author := range authors {
			if bystanders[author] = bystanders[author] || trial.tool == ""; rounds[author] == nil {
				rounds[author] = map[string]int{}
			}
			rounds[author][trial.tool]++
		}
	}
	for n, trial := range trials {
		own[n] = slices.DeleteFunc(slices.Clone(trial.records[t]), func(r record) bool { return bystanders[r.author()] || rounds[r.author()][trial.tool] < repeats })
	}
	return own, nil, ""
}
