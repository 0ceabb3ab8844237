// Package containers starts throwaway databases through testcontainers.
package containers

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/mysql"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/mcpverify/mcpverify/internal/textfile"
)

// ErrNoDocker is wrapped by the error of StartMySQL when no engine answers.
var ErrNoDocker = errors.New("no Docker engine answers")

// MySQL is a running container with one database. Its user is root.
type MySQL struct {
	// DSN is in the form of go-sql-driver/mysql.
	DSN                  string
	Host                 string
	Port                 int
	Name, User, Password string

	container testcontainers.Container
}

// StartMySQL starts the image, by default mysql:8.4, and loads the SQL files
// in order. The environment variable MCPVERIFY_MYSQL_IMAGE overrides the image.
func StartMySQL(ctx context.Context, image string, files ...string) (*MySQL, error) {
	image = cmp.Or(os.Getenv("MCPVERIFY_MYSQL_IMAGE"), image, "mysql:8.4")
	db := &MySQL{Name: "mcpverify", User: "root", Password: rand.Text()}
	options := []testcontainers.ContainerCustomizer{
		mysql.WithDatabase(db.Name), mysql.WithUsername(db.User), mysql.WithPassword(db.Password),
		// Where the container has no DNS, looking up each client takes ten seconds.
		testcontainers.WithCmdArgs("--skip-name-resolve"),
		testcontainers.WithLogger(log.New(io.Discard, "", 0)),
		testcontainers.WithWaitStrategyAndDeadline(3*time.Minute, wait.ForLog("port: 3306  MySQL Community Server").WithStartupTimeout(3*time.Minute)),
	}
	for i, file := range files {
		_, text, err := textfile.Read(file)
		if err != nil {
			return nil, err
		}
		// Left to itself, the image's client reads a script as Latin-1. DELIMITER must start its line.
		script := io.MultiReader(strings.NewReader("SET NAMES utf8mb4;\n"), bytes.NewReader(text))
		options = append(options, testcontainers.WithFiles(testcontainers.ContainerFile{
			Reader: script, ContainerFilePath: fmt.Sprintf("/docker-entrypoint-initdb.d/%04d.sql", i), FileMode: 0o644,
		}))
	}
	host, err := engineHost(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w (%w); start Docker or set DOCKER_HOST, or use a database of your own", ErrNoDocker, err)
	}
	if host == "localhost" || host == "127.0.0.1" {
		options = append(options, testcontainers.WithHostConfigModifier(publishOnLoopback))
	}
	if err := db.run(ctx, image, options); err != nil {
		if ctx.Err() != nil {
			return nil, errors.Join(fmt.Errorf("the start of %s was interrupted: %w", image, ctx.Err()), db.Stop())
		}
		return nil, errors.Join(fmt.Errorf("cannot start %s: %w%s", image, err, db.errors(ctx)), db.Stop())
	}
	return db, nil
}

func engineHost(ctx context.Context) (host string, err error) {
	defer func() {
		if p := recover(); p != nil { // how testcontainers says that it found no engine
			err = fmt.Errorf("%v", p)
		}
	}()
	provider, err := testcontainers.NewDockerProvider()
	if err != nil {
		return "", err
	}
	defer provider.Close()
	if err := provider.Health(ctx); err != nil {
		return "", err
	}
	return provider.DaemonHost(ctx)
}

func publishOnLoopback(config *container.HostConfig) {
	binding := []network.PortBinding{{HostIP: netip.AddrFrom4([4]byte{127, 0, 0, 1})}}
	config.PortBindings = network.PortMap{network.MustParsePort("3306/tcp"): binding, network.MustParsePort("33060/tcp"): binding}
}

func (db *MySQL) run(ctx context.Context, image string, options []testcontainers.ContainerCustomizer) error {
	// Cutting in while the engine creates the container would lose its id, so only the wait is cancelled.
	waiting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	options = append(options, testcontainers.WithAdditionalLifecycleHooks(testcontainers.ContainerLifecycleHooks{
		PostCreates: []testcontainers.ContainerHook{func(_ context.Context, c testcontainers.Container) error {
			db.container = c
			context.AfterFunc(ctx, cancel)
			return nil
		}},
	}))
	started, err := mysql.Run(waiting, image, options...)
	if started != nil {
		db.container = started.Container
	}
	if err != nil {
		return err
	}
	address, err := started.PortEndpoint(ctx, "3306/tcp", "")
	if err != nil {
		return err
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	db.Host, db.DSN = host, fmt.Sprintf("%s:%s@tcp(%s)/%s", db.User, db.Password, address, db.Name)
	db.Port, err = strconv.Atoi(port)
	return err
}

// errors returns the error lines of the container's log, which is where a bad SQL file shows.
func (db *MySQL) errors(ctx context.Context) (lines string) {
	if db.container == nil {
		return ""
	}
	logs, err := db.container.Logs(ctx)
	if err != nil {
		return ""
	}
	defer logs.Close()
	text, _ := io.ReadAll(logs) // part of a log is as good as all
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "ERROR") {
			lines += "; " + strings.TrimSpace(line)
		}
	}
	return lines
}

// Stop removes the container and its data.
func (db *MySQL) Stop() error {
	if err := testcontainers.TerminateContainer(db.container, testcontainers.StopTimeout(0)); err != nil {
		return fmt.Errorf("cannot remove the MySQL container: %w", err)
	}
	return nil
}

// MySQLForTest starts a MySQL with the SQL files loaded, and removes it when the
// test ends. Without Docker it skips the test or, if CI is set, fails it.
func MySQLForTest(t testing.TB, files ...string) *MySQL {
	t.Helper()
	db, err := StartMySQL(t.Context(), "", files...)
	if errors.Is(err, ErrNoDocker) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Stop(); err != nil {
			t.Error(err)
		}
	})
	return db
}
