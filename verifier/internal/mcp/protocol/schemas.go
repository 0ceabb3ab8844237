package protocol

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/mcpverify/mcpverify/internal/printable"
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
	// mu is held during a validation, and guards the steps that it has left.
	mu    sync.Mutex
	steps int
}

// maxSteps is how many subschemas a validation may visit, besides a few for each byte of the value.
// A schema of a few lines can ask for 2^40.
const maxSteps = 200_000

var errTooHard = fmt.Errorf("more than the limit of %d steps", maxSteps)

// Validate counts a step. Every subschema has it as an extension, which is the library's only way in.
func (c *compiled) Validate(*jsonschema.ValidatorContext, any) {
	if c.steps--; c.steps < 0 {
		panic(errTooHard)
	}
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
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{URL: "mcp:///steps", Compile: func(*jsonschema.CompilerContext, map[string]any) (jsonschema.SchemaExt, error) { return c, nil }})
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

// validate returns what is wrong with the value, or the limit that kept it from being judged.
func (c *compiled) validate(text string) (problem string, excess error) {
	if c.schema == nil {
		return "", nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() {
		if c.steps < 0 && recover() != nil {
			excess = errTooHard
		}
	}()
	c.steps = maxSteps + min(4*len(text), 10*maxSteps)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err == nil {
		err = c.schema.Validate(value)
	}
	if c.unsure.Load() {
		return "", nil
	}
	return reasons(err), nil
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
			if lines = append(lines, line); len(lines) == 3 {
				break
			}
		}
	}
	return printable.Cap(strings.Join(lines, "; "), 2000)
}

// Rejects reports whether a schema is known to rule a value out. Both are JSON.
func (s *Schemas) Rejects(schema, value string) bool {
	problem, _ := s.compile(schema, "").validate(value) // one that takes too long to check is not known to be wrong
	return problem != ""
}
