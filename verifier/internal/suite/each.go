package suite

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// maxRepeats is how many items each may have.
const maxRepeats = 1000

// steps decodes a list of steps, and one that has each once for every item.
func (d *decoder) steps(list *yaml.Node) []*Step {
	steps, outer := make([]*Step, 0, len(list.Content)), d.item
	defer func() { d.item = outer }()
	for _, n := range list.Content {
		items, asIdentity := []any{outer}, false
		if n = resolve(n); n.Kind == yaml.MappingNode && slices.ContainsFunc(n.Content, func(key *yaml.Node) bool { return key.Value == "each" || key.Value == "<<" }) {
			if part := (Source{entries: d.entries(n)}); part.has("each") {
				items, asIdentity = d.items(part.entry("each").value)
			}
		}
		for _, d.item = range items {
			step := &Step{}
			d.inStep++
			d.decode(n, reflect.ValueOf(step).Elem(), nil)
			d.inStep--
			if step.Item = d.item; asIdentity && !step.has("as") {
				step.As = expr.Text(d.item)
			}
			steps = append(steps, step)
		}
	}
	return steps
}

func (d *decoder) items(n *yaml.Node) (items []any, areIdentities bool) {
	if !slices.Contains(d.scope, "item") || d.inStep > 0 {
		d.add(n, "each goes only on a scenario's own steps")
		return nil, false
	}
	if n.Value == "identities" && d.identities != nil {
		return d.identities, true
	}
	scope := d.scope
	d.scope = []string{"env"}
	value, err := expr.Fill(d.value(n), (*expr.Scope)(nil).With("env", d.env))
	d.scope = scope
	if items, _ = value.([]any); err != nil || len(items) == 0 || len(items) > maxRepeats || slices.ContainsFunc(items, func(item any) bool { return item == nil }) {
		d.add(n, "each is the word identities, or a list of 1 to %d values that only env decides", maxRepeats)
		return nil, false
	}
	return items, false
}
