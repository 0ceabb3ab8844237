package acceptance

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"image/jpeg"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

func site(t *testing.T, pages map[string]string) string {
	t.Helper()
	return listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprint(w, "<!doctype html>", pages[r.URL.Path])
	}))
}

const pageTools = `
const tool = (name, execute) => ({name, description: name, inputSchema: {type: "object"}, execute});
const tools = [
  tool("add", async ({a, b}) => ({total: a + b})),
  tool("throws", async () => { throw new Error("boom"); }),
  tool("hangs", () => new Promise(() => {})),
];`

// withoutWebMCP wraps Chromium so that the feature is off, as in an older one.
func withoutWebMCP(t *testing.T) map[string]string {
	t.Helper()
	script := testkit.Write(t, t.TempDir(), "chromium", fmt.Sprintf("#!/bin/bash\nexec %q \"${@/WebMCP/None}\"\n", testkit.Program(t, "chromium")))
	testkit.Must(t, os.Chmod(script, 0o700))
	return map[string]string{"MCPVERIFY_CHROMIUM": script}
}

func TestPages(t *testing.T) {
	t.Parallel()
	needChromium(t)
	native := "<script>" + pageTools + "tools.forEach(t => document.modelContext?.registerTool(t))</script>"
	url := site(t, map[string]string{
		"/":       native + `<a href="/other">Other</a> <button>Twin</button> <button>Twin</button> <p hidden data-testid="note">psst</p>`,
		"/legacy": "<script>" + pageTools + "navigator.modelContext.provideContext({tools})</script>",
		"/late":   native + "<script>setTimeout(() => document.modelContext.registerTool(tool('debug_x', async () => 1)), 400)</script>",
		"/other":  "<script>" + pageTools + "setTimeout(() => document.modelContext.registerTool(tool('debug_x', async () => 1)), 100)</script>",
	})
	const (
		add    = "{call: add, args: {a: 1, b: 2}, expect: [data.total == 3]}"
		throws = `{call: throws, outcome: error, expect: ["call.text.contains('boom')"]}`
		list   = "tools: {names: [add, throws, hangs]}"
	)
	pass, fail, doubt := history.Pass, history.Fail, history.Inconclusive
	for name, c := range map[string]struct {
		path, rest    string
		verdict       history.Verdict
		rules, phrase string
	}{
		"native":                  {"/", steps(list, add, throws, "see: {test_id: note, hidden: true}", `{read: {role: link}, expect: [data.text == 'Other']}`), pass, "", "(page, WebMCP)"},
		"navigator.modelContext":  {"/legacy", steps(list, add, throws), pass, "", ""},
		"a tool that hangs":       {"/", steps("{call: hangs, timeout: 1s}"), doubt, "incomplete", "did not answer in time"},
		"a page that crashes":     {"/", steps(`goto: "chrome://crash"`), doubt, "incomplete", "page"},
		"tools after navigation":  {"/", "policy: {deny: [debug_*]}\n" + steps("goto: /other", "tools: {names: [debug_x]}"), fail, "policy", "debug_x is offered to default at /other"},
		"a tool that comes late":  {"/late", "policy: {deny: [debug_*]}\n" + steps("tools: {names: [add, throws, hangs, debug_x]}"), fail, "policy", "debug_x is offered"},
		"an element that is not":  {"/", steps("{see: {test_id: note}, timeout: 1s}"), fail, "expectation", "shows no element"},
		"an element that remains": {"/", steps("{see: {role: link, name: Other, hidden: true}, timeout: 1s}"), fail, "expectation", "still shows"},
		"an ambiguous click":      {"/", steps("{click: {role: button, name: Twin}, timeout: 1s}"), fail, "expectation", "more than one"},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "native" {
				testkit.OnlyInFull(t) // each case starts a browser
			}
			want(t, runText(t, fmt.Sprintf("server: {page: %s%s}\n%s", url, c.path, c.rest), nil), c.verdict, c.rules, c.phrase)
		})
	}
	t.Run("WebMCP switched off", func(t *testing.T) {
		testkit.OnlyInFull(t)
		want(t, runText(t, "server: {page: "+url+"}\n"+steps(add), withoutWebMCP(t)), doubt, "incomplete", "has no WebMCP")
	})
	t.Run("a polyfill", func(t *testing.T) {
		testkit.OnlyInFull(t)
		polyfill := testkit.Read(t, testkit.NPM(t, "@mcp-b/webmcp-polyfill/dist/index.iife.js"))
		suite := "server: {page: " + site(t, map[string]string{"/": "<script>" + polyfill + "</script>" + native}) + "}\n" + steps(list, add, throws)
		want(t, runText(t, suite, withoutWebMCP(t)), pass, "", "WebMCP polyfill")
		want(t, runText(t, suite, nil), pass, "")
	})
}

