package play

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
)

func (t *Turn) openPage(ctx context.Context, l *Link, e session.Endpoint) *session.Reply {
	scope := t.ScopeFor(l.Key, t.NewID())
	address, err := t.Spec.Server.Page.Render(scope)
	cookies, cookiesErr := t.actions.Cookies(t.Spec.Server.Cookies, scope)
	if err := errors.Join(err, cookiesErr); err != nil {
		return &session.Reply{ID: t.NewID(), Trouble: err.Error()}
	}
	page, failure := t.browser.Connect(ctx, address, browser.Credentials{Cookies: cookies, Headers: e.Headers}, t.NewID)
	if failure == nil {
		l.Connection, l.Page, l.home = page, page, pathOf(page.Location())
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
func (l *Link) lockSubject() string {
	if l.Page != nil && pathOf(l.Page.Location()) != l.home {
		return l.Subject + " at " + pathOf(l.Page.Location())
	}
	return l.Subject
}

// capture attaches what the step's page shows, if the step went wrong on one.
func (t *Turn) capture(ctx context.Context) {
	if l := t.Links[t.Step.As]; l != nil && l.Page != nil && t.Status != history.StatusPassed && t.Record.Screenshot == "" {
		t.KeepEvidence(l.Page.Evidence(ctx, &t.Secrets))
	}
}

func (t *Turn) KeepEvidence(evidence browser.Evidence) {
	if evidence.Console != nil {
		t.Record.Console = t.Texts(evidence.Console)
	}
	name := fmt.Sprintf("step-%d.jpg", t.Step.ID)
	if evidence.Screenshot != nil && t.Attach != nil && t.Attach(name, evidence.Screenshot) == nil {
		t.Record.Screenshot = name
	}
}
