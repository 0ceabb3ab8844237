package acceptance

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/securitycenter"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

type numbers struct {
	Values []int `json:"values"`
}

type sum struct {
	Total int `json:"total"`
}

func newSDKServer() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "sdk", Version: "1"}, &sdk.ServerOptions{PageSize: 1})
	add := func(_ context.Context, _ *sdk.CallToolRequest, in numbers) (_ *sdk.CallToolResult, out sum, _ error) {
		for _, v := range in.Values {
			out.Total += v
		}
		return nil, out, nil
	}
	sdk.AddTool(server, &sdk.Tool{Name: "add"}, add)
	sdk.AddTool(server, &sdk.Tool{Name: "plus"}, add)
	return server
}

func serveSDK() { _ = newSDKServer().Run(context.Background(), &sdk.StdioTransport{}) }

func sdkHandler(stateless bool) http.Handler {
	server := newSDKServer()
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless, SessionTimeout: 30 * time.Minute})
}

var revisions = []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"}

func TestOfficialGoSDK(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]string{
		"stdio":     "command: [SELF, sdk-server]",
		"stateful":  "url: " + listen(t, sdkHandler(false)),
		"stateless": "url: " + listen(t, sdkHandler(true)),
	} {
		for _, revision := range append([]string{""}, revisions...) {
			if name == "stateful" && revision == "2026-07-28" {
				continue // that revision has no sessions
			}
			t.Run(name+" "+revision, func(t *testing.T) {
				server := server
				if revision != "" {
					server += ", protocol: " + revision
				}
				want(t, runText(t, `
server: {`+server+`}
policy: {}
scenarios:
  - name: sums
    steps:
      - tools: {names: [add, plus]}
      - {call: add, args: {values: [1, 2, 3]}, expect: [data.total == 6]}
      - {call: add, args: {values: many}, outcome: error}
`, nil), history.Pass, "", revision)
			})
		}
	}
}

func TestEveryRevisionOverHTTPWithMCPGo(t *testing.T) {
	t.Parallel()
	url := listen(t, securitycenter.NewMCPHandler("", securitycenter.PagedTools))
	for _, revision := range revisions {
		want(t, runText(t, fmt.Sprintf(`
server: {url: %s, protocol: %s}
scenarios:
  - name: s
    steps:
      - {tools: {}, expect: [size(tools) == 14]}
      - {call: get_asset, outcome: error, expect: [call.rpc_code == -32602]}
`, url, revision), nil), history.Pass, "", revision)
	}
}

func TestServerEverything(t *testing.T) {
	t.Parallel()
	want(t, runText(t, fmt.Sprintf(`
server: {command: [node, %q, stdio]}
policy: {}
scenarios:
  - name: everything
    steps:
      - {tools: {}, expect: ["tools.exists(t, t.name == 'echo')"]}
      - {call: echo, args: {message: 你好}, expect: ["call.text.contains('你好')"]}
      - {call: get-sum, args: {a: 2, b: 3}, expect: ["call.text.contains('5')"]}
      - {call: get-structured-content, args: {location: Chicago}, expect: [has(data.temperature)]}
      - {call: get-tiny-image}
      - {call: get-resource-links, args: {count: 2}}
      - {call: trigger-long-running-operation, args: {duration: 0.2, steps: 2}}
      - {call: simulate-research-query, args: {topic: audits}, expect: ["call.text.contains('audits')"]}   # runs only as a task
      - {call: toggle-simulated-logging}
      - {request: resources/list, save: {uri: "data.resources[0].uri"}}
      - {request: resources/read, args: {uri: "${vars.uri}"}, expect: [size(data.contents) > 0]}
      - {request: prompts/list, expect: [size(data.prompts) > 0]}
`, testkit.NPM(t, "@modelcontextprotocol/server-everything/dist/index.js")), nil), history.Pass, "")
}

// TestDirectus runs on demand, against a Directus whose variables are set as docs/development.md says.
func TestDirectus(t *testing.T) {
	if os.Getenv("MCPVERIFY_TEST_DIRECTUS") == "" {
		t.Skip("on demand: needs MCPVERIFY_TEST_DIRECTUS")
	}
	accountability := func(value string) {
		want(t, runFile(t, writeSuite(t, `
scenarios:
  - name: s
    steps:
      - http:
          method: PATCH
          url: ${env.BASE_URL}/collections/assets
          headers: {Authorization: "Bearer ${env.ADMIN_TOKEN}"}
          body: {meta: {accountability: `+value+`}}
`), nil, verifier.Options{}), history.Pass, "")
	}
	suite, explored := filepath.Join(repository, "scenarios", "directus", "directus.yaml"), filepath.Join(repository, "scenarios", "directus", "explore.yaml")
	want(t, runFile(t, explored, nil, verifier.Options{}), history.Pass, "", "The sign-off is accepted.")
	want(t, runFile(t, suite, nil, verifier.Options{}), history.Pass, "", "4 rows matched", "bob: refused at once")

	draft := filepath.Join(t.TempDir(), "suite.yaml")
	mcpverify(t, nil, 0, "init", "--out", draft, "--dsn", os.Getenv("AUDIT_DSN"), "--url", os.Getenv("MCP_URL"), "--header", "Authorization: Bearer "+os.Getenv("ALICE_TOKEN"))
	contains(t, testkit.Read(t, draft), "directus_activity a LEFT JOIN directus_users u", "time: a.timestamp", "email: u.email", "resource: a.collection", "key: ${env.ALICE_TOKEN}")

	defer accountability("all")
	accountability("activity")
	want(t, runFile(t, explored, nil, verifier.Options{}), history.Fail, "wrong-change")
	accountability("null")
	if result := runFile(t, suite, nil, verifier.Options{}); result.Verdict != history.Fail || result.Findings[0].Rule != history.MissingRow {
		t.Errorf("with accountability off:\n%s", render(result))
	}
}

// The suite uses ${call.id} for something else, which must not switch the traceparent off.
func TestARealExporterWithItsDefaults(t *testing.T) {
	testkit.OnlyInFull(t) // the exporter buffers for seconds
	t.Parallel()
	for _, protocol := range []string{"proto", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			server, err := filepath.Abs("testdata/traced.cjs")
			testkit.Must(t, err)
			result := runText(t, fmt.Sprintf(`
server:
  command: [node, %q, %s]
  env: {NODE_PATH: %q, OTEL_EXPORTER_OTLP_ENDPOINT: "${audit.url}"}
  meta: {request: "${call.id}"}
identities: {alice: {owner: {id: alice}}}
audit: {otlp: {}}
`, server, protocol, testkit.NPM(t, ""))+steps("call: get", "call: get"), nil)
			if protocol == "proto" {
				want(t, result, history.Pass, "", "2 rows matched")
			} else {
				want(t, result, history.Inconclusive, "incomplete", "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")
			}
		})
	}
}
