package rules

import (
	"regexp"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:      history.ForgedAddress,
	Promise:   message.Fixed("A caller must not be able to choose the address that is logged."),
	Needs:     "`explore` over HTTP, and `address`",
	Controls:  content,
	Order:     95,
	ReadsRows: true,
	Columns:   []history.Field{history.FieldAddress},
	Row:       checkAddress,
})

var claimedAddress = regexp.MustCompile(regexp.QuoteMeta(history.ClaimedAddress) + `\b`)

func checkAddress(l Logged) Result {
	if l.swept != nil || l.work.Call == nil || l.work.Call.Stdio || l.Address == "" {
		return Result{}
	}
	// A list such as "203.0.113.9, 10.0.0.7" still has the true address at its end.
	last := l.Address[strings.LastIndex(l.Address, ",")+1:]
	if claimedAddress.MatchString(last) {
		return broken(message.New("%s has the address %s, which the call only claimed in a header.", l.name(), auditrow.Quote(l.Address)))
	}
	return holds(l.work.Call.Claims)
}
