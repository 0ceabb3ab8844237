package suite

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

var testEnv = map[string]string{"TOKEN": "t", "DSN": "u:p@tcp(db)/d"}

func parse(text string) (*Suite, error) {
	return (&Suite{File: "s.yaml", Env: testEnv}).decode([]byte(text))
}

func withStep(sections, step string) string {
	return fmt.Sprintf("version: 1\nserver: {command: [x]}\n%s\nscenarios:\n  - name: s\n    steps:\n      - %s\n", sections, step)
}

func TestAllMistakesAtOnceWithCarets(t *testing.T) {
	_, err := parse(withStep(`audit: {dsn: "${env.DSNN}"}`, "call: 搜索\n        expcet: [true]\n      - {name: 名字, call: x, as: bob}"))
	want := `s.yaml:3:14: the environment variable DSNN is not set; did you mean "DSN"?
    3 | audit: {dsn: "${env.DSNN}"}
      |              ^^^^^^^^^^^^^
s.yaml:8:9: unknown key "expcet"; did you mean "expect"?
    8 |         expcet: [true]
      |         ^^^^^^
s.yaml:9:33: unknown identity "bob"; choose from default
    9 |       - {name: 名字, call: x, as: bob}
      |                                   ^^^`
	if err == nil || err.Error() != want {
		t.Errorf("got:\n%v", err)
	}
}

