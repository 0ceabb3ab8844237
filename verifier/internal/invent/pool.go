package invent

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
)

// Limits on what a pool keeps.
const (
	maxNames  = 2000
	maxValues = 200
)

// A Pool holds the values that results have shown. The zero value is empty.
type Pool struct {
	byName map[string][]Found
	size   int
}

// A Found is a value from a result.
type Found struct {
	Value any
	// Source is the tool that showed it, and within the field that holds its object.
	Source, within string
	// Created is set if that tool writes.
	Created bool
}

func plain(name string) string {
	return strings.TrimSuffix(strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(name)), "s")
}

// Size grows whenever the pool does.
func (p *Pool) Size() int { return p.size }

// Learn takes the values from a result.
func (p *Pool) Learn(source string, data any, created bool) {
	if p.byName == nil {
		p.byName = map[string][]Found{}
	}
	p.learn(Found{Source: source, Created: created}, "", data)
}

func (p *Pool) learn(at Found, name string, data any) {
	switch v := data.(type) {
	case map[string]any:
		at.within = name
		for _, key := range slices.Sorted(maps.Keys(v)) {
			p.learn(at, key, v[key])
		}
	case []any:
		for _, item := range v[:min(len(v), maxValues)] {
			p.learn(at, name, item)
		}
	case string, int64, uint64:
		text, known := expr.Text(v), p.byName[plain(name)]
		at.Value = v
		if text == "" || len(text) > 200 || strings.Contains(text, "://") || secret.IsArgument(name) || len(known) >= maxValues && !at.Created || known == nil && len(p.byName) >= maxNames ||
			slices.ContainsFunc(known, func(f Found) bool { return f.Value == v && f.Source == at.Source }) {
			return
		}
		p.byName[plain(name)], p.size = append(known, at), p.size+1
	}
}

// Has reports whether any result has shown the value.
func (p *Pool) Has(value any) bool {
	for _, found := range p.byName {
		if slices.ContainsFunc(found, func(f Found) bool { return expr.Text(f.Value) == expr.Text(value) }) {
			return true
		}
	}
	return false
}

var word = regexp.MustCompile(`[A-Z]?[a-z]+`)

// For returns the distinct values that may suit a tool's argument, best first.
// With own, those are the ones that the run created, if there are any.
func (p *Pool) For(tool, argument string, own bool) (values []Found) {
	if p == nil {
		return nil
	}
	name := plain(argument)
	noun, isID := strings.CutSuffix(name, "id")
	nouns := []string{noun}
	if noun == "" || !isID {
		nouns = word.FindAllString(tool, -1)
		nouns = nouns[min(1, max(0, len(nouns)-1)):] // the first is a verb
	}
	about := func(f Found) bool {
		return slices.ContainsFunc(nouns, func(noun string) bool {
			stem := strings.TrimRight(plain(noun), "eiy")
			return len(stem) > 2 && strings.Contains(plain(f.Source+" "+f.within), stem)
		})
	}
	add := func(name string, wanted func(Found) bool) {
		for _, f := range p.byName[name] {
			if wanted(f) && !slices.ContainsFunc(values, func(v Found) bool { return v.Value == f.Value }) {
				values = append(values, f)
			}
		}
	}
	if own {
		add(name, func(f Found) bool { return f.Created && (name != "id" || about(f)) })
		add("id", func(f Found) bool { return f.Created && isID && about(f) })
	}
	if values == nil {
		add(name, about)
		add("id", func(f Found) bool { return (isID || name == "key") && about(f) })
		add(name, func(Found) bool { return true })
	}
	return values
}
