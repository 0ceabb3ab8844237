package setup

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

// This file says which field of a trail is which. What the experiment shows comes first, and a name counts only where it is plain.

var (
	whoName       = regexp.MustCompile(`(?i)actor|user([^_-]|_?id|_?name|$)|owner|principal|subject|caller|operator|(^|\x00)(sub|uid|who)$|agent_?id|key_?id|token_?id|mail`)
	personName    = regexp.MustCompile(`(?i)(^|[\x00._])((actor_?)?user|actor|principal|owner|subject|caller|operator|sub|uid|who)([\x00._]?id)?$`)
	personIDName  = regexp.MustCompile(`(?i)(user|actor)[\x00._]?id$`)
	emailName     = regexp.MustCompile(`(?i)e?mail$`)
	keyIDName     = regexp.MustCompile(`(?i)(key|token|credential|agent)[\x00._-]?(id|ref|uuid)$`)
	anyIDName     = regexp.MustCompile(`(?i)(id|ref|prefix|fingerprint)$`)
	passingName   = regexp.MustCompile(`(?i)sess|conn|trace|span|req|correl|process|[\x00_]pid|thread|host|instance|tenant|org|team`)
	actorTypeName = regexp.MustCompile(`(?i)(actor|who|user|caller|principal|subject|initiator|operator)[\x00._]?(type|kind)$`)
	objectName    = regexp.MustCompile(`(?i)(resource|object|target|entity|item)[\x00._]?(id|key|uuid)?$`)

	personWord = regexp.MustCompile(`(?i)^(user|human|person|member|admin|agent|)$`)
)

// A mapper has the records of the trials that worked and that failed.
type mapper struct {
	*survey
	*finding
	good, bad []call
	// paths are those of the good records, the shallow ones first. Taken has the field that each is.
	paths []string
	taken map[history.Field]string
	// alias stands before the table's columns, if it is joined to another.
	alias  string
	doubts []doubt
}

// field writes a path as the suite has it.
func (m *mapper) field(path string) string {
	if strings.Contains(path, separator) {
		return m.expression(m.table, path)
	}
	return m.alias + m.expression(m.table, path)
}

// first returns the first path that is still free and meets the condition, or "".
func (m *mapper) first(meets func(path string) bool) string {
	for _, path := range m.paths {
		if !slices.Contains(slices.Collect(maps.Values(m.taken)), path) && !strings.HasPrefix(m.good[0].record[path], "{") && meets(path) {
			return path
		}
	}
	return ""
}

// mostly reports whether that holds for most records of successes.
func (m *mapper) mostly(holds func(call) bool) bool {
	return 2*len(slices.DeleteFunc(slices.Clone(m.good), func(c call) bool { return !holds(c) })) > len(m.good)
}

// constant returns the value that every success has at the path, or "".
func (m *mapper) constant(path string) string {
	value := m.good[0].record[path]
	if slices.ContainsFunc(m.good, func(c call) bool { return c.record[path] != value }) {
		return ""
	}
	return value
}

// byName finds a field by its usual names alone.
func (m *mapper) byName(field history.Field, fits func(value string) bool) string {
	names, paths := []string{}, map[string]string{}
	for _, path := range m.paths {
		name := strings.NewReplacer("json"+separator, "", "attributes"+separator, "", separator, "_", ".", "_", "@", "").Replace(path)
		if paths[name] == "" && name != "json" && fits(m.good[0].record[path]) && (m.table == "" || !strings.Contains(path, separator)) {
			names, paths[name] = append(names, name), path
		}
	}
	return paths[pickLoosely(names, field)]
}

