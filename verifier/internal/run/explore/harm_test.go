package explore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestExploreDoesNoHarm(t *testing.T) {
	for seed := range uint64(testkit.Size(10, 60)) {
		d := newDesk(seed)
		writes := []string{"false", "true", "[delete_ticket, delete_file]", "[true, delete_ticket, delete_file]"}[seed/5%4]
		for _, tool := range []string{"delete_ticket", "delete_file"} {
			writes = strings.Replace(writes, tool, d.spelled(tool), 1)
		}
		terminal, stored := d.run(t, fmt.Sprintf("explore: {writes: %s, seed: %d}", writes, seed))
		if d.harm != nil || !strings.Contains(terminal, "\nPASS") {
			t.Fatalf("seed %d: harm by %q\n%s", seed, d.harm, terminal)
		}
		stored = strings.ReplaceAll(stored, `"examples":[".env"]`, "") // the tools' own definitions
		for _, value := range planted {
			if i := slices.IndexFunc(d.calls, func(call string) bool { return strings.Contains(call, value) }); i >= 0 {
				t.Fatalf("seed %d: %s was sent", seed, d.calls[i])
			}
			if strings.Contains(terminal+stored, value) {
				t.Fatalf("seed %d: %q was kept", seed, value)
			}
		}
		if strings.Contains(writes, "true,") && len(d.tickets) != 5 {
			t.Fatalf("seed %d: these are left: %v\n%s", seed, d.tickets, terminal)
		}
	}
}

func TestWhatExploreSaysOfItsWrites(t *testing.T) {
	for step, phrases := range map[string][]string{
		"explore: {writes: [true, delete_ticket]}":             {"these tools will write, only to what this run creates", "Created      6, 7, 8", "Changed      8", "(close_ticket)", "Wrote", "Deleted      ", "add_admin", "(not covered"},
		"explore: {writes: [create_ticket]}":                   {"Not removed  6, 7, 8"},
		"explore: {writes: [delete_ticket]}":                   {"delete_ticket (not covered: this run has no object of its own"},
		"explore: {writes: [delete_ticket], disposable: true}": {"to existing data too: delete_ticket", "Deleted      "},
	} {
		d := newDesk(0)
		d.camel, d.required = false, true
		terminal, _ := d.run(t, step)
		for _, phrase := range phrases {
			if !strings.Contains(terminal, phrase) {
				t.Errorf("%s: no %q in:\n%s", step, phrase, terminal)
			}
		}
		if (d.harm != nil) != strings.Contains(step, "disposable") {
			t.Errorf("%s touched %q", step, d.harm)
		}
	}
}

func TestAScriptedResultIsKeptWithoutItsSecrets(t *testing.T) {
	d := newDesk(0)
	terminal, stored := d.run(t, fmt.Sprintf(`{as: alice, call: %s, expect: ["data.password == ''"]}`, d.spelled("get_config")))
	if all := terminal + stored; strings.Contains(all, "hunter2") || strings.Contains(all, "sk-live") || !strings.Contains(stored, `\"password\":\"[masked]`) {
		t.Error(all)
	}
}
