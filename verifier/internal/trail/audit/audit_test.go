package audit

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/mcpverify/mcpverify/containers"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
)

type columns = map[history.Field]string

func open(t *testing.T, text string) (*sqldsn.DSN, *sqlx.DB) {
	t.Helper()
	dsn, err := sqldsn.Parse(text, ".")
	testkit.Must(t, err)
	db, err := dsn.Open()
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, db.Close()) })
	return dsn, db
}

func follow(t *testing.T, dsn *sqldsn.DSN, mapped columns) *Follower {
	t.Helper()
	table, err := Connect(t.Context(), Config{DSN: dsn, From: "log", Columns: mapped, Settle: time.Second, Now: time.Now})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, table.Close()) })
	f, err := table.Follow(t.Context())
	testkit.Must(t, err)
	return f
}

// wantRead compares a read's new actions and its changes, as in "a b changed gone".
func wantRead(t *testing.T, f *Follower, complete bool, want string) Batch {
	t.Helper()
	batch, err := f.Read(t.Context(), complete, time.Now())
	testkit.Must(t, err)
	var got []string
	for _, row := range batch.Rows {
		got = append(got, row.Action)
	}
	for _, change := range batch.Changes {
		got = append(got, map[bool]string{true: "gone", false: "changed"}[change.Now == nil])
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("read %.200q, want %q", strings.Join(got, " "), want)
	}
	return batch
}

func TestKeysAndTimesOfEveryKind(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	ids := map[string]func(int) any{
		"ordered": func(n int) any { return n }, "random": func(int) any { return random.Int64() },
		"text": func(int) any { return fmt.Sprintf("%x-u", random.Int64()) }, "digits": func(n int) any { return fmt.Sprint(n) }, "none": func(int) any { return nil },
	}
	stamps := map[string]func(time.Time) any{
		"seconds": func(t time.Time) any { return t.Unix() }, "milliseconds": func(t time.Time) any { return t.UnixMilli() },
		"native":          func(t time.Time) any { return t.UTC().Format(time.DateTime) },
		"as Go prints it": func(t time.Time) any { return t.In(time.FixedZone("EST", -5*3600)).String() + " m=+0.01" },
		"from summer time": func(t time.Time) any { // the old rows are an hour ahead of the new ones
			return t.In(time.FixedZone("", 3600*(1+min(1, int(time.Since(t)/(50*time.Second)))))).Format(time.RFC3339)
		},
		"zoned": func(t time.Time) any { return t.In(time.FixedZone("", -5*3600)).Format(time.RFC3339Nano) },
	}
	for idKind, id := range ids {
		for stampKind, stamp := range stamps {
			for _, old := range []int{0, 3, 99} {
				t.Run(fmt.Sprint(idKind, " ", stampKind, " ", old), func(t *testing.T) {
					dsn, db := open(t, "sqlite:"+filepath.Join(t.TempDir(), "a.db"))
					db.SetMaxOpenConns(1)
					db.MustExec("PRAGMA synchronous = OFF; CREATE TABLE log (id " + map[bool]string{true: "TEXT"}[idKind == "digits"] + ", at, action)")
					n, now := 0, time.Now()
					insert := func(at time.Time, action string) {
						n++
						db.MustExec("INSERT INTO log VALUES (?, ?, ?)", id(n), stamp(at), action)
					}
					for i := range old {
						insert(now.Add(time.Duration(i-old)*time.Minute), "old")
					}
					mapped := columns{history.FieldID: "id", history.FieldTime: "at", history.FieldAction: "action"}
					if idKind == "none" {
						delete(mapped, history.FieldID)
					}
					f := follow(t, dsn, mapped)
					wantRead(t, f, false, "")
					for range 3 {
						insert(now, "same")
						batch, err := f.Read(t.Context(), false, now)
						if len(batch.Rows) == 0 { // a random id below the cursor
							batch, err = f.Read(t.Context(), true, now)
						}
						if err != nil || len(batch.Rows) != 1 || batch.Rows[0].Time.Sub(now).Abs() > time.Second {
							t.Fatalf("read %+v, %v", batch.Rows, err)
						}
					}
					db.MustExec("UPDATE log SET action = 'other' WHERE rowid = ?", n)
					wantRead(t, f, true, "changed")
					db.MustExec("DELETE FROM log WHERE rowid = ?", n-1)
					wantRead(t, f, true, "gone")
					wantRead(t, f, true, "")
				})
			}
		}
	}
}

