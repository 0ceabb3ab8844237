package acceptance

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sc "github.com/mcpverify/mcpverify/cmd/mcpverify/internal/securitycenter"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/internal/testkit"
)

// referenceNames has the reference system's tools, arguments, fields and errors' words.
var referenceNames = newRenamer(strings.ReplaceAll(fewerTools, "resources/read prompts/get", "") + " " + otherTools +
	" ticket_id title priority public_id exposure severity page ip kind host login tickets agent_id agent_name auth_method request_id success" +
	" permission denied found invalid")

// needsIDs has the faults that only a tool shows whose arguments explore cannot fill in without their names.
var needsIDs = map[sc.Switch]string{sc.FirstObject: "list_comments", sc.OneOfThreeLost: "get_vulnerability"}

// withRandomNames puts a proxy before the demo's server and a view before its table, which rename everything, and renames the suite alike.
func withRandomNames(t *testing.T, suite string) string {
	names := referenceNames
	proxy := proxyTo(t, func(r *http.Request) string { return r.Header.Get("X-Upstream") })
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed) // a stream could not be renamed as a whole
			return
		}
		body, _ := io.ReadAll(r.Body)
		text, recorder := names.restore(string(body)), httptest.NewRecorder()
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(text)), int64(len(text))
		if name := r.Header.Get("Mcp-Name"); name != "" {
			r.Header.Set("Mcp-Name", names.restore(name))
		}
		proxy.ServeHTTP(recorder, r)
		maps.Copy(w.Header(), recorder.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(recorder.Code)
		fmt.Fprint(w, names.rename(recorder.Body.String()))
	}))
	metadata := "metadata"
	for _, field := range strings.Fields("agent_id agent_name auth_method request_id success") {
		metadata = fmt.Sprintf(`replace(%s, '"%s"', '"%s"')`, metadata, field, names.rename(field))
	}
	view := fmt.Sprintf("(SELECT id AS c1, created_at AS c2, actor_type AS c3, actor_user_id AS c4, actor_email AS c5, hex(action) AS c6, hex(resource_type) AS c7, %s AS c8 FROM audit_logs) t", metadata)
	return strings.NewReplacer(
		"url: ${services.mcp.url}/mcp", "url: "+url+"/mcp", "headers: {X-API-Key:", `headers: {X-Upstream: "${services.mcp.url}", X-API-Key:`,
		"from: ${env.AUDIT_TABLE}", fmt.Sprintf("from: %q\n  metadata: [%s]", view, names.rename("agent_id, agent_name, auth_method")),
		"  columns:\n", "  columns:\n    id: c1\n    time: c2\n    actor_type: c3\n    user_id: c4\n    email: c5\n    action: c6\n    metadata: c8\n",
	).Replace(names.rename(suite))
}

// A verdict must rest on no name.
func TestTheFaultsUnderRandomNames(t *testing.T) {
	runTrials(t, setting{db: embedded, renamed: true}, func(tr trial) bool {
		// The proxy keeps its connections, and so reaches only one replica.
		return tr.suite == demo.Explore && tr.Name != sc.CachedReplica && (testkit.Full() || tr.Name == sc.UnloggedDenial)
	})
}
