package invent

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Limits on what a pool keeps.
const (
	maxNames  = 2000
	maxValues = 200
)

// A Pool holds the ids that results have shown, and the names that stand in for ids. It has nothing else of them. The zero value is empty.
type Pool struct {
	byName map[string][]Found
	// names are those of objects that have no id, as pods and buckets.
	names []Found
	size  int
}

// A Found is an id from a result.
type Found struct {
	Value any
	// Source is the tool that showed it, and within the field that holds its object.
	Source, within string
	// Echo is set if the call gave the id itself. That does not show that the object is the caller's.
	Echo bool
}

var (
	// idShape has no room for a sentence, a path, a host, an IP address, an email address or a URL.
	idShape = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_=-]{0,63}$`)
	// serialShape is 42 or PROJ-42. A field named key, code or number holds anything else as often as an id.
	serialShape = regexp.MustCompile(`^([A-Z][A-Z0-9]{0,9}-)?[0-9]{1,9}$`)
)

// IsID reports whether a field of a result holds an object's id. Its name and its value must both say so.
func IsID(name string, value any) bool {
	switch value.(type) {
	case string, int64, uint64:
	default:
		return false
	}
	shape := idShape
	if vocabulary.VagueID.MatchString(name) {
		shape = serialShape
	}
	return vocabulary.ID.MatchString(name) && !vocabulary.NoObject.MatchString(name) && !vocabulary.IsSecretArgument(name) && shape.MatchString(expr.Text(value))
}

// eachObject visits the objects of a result, each with the name of the field that holds it.
func eachObject(data any, within string, visit func(object map[string]any, within string)) {
	switch v := data.(type) {
	case map[string]any:
		visit(v, within)
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if !vocabulary.IsSecretArgument(name) {
				eachObject(v[name], name, visit)
			}
		}
	case []any:
		for _, item := range v {
			eachObject(item, within, visit)
		}
	}
}

// Size grows whenever the pool does.
func (p *Pool) Size() int { return p.size }

// Learn takes the ids from the result of a call with these arguments.
func (p *Pool) Learn(source string, args map[string]any, data any) {
	if p.byName == nil {
		p.byName = map[string][]Found{}
	}
	eachObject(data, "", func(object map[string]any, within string) {
		p.learnName(Found{Value: object["name"], Source: source, within: within}, object)
		for _, name := range slices.Sorted(maps.Keys(object)) {
			values, isList := object[name].([]any)
			if !isList {
				values = []any{object[name]}
			}
			for _, value := range values {
				if IsID(name, value) {
					isEcho := slices.ContainsFunc(slices.Collect(maps.Values(args)), func(given any) bool { return expr.Text(given) == expr.Text(value) })
					p.add(vocabulary.Plain(name), Found{value, source, within, isEcho})
				}
			}
		}
	})
}

// learnName keeps a few names from each tool. They must be single words, and no people's.
func (p *Pool) learnName(f Found, object map[string]any) {
	name, _ := f.Value.(string)
	if !idShape.MatchString(name) || vocabulary.People.MatchString(f.Source+f.within) || object["id"] != nil || slices.Contains(p.names, f) {
		return
	}
	const mostEach = 3
	if len(slices.DeleteFunc(slices.Clone(p.names), func(other Found) bool { return other.Source != f.Source })) < mostEach && len(p.names) < maxNames {
		p.names, p.size = append(p.names, f), p.size+1
	}
}

// namesFor returns the names that suit an argument such as the name of get_pod, or the pod_name of get_events.
func (p *Pool) namesFor(s Schema, f Field) (names []any) {
	nouns := vocabulary.Words(f.Name)
	if p == nil || s.Writes || !vocabulary.SoundsReadOnly(s.Tool) || !f.Required || len(nouns) == 0 || nouns[len(nouns)-1] != "name" {
		return nil
	}
	if nouns = nouns[:len(nouns)-1]; len(nouns) == 0 {
		nouns = vocabulary.Words(s.Tool)[1:] // the first is a verb
	}
	for _, found := range p.names {
		if found.about(nouns) && f.Admits(expr.Text(found.Value)) {
			names = append(names, found.Value)
		}
	}
	return names
}

func (p *Pool) add(name string, f Found) {
	known := p.byName[name]
	if known == nil && len(p.byName) >= maxNames {
		return
	}
	fromSource := 0
	for _, other := range known {
		if other.Source != f.Source {
			continue
		}
		if fromSource++; other.Value == f.Value && (f.Echo || !other.Echo) || fromSource == maxValues {
			return
		}
	}
	p.byName[name], p.size = append(known, f), p.size+1
}

// Has reports whether a result has shown the id unasked.
func (p *Pool) Has(value any) bool {
	for _, found := range p.byName {
		if slices.ContainsFunc(found, func(f Found) bool { return !f.Echo && expr.Text(f.Value) == expr.Text(value) }) {
			return true
		}
	}
	return false
}

// fromEachSource returns two ids from each tool that has shown some, other than people's.
func (p *Pool) fromEachSource() (ids []Found) {
	if p == nil {
		return nil
	}
	taken := map[string]int{}
	for _, f := range p.byName["id"] {
		if !f.Echo && taken[f.Source] < 2 && !vocabulary.People.MatchString(f.Source+f.within) {
			ids, taken[f.Source] = append(ids, f), taken[f.Source]+1
		}
	}
	return ids
}

// about reports whether the id's tool or field names one of the nouns.
func (f Found) about(nouns []string) bool {
	return slices.ContainsFunc(nouns, func(noun string) bool {
		root := vocabulary.Stem(noun)
		if len(root) <= 2 {
			root = strings.TrimSuffix(noun, "s") // all that is left of "case" is "ca"
		}
		return len(root) > 2 && strings.Contains(vocabulary.Plain(f.Source+" "+f.within+" "), root)
	})
}

// For returns the distinct ids that may suit a tool's argument, best first.
func (p *Pool) For(tool, argument string) (values []Found) {
	if p == nil {
		return nil
	}
	name, nouns, field := vocabulary.Plain(argument), vocabulary.Words(argument), ""
	if len(nouns) > 0 {
		nouns, field = nouns[:len(nouns)-1], vocabulary.Plain(nouns[len(nouns)-1]) // issue_number is an issue's number
	}
	if len(nouns) == 0 {
		nouns = vocabulary.Words(tool)
		nouns = nouns[min(1, max(0, len(nouns)-1)):] // the first is a verb
	}
	if len(nouns) == 0 {
		nouns = vocabulary.ChineseNouns(tool + " " + argument)
	}
	add := func(name string, anyKind bool) {
		for _, f := range p.byName[name] {
			if (anyKind || f.about(nouns)) && !slices.ContainsFunc(values, func(v Found) bool { return v.Value == f.Value }) {
				values = append(values, f)
			}
		}
	}
	add(name, false)
	add(field, false)
	add("id", false)
	add(name, true)
	return values
}
