package acceptance

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/securitycenter"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// The benchmarks of docs/benchmarks.md. They report figures and check verdicts; none fails for being slow.

func BenchmarkBesideMcpAssert(b *testing.B) {
	program, trivial := buildMcpverify(b), build(b, "./testdata/trivial")
	peers, _ := filepath.Glob(testkit.NPM(b, "@blackwell-systems/mcp-assert-*/bin/mcp-assert"))
	if peers == nil {
		testkit.Missing(b, "mcp-assert")
	}
	url := background(b, exec.Command(trivial, "127.0.0.1:0"))
	for _, transport := range []struct{ name, ours, theirs string }{
		{"stdio", fmt.Sprintf("{command: [%q]}", trivial), fmt.Sprintf("{command: %q}", trivial)},
		{"http", "{url: " + url + "}", "{transport: http, url: " + url + "}"},
	} {
		// Both assert the same. The second makes each step's condition a new one to compile.
		for _, form := range [][2]string{{"shared", "args.text"}, {"distinct", "'WORD'"}} {
			b.Run(transport.name+" "+form[0], func(b *testing.B) {
				var commands [][]string
				for _, n := range []int{1000, 10_000} {
					dir, calls := b.TempDir(), []string{}
					for i := range n {
						word := strings.NewReplacer("WORD", fmt.Sprint("word-", i))
						calls = append(calls, word.Replace(`{call: echo, args: {text: WORD}, expect: ["call.text.contains(`+form[1]+`)"]}`))
						testkit.Write(b, dir, fmt.Sprintf("%04d.yaml", i), "server: "+transport.theirs+
							word.Replace("\nname: WORD\nassert: {tool: echo, args: {text: WORD}, expect: {not_error: true, contains: [WORD]}}\n"))
					}
					commands = append(commands, []string{program, "run", writeSuite(b, "server: "+transport.ours+"\n"+steps(calls...))},
						[]string{peers[0], "run", "--suite", dir, "--reuse-server", "--junit", "junit.xml", "--markdown", "summary.md"})
				}
				compare(b, commands)
			})
		}
	}
}

// compare runs our command and the peer's, for 1,000 calls and for 10,000, in turn, so that all meet the same noise.
func compare(b *testing.B, commands [][]string) {
	runs := make([]costs, len(commands))
	for b.Loop() {
		for i, c := range commands {
			runs[i] = append(runs[i], measure(b, nil, 0, c[0], c[1:]...))
		}
	}
	contains(b, runs[2][0].output, "10000 calls")
	contains(b, runs[3][0].output, "10000 passed")
	further, peers := runs[2].cpu()-runs[0].cpu(), runs[3].cpu()-runs[1].cpu()
	b.ReportMetric(runs[0].cpu(), "first-cpu-s")
	b.ReportMetric(runs[0].cpu()/runs[1].cpu(), "first-ratio")
	b.ReportMetric(further/9000*1e6, "further-µs")
	b.ReportMetric(further/peers, "further-ratio")
}

