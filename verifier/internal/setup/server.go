package setup

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
)

// variable returns an expression for a secret: the caller's variable that holds
// it or, if there is none, one that is left to be set. A short value, or the shell's own, is in a variable by chance, as 1 is in SHLVL.
func (s *survey) variable(value, fallback string) string {
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		byChance := !vocabulary.IsSecretVariable(name) && (len(value) < secret.MinLength || ambient.MatchString(name) || proc.IsAlwaysPassed(name))
		if s.Env[name] == value && identifier.MatchString(name) && !byChance {
			return "${env." + name + "}"
		}
	}
	name := fallback
	for n := 2; cmp.Or(s.needed[name], s.Env[name], value) != value; n++ {
		name = fmt.Sprint(fallback, "_", n)
	}
	s.secrets.Add(value)
	s.needed[name] = value
	return "${env." + name + "}"
}

var (
	identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	notInName  = regexp.MustCompile(`[^A-Z0-9]+`)
)

func variableName(text string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToUpper(text), "_"), "_")
}

// asKey makes the first secret that is met the identity's key.
func (s *survey) asKey(expression string) string {
	if s.key = cmp.Or(s.key, expression); s.key == expression {
		return "${identity.key}"
	}
	return expression
}

func (s *survey) writeServer(d *document) {
	d.line("server:")
	switch {
	case s.ClientConfig != "":
		d.line("  client: {config: %s, name: %s}", literal(s.fromSuite(s.ClientConfig)), literal(s.ClientName))
		if s.route != nil && !s.route.meta {
			d.line("  headers:")
			s.writeRoute(d, false)
		}
	case s.URL != "":
		s.writeURL(d)
	default:
		s.writeCommand(d)
	}
	s.writeSetting(d, "  ", "server.failed", "")
	s.writeSetting(d, "  ", "server.throttled", "")
}

func (s *survey) writeRoute(d *document, meta bool) {
	if r := s.route; r != nil && r.meta == meta {
		if meta {
			d.line("  meta:")
		}
		d.line("    %s: %s   # measured: this reaches the audit log", r.name, r.template)
	}
}

func (s *survey) writeURL(d *document) {
	if secret.MayHoldKey(s.URL) || s.secrets.Mask(s.URL) != s.URL {
		d.line("  url: %s", s.variable(s.URL, "MCP_URL"))
	} else {
		d.line("  url: %s", literal(s.URL))
	}
	if len(s.Headers) > 0 || s.route != nil && !s.route.meta {
		d.line("  headers:")
	}
	defer s.writeRoute(d, false)
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		value, scheme := s.Headers[name], ""
		if word, credential, ok := strings.Cut(value, " "); ok && strings.EqualFold(name, "Authorization") {
			scheme, value = word+" ", credential
		}
		// Any header may be a credential, so none is written out.
		expression := s.variable(value, "MCP_"+variableName(name))
		if name == s.keyName {
			expression = s.asKey(expression)
		}
		d.line("    %s: %s", literal(name), quoted(scheme+expression))
	}
}

func (s *survey) writeCommand(d *document) {
	d.line("  command: %s", s.command(s.Command, "MCP", s.keyName == ""))
	isOurs := func(name string) bool { return s.Stream.OTLP && strings.HasPrefix(name, "OTEL_") }
	inherited := slices.DeleteFunc(slices.Clone(s.inherited), func(name string) bool { return name == s.keyName || isOurs(name) || s.ownerFieldIn(name) != "" })
	names := slices.DeleteFunc(slices.Clone(s.variables), func(name string) bool { return isOurs(name) || slices.Contains(inherited, name) })
	if len(s.dropped) > 0 {
		d.line("  # It works without these variables of yours, and does not get them: %s", strings.Join(s.dropped, ", "))
	}
	if len(inherited) > 0 {
		d.line("  inherit: %s   # It gets these where they are set.", list(inherited))
	}
	if len(names) == 0 && !s.Stream.OTLP {
		d.line(`  # FILL IN: the server gets no variable that is not named here, such as {API_KEY: "${identity.key}"}.`)
		d.line("  env: {}")
		return
	}
	d.line("  env:   # Delete those that it does not read.")
	if s.Stream.OTLP {
		d.line("    OTEL_EXPORTER_OTLP_ENDPOINT: ${audit.url}")
		for _, name := range slices.Sorted(maps.Keys(otlpSettings)) {
			d.line("    %s: %s", name, quoted(otlpSettings[name]))
		}
	}
	for _, name := range names {
		expression := "${env." + name + "}"
		if name == s.keyName {
			expression = s.asKey(expression)
		} else if field := s.ownerFieldIn(name); field != "" {
			expression = "${identity.owner." + field + "}"
		} else if isSwitch.MatchString(s.Env[name]) {
			expression = quoted(s.Env[name])
		}
		d.line("    %s: %s", name, expression)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(s.Env[name], "http") }); i >= 0 {
		d.line("# If the server only passes calls on to %s, a tap there makes the count of rows exact.", names[i])
		d.line(`# Set that variable to ${tap.url}, add tap: {target: "${env.%s}"}, and rows: {"*": requests} under audit.`, names[i])
	}
}

// fromSuite rewrites the path of an existing file to start at the suite's folder.
func (s *survey) fromSuite(path string) string {
	full := filepath.Join(s.Here, path)
	if info, err := os.Stat(full); err != nil || info.IsDir() || filepath.IsAbs(path) || s.Here == s.Dir {
		return path
	}
	relative, err := filepath.Rel(s.Dir, full)
	if err != nil {
		return full
	}
	return "./" + filepath.ToSlash(relative)
}
