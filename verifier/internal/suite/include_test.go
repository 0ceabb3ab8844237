package suite

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestIncludedFilesAreMerged(t *testing.T) {
	dir := t.TempDir()
	testkit.Write(t, dir, "shared/基础 base.yaml", "\ufeffinclude: people.yaml\r\nserver: {command: [x], env: {A: base, B: base}}\r\nscenarios: [{name: first, steps: [{call: x, each: identities}]}]")
	testkit.Write(t, dir, "shared/people.yaml", "identities: {zoe: {key: k}, abe: {key: k}}")
	s, err := Read(testkit.Write(t, dir, "prod.yaml", `version: 1
include: [shared/基础 base.yaml, shared/people.yaml]
server: {env: {B: own}}
scenarios: [{name: second, steps: [{call: x, as: abe, each: [1, 2, 3], args: {n: "${item}"}}]}]`), nil)
	testkit.Must(t, err)
	a, _ := s.Server.Env["A"].Render(nil)
	b, _ := s.Server.Env["B"].Render(nil)
	first, second := s.Scenarios[0], s.Scenarios[1]
	if got := fmt.Sprintln(a, b, len(s.Included), first.Steps[0].As, first.Steps[1].As, s.Where(first.Place()), len(second.Steps), second.Steps[2].Item); got != "base own 2 zoe abe 基础 base.yaml:3 3 3\n" {
		t.Errorf("got %s", got)
	}
}

func TestAnIncludedFileMayUseTheAnchorsOfTheSuite(t *testing.T) {
	dir := t.TempDir()
	testkit.Write(t, dir, "steps.yaml", "scenarios: [{name: s, steps: [{call: *search}]}]")
	const suite = "version: 1\ninclude: steps.yaml\nserver: {command: [x]}\n"
	s, err := Read(testkit.Write(t, dir, "suite.yaml", suite+"x-search: &search find_things"), nil)
	testkit.Must(t, err)
	if got := s.Scenarios[0].Steps[0].Call; got != "find_things" {
		t.Errorf("the step calls %s", got)
	}
	if _, err := Read(testkit.Write(t, dir, "suite.yaml", suite), nil); err == nil || !strings.Contains(err.Error(), "search") {
		t.Errorf("without the anchor: %v", err)
	}
}

func TestMistakesInIncludedFiles(t *testing.T) {
	for part, want := range map[string]string{
		"\ntimeuot: 1s":       "part.yaml:2:1: unknown key \"timeuot\"; did you mean \"timeout\"?\n    2 | timeuot: 1s",
		"include: suite.yaml": "part.yaml:1:10: suite.yaml includes itself",
		"include: part.yaml":  "includes itself",
		"include: none.yaml":  "part.yaml:1:10: ",
		"a: [":                "part.yaml:",
		"- a":                 "expected a mapping",
	} {
		dir := t.TempDir()
		testkit.Write(t, dir, "part.yaml", part)
		if _, err := Read(testkit.Write(t, dir, "suite.yaml", withStep("include: part.yaml", "call: x")), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", part, err)
		}
	}
}

func TestEachNeedsAList(t *testing.T) {
	for _, each := range []string{"[]", "people", "[null]", `"${lists.range(1001)}"`} {
		if _, err := parse(withStep("", "{call: x, each: "+each+"}")); err == nil || !strings.Contains(err.Error(), "each is the word identities") {
			t.Errorf("%s: got %v", each, err)
		}
	}
}

func TestAnIncludedFilesPrivateVariablesAreRead(t *testing.T) {
	dir := t.TempDir()
	testkit.Write(t, dir, "two.yaml", `server: {command: ["${env.A}", "${env.B}"]}`)
	testkit.Write(t, dir, "two.private", "{A: private, B: private}")
	s, err := Read(testkit.Write(t, dir, "writes.yaml", "version: 1\ninclude: two.yaml\nscenarios: [{name: s, steps: [call: x]}]"), map[string]string{"B": "own"})
	if testkit.Must(t, err); s.Env["A"] != "private" || s.Env["B"] != "own" {
		t.Errorf("got %v", s.Env)
	}
}
