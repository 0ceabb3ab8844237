package setup

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
)

func TestABadKeysResultShowsHowFailuresAreWorded(t *testing.T) {
	for name, c := range map[string]struct{ good, bad, want string }{
		"a field that only failures have": {`{"items":[]}`, `{"at":1,"error":"no"}`, "data.error != null"},
		"under any name":                  {`{"items":[]}`, `{"原因":"不行"}`, `data["原因"] != null`},
		"one that is null otherwise":      {`{"data":1,"error":null}`, `{"data":null,"error":"no"}`, "data.error != null"},
		"a status in words":               {`{"status":"success","data":1}`, `{"status":"error","message":"no"}`, `data.status == "error"`},
		"a code":                          {`{"code":0,"data":1}`, `{"code":401,"message":"no"}`, "data.code != 0"},
		"another account's data":          {`{"items":[1]}`, `{"items":[]}`, ""},
		"that, with a remark":             {`{"items":[1]}`, `{"items":[],"note":"none"}`, ""},
		"less data":                       {`{"version":1,"user":"a"}`, `{"version":1}`, ""},
	} {
		s := &survey{envelope: &envelope{}}
		good, bad := &session.Reply{OK: true, Text: c.good}, &session.Reply{OK: true, Text: c.bad}
		fields, _ := good.Data().(map[string]any)
		s.envelope.learn(good)
		s.envelope.mark(bad)
		s.envelope.learnFromBadKey(fields, bad)
		s.envelope.mark(good)
		s.askAboutEnvelope()
		isAsked := len(s.questions) == 1 && s.questions[0].entries[0] == quoted(c.want)
		if !good.OK || bad.OK != (c.want == "") || isAsked == bad.OK || bad.OK && s.questions != nil {
			t.Errorf("%s: the good result is OK: %t, the bad one: %t; the envelope is %+v", name, good.OK, bad.OK, s.envelope)
		}
	}
}
