package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/session"
)

// gestureTimeout is how long a gesture waits for the page by default.
const gestureTimeout = 5 * time.Second

func (t *turn) openPage(ctx context.Context, l *link, e session.Endpoint) *session.Reply {
	scope := t.scopeFor(l.key, t.newID())
	address, err := t.spec.Server.Page.Render(scope)
	cookies, cookiesErr := t.actions.Cookies(t.spec.Server.Cookies, scope)
	if err := errors.Join(err, cookiesErr); err != nil {
		return &session.Reply{ID: t.newID(), Trouble: err.Error()}
	}
	page, failure := t.browser.Connect(ctx, address, browser.Credentials{Cookies: cookies, Headers: e.Headers}, t.newID)
	if failure == nil {
		l.connection, l.page, l.home = page, page, pathOf(page.Location())
	}
	return failure
}

func pathOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Path
	}
	return address
}

// lockSubject names the link's tool list. Each page of a site has its own.
func (l *link) lockSubject() string {
	if l.page != nil && pathOf(l.page.Location()) != l.home {
		return l.subject + " at " + pathOf(l.page.Location())
	}
	return l.subject
}

// gesture does, or looks at, something on the identity's page.
func (t *turn) gesture(ctx context.Context) {
	l := t.open(ctx)
	if l == nil {
		return
	}
	scope := t.scopeFor(l.key, t.newID())
	var text string
	var err error
	work := func() {
		limit := gestureTimeout
		if t.step.Verb == "goto" {
			limit = t.suite.Timeout
		}
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(t.step.Timeout, limit))
		defer cancel()
		text, err = l.page.Do(ctx, &t.step.Gesture, scope)
	}
	if t.step.See != nil || t.step.Read != nil {
		work()
	} else {
		// What the person does may be logged too, and is no call's row.
		s := t.setUpFor(history.PhaseAction, l.key)
		s.subject += fmt.Sprint(" in step ", t.step.ID)
		s.keyed = true
		t.ledger.phase(ctx, s, work)
	}
	switch {
	case errors.As(err, new(browser.Mismatch)):
		t.fail(history.Expectation, "", sentence(err.Error()))
	case err != nil:
		t.doubt(err)
	case t.step.Read != nil:
		t.assess(t.step, scope.With("data", map[string]any{cmp.Or(t.step.Read.Into, "text"): text}), "")
	case t.step.See != nil:
		t.record.Asserted++
	}
}

// capture attaches what the step's page shows, if the step went wrong on one.
func (t *turn) capture(ctx context.Context) {
	if l := t.links[t.step.As]; l != nil && l.page != nil && t.status != history.StatusPassed && t.record.Screenshot == "" {
		t.keepEvidence(l.page.Evidence(ctx, &t.secrets))
	}
}

func (t *turn) keepEvidence(evidence browser.Evidence) {
	if evidence.Console != nil {
		t.record.Console = t.texts(evidence.Console)
	}
	name := fmt.Sprintf("step-%d.jpg", t.step.ID)
	if evidence.Screenshot != nil && t.Attach != nil && t.Attach(name, evidence.Screenshot) == nil {
		t.record.Screenshot = name
	}
}
