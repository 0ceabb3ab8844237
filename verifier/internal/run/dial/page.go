package dial

import (
	"context"
	"errors"
	"net/url"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
)

func (d *Dialer) openPage(ctx context.Context, l *Link, e session.Endpoint) *session.Reply {
	scope := d.Scopes.For(l.Key, d.Log.NewID())
	address, err := d.Scenario.Server.Page.Render(scope)
	cookies, cookiesErr := d.Runner.Cookies(d.Scenario.Server.Cookies, scope)
	if err := errors.Join(err, cookiesErr); err != nil {
		return &session.Reply{ID: d.Log.NewID(), Trouble: err.Error()}
	}
	page, failure := d.Browser.Connect(ctx, address, browser.Credentials{Cookies: cookies, Headers: e.Headers}, d.Log.NewID)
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

// Capture attaches what the step's page shows, if the step went wrong on one.
func (d *Dialer) Capture(ctx context.Context) {
	if l := d.Links[d.Step.As]; l != nil && l.Page != nil && d.Log.Status != history.StatusPassed && d.Log.Record.Screenshot == "" {
		shown := l.Page.Evidence(ctx, &d.Log.Secrets)
		d.Log.KeepEvidence(shown.Console, shown.Screenshot)
	}
}
