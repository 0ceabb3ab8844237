package acceptance

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/internal/testkit"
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
				dir, calls := b.TempDir(), []string{}
				for i := range 1000 {
					word := strings.NewReplacer("WORD", fmt.Sprint("word-", i))
					calls = append(calls, word.Replace(`{call: echo, args: {text: WORD}, expect: ["call.text.contains(`+form[1]+`)"]}`))
					testkit.Write(b, dir, fmt.Sprintf("%04d.yaml", i), "server: "+transport.theirs+
						word.Replace("\nname: WORD\nassert: {tool: echo, args: {text: WORD}, expect: {not_error: true, contains: [WORD]}}\n"))
				}
				compare(b, []string{program, "run", writeSuite(b, "server: "+transport.ours+"\n"+steps(calls...))},
					[]string{peers[0], "run", "--suite", dir, "--reuse-server", "--junit", "junit.xml", "--markdown", "summary.md"})
			})
		}
	}
}

// compare runs the two in turn, so that both meet the same noise.
func compare(b *testing.B, us, them []string) {
	var ours, theirs costs
	for b.Loop() {
		ours, theirs = append(ours, measure(b, nil, 0, us[0], us[1:]...)), append(theirs, measure(b, nil, 0, them[0], them[1:]...))
	}
	contains(b, ours[0].output, "1000 calls")
	contains(b, theirs[0].output, "1000 passed")
	b.ReportMetric(ours.cpu(), "cpu-s")
	b.ReportMetric(theirs.cpu(), "peer-cpu-s")
	b.ReportMetric(ours.cpu()/theirs.cpu(), "ratio")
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
          revoked: SELECT 1, UTC_TIMESTAMP()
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
