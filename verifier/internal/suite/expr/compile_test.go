package expr

import (
	"strings"
	"testing"

	"cel.dev/cel-go/common/debug"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

// A condition that was misread could pass, so the parser is held against cel-go's generated one.
func FuzzParsersAgree(f *testing.F) {
	for _, source := range []string{
		`requests.map(r, r.method + ' ' + r.path) == ['GET /a'] && !has(requests[0].query.q)`,
		`tools.filter(t, !t.description.matches(r'\p{Han}')).all(t, t.name in ["a", "资产"])`,
		`env.?A.orValue('').split(' ')[?0] != optional.none() || -1 - -2 * 3 % 4 < 5.0e3 ? {"a": 1u} : null`,
		`!data.a == data.b || data.c && data.d >= 0x10`, `data.a ==`, `data.a = 1`, `'open`,
	} {
		f.Add(source)
	}
	d, err := theDialect()
	testkit.Must(f, err)
	f.Fuzz(func(t *testing.T, source string) {
		ours, err := d.parse(source)
		theirs, issues := d.Parse(source)
		if err != nil || issues.Err() != nil {
			if err == nil && !strings.Contains(source, "0X") { // only ours reads 0X1F as a number
				t.Errorf("%q was accepted: %v", source, issues.Err())
			}
			return
		}
		if got, want := debug.ToDebugString(ours.NativeRep().Expr()), debug.ToDebugString(theirs.NativeRep().Expr()); got != want {
			t.Errorf("%q was read as %s, not %s", source, got, want)
		}
	})
}
