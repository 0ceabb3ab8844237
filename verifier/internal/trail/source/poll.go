package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/pretty"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

const (
	maxPages, mostEmptyPages = 10_000, 3
	// pollEvery keeps a run from hammering an API, and patience is how long one that says no is tried again.
	pollEvery = 50 * time.Millisecond
	patience  = 30 * time.Second
)

// A Poller asks an API or a command for records, and tells the new ones from those that it has seen.
type Poller struct {
	reader
	Surroundings
	since time.Time
	// floor is the highest id from before the run, and after the highest of all.
	floor, after any
	// seen counts each record by its id, or without ids by its text, and old marks those from before the run.
	seen    map[uint64]int
	old     map[uint64]bool
	seed    maphash.Seed
	lastEnd time.Time
	// lastComplete is when the latest complete read began.
	lastComplete time.Time
}

func init() { kinds["http"], kinds["exec"] = openPoller, openPoller }

// openPoller reads up to the newest record.
func openPoller(ctx context.Context, c Config, in Surroundings) (audit.Source, error) {
	p := &Poller{
		reader: newReader(c, c.From, "audit."+c.Kind), Surroundings: in, since: c.Now().Add(-c.Skew - time.Minute),
		floor: int64(0), after: int64(0), seen: map[uint64]int{}, old: map[uint64]bool{}, seed: maphash.MakeSeed(),
	}
	err := p.pages(ctx, p.since, p.floor, nil, func(page []string) bool {
		for _, line := range page {
			key := p.identify(line)
			p.seen[key]++
			p.old[key] = true
		}
		return !p.newestFirst()
	})
	p.floor, p.lastComplete = p.after, p.lastRead
	return p, p.finish(&audit.Batch{Interval: history.Interval{Start: p.lastRead}}, err)
}

func (p *Poller) newestFirst() bool { return p.HTTP != nil && p.HTTP.NewestFirst }

// id returns a line's id as the record has it, or nil.
func (p *Poller) id(line string) any {
	record, _ := p.record(line)
	if e := p.Fields[history.FieldID]; e != nil && record != nil {
		if id := evaluate(e, map[string]any{"record": record}); id != "" {
			return id
		}
	}
	return nil
}

func higher(a, b any) any {
	x, y := text(a), text(b)
	if cmp.Or(len(x)-len(y), strings.Compare(x, y)) < 0 {
		return b
	}
	return a
}

func (p *Poller) identify(line string) uint64 {
	id := p.id(line)
	if id == nil {
		return maphash.Bytes(p.seed, pretty.Ugly([]byte(line))) // a lone record has come without its spaces
	}
	p.after = higher(p.after, id)
	return maphash.String(p.seed, "\x00"+text(id))
}

// Read returns the records that are new. A complete read starts over at the floor, as ids may commit out of order.
func (p *Poller) Read(ctx context.Context, complete bool, _ time.Time) (batch audit.Batch, _ error) {
	retry.Sleep(ctx, pollEvery-time.Since(p.lastEnd))
	batch.Start = p.Now()
	after, cursor := p.after, p.after
	if complete {
		after = p.floor
	}
	var fresh []string
	counts, overlaps := map[uint64]int{}, len(p.seen) == 0 || p.Pages("after") || p.Pages("paging", "since")
	err := p.pages(ctx, p.since, after, &batch, func(page []string) bool {
		more := true
		for _, line := range page {
			key := p.identify(line)
			overlaps = overlaps || p.seen[key] > 0
			if p.newestFirst() && p.old[key] {
				return false
			}
			// An id comes twice when a new record shifts the pages.
			if counts[key]++; counts[key] <= p.seen[key] || counts[key] > 1 && p.id(line) != nil {
				more = more && (complete || !p.newestFirst())
			} else {
				fresh = append(fresh, line)
			}
		}
		return more
	})
	for key, n := range counts {
		p.seen[key] = max(p.seen[key], n)
	}
	if p.newestFirst() {
		slices.Reverse(fresh)
	}
	for _, line := range fresh {
		before := len(batch.Rows)
		if p.take(&batch, line); len(batch.Rows) == before || !p.Pages("after") {
			continue
		}
		// The cursor had passed this record, so it may have been there ever since the last complete read.
		if id := p.id(line); id != nil && text(higher(cursor, id)) == text(cursor) {
			batch.Rows[before].Absent = p.lastComplete
		}
	}
	if complete {
		p.lastComplete = batch.Start
	}
	if !overlaps && err == nil {
		p.gap(&batch, message.New("audit.%s gave none of the records that it had given before, so it may have left some out", p.Kind))
	}
	p.lastEnd = time.Now()
	return batch, p.finish(&batch, err)
}

