package message

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/feature/plural"
	"golang.org/x/text/language"
	xmessage "golang.org/x/text/message"
	"golang.org/x/text/message/catalog"
)

// A Catalogue words messages in one language. One that it does not know is worded by its id, in English.
type Catalogue struct {
	tag     language.Tag
	entries catalog.Catalog
}

// NewCatalogue makes a catalogue from formats by id.
func NewCatalogue(tag language.Tag, formats map[string]string) *Catalogue {
	entries := catalog.NewBuilder()
	for id, format := range formats {
		_ = entries.SetString(tag, id, format) // a test words every entry
	}
	return &Catalogue{tag, entries}
}

// English has the messages whose id does not fit every number.
var English = sync.OnceValue(func() *Catalogue {
	entries := catalog.NewBuilder()
	for id, one := range map[string]string{"%d rows": "%d row", "%d calls": "%d call", "%d times": "%d time"} {
		_ = entries.Set(language.English, id, plural.Selectf(1, "%d", plural.One, one, plural.Other, id)) // a test words every entry
	}
	return &Catalogue{language.English, entries}
})

// String words the text in English.
func (t Text) String() string { return English().Word(t) }

// Strings words each of the texts in English.
func Strings(texts []Text) []string {
	lines := make([]string, len(texts))
	for i, t := range texts {
		lines[i] = t.String()
	}
	return lines
}

// Word words a text.
func (c *Catalogue) Word(t Text) string {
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
	return xmessage.NewPrinter(c.tag, xmessage.Catalog(c.entries)).Sprintf(t.ID, args...)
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

func (w worded) PluralForm(language.Tag, int) (plural.Form, int) {
	if w == "1" {
		return plural.One, 1
	}
	return plural.Other, -1
}
