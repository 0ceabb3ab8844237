package reports

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestFindingsInChinese(t *testing.T) {
	for english, want := range map[string]string{
		"audit_logs row 1187 names user 1, alice@example.test.":                            "audit_logs 第 1187 条记录记在 用户 1，alice@example.test 名下。",
		"get should have left at least 2 rows and left 1. It failed with code 7: failed.":  "get 应留下 至少 2 条记录，实际留下 1 条。该调用失败（代码 7）：failed。",
		"2ms after bob's key k1 was revoked (grace: 0s), list on a new session succeeded.": "bob 的密钥 k1 被吊销 2ms 后（宽限期 0s），list 在新会话上成功。",
		"In the metadata of audit_logs row 2, agent_id is absent, agent_name is null.":     "在audit_logs 第 2 条记录的元数据中，agent_id 不存在，agent_name 为 null。",
		"dial tcp 127.0.0.1:1: connection refused":                                         "dial tcp 127.0.0.1:1: connection refused",
	} {
		if got := Chinese.text(english); got != want || English.text(english) != english {
			t.Errorf("%s\ngot  %s\nwant %s", english, got, want)
		}
	}
	for format := range chineseSentences {
		if got := Chinese.text(fill(format)); strings.Contains(got, "%!") {
			t.Errorf("%q gives %q", format, got)
		}
	}
}

var fill = strings.NewReplacer("%d", "1", "%s", "x", "%v", "x", "%U", "x", "%q", `"x"`, "%%", "%").Replace

// Every whole sentence that the judge and the steps can write has to be known here.
func TestEverySentenceHasItsChinese(t *testing.T) {
	whole, english := regexp.MustCompile(`^(%[sd]|[A-Z]).* [a-z]+ [a-z%]+ .*\.$`), regexp.MustCompile(`[a-z]{2} [a-z]+ [a-z]{2}`)
	count := 0
	for _, pattern := range []string{"check", "auditrow", "sweep", "protocol", "model", "drive/*"} {
		files, err := filepath.Glob("../verifier/internal/" + pattern + "/*.go")
		testkit.Must(t, err)
		for _, name := range files {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
			testkit.Must(t, err)
			ast.Inspect(file, func(node ast.Node) bool {
				if literal, ok := node.(*ast.BasicLit); ok {
					if text, _ := strconv.Unquote(literal.Value); whole.MatchString(text) {
						if count++; chinese[text] == "" && english.MatchString(Chinese.text(fill(text))) {
							t.Errorf("%s: no Chinese for %q", name, text)
						}
					}
				}
				return !strings.HasSuffix(name, "_test.go")
			})
		}
	}
	if count < 100 {
		t.Errorf("only %d sentences were found", count)
	}
}
