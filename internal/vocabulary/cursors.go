package vocabulary

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	cursorArgument = regexp.MustCompile(`(?i)cursor|(page|paging|pagination|next|continuation)[-_]?token|^(continue|continuation|marker|bookmark|next|after|start(ing)?_?after)$|游标`)
	// shownCursor finds "next_cursor":"c2t1" in JSON, Next cursor: `c2t1` in prose, and cursor=c2t1 in a link. The value has no room for a sentence or an address.
	shownCursor = regexp.MustCompile(`(?i)((?:next|end|prev(?:ious)?|start|下一页)?[-_ ]?(?:cursor|page[-_ ]?token|continu\w+|marker|bookmark|after|next(?:_?token)?|游标|令牌))` +
		`["'*]*\s*[:=：]\s*["'*\x60]*([\w+/=.:~|%-]+)(?:$|[^\w+/=.:~|%@-])`)
	backwards = regexp.MustCompile(`(?i)^(prev|start)`)
)

// IsCursor reports whether an argument says where a list goes on.
func IsCursor(name string) bool { return cursorArgument.MatchString(translated(name)) }

// CursorsIn returns the last few values that a result seems to give for such an argument, the last first: they come after the items, or in place of theirs.
func CursorsIn(result string) (cursors []string) {
	const most, longest = 3, 2000
	for _, found := range slices.Backward(shownCursor.FindAllStringSubmatch(result, -1)) {
		value, err := url.PathUnescape(strings.TrimSuffix(found[2], "."))
		isNone := slices.Contains([]string{"null", "none", "true", "false"}, strings.ToLower(value))
		if err == nil && len(value) <= longest && !isNone && !strings.Contains(value, "://") && !backwards.MatchString(found[1]) && !slices.Contains(cursors, value) && len(cursors) < most {
			cursors = append(cursors, value)
		}
	}
	return cursors
}
