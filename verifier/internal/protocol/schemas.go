package protocol

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// Schemas compiles each of a run's schemas once.
type Schemas struct {
	cache sync.Map // revision and text to *compiled
}

// A compiled schema has neither field set if it cannot be judged here.
type compiled struct {
	schema  *jsonschema.Schema
	problem string
	// unsure is set once a pattern could not be run, after which no value is held against the schema.
	unsure atomic.Bool
}

func (s *Schemas) compile(text, revision string) *compiled {
	if c, ok := s.cache.Load(revision + text); ok {
		return c.(*compiled)
	}
	c := compileAs(text, jsonschema.Draft2020)
	// Older revisions name no dialect, so any common one has to be accepted.
	for _, draft := range []*jsonschema.Draft{jsonschema.Draft7, jsonschema.Draft4} {
		if c.problem != "" && revision < fixedDialect {
			if other := compileAs(text, draft); other.problem == "" {
				c = other
			}
		}
	}
	s.cache.Store(revision+text, c)
	return c
}

func compileAs(text string, draft *jsonschema.Draft) *compiled {
	const location = "mcp:///schema"
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return &compiled{problem: err.Error()}
	}
	c, compiler := &compiled{}, jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default would open file:// references
	compiler.UseRegexpEngine(c.pattern)
	var schema *jsonschema.Schema
	if err = compiler.AddResource(location, document); err == nil {
		schema, err = compiler.Compile(location)
	}
	var external *jsonschema.LoadURLError
	var invalid *jsonschema.SchemaValidationError
	switch {
	case err == nil:
		c.schema = schema
		return c
	case errors.As(err, &external):
		return &compiled{}
	case errors.As(err, &invalid):
		return &compiled{problem: reasons(invalid.Err)}
	}
	return &compiled{problem: err.Error()}
}

// A pattern is an ECMA-262 regular expression, as JSON Schema has them.
type pattern struct {
	*regexp2.Regexp
	of *compiled
}

func (c *compiled) pattern(text string) (jsonschema.Regexp, error) {
	re, err := regexp2.Compile(text, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		c.unsure.Store(true) // the engine does not know all of the language
		re = regexp2.MustCompile("", regexp2.ECMAScript)
	}
	re.MatchTimeout = time.Second
	return pattern{re, c}, nil
}

func (p pattern) MatchString(text string) bool {
	if p.of.unsure.Load() {
		return true
	}
	matches, err := p.Regexp.MatchString(text)
	if err != nil {
		p.of.unsure.Store(true)
	}
	return matches
}

func (c *compiled) validate(text string) (problem string) {
	if c.schema == nil {
		return ""
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err == nil {
		err = c.schema.Validate(value)
	}
	if c.unsure.Load() {
		return ""
	}
	return reasons(err)
}

// reasons lists the innermost causes, without those about "format": asserting
// that is optional.
func reasons(err error) string {
	var failure *jsonschema.ValidationError
	switch {
	case err == nil:
		return ""
	case !errors.As(err, &failure):
		return err.Error()
	case len(failure.Causes) == 0:
		if _, isFormat := failure.ErrorKind.(*kind.Format); isFormat {
			return ""
		}
		return failure.Error()
	}
	var lines []string
	for _, cause := range failure.Causes {
		if line := reasons(cause); line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "; ")
}
