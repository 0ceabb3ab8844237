package setup

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/textfile"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
)

// This file chooses which of the caller's variables a stdio server gets. Leaving one out can change where the server logs or
// what it may write, with no error to show for it. So it gets all but the machine's own and the secrets of other programs.

var (
	// ambient matches the variables of a shell, a terminal, a desktop or a toolchain.
	ambient = regexp.MustCompile(`^(_.*|SHLVL|(OLD)?PWD|LANGUAGE|HOSTNAME|EDITOR|VISUAL|PAGER|LESS.*|MANPATH|INFOPATH|DISPLAY|WINDOWID|MAIL|CI|PS\d|HIST.*|LS_?COLORS|(COLOR|I)?TERM.*|TMUX.*|` +
		`GO[A-Z0-9]+|(LC|XDG|SSH|GPG|DBUS|GNOME|GTK|QT|WAYLAND|DESKTOP|SUDO|WSL|XPC|VSCODE|HOMEBREW|NVM|CONDA|GITHUB|RUNNER|CGO|MCPVERIFY|npm)_.*)$`)
	// isSwitch matches a value that turns something on or off. It is written into the suite, so that no machine is without it.
	isSwitch = regexp.MustCompile(`(?i)^(true|false|on|off|yes|no|0|1)$`)
)

// sortVariables finds those that the server gets, and those that it gets only if it cannot do without.
func (s *survey) sortVariables() {
	program, _ := proc.Command{Args: s.Command, Dir: s.Here}.Program() // if there is none, starting it will say so
	var code []byte
	for _, file := range append([]string{program}, s.Command[1:]...) {
		text, _ := os.ReadFile(textfile.Resolve(s.Here, file)) // most arguments are not files
		code = append(code, text...)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		value := s.Env[name]
		isOurs := s.isOnlyForUs(name)
		isNamed := len(name) > 3 && bytes.Contains(code, []byte(name)) && (!isOurs || len(code) < 1<<20) || !isOurs && s.isOfTheServer(name)
		switch {
		case !identifier.MatchString(name) || value == "" || proc.IsAlwaysPassed(name):
		case ambient.MatchString(name) && (!isNamed || !vocabulary.IsSecretVariable(name)),
			!isNamed && ((isOurs || vocabulary.IsSecretVariable(name)) && !isSwitch.MatchString(value) || name == "AUDIT_DSN"):
			s.dropped = append(s.dropped, name)
		case !isNamed && !isSwitch.MatchString(value):
			s.inherited = append(s.inherited, name)
			fallthrough
		default:
			s.variables = append(s.variables, name)
		}
	}
}

// isOnlyForUs reports whether a variable holds what init was given for itself, such as the token in --issue.
func (s *survey) isOnlyForUs(name string) bool {
	value := s.Env[name]
	reference, lines := `\$\{?`+regexp.QuoteMeta(name)+`\b`, s.Issue+"\n"+s.Revoke
	isCredential := vocabulary.IsLogin(name) && !strings.Contains(value, "://") || regexp.MustCompile(`(-u|--user|(?i:authorization:\s*\w*))\s*["']?\S*`+reference).MatchString(lines)
	return value == s.DSNText || value == s.Second.Key || isCredential && regexp.MustCompile(reference).MatchString(lines)
}

// isOfTheServer reports whether a variable is named after the server's program or the log, as OPENBAO_TOKEN is after openbao-mcp.
func (s *survey) isOfTheServer(name string) bool {
	prefix, _, _ := strings.Cut(name, "_")
	return strings.Contains(name, "AUDIT") || len(prefix) > 2 && slices.ContainsFunc(s.Command, func(word string) bool {
		return slices.Contains(strings.Split(variableName(filepath.Base(word)), "_"), prefix)
	})
}

// addNeeded gives the server those of the dropped variables that it cannot do without. It reports whether it then works.
func (s *survey) addNeeded(works func(names []string) bool) bool {
	needed := slices.Clone(s.dropped)
	if len(needed) == 0 || !works(slices.Concat(s.variables, needed)) {
		return false
	}
	// Halving finds a few among many in few starts of the server. Secrets are the likeliest, so all others are the first to go.
	if secrets := slices.DeleteFunc(slices.Clone(needed), ambient.MatchString); len(secrets) > 0 && len(secrets) < len(needed) && works(slices.Concat(s.variables, secrets)) {
		needed = secrets
	}
	for size := len(needed) / 2; size > 0; size /= 2 {
		for i := 0; i < len(needed); {
			if fewer := slices.Concat(needed[:i], needed[min(len(needed), i+size):]); len(fewer) > 0 && works(slices.Concat(s.variables, fewer)) {
				needed = fewer
			} else {
				i += size
			}
		}
	}
	s.variables = slices.Sorted(slices.Values(slices.Concat(s.variables, needed)))
	s.dropped = slices.DeleteFunc(s.dropped, func(name string) bool { return slices.Contains(needed, name) })
	return true
}