func TestMistakes(t *testing.T) {
	const (
		two   = "identities: {a: {key: k}, b: {key: k}}"
		keys  = "keys: {revoke: {exec: [x]}}\n"
		audit = `audit: {dsn: "${env.DSN}", `
	)
	bomb := "a: &a [x, x, x, x, x, x, x, x, x, x]\n"
	for c := 'b'; c < 'z'; c++ {
		bomb += fmt.Sprintf("%c: &%[1]c [%s]\n", c, strings.Repeat(fmt.Sprintf("*%c, ", c-1), 10))
	}
	for text, want := range map[string]string{
		"":                          "the suite is empty",
		"- a":                       "expected a mapping, found a list",
		"{}":                        `"scenarios" is missing`,
		"version: 1\nscenarios: []": "scenarios is empty",
		"version: 2\nscenarios: []": "reads suites of version 1",
		"version: 1\n---\nname: x":  "a second one starts here",
		"version: 1\nversion: 1":    "already given on line 1",
		"```yaml\na: b\n```":        "Markdown fence",
		withStep("", `{call: x, args: {a: "${BASE}"}}`):                                                                 "did you mean env.BASE?",
		withStep(`keys: {issue: {exec: [a], save: {key: data}}, revoke: {exec: [b, "${identity.key_id}"]}}`, "call: x"): "must save key_id",
		withStep("", "see: {role: haeding, hidden: true}"):                                                              `did you mean "heading"?`,
		"a:\n\t- b":                                                                        "not tabs",
		"a:\u00a01\nb: c":                                                                  "no-break space",
		"a: [${env.X}]":                                                                    "put quotes around",
		bomb:                                                                               "more than 1000000 values",
		"a: &a [*a]":                                                                       "nested more than 64 deep",
		withStep("", "{}"):                                                                 "a step needs one of",
		withStep("", "cal: x"):                                                             `did you mean "call"`,
		withStep(two, "call: x"):                                                           `say with "as" which identity acts`,
		withStep("", "issue: default"):                                                     "issue needs keys.issue",
		withStep("", "{call: x, exec: [y]}"):                                               "not both",
		withStep("", "{exec: [y], args: {}}"):                                              "args does not go with exec",
		withStep("", "{call: x, outcome: okay}"):                                           `did you mean "ok"`,
		withStep("", "{call: x, timeout: 5}"):                                              "a duration such as",
		withStep("", "{call: x, expect: call.ok}"):                                         "expected a list",
		withStep("", "{call: x, expect: }"):                                                "found nothing",
		withStep("", "{call: x, expect: [1 +]}"):                                           "bad expression",
		withStep("", "{call: x, expect: [size(data)]}"):                                    "not a condition",
		withStep("", "{call: x, expect: [call.okk]}"):                                      `call has no "okk"`,
		withStep("", "{call: x, expect: [size(tools) > 1]}"):                               "call gives no tools",
		withStep("", "{call: x, expect: [size(rows) > 1]}"):                                "rows needs an audit section",
		withStep("", "{call: x, expect: [size(requests) == 0]}"):                           "needs a tap section",
		withStep("", `{call: x, args: {a: "${vars.a}"}}`):                                  `saves "a"`,
		withStep("", `{call: x, args: {a: "${data.a}"}}`):                                  "data is not in scope here",
		withStep("", "request: tools/call"):                                                "use a call step",
		withStep("", `sql: {dsn: "${env.DSN}", query: "SELECT ${env.TOKEN}"}`):             "use a placeholder",
		withStep("", "load: {calls: 0, mix: [call: x]}"):                                   "calls must be from 1",
		withStep("", "load: {calls: 9, mix: [{call: x, weight: 0}]}"):                      "weight must be at least 1",
		withStep("", "load: {calls: 9, mix: [exec: [x]]}"):                                 "a step of a mix needs one of",
		withStep("", "see: {role: button}"):                                                "needs a server that is a page",
		withStep(keys+two, "{revoke: a, probe: {call: x}}"):                                "disposable: true",
		withStep(keys+"identities: {a: {key: k, disposable: true}}", "revoke: a"):          "revoke needs a probe",
		withStep("audit: {}", "call: x"):                                                   `"dsn" is missing`,
		withStep("audit:", "call: x"):                                                      `"dsn" is missing`,
		withStep("audit: {dsn: nonsense}", "call: x"):                                      "not a DSN",
		withStep(audit+"columns: {user: u}}", "call: x"):                                   `unknown field "user"`,
		withStep(audit+"rows: {x: many}}", "call: x"):                                      "a number of rows",
		withStep("policy: {environments: {a: {deny: ['[']}}, environment: a}", "call: x"):  `"[" is not a glob pattern`,
		withStep("waivers: [{rule: protocol, reason: r, tool: '['}]", "call: x"):           `"[" is not a glob pattern`,
		withStep("", "explore: {skip: '['}"):                                               `"[" is not a glob pattern`,
		withStep("", "ask: {question: q, may: [a, '[']}"):                                  `"[" is not a glob pattern`,
		withStep(audit+"timezone: Mars}", "call: x"):                                       "unknown time zone",
		withStep(audit+"}\nparallel: 2", "call: x"):                                        "need audit.columns.marker",
		withStep("policy: {environment: prod, environments: {production: {}}}", "call: x"): "not among the environments",
		withStep("waivers: [{rule: protocol, reason: ''}]", "call: x"):                     "reason is empty",
		withStep("checklist: [{id: a, title: t, rules: [missing-rows]}]", "call: x"):       `did you mean "missing-row"`,
		withStep("", "call: x\n    covers: A9"):                                            `no item "A9"`,
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q for:\n%.300s\ngot: %.600v", want, text, err)
		}
	}
}

func TestWhatIsNoMistake(t *testing.T) {
	for _, text := range []string{
		withStep("", `{call: x, args: {a: "${env.?UNSET.orValue(1)}", b: "${has(env.UNSET) ? env.UNSET : ''}"}}`),
		withStep("x-base: &base {call: x, timeout: 1s}", "{<<: *base, call: y}"),
		withStep("", `{tools: , expect: ["tools.all(call, call.name != '')"]}`),
		withStep("audit: {dsn: '${env.DSN}', columns: {address: ip, after: new_values}, expect: [\"row.address != '' && row.after != ''\"]}", "call: x"),
		withStep("", "call: x") + "---\n",
	} {
		if _, err := parse(text); err != nil {
			t.Error(err)
		}
	}
}

