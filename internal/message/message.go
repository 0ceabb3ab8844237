// Package message keeps what mcpverify says as data, an id with its arguments, so that it can be
// stored now and worded later in any language.
//
// As in gettext, a message's id is its English format. A stored run therefore stays readable when a
// later release words things differently. The Chinese catalogue is in the package reports.
package message

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

// A Text is a message or, without an ID, words that are not ours to translate, such as a tool's name.
type Text struct {
	ID      string
	Args    []Text
	Literal string
}

// New makes a message. An argument that is no Text and no message's error is taken literally.
func New(id string, args ...any) Text {
	t := Text{ID: id}
	for _, arg := range args {
		t.Args = append(t.Args, Of(arg))
	}
	return t
}

// Fixed marks the id of a message that has no arguments, and so can be stored as a plain string.
func Fixed(id string) string { return id }

// Of returns any value as a Text.
func Of(value any) Text {
	switch v := value.(type) {
	case Text:
		return v
	case *failure:
		return v.text
	case string:
		return Text{Literal: v}
	}
	return Text{Literal: fmt.Sprint(value)}
}

// Join makes a list of the texts.
func Join(texts ...Text) Text {
	if len(texts) < 2 {
		return append(texts, Text{})[0]
	}
	return New("%s; %s", texts[0], Join(texts[1:]...))
}

// sentence is the id of a message that makes a sentence of an error.
const sentence = "%s."

// Sentence words an error, or a phrase, as a sentence of its own.
func Sentence(value any) Text { return Text{ID: sentence, Args: []Text{Of(value)}} }

// IsZero reports whether the text says nothing.
func (t Text) IsZero() bool { return t.ID == "" && t.Literal == "" }

// Map returns the text with each literal in it edited, as by masking.
func (t Text) Map(edit func(string) string) Text {
	if t.ID == "" {
		return Text{Literal: edit(t.Literal)}
	}
	mapped := Text{ID: t.ID}
	for _, arg := range t.Args {
		mapped.Args = append(mapped.Args, arg.Map(edit))
	}
	return mapped
}

// MarshalJSON writes a literal as a string, and a message as a list of its id and its arguments.
func (t Text) MarshalJSON() ([]byte, error) {
	if t.ID == "" {
		return json.Marshal(t.Literal)
	}
	return json.Marshal(append([]Text{{Literal: t.ID}}, t.Args...))
}

// UnmarshalJSON reads either form.
func (t *Text) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, &t.Literal)
	}
	var parts []Text
	if err := json.Unmarshal(data, &parts); err != nil || len(parts) == 0 {
		return cmp.Or(err, errors.New("a message has no id"))
	}
	if t.ID = parts[0].Literal; len(parts) > 1 {
		t.Args = parts[1:]
	}
	return nil
}

type failure struct {
	text   Text
	causes []error
}

// Errorf is fmt.Errorf for an error that a report may have to word. It wraps every argument that is an error.
func Errorf(id string, args ...any) error {
	f := &failure{text: New(id, args...)}
	for _, arg := range args {
		if err, isError := arg.(error); isError {
			f.causes = append(f.causes, err)
		}
	}
	return f
}

func (f *failure) Error() string   { return f.text.String() }
func (f *failure) Unwrap() []error { return f.causes }
