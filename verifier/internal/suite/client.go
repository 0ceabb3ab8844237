package suite

import (
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/internal/suite/clientconfig"
)

// client reads the entry that a server names. What the suite overrides need
// not be resolvable in the file: that is how a key prompted for there is replaced.
func (v *validator) client(s *Server) {
	c := s.Client
	if c.Config == "" || c.Name == "" {
		v.notEmpty(&c.Source, "config", len(c.Config))
		v.notEmpty(&c.Source, "name", len(c.Name))
		return
	}
	overridden := slices.AppendSeq(slices.Collect(maps.Keys(s.Env)), maps.Keys(s.Headers))
	entry, err := clientconfig.Read(clientconfig.Query{File: c.Config, Dir: v.suite.Dir, Name: c.Name, Project: c.Project, Env: v.env, Overridden: overridden})
	if err != nil {
		v.add(c.entry("config").value, "%v", err)
		return
	}
	c.Entry = entry
	if entry.SSE {
		s.Transport = "sse"
	}
	if s.Remote() {
		v.refuse(&s.Source, "an entry with a url", "env", "inherit")
	} else {
		v.refuse(&s.Source, "an entry with a command", "headers")
	}
}