func (s *survey) mapFields(f *finding, trials []trial) {
	m := &mapper{survey: s, finding: f, good: f.successes(trials), bad: f.calls(trials, true), taken: map[history.Field]string{history.FieldMarker: f.marker}}
	f.mapper, m.paths = m, slices.Clone(s.tables[f.table])
	for _, c := range m.good {
		m.paths = slices.AppendSeq(m.paths, maps.Keys(c.record))
	}
	slices.SortFunc(m.paths, shallowFirst)
	m.paths = slices.Compact(m.paths)

	isPlain := func(value string) bool { return value != "" && !strings.HasPrefix(value, "{") }
	m.taken[history.FieldID], m.taken[history.FieldResource] = cmp.Or(m.idColumn, m.byName(history.FieldID, isPlain)), m.byName(history.FieldResource, isPlain)
	if id := m.taken[history.FieldID]; slices.ContainsFunc(m.openings, func(opening call) bool {
		return slices.ContainsFunc(m.good, func(c call) bool { return c.record[id] == opening.record[id] })
	}) && m.table == "" {
		m.taken[history.FieldID] = "" // it is the call's id, and not the record's
	}
	m.taken[history.FieldMetadata] = cmp.Or(m.byName(history.FieldMetadata, func(value string) bool { return strings.HasPrefix(value, "{") }),
		m.first(func(path string) bool { return path == "metadata" }))
	if m.good[0].record[m.taken[history.FieldMetadata]] == "{}" && strings.Contains(m.taken[history.FieldMetadata], separator) {
		m.taken[history.FieldMetadata] = "" // it is some inner thing's
	}
	m.findTime()
	m.findOwner()
	m.findKeyID()
	m.findActorType()
	m.findAction()
	m.findObject()
	m.findObjectsType()
	m.findChain()
	m.findAddress()
	condition := m.findOutcome()
	if m.writeColumns(); strings.HasPrefix(s.columns[history.FieldOutcome], "metadata.") && (condition != "" || m.openings != nil) {
		s.columns[history.FieldOutcome] = m.field(m.taken[history.FieldOutcome])
	}
	if m.taken[history.FieldOutcome] != "" {
		s.columns[history.FieldOutcome] = m.exceptOpenings(s.columns[history.FieldOutcome] + condition)
	}
	m.findMetadata()
	for _, d := range m.doubts {
		switch {
		case d.field == history.FieldActorType:
			m.askWhetherItMarksAgents(d.candidates[0])
		case d.candidates == nil:
			m.askAboutLabel(d)
		default:
			m.askAboutOwner(d)
		}
	}
}

// findTime takes an offset from UTC for granted only if it is the database's or this machine's. Any other may be the very fault.
func (m *mapper) findTime() {
	ahead := func(c call, path string) time.Duration {
		var row history.Row
		audit.Set(&row, history.FieldTime, c.record[path], time.UTC)
		return row.Time.Sub(c.at)
	}
	// Under any name, it is a time that goes with the call's, apart from a zone.
	path := cmp.Or(m.byName(history.FieldTime, audit.IsTime), m.first(func(path string) bool {
		return m.constant(path) == "" && m.mostly(func(c call) bool {
			d := ahead(c, path)
			return audit.IsTime(c.record[path]) && d.Abs() <= 15*time.Hour && (d-d.Round(15*time.Minute)).Abs() < 2*time.Second+m.settle
		})
	}))
	if path == "" {
		return
	}
	offset := ahead(m.good[0], path).Round(15 * time.Minute)
	zone := time.Now().In(time.FixedZone("", int(offset.Seconds()))).Format("-07:00")
	switch m.taken[history.FieldTime] = path; {
	case offset != 0 && m.usualZone != nil && zone == time.Now().In(m.usualZone).Format("-07:00"):
	case offset == 0 || zone == time.Now().Format("-07:00"):
		m.zone = zone
	case offset.Abs() <= 14*time.Hour:
		direction := "ahead of"
		if offset < 0 {
			direction = "behind"
		}
		m.raise(question{
			text: fmt.Sprintf("The rows' times are %g hours %s UTC. Does the trail keep local time?", offset.Abs().Hours(), direction),
			key:  "audit.timezone", entries: []string{quoted(zone)}, rule: history.WrongTime,
		})
	}
}

// findActorType asks about a word other than "agent", unless people's records show that the field is about something else.
func (m *mapper) findActorType() {
	path := cmp.Or(m.first(func(path string) bool { return m.table != "" && path == "actor_type" }),
		m.first(func(path string) bool { return actorTypeName.MatchString(path) && m.good[0].record[path] != "" }),
		m.first(func(path string) bool { return m.constant(path) == "agent" && kindName.MatchString(last(path)) }),
		// A backend's table may have a column for the channel. In a server's own log, every record may say mcp.
		m.first(func(path string) bool {
			return slices.Contains(m.tables[m.table], path) && strings.EqualFold(m.constant(path), "mcp")
		}))
	// Under any other name, "agent" may be a role that people have too.
	if other := m.first(func(path string) bool { return m.constant(path) == "agent" }); path == "" && other != "" {
		m.doubts = append(m.doubts, doubt{field: history.FieldActorType, candidates: []string{other}})
	}
	value := m.good[0].record[path]
	switch m.taken[history.FieldActorType] = path; {
	case path == "" || value == "" || value == "agent":
	case !personWord.MatchString(value) && m.isPeoplesToo(path, value):
		m.taken[history.FieldActorType] = ""
	default:
		m.raise(question{
			text: fmt.Sprintf("The calls' rows have the actor type %q. Does that mark an agent, so that no person's own row has it?", value),
			key:  "audit.actor_type", entries: []string{literal(value)}, rule: history.WrongActorType,
		})
	}
}

