package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestAnUnloggedResourceTemplateFailsHoweverItIsSpelled(t *testing.T) {
	t.Parallel()
	for _, unlogged := range []string{"none", "english", "chinese", "hyphen"} {
		runOnFakeClock(t, unlogged, func(t *testing.T) {
			log, add := appender(t)
			url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, params gjson.Result) string {
				uri := params.Get("uri").Str
				switch method {
				case "initialize":
					return handshake(`"resources":{}`)
				case "resources/templates/list":
					return `"resourceTemplates":[{"name":"a","uriTemplate":"english://{id}"},{"name":"b","uriTemplate":"chinese://{编号}"},
{"name":"c","uriTemplate":"hyphen://my notes/{user-id}"},{"name":"d","uriTemplate":"HTTPS://{site}/a"}]`
				case "resources/read":
					if strings.HasPrefix(uri, "HTTPS") {
						t.Errorf("a made-up value named a host: %s", uri)
					}
					if !strings.HasPrefix(uri, unlogged) {
						add(fmt.Sprintf(`{"user":"ann","request":%q}`, r.Header.Get("X-Request")))
					}
					return `"contents":[]`
				}
				return ""
			})
			result := runText(t, fmt.Sprintf(`
server: {url: %q, headers: {X-Request: "${call.id}"}}
identities: {ann: {owner: {id: ann}}}
audit: {file: %q, columns: {user_id: record.user, marker: record.request}}
`, url, log)+steps("explore: {}"), nil)
			want(t, result, either(unlogged == "none", history.Pass, history.Fail), either(unlogged == "none", "", "missing-row"))
		})
	}
}
