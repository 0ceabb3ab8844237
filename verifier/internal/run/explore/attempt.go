package explore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/run/send"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// An attempt is a call to make. Its arguments are put together when it is sent, since some are fresh each time.
type attempt struct {
	*caller
	target *target
	// situation is what is special about it, and with is a second thing.
	situation, with *situation
	// drafted are the arguments that explore has chosen, and objects the run's own that the suite's arguments name.
	drafted map[string]any
	objects []*objects.Object
	// copyOf is the object whose creation it makes again, with the same text.
	copyOf *objects.Object
	// doubled is the path of a list in which a creation gets a second item.
	doubled []string
	// fresh are the places that get a new value. Edit, if set, changes the arguments last, and label says how.
	fresh []invent.Leaf
	edit  func(map[string]any) map[string]any
	label string
	// argument says what is varied, for a finding's pattern.
	argument string

	// undeclared is set if it has an argument that the schema does not, or a value on which that is silent, so that a server may take it for invalid.
	undeclared bool

	// adjust, if set, changes the step, and link replaces the caller's session.
	adjust func(*suite.Step)
	link   *dial.Link
	// repeatOf is the id of the call that it makes again.
	repeatOf string
	// alone is set if no other call may wait for its rows at the same time.
	alone bool
	// cleansUp is set if it is for just these objects, even where others have taken their place.
	cleansUp bool
	// mayBeRedone is set for a write that is made again if its answer is lost.
	mayBeRedone bool
	// mayBeTurnedBack is set if it says nothing about the system that the call does not succeed.
	mayBeTurnedBack bool
}

// edited returns the attempt in a situation, with a further change to its arguments.
func (a attempt) edited(in *situation, label string, edit func(map[string]any) map[string]any) attempt {
	earlier := a.edit
	a.situation, a.label, a.edit = in, a.label+label, func(args map[string]any) map[string]any {
		if earlier != nil {
			args = earlier(args)
		}
		return edit(args)
	}
	return a
}

// as returns the attempt as another caller makes it.
func (a attempt) as(c *caller) attempt {
	a.caller = c
	return a
}

// crossed returns the attempt in a further situation.
func (a attempt) crossed(with *situation, link *dial.Link, adjust func(*suite.Step)) attempt {
	if a.link, a.adjust, a.with = link, adjust, with; a.situation == &plain {
		a.situation, a.with = with, nil
	}
	return a
}

// isReadOf reports whether the call's tool is the read of the object's kind.
func (a attempt) isReadOf(o *objects.Object) bool {
	return o.Kind.Read != nil && o.Kind.Read.Call == a.target.name
}

// onlyLists reports whether that read lists them all, and so does not name the object.
func (a attempt) onlyLists(o *objects.Object) bool { return a.isReadOf(o) && !o.Kind.ReadsByID() }

// kind returns the kind under whose objects the suite has this call, or nil.
func (a attempt) kind() *suite.Object {
	switch {
	case len(a.objects) == 0 || !a.isReadOf(a.objects[0]):
		return a.target.kind
	case a.onlyLists(a.objects[0]):
		return nil
	}
	return a.objects[0].Kind
}

// argumentIn returns what a finding's pattern may go by. Where a write varies nothing else, that is the value of its first choice, such as status="approved".
func (a attempt) argumentIn(args map[string]any) string {
	if a.target.reads() {
		return a.argument
	}
	for _, leaf := range a.target.schema.Leaves() {
		if value := leaf.In(args); value != nil && leaf.IsChoice() && (a.argument == "" || a.argument == leaf.String() && a.situation == &optional) {
			return leaf.String() + "=" + printable.Cap(expr.JSON(value), 100)
		}
	}
	return a.argument
}

func (a attempt) manner() history.Manner {
	manner := a.situation.manner.And(history.Manner{Malformed: a.undeclared})
	if a.with != nil {
		return manner.And(a.with.manner)
	}
	return manner
}

// A sample is the first call of its kind.
type sample struct {
	attempt
	ending outcome.Ending
}

// crossed keeps the situation of a call that did not succeed. It is then known that its error is not the path's.
func (s sample) crossed(with *situation, link *dial.Link, adjust func(*suite.Step)) attempt {
	a := s.attempt.crossed(with, link, adjust)
	if s.ending != outcome.Succeeded {
		a.situation, a.with = s.situation, with
	}
	return a
}

// unusualSamples returns the samples other than a plain success of a tool that reads.
func (e *explorer) unusualSamples() []sample {
	return slices.DeleteFunc(slices.Clone(e.samples), func(s sample) bool {
		return s.situation == &plain && s.ending == outcome.Succeeded && s.target.feature == "tools" && s.target.reads()
	})
}

// A sending is an attempt whose arguments are settled.
type sending struct {
	attempt
	*send.Exchange
	// tagged are the arguments before they got a text of their own. Made is the object that the call is to create.
	tagged map[string]any
	made   *objects.Object
	held   *heldID
	// second is the object of a second item, and secondMark its text.
	second     *objects.Object
	secondMark string
	// earlier has what each object that it acts on had been sent before.
	earlier map[*objects.Object]objects.Values
}

