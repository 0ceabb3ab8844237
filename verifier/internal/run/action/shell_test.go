package action

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

func runLine(t *testing.T, line, id string, env map[string]string) (Result, error) {
	t.Helper()
	testkit.Program(t, "bash")
	env["PATH"] = os.Getenv("PATH")
	with := ""
	if strings.Contains(line, "{id}") || id != "" {
		with = "id: " + expr.JSON(id)
	}
	return perform(t, &Runner{Env: env}, fmt.Sprintf("shell: {line: %s, with: {%s}}", expr.JSON(strings.ReplaceAll(line, "${", "$${")), with), Ordinary)
}

func TestAValueStaysTextWhateverTheQuoting(t *testing.T) {
	const id = `1|a  b'c"d$(echo no);*\`
	for line, want := range map[string]string{
		`printf %s {id}`:                        id,
		`printf %s "<{id}>"`:                    "<" + id + ">",
		`printf %s '<{id}>'`:                    "<" + id + ">",
		`printf %s $'it\'s {id}\x21'`:           "it's " + id + "!",
		`printf %s "\"{id}\" '{id}'"`:           `"` + id + `" '` + id + `'`,
		`printf %s "$(printf %s '{id}' {id})"`:  id + id,
		"printf %s \"`printf %s '{id}'`{id}\"":  id + id,
		`id=x; printf %s ${id} {other} \' {id}`: "x{other}'" + id,
		"printf %s \\\r\n {id}":                 id,
	} {
		if got, err := runLine(t, line, id, map[string]string{}); err != nil || got.Text != want || got.Rejection != "" {
			t.Errorf("%s gives %q, %q, %v", line, got.Text, got.Rejection, err)
		}
	}
}

func TestALineIsNotRunWithoutItsValue(t *testing.T) {
	for line, id := range map[string]string{"echo /keys/{id}": "", "echo /keys/42": "7"} {
		if got, err := runLine(t, line, id, map[string]string{}); err == nil || got.Text != "" {
			t.Errorf("%s gives %q, %v", line, got.Text, err)
		}
	}
}

func TestCurlLinesDoWhatTheyDoInAShell(t *testing.T) {
	testkit.Program(t, "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/closed" {
			w.WriteHeader(http.StatusForbidden)
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"got":%q}`, strings.Join(strings.Fields(fmt.Sprintln(r.Method, r.URL, r.Header.Get("Authorization"), string(body))), " "))
	}))
	defer server.Close()
	for line, want := range map[string]struct{ got, rejection string }{
		`curl -d user_id=1 -d scope=read $URL/keys`:                      {"POST /keys user_id=1&scope=read", ""},
		`curl -k -i $URL/keys --data-raw $'{"name":"it\'s ci!"}'`:        {`POST /keys {"name":"it's ci!"}`, ""},
		`curl -X DELETE -H "Authorization: Bearer $KEY" $URL/keys/{id}/`: {"DELETE /keys/7/ Bearer admin", ""},
		`curl -X DELETE "$URL"'/keys/{id}?access_token=SECRET' | cat`:    {"DELETE /keys/7?access_token=SECRET", ""},
		`curl $URL/closed 2>/dev/null | cat`:                             {"GET /closed", "HTTP 403"},
		`reply=$(curl $URL/closed); echo "$reply"`:                       {"GET /closed", "HTTP 403"},
		`{ echo SECRET >&2; echo '{"got":"nothing"}'; exit 3; } | cat`:   {"nothing", "status 3"},
	} {
		id := ""
		if strings.Contains(line, "{id}") {
			id = "7"
		}
		result, err := runLine(t, line, id, map[string]string{"URL": server.URL, "KEY": "admin"})
		if data, _ := result.Data.(map[string]any); err != nil || data["got"] != want.got || !strings.Contains(result.Rejection, want.rejection) ||
			want.rejection == "" && result.Rejection != "" || strings.Contains(result.Rejection, "SECRET") {
			t.Errorf("%s gives %v, %q, %v", line, result.Data, result.Rejection, err)
		}
	}
}

func FuzzWithVariables(f *testing.F) {
	f.Add(`a "$(b '{id}')" $'\` + "`")
	f.Fuzz(func(t *testing.T, line string) {
		if got := withVariables(line, map[string]string{"id": "V"}); !strings.Contains(line, "{id}") && got != line {
			t.Errorf("%q became %q", line, got)
		}
	})
}
