// Package vocabulary has all that mcpverify guesses from the names of tools, arguments, fields and columns.
//
// Names are right on one system and wrong on the next. So a name may suggest a line that the user reads, help to
// fill a read's arguments, or mark something as a secret. It never permits a write, excuses a row or fails a run.
// The linter keeps the judge, the trail and the pacer from importing this package.
package vocabulary

import (
	"regexp"
	"strings"
)

var word = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// Words splits create_ticket, createTicket and create-ticket alike, in lower case.
func Words(name string) []string {
	list := word.FindAllString(name, -1)
	for i, w := range list {
		list[i] = strings.ToLower(w)
	}
	return list
}

// Plain makes ticket_ids and ticketId the same.
func Plain(name string) string {
	return strings.TrimSuffix(strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "_", ""), "-", "")), "s")
}

// Stem makes "ticket" and "tickets", or "policy" and "policies", the same.
func Stem(noun string) string { return strings.TrimRight(strings.TrimSuffix(noun, "s"), "eiys") }

var noChineseNoun = regexp.MustCompile(`查询|查看|获取|列出|读取|搜索|详情|列表|信息|[编单序]号|\P{Han}`)

// ChineseNouns returns the pairs of characters that may say what a name is about: of 查看请假单, those are 请假 and 假单.
func ChineseNouns(name string) (pairs []string) {
	for _, part := range noChineseNoun.Split(name, -1) {
		for i, letters := 1, []rune(part); i < len(letters); i++ {
			pairs = append(pairs, string(letters[i-1:i+1]))
		}
	}
	return pairs
}
