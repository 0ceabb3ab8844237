package action

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// perform runs an action that is written as a suite's step.
func perform(t *testing.T, r *Runner, step string, purpose Purpose) (Result, error) {
	t.Helper()
	s, err := suite.Parse("s.yaml", []byte("version: 1\nscenarios: [{name: s, steps: ["+step+"]}]"), nil)
	testkit.Must(t, err)
	r.Secrets, r.Dir = &secret.Set{}, t.TempDir()
	return r.Run(t.Context(), &s.Scenarios[0].Steps[0].Action, nil, time.Minute, purpose)
}

func TestHTTP(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/gone" {
			w.WriteHeader(http.StatusGone)
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, strings.Join(strings.Fields(fmt.Sprintln(r.Method, r.URL.RawQuery, r.Header.Get("Content-Type"), r.Header.Get("Authorization"), string(body))), " "))
	}))
	defer server.Close()
	for keys, want := range map[string]struct{ text, rejection string }{
		`url: URL`:                          {"GET", ""},
		`url: URL, body: {n: 1}`:            {`POST application/json {"n":1}`, ""},
		`url: URL, method: put, body: a=1`:  {"PUT a=1", ""},
		`url: "URL?a=1", query: {b: "x&y"}`: {"GET a=1&b=x%26y", ""},
		`url: URL/gone, status: 410`:        {"GET", ""},
		`url: URL, status: 201`:             {"GET", "200 OK: GET"},
		`url: URL/gone, headers: {Authorization: Bearer t-0123456789}`: {"GET Bearer t-0123456789", "410 Gone: GET Bearer [masked]"},
	} {
		got, err := perform(t, &Runner{}, "http: {"+strings.ReplaceAll(keys, "URL", server.URL)+"}", Ordinary)
		if _, rejection, _ := strings.Cut(got.Rejection, " answered "); err != nil || got.Text != want.text || rejection != want.rejection {
			t.Errorf("%s: got %q, %q, %v", keys, got.Text, got.Rejection, err)
		}
	}
}

func TestAFailedProgramsStderrIsShownUnlessItMayHoldAKey(t *testing.T) {
	step := fmt.Sprintf(`exec: [%q, -c, "echo k-0123456789 >&2; exit 3"]`, testkit.Program(t, "sh"))
	for purpose, shown := range map[Purpose]bool{Ordinary: true, Issuing: false} {
		got, err := perform(t, &Runner{}, step, purpose)
		if err != nil || !strings.Contains(got.Rejection, "status 3") || strings.Contains(got.Rejection, "k-0123456789") != shown {
			t.Errorf("got %q, %v", got.Rejection, err)
		}
	}
}

func TestSQLArgumentsStayValues(t *testing.T) {
	file := testkit.Write(t, t.TempDir(), "app.db", "")
	got, err := perform(t, &Runner{}, fmt.Sprintf(`sql: {dsn: %q, query: "SELECT ? AS a, ? AS b", args: ["x'; --", {n: 1}]}`, "sqlite:"+file), Ordinary)
	if want := `[{"a":"x'; --","b":"{\"n\":1}"}]`; err != nil || expr.JSON(got.Data) != want {
		t.Errorf("got %s, %v", expr.JSON(got.Data), err)
	}
}

func TestAnOperatorIsAskedUntilTheAnswerIsClear(t *testing.T) {
	if _, err := perform(t, &Runner{}, "manual: Is it green?", Ordinary); err == nil {
		t.Error("nobody was there, and it was confirmed")
	}
	for last, confirmed := range map[string]bool{" Yes": true, "是": true, "n": false} {
		answers := []string{"", "perhaps", last}
		got, err := perform(t, &Runner{Operator: Operator{Ask: func(context.Context, string, bool) (answer string, _ error) {
			answer, answers = answers[0], answers[1:]
			return answer, nil
		}}}, "manual: Is it green?", Ordinary)
		if err != nil || (got.Statement == "Is it green?") != confirmed || (got.Rejection == "") != confirmed {
			t.Errorf("%q: got %+v, %v", last, got, err)
		}
	}
}

func TestWhichRepliesReadLikeAnError(t *testing.T) {
	for reply, suspect := range map[string]bool{
		`{"code": 0}`: false, `{"code": 200}`: false, `{"error": null}`: false, `revoked`: false,
		`{"code": 40301}`: true, `{"errcode": "-1"}`: true, `{"success": false}`: true, `{"error": {"message": "no"}}`: true,
	} {
		if got := (Result{Data: expr.JSONOrText(reply)}).Suspect(); got != suspect {
			t.Errorf("%s: got %t", reply, got)
		}
	}
}

func TestASecretInAQueryReachesNoMessage(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/reset" {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "bad token "+r.URL.Query().Get("access_token"), http.StatusForbidden)
	}))
	defer server.Close()
	for _, keys := range []string{
		`url: URL, query: {access_token: SECRET}`, `url: URL, query: {sig: SECRET}`, `url: "URL?sig=SECRET"`, `url: URL/reset, query: {sig: SECRET}`, `url: "URL/%zz?sig=SECRET"`,
	} {
		got, err := perform(t, &Runner{}, "http: {"+strings.ReplaceAll(keys, "URL", server.URL)+"}", Ordinary)
		if said := fmt.Sprint(got.Rejection, err); strings.Contains(said, "SECRET") || got.Rejection == "" && err == nil {
			t.Errorf("%s: got %s", keys, said)
		}
	}
}
