// Package auditrow reads what an audit row says: its texts, whom it names and
// which call it carries. The driver and the judge share it, and so agree on that.
package auditrow

import (
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// Fields are those that have a text. The time's is set only when it is not a time.
var Fields = []history.Field{
	history.FieldID, history.FieldTime, history.FieldActorType, history.FieldUserID, history.FieldEmail,
	history.FieldAction, history.FieldResource, history.FieldResourceID, history.FieldTenant, history.FieldMetadata, history.FieldKeyID, history.FieldMarker,
	history.FieldAddress, history.FieldHash, history.FieldPreviousHash,
	history.FieldBefore, history.FieldAfter, history.FieldField, history.FieldChanges,
}

// Of returns where the row keeps the text of one of the Fields.
func Of(r *history.Row, f history.Field) *string {
	switch f {
	case history.FieldID:
		return &r.ID
	case history.FieldActorType:
		return &r.ActorType
	case history.FieldUserID:
		return &r.UserID
	case history.FieldEmail:
		return &r.Email
	case history.FieldAction:
		return &r.Action
	case history.FieldResource:
		return &r.Resource
	case history.FieldResourceID:
		return &r.ResourceID
	case history.FieldAddress:
		return &r.Address
	case history.FieldHash:
		return &r.Hash
	case history.FieldPreviousHash:
		return &r.PreviousHash
	case history.FieldBefore:
		return &r.Before
	case history.FieldAfter:
		return &r.After
	case history.FieldField:
		return &r.Field
	case history.FieldChanges:
		return &r.Changes
	case history.FieldTenant:
		return &r.Tenant
	case history.FieldMetadata:
		return &r.Metadata
	case history.FieldKeyID:
		return &r.KeyID
	case history.FieldMarker:
		return &r.Marker
	}
	return &r.BadTime
}

// HoldsWord reports whether a text holds the word, in any case, other than as part of a longer word or number.
func HoldsWord(text, word string) bool {
	text, word = strings.ToLower(text), strings.ToLower(word)
	isInWord := func(at int) bool {
		return at >= 0 && at < len(text) && ('a' <= text[at] && text[at] <= 'z' || '0' <= text[at] && text[at] <= '9')
	}
	for from := 0; word != ""; from++ {
		at := strings.Index(text[from:], word)
		if at < 0 {
			break
		}
		if from += at; !isInWord(from-1) && !isInWord(from+len(word)) {
			return true
		}
	}
	return false
}
