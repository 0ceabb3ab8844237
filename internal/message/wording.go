package message

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Catalogue words messages in one language: it has their formats by id. One that it does not know is worded by its id, in English.
type Catalogue map[string]string

// English needs no entries.
var English Catalogue

// singular has the English of the messages whose id does not fit the number 1.
var singular = map[string]string{"%d rows": "%d row", "%d calls": "%d call", "%d times": "%d time"}

// String words the text in English.
func (t Text) String() string { return English.Word(t) }

// Strings words each of the texts in English.
func Strings(texts []Text) []string { return English.Words(texts) }

// Words words each of the texts.
func (c Catalogue) Words(texts []Text) []string {
	lines := make([]string, len(texts))
	for i, t := range texts {
		lines[i] = c.Word(t)
	}
	return lines
}

// Word words a text.
func (c Catalogue) Word(t Text) string {
	if t.ID == "" {
		return t.Literal
	}
	args := make([]any, len(t.Args))
	for i, arg := range t.Args {
		args[i] = worded(c.Word(arg))
	}
	if t.ID == sentence && len(args) == 1 {
		phrase := worded(strings.TrimRight(c.Word(t.Args[0]), ".:。 \n"))
		if !strings.HasPrefix(t.Args[0].ID, "%") { // a name keeps its case
			phrase = worded(capitalise(string(phrase)))
		}
		if args[0] = phrase; strings.HasSuffix(string(phrase), "?") || strings.HasSuffix(string(phrase), "？") {
			return string(phrase)
		}
	}
	format := t.ID
	if len(args) == 1 && args[0] == worded("1") {
		format = cmp.Or(singular[t.ID], t.ID)
	}
	return fmt.Errorf(cmp.Or(c[t.ID], format), args...).Error() // Sprintf does not take %w
}

// capitalise leaves a suite's key, such as keys.issue, as it is written.
func capitalise(text string) string {
	if word, _, _ := strings.Cut(text, " "); text == "" || strings.ContainsAny(word, "._") {
		return text
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

// worded is an argument that has its words, and suits any verb of a format.
type worded string

func (w worded) Format(out fmt.State, verb rune) {
	if verb == 'q' {
		w = worded(strconv.Quote(string(w)))
	}
	_, _ = io.WriteString(out, string(w)) // it writes to memory
}

func (w worded) Error() string { return string(w) }
