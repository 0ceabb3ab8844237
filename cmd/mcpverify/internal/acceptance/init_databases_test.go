package acceptance

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestInitOnMySQLsOwnForms(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	const owner = "3f2504e0-4f89-41d3-9a0c-0305e82c3301"
	root := mysqlDSN(t)
	openDB(t, root).MustExec("CREATE DATABASE forms")
	db := openDB(t, strings.Replace(root, ")/mcpverify", ")/forms", 1))
	for _, statement := range []string{
		"CREATE TABLE audit_events (id BINARY(16) PRIMARY KEY, created_at DATETIME(3), user_id BINARY(16), tool TEXT, success BIT(1), ip_address TEXT, note TEXT)",
		"INSERT INTO audit_events WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40) SELECT UUID_TO_BIN(UUID()), '2020-01-01', NULL, 'old', 1, '', '' FROM n a, n b",
		"CREATE TABLE page_log (visitor TEXT, created_at DATETIME)",
		"INSERT INTO page_log SELECT tool, created_at FROM audit_events",
		"CREATE USER over_tls IDENTIFIED BY 'only-over-tls' REQUIRE SSL",
		"GRANT SELECT ON forms.* TO over_tls",
	} {
		db.MustExec(statement)
	}
	o := notes(t, func(e event) {
		if e.tool != "" {
			db.MustExec("INSERT INTO audit_events VALUES (UUID_TO_BIN(UUID()), UTC_TIMESTAMP(3), UUID_TO_BIN(?), ?, ?, '127.0.0.1', ?)", owner, e.tool, e.ok, fmt.Sprintf(`{"request_id":%q}`, e.id))
		}
	})
	_, address, _ := strings.Cut(root[:strings.Index(root, ")/")], "tcp(")
	o.DSN, o.OwnerID, o.OwnerEmail = "mysql://over_tls:only-over-tls@"+address+"/forms?connection_limit=5&characterEncoding=UTF-8", owner, ""
	var told []string
	o.Progress = func(p history.Progress) {
		if p.Stays {
			told = append(told, p.Note)
		}
	}
	text, result := initAndRun(t, o)
	want(t, result, history.Pass, "")
	contains(t, text, "user_id: user_id", "outcome: success", "address: ip_address", "marker:")
	contains(t, strings.Join(told, "\n"), "No index of audit_events starts with created_at")
	var reads int
	testkit.Must(t, db.Get(&reads, "SELECT COUNT_READ FROM performance_schema.table_io_waits_summary_by_table WHERE object_schema = 'forms' AND object_name = 'page_log'"))
	if reads > 1600 {
		t.Errorf("%d rows were read from a table of 1,600 that has no order", reads)
	}
}

func TestInitGoesByValuesWhereNamesAreNotEnglish(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	runOnFakeClock(t, "a table", func(t *testing.T) {
		dsn := "sqlite:" + filepath.Join(t.TempDir(), "app.db")
		db := openDB(t, dsn)
		db.MustExec("PRAGMA journal_mode=WAL; CREATE TABLE 操作日志 (编号 INTEGER PRIMARY KEY, 时间, 操作人, 操作, 结果)")
		o := notes(t, func(e event) {
			if e.tool != "" {
				db.MustExec("INSERT INTO 操作日志 VALUES (NULL, ?, ?, ?, ?)", e.at, e.user, e.tool, either(e.ok, "成功", "失败"))
			}
		})
		o.DSN, o.OwnerEmail = dsn, ""
		text, result := initAndRun(t, o)
		want(t, result, history.Pass, "")
		contains(t, text, `id: "\"编号\""`, `time: "\"时间\""`, `\"结果\" = '成功'`)
	})
	runOnFakeClock(t, "a log", func(t *testing.T) {
		path, add := appender(t)
		o := notes(t, func(e event) {
			add(either(e.tool == "", "", fmt.Sprintf(`{"zeit":%q,"benutzer":%q,"werkzeug":%q,"ergebnis":%q}`, e.at, e.user, e.tool, either(e.ok, "gelungen", "misslungen"))))
		})
		o.Source.File, o.OwnerEmail = path, ""
		text, result := initAndRun(t, o)
		want(t, result, history.Pass, "")
		contains(t, text, "time: record.zeit", "record.ergebnis == 'gelungen'")
	})
}

func TestInitWaitsAsLongAsRowsAreSeenToTake(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		sample(t, seed < 2, fmt.Sprint("seed ", seed), func(t *testing.T) {
			path, add := appender(t)
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 0))
			o := notes(t, func(e event) {
				mu.Lock()
				defer mu.Unlock()
				line := fmt.Sprintf(`{"user":%q,"tool":%q,"ok":%t,"id":%q}`, e.user, e.tool, e.ok, either(seed%2 == 0, e.id, ""))
				if e.tool != "" {
					time.AfterFunc(time.Duration(random.IntN(4000))*time.Millisecond, func() { add(line) })
				}
			})
			o.Source.File, o.OwnerEmail = path, ""
			_, result := initAndRun(t, o)
			want(t, result, history.Pass, "")
			time.Sleep(5 * time.Second)
		})
	}
}