func TestALongReadIsPagedAndLosesNothing(t *testing.T) {
	dsn, db := open(t, "sqlite:"+filepath.Join(t.TempDir(), "a.db"))
	const fill = "INSERT INTO log (action) WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) SELECT 'a' FROM n"
	db.MustExec("CREATE TABLE log (id INTEGER PRIMARY KEY, action)")
	db.MustExec(fill, 100)
	f := follow(t, dsn, columns{history.FieldID: "id", history.FieldAction: "action"})
	db.MustExec(fill, 2*pageSize+7)
	wantRead(t, f, false, strings.TrimSpace(strings.Repeat("a ", 2*pageSize+7)))
	db.MustExec("INSERT INTO log (action) VALUES ('b'); DELETE FROM log WHERE id IN (50, 30000)")
	wantRead(t, f, true, "b gone")
}

func TestIDsThatAreHandedOutInBlocks(t *testing.T) {
	dsn, db := open(t, "sqlite:"+filepath.Join(t.TempDir(), "a.db"))
	db.MustExec(`CREATE TABLE log (id INTEGER PRIMARY KEY, action, meta);
		INSERT INTO log (action) WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100) SELECT 'old' FROM n;
		INSERT INTO log VALUES (151, 'old', NULL)`)
	f := follow(t, dsn, columns{history.FieldID: "id", history.FieldAction: "action", history.FieldMetadata: "meta", history.FieldKeyID: "metadata.key"})
	db.MustExec("INSERT INTO log VALUES (101, 'new', NULL); UPDATE log SET action = 'older' WHERE id = 99")
	wantRead(t, f, true, "new")
	db.MustExec(`UPDATE log SET meta = '{"key": 1}' WHERE id = 101`)
	if fields := wantRead(t, f, true, "changed").Changes[0].Fields; len(fields) != 1 {
		t.Errorf("filling in the metadata changed %v", fields)
	}
}

func TestAnIDIsFreeOnlyOnceItWasSeenGone(t *testing.T) {
	dsn, db := open(t, "sqlite:"+filepath.Join(t.TempDir(), "a.db"))
	db.MustExec("CREATE TABLE log (id INTEGER PRIMARY KEY, at, action); INSERT INTO log VALUES (1, 1700000000, 'old')")
	f := follow(t, dsn, columns{history.FieldID: "id", history.FieldTime: "at", history.FieldAction: "action"})
	db.MustExec("UPDATE log SET at = unixepoch()")
	wantRead(t, f, true, "")
	db.MustExec("DELETE FROM log")
	wantRead(t, f, true, "")
	db.MustExec("INSERT INTO log VALUES (1, unixepoch(), 'new')")
	wantRead(t, f, true, "new")
}

func TestRowsBelowTheCursorDateFromTheLastCompleteRead(t *testing.T) {
	dsn, db := open(t, "sqlite:"+filepath.Join(t.TempDir(), "a.db"))
	db.MustExec("CREATE TABLE log (id INTEGER PRIMARY KEY, action); INSERT INTO log VALUES (1, 'old'), (50, 'old')")
	f := follow(t, dsn, columns{history.FieldID: "id", history.FieldAction: "action"})
	complete := wantRead(t, f, true, "")
	db.MustExec("INSERT INTO log VALUES (2, 'a'), (3, 'b')")
	wantRead(t, f, false, "")
	for _, row := range wantRead(t, f, true, "a b").Rows {
		if !row.Absent.Equal(complete.Start) {
			t.Errorf("row %s is said to have been absent at %s, want %s", row.ID, row.Absent, complete.Start)
		}
	}
}

