package reports

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/testkit"
)

// idPosition says which argument is a message's id, by the name of the function that takes one.
var idPosition = map[string]int{"message.New": 0, "message.Errorf": 0, "message.Fixed": 0, "l.say": 0, "section": 0, "w.flag": 1, "c.faulted": 0}

// messageIDs returns every id that the program's source gives, each with a file that has it.
func messageIDs(t *testing.T) map[string]string {
	ids := map[string]string{}
	testkit.Must(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		ast.Inspect(file, func(node ast.Node) bool {
			if call, ok := node.(*ast.CallExpr); ok {
				if at, takesID := idPosition[types.ExprString(call.Fun)]; takesID {
					if id, err := strconv.Unquote(types.ExprString(call.Args[at])); err == nil {
						ids[id] = path
					}
				}
			}
			return true
		})
		return err
	}))
	for _, found := range regexp.MustCompile(`say "([^"]+)"`).FindAllStringSubmatch(reportTemplate, -1) {
		ids[found[1]] = "report.html"
	}
	return ids
}

// A message's id is its English, so this is all that can be lacking.
func TestEveryMessageHasItsChinese(t *testing.T) {
	ids, verbs := messageIDs(t), regexp.MustCompile(`%[dsqvw]`)
	if len(ids) < 400 {
		t.Fatalf("only %d messages were found", len(ids))
	}
	for id, path := range ids {
		if chineseFindings[id] == "" && chineseReports[id] == "" {
			t.Errorf("%s: no Chinese for %q; add it to reports/zh_findings.go", path, id)
			continue
		}
		var args []any
		for i := range verbs.FindAllString(id, -1) {
			args = append(args, fmt.Sprint("<", i, ">"))
		}
		for _, l := range []Language{English, Chinese} {
			if text := l.say(id, args...); strings.Contains(text, "%!") || slices.ContainsFunc(args, func(arg any) bool { return !strings.Contains(text, arg.(string)) }) {
				t.Errorf("in %s, %q gives %q", l, id, text)
			}
		}
	}
	for id := range chineseFindings {
		if ids[id] == "" {
			t.Errorf("nothing says %q any more", id)
		}
	}
}

func TestAMessageWithinAMessage(t *testing.T) {
	text := message.New("%s names %s.", message.New("%s row %s", "audit_logs", 1187), message.New("user %s, %s", 1, "failed"))
	if got := Chinese.words([]message.Text{text})[0]; got != "audit_logs 第 1187 条记录记在 用户 1，failed 名下。" {
		t.Errorf("got %s", got)
	}
}
