package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

// manualsSystem starts the system that the manual speaks of: the fleet, with a table and an API for keys. It returns its variables.
func manualsSystem(t *testing.T) []string {
	dsn, users := "sqlite:"+filepath.Join(t.TempDir(), "app.db"), []string{"nobody", "alice", "bob"}
	db := openDB(t, dsn+"?_pragma=busy_timeout(10000)")
	db.MustExec(`PRAGMA journal_mode = WAL; CREATE TABLE audit_logs (id INTEGER PRIMARY KEY, created_at TEXT, actor_type TEXT, actor_user_id INTEGER, actor_email TEXT,
		action TEXT, resource_type TEXT, resource_id TEXT, status TEXT, old_values TEXT, new_values TEXT, metadata TEXT)`)
	system := &fleet{fault: "invalid calls are logged"}
	address, _ := system.start(t)
	system.add = func(line string) {
		row := gjson.Parse(line)
		user := row.Get("actor").Str
		db.MustExec("INSERT INTO audit_logs VALUES (NULL, ?, 'agent', ?, ?, ?, ?, ?, ?, ?, ?, ?)", time.Now().UTC().Format(time.RFC3339Nano), slices.Index(users, user), user+"@example.test",
			row.Get("happened").Str, row.Get("target_kind").Str, row.Get("target_id").String(), either(row.Get("went_well").Bool(), "ok", "failed"), row.Get("old_values").String(), row.Get("new_values").String(),
			fmt.Sprintf(`{"agent_id":%s,"agent_name":"assistant","auth_method":"api_key","request_id":%s}`, row.Get("key_ref").Raw, row.Get("request_ref").Raw))
	}
	const key, token = "fk_alices_own_0123456789", "admin-0123456789"
	system.keys[key] = &fleetKey{id: "k1", user: "alice"}
	target, err := url.Parse(address)
	testkit.Must(t, err)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL = target.JoinPath("/")
		r.Out.Header.Set("X-Key", r.In.Header.Get("X-API-Key"))
		r.Out.Header.Set("X-Id", r.In.Header.Get("X-Request-Id"))
	}}
	routes := http.NewServeMux()
	routes.Handle("/mcp", proxy)
	admin := func(pattern string, handle http.HandlerFunc) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			system.mu.Lock()
			defer system.mu.Unlock()
			if r.Header.Get("Authorization") != "Bearer "+token {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			handle(w, r)
		})
	}
	admin("POST /api-keys", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // without a body, the key is nobody's
		r.URL.Path, r.Form = "/issue", url.Values{"user": {users[gjson.GetBytes(body, "user_id").Int()]}, "ttl": {gjson.GetBytes(body, "seconds").String()}}
		system.administer(w, r)
	})
	admin("DELETE /api-keys/{id}", func(_ http.ResponseWriter, r *http.Request) {
		for _, k := range system.keys {
			if k.id == r.PathValue("id") {
				k.ends = time.Now().Add(-time.Millisecond)
			}
		}
	})
	admin("/members/2", func(_ http.ResponseWriter, r *http.Request) { system.demoted = r.Method == http.MethodDelete })
	base := listen(t, routes)
	return []string{"MCP_URL=" + base + "/mcp", "BASE_URL=" + base, "ADMIN_TOKEN=" + token, "API_KEY=" + key, "AUDIT_DSN=" + dsn}
}

// A block is a page's commands, or a file whose first line is a comment with its name.
var block = regexp.MustCompile("(?s)```(?:sh|(?:yaml\n#|go\n//) (\\S+))\n(.*?)```")

// TestTheRecipes follows the manual's pages in one folder, as their reader does.
func TestTheRecipes(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	for _, program := range []string{"bash", "curl", "git", "ssh-keygen"} {
		testkit.Program(t, program)
	}
	clone, err := filepath.Abs(repository)
	testkit.Must(t, err)
	bin, dir := t.TempDir(), t.TempDir()
	testkit.Must(t, os.Symlink(self, filepath.Join(bin, "mcpverify")))
	env := append(slices.Concat(os.Environ(), manualsSystem(t)), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"), "CLONE="+clone, "MCPVERIFY_GIT=file://"+clone)
	shell := func(script string) string {
		cmd := exec.Command("bash", "-ec", script)
		cmd.Dir, cmd.Env = dir, env
		output, err := cmd.CombinedOutput()
		if t.Logf("$ %s%s", script, output); err != nil {
			t.Fatal(err)
		}
		return string(output)
	}
	for _, page := range []struct {
		name  string
		shows []string
	}{
		{"first-run", []string{"24 of 24 tools called", "init has written the actions", "Every call is logged              shown"}},
		{"people", []string{"Rows name the key's owner         shown", "lifetime over, revoked, removed from the team"}},
		{"writes", []string{"create_vehicle", "Rows say what changed             shown", "nothing is left"}},
		{"nightly", []string{"alice may call", "ok  \texample.test/audit"}},
		{"signoff", []string{"The sign-off is accepted", "Signed by approver@example.test"}},
		{"findings", []string{"FAIL  missing-row", "Denied calls lack a row", "exit status 1"}},
	} {
		output := ""
		for _, b := range block.FindAllStringSubmatch(testkit.Read(t, repository, "docs", page.name+".md"), -1) {
			if file, text := b[1], b[2]; file != "" {
				testkit.Write(t, dir, file, text)
			} else {
				output += shell(text)
			}
		}
		contains(t, output, page.shows...)
	}

	var gitlab map[string]struct{ Script []string }
	testkit.Must(t, yaml.Unmarshal([]byte(testkit.Read(t, repository, "docs/ci/gitlab.yml")), &gitlab))
	jenkins := strings.Split(testkit.Read(t, repository, "docs/ci/Jenkinsfile"), "'''")[1]
	for _, job := range []string{strings.Join(gitlab["mcp-audit-trail"].Script, "\n"), jenkins} {
		contains(t, shell(fmt.Sprintf("export TMPDIR=%q CI_COMMIT_SHA=1f GIT_COMMIT=1f\n%s\n", t.TempDir(), job)), "PASS")
	}
}

func TestTheChineseFirstRunHasTheSameCommands(t *testing.T) {
	commands := func(page string) []string { return block.FindAllString(testkit.Read(t, repository, page), -1) }
	for _, page := range []string{"README", "docs/first-run"} {
		if english := commands(page + ".md"); len(english) == 0 || !slices.Equal(english, commands(page+".zh.md")) {
			t.Errorf("%s.zh.md has other commands than %[1]s.md", page)
		}
	}
}

func TestTheLinksOfTheDocsLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(repository, "*.md"))
	manual, _ := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	link, heading, notInAnchor := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\pL\d -]`)
	for _, page := range append(pages, manual...) {
		for _, found := range link.FindAllStringSubmatch(testkit.Read(t, page), -1) {
			target, anchor := either(found[1] == "", page, filepath.Join(filepath.Dir(page), found[1])), found[2]
			_, err := os.Stat(target)
			if err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(testkit.Read(t, target), -1), func(h []string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), found[0])
			}
		}
	}
}