// prepare settles the arguments. If the call is to create an object, that is written down now.
func (e *explorer) prepare(a attempt) *sending {
	a.objects = a.named()
	s := &sending{attempt: a, tagged: e.args.argsOf(a)}
	args, mark := e.args.withNewMark(s.tagged)
	if a.doubled != nil {
		args, s.secondMark = e.withSecondItem(a, args)
	}
	step := a.target.step(args)
	step.ID, step.As, step.Timeout = e.step.ID, a.key.Identity, e.step.Timeout
	if a.adjust != nil {
		a.adjust(step)
	}
	s.Exchange, _ = e.sender.Prepare(step, a.key) // its values are fixed, and the server's headers have worked before
	s.Withheld = s.tagged == nil
	call := s.Call
	call.Situation, call.Manner, call.Intent, call.Mark, call.RepeatOf = a.situation.name, a.manner(), a.target.intent, mark, a.repeatOf
	call.Argument, s.Repeatable = e.log.Text(a.argumentIn(args)), a.target.reads()
	call.AsPlain = (a.edit == nil || a.undeclared) && !call.Varied
	if a.with != nil {
		call.With = a.with.name
	}
	for _, o := range a.objects {
		if o.ID != nil && !a.onlyLists(o) {
			call.Objects = append(call.Objects, e.log.Text(o.String()))
		}
		for _, kind := range slices.Sorted(maps.Keys(o.Parents)) {
			call.Parents = append(call.Parents, e.log.Text(expr.Text(o.Parents[kind])))
		}
	}
	if kind := a.kind(); kind != nil {
		call.Kind = kind.Kind
	}
	if !a.target.reads() {
		call.Recipe = fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, slices.Index(e.targets, a.target), a.drafted, a.fresh, a.label)))
	}
	if a.mayBeTurnedBack {
		s.Asks().Allow = []history.Outcome{history.OutcomeError, history.OutcomeUnknown, history.OutcomeRefused}
	}
	e.beforeSending(s)
	return s
}

// try makes and records a call. It returns nil if exploring is over, or if the target's plain calls are known
// to leave no row: each further call would wait for its row in vain, and show nothing new.
func (e *explorer) try(ctx context.Context, a attempt) *sending {
	e.mu.Lock()
	unlogged := a.target.isUnlogged()
	e.mu.Unlock()
	switch {
	case e.over(ctx), unlogged && a.situation != &plain && !a.key.Bogus:
		return nil
	case a.target.reads():
		return e.call(ctx, a)
	}
	for lost := 0; ; lost++ {
		// What acts on no object of ours cannot be read back, and may have been carried out.
		a.mayBeRedone = lost < session.MostLost && a.target.kind != nil
		if x := e.write(ctx, a); x == nil || !x.Call.Lost {
			return x
		}
	}
}

// call is try, also when exploring is over. If it is unclear whose a read's rows were, it makes the read again, alone.
func (e *explorer) call(ctx context.Context, a attempt) *sending {
	once := !a.target.reads() || a.situation == &atOnce
	a.alone = a.alone || once
	x := e.callOnce(ctx, a)
	if x == nil || once {
		return x
	}
	if a.alone = true; x.Call.MixedUp && !e.over(ctx) {
		beside := e.takeThoseBeside(x.Call, &a.key.Key)
		e.callOnce(ctx, a)
		for _, other := range beside {
			e.call(ctx, other)
		}
	}
	return x
}

func (e *explorer) callOnce(ctx context.Context, a attempt) *sending {
	slot := e.admit(ctx, a)
	if slot != nil {
		defer e.pacer.Free(slot)
	}
	if slot != nil && e.over(ctx) {
		return nil
	}
	x, l := e.send(ctx, a, slot)
	if x == nil {
		return nil
	}
	if x.Call.Outcome != history.OutcomeRefused {
		a.admitted.Store(true)
	}
	// A write is not sent again as it is. Its object is read, and then the case is made anew.
	x.Call.Lost = a.mayBeRedone && !a.target.reads() && x.IsLost()
	var missed bool
	e.aside(func() { missed = e.pacer.AfterAttempt(ctx, x.Call, &a.key.Key, x.FirstRow, slot) })
	x.Call.Hidden = e.isHidden(ctx, x, l)
	x.Call.Repeat = e.log.Text(e.describeAttempt(x))
	e.log.Add(history.Event{Call: x.Call})
	e.mu.Lock()
	defer e.mu.Unlock()
	e.calls.Add(1)
	e.throttled = e.throttled || x.Throttled
	e.noteTexts(x)
	e.keep(x)
	if x.Call.Actions != nil && !x.Call.MixedUp {
		e.beside = append(e.beside, x.Call)
	}
	if a.situation == &plain && x.Reply.OK && !missed {
		a.target.logged = true
	} else if a.situation == &plain && x.Reply.OK && !x.Call.MixedUp {
		a.target.misses++
	}
	gaveUp := (x.Call.Outcome == history.OutcomeUnknown || x.Call.IsThrottled()) && !outcome.Excused(x.Call)
	if gaveUp {
		e.unanswered++
	}
	if (gaveUp || a.mayBeTurnedBack && !x.Reply.Answered) && a.link == nil && e.sessions.Links[a.key.Identity] == l {
		e.sessions.HangUp(ctx, l)
		delete(e.sessions.Links, a.key.Identity)
	}
	return x
}

