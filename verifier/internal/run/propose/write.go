package propose

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// String writes the proposal for a person to read and paste. What it cannot know is a variable that has to be set.
// The calls that act on no object of the run's own are commented out. It is empty if there is nothing to propose.
func (p *Proposal) String() string {
	var b strings.Builder
	if kinds := p.writeKinds(true); kinds != "" {
		b.WriteString("objects:\n" + kinds)
	}
	if p.others != nil {
		b.WriteString("# The names of these did not show what they make, change or delete. If they do any of that, describe them under objects,\n")
		b.WriteString("# as docs/writes.md shows. The run then acts on objects of its own.\n")
		b.WriteString("# These may act on what was there before the run. To have one called, name it under\n")
		b.WriteString("# explore's writes, and give all its arguments under explore's args. If it only reads, name it under reads.\n")
	}
	for _, c := range p.others {
		fmt.Fprintf(&b, "#   %s: %s\n", flow(strings.ReplaceAll(c.tool, "${", "$${")), flow(c.arguments(true)))
	}
	return b.String()
}

// Objects returns the proposed kinds as a suite would have them, without the arguments that it cannot know.
// Ids has, by kind, the argument by which other calls name such an object.
func (p *Proposal) Objects() (objects map[string]*suite.Object, ids map[string]string, err error) {
	text := p.writeKinds(false)
	if text == "" {
		return nil, nil, nil
	}
	for _, k := range p.kinds {
		if k.declared { // it only has to be there, for its children to name
			text += "  " + k.name + `: {create: {call: declared, args: {text: "${new.text}"}}}` + "\n"
		}
	}
	s, err := suite.Parse("the proposal", []byte("version: 1\nscenarios: [{name: none, steps: [exec: [none]]}]\nobjects:\n"+text), nil)
	if err != nil {
		return nil, nil, err
	}
	ids = map[string]string{}
	for _, k := range p.kinds {
		if ids[k.name] = k.idArgument; k.declared {
			delete(s.Objects, k.name)
		}
	}
	return s.Objects, ids, nil
}

func (p *Proposal) writeKinds(forPeople bool) string {
	var b strings.Builder
	for _, k := range p.kinds {
		if k.declared {
			continue
		}
		hasRead := k.read != nil && (forPeople || k.read.lacks == nil)
		id, note := "data.id", "   # see that id says where the result has it"
		switch {
		case k.hasText(k.idArgument):
			id, note = "args["+expr.JSON(k.idArgument)+"]", ""
		case simpleName.MatchString(k.idArgument) && !vocabulary.KindNamedBy(k.idArgument, vocabulary.Kind{}).Same(vocabulary.Kind{Noun: k.Noun}) && k.idArgument != "ids":
			id = "data." + k.idArgument
		case strings.HasSuffix(vocabulary.Plain(k.idArgument), "number"):
			id = "data.number" // an issue has an id too, which names another issue when it is taken for a number
		}
		create := k.create.write(forPeople, "id: "+flow(id))
		if id == "data.id" && !hasRead {
			create, note = k.create.write(forPeople), `   # if the result is not {"id": 7, …}, add id: for {"data": {"id": 7}} that is data.data.id` // left undeclared, it is checked against the result's other numbers
		} else if forPeople && hasRead && note != "" {
			create, note = k.create.write(forPeople), "" // the read finds it
		}
		fmt.Fprintf(&b, "  %s:\n    create: %s%s\n", k.name, create, note)
		if hasRead {
			fmt.Fprintf(&b, "    read: %s\n", k.read.write(forPeople))
		} else if k.idArgument != "" {
			fmt.Fprintf(&b, "    # Add a read. Without one, a wrong id here could send later calls to real data, through their argument %s.\n", flow(k.idArgument))
		}
		// A clean-up deletes one object at a time, so the tool for that comes first.
		slices.SortStableFunc(k.deletes, func(a, b call) int { return strings.Count(flow(a.args), "[") - strings.Count(flow(b.args), "[") })
		for _, role := range []struct {
			key   string
			calls []call
		}{{"change", k.changes}, {"delete", k.deletes}} {
			if role.calls != nil {
				fmt.Fprintf(&b, "    %s:\n", role.key)
			}
			for _, c := range role.calls {
				fmt.Fprintf(&b, "      - %s\n", c.write(forPeople))
			}
		}
	}
	return b.String()
}

func (c call) write(forPeople bool, more ...string) string {
	parts := []string{"call: " + flow(strings.ReplaceAll(c.tool, "${", "$${")), "args: " + flow(c.arguments(forPeople))}
	if c.vary != nil {
		var names []any
		for _, name := range c.vary {
			names = append(names, strings.ReplaceAll(name, "${", "$${"))
		}
		parts = append(parts, "vary: "+flow(names))
	}
	return "{" + strings.Join(append(parts, more...), ", ") + "}"
}

func (c call) arguments(forPeople bool) map[string]any {
	args := maps.Clone(c.args)
	for _, name := range c.lacks {
		if forPeople {
			args[name] = "${env.TEST_" + cmp.Or(strings.ToUpper(strings.Join(vocabulary.Words(name), "_")), "ID") + "}"
		}
	}
	return args
}

var (
	simpleName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// bare matches the texts that YAML reads as they are, within a flow.
	bare     = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	keywords = []string{"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
)

// flow writes a value as YAML, on one line.
func flow(value any) string {
	var items []string
	switch v := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			items = append(items, flow(name)+": "+flow(v[name]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case []any:
		for _, item := range v {
			items = append(items, flow(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		if bare.MatchString(v) && !slices.Contains(keywords, strings.ToLower(v)) {
			return v
		}
		return strconv.Quote(v)
	}
	return expr.JSON(value)
}
