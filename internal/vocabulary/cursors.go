package vocabulary

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	cursorArgument = regexp.MustCompile(`(?i)cursor|(page|paging|pagination|next|continuation)[-_]?token|^(continue|continuation|marker|bookmark|next|after|start(ing)?_?after)$|游标`)
	// shownCursor finds "next_cursor":"c2t1" in JSON, Next cursor: `c2t1` in prose, and cursor=c2t1 in a link.
	shownCursor = regexp.MustCompile(`(?i)(?:(?:^|[^\pL\pN_])(?:(?:next|end)[-_ ]?)?(?:cursor|page[-_ ]?token|continuation(?:_?token)?)|"next_?(?:token|marker)|"(?:next|after|continue)"|游标|页令牌)` +
		`["'*]*\s*[:=：]\s*["'*\x60]*([^\s"'*\x60,?&\\)}，。]+)`)
	// cursorShape has no room for a sentence, a path, an email address or a URL.
	cursorShape = regexp.MustCompile(`^[\w+=-](?:[\w+=.:~|-]|/[\w+=])*$`)
)

// IsCursor reports whether an argument says where a list goes on.
func IsCursor(name string) bool { return cursorArgument.MatchString(translated(name)) }

// CursorsIn returns the last few values that a text seems to give for such an argument, the last first, since they come after a list's items.
func CursorsIn(text string) (cursors []string) {
	const most, longest = 3, 2000
	for _, found := range slices.Backward(shownCursor.FindAllStringSubmatch(text, -1)) {
		value, _ := url.PathUnescape(strings.TrimSuffix(found[1], ".")) // what cannot be decoded gives ""
		isNone := slices.Contains([]string{"null", "none", "true", "false"}, strings.ToLower(value))
		if len(value) <= longest && cursorShape.MatchString(value) && !isNone && !slices.Contains(cursors, value) && len(cursors) < most {
			cursors = append(cursors, value)
		}
	}
	return cursors
}