func BenchmarkBesideABareLoop(b *testing.B) {
	const calls, connections = 100_000, 16
	program, url := buildMcpverify(b), background(b, exec.Command(build(b, "./testdata/trivial"), "127.0.0.1:0"))
	suite := writeSuite(b, "server: {url: "+url+"}\n"+steps(fmt.Sprintf("load: {sessions: %d, calls: %d, mix: [{call: echo, args: {text: hello}}]}", connections, calls)))
	var ours, bare costs
	for b.Loop() {
		ours = append(ours, measure(b, nil, 0, program, "run", suite))
		start, client := time.Now(), http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
		var group sync.WaitGroup
		for range connections {
			group.Go(func() {
				for range calls / connections {
					response, err := client.Post(url, "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"hello"}}}`))
					if err != nil {
						b.Error(err)
						return
					}
					_, _ = io.Copy(io.Discard, response.Body)
					response.Body.Close()
				}
			})
		}
		group.Wait()
		bare = append(bare, cost{wall: time.Since(start).Seconds()})
	}
	b.ReportMetric(calls/ours.wall(), "calls/s")
	b.ReportMetric(ours.cpu()/calls*1e6, "cpu-µs")
	b.ReportMetric(bare.wall()/ours.wall(), "ratio")
}

// trailSuite reads the log of the trivial server.
const trailSuite = `server: {url: "${env.URL}", headers: {X-Request-Id: "${call.id}"}}
identities: {alice: {owner: {id: 1}}}
audit:
  file: ${env.LOG}
  columns: {time: record.ts, actor_type: record.actor, user_id: record.user, action: record.action, metadata: record.context, marker: metadata.request_id}
`

func BenchmarkAMillionCalls(b *testing.B) {
	program, trivial := buildMcpverify(b), build(b, "./testdata/trivial")
	var loads, sweeps costs
	for b.Loop() {
		env := map[string]string{"LOG": filepath.Join(b.TempDir(), "audit.jsonl")}
		env["URL"] = background(b, exec.Command(trivial, "127.0.0.1:0", env["LOG"]))
		loads = append(loads, measure(b, env, 1, program, "run", writeSuite(b, trailSuite+steps("load: {sessions: 16, calls: 1000000, mix: [{call: echo, args: {text: hello}}]}"))))
		contains(b, loads[0].output, "FAIL  wrong-owner", "1000000 calls", " 1 finding")
		sweeps = append(sweeps, measure(b, env, 0, program, "run", writeSuite(b, trailSuite+steps("sweep: {since: 24h}"))))
	}
	b.ReportMetric(loads.wall(), "wall-s")
	b.ReportMetric(loads.peakMiB(), "peak-MiB")
	b.ReportMetric(sweeps.cpu(), "sweep-cpu-s")
	b.ReportMetric(sweeps.peakMiB(), "sweep-MiB")
}

func BenchmarkWaiting(b *testing.B) {
	system := reference(b, demo.Config{})
	system.Env["MCP_URL"] = listen(b, securitycenter.NewMCPHandler(system.Env["BASE_URL"], ""))
	scenarios := "scenarios:\n"
	for i := range 10 {
		scenarios += fmt.Sprintf("- {name: s%d, steps: [%s%s]}\n", i, strings.Repeat("{as: alice, call: list_ports}, ", 5), map[int]string{5: aliceRevoke}[i])
	}
	suite := regexp.MustCompile(`(?s)server:.*?identities:`).ReplaceAllLiteralString(strings.Replace(referenceSuite(byKey, scenarios), "300ms", "2s", 1),
		`server: {url: "${env.MCP_URL}", headers: {X-API-Key: "${identity.key}"}}`+"\nidentities:")
	for b.Loop() {
		result := runText(b, suite, system.Env)
		want(b, result, history.Pass, "")
		b.ReportMetric(result.Seconds/2, "settles")
	}
}

// fill adds correct rows of an agent of carol's, a thousand times as many as asked, from the last hours.
func fill(b *testing.B, system *demo.System, thousands int) {
	b.Helper()
	db := openDB(b, system.Env["AUDIT_DSN"])
	for done := 0; done < thousands; done += 100 {
		_, err := db.Exec(fmt.Sprintf(`INSERT INTO %s (actor_type, actor_user_id, actor_email, action, resource_type, metadata, created_at)
			WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
			SELECT 'agent', 3, 'carol@example.test', 'asset.list', 'asset',
				JSON_OBJECT('agent_id', 900000 + a.i, 'agent_name', 'nightly report', 'auth_method', 'api_key', 'success', TRUE),
				UTC_TIMESTAMP(6) - INTERVAL 1 HOUR - INTERVAL %d - b.i SECOND
			FROM n a JOIN n b ON b.i < 100`, system.Env["AUDIT_TABLE"], thousands-done))
		testkit.Must(b, err)
	}
}

func BenchmarkPhase4OnTenMillionRows(b *testing.B) {
	program, dsn := buildMcpverify(b), mysqlDSN(b)
	empty, full := reference(b, demo.Config{DB: dsn}), reference(b, demo.Config{DB: dsn})
	fill(b, full, 10_000)
	db := openDB(b, dsn)
	rowsRead := func() (n float64) {
		testkit.Must(b, db.QueryRow("SHOW GLOBAL STATUS LIKE 'Innodb_rows_read'").Scan(new(string), &n))
		return n
	}
	var onEmpty, onFull costs
	var read float64
	for b.Loop() {
		_, err := db.Exec("TRUNCATE " + empty.Env["AUDIT_TABLE"])
		testkit.Must(b, err)
		onEmpty = append(onEmpty, measure(b, empty.Env, 0, program, "run", empty.Suite))
		before := rowsRead()
		onFull = append(onFull, measure(b, full.Env, 0, program, "run", full.Suite))
		read = max(read, rowsRead()-before)
	}
	b.ReportMetric(onEmpty.wall(), "empty-s")
	b.ReportMetric(onFull.wall(), "full-s")
	b.ReportMetric(onFull.wall()/onEmpty.wall(), "ratio")
	b.ReportMetric(read, "rows-read")
}

func BenchmarkLoad(b *testing.B) {
	program := buildMcpverify(b)
	for _, c := range []struct {
		calls, fault string
		status       int
		phrase       string
	}{
		{"10000", "", 0, "PASS"}, {"100000", "", 0, "PASS"}, {"100000", "one-bad-row", 1, "FAIL  wrong-owner"},
	} {
		b.Run(strings.TrimSpace(c.calls+" "+c.fault), func(b *testing.B) {
			var runs costs
			out := filepath.Join(b.TempDir(), "run")
			for b.Loop() {
				system := reference(b, demo.Config{Suite: demo.Load, Fault: c.fault, DB: mysqlDSN(b)})
				system.Env["LOAD_CALLS"], system.Env["LOAD_SESSIONS"], system.Env["MCP_COMMAND"] = c.calls, "32", program
				run := measure(b, system.Env, c.status, program, "run", system.Suite, "--run", "under load", "--out", out)
				contains(b, run.output, c.phrase)
				lacks(b, run.output, "This happened", " findings")
				runs = append(runs, run)
			}
			b.ReportMetric(runs.wall(), "wall-s")
			b.ReportMetric(runs.peakMiB(), "peak-MiB")
			b.ReportMetric(float64(len(testkit.Read(b, out, "report.html")))/1e6, "report-MB")
		})
	}
}

func BenchmarkSweepAMillionRows(b *testing.B) {
	program, system := buildMcpverify(b), reference(b, demo.Config{Suite: demo.Load, DB: mysqlDSN(b)})
	fill(b, system, 1000)
	suite := writeSuite(b, `
audit: {dsn: "${env.AUDIT_DSN}", from: "${env.AUDIT_TABLE}", timezone: UTC, `+byKey+`}
scenarios:
  - name: s
    steps:
      - sweep:
          since: 24h
          users: SELECT id, email FROM ${env.TABLE_PREFIX}users
          revoked: SELECT 1, UTC_TIMESTAMP() UNION SELECT 900000, NULL
          patterns: ['\bsc_[A-Za-z0-9]{20,}']`)
	var sweeps, raw costs
	out := filepath.Join(b.TempDir(), "run")
	for b.Loop() {
		sweeps = append(sweeps, measure(b, system.Env, 0, program, "run", suite, "--out", out))
		raw = append(raw, readRaw(b, system))
	}
	contains(b, testkit.Read(b, out, "result.json"), `"examined": 1000000`)
	b.ReportMetric(sweeps.cpu(), "cpu-s")
	b.ReportMetric(raw.cpu(), "raw-cpu-s")
	b.ReportMetric(sweeps.cpu()/raw.cpu(), "ratio")
	b.ReportMetric(sweeps.peakMiB(), "peak-MiB")
}

// readRaw reads the audit table and does nothing with it.
func readRaw(b *testing.B, system *demo.System) cost {
	b.Helper()
	db, meter := openDB(b, system.Env["AUDIT_DSN"]), testkit.Meter()
	rows, err := db.Query("SELECT * FROM " + system.Env["AUDIT_TABLE"])
	testkit.Must(b, err)
	defer rows.Close()
	targets := make([]any, 8)
	for i := range targets {
		targets[i] = new(sql.RawBytes)
	}
	for rows.Next() && err == nil {
		err = rows.Scan(targets...)
	}
	testkit.Must(b, err)
	testkit.Must(b, rows.Err())
	return cost{cpu: meter().Seconds()}
}

func BenchmarkDemo(b *testing.B) {
	program := buildMcpverify(b)
	for name, spinners := range map[string]int{"idle": 0, "busy": runtime.NumCPU()} {
		b.Run(name, func(b *testing.B) {
			ctx, stop := context.WithCancel(b.Context())
			defer stop()
			for range spinners {
				go spin(ctx)
			}
			var runs costs
			for b.Loop() {
				runs = append(runs, measure(b, nil, 0, program, "demo"))
			}
			b.ReportMetric(runs.wall(), "wall-s")
			b.ReportMetric(runs.peakMiB(), "peak-MiB")
		})
	}
}

func spin(ctx context.Context) {
	for ctx.Err() == nil {
		continue
	}
}

func BenchmarkStatusPageOfAThousandRuns(b *testing.B) {
	program, system, data := buildMcpverify(b), reference(b, demo.Config{}), b.TempDir()
	run := filepath.Join(b.TempDir(), "run")
	measure(b, system.Env, 0, program, "run", system.Suite, "--out", run)
	for day := range 1000 {
		id := time.Now().AddDate(0, 0, -day).Format("20060102-150405.000")
		testkit.Must(b, os.CopyFS(filepath.Join(data, "security-center", id), os.DirFS(run)))
	}
	cmd, _ := command(b, system.Env, "serve", system.Suite, "--listen", "127.0.0.1:0", "--data", data)
	start := time.Now()
	url := background(b, cmd)
	startUp := time.Since(start)
	for b.Loop() {
		_, page := request(b, "GET", url, "")
		contains(b, page, "report.html")
	}
	b.ReportMetric(startUp.Seconds(), "start-s")
}