func (m *mapper) askWhetherItMarksAgents(path string) {
	m.raise(question{
		text: fmt.Sprintf(`The calls' rows have "agent" in %s. Does that mark an agent, so that no person's own row has it?`, dotted(path)),
		key:  "audit.columns.actor_type", entries: []string{literal(m.column(history.FieldActorType, path))}, rule: history.WrongActorType,
	})
}

var classOfUser = regexp.MustCompile(`[\\.:]User$`)

// isPeoplesToo reports whether an actor type is the class of all users, or is in records with no key too, where ours have one.
func (m *mapper) isPeoplesToo(path, value string) bool {
	key := m.taken[history.FieldKeyID]
	return classOfUser.MatchString(value) ||
		!agentLike.MatchString(value) && key != "" && slices.ContainsFunc(m.others, func(r record) bool { return r[path] == value && r[key] == "" })
}

// findKeyID looks for what is the same in all of this key's records, and in nobody else's.
func (m *mapper) findKeyID() {
	isOurs := func(path string) bool {
		value := m.constant(path)
		return value != "" && m.secrets.Mask(value) == value && !slices.ContainsFunc(m.others, func(r record) bool { return r[path] == value })
	}
	// Only a field that tells two agents of our owner apart is known to be a key's without its name saying so.
	tellsApart := func(path string) bool {
		owner := cmp.Or(m.taken[history.FieldUserID], m.taken[history.FieldEmail])
		return slices.ContainsFunc(m.others, func(r record) bool { return owner != "" && r[owner] == m.constant(owner) && r[path] != "" })
	}
	path := cmp.Or(m.first(func(path string) bool { return keyIDName.MatchString(path) && isOurs(path) }),
		m.first(func(path string) bool {
			return anyIDName.MatchString(path) && !passingName.MatchString(path) && !objectName.MatchString(path) && isOurs(path) && tellsApart(path)
		}))
	if shared := m.constant(path); shared != "" && m.ofSecond(path) == shared {
		m.askAboutSharedKeyID(path, shared)
		return
	}
	m.taken[history.FieldKeyID], m.keyIDPath, m.keyID, m.secondKeyID = path, path, m.constant(path), m.ofSecond(path)
}

// findKeyIDByValue looks for a field of any name that holds an issued key's id in that key's records, and one other value in all of the first key's.
func (m *mapper) findKeyIDByValue(records []record, id string) bool {
	var before string
	path := m.first(func(path string) bool {
		first := m.constant(path)
		return first != "" && m.secrets.Mask(first) == first && slices.ContainsFunc(records, func(r record) bool {
			before = labelBefore(r[path], id)
			return r[path] == before+id && r[path] != first && strings.HasPrefix(first, before)
		})
	})
	if path != "" {
		m.keyID, m.secondKeyID = strings.TrimPrefix(m.constant(path), before), strings.TrimPrefix(m.ofSecond(path), before)
		m.survey.columns[history.FieldKeyID], m.keyIDPath = m.withoutLabel(history.FieldKeyID, path, before), path
	}
	return path != ""
}

// tellsToolsApart counts the values of a field that is the same in all records of a tool, and repeats nothing that a call gave. It is 0 for any other.
func (m *mapper) tellsToolsApart(path string) int {
	byTool, values := map[string]map[string]int{}, map[string]bool{}
	calls := map[string]map[*trial]bool{}
	for _, c := range m.good {
		if len(c.record[path]) > 100 || strings.ContainsAny(c.record[path], `{["`) {
			return 0 // it is content, such as the response
		}
		if byTool[c.tool] == nil {
			byTool[c.tool], calls[c.tool] = map[string]int{}, map[*trial]bool{}
		}
		byTool[c.tool][c.record[path]]++
		values[c.record[path]], calls[c.tool][c.trial] = true, true
	}
	for tool, counts := range byTool {
		for _, n := range counts {
			if n < len(calls[tool]) {
				return 0
			}
		}
	}
	if slices.ContainsFunc(m.bad, func(c call) bool { return len(c.object) > 2 && strings.Contains(c.record[path], c.object) }) {
		return 0
	}
	delete(values, "")
	return len(values)
}