func TestPostgresInAZoneWithSummerTime(t *testing.T) {
	dsn, db := open(t, testkit.Env(t, "MCPVERIFY_TEST_POSTGRES")+"?timezone=Europe/Berlin")
	t.Cleanup(func() { db.MustExec("DROP TABLE log") })
	db.MustExec("CREATE TABLE log (at timestamptz, action text)")
	for _, season := range []string{"2020-07-01", "2020-01-01"} {
		db.MustExec("TRUNCATE log; INSERT INTO log SELECT '" + season + "', 'old' FROM generate_series(1, 100)")
		f := follow(t, dsn, columns{history.FieldTime: "at", history.FieldAction: "action"})
		db.MustExec("INSERT INTO log VALUES (now(), 'new'), (now() - interval '30 minutes', 'before the run')")
		wantRead(t, f, true, "new")
	}
}

func TestMySQL(t *testing.T) {
	schema := testkit.Write(t, t.TempDir(), "schema.sql", "\ufeffCREATE TABLE log (id BIGINT AUTO_INCREMENT PRIMARY KEY, action TEXT, meta JSON, local DATETIME(3), stamp TIMESTAMP(3), uuid BINARY(2), good BIT(1));\r\n")
	if _, err := containers.StartMySQL(t.Context(), "", schema+".missing"); err == nil {
		t.Error("a missing SQL file was accepted")
	}
	dsn, db := open(t, containers.MySQLForTest(t, schema).DSN)
	plain := columns{history.FieldID: "id", history.FieldAction: "action"}

	t.Run("rows commit out of id order", func(t *testing.T) {
		db.MustExec("INSERT INTO log (action) VALUES " + strings.Repeat("('old'), ", 99) + "('old')")
		f, slow := follow(t, dsn, plain), db.MustBegin()
		slow.MustExec("INSERT INTO log (action) VALUES ('first')")
		db.MustExec("INSERT INTO log (action) VALUES ('second')")
		wantRead(t, f, false, "second")
		testkit.Must(t, slow.Commit())
		wantRead(t, f, true, "first")
	})
	t.Run("a dropped connection", func(t *testing.T) {
		f := follow(t, dsn, plain)
		var id int
		testkit.Must(t, f.db.Get(&id, "SELECT CONNECTION_ID()"))
		db.MustExec(fmt.Sprint("KILL ", id))
		db.MustExec("INSERT INTO log (action) VALUES ('after')")
		wantRead(t, f, false, "after")
	})
	t.Run("a server that limits results", func(t *testing.T) {
		db.MustExec("SET GLOBAL sql_select_limit = 1")
		f := follow(t, dsn, plain)
		db.MustExec("INSERT INTO log (action) VALUES ('a'), ('b')")
		wantRead(t, f, true, "a b")
	})
	t.Run("a server in another zone, without autocommit", func(t *testing.T) {
		db.MustExec("SET GLOBAL time_zone = '+08:00', GLOBAL autocommit = 0")
		for _, column := range []string{"local", "stamp"} {
			f := follow(t, dsn, columns{
				history.FieldID: "id", history.FieldAction: "action", history.FieldTime: column, history.FieldOutcome: "good", history.FieldUserID: "uuid",
				history.FieldKeyID: "JSON_EXTRACT(meta, '$.key')", history.FieldEmail: "metadata.who.email", history.FieldMetadata: "meta",
			})
			db.MustExec(`INSERT INTO log VALUES (NULL, '资产', '{"key": "k1", "who": {"email": null}}', UTC_TIMESTAMP(3) + INTERVAL 8 HOUR, NOW(3), x'fffe', 1)`)
			row := wantRead(t, f, false, "资产").Rows[0]
			if time.Since(row.Time).Abs() > 10*time.Minute || row.KeyID != "k1" || row.Email != "" || row.UserID != "fffe" || row.Outcome != history.RowSuccess {
				t.Errorf("by %s the row is %+v", column, row)
			}
		}
	})
}

