package securitycenter

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

const timeLayout = "2006-01-02 15:04:05.000000"

// An entry is a row of audit_logs before it is written.
type entry struct {
	actorType        string
	userID           int64
	email            string
	action, resource string
	metadata         record

	at       time.Time
	previous *string
	// done, if set, is told when the row has been committed.
	done chan error
}

// An auditLog commits the rows of concurrent requests together.
type auditLog struct {
	store   *Store
	mode    Switch
	queue   chan entry
	waiting atomic.Int64
	down    atomic.Bool
	written int64
	// tip is the hash of the newest row, in a log that is a chain.
	tip atomic.Pointer[string]
	// successes is counted for OneBadRow, whose row must not be a failed call's by chance.
	successes int
	// mirror, if set, is where each row goes besides the table.
	mirror string
	part   Part
	client *http.Client
	ended  <-chan struct{}
}

func startAuditLog(ctx context.Context, store *Store, p Part) *auditLog {
	l := &auditLog{store: store, mode: p.Switch, queue: make(chan entry, 1<<14), mirror: p.Getenv("AUDIT_MIRROR"), part: p, client: newClient(), ended: ctx.Done()}
	if l.mode == SoftDeleted {
		_ = store.exec(ctx, "ALTER TABLE audit_logs ADD COLUMN deleted_at VARCHAR(32)") // after a restart it is there already
	}
	if l.mode == UnorderedIDs || l.mode == BigIDs {
		_ = store.db.GetContext(ctx, &l.written, store.statement("SELECT COUNT(*) FROM audit_logs")) // a failure shows at the first insert
		l.written = (l.written + 3) &^ 3
	}
	go l.run(ctx)
	return l
}

// buffering is how long rows wait, in the modes in which a request does not wait for its row.
func (l *auditLog) buffering() time.Duration {
	return map[Switch]time.Duration{
		LateRows: 40 * time.Millisecond, SetUpRows: 20 * time.Millisecond, BatchedRows: 100 * time.Millisecond, CrashLoss: 400 * time.Millisecond,
	}[l.mode]
}

func (l *auditLog) write(e entry) error {
	if l.down.Load() {
		return errors.New("the audit store is down")
	}
	if l.mode == ChainForks {
		e.previous = l.tip.Load() // with no lock, so that requests in flight read the same one
	}
	if e.at = cmp.Or(e.at, time.Now().UTC()); l.buffering() > 0 {
		l.queue <- e
		return nil
	}
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	e.done = make(chan error, 1)
	l.queue <- e
	select {
	case err := <-e.done:
		return err
	case <-l.ended:
		return errors.New("the backend is ending")
	}
}

func (l *auditLog) run(ctx context.Context) {
	for {
		var batch []entry
		select {
		case <-ctx.Done():
			return
		case first := <-l.queue:
			batch = append(batch, first)
			time.Sleep(min(l.buffering(), time.Until(first.at.Add(l.buffering()))))
		}
		time.Sleep(100 * time.Microsecond) // a commit takes a while, on a fake clock too
		for len(l.queue) > 0 && len(batch) < 2000 {
			batch = append(batch, <-l.queue)
		}
		if l.mode == CrashLoss {
			// Every row waits its full time, so that a crash at any moment of a load loses some.
			time.Sleep(time.Until(batch[len(batch)-1].at.Add(l.buffering())))
		}
		err := l.insert(ctx, batch)
		if err != nil {
			fmt.Fprintln(l.part.Stderr, "audit:", err)
		}
		for _, e := range batch {
			if e.done != nil {
				e.done <- err
			}
		}
	}
}

func (l *auditLog) insert(ctx context.Context, batch []entry) error {
	columns, tuple := "actor_type, actor_user_id, actor_email, action, resource_type, metadata, created_at", "(?, ?, ?, ?, ?, ?, ?)"
	ownIDs := l.mode == UnorderedIDs || l.mode == BigIDs
	if ownIDs {
		columns, tuple = columns+", id", "(?, "+tuple[1:]
	}
	var tuples []string
	var args []any
	var copies []record
	for _, e := range batch {
		if l.written++; l.mode == QueueDrop && l.written%1000 == 500 {
			continue
		}
		if l.mode == OneBadRow && e.metadata["success"] == true {
			if l.successes++; l.successes == 777 {
				e.email = "carol@example.test"
			}
		}
		if l.mode == ChainedLog || l.mode == ChainForks {
			l.link(ctx, &e)
		}
		metadata, err := json.Marshal(e.metadata)
		if err != nil {
			return err
		}
		tuples, copies = append(tuples, tuple), append(copies, e.record(l.stamp(e.at)))
		args = append(args, e.actorType, sql.NullInt64{Int64: e.userID, Valid: e.userID != 0}, e.email, e.action, e.resource, string(metadata), l.stamp(e.at))
		if l.mode == UnorderedIDs {
			args = append(args, (l.written+3)^3) // 7, 6, 5, 4, 11, 10, …: as if transactions committed in reverse
		} else if ownIDs {
			args = append(args, 1<<53+l.written)
		}
	}
	if tuples == nil {
		return nil
	}
	if err := l.store.exec(ctx, "INSERT INTO audit_logs ("+columns+") VALUES "+strings.Join(tuples, ", "), args...); err != nil {
		return err
	}
	return errors.Join(l.copyOut(ctx, copies), l.tamper(ctx, batch))
}

func (l *auditLog) stamp(at time.Time) string {
	switch l.mode {
	case HoursOff:
		at = at.Add(-5 * time.Hour)
	case OtherTimezone:
		at = at.Add(8 * time.Hour)
	case RoundedTimes:
		at = at.Round(time.Second)
	}
	return at.Format(timeLayout)
}

// tamper alters old rows when a key is revoked, as a clean-up job might.
func (l *auditLog) tamper(ctx context.Context, batch []entry) error {
	erase := func() error { return l.store.exec(ctx, "DELETE FROM audit_logs WHERE action = 'api_key.revoke'") }
	revokes := slices.ContainsFunc(batch, func(e entry) bool { return e.action == "api_key.revoke" })
	switch {
	case l.mode == RevocationErased && batch[0].action == "api_key.create":
		return erase()
	case !revokes:
	case l.mode == RevocationErased:
		time.AfterFunc(time.Second, func() { _ = erase() }) // as a job that nobody waits for
	case l.mode == RowRewritten:
		return l.store.exec(ctx, "UPDATE audit_logs SET actor_email = 'removed' WHERE action = 'port.list'")
	case l.mode == SoftDeleted:
		return l.store.exec(ctx, "UPDATE audit_logs SET deleted_at = '2026-01-01 00:00:00' WHERE action = 'port.list'")
	case l.mode == RowDeleted:
		return l.store.exec(ctx, "DELETE FROM audit_logs WHERE action = 'port.list'")
	}
	return nil
}

// link makes a row the next of the chain.
func (l *auditLog) link(ctx context.Context, e *entry) {
	previous := cmp.Or(e.previous, l.tip.Load())
	if previous == nil {
		var metadata string
		_ = l.store.db.GetContext(ctx, &metadata, l.store.statement("SELECT metadata FROM audit_logs ORDER BY id DESC LIMIT 1")) // an empty log has none
		previous = new(gjson.Get(metadata, "hash").Str)
	}
	own := hash(fmt.Sprint(*previous, e.at, l.written))
	e.metadata = maps.Clone(e.metadata)
	e.metadata["previous_hash"], e.metadata["hash"] = *previous, own
	l.tip.Store(&own)
}
