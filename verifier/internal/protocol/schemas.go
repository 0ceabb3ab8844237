package protocol

import (
	"errors"
	"regexp"
	"strings"
	"sync"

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
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default would open file:// references
	compiler.UseRegexpEngine(lenientPattern)
	var schema *jsonschema.Schema
	if err = compiler.AddResource(location, document); err == nil {
		schema, err = compiler.Compile(location)
	}
	var external *jsonschema.LoadURLError
	var invalid *jsonschema.SchemaValidationError
	switch {
	case err == nil:
		return &compiled{schema: schema}
	case errors.As(err, &external):
		return &compiled{}
	case errors.As(err, &invalid):
		return &compiled{problem: reasons(invalid.Err)}
	}
	return &compiled{problem: err.Error()}
}

// lenientPattern lets a pattern that only ECMAScript can run, such as a
// lookahead, match anything.
func lenientPattern(pattern string) (jsonschema.Regexp, error) {
	if re, err := regexp.Compile(pattern); err == nil {
		return re, nil
	}
	return regexp.Compile("")
}

func (c *compiled) validate(text string) (problem string) {
	if c.schema == nil {
		return ""
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err == nil {
		err = c.schema.Validate(value)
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
