package outcome

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// Others holds what the calls of a run show about each other. The zero value, and nil, know of none.
type Others struct {
	keys map[int]*history.Key
	// revoked is when the first revocation of each key began, and worked when its last success did.
	revoked, worked map[int]time.Time
	may             map[permission]bool
	succeeded       map[request]bool
	tools           map[string]bool
	// relays has how the errors begin in which a stdio server passes on its backend's 404.
	relays map[string]bool
	// formsOfCall has the forms of the results that each call got with good keys, in any tenant, and formsOfTool those of a tool's ordinary calls.
	formsOfCall map[request][]string
	formsOfTool map[string][]string
	// oddForms has those that a bad key got in their place.
	oddForms map[string]bool
	// limitsAnybody is set if a key that was no good has met a rate limit.
	limitsAnybody bool
}

// A permission is a tool that has worked for an identity.
type permission struct{ identity, tool string }

// A request is a call apart from who made it. Another tenant has other objects, so its calls are not the same.
type request struct{ tenant, tool, args string }

// OthersIn returns all that a history's calls show.
func OthersIn(h *history.History) *Others {
	o := &Others{}
	for _, key := range h.Keys {
		o.Add(history.Event{Key: key})
	}
	for _, r := range h.Revocations {
		o.Add(history.Event{Revocation: r})
	}
	for _, c := range h.Calls {
		o.Add(history.Event{Call: c})
	}
	return o
}

// Add takes note of an event.
func (o *Others) Add(e history.Event) {
	if o.keys == nil {
		o.keys, o.revoked, o.worked = map[int]*history.Key{}, map[int]time.Time{}, map[int]time.Time{}
		o.may, o.succeeded, o.tools, o.relays = map[permission]bool{}, map[request]bool{}, map[string]bool{}, map[string]bool{}
		o.formsOfCall, o.formsOfTool, o.oddForms = map[request][]string{}, map[string][]string{}, map[string]bool{}
	}
	switch c := e.Call; {
	case e.Key != nil:
		o.keys[e.Key.Ref] = e.Key
	case e.Revocation != nil && o.revoked[e.Revocation.Key].IsZero():
		o.revoked[e.Revocation.Key] = e.Revocation.Start
	case c != nil && c.IsThrottled():
		at, revoked := o.revoked[c.Key]
		o.limitsAnybody = o.limitsAnybody || o.isBogus(c.Key) || revoked && at.Before(c.Start)
	case c != nil && c.Stdio && c.MadeUpID && c.Outcome != history.OutcomeOK:
		if start, status := splitAtStatus(c); status == http.StatusNotFound {
			o.relays[start] = true
		}
	case c != nil && c.Outcome == history.OutcomeOK && o.keys[c.Key] != nil:
		o.may[permission{o.keys[c.Key].Identity, c.Tool}], o.tools[c.Tool] = true, true
		if c.Start.After(o.worked[c.Key]) {
			o.worked[c.Key] = c.Start
		}
		if !c.Concurrent { // a load's calls are too many, and no identity is denied one
			o.succeeded[o.requestOf(c)] = true
			o.addForm(c)
		}
	}
}

func (o *Others) addForm(c *history.Call) {
	switch same := o.inAnyTenant(c); {
	case c.Form == "":
	case !o.hasBadKey(c):
		o.formsOfCall[same] = withForm(o.formsOfCall[same], c.Form)
		if c.Situation == "" || c.Situation == history.Plain {
			o.formsOfTool[c.Tool] = withForm(o.formsOfTool[c.Tool], c.Form)
		}
	case o.mayBeARefusal(c):
		o.oddForms[c.Form] = true
	}
}

// inAnyTenant is requestOf for a comparison with a made-up key, which has no tenant.
func (o *Others) inAnyTenant(c *history.Call) request {
	same := o.requestOf(c)
	same.tenant = ""
	return same
}

func withForm(forms []string, form string) []string {
	if slices.Contains(forms, form) {
		return forms
	}
	return append(forms, form)
}

