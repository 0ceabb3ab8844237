package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
)

// smallTable is how many rows can be read again and again without a burden.
const smallTable = 1000

// A Shape says how cheaply a table's new rows can be found.
type Shape struct {
	// Indexed has the columns that an index starts with, and Key those of the primary key.
	Indexed, Key []string
	IsSmall      bool
	// Row has the values of some row, by column.
	Row map[string]string
}

var indexedColumns = map[sqldsn.Dialect]string{
	sqldsn.MySQL: "SELECT column_name FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = ? AND seq_in_index = 1 AND column_name IS NOT NULL",
	sqldsn.Postgres: "SELECT CAST(a.attname AS text) FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0] " +
		"WHERE i.indrelid = to_regclass(quote_ident($1))",
	sqldsn.SQLite: "SELECT name FROM pragma_table_info(?1) WHERE pk = 1 UNION " +
		"SELECT c.name FROM pragma_index_list(?1) i, pragma_index_info(i.name) c WHERE c.seqno = 0 AND c.name IS NOT NULL",
}

var keyColumns = map[sqldsn.Dialect]string{
	sqldsn.MySQL: "SELECT column_name FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = ? AND index_name = 'PRIMARY'",
	sqldsn.Postgres: "SELECT CAST(a.attname AS text) FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = ANY (i.indkey) " +
		"WHERE i.indrelid = to_regclass(quote_ident($1)) AND i.indisprimary",
	sqldsn.SQLite: "SELECT name FROM pragma_table_info(?) WHERE pk > 0",
}

// ShapeOf looks at a table, and reads no more than a small one has.
func ShapeOf(ctx context.Context, db *sqlx.DB, dialect sqldsn.Dialect, table string) (Shape, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	shape, count, row := Shape{Row: map[string]string{}}, 0, map[string]any{}
	if err := db.GetContext(ctx, &count, fmt.Sprintf("SELECT COUNT(*) FROM (SELECT 1 AS one FROM %s LIMIT %d) few", dialect.Quote(table), smallTable+1)); err != nil {
		return shape, err
	}
	if shape.IsSmall = count <= smallTable; count > 0 {
		if err := db.QueryRowxContext(ctx, "SELECT * FROM "+dialect.Quote(table)+" LIMIT 1").MapScan(row); err != nil {
			return shape, err
		}
	}
	for column, value := range row {
		switch v := value.(type) {
		case []byte:
			shape.Row[column] = string(v)
		case time.Time:
			shape.Row[column] = v.Format(time.RFC3339)
		default:
			shape.Row[column] = fmt.Sprint(v)
		}
	}
	return shape, errors.Join(db.SelectContext(ctx, &shape.Indexed, indexedColumns[dialect], table), db.SelectContext(ctx, &shape.Key, keyColumns[dialect], table))
}

// HasOrder reports whether new rows can be found without reading many old ones: by an id that counts up, or by a time.
func (s Shape) HasOrder(id, time string) bool {
	_, notANumber := strconv.ParseInt(s.Row[id], 10, 64)
	return s.IsSmall || notANumber == nil && slices.Contains(s.Indexed, id) || slices.Contains(s.Indexed, time)
}
