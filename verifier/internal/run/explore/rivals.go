package explore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A read by id shows whether an id is the new object's. Where the suite has none, a wrong id would have later calls change somebody's
// data. So the first is held back until a second creation has been compared with it:
//
//   - The two ids must differ. Otherwise the value is the parent's id, say, or a count.
//   - If the suite does not say which field is the id, the other numbers must not. Say that a creation returns {id: 17, number: 3},
//     and that the tool which deletes takes the number. We call number a rival of the id.

// A heldID is what an object would have as its id, and the values of the rivals, by name.
type heldID struct {
	id, returned any
	rivals       map[string]string
}

// holdBack takes a new object's id away until that comparison has been made.
func (e *explorer) holdBack(x *sending) {
	o, k := x.made, e.kindOf(x.made)
	if o.Returned == nil || o.ID == nil && k.Read == nil || e.spec.Disposable || k.ReadsByID() || k.Create.ID.Uses("args") {
		return
	}
	rivals := map[string]string{}
	for name, values := range o.FieldsBeside(objects.Data(x.Reply)) {
		// The tools may take a number that the creation gives. It is not one that only some creations give.
		value := expr.Text(values[0])
		if isExtra := x.situation != &plain && objects.ValuesOf(x.Args).Has(value); !k.Create.DeclaresID() && !isExtra && !k.constant[name] && mayBeMistaken(value, expr.Text(o.Returned)) {
			rivals[name] = value
		}
	}
	if len(rivals) > 0 || !k.idsDiffer && !o.GoesByItsText() {
		x.held, o.ID, o.Returned = &heldID{o.ID, o.Returned, rivals}, nil, nil
	}
}

// mayBeMistaken reports whether two ids differ only in their digits, and are short enough that one may hit the other's range.
func mayBeMistaken(a, b string) bool {
	const digitsOfATime = 10 // seconds since 1970
	isShort := func(id string) bool { return len(strings.Join(digits.FindAllString(id, -1), "")) < digitsOfATime }
	return a != b && isShort(a) && isShort(b) && digits.ReplaceAllString(a, "0") == digits.ReplaceAllString(b, "0")
}

// compareRivals makes the creation again, and gives both objects their ids if those differ and each rival has stayed the same.
func (e *explorer) compareRivals(ctx context.Context, first *sending) {
	k, second, id := e.kindOf(first.made), e.createAgain(ctx, first), expr.Text(first.held.returned)
	if second == nil || second.held == nil && !k.idsDiffer {
		return
	}
	if second.held != nil && expr.Text(second.held.returned) == id {
		first.target.untraceable = true
		e.log.Incomplete(message.New("%s gave two new objects the same id, %s, so that may be another record's, and no more were made.", first.target.name, e.log.Text(id)),
			message.New("Check objects.%s: id must say where the result has the id that the other tools take, and a read must show the text.", k.Kind))
		return
	}
	later := second.made.FieldsBeside(objects.Data(second.Reply))
	for _, name := range slices.Sorted(maps.Keys(first.held.rivals)) {
		if k.constant[name] = later[name] != nil && expr.Text(later[name][0]) == first.held.rivals[name]; !k.constant[name] {
			first.target.untraceable = true
			e.log.Incomplete(message.New("%s gives each new %s both id and %s, and nothing shows which of them the other tools take, so no more were made.", first.target.name, k.Kind, e.log.Text(name)),
				message.New("Give objects.%s a read that takes the id, or say under create which field it is, as in id: data.id.", k.Kind))
			return
		}
	}
	k.idsDiffer = true
	e.release(first)
	e.release(second)
}

// createAgain makes a second object as the first was made, and nothing more. It returns nil if that fails.
func (e *explorer) createAgain(ctx context.Context, first *sending) *sending {
	for lost, a := 0, first.attempt; !e.over(ctx); lost++ {
		a.mayBeRedone = lost < session.MostLost
		if second := e.call(ctx, a); succeeded(second) && second.made != nil {
			return second
		} else if second == nil || !second.Call.Lost {
			break
		}
	}
	return nil
}

func (e *explorer) release(x *sending) {
	if x.held != nil {
		x.made.ID, x.made.Returned = x.held.id, x.held.returned
		e.adopt(x.made)
	}
}