func TestALostConnectionIsRetriedAndAMistakeIsNot(t *testing.T) {
	for failure, want := range map[error]int{mysql.ErrInvalidConn: 3, &mysql.MySQLError{Number: 1054}: 1} {
		attempts := 0
		err := whileConnectionFails(t.Context(), func() error {
			if attempts++; attempts < 3 {
				return failure
			}
			return nil
		})
		if attempts != want || (err == nil) != (want == 3) {
			t.Errorf("%v: %d attempts, %v", failure, attempts, err)
		}
	}
}

func FuzzParseTime(f *testing.F) {
	for _, text := range []string{"2026-01-02 03:04:05.678+08", "1767323045", "2026-01-02T03:04:05Z", "2026-01-02T03:04:05.951+0800", "0000-00-00 00:00:00", "NaN"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		at, ok := parseTime(text, time.UTC)
		if _, err := at.MarshalJSON(); err != nil || !ok && !at.IsZero() {
			t.Errorf("%q gives %v, which a history cannot hold", text, at)
		}
	})
}

func TestAFileThatIsReplacedIsOpenedAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.db")
	dsn, db := open(t, "sqlite:"+path)
	db.MustExec("CREATE TABLE log (id INTEGER PRIMARY KEY, action)")
	f := follow(t, dsn, columns{history.FieldID: "id", history.FieldAction: "action"})
	wantRead(t, f, true, "")
	testkit.Must(t, os.Rename(testkit.Write(t, "", path+".copy", testkit.Read(t, path)), path))
	_, db = open(t, "sqlite:"+path)
	db.MustExec("INSERT INTO log VALUES (1, 'after')")
	wantRead(t, f, false, "after")
}

func FuzzRow(f *testing.F) {
	f.Add([]byte(`"{\"a\":{\"b\":7}}"`), []byte("\x00\xff"), "BINARY")
	f.Add([]byte(strings.Repeat("[", 1000)), []byte(`"7"`), "JSON")
	f.Fuzz(func(t *testing.T, metadata, id []byte, kind string) {
		table := &Table{selected: []history.Field{history.FieldMetadata, history.FieldUserID}, types: []string{"TEXT", kind}, derived: []history.Field{history.FieldKeyID}}
		table.Columns, table.session, table.DSN = columns{history.FieldKeyID: "metadata.a.b"}, time.UTC, &sqldsn.DSN{}
		var first, second history.Row
		table.decode([]sql.RawBytes{metadata, id}, &first)
		table.decode([]sql.RawBytes{metadata, id}, &second)
		if !reflect.DeepEqual(first, second) {
			t.Errorf("one row was read as %+v and as %+v", first, second)
		}
	})
}

func TestAFrozenDatabaseIsNoted(t *testing.T) {
	t.Parallel()
	dsn, db := open(t, "sqlite:"+filepath.Join(t.TempDir(), "audit.db"))
	db.MustExec("CREATE TABLE log (id INTEGER PRIMARY KEY, action)")
	f := follow(t, dsn, columns{history.FieldID: "id", history.FieldAction: "action"})
	wantRead(t, f, true, "")
	db.SetMaxOpenConns(1)
	db.MustExec("BEGIN EXCLUSIVE")
	time.AfterFunc(2*time.Second, func() { db.MustExec("COMMIT") })
	if gaps := wantRead(t, f, true, "").Gaps; len(gaps) != 1 || !strings.Contains(gaps[0].Why.String(), "did not answer for") {
		t.Errorf("the gaps are %v", gaps)
	}
}

