package action

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

const maxRows = 10_000

// sql runs a statement, and gives its rows as a list of mappings.
func (r *Runner) sql(ctx context.Context, spec *suite.SQL, scope *expr.Scope) (Result, error) {
	text, err := spec.DSN.Render(scope)
	filled, argsErr := spec.Args.Fill(scope)
	if err := errors.Join(err, argsErr); err != nil {
		return Result{}, err
	}
	args, isList := filled.([]any)
	if !isList && filled != nil {
		return Result{}, errors.New("the args of an sql action are a list")
	}
	for i, arg := range args {
		switch arg.(type) {
		case map[string]any, []any:
			args[i] = expr.JSON(arg)
		}
	}
	dsn, err := sqldsn.Parse(text, r.Dir)
	if err != nil {
		return Result{}, err
	}
	r.Secrets.Add(dsn.Password)
	data, err := query(ctx, dsn, spec.Query, args)
	if err != nil {
		return Result{}, fmt.Errorf("the statement failed on %s: %w", dsn.Address, err)
	}
	return Result{Data: data}, nil
}

func query(ctx context.Context, dsn *sqldsn.DSN, statement string, args []any) ([]any, error) {
	db, err := dsn.Open()
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := db.QueryxContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	data := []any{}
	for rows.Next() {
		row := map[string]any{}
		if err := rows.MapScan(row); err != nil {
			return nil, err
		}
		for _, column := range columns {
			switch name := column.Name(); v := row[name].(type) {
			case []byte:
				row[name] = sqldsn.Text(v, column.DatabaseTypeName())
			case time.Time:
				row[name] = v.Format(time.RFC3339Nano)
			}
		}
		if data = append(data, row); len(data) > maxRows {
			return nil, fmt.Errorf("it gives more than the limit of %d rows", maxRows)
		}
	}
	return data, rows.Err()
}
