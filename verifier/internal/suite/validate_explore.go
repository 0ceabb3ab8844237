package suite

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// manner checks the keys that say how a call is sent.
func (v *validator) manner(sc *scenarioState, s *Step) {
	if server := sc.Server; server != nil && !server.Remote() {
		v.refuse(&s.Source, "a server that is not reached over HTTP", "headers", "session")
		if server.Page.IsSet() {
			v.refuse(&s.Source, "a page", "meta", "cancel", "batch")
		}
	}
	if s.has("session") {
		v.identity(s.Session, s.entry("session").value)
	}
	if given := s.given("cancel", "outage"); given != nil {
		v.refuse(&s.Source, given[0], "outcome")
	}
	if meta := s.entry("meta").value; s.has("meta") && meta.Kind != yaml.MappingNode {
		v.add(meta, "meta is a mapping from names to values")
	}
	if s.Outage && (v.suite.Audit == nil || v.suite.Audit.Outage == nil) {
		v.add(s.entry("outage").key, "outage needs audit.outage")
	}
}

// Remote reports whether the server is reached over HTTP.
func (s *Server) Remote() bool { return s.URL.IsSet() || s.Client != nil && s.Client.Entry.URL != "" }

func (v *validator) explore(e *Explore) {
	for _, name := range e.As {
		v.identity(name, e.entry("as").value)
	}
	if len(e.As) == 0 {
		e.As = InFileOrder(v.suite.Identities)
	}
	e.Writes = slices.DeleteFunc(e.Writes, func(name string) bool { return name == "false" })
}