// mostDistinctive returns the free field that best tells the tools apart, of those that meet a condition. It may be "".
func (m *mapper) mostDistinctive(meets func(path string) bool) (best string) {
	most := 1
	m.first(func(path string) bool {
		if n := m.tellsToolsApart(path); n > most && meets(path) {
			best, most = path, n
		}
		return false
	})
	return best
}

var resourceName = regexp.MustCompile(`(?i)(^|\x00)(resource|collection|entity|table|model)([_.]?(type|kind|name))?$`)

func (m *mapper) findAction() {
	isAlwaysThere := func(path string) bool {
		return !slices.ContainsFunc(m.good, func(c call) bool { return c.record[path] == "" })
	}
	named := m.byName(history.FieldAction, func(value string) bool { return value != "" && !strings.HasPrefix(value, "{") })
	// The trail's own word for what was done comes first. A field with the tool's name would be right even where that word is wrong.
	ofTool := m.first(func(path string) bool {
		return m.mostly(func(c call) bool { return namesTool(c.tool)(c.record[path]) })
	})
	m.taken[history.FieldAction] = cmp.Or(
		m.first(func(path string) bool { return path == named && isAlwaysThere(path) && m.tellsToolsApart(path) > 1 }),
		m.columnAsTellingAs(ofTool),
		ofTool,
		named,
		m.mostDistinctive(isAlwaysThere))
	if m.taken[history.FieldResource] == "" {
		m.taken[history.FieldResource] = m.mostDistinctive(resourceName.MatchString)
	}
}

// columnAsTellingAs returns the one column of a table that tells as many tools apart as a field within its JSON does. It may be "".
func (m *mapper) columnAsTellingAs(field string) string {
	tools := m.tellsToolsApart(field)
	isAsTelling := func(path string) bool {
		return slices.Contains(m.tables[m.table], path) && m.tellsToolsApart(path) == tools
	}
	column := m.first(isAsTelling)
	if m.table == "" || !strings.Contains(field, separator) || tools < 2 || m.first(func(path string) bool { return path != column && isAsTelling(path) }) != "" {
		return ""
	}
	return column
}

var namedObject = regexp.MustCompile(`(?i)(resource|object|target|entity|item)\w*\x00(id|name|key|uuid)$`)

// findObject looks for the id that a call named: in a field that is named so or, failing that, in a column that has held such ids.
// One short id may be there by chance, as 1 may be a user's. So it takes two, or a long one.
func (m *mapper) findObject() {
	held := map[string][]string{}
	for _, c := range slices.Concat(m.bad, m.good) {
		for _, path := range slices.Sorted(maps.Keys(c.record)) {
			if c.object == "" || c.record[path] != c.object || slices.Contains(slices.Collect(maps.Values(m.taken)), path) {
				continue
			}
			if len(c.object) > 2 && (objectName.MatchString(path) || namedObject.MatchString(path)) {
				m.taken[history.FieldResourceID] = path
				return
			}
			if !slices.Contains(held[path], c.object) {
				held[path] = append(held[path], c.object)
			}
		}
	}
	m.taken[history.FieldResourceID] = m.first(func(path string) bool {
		return (len(held[path]) > 1 || len(held[path]) == 1 && len(held[path][0]) >= 7) && !strings.Contains(path, separator)
	})
}

// findObjectsType takes auditable_type to go with auditable_id, as frameworks name the two halves of a reference.
func (m *mapper) findObjectsType() {
	stem, isID := strings.CutSuffix(strings.ToLower(m.taken[history.FieldResourceID]), "id")
	if isID && stem != "" && m.taken[history.FieldResource] == "" {
		m.taken[history.FieldResource] = m.first(func(path string) bool { return strings.EqualFold(path, stem+"type") })
	}
}

var addressName = regexp.MustCompile(`(?i)ip|addr|remote|client|source|peer`)

