package explore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Say that a creation returns {id: 17, number: 3}, and that the tool which deletes takes the number. Sending it 17 would
// delete somebody's ticket. A read by id shows that mistake. Where the suite has none, and does not say which field is the
// id, the id is held back until a second creation has shown that its rivals, here number, stay the same for each new object.

// A heldID is what an object would have as its id, were it not for the rivals: their values, by name.
type heldID struct {
	id, returned any
	rivals       map[string]string
}

// holdBack takes a new object's id away if another field of the result may be the one that the tools take.
func (e *explorer) holdBack(x *sending) {
	o, k := x.made, e.kindOf(x.made)
	if o.Returned == nil || o.ID == nil && k.Read == nil || e.spec.Disposable || k.Create.DeclaresID() || k.Read != nil && slices.Contains(k.Read.Args.Kinds(), k.Kind) {
		return
	}
	rivals := map[string]string{}
	for name, values := range o.FieldsBeside(objects.Data(x.Reply)) {
		// The tools may take a number that the creation gives. It is not one that only some creations give.
		value := expr.Text(values[0])
		if isExtra := x.situation != &plain && holdsValue(x.Args, value); !isExtra && !k.constant[name] && mayBeMistaken(value, expr.Text(o.Returned)) {
			rivals[name] = value
		}
	}
	if len(rivals) > 0 {
		x.held, o.ID, o.Returned = &heldID{o.ID, o.Returned, rivals}, nil, nil
	}
}

// mayBeMistaken reports whether two ids differ only in their digits, and are short enough that one may hit the other's range.
func mayBeMistaken(a, b string) bool {
	const digitsOfATime = 10 // seconds since 1970
	isShort := func(id string) bool { return len(strings.Join(digits.FindAllString(id, -1), "")) < digitsOfATime }
	return a != b && isShort(a) && isShort(b) && digits.ReplaceAllString(a, "0") == digits.ReplaceAllString(b, "0")
}

// compareRivals makes the creation again, and gives both objects their ids if each rival has stayed the same.
func (e *explorer) compareRivals(ctx context.Context, first *sending) {
	k, second := e.kindOf(first.made), e.call(ctx, first.attempt)
	if !succeeded(second) || second.made == nil {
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
	for _, x := range []*sending{first, second} {
		if x.held != nil {
			x.made.ID, x.made.Returned = x.held.id, x.held.returned
			creation := e.own.unconfirmed[x.made]
			creation.Object = x.made.String()
			e.log.AddEdit(creation)
			e.adopt(x.made)
		}
	}
}
