package setup

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// A layout is a guess at where the audit rows are.
type layout struct {
	from    string
	columns map[history.Field]string
	// marker is a column that might carry a request id.
	marker string
	// others are the tables that came next.
	others []string
	// all are the table's columns.
	all []string
	// measured is set if the probes left records there.
	measured bool
}

var listColumns = map[sqldsn.Dialect]string{
	sqldsn.MySQL: "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = DATABASE() ORDER BY table_name, ordinal_position",
	sqldsn.Postgres: "SELECT CAST(table_name AS text), CAST(column_name AS text) FROM information_schema.columns " +
		"WHERE table_schema = ANY (current_schemas(false)) ORDER BY table_name, ordinal_position",
	sqldsn.SQLite: "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type IN ('table', 'view') ORDER BY t.name, c.cid",
}

func readSchema(ctx context.Context, db *sqlx.DB, dsn *sqldsn.DSN) (map[string][]string, error) {
	rows, err := db.QueryContext(ctx, listColumns[dsn.Dialect])
	if err != nil {
		return nil, fmt.Errorf("cannot read the schema of %s: %w; check --dsn and that the database is up", dsn.Address, err)
	}
	defer rows.Close()
	tables := map[string][]string{}
	for rows.Next() {
		var table, column string
		if err := rows.Scan(&table, &column); err != nil {
			return nil, err
		}
		tables[table] = append(tables[table], column)
	}
	return tables, rows.Err()
}

// usualNames lists, best first, what each field tends to be called, without case or underscores.
var usualNames = map[history.Field]string{
	history.FieldID:        "id uuid logid auditid eventid operid",
	history.FieldTime:      "createdat timestamp occurredat eventtime loggedat createtime createdtime createdon created time ts at date",
	history.FieldActorType: "actortype principaltype actorkind subjecttype usertype callertype",
	history.FieldUserID:    "actoruserid userid actorid ownerid principalid operatorid user actor createdby",
	history.FieldEmail:     "actoremail useremail owneremail email",
	history.FieldAction:    "action event eventtype eventname operation op verb tool toolname operurl",
	history.FieldResource:  "resourcetype resource collection entitytype targettype objecttype entity target",
	history.FieldMetadata:  "metadata meta details detail context extra properties attributes payload",
	history.FieldKeyID:     "keyid apikeyid tokenid credentialid agentid",
	history.FieldOutcome:   "success succeeded ok",
	history.FieldMarker:    "requestid correlationid traceid useragent",
}

func pick(columns []string, field history.Field) string {
	for name := range strings.FieldsSeq(usualNames[field]) {
		for _, column := range columns {
			if strings.ToLower(strings.ReplaceAll(column, "_", "")) == name {
				return column
			}
		}
	}
	return ""
}

// looseNames are tried where a table has none of the usual names for a field.
var looseNames = map[history.Field]*regexp.Regexp{
	history.FieldID:        regexp.MustCompile(`(?i)^(seq|sequence|serial|pk|(row|entry|record)_?(id|no))$`),
	history.FieldTime:      regexp.MustCompile(`(?i)_at$|time|date|stamp|when|happened|occurred`),
	history.FieldActorType: regexp.MustCompile(`(?i)(actor|who|user|caller|principal|subject|^source).*(type|kind)`),
	history.FieldUserID:    regexp.MustCompile(`(?i)(actor|who|user|caller|principal|subject|owner|person|member|account).*id$`),
	history.FieldEmail:     regexp.MustCompile(`(?i)mail`),
	history.FieldAction:    regexp.MustCompile(`(?i)action|operation`),
	history.FieldMetadata:  regexp.MustCompile(`(?i)meta|detail|json`),
	history.FieldKeyID:     regexp.MustCompile(`(?i)(key|token|credential).*(id|ref)$`),
	history.FieldMarker:    regexp.MustCompile(`(?i)trace|correlation|req.*id`),
}

func pickLoosely(columns []string, field history.Field) string {
	if column := pick(columns, field); column != "" || looseNames[field] == nil {
		return column
	}
	if i := slices.IndexFunc(columns, looseNames[field].MatchString); i >= 0 {
		return columns[i]
	}
	return ""
}

var (
	auditName = regexp.MustCompile(`(?i)audit|activity|activities|trail`)
	logName   = regexp.MustCompile(`(?i)log|event|history`)
	usersName = regexp.MustCompile(`(?i)(^|_)(user|account|member)s?$`)
	plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
)

// likeness scores a table; 0 means that it cannot be an audit table.
func likeness(table string, columns []string) (score int) {
	for field := range usualNames {
		if pick(columns, field) != "" {
			score++
		}
	}
	switch {
	case auditName.MatchString(table):
		return score + 5
	case pick(columns, history.FieldTime) == "":
		return 0
	case logName.MatchString(table):
		return score + 2
	case pick(columns, history.FieldAction) == "":
		return 0
	}
	return score
}

// rank returns the tables, the likeliest first.
func rank(tables map[string][]string) []string {
	ranked := slices.Sorted(maps.Keys(tables))
	slices.SortStableFunc(ranked, func(a, b string) int { return likeness(b, tables[b]) - likeness(a, tables[a]) })
	return ranked
}

func quote(dialect sqldsn.Dialect, name string) string {
	if plainName.MatchString(name) && !slices.Contains([]string{"user", "default", "key", "order", "group", "table", "when"}, name) {
		return name
	}
	return dialect.Quote(name)
}

// guessLayout goes by names. Without a table, it picks one.
func guessLayout(tables map[string][]string, table string, dialect sqldsn.Dialect) (*layout, error) {
	all := slices.Sorted(maps.Keys(tables))
	ranked := slices.DeleteFunc(rank(tables), func(t string) bool { return likeness(t, tables[t]) == 0 })
	if table != "" {
		ranked = []string{table}
	}
	if len(ranked) == 0 {
		return nil, fmt.Errorf("none of the %d tables that this account can see looks like an audit table; check the DSN's database and the account's grants, or let --probe find it", len(all))
	}
	quote := func(name string) string { return quote(dialect, name) }
	table = ranked[0]
	l := &layout{from: quote(table), columns: map[history.Field]string{}, others: ranked[1:min(len(ranked), 4)], all: tables[table]}
	users := slices.IndexFunc(all, func(t string) bool {
		return usersName.MatchString(t) && slices.Contains(tables[t], "id") && slices.Contains(tables[t], "email")
	})
	join, alias := pickLoosely(tables[table], history.FieldEmail) == "" && pickLoosely(tables[table], history.FieldUserID) != "" && users >= 0, ""
	if join {
		alias = "a."
	}
	for field := range usualNames {
		if column := pickLoosely(tables[table], field); column != "" {
			l.columns[field] = alias + quote(column)
		}
	}
	if join {
		l.from += fmt.Sprintf(" a LEFT JOIN %s u ON u.id = %s", quote(all[users]), l.columns[history.FieldUserID])
		l.columns[history.FieldEmail] = "u.email"
	}
	// Mapping it unproven would make every row look missing.
	l.marker = l.columns[history.FieldMarker]
	delete(l.columns, history.FieldMarker)
	return l, nil
}