// findAddress looks for the caller's IP address, which may have a port or be in a list.
func (m *mapper) findAddress() {
	isAddress := func(path string) bool {
		return m.mostly(func(c call) bool {
			text, _, _ := strings.Cut(strings.Trim(c.record[path], `["]`), `"`)
			_, err := netip.ParseAddr(text)
			_, portErr := netip.ParseAddrPort(c.record[path])
			return err == nil || portErr == nil
		})
	}
	m.taken[history.FieldAddress] = cmp.Or(m.first(func(path string) bool { return addressName.MatchString(path) && isAddress(path) }),
		m.first(func(path string) bool { return isAddress(path) && !strings.Contains(strings.ToLower(path), "host") }))
}

// findChain looks for a field that repeats another of the record before.
func (m *mapper) findChain() {
	for _, own := range m.paths {
		hashes := map[string]bool{}
		for _, r := range m.records {
			hashes[r[own]] = len(r[own]) >= 16 && !audit.IsTime(r[own]) && r.says(own)
		}
		previous := m.first(func(path string) bool {
			links := slices.DeleteFunc(slices.Clone(m.records), func(r record) bool { return !hashes[r[path]] || r[path] == r[own] })
			return len(hashes) == len(m.records) && len(links) >= repeats && 10*len(links) >= 7*len(m.records) && !passingName.MatchString(own)
		})
		if previous != "" {
			m.taken[history.FieldHash], m.taken[history.FieldPreviousHash] = own, previous
			return
		}
	}
}

func (m *mapper) writeColumns() {
	s := m.survey
	s.layout = &layout{columns: map[history.Field]string{}}
	if m.table != "" {
		s.layout, _ = guessLayout(s.tables, m.table, s.DSN.Dialect) // it fails only without a table
	}
	joined := s.columns[history.FieldEmail] == "u.email" && m.taken[history.FieldEmail] == "" && m.taken[history.FieldUserID] == pickLoosely(s.tables[m.table], history.FieldUserID)
	if clear(s.columns); joined {
		m.alias, s.columns[history.FieldEmail] = "a.", "u.email"
	} else if m.table != "" {
		s.from = quote(s.DSN.Dialect, m.table)
	}
	for field, path := range m.taken {
		if path != "" {
			s.columns[field] = m.column(field, path)
		}
	}
	s.marker, s.measured = "", true
}

// column writes a path as the suite's columns have it.
func (m *mapper) column(field history.Field, path string) string {
	inner, inMetadata := strings.CutPrefix(path, m.taken[history.FieldMetadata]+separator)
	switch {
	case path == "":
		return ""
	case inMetadata && isPlainValue(inner) && field != history.FieldID && field != history.FieldTime && (m.table != "" || identifier.MatchString(inner)):
		return "metadata." + inner
	}
	return m.field(path)
}

var (
	identifying = regexp.MustCompile(`(?i)^(agent_?(id|name)|auth_?(method|type)|client_?(id|name)|(api_?)?key_?(id|name))$`)
	byKey       = regexp.MustCompile(`^(?i)[\w-]*(key|token|bearer|oauth)[\w-]*$`)
	// usualMetadata are the fields that a suite requires by default.
	usualMetadata = []string{"agent_id", "agent_name", "auth_method"}
)

// findMetadata requires the fields that say which agent it was. A trail that has two of the usual three should have all.
func (m *mapper) findMetadata() {
	prefix, usual := m.taken[history.FieldMetadata]+separator, 0
	m.metadata = []string{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(m.paths))) {
		if name, inside := strings.CutPrefix(path, prefix); inside && identifying.MatchString(name) && m.mostly(func(c call) bool { return c.record[path] != "" }) {
			m.metadata, usual = append(m.metadata, name), usual+truth.Count(slices.Contains(usualMetadata, name))
		}
	}
	if usual >= 2 {
		m.metadata = slices.Compact(slices.Sorted(slices.Values(append(m.metadata, usualMetadata...))))
	}
	switch method := m.constant(prefix + "auth_method"); {
	case byKey.MatchString(method):
		m.expect = append(m.expect, "row.metadata.auth_method == '"+method+"'")
	case method != "" && m.keyName != "":
		m.raise(question{
			text: fmt.Sprintf("The calls were made with a key, and their rows give the auth_method %q. Is that how a call with a key is meant to be logged?", method),
			key:  "audit.expect", entries: []string{quoted("row.metadata.auth_method == " + quoted(method))}, rule: history.WrongValue, unseen: true,
		})
	}
}
