package send

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
)

// CallDuringOutage makes and records calls while the audit store is unwritable.
// Each may fail without a row; one that succeeds has until the outage has settled.
func (s *Sender) CallDuringOutage(ctx context.Context, calls map[*Exchange]*dial.Link) {
	end, err := s.duringOutage(ctx, func() {
		var group sync.WaitGroup
		for x, l := range calls {
			group.Go(func() { s.Send(ctx, l, x) })
		}
		group.Wait()
	})
	for x := range calls {
		if x.Reply == nil {
			continue
		}
		x.Call.Outage = &history.StoreOutage{End: end, Failed: err != nil}
		s.Log.Add(history.Event{Call: x.Call})
	}
	if s.Pacer.AfterOutage(ctx, end); err != nil {
		s.Log.Doubt(err)
	}
}

// duringOutage keeps the audit store unwritable during work, and returns when that was over.
// The store may be unreadable too, so work must not wait for rows.
func (s *Sender) duringOutage(ctx context.Context, work func()) (end time.Time, err error) {
	s.Pacer.BeforeAttempt(ctx, nil, nil)
	s.Pacer.AfterOutage(ctx, s.Log.Now()) // earlier rows must not get caught in it
	d := s.Duties.Owe(history.Duty{Kind: history.AuditOutage}, nil)
	lasting, stop := s.Env.Lasting(ctx)
	defer stop()
	s.Pacer.Without(func() {
		var began credential.Result
		if began, err = s.Duties.Actions.PerformSurely(lasting, s.Suite.Audit.Outage.Begin, nil, s.Log.NewID()); err != nil {
			err = message.Errorf("audit.outage.begin failed: %w", err)
		} else if began.Suspect {
			err = message.Errorf("%s answered %s. If that means success, say so with an expect on the action", "audit.outage.begin", began.Reply())
		} else {
			work()
		}
		_, endErr := s.Duties.Undo(lasting, d, s.Log.NewID())
		err = cmp.Or(err, endErr)
	})
	return s.Log.Now(), err
}
