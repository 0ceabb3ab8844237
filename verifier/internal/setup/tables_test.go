package setup

import (
	"path/filepath"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestOfTwoLikeTablesTheOneWithRowsIsTheTrail(t *testing.T) {
	for filled, want := range map[string]string{"audit_old": "audit_old", "audit_archive": "audit_archive", "events": "audit_archive"} {
		path := filepath.Join(t.TempDir(), "app.db")
		db := sqlx.MustOpen("sqlite", path)
		t.Cleanup(func() { _ = db.Close() })
		for _, table := range []string{"audit_archive", "audit_old", "events"} {
			db.MustExec("CREATE TABLE " + table + " (id INTEGER PRIMARY KEY, created_at, action)")
		}
		db.MustExec("INSERT INTO " + filled + " VALUES (1, '2027-01-01 00:00:00', 'login')")
		s := &survey{}
		var err error
		s.DSN, err = sqldsn.Parse("sqlite:"+path, "")
		testkit.Must(t, err)
		s.tables, err = readSchema(t.Context(), db, s.DSN)
		testkit.Must(t, err)
		if got := rank(s.withoutEmptyTwins(t.Context(), db))[0]; got != want {
			t.Errorf("with rows in %s, the trail is %s", filled, got)
		}
	}
}
