package expr

import (
	"reflect"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/message"
)

func testScope() *Scope {
	return (*Scope)(nil).With("data", JSONOrText(`{"n": 7, "big": 9007199254740993, "half": 0.5, "list": [1, 2], "text": "7"}`))
}

func TestTemplates(t *testing.T) {
	for source, want := range map[string]any{
		"${data.n}": int64(7), "${data.list}": []any{int64(1), int64(2)}, "n=${data.big}": "n=9007199254740993", " ${data.half}": " 0.5",
		"$${data.n} costs $5": "${data.n} costs $5", "${{'a': '}'}.a}${'\\''}": "}'", "l=${data.list}": "l=[1,2]", "${data.?none}": nil,
	} {
		template, err := new(Compiler).Template(source)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := template.Value(testScope()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v", source, got, err)
		}
	}
	for _, source := range []string{"${data.n", "${}", "${nothing}", "${sizee(data)}"} {
		if _, err := new(Compiler).Template(source); err == nil {
			t.Errorf("%s was accepted", source)
		}
	}
}

func TestExplain(t *testing.T) {
	for source, want := range map[string]string{
		"data.n == data.text":              `data.n is (int) 7; data.text is (string) "7"`,
		"data.n == 7 && data.half > 1":     "data.half is (double) 0.5; the suite's value is (int) 1",
		"data.list.all(x, x > 1)":          "data.list is (list) [1,2]",
		"data.none == 1":                   "It cannot be evaluated: no such key: none.",
		"data.n":                           "It is (int) 7, not true or false.",
		"data.big == 9007199254740992":     "data.big is (int) 9007199254740993; the suite's value is (int) 9007199254740992",
		"!data.text.startsWith(data.text)": `data.text is (string) "7"`,
	} {
		e, err := compile(source)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(message.Strings(e.Explain(testScope())), "; "); e.Holds(testScope()) || got != want {
			t.Errorf("%s: got %s", source, got)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add("a ${data.n} $${b} ${{'}': 1}}")
	f.Add("$$${")
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > 200 || strings.Contains(text, "range") {
			return
		}
		if template, err := new(Compiler).Template(text); err == nil {
			_, _ = template.Value(testScope())
		}
		escaped, err := new(Compiler).Template(strings.ReplaceAll(text, "${", "$${"))
		if got, _ := escaped.Render(nil); err != nil || got != text {
			t.Errorf("escaped, %q gives %q, %v", text, got, err)
		}
	})
}
