package dial

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
)

// Notice records something that the server did, and that breaks no rule.
func (d *Dialer) Notice(l *Link, text string) {
	d.Log.Add(history.Event{Notice: &history.Notice{Step: d.Step.ID, Key: l.Key.Ref, At: d.Log.Now(), Text: d.Log.Text(text)}})
}

// Attend records what has happened on a link, and lists its tools again if they have changed.
func (d *Dialer) Attend(ctx context.Context, l *Link) {
	if d.collect(l) {
		d.Relist(ctx, l)
	}
}

// collect records a link's events, and reports whether its tools may have changed.
func (d *Dialer) collect(l *Link) (changed bool) {
	events := l.Events()
	l.Frames += events.Frames
	d.RecordEvents(l.Key, events)
	for _, ref := range events.Leaks {
		if !slices.Contains(l.leaked, ref) {
			l.leaked = append(l.leaked, ref)
			d.Log.Leaked([]int{ref}, "", message.New("The server's stderr"))
		}
	}
	for _, text := range slices.Compact(events.Notices) {
		d.Notice(l, text)
	}
	return len(events.Notices) > 0
}

// RecordEvents records broken rules that need not end the scenario.
func (d *Dialer) RecordEvents(k *credential.Key, events session.Events) {
	for _, v := range events.Violations {
		detail := []message.Text{v.Text}
		if v.Frame != "" {
			_, leaks := d.Log.Secrets.Scan(v.Frame)
			d.Log.Leaked(leaks, "", message.New("The server's output"))
			if d.Step.Explore == nil || !gjson.Get(v.Frame, "result").Exists() { // explore keeps no result
				detail = append(detail, message.Of(printable.Cap(d.Log.Content(v.Frame), 400)))
			}
		}
		if v.Provoked && d.Step.Explore != nil {
			d.Log.Record.Survey.Omitted = append(d.Log.Record.Survey.Omitted, message.New("The server does not take a JSON-RPC batch, which few clients send. %s", v.Text.Map(d.Log.Text)))
			continue
		}
		verdict := history.Fail
		if v.Undecided {
			verdict = history.Inconclusive
		}
		d.Log.Observe(history.Observation{Rule: history.Protocol, Verdict: verdict, Detail: detail})
	}
	d.Log.Leaked(events.Told, "", message.New("A message from the server"))
	for _, capability := range events.Asked {
		d.Log.Observe(history.Observation{Rule: history.PolicyRule, Verdict: history.Fail, Detail: []message.Text{
			message.New("The server asked %s's client for %s, which policy.grant does not give it.", k.Identity, capability),
		}})
	}
}
