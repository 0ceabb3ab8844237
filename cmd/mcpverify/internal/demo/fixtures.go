package demo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// writeClientConfig writes what a person would have in Claude Desktop's configuration.
func (s *System) writeClientConfig(variant Variant) error {
	type entry struct {
		Command string            `json:"command"`
		Args    []string          `json:"args"`
		Env     map[string]string `json:"env"`
	}
	base := s.Env["BASE_URL"]
	if variant.Name == brokenConfig {
		base += "/old"
	}
	text, err := json.Marshal(map[string]map[string]entry{"mcpServers": {"security-center": {
		s.Env["MCP_COMMAND"], strings.Fields(s.Env["MCP_ARGS"]),
		map[string]string{"SECURITY_CENTER_BASE_URL": base, "SECURITY_CENTER_API_KEY": "sc_put_your_key_here"},
	}}})
	if err != nil {
		return err
	}
	s.Env["CLIENT_CONFIG"] = filepath.Join(s.dir, "claude_desktop_config.json")
	return os.WriteFile(s.Env["CLIENT_CONFIG"], text, 0o600)
}

// makeRepository makes a git repository of two commits.
func (s *System) makeRepository(ctx context.Context, variant Variant) error {
	dir := filepath.Join(s.dir, "repository")
	s.Env["REPOSITORY"] = dir
	if err := os.Mkdir(dir, 0o700); err != nil || !haveGit() {
		return err
	}
	first := "SECURITY_CENTER_API_KEY=sc_put_your_key_here\n"
	if variant.Name == committedKey {
		first = "SECURITY_CENTER_API_KEY=sc_" + strings.ToLower(rand.Text()) + "\n"
	}
	for _, content := range []string{first, "SECURITY_CENTER_API_KEY=\n"} {
		if err := os.WriteFile(filepath.Join(dir, "settings.env"), []byte(content), 0o600); err != nil {
			return err
		}
		for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=demo", "-c", "user.email=demo@example.test", "commit", "-m", "Edit the settings"}} {
			cmd := exec.CommandContext(ctx, "git", args...)
			// The person's own configuration may sign commits or run hooks.
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("cannot make the demo's repository: %w: %s", err, out)
			}
		}
	}
	return nil
}

func haveGit() bool {
	_, err := exec.LookPath("git")
	return err == nil
}

// Runnable selects the scenarios that this machine can run, or is nil for all.
// The demo needs only Go, so without git it leaves the repository out.
func Runnable(names []string) *regexp.Regexp {
	if haveGit() {
		return nil
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "repository") })
	for i, name := range names {
		names[i] = regexp.QuoteMeta(name)
	}
	return regexp.MustCompile("^(" + strings.Join(names, "|") + ")$")
}