func TestABlockOfIDsFarBelowTheHighest(t *testing.T) {
	dsn, db := open(t, "sqlite:"+filepath.Join(t.TempDir(), "a.db"))
	db.MustExec(`CREATE TABLE log (id INTEGER PRIMARY KEY, action);
		INSERT INTO log WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT i, 'old' FROM n UNION ALL SELECT 30000 + i, 'old' FROM n`)
	f := follow(t, dsn, columns{history.FieldID: "id", history.FieldAction: "action"})
	db.MustExec("INSERT INTO log VALUES (501, 'low'), (30501, 'high')")
	wantRead(t, f, false, "low high")
	wantRead(t, f, true, "")
}

func TestTimesAsLoggersWriteThem(t *testing.T) {
	for _, text := range []string{"2026-12-29 18:00:00.000 +08:00", "2026-12-29 18:00:00 +0800", "2026-12-29T10:00:00.000Z[UTC]", "2026-12-29T18:00:00+08:00[Asia/Shanghai]", "2026-12-29 10:00:00,000", "Tue, 29 Dec 2026 10:00:00 GMT"} {
		if at, _ := parseTime(text, time.UTC); !at.Equal(time.Date(2026, 12, 29, 10, 0, 0, 0, time.UTC)) {
			t.Errorf("%s was read as %s", text, at)
		}
	}
}

func TestTheZoneOfAMySQLDSN(t *testing.T) {
	for text, want := range map[string]string{"u@tcp(db)/app?loc=Asia%2FShanghai": "Asia/Shanghai", "u@tcp(db)/app": "the session's"} {
		dsn, err := sqldsn.Parse(text, ".")
		testkit.Must(t, err)
		table := &Table{Config: Config{DSN: dsn}, session: time.FixedZone("the session's", 0)}
		if got := table.zoneOf("DATETIME").String(); got != want {
			t.Errorf("%s: times are read in %s", text, got)
		}
	}
}

func TestPostgresSettingsThatChangeWhatAReaderSees(t *testing.T) {
	address := testkit.Env(t, "MCPVERIFY_TEST_POSTGRES")
	_, db := open(t, address)
	t.Cleanup(func() { db.MustExec("DROP TABLE log; DROP ROLE reader") })
	db.MustExec(`CREATE TABLE log (at timestamptz, action text); CREATE ROLE reader LOGIN; GRANT SELECT ON log TO reader;
		ALTER ROLE reader SET DateStyle = 'German'; ALTER TABLE log ENABLE ROW LEVEL SECURITY`)
	dsn, _ := open(t, strings.Replace(address, "//test@", "//reader@", 1))
	mapped := columns{history.FieldTime: "at", history.FieldAction: "action"}
	if _, err := Connect(t.Context(), Config{DSN: dsn, From: "log", Columns: mapped, Now: time.Now}); err == nil || !strings.Contains(err.Error(), "row-level security") {
		t.Errorf("a table that shows no row: %v", err)
	}
	db.MustExec("CREATE POLICY audits ON log FOR SELECT TO reader USING (true)")
	f := follow(t, dsn, mapped)
	db.MustExec("INSERT INTO log VALUES (now(), 'new')")
	if row := wantRead(t, f, true, "new").Rows[0]; time.Since(row.Time).Abs() > time.Hour {
		t.Errorf("its time is %s %q", row.Time, row.BadTime)
	}
}

func TestOurOwnQueriesInADatabasesLogAreNoRows(t *testing.T) {
	dsn, db := open(t, "sqlite:"+filepath.Join(t.TempDir(), "a.db"))
	db.MustExec("CREATE TABLE log (id INTEGER PRIMARY KEY, action)")
	f := follow(t, dsn, columns{history.FieldID: "id", history.FieldAction: "action"})
	db.MustExec("INSERT INTO log (action) VALUES (?), ('theirs')", f.selectRows(""))
	wantRead(t, f, true, "theirs")
}
