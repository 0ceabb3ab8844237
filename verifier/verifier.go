// Package verifier runs MCP suites, reconciles their calls with an audit table,
// and keeps the evidence. It is what the mcpverify command does, as a library.
package verifier

import (
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/verifier/internal/evidence/lockfile"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A Suite is a suite file without mistakes, with its lock file if it has one.
type Suite struct {
	spec *suite.Suite
	lock lockfile.Lock
}

// Load reads and checks a suite, and starts nothing. Its error lists every
// mistake, each with its place. Env adds to the process's environment as
// ${env.…} sees it, and may be nil.
func Load(path string, env map[string]string) (*Suite, error) {
	spec, err := suite.Read(path, environment(env))
	if err != nil {
		return nil, err
	}
	lock, err := lockfile.Read(lockfile.Path(path))
	if err != nil {
		return nil, err
	}
	return &Suite{spec, lock}, nil
}

func environment(extra map[string]string) map[string]string {
	env := proc.Environment()
	maps.Copy(env, extra)
	return env
}

// Name returns the suite's name.
func (s *Suite) Name() string { return s.spec.Name }

// Scenarios returns the names of its scenarios.
func (s *Suite) Scenarios() []string {
	names := make([]string, len(s.spec.Scenarios))
	for i, scenario := range s.spec.Scenarios {
		names[i] = scenario.Name
	}
	return names
}

// Variables returns the names of the environment variables that it reads.
func (s *Suite) Variables() []string { return slices.Sorted(slices.Values(s.spec.EnvUsed)) }

// Schema returns the JSON Schema of suite files.
func Schema() ([]byte, error) { return suite.Schema() }

// Version returns the version of this module, as the Go toolchain recorded it.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == "github.com/mcpverify/mcpverify" && strings.HasPrefix(module.Version, "v") {
				return module.Version
			}
		}
	}
	return "devel"
}
