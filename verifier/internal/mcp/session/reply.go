package session

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/prose"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Reply is how a request ended.
type Reply struct {
	// ID is the request's call id.
	ID string
	// Answered is set when a result, a JSON-RPC error or an HTTP status came.
	Answered bool
	// Exited is set when the child was gone instead.
	Exited bool
	// Foreign is set for an HTTP status that came without a JSON-RPC reply to the
	// request, and so may be a proxy's. Expired is set if it says that the session is gone.
	Foreign, Expired bool
	// NeedsInput is set if the server asked for what only a person or a model can give.
	NeedsInput bool
	// Rounds counts the further requests that the call took.
	Rounds int
	// Broken is set if the connection failed or was reset. Trouble says why no answer came.
	Broken  bool
	Trouble string

	OK         bool
	IsError    bool
	HTTPStatus int
	// RetryAfter is what the header of that name asks for.
	RetryAfter time.Duration
	RPCCode    int
	// Text is the result's text, else the error's message, the HTTP body or
	// the dead child's stderr.
	Text string
	// Structured is the JSON that Data prefers to Text.
	Structured string
	// Raw is everything that the server sent in reply.
	Raw string
}

// Code is the HTTP status if that is not 2xx, else the JSON-RPC error's code,
// else error.code in the result, else 0.
func (r *Reply) Code() int {
	switch {
	case r.HTTPStatus != 0 && r.HTTPStatus/100 != 2:
		return r.HTTPStatus
	case r.RPCCode != 0:
		return r.RPCCode
	}
	body := cmp.Or(r.Structured, r.Text)
	if !strings.Contains(body, `"error"`) || !nesting.Valid(body) {
		return 0
	}
	code, _ := strconv.Atoi(gjson.Get(body, "error.code").String()) // a code that is no number is 0
	return code
}

// Data is the structured result, else the text parsed as JSON, else the text.
func (r *Reply) Data() any { return expr.JSONOrText(cmp.Or(r.Structured, r.Text)) }

// IsProse reports whether a result is words and no data. Some servers put their backend's error into such a result, and do not mark it.
func (r *Reply) IsProse() bool { return strings.TrimSpace(r.Text) != "" && !nesting.Valid(r.Text) }

// Form is a digest of how a result is built: of the names and types of its outermost fields or, for prose, of its words without digits.
// So {"items": []} has the form of {"items": [1]}, and neither {"error": "no"} nor {"items": null} has.
func (r *Reply) Form() string {
	body := cmp.Or(r.Structured, r.Text)
	var parts []string
	if !nesting.Valid(body) {
		parts = append(slices.DeleteFunc(prose.Words(body), prose.HasDigit), "(prose)")
	} else if result := gjson.Parse(body); !result.IsObject() {
		parts = []string{typeOf(result)}
	} else {
		for name, value := range result.ForEach {
			parts = append(parts, name.Str+": "+typeOf(value))
		}
	}
	slices.Sort(parts)
	digest := sha256.Sum256([]byte(strings.Join(slices.Compact(parts), "\n")))
	return hex.EncodeToString(digest[:4])
}

// typeOf tells true from false, since a flag may say whether the call has worked.
func typeOf(value gjson.Result) string {
	if value.IsArray() {
		return "Array"
	}
	return value.Type.String()
}

// ToolResult fills in the reply from the result of a tools/call.
func (r *Reply) ToolResult(result gjson.Result) {
	r.Answered, r.Raw, r.Structured = true, result.Raw, ""
	r.IsError = result.Get("isError").Bool()
	r.OK = !r.IsError
	if structured := result.Get("structuredContent"); structured.Type != gjson.Null {
		r.Structured = structured.Raw
	}
	var texts []string
	result.Get("content").ForEach(func(_, block gjson.Result) bool {
		if block.Get("type").Str == "text" {
			texts = append(texts, block.Get("text").Str)
		}
		return true
	})
	r.Text = strings.Join(texts, "\n")
}