// send makes the call, on a new session if the server has forgotten the caller's.
func (e *explorer) send(ctx context.Context, a attempt, slot *pace.Slot) (*sending, *dial.Link) {
	for l, renewed := a.link, false; ; renewed = true {
		if a.link == nil {
			var failure *dial.Failure
			if l, failure = e.sessions.LinkOf(ctx, a.key); failure != nil {
				e.log.Doubt(failure)
				return nil, nil
			}
		}
		if e.pacer.BeforeAttempt(ctx, &a.key.Key, slot); ctx.Err() != nil {
			return nil, nil
		}
		x := e.prepare(a)
		x.FirstRow = e.pacer.Position()
		// On another's session, being told that there is none may be the denial.
		isOwnShared := a.link != nil && a.link == e.shared && l.Key == a.key
		if e.deliver(ctx, l, x); renewed || a.link != nil && !isOwnShared || e.sender.Renew(ctx, l, x.Exchange) == nil {
			return x, l
		}
		if !isOwnShared {
			delete(e.sessions.Links, a.key.Identity)
			continue
		}
		if l, _ = e.sessions.Dial(ctx, a.key, l.Opening); l == nil {
			e.shared = nil // its cases are left out, as where the server has no such session
			return nil, nil
		}
		e.shared, a.link = l, l
	}
}

func (e *explorer) deliver(ctx context.Context, l *dial.Link, x *sending) {
	if x.made != nil {
		// Ctrl-C must not cut in between the system making the object and our learning its id.
		var stop context.CancelFunc
		ctx, stop = e.run.Env.Lasting(ctx)
		defer stop()
	}
	e.sender.Send(ctx, l, x.Exchange)
	if x.Call.Cancelled && !x.target.reads() {
		retry.Sleep(ctx, 3*x.Call.Duration()) // the tool may run on, and the next call must not be taken for what it does
	}
	e.afterSending(x)
}

// isHidden reports whether the caller is not offered the tool. Some servers offer more as a session goes on.
func (e *explorer) isHidden(ctx context.Context, x *sending, l *dial.Link) bool {
	hidden := func() bool { return !slices.Contains(dial.ToolNames(l.Offered), x.target.name) }
	if x.link != nil || x.target.feature != "tools" || l.Offered == nil || !hidden() {
		return false
	}
	if x.Reply.OK {
		e.sessions.Relist(ctx, l)
	}
	return hidden()
}

// keep remembers a call, to cross it with other situations or to repeat it.
func (e *explorer) keep(x *sending) {
	a, g := x.attempt, x.target
	if x.Call.Lost {
		return
	}
	e.made[x.Call.ID], g.met[cmp.Or(a.with, a.situation)] = a, true
	for _, name := range g.vary {
		// A call that sets several and fails does not say which was at fault.
		if slices.ContainsFunc(a.fresh, func(l invent.Leaf) bool { return l.Within(name) }) && (x.Reply.OK || a.situation == &optional && a.argument != "") {
			g.accepted[name] = g.accepted[name] || x.Reply.OK
		}
	}
	if a.adjust != nil || a.link != nil || a.mayBeTurnedBack || a.repeatOf != "" || g.intent == history.Deleted || a.manner().Varied || !slices.Contains(e.targets, g) || !e.isAnswer(x) {
		return
	}
	ending := e.log.Ending(x.Call)
	if !slices.ContainsFunc(e.samples, func(s sample) bool {
		return s.ending == ending && s.situation == a.situation && s.target.feature == g.feature && s.target.reads() == g.reads()
	}) {
		e.samples = append(e.samples, sample{a, ending})
	}
}

// isAnswer reports whether the tool itself said yes or no. A rate limit, a proxy's error or a crash keeps everybody out.
func (e *explorer) isAnswer(x *sending) bool {
	return x != nil && x.Call.Code < http.StatusInternalServerError &&
		slices.Contains([]outcome.Ending{outcome.Succeeded, outcome.Failed, outcome.Denied, outcome.Invalid}, e.log.Ending(x.Call))
}

func succeeded(x *sending) bool { return x != nil && x.Reply.OK }

// mostVariants is how many calls of one tool a situation may take.
const mostVariants = 40

// tryVariants makes calls that are all of one target and in one situation.
func (e *explorer) tryVariants(ctx context.Context, variants []attempt) {
	for _, a := range withinLimit(variants) {
		e.try(ctx, a)
	}
}

func withinLimit(variants []attempt) []attempt {
	if len(variants) > mostVariants {
		variants[0].target.omit(variants[0].situation, tooManyValues)
	}
	return variants[:min(len(variants), mostVariants)]
}
