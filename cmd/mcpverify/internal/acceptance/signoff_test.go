package acceptance

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

func storedRun(t *testing.T, step string, status int) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "run")
	mcpverify(t, nil, status, "run", writeSuite(t, fakeSuite("plain", "", step)), "--out", out)
	return out
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	duplicate := filepath.Join(t.TempDir(), "copy")
	testkit.Must(t, os.CopyFS(duplicate, os.DirFS(dir)))
	return duplicate
}

func TestCheckNamesATamperedFile(t *testing.T) {
	t.Parallel()
	original := storedRun(t, "call: fail", 1)
	for _, name := range []string{"history.jsonl", "result.json", "junit.xml", "report.html", "signoff.md", "statement.json"} {
		text := testkit.Read(t, original, name)
		for _, altered := range []string{"", text[:len(text)/2], strings.NewReplacer("FAILED", "PASSED", "fail", "pass", "Fail", "Pass").Replace(text)} {
			dir := copyOf(t, original)
			if path := testkit.Write(t, dir, name, altered); altered == "" {
				testkit.Must(t, os.Remove(path))
			}
			contains(t, mcpverify(t, nil, 3, "check", dir), name)
		}
	}
	// Nor can it be made to look like a run that was killed.
	testkit.Must(t, errors.Join(os.Remove(filepath.Join(original, "result.json")), os.Remove(filepath.Join(original, "statement.json"))))
	testkit.Write(t, original, "history.jsonl", strings.SplitAfter(testkit.Read(t, original, "history.jsonl"), "\n")[0])
	contains(t, mcpverify(t, nil, 3, "check", original), "statement.json is missing")
}

func newSSHKey(t *testing.T, kind, passphrase string) (file, allowedLine string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "id")
	testkit.Must(t, exec.Command(testkit.Program(t, "ssh-keygen"), "-q", "-t", kind, "-N", passphrase, "-f", file).Run())
	return file, kind + "@example.test " + testkit.Read(t, file+".pub")
}

func TestSignatures(t *testing.T) {
	t.Parallel()
	dir := storedRun(t, "call: echo", 0)
	plain, plainLine := newSSHKey(t, "ed25519", "")
	locked, lockedLine := newSSHKey(t, "rsa", "open sesame")
	signers := func(lines string) string { return testkit.Write(t, t.TempDir(), "allowed", lines) }
	both := signers("# approvers\r\n" + plainLine + lockedLine)

	contains(t, mcpverify(t, nil, 3, "check", dir, "--allowed-signers", both), "Nobody has signed")
	contains(t, mcpverify(t, nil, 2, "sign", dir, "--unaccepted", "--key", locked), "MCPVERIFY_KEY_PASSPHRASE")
	contains(t, mcpverify(t, nil, 2, "sign", dir, "--unaccepted", "--key", plain+".pub"), "is a public key")
	mcpverify(t, map[string]string{"MCPVERIFY_KEY_PASSPHRASE": "wrong"}, 2, "sign", dir, "--unaccepted", "--key", locked)
	for principal, key := range map[string]string{"ed25519@example.test": plain, "rsa@example.test": locked} {
		file := strings.TrimSpace(strings.TrimPrefix(mcpverify(t, map[string]string{"MCPVERIFY_KEY_PASSPHRASE": "open sesame"}, 0, "sign", dir, "--unaccepted", "--key", key), "Wrote"))
		stock := exec.Command("ssh-keygen", "-Y", "verify", "-n", "mcpverify", "-f", both, "-I", principal, "-s", file)
		stock.Stdin = strings.NewReader(testkit.Read(t, dir, "statement.json"))
		if out, err := stock.CombinedOutput(); err != nil {
			t.Errorf("ssh-keygen does not accept the signature: %s", out)
		}
	}
	contains(t, mcpverify(t, nil, 0, "check", dir, "--allowed-signers", both), "Signed by ed25519@example.test", "Signed by rsa@example.test")
	mcpverify(t, nil, 0, "check", dir, "--allowed-signers", both, "--approvers", "2")
	mcpverify(t, nil, 3, "check", dir, "--allowed-signers", both, "--approvers", "3")
	mcpverify(t, nil, 3, "check", dir, "--allowed-signers", signers(plainLine+strings.Replace(lockedLine, "rsa@", "ed25519@", 1)), "--approvers", "2")
	for _, option := range []string{`namespaces="git"`, `valid-before="20200101"`} {
		restricted := signers(plainLine + strings.Replace(lockedLine, " ", " "+option+" ", 1))
		contains(t, mcpverify(t, nil, 3, "check", dir, "--allowed-signers", restricted), "not an allowed signer's")
	}

	// A whole other run under these signatures has consistent digests, and only they can tell.
	forged := storedRun(t, "call: echo", 0)
	files, _ := filepath.Glob(filepath.Join(dir, "*.sig"))
	testkit.Write(t, forged, "a.sig", testkit.Read(t, files[0]))
	contains(t, mcpverify(t, nil, 3, "check", forged), "a.sig is not a valid signature")

	rejected := storedRun(t, "call: fail", 1)
	contains(t, mcpverify(t, nil, 2, "sign", rejected, "--key", plain), "--unaccepted")
	mcpverify(t, nil, 0, "sign", rejected, "--key", plain, "--unaccepted")
	mcpverify(t, nil, 1, "check", rejected, "--allowed-signers", both)
}

