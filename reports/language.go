package reports

import (
	"maps"
	"strings"
	"sync"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// A Language is one in which the HTML and Markdown reports can be written.
// What a finding quotes of the system under test, or of a driver, stays as it is.
type Language string

// The languages. The zero value is English too.
const (
	English Language = "en"
	Chinese Language = "zh"
)

var chineseCatalogue = sync.OnceValue(func() message.Catalogue {
	all := maps.Clone(chineseFindings)
	maps.Copy(all, chineseReports)
	return all
})

func (l Language) catalogue() message.Catalogue {
	if l == Chinese {
		return chineseCatalogue()
	}
	return message.English
}

// say words a message. Without arguments, an id that no catalogue knows is said as it stands.
func (l Language) say(id string, args ...any) string {
	if len(args) == 0 && strings.Contains(id, "%") {
		return id
	}
	return l.catalogue().Word(message.New(id, args...))
}

// Word puts a message into the language.
func (l Language) Word(m history.Message) string { return l.catalogue().Word(m) }

func (l Language) words(texts []message.Text) []string { return l.catalogue().Words(texts) }
