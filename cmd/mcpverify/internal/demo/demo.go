// Package demo sets up the reference system, so that a shipped suite can run
// against it through the same API as any user's. The verifier is never told
// which switch is on.
package demo

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/securitycenter"
	"github.com/mcpverify/mcpverify/containers"
	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/scenarios"
)

// Config says which demo to set up.
type Config struct {
	// Suite and Fault may be empty.
	Suite, Fault string
	// DB is embedded, container or a DSN.
	DB string
}

// A System is a running reference system, with a suite that points at it.
type System struct {
	// Suite is the suite's path, and Env the variables that it reads.
	Suite string
	Env   map[string]string

	dir   string
	stops []func() error
}

// A UsageError is a mistake in the Config.
type UsageError struct{ error }

// Start sets everything up. It runs this program again with the command
// "reference", for the backend and for each MCP session.
func Start(ctx context.Context, config Config) (*System, error) {
	variant, suite, err := choose(config.Fault, config.Suite)
	if err == nil && config.DB != "embedded" && config.DB != "container" {
		if _, err = sqldsn.Parse(config.DB, "."); err != nil {
			err = fmt.Errorf("--db is embedded, container or a DSN, and this is %w", err)
		}
	}
	if err != nil {
		return nil, UsageError{err}
	}
	s := &System{}
	if err := s.start(ctx, variant, suite, config.DB); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

// Stop removes all that Start made.
func (s *System) Stop() (err error) {
	for _, stop := range slices.Backward(s.stops) {
		err = errors.Join(err, stop())
	}
	return err
}

func (s *System) start(ctx context.Context, variant Variant, suite, db string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "mcpverify-demo-"); err != nil {
		return err
	}
	s.stops = append(s.stops, func() error { return os.RemoveAll(s.dir) })
	if err := os.CopyFS(s.dir, scenarios.Files); err != nil {
		return err
	}
	folder := Phase4
	if suite == WebMCP || suite == Explore {
		folder = suite
	}
	s.Suite = filepath.Join(s.dir, folder, suite+".yaml")
	mode := "--switch=" + string(variant.Name)
	s.Env = map[string]string{
		"MCP_COMMAND": program, "MCP_ARGS": "reference mcp " + mode, "REFERENCE_ARGS": mode, "ADMIN_TOKEN": rand.Text(),
		// The reference backend commits a row before it answers, so it needs little time to settle.
		"AUDIT_SETTLE": "150ms", "AUDIT_TIMEZONE": "UTC", "AUDIT_OUTCOME": "metadata.success", "AUDIT_REFUSALS": "true",
		"KEY_GRACE": "0s", "ENVIRONMENT": "production", "MODEL_URL": "",
		"KEY_CONNECTIONS": "2", // the Phase 4 server is one backend's
	}
	maps.Copy(s.Env, variant.Settings)
	if err := s.installTables(ctx, db); err != nil || suite == Load || suite == Explore {
		return err // these suites start the backend themselves, so as to kill it
	}
	if err := s.startBackend(ctx, program, mode); err != nil || suite == WebMCP {
		return err
	}
	return errors.Join(s.writeClientConfig(variant), s.makeRepository(ctx, variant))
}

func (s *System) installTables(ctx context.Context, db string) error {
	prefix := ""
	switch db {
	case "embedded":
		db = "sqlite:" + filepath.Join(s.dir, "embedded.db")
	case "container":
		mysql, err := containers.StartMySQL(ctx, "")
		if err != nil {
			return err
		}
		db, s.stops = mysql.DSN, append(s.stops, mysql.Stop)
	default:
		// Somebody's database: tables of our own stand beside theirs, and are dropped at the end.
		prefix = "mcpverify_demo_" + strings.ToLower(rand.Text()[:8]) + "_"
	}
	store, err := securitycenter.OpenStore(db, prefix)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, store.Close)
	if err := store.Ping(ctx); err != nil {
		return fmt.Errorf("cannot reach the database: %w; check --db and that the database is up", err)
	}
	if prefix != "" {
		s.stops = append(s.stops, func() error { return store.Remove(context.WithoutCancel(ctx)) })
	}
	if err := store.Install(ctx); err != nil {
		return fmt.Errorf("cannot create the demo's tables: %w; the account must be able to create and drop tables", err)
	}
	s.Env["AUDIT_DSN"], s.Env["TABLE_PREFIX"], s.Env["AUDIT_TABLE"] = db, prefix, prefix+"audit_logs"
	return nil
}

// startBackend starts a backend that exits when its stdin closes, and so also if we are killed.
// Its process group is its own, since after Ctrl-C the verifier still needs it to revoke keys.
func (s *System) startBackend(ctx context.Context, program, mode string) error {
	env := proc.Environment() // a database's driver may need some of it
	env["DSN"], env["TABLE_PREFIX"], env["ADMIN_TOKEN"] = s.Env["AUDIT_DSN"], s.Env["TABLE_PREFIX"], s.Env["ADMIN_TOKEN"]
	backend, stdin, stdout, err := proc.StartPiped(ctx, proc.Command{
		Args: []string{program, "reference", "backend", "--listen=127.0.0.1:0", "--attached", mode},
		Env:  env,
	}, os.Stderr)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, func() error {
		defer backend.Stop(time.Second)
		return errors.Join(stdin.Close(), stdout.Close())
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	if s.Env["BASE_URL"] = strings.TrimSpace(url); err != nil {
		return errors.New("the reference backend did not start")
	}
	return nil
}
