package objects

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

func TestWhichResultsShowASecondNewObject(t *testing.T) {
	for result, want := range map[string]bool{
		`[{"id":7,"title":"aaaaaa-00001"},{"id":8,"title":"aaaaaa-00001"}]`:                                                true,
		`{"records":[{"id":7,"fields":{"title":"aaaaaa-00001"}},{"id":8,"fields":{"title":"aaaaaa-00001"}}]}`:              true,
		`[{"id":7,"title":"aaaaaa-00001"},{"id":8,"title":"somebody's"}]`:                                                  false,
		`{"id":7,"members":[{"id":1,"of":{"id":7,"title":"aaaaaa-00001"}},{"id":2,"of":{"id":7,"title":"aaaaaa-00001"}}]}`: false,
	} {
		if o := (&Object{Marks: []string{"aaaaaa-00001"}, Returned: int64(7)}); o.HasCompanion(expr.JSONOrText(result)) != want {
			t.Errorf("%s: want %t", result, want)
		}
	}
}
