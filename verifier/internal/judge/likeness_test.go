package judge

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// summaryOf returns what is said of 200 calls of four tools. Edit changes the nth call, and says whether it leaves no row.
func summaryOf(edit func(n int, c *history.Call) (isLost bool)) string {
	b := newBuilder(history.ByMarker)
	b.Run.Scenarios[0].Steps[0].Verb = "explore"
	for n := range 200 {
		call := b.explored(alice, string(rune('a'+n%4)), history.Plain, ok, fmt.Sprintf(`{"n":%d}`, n))
		if call.Size = 500 + n; !edit(n, call) {
			b.Read(b.RowOf(call))
		}
	}
	return strings.Join(message.Strings(Judge(b.Finish()).Findings[0].Summary), " ")
}

func TestCallsInNoPatternAreToldByWhatTheyHaveInCommon(t *testing.T) {
	for want, edit := range map[string]func(int, *history.Call) bool{
		"The calls of a lack a row: 17 of 50.": func(n int, _ *history.Call) bool { return n%12 == 0 },
		"The calls that repeat an earlier one lack a row: 12 of 12, on 4 tools (a, b, c, d). All other calls were logged.": func(n int, c *history.Call) bool {
			if n < 16 {
				c.Args = "{}"
			}
			return n >= 4 && n < 16
		},
		"The calls made at the same time as others lack a row: 7 of 20, on 4 tools (a, d, c, b).": func(n int, c *history.Call) bool {
			c.AtOnce = n < 20
			return c.AtOnce && n%3 == 0
		},
		"The calls with a result of at most 2 bytes lack a row: 5 of 5, on 4 tools (a, b, c, d). All other calls were logged.": func(n int, c *history.Call) bool {
			if n%41 == 0 {
				c.Size = 2
			}
			return c.Size == 2
		},
		"The calls that write lack a row: 5 of 5, on 4 tools (a, b, c, d). All other calls were logged.": func(n int, c *history.Call) bool {
			if n%41 == 0 {
				c.Size, c.Intent = 2, history.Changed
			}
			return c.Size == 2
		},
		"The calls with the value <5,000 letters> lack a row: 6 of 6, on 4 tools (a, b, c, d). All other calls were logged.": func(n int, c *history.Call) bool {
			if n%37 == 0 {
				c.Argument = fmt.Sprintf("field%d=<5,000 letters>", n)
			}
			return c.Argument != ""
		},
	} {
		if got := summaryOf(edit); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestRowsThatAreLostAtRandomSeldomSeemAlike(t *testing.T) {
	random, alike := rand.New(rand.NewPCG(1, 1)), 0
	for range 50 {
		lost := random.Perm(200)[:2+random.IntN(20)]
		if !strings.Contains(summaryOf(func(n int, _ *history.Call) bool { return slices.Contains(lost, n) }), "in no pattern") {
			alike++
		}
	}
	if alike > 1 {
		t.Errorf("%d of 50 were said to have something in common", alike)
	}
}