func TestChromiumIsNeededOnlyForPages(t *testing.T) {
	t.Parallel()
	none := map[string]string{"MCPVERIFY_CHROMIUM": filepath.Join(t.TempDir(), "none")}
	want(t, runText(t, fakeSuite("plain", "", "call: echo"), none), history.Pass, "")
	want(t, runText(t, "server: {page: \"http://127.0.0.1:1/\"}\n"+steps("call: add"), none), history.Inconclusive, "incomplete", "there is no Chromium at")
}

func TestAPagesHeadersStayWithItsOrigin(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	needChromium(t)
	var visited atomic.Bool
	third := listen(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if visited.Store(true); r.Header.Get("X-Api-Key") != "" {
			t.Error("a third party got the key")
		}
	}))
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/id" {
			fmt.Fprint(w, "id ", r.Header.Get("X-Id"), " ", len(r.Header.Get("X-Api-Key")))
			return
		}
		fmt.Fprintf(w, `<!doctype html><img src=%q><script>%s document.modelContext.registerTool(tool("id", async () => (await fetch("/id")).text()))</script>`, third, pageTools)
	}))
	want(t, runText(t, fmt.Sprintf("server: {page: %q, headers: {X-API-Key: k-0123456789, X-Id: \"${call.id}\"}}\n", url)+
		steps(`{call: id, expect: ["data == 'id ' + call.id + ' 12'"]}`), nil), history.Pass, "")
	if !visited.Load() {
		t.Error("the third party was not visited")
	}
}

func TestAFailedStepShowsThePageWithoutItsKeys(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	needChromium(t)
	shoot := func(key string) []byte {
		url := site(t, map[string]string{"/": fmt.Sprintf(`<h1>Key %s</h1><input value=%[1]s><script>%s document.modelContext.registerTool(tools[0]); console.error("bad key %[1]s")</script>`, key, pageTools)})
		out := filepath.Join(t.TempDir(), "run")
		suite := fmt.Sprintf("server: {page: %q}\nidentities: {me: {key: %s}}\n", url, key) + steps("{see: {role: table}, timeout: 1s}")
		want(t, runFile(t, writeSuite(t, suite), nil, verifier.Options{Out: out}), history.Fail, "expectation")
		contains(t, testkit.Read(t, out, "report.html"), "data:image/jpeg", "bad key [masked]")
		return []byte(testkit.Read(t, out, "step-1.jpg"))
	}
	first, second := shoot("k-0123456789"), shoot("another-key")
	if _, err := jpeg.Decode(bytes.NewReader(first)); err != nil || !bytes.Equal(first, second) {
		t.Errorf("the screenshot depends on the key (%v)", err)
	}
}

// visit opens a page in Chromium at a width, and fails if it asks for anything from elsewhere.
func visit(t *testing.T, url string, width int) context.Context {
	t.Helper()
	needChromium(t)
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(os.Getenv("MCPVERIFY_CHROMIUM")), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true))...)
	t.Cleanup(stop)
	ctx, cancel := chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(e.Request.URL, url) && !strings.HasPrefix(e.Request.URL, "data:") {
			t.Errorf("the page asked for %s", e.Request.URL)
		}
	}))
	t.Cleanup(cancel)
	ctx, cancel = context.WithTimeout(ctx, 3*time.Minute)
	t.Cleanup(cancel)
	testkit.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(int64(width), 900), chromedp.Navigate(url)))
	return ctx
}

func evaluate(ctx context.Context, t *testing.T, script string) string {
	t.Helper()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+script+")"))
	testkit.Must(t, err)
	return value
}