func TestTheChecklist(t *testing.T) {
	t.Parallel()
	path := writeSuite(t, `
server: {command: [SELF, fake-server, plain]}
checklist:
  - {id: machine, title: It echoes, rules: [protocol]}
  - {id: person, title: It looks right}
  - {id: extra, title: Nobody covers this, optional: true}
  - {id: audit, title: It is logged, rules: [missing-row], optional: "${env.LENIENT}"}
scenarios:
  - {name: a, covers: [machine, audit], steps: [call: echo]}
  - {name: b, covers: person, steps: [manual: It looks right.]}
`)
	for _, c := range []struct {
		lenient, answer, statuses string
		signOff                   history.SignOff
	}{
		{"true", "y", "passed passed not-run not-run", history.Unfinished}, // nothing shows that calls are logged
		{"true", "n", "passed failed not-run not-run", history.Rejected},
	} {
		out := filepath.Join(t.TempDir(), "run")
		result := runFile(t, path, map[string]string{"LENIENT": c.lenient}, verifier.Options{Out: out, Ask: answering("what?", c.answer), Operator: "carol@example.test"})
		var statuses []string
		for _, item := range result.Checklist {
			statuses = append(statuses, string(item.Status))
		}
		if got := strings.Join(statuses, " "); got != c.statuses || result.SignOff != c.signOff {
			t.Errorf("%+v: the items are %s and the sign-off is %s", c, got, result.SignOff)
		}
		if c.answer == "y" {
			contains(t, testkit.Read(t, out, "report.html"), "badge attested", "attested by carol@example.test", "missing-row was not checked")
		}
	}
}

func TestANewToolFailsOnlyTheItemsOnTheToolList(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		system := reference(t, demo.Config{Fault: "test-tool"})
		statuses := map[string]history.Status{}
		for _, item := range runFile(t, system.Suite, system.Env, verifier.Options{}).Checklist {
			statuses[item.ID] = item.Status
		}
		for id, status := range map[string]history.Status{"A1": history.StatusFailed, "2.1.3": history.StatusPassed, "2.4.1": history.StatusPassed, "2.4.2": history.StatusPassed} {
			if statuses[id] != status {
				t.Errorf("item %s is %s", id, statuses[id])
			}
		}
	})
}

func TestAnIncompleteSignOffPassesButDoesNotGate(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	out := filepath.Join(t.TempDir(), "run")
	contains(t, mcpverify(t, nil, 0, "demo", "--out", out, "--lang", "zh", "--allure"), "The sign-off is incomplete. Not run: 2.2.1, 2.2.2, 2.2.3, 2.3.1", "SQLite")
	contains(t, testkit.Read(t, out, "signoff.md"), "验收尚未完成", "参考系统", "工具列表恰好是预期的 14 个")
	statement := gjson.Parse(testkit.Read(t, out, "statement.json"))
	if statement.Get("predicate.result").Str != "WARNED" || statement.Get("subject.0.name").Str != "server:security-center-mcp" {
		t.Errorf("the statement is:\n%s", statement.Raw)
	}
	if items := gjson.Get(testkit.Read(t, out, "result.json"), "checklist.#").Int(); items != 17 {
		t.Errorf("the checklist has %d items", items)
	}
	junit(t, out)
	mcpverify(t, nil, 1, "check", out, "--require-accepted")
	mcpverify(t, nil, 1, "demo", "--require-accepted", "--run", "tool list")
}

// The samples were written by the first release, and every later one has to open them.
func TestStoredFormatsStillOpen(t *testing.T) {
	t.Parallel()
	const samples = "testdata/v1"
	data, err := filepath.Abs(samples)
	testkit.Must(t, err)
	runs, _ := filepath.Glob(filepath.Join(data, "data", "small", "*"))
	contains(t, mcpverify(t, nil, 1, "check", runs[0], "--allowed-signers", filepath.Join(data, "allowed-signers")),
		"Signed by approver@example.test", "FAIL  wrong-owner", "alice: refused at once")
	contains(t, mcpverify(t, nil, 0, "check", filepath.Join(data, "recording")), "1 row matched")
	contains(t, mcpverify(t, nil, 1, "check", filepath.Join(data, "misjudged")), "Every file has the digest", "say pass and accepted", "found now: fail extra-row")

	// The second release explored, and wrote version 1 still.
	for _, sample := range []string{"testdata/v1/explored", "testdata/v2/explored", "testdata/v3/explored"} {
		dir, err := filepath.Abs(sample)
		testkit.Must(t, err)
		output := mcpverify(t, nil, 1, "check", dir)
		contains(t, output, "Every file has the digest", "FAIL  wrong-owner", " › explore")
		lacks(t, output, "found now")
	}

	system := reference(t, demo.Config{})
	suite := writeSuite(t, referenceSuite(byKey, steps(aliceCalls)))
	testkit.Write(t, filepath.Dir(suite), "my suite.lock.json", testkit.Read(t, samples, "small.lock.json"))
	lacks(t, mcpverify(t, system.Env, 0, "run", suite), "there is no lock file")

	cmd, _ := command(t, system.Env, "serve", suite, "--listen", "127.0.0.1:0", "--data", copyOf(t, samples+"/data"))
	_, body := request(t, "GET", background(t, cmd)+"/api/suites/small/runs", "")
	contains(t, body, `"verdict":"fail"`, filepath.Base(runs[0]))
}
