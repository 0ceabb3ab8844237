package invent

import (
	"fmt"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

const exampleTag = "mcpverify-0a1b2c-00001"

func TestArgumentsMeetTheirSchema(t *testing.T) {
	for _, property := range []string{
		`{"type":"integer","minimum":7,"multipleOf":5}`, `{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":1}`, `{"type":"integer","maximum":-3}`,
		`{"type":"string","minLength":40}`, `{"type":"string","maxLength":2}`, `{"type":"string","pattern":"^VUL-\\d{4}(a|b)+$"}`, `{"enum":[3,"x"]}`, `{"const":{"a":1}}`,
		`{"type":["null","string"],"format":"date-time"}`, `{"type":"string","format":"uuid"}`, `{"anyOf":[{"type":"null"},{"$ref":"#/$defs/a~1b"},{"type":"boolean"}]}`,
		`{"type":"array","minItems":2,"items":{"$ref":"#/$defs/tree"}}`, `{"allOf":[{"$ref":"#/$defs/tree"},{"properties":{"m":{"type":"boolean"}},"required":["m"]}]}`,
		`{"type":"number","exclusiveMinimum":0,"maximum":0.3}`, `{"type":"integer","exclusiveMinimum":0,"exclusiveMaximum":2}`, `{"type":"number","minimum":0.5,"multipleOf":0.25}`,
		`{"type":"array","minItems":2,"maxItems":2,"prefixItems":[{"type":"integer"},{"type":"boolean"}]}`,
		`{"type":"array","minItems":2,"uniqueItems":true,"items":{"type":"string"}}`, `{"type":"array","minItems":3,"uniqueItems":true,"items":{"type":"integer"}}`,
		`{"oneOf":[{"properties":{"kind":{"const":"cat","default":"cat"}}},{"properties":{"kind":{"const":"dog","default":"dog"}}}]}`,
	} {
		text := `{"type":"object","required":["v"],"properties":{"v":` + property + `,"o":{"type":"integer"}},"$defs":{"a/b":{"type":"integer"},
			"tree":{"type":"object","required":["n"],"properties":{"n":{"type":"integer"},"child":{"$ref":"#/$defs/tree"}}}}}`
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		testkit.Must(t, err)
		compiler := jsonschema.NewCompiler()
		compiler.AssertFormat()
		testkit.Must(t, compiler.AddResource("urn:s", document))
		for n := range 3 {
			args := expr.JSON(Schema{Root: gjson.Parse(text)}.Arguments(Draw{N: n, Optional: n == 1, Tag: "tag"}))
			value, _ := jsonschema.UnmarshalJSON(strings.NewReader(args))
			if err := compiler.MustCompile("urn:s").Validate(value); err != nil || strings.Contains(args, `"o"`) != (n == 1) {
				t.Errorf("%s gave %s: %v", property, args, err)
			}
		}
	}
}

func TestNoRealHostIsNamed(t *testing.T) {
	pool := &Pool{}
	pool.Learn("list", nil, map[string]any{"url": "https://real.invalid/a", "host": "real.invalid"})
	schema := Schema{Root: gjson.Parse(`{"properties":{"url":{"default":"https://real.invalid"},"host":{"examples":["real.invalid"]},
		"data":{"type":"string","format":"uri","default":"x"},"source":{"default":"https://real.invalid/b"}}}`)}
	for n := range 4 {
		if args := expr.JSON(schema.Arguments(Draw{Pool: pool, N: n, Optional: true})); strings.Contains(args, "real") || strings.Count(args, "example.test") != 3 {
			t.Error(args)
		}
	}
}

func TestIdsComeFromTheResultsAboutTheirKind(t *testing.T) {
	pool := &Pool{}
	pool.Learn("list_users", nil, expr.JSONOrText(`[{"id":1}]`))
	pool.Learn("search", nil, expr.JSONOrText(`{"tickets":[{"id":7},{"id":8}]}`))
	for _, c := range []struct {
		tool, name string
		draw       Draw
		want       string
	}{{"get_ticket", "id", Draw{}, "7"}, {"get_ticket", "id", Draw{N: 1}, "8"}, {"comment", "ticketId", Draw{}, "7"}, {"getUser", "id", Draw{}, "1"}} {
		c.draw.Pool = pool
		schema := Schema{Tool: c.tool, Root: gjson.Parse(fmt.Sprintf(`{"required":[%q],"properties":{%[1]q:{"type":"string"}}}`, c.name))}
		if got := schema.Arguments(c.draw)[c.name]; got != c.want {
			t.Errorf("%s of %s is %v, want %s", c.name, c.tool, got, c.want)
		}
	}
}

func TestAReadWhoseNamesSayNothingGetsIDsOfAnyKindLast(t *testing.T) {
	pool := &Pool{}
	pool.Learn("list_users", nil, expr.JSONOrText(`[{"id":700}]`))
	pool.Learn("auftraege_auflisten", nil, expr.JSONOrText(`{"eintraege":[{"id":801},{"id":802},{"id":803}]}`))
	for writes, want := range map[bool]string{false: "[1 2 801 802]", true: "[1 2 3 4]"} {
		schema := Schema{Tool: "auftrag_lesen", Writes: writes, Root: gjson.Parse(`{"required":["auftrag_id"],"properties":{"auftrag_id":{"type":"integer"}}}`)}
		var got []any
		for n := range 4 {
			got = append(got, schema.Arguments(Draw{Pool: pool, N: n})["auftrag_id"])
		}
		if fmt.Sprint(got) != want {
			t.Errorf("where it writes is %t, it gets %v", writes, got)
		}
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"$ref":"#"}`)
	f.Add(`{"required":["a"],"properties":{"a":{"type":"array","minItems":1e9,"items":{"$ref":"#"}}},"allOf":[{"$ref":"#"},{"$ref":"#"}]}`)
	f.Add(`{"required":["a"],"properties":{"a":{"minLength":1e12,"maxLength":-4,"pattern":"[^\\s\\S]"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if size := len(expr.JSON(Schema{Root: gjson.Parse(text)}.Arguments(Draw{Optional: true}))); size > maxNodes*(maxText+len(text)) {
			t.Errorf("%d bytes", size)
		}
	})
}

func TestWhichArgumentsAreSecrets(t *testing.T) {
	for _, c := range []struct {
		tool, name, schema string
		want               bool
	}{
		{"log_in", "password", `{}`, true},
		{"create_secret", "value", `{}`, true},
		{"setSecretValue", "value", `{}`, true},
		{"add_login", "pw", `{"format":"password"}`, true},
		{"store", "content", `{"description":"The secret value, stored encrypted"}`, true},
		{"connect", "auth", `{"description":"API key for the provider"}`, true},

		{"sign_up", "password_confirmation", `{}`, true},
		{"connect", "clientSecret", `{}`, true},

		{"list_staff", "secretary", `{}`, false},
		{"list_claims", "authorization_status", `{}`, false},
		{"list_users", "passwordless", `{}`, false},
		{"set_variable", "value", `{}`, false},
		{"set_password_policy", "value", `{}`, false},
		{"create_secret", "name", `{"description":"Secret name"}`, false},
		{"configure", "rule", `{"description":"Password policy to apply"}`, false},
		{"revoke", "key_id", `{"description":"The API key to revoke"}`, false},
	} {
		s := Schema{Tool: c.tool, Root: gjson.Parse(`{"properties":{"` + c.name + `":` + c.schema + `}}`)}
		if got := s.Fields()[0].IsSecret(); got != c.want {
			t.Errorf("%s of %s, %s: got %t", c.name, c.tool, c.schema, got)
		}
	}
}

func TestANameStandsInForAnIDOnlyWhereThatIsSafe(t *testing.T) {
	pool := &Pool{}
	pool.Learn("list_pods", nil, expr.JSONOrText(`[{"name":"a sentence"},{"name":"db.example.test"},{"name":"web-1"}]`))
	pool.Learn("list_cases", nil, expr.JSONOrText(`[{"name":"web-1"}]`))
	pool.Learn("list_customers", nil, expr.JSONOrText(`[{"name":"Ann"}]`))
	for _, c := range []struct {
		tool, argument string
		writes, want   bool
	}{
		{"get_pod", "name", false, true},
		{"get_pod_events", "name", false, true},
		{"list_events", "pod_name", false, true},
		{"get_case", "name", false, true},
		{"get_bucket", "name", false, false},
		{"get_customer", "name", false, false},
		{"exec_pod", "name", false, false},
		{"delete_pod", "name", true, false},
	} {
		s := Schema{Tool: c.tool, Writes: c.writes, Root: gjson.Parse(fmt.Sprintf(`{"required":[%q],"properties":{%[1]q:{"type":"string"}}}`, c.argument))}
		got := s.Arguments(Draw{Pool: pool, Tag: exampleTag})[c.argument]
		if c.want && got != "web-1" || !c.want && got != exampleTag {
			t.Errorf("%s gets %v", c.tool, got)
		}
	}
}

func TestWhatStandsBesideAUnionOrAReferenceIsKept(t *testing.T) {
	s := Schema{Root: gjson.Parse(`{"required":["scope","action","view"],"$defs":{"Scope":{"enum":["all","this"]}},"properties":{
		"pw":{"anyOf":[{"type":"string"},{"type":"null"}],"default":null,"description":"The password of the account"},
		"scope":{"$ref":"#/$defs/Scope","default":"this"},
		"action":{"enum":["purge","peek"]},
		"view":{"anyOf":[{"const":"a"},{"const":"b"},{"const":"c"},{"type":"null"}]}}}`)}
	fields := s.Fields()
	if !fields[0].IsSecret() || expr.JSON(fields[3].Choices()) != `["a","b","c"]` {
		t.Errorf("pw is a secret: %t; view has %v", fields[0].IsSecret(), fields[3].Choices())
	}
	if got := expr.JSON(s.Arguments(Draw{})); got != `{"action":"peek","scope":"this","view":"a"}` {
		t.Errorf("got %s", got)
	}
	for n := range 4 {
		if got := s.Arguments(Draw{N: n})["action"]; got != "peek" {
			t.Errorf("a tool that reads gets the action %v", got)
		}
	}
}

func TestPutChangesOnlyItsLeaf(t *testing.T) {
	s := Schema{Root: gjson.Parse(`{"properties":{"f":{"required":["must"],"properties":{"must":{},"tags":{"type":"array"}}}}}`)}
	tags := s.Leaves()[1]
	for args, want := range map[string]string{`{}`: `{"f":{"tags":["x"]}}`, `{"f":{"must":1,"tags":["a","b"]},"n":2}`: `{"f":{"must":1,"tags":["x","b"]},"n":2}`} {
		given := expr.JSONOrText(args).(map[string]any)
		if got := tags.Put(given, "x"); expr.JSON(got) != want || tags.In(got) != "x" || expr.JSON(given) != args {
			t.Errorf("%s became %s", args, expr.JSON(got))
		}
	}
}

func TestAnAmountThatIsATextGetsANumber(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"string","format":"decimal"}`:                       "2",
		`{"type":"string","pattern":"^-?\\d{0,8}(?:\\.\\d{0,2})?$"}`: "2",
		`{"type":"string","pattern":"^[A-Z]\\d$"}`:                   "A1",
	} {
		if got := (Schema{}).Value(Field{Name: "x", schema: gjson.Parse(schema)}, Draw{Tag: "mcpverify"}); got != want {
			t.Errorf("%s got %v", schema, got)
		}
	}
}

func TestAWriteGetsAFractionWhereItsSchemaAllowsOne(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"number"}`: "[-1 1.5]",
		`{"type":"number","minimum":100,"multipleOf":0.01}`: "[100.5]",
		`{"type":"number","minimum":0,"multipleOf":1}`:      "[]",
		`{"type":"number","minimum":0,"maximum":1}`:         "[]",
		`{"type":"integer"}`:                                "[-1]",
	} {
		if got := fmt.Sprint(Field{Name: "x", schema: gjson.Parse(schema)}.OtherNumbers(false)); got != want {
			t.Errorf("%s gets %s, want %s", schema, got, want)
		}
	}
}

func TestAWriteGetsAnotherValueEachTimeWhereAPatternAllows(t *testing.T) {
	for pattern, want := range map[string][2]string{
		`^\\d{4}-\\d\\d-\\d\\d$`: {"2037-01-01", "2037-01-02"},
		`^[A-Z]{2}-\\d+$`:        {"AA-1", "AA-2"},
		`^a1$`:                   {"a1", "a1"},
	} {
		for n := range want {
			field := Field{Name: "x", schema: gjson.Parse(`{"type":"string","pattern":"` + pattern + `"}`)}
			if got := (Schema{Writes: true}).Value(field, Draw{Tag: "mcpverify", N: n}); got != want[n] {
				t.Errorf("%s got %v, want %s", pattern, got, want[n])
			}
		}
	}
}