func TestReportsInChromium(t *testing.T) {
	t.Parallel()
	needChromium(t)
	system := reference(t, demo.Config{})
	system.Env["HOSTILE"] = hostile + "\u202e\x1b[2J"
	insert := `sql: {dsn: "${env.AUDIT_DSN}", query: "UPDATE audit_logs SET actor_email = ?, action = ?", args: ["${env.HOSTILE}", "${env.HOSTILE}"]}`
	failing := writeSuite(t, referenceSuite(byKey, steps(aliceCalls, insert)+fmt.Sprintf(`
  - name: %q
    server: {command: [SELF, fake-server, hostile-text]}
    steps: [{as: bob, call: %[1]q, rows: 0, args: {text: "${env.HOSTILE}"}, expect: [data.text == '']}]`, hostile)))
	for verdict, suite := range map[string]string{"Pass": system.Suite, "Fail": failing} {
		out := filepath.Join(t.TempDir(), "run")
		runFile(t, suite, system.Env, verifier.Options{Out: out, Reference: true})
		junit(t, out)
		lacks(t, testkit.Read(t, out, "signoff.md"), "<img", "[x](y)", "\x1b")
		for _, width := range []int{1280, 375} {
			page := visit(t, "file://"+out+"/report.html", width)
			text := evaluate(page, t, "document.body.innerText")
			contains(t, evaluate(page, t, "document.querySelector('#verdict').innerText"), verdict)
			contains(t, text, "reference system", "Not checked")
			if verdict == "Pass" { // one click leads from a tick to a call and its row
				const proof = `(() => { const tick = document.querySelector('a[href^="#proof-"]'); tick.click(); return document.querySelector(tick.hash).innerText })()`
				lacks(t, text, "asset.list")
				contains(t, evaluate(page, t, proof), "search_assets", `"q":"web"`, "asset.list", "alice@example.test")
			}
			lacks(t, text, "\u202e", "ZgotmplZ")
			if verdict == "Fail" && strings.Count(text, hostile) < 5 {
				t.Errorf("the hostile text is not shown as it is:\n%s", text)
			}
			if got := evaluate(page, t, "[document.querySelectorAll('script, img').length, document.documentElement.scrollWidth <= innerWidth]"); got != "0,true" {
				t.Errorf("at width %d: injected elements and fit are %s", width, got)
			}
		}
	}
}

func TestAReportOnAPhoneAndOnPaper(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	needChromium(t)
	system, out := reference(t, demo.Config{Fault: "hours-off"}), filepath.Join(t.TempDir(), "run")
	suite := referenceSuite(byKey, "checklist: [{id: "+strings.Repeat("LONG", 20)+", title: t, title_zh: 每次调用都有记录}]\n"+
		strings.Replace(steps(aliceCalls), "name: s", "name: s\n    name_zh: 审计场景\n    covers: "+strings.Repeat("LONG", 20), 1))
	runFile(t, writeSuite(t, suite), system.Env, verifier.Options{Out: out, Language: reports.Chinese})
	tab := visit(t, "file://"+out+"/report.html", 375)
	contains(t, evaluate(tab, t, "document.querySelector(document.querySelector('.checklist a').getAttribute('href')).innerText"), "wrong-time", "审计场景", "相差", "alice")
	if evaluate(tab, t, "document.documentElement.scrollWidth <= innerWidth") != "true" {
		t.Error("the page is wider than the phone")
	}
	pdf := filepath.Join(out, "report.pdf")
	testkit.Must(t, exec.Command(cmp.Or(os.Getenv("MCPVERIFY_CHROMIUM"), "chromium"), "--headless", "--no-sandbox", "--user-data-dir="+t.TempDir(), "--no-pdf-header-footer", "--print-to-pdf="+pdf, "file://"+out+"/report.html").Run())
	text, err := exec.Command(testkit.Program(t, "pdftotext"), pdf, "-").Output()
	testkit.Must(t, err)
	if contains(t, string(text), "small"); !regexp.MustCompile(`(?m)^1 ?/ ?\d$`).Match(text) {
		t.Errorf("the pages have no numbers:\n%s", text)
	}
}
