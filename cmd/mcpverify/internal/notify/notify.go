// Package notify posts to a webhook when a suite's verdict changes.
package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier/history"
)

const attempts = 4

// A Notifier posts in one format to one URL, which is a secret. A nil one posts nothing.
type Notifier struct {
	format, secret string
	url            *url.URL
	// pause is the wait before the second attempt.
	pause time.Duration
}

// New returns nil for an empty format. The secret, if any, signs messages to Feishu and DingTalk.
func New(format, address, secret string) (*Notifier, error) {
	if format == "" {
		return nil, nil
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("--notify needs the webhook's URL in MCPVERIFY_NOTIFY_URL")
	}
	return &Notifier{format, secret, u, time.Second}, nil
}

// Changed posts if the verdict differs from the earlier one, or if a finding is new or fixed. No earlier run counts as a pass. Link may be empty.
func (n *Notifier) Changed(ctx context.Context, before, after *history.Result, link string) (err error) {
	if before = cmp.Or(before, &history.Result{Verdict: history.Pass}); n == nil {
		return nil
	}
	if c := history.Compare(before, after); before.Verdict == after.Verdict && c.New == nil && c.Fixed == nil {
		return nil
	}
	tries := 0
	retry.Policy{Pause: n.pause, Tries: attempts}.Do(ctx, func() (bool, time.Duration) {
		tries++
		var pause time.Duration
		pause, err = n.post(context.WithoutCancel(ctx), before, after, link)
		return err != nil, min(pause, time.Minute)
	})
	if err != nil {
		return fmt.Errorf("the notification was not delivered in %d attempts: %w", tries, err)
	}
	return nil
}

// message is what the json format sends.
type message struct {
	Suite    string          `json:"suite"`
	Run      string          `json:"run"`
	Verdict  history.Verdict `json:"verdict"`
	Previous history.Verdict `json:"previous"`
	SignOff  history.SignOff `json:"signoff"`
	Findings []string        `json:"findings"`
	New      []string        `json:"new,omitempty"`
	Fixed    []string        `json:"fixed,omitempty"`
	URL      string          `json:"url,omitempty"`
}

// inert keeps a server's text from mentioning people or making links. All three chats read <…> as markup, or @ as a mention.
var inert = strings.NewReplacer("<", "‹", ">", "›", "@", "＠", "&", "＆", "://", ":∕∕")

// reasons words the first few findings.
func reasons(findings []history.Finding) []string {
	lines := []string{}
	for _, f := range findings[:min(len(findings), 5)] {
		lines = append(lines, printable.Cap(reports.Reason(f), 300))
	}
	return lines
}

func (n *Notifier) body(before, after *history.Result, link string, address *url.URL) any {
	c := history.Compare(before, after)
	m := message{after.Run.Suite, after.Run.ID, after.Verdict, before.Verdict, after.SignOff, reasons(after.Findings), reasons(c.New), reasons(c.Fixed), link}
	lines := []string{fmt.Sprintf("mcpverify: %s went from %s to %s.", m.Suite, m.Previous, m.Verdict)}
	if m.Previous == m.Verdict {
		lines[0] = fmt.Sprintf("mcpverify: %s is still %s, with %d new and %d fixed.", m.Suite, m.Verdict, len(c.New), len(c.Fixed))
	}
	lines[0] = printable.Line(lines[0])
	for _, reason := range m.New {
		lines = append(lines, "New: "+reason)
	}
	for _, reason := range m.Fixed {
		lines = append(lines, "Fixed: "+reason)
	}
	text, now := strings.TrimSpace(inert.Replace(strings.Join(lines, "\n"))+"\n"+link), time.Now()
	sign := func(key, content string) string {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(content))
		return base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	switch n.format {
	case "slack":
		return map[string]any{"text": text, "mrkdwn": false, "unfurl_links": false}
	case "feishu":
		body := map[string]any{"msg_type": "text", "content": map[string]any{"text": text}}
		if stamp := fmt.Sprint(now.Unix()); n.secret != "" {
			body["timestamp"], body["sign"] = stamp, sign(stamp+"\n"+n.secret, "")
		}
		return body
	case "dingtalk":
		if stamp, query := fmt.Sprint(now.UnixMilli()), address.Query(); n.secret != "" {
			query.Set("timestamp", stamp)
			query.Set("sign", sign(n.secret, stamp+"\n"+n.secret))
			address.RawQuery = query.Encode()
		}
		return map[string]any{"msgtype": "text", "text": map[string]any{"content": text}}
	}
	return m
}

// post returns an error that holds nothing of the URL, and the pause that the webhook asks for.
func (n *Notifier) post(ctx context.Context, before, after *history.Result, link string) (time.Duration, error) {
	address := *n.url
	body, err := json.Marshal(n.body(before, after, link, &address))
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return 0, errors.New("the URL cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	client := &http.Client{Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return 0, errors.New("the webhook did not answer")
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // the status may have to do
	// Feishu and DingTalk answer 200 whatever happened, and say how it went in a code of their own.
	field, hasCode := map[string]string{"feishu": "code", "dingtalk": "errcode"}[n.format]
	switch code := gjson.GetBytes(reply, field); {
	case response.StatusCode/100 != 2:
		return retry.After(response.Header), fmt.Errorf("the webhook answered HTTP %d", response.StatusCode)
	case hasCode && !code.Exists() && gjson.GetBytes(reply, "StatusCode").Raw != "0":
		return 0, fmt.Errorf("the answer is not one of %s; check the URL", n.format)
	case hasCode && code.Int() != 0:
		return 0, fmt.Errorf("the webhook answered with code %d; check the robot's secret, and that its keywords include mcpverify", code.Int())
	}
	return 0, nil
}