// mayBeARefusal reports whether a key that should not work got a result that is no error, and yet may be turning it away.
// Say that a call gives {"items": […]} with a good key, and {"error": "no"} with a revoked one. Only the suite can say what that
// means. From then on, any tool's {"error": …} for such a key is in doubt, even if the tool gives that to a good key too.
func (o *Others) mayBeARefusal(c *history.Call) bool {
	if o == nil || c.Form == "" || o.keys[c.Key] == nil || !o.hasBadKey(c) {
		return false
	}
	usual := o.formsOfCall[o.inAnyTenant(c)]
	if usual == nil {
		usual = o.formsOfTool[c.Tool] // no object is deleted twice
	}
	return o.oddForms[c.Form] || usual != nil && !slices.Contains(usual, c.Form)
}

func (o *Others) hasBadKey(c *history.Call) bool { return o.isBogus(c.Key) || o.HadEnded(c) }

// isRelayed reports whether a stdio server has passed its backend's error on. Only the backend knows that an id does not exist.
// If the error for that begins "Request failed: 404", then one that begins "Request failed: 400" has come from there too.
func (o *Others) isRelayed(c *history.Call) bool {
	start, status := splitAtStatus(c)
	// A gateway has statuses of its own, and 400 too for a request that is hard to read.
	return o != nil && o.relays[start] && (slices.Contains(statusesOfHandlers, status) || status == http.StatusBadRequest && !c.Garbled)
}

var errorStatus = regexp.MustCompile(`\b[45]\d\d\b`)

// splitAtStatus returns the first number in an error that may be an HTTP status, and the text before it without the tool's name.
func splitAtStatus(c *history.Call) (start string, status int) {
	at := errorStatus.FindStringIndex(c.Text)
	if at == nil {
		return "", 0
	}
	status, _ = strconv.Atoi(c.Text[at[0]:at[1]]) // it is three digits
	return strings.ReplaceAll(c.Text[:at[0]], c.Tool, ""), status
}

// ArgumentsOf returns an explored call's arguments without what is unique to that call.
func ArgumentsOf(c *history.Call) string {
	if c.Recipe != "" {
		return c.Recipe
	}
	return strings.ReplaceAll(strings.ReplaceAll(c.Args, c.ID, ""), c.Mark, "")
}

func (o *Others) isBogus(key int) bool { return o != nil && o.keys[key] != nil && o.keys[key].Bogus }

func (o *Others) requestOf(c *history.Call) request {
	args := c.Args
	if c.Situation != "" {
		args = ArgumentsOf(c)
	}
	return request{o.keys[c.Key].Tenant, c.Tool, args}
}

// Worked reports whether any call with the key has succeeded.
func (o *Others) Worked(key int) bool { return !o.worked[key].IsZero() }

// workedForAnother reports whether the same call succeeded for somebody else, and the tool never did for this identity.
func (o *Others) workedForAnother(c *history.Call) bool {
	return o.argumentsWorked(c) && !o.may[permission{o.keys[c.Key].Identity, c.Tool}]
}

// argumentsWorked reports whether the same call succeeded for anybody of the tenant.
func (o *Others) argumentsWorked(c *history.Call) bool {
	return o != nil && o.keys[c.Key] != nil && o.succeeded[o.requestOf(c)]
}

// ShowsNothingOfItsTool reports whether explore's call failed, and no call of the tool ever succeeded. We
// may simply not know how to call that tool, so it is not covered, and is not accused. A denial is known by its code.
func (o *Others) ShowsNothingOfItsTool(c *history.Call, ending Ending) bool {
	return c.Explored() && !o.tools[c.Tool] && (ending == Failed || ending == Invalid || ending == Unanswered && IsBareError(c))
}

// HadEnded reports whether the run had begun to end the call's key by the time that the call was over.
func (o *Others) HadEnded(c *history.Call) bool {
	at, revoked := o.revoked[c.Key]
	return revoked && at.Before(c.End)
}

// keyWasGood reports whether a call that came back as refused had a key that was alive. A key that
// has stopped working with a tool, and is never seen to work again, may simply have expired.
func (o *Others) keyWasGood(c *history.Call) bool {
	if o == nil || !o.Worked(c.Key) || !c.Explored() || c.Borrowed || c.Handshake || o.isBogus(c.Key) {
		return false // a scripted step says itself what it expects, and may have ended the key in ways that we cannot see
	}
	if o.HadEnded(c) {
		return false
	}
	return o.worked[c.Key].After(c.End) || !o.may[permission{o.keys[c.Key].Identity, c.Tool}]
}
