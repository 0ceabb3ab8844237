package setup

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
)

// This file learns how the server turns a caller away: for a bad key, and for calling too often.

var (
	errorStatus = regexp.MustCompile(`\b[45]\d\d\b`)
	badKey      = regexp.MustCompile(`(?i)unauthori[sz]ed|unauthenticated|access denied|authentication (failed|required)|\b(invalid|bad|unknown|incorrect)[a-z ,_-]{0,30}(token|key|credential)` +
		`|(认证|鉴权|身份验证)失败|未(授权|认证|登录)|无效的?(令牌|密钥|凭证)|(令牌|密钥|凭证)(无效|错误|不存在)`)
	// unauthorized matches 401, or a code of the system's own such as 40101.
	unauthorized  = regexp.MustCompile(`(?:^|\D)(401\d{0,3})(?:\D|$)`)
	statusInWords = regexp.MustCompile(`[A-Za-z][A-Za-z :(]*\b4\d\d\b`)
	firstWords    = regexp.MustCompile(`\pL+( \pL+){0,2}`)
	// lastWords matches the end of an error, where its cause is.
	lastWords = regexp.MustCompile(`(\pL[\pL ,_-]{2,80}\pL)[^\pL]*$`)
)

// mayRefuse reports whether a reply is an error, or has the words of one. Some servers return their backend's error as an ordinary result.
func mayRefuse(reply *session.Reply) bool {
	return !reply.OK || !nesting.Valid(reply.Text) && badKey.MatchString(printable.Cap(reply.Text, 300))
}

// hasOtherWords reports whether a reply is prose, and not what the trial's call gets with a good key.
func (t *trial) hasOtherWords(reply *session.Reply) bool {
	return t.words != "" && reply.IsProse() && reply.Text != t.words
}

// tookKey reports whether a reply to the working call shows that its key is good.
func (s *survey) tookKey(reply *session.Reply) bool {
	refusedInWords := s.refusesInWords && (mayRefuse(reply) || s.working.hasOtherWords(reply))
	return reply.OK && !refusedInWords
}

// learnRefusal takes note of the answer to a key that is made up or revoked. Over stdio there is no HTTP status, and many
// adapters pass on only their backend's words. Unless those have a 401 in them, the user has to say whether that will do.
func (s *survey) learnRefusal(reply *session.Reply) {
	text := s.secrets.Mask(reply.Text)
	words := cmp.Or(errorStatus.FindString(text), badKey.FindString(text))
	if end := lastWords.FindStringSubmatch(text); words == "" && end != nil {
		words = end[1]
	}
	condition := "!call.ok && " + hasInText(words)
	switch code := reply.Code(); {
	case code == http.StatusUnauthorized || code >= http.StatusInternalServerError || !reply.Answered:
		return
	case reply.OK:
		// A bare status might stand in a good result too.
		if words = cmp.Or(badKey.FindString(text), statusInWords.FindString(text), words); words == "" {
			return
		}
		condition = hasInText(words)
	case unauthorized.MatchString(text):
		s.refused = "call.code == 401 || !call.ok && " + hasInText(unauthorized.FindStringSubmatch(text)[1])
		return
	case code > 0:
		condition, words = fmt.Sprint("call.code == ", code), fmt.Sprint("code ", code)
	case words == "" || words[0] == '5':
		return
	}
	if !slices.Contains(s.refusals, [2]string{condition, words}) {
		s.refusals = append(s.refusals, [2]string{condition, words})
	}
}

// hasInText returns the condition that an answer has the words. A number must stand by itself: 40401 is no 401.
func hasInText(words string) string {
	if strings.Trim(words, "0123456789") == "" {
		return "call.text.matches('(^|[^0-9])" + words + "([^0-9]|$)')"
	}
	return "call.text.contains('" + words + "')"
}

func (s *survey) askAboutRefusals() {
	conditions, all := []string{cmp.Or(s.refused, "call.code == 401")}, []string{}
	for _, refusal := range s.refusals {
		conditions, all = append(conditions, refusal[0]), append(all, quoted(refusal[1]))
	}
	if len(all) > 0 {
		s.raise(question{
			text: fmt.Sprintf("The server turns a bad key away with %s, and not with 401. Will that do as a refusal?", strings.Join(all, " or ")),
			key:  "keys.refused", entries: []string{quoted(strings.Join(conditions, " || "))}, rule: history.WrongRefusal,
		})
	}
}

// findRateLimit makes a read quickly again and again. If that soon fails three times alike, and works after a pause, it may be a rate limit that is no 429.
func (s *survey) findRateLimit(ctx context.Context, mcp *session.Session) {
	const calls, within = 100, 2 * time.Second
	quickest := slices.MinFunc(s.worked, func(a, b trial) int { return cmp.Compare(a.took, b.took) })
	call := func() *session.Reply {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return mcp.Call(ctx, rand.Text(), quickest.tool, quickest.args)
	}
	worksAfter := func(pause time.Duration) bool { return retry.Sleep(ctx, pause) && call().OK }
	failures := map[int]int{}
	for n, began := 1, time.Now(); n <= calls && time.Since(began) < within; n++ {
		reply := call()
		// A limit lets a call through now and then, as its allowance grows back.
		if failures[reply.Code()]++; reply.OK || reply.Code() < 0 && failures[reply.Code()] < 3 {
			continue
		}
		if code := reply.Code(); code < 0 && (worksAfter(time.Second/4) || worksAfter(2*time.Second)) {
			// A server may have that code for a denial too.
			condition := fmt.Sprint("call.code == ", code)
			if words := firstWords.FindString(s.secrets.Mask(reply.Text)); words != "" {
				condition += fmt.Sprintf(" && call.text.contains('%s')", words)
			}
			s.raise(question{
				text: fmt.Sprintf("After %d quick calls the server answered with code %d, %q, and soon worked again. Is that a rate limit?", n, code, printable.Cap(reply.Text, 80)),
				key:  "server.throttled", entries: []string{quoted(condition)},
			})
		}
		return
	}
}
