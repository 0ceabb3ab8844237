package browser

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Mismatch says that the page works but is not as the suite expects.
type Mismatch string

func (m Mismatch) Error() string { return string(m) }

// An element is a suite.Element with its values filled in.
type element struct {
	role, name, testID, text, value string
}

func (e element) String() string {
	text := fmt.Sprintf("element with the test id %q", e.testID)
	if e.role != "" {
		text = e.role
	}
	if e.name != "" {
		text += fmt.Sprintf(" named %q", e.name)
	}
	if e.text != "" {
		text += fmt.Sprintf(" with the text %q", e.text)
	}
	return text
}

// Do performs a gesture, waiting for the page until the context ends. For read
// it returns the element's text.
func (t *Tab) Do(ctx context.Context, g *suite.Gesture, scope *expr.Scope) (string, error) {
	spec := cmp.Or(g.See, g.Click, g.Fill, g.Read)
	if spec == nil {
		address, err := g.Goto.Render(scope)
		if err != nil {
			return "", err
		}
		status, err := t.Goto(ctx, address)
		if status >= 400 {
			return "", Mismatch(fmt.Sprintf("the page answered with status %d", status))
		}
		return "", err
	}
	values, err := expr.RenderMap(map[string]expr.Template{"name": spec.Name, "id": spec.TestID, "text": spec.Text, "value": spec.Value}, scope)
	if err != nil {
		return "", err
	}
	e := element{spec.Role, values["name"], values["id"], values["text"], values["value"]}
	var last Mismatch
	for {
		text, err := t.attempt(ctx, g, e)
		switch {
		case err == nil || t.alive.Err() != nil:
			return text, cmp.Or(context.Cause(t.alive), err)
		case ctx.Err() == nil:
			// Any other error comes from a page in the middle of navigating.
			_ = errors.As(err, &last)
			time.Sleep(pollEvery)
		case last != "" && errors.Is(ctx.Err(), context.DeadlineExceeded):
			return "", last
		default:
			return "", errors.New(trouble(err))
		}
	}
}

func (t *Tab) attempt(ctx context.Context, g *suite.Gesture, e element) (string, error) {
	found, err := t.find(ctx, e)
	matching := found.Get("matching").Array()
	switch {
	case err != nil:
		return "", err
	case g.See != nil && g.See.Hidden && len(matching) > 0:
		return "", Mismatch(fmt.Sprintf("the page still shows the %s", e))
	case g.See != nil && g.See.Hidden:
		return "", nil
	case len(matching) == 0 && len(found.Get("visible").Array()) > 0:
		return "", Mismatch(fmt.Sprintf("the page shows no %s; without the text it shows %s", e, tokens.ReplaceAllString(found.Get("visible").Raw, secret.Mask)))
	case len(matching) == 0:
		return "", Mismatch(fmt.Sprintf("the page shows no %s", e))
	case g.See != nil:
		return "", nil
	case len(matching) > 1:
		// Taking the first could revoke somebody else's key.
		return "", Mismatch(fmt.Sprintf("the page shows more than one %s", e))
	case g.Read != nil && matching[0].Str == "":
		return "", Mismatch(fmt.Sprintf("the %s is empty", e))
	case g.Read != nil:
		return matching[0].Str, nil
	case g.Fill != nil:
		return "", t.fill(ctx, e)
	}
	return "", t.click(ctx, e)
}

// find asks the browser's accessibility tree for a role and a name, which is
// what a person's assistive technology would find.
func (t *Tab) find(ctx context.Context, e element) (gjson.Result, error) {
	if _, err := t.script(ctx, "findByTestId", e.testID); err != nil || e.role == "" {
		found, narrowErr := t.script(ctx, "narrow", e.text)
		return found, cmp.Or(err, narrowErr)
	}
	document, err := t.send(ctx, "Runtime.evaluate", params{"expression": "__mcpverify.forget(), document"})
	if err != nil {
		return document, err
	}
	query := params{"objectId": document.Get("result.objectId").Str, "role": e.role}
	if e.name != "" {
		query["accessibleName"] = e.name
	}
	tree, err := t.send(ctx, "Accessibility.queryAXTree", query)
	if err != nil {
		return tree, err
	}
	for _, id := range tree.Get("nodes.#(ignored==false)#.backendDOMNodeId").Array() {
		node, err := t.send(ctx, "DOM.resolveNode", params{"backendNodeId": id.Int()})
		if err == nil {
			_, err = t.send(ctx, "Runtime.callFunctionOn", params{
				"objectId": node.Get("object.objectId").Str, "functionDeclaration": "function () { __mcpverify.keep(this) }",
			})
		}
		if err != nil {
			return node, err
		}
	}
	return t.script(ctx, "narrow", e.text)
}

func (t *Tab) click(ctx context.Context, e element) error {
	point, err := t.script(ctx, "aim")
	if err != nil {
		return err
	}
	if !point.IsObject() {
		return Mismatch(fmt.Sprintf("the %s is disabled or covered", e))
	}
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		// An error here must not lead to a second click; the next gesture shows whether this one worked.
		_, _ = t.send(ctx, "Input.dispatchMouseEvent", params{"type": kind, "x": point.Get("x").Num, "y": point.Get("y").Num, "button": "left", "clickCount": 1})
	}
	return nil
}

func (t *Tab) fill(ctx context.Context, e element) error {
	next, err := t.script(ctx, "focus", e.value)
	switch next.Str {
	case "type":
		_, err = t.send(ctx, "Input.insertText", params{"text": e.value})
	case "no such option":
		err = Mismatch(fmt.Sprintf("the %s has no option %q", e, e.value))
	}
	return err
}

// Evidence is what a page looked like when a step failed.
type Evidence struct {
	Screenshot []byte
	Console    []string
}

// tokens matches what may be a key that the run does not know, such as one
// that the page has only just made.
var tokens = regexp.MustCompile(`[A-Za-z0-9_+/=-]{20,}`)

// Evidence takes a screenshot after masking the page's text, which spoils the
// page for further use. A page that cannot be masked is not shot.
func (t *Tab) Evidence(ctx context.Context, secrets *secret.Set) (evidence Evidence) {
	mask := func(text string) string {
		return tokens.ReplaceAllStringFunc(secrets.Mask(text), func(token string) string {
			if !strings.ContainsAny(token, "0123456789") {
				return token
			}
			return secret.Mask
		})
	}
	t.mu.Lock()
	for _, line := range t.console {
		evidence.Console = append(evidence.Console, mask(line))
	}
	t.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	texts, err := t.script(ctx, "readTexts")
	if err != nil {
		return evidence
	}
	masked := []string{}
	for _, text := range texts.Array() {
		masked = append(masked, mask(text.Str))
	}
	if _, err := t.script(ctx, "writeTexts", masked); err != nil {
		return evidence
	}
	if shot, err := t.send(ctx, "Page.captureScreenshot", params{"format": "jpeg", "quality": 70}); err == nil {
		evidence.Screenshot, _ = base64.StdEncoding.DecodeString(shot.Get("data").Str) // the browser's own encoding
	}
	return evidence
}