func TestAMistakeShowsNoSecret(t *testing.T) {
	_, err := parse(withStep(`audit: {dsn: "app:hunter2hunter2@tcp(db)", setle: 1s}`, "call: x"))
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got: %v", err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := withStep("name: 安全中心", "call: x")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(clean)
	for _, text := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), utf16} {
		if s, err := Read(testkit.Write(t, t.TempDir(), "my 套件.yaml", text), nil); err != nil || s.Name != "安全中心" {
			t.Errorf("%q: %v", text, err)
		}
	}
	for text, want := range map[string]string{gbk: "save it as UTF-8", utf16[2:]: "save it as UTF-8", strings.Repeat("#", 9<<20): "limit of 8 MiB"} {
		if _, err := Read(testkit.Write(t, t.TempDir(), "s.yaml", text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	text, err := Schema()
	testkit.Must(t, err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	testkit.Must(t, err)
	compiler := jsonschema.NewCompiler()
	testkit.Must(t, compiler.AddResource("suite.json", document))
	schema := compiler.MustCompile("suite.json")
	validate := func(text string) error {
		var value any
		testkit.Must(t, yaml.Unmarshal([]byte(text), &value))
		return schema.Validate(expr.JSONOrText(expr.JSON(value)))
	}
	shipped, _ := filepath.Glob("../../../scenarios/*/*.yaml")
	for _, path := range shipped {
		text := testkit.Read(t, path)
		if filepath.Base(path) == "checklist.yaml" {
			continue // it uses the anchors of the file that includes it, so it is no YAML by itself
		}
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, step := range []string{"{call: x, expcet: []}", "{call: x, outcome: okay}", "{call: x, timeout: soon}", "http: {}"} {
		if _, err := parse(withStep("", step)); err == nil || validate(withStep("", step)) == nil || len(shipped) == 0 {
			t.Errorf("%s is not refused by both", step)
		}
	}
}

// TestTheDocs checks that every whole suite in the docs loads, and that they name every key.
func TestTheDocs(t *testing.T) {
	pages, _ := filepath.Glob("../../../docs/*.md")
	var all string
	for _, page := range append(pages, "../../../README.md") {
		all += testkit.Read(t, page)
	}
	env := map[string]string{"AUDIT_DSN": testEnv["DSN"]}
	for _, use := range regexp.MustCompile(`env\.(\w+)`).FindAllStringSubmatch(all, -1) {
		env[use[1]] = testEnv["DSN"]
	}
	suites := regexp.MustCompile("(?s)```yaml\n(version: 1\n.*?)```").FindAllStringSubmatch(all, -1)
	for _, match := range suites {
		if _, err := (&Suite{File: "docs", Env: env}).decode([]byte(match[1])); err != nil {
			t.Error(err)
		}
	}
	text, err := Schema()
	testkit.Must(t, err)
	for _, key := range regexp.MustCompile(`(?m)^        "(\w+)": \{`).FindAllStringSubmatch(string(text), -1) {
		if !regexp.MustCompile("[`.{ ]"+key[1]+"[`:]").MatchString(all) || len(suites) == 0 {
			t.Errorf("the docs do not mention the key %s", key[1])
		}
	}
}

func FuzzSuite(f *testing.F) {
	shipped, _ := filepath.Glob("../../../scenarios/*/*.yaml")
	for _, path := range shipped {
		text, _ := os.ReadFile(path)
		f.Add(string(text))
	}
	for _, step := range []string{"load: []", "revoke: []", "{ask: [], probe: 1}", "browser: {steps: [[]]}", "sweep: 1", "scan:"} {
		f.Add(withStep("identities: {a: []}\nkeys: {issue: 1, revoke: }\npolicy: {environments: {a: 1}}\nservices: {a: }", step))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "config") || strings.Contains(text, "tls-ca") || strings.Contains(text, "range") {
			return // those read files, or compute at length
		}
		if s, err := parse(text); err != nil && err.Error() == "" || err == nil && len(s.Scenarios) == 0 {
			t.Errorf("neither a suite nor a mistake: %q", text)
		}
	})
}