// Sweep reads every page of the period.
func (p *Poller) Sweep(ctx context.Context, from time.Time, visit func(*history.Row)) (*history.Remark, error) {
	err := p.pages(ctx, from, int64(0), nil, func(page []string) bool {
		past := false
		for _, line := range page {
			past = p.swept(line, from, visit) || past
		}
		return !past || !p.newestFirst()
	})
	return nil, p.endSweep(err)
}

var nextLink = regexp.MustCompile(`(?i)<([^>]*)>[^,<]*;\s*rel\s*=\s*(?:"(?:[^"]*\s)?)?next\b`)

// pages gives each page to visit, for as long as that wants more and there is a way on.
func (p *Poller) pages(ctx context.Context, since time.Time, after any, batch *audit.Batch, visit func([]string) bool) error {
	request := &suite.Action{Exec: p.Exec}
	if p.HTTP != nil {
		request.HTTP = &p.HTTP.HTTP
	}
	var next any = ""
	var previous []string
	empty := 0
	for number, offset := int64(1), int64(0); number <= maxPages; number++ {
		scope := p.Scope.With("after", after).With("paging", map[string]any{"next": next, "page": number, "offset": offset, "since": since.UTC().Format(time.RFC3339)})
		result, err := p.fetch(ctx, request, scope, batch)
		if err != nil {
			return err
		}
		page, scope := split(result.Text), result.Bind(scope)
		if p.HTTP != nil && p.HTTP.Records != nil {
			records, err := p.HTTP.Records.Eval(scope)
			if _, isList := records.([]any); err != nil || !isList && records != nil {
				return cmp.Or(err, errors.New("records gives no list"))
			}
			page = split(expr.JSON(records))
		}
		if slices.Equal(page, previous) && len(page) > 0 {
			return errors.New("it gives the same page again; check how the request asks for the next one")
		}
		if len(page) > 0 && !visit(page) {
			return nil
		}
		previous, offset = page, offset+int64(len(page))
		// An API that is meant to be polled always offers a next page. One that filters may have a few empty ones on the way.
		if empty++; len(page) > 0 {
			empty = 0
		} else if empty == mostEmptyPages {
			return nil
		}
		link := nextLink.FindStringSubmatch(result.Header("link"))
		switch {
		case p.HTTP != nil && p.HTTP.Next != nil:
			if next, _ = p.HTTP.Next.Eval(scope); text(next) == "" { // the last page has no token
				return nil
			}
		case link != nil:
			if request, err = nextPage(request.HTTP, result.URL, link[1]); err != nil {
				return err
			}
		case len(page) == 0 || !p.Pages("after") && !p.Pages("paging", "page") && !p.Pages("paging", "offset"):
			return nil
		default:
			for _, line := range page {
				after = higher(after, p.id(line))
			}
		}
	}
	return fmt.Errorf("it goes on past the limit of %d pages", maxPages)
}

// nextPage makes the request for a Link header's next page, which gets the same credentials.
func nextPage(spec *suite.HTTP, from *url.URL, link string) (*suite.Action, error) {
	to, err := from.Parse(link)
	if err != nil || to.Scheme != from.Scheme || to.Host != from.Host {
		return nil, errors.New("its next page is on another origin")
	}
	next := *spec
	next.URL, next.Query = expr.Literal(to.String()), nil
	return &suite.Action{HTTP: &next}, nil
}

// fetch waits out a rate limit, and an outage, which it notes.
func (p *Poller) fetch(ctx context.Context, request *suite.Action, scope *expr.Scope, batch *audit.Batch) (result action.Result, err error) {
	const pause = 250 * time.Millisecond
	deadline, down := time.Now().Add(patience), false
	retry.Policy{}.Do(ctx, func() (bool, time.Duration) {
		if down {
			batch.Gaps = slices.DeleteFunc(batch.Gaps, func(g history.Gap) bool { return g.Why.ID == apiDown.ID })
			p.gap(batch, apiDown)
		}
		if result, err = p.Act(ctx, request, scope); err == nil && result.Rejection == "" {
			return false, 0
		}
		err = cmp.Or(err, errors.New(result.Rejection))
		wait := max(pause, retry.After(http.Header{"Retry-After": {result.Header("retry-after")}}))
		down = batch != nil && request.HTTP != nil && (result.Status == 0 || result.Status > http.StatusInternalServerError)
		return (down || result.Status == http.StatusTooManyRequests) && time.Now().Add(wait).Before(deadline), wait
	})
	return result, err
}

var apiDown = message.New("the audit API did not answer")
