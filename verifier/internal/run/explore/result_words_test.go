package explore

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

func TestTwoResultsAreToldApartByTheirOwnWords(t *testing.T) {
	type call struct{ args, text, structured string }
	for name, c := range map[string]struct {
		a, b    call
		isAlike bool
	}{
		"a character that was sent": {a: call{args: `{"s":"未付款"}`, text: "未成功"}, b: call{args: `{"s":"已付款"}`, text: "已成功"}},
		"a word that both sent":     {a: call{args: `{"on":true,"notify":false}`, text: `{"ok":false}`}, b: call{args: `{"on":true,"notify":false}`, text: `{"ok":true}`}},
		"in JSON's escapes":         {a: call{text: `{"msg":"\u5931\u8d25"}`}, b: call{text: `{"msg":"\u6210\u529f"}`}},
		"in structured content":     {a: call{text: "Done.", structured: `{"ok":false}`}, b: call{text: "Done.", structured: `{"ok":true}`}},
		"in the prose beside that":  {a: call{text: "One is missing.", structured: `{}`}, b: call{text: "Done.", structured: `{}`}},
		"each repeats its value":    {a: call{args: `{"s":"open"}`, text: "now open"}, b: call{args: `{"s":"held"}`, text: "now held"}, isAlike: true},
		"each does, in Chinese":     {a: call{args: `{"s":"未付款"}`, text: "已改为未付款。"}, b: call{args: `{"s":"草稿"}`, text: "已改为草稿。"}, isAlike: true},
		"one sent a word of both":   {a: call{args: `{"s":"完成"}`, text: "操作完成：完成"}, b: call{args: `{"s":"未完成"}`, text: "操作完成：未完成"}, isAlike: true},
		"with full-width numbers":   {a: call{text: "耗时５毫秒"}, b: call{text: "耗时６毫秒"}, isAlike: true},
		"each does, in German":      {a: call{args: `{"s":"geprüft"}`, text: "jetzt geprüft"}, b: call{args: `{"s":"offen"}`, text: "jetzt offen"}, isAlike: true},
	} {
		answerTo := func(c call) *answer {
			args, _ := expr.JSONOrText(c.args).(map[string]any)
			return newAnswer(args, objects.Content(&session.Reply{Text: c.text, Structured: c.structured}))
		}
		if got := answerTo(c.a).isWordedAs(answerTo(c.b)); got != c.isAlike {
			t.Errorf("%s: alike is %t", name, got)
		}
	}
}
