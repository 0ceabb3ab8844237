package explore

import "testing"

func TestTemplatesAreFilledInAsServersWriteThem(t *testing.T) {
	for template, want := range map[resourceTemplate]string{
		"tickets://{id}":               "tickets://a%2Fb",
		"tickets://{编号}":               "tickets://a%2Fb",
		"工单://{编号}/详情":                 "工单://a%2Fb/详情",
		"notes://my notes/{user-id}":   "notes://my notes/a%2Fb",
		"file:///{+path}":              "file:///a/b",
		"repo://{owner}{/path*}":       "repo://a%2Fb/a%2Fb",
		"search://all{?query, 页码}":     "search://all?query=a%2Fb&%E9%A1%B5%E7%A0%81=a%2Fb",
		"search://all?x=1{&max-count}": "search://all?x=1&max-count=a%2Fb",
		"odd://{*}/{id}/{":             "odd://{*}/a%2Fb/{",
	} {
		args := map[string]any{}
		for _, name := range template.variables() {
			args[name] = "a/b"
		}
		if got := template.expand(args); got != want {
			t.Errorf("%s with %v gives %s, want %s", template, args, got, want)
		}
	}
}

func TestNoMadeUpValueNamesAHost(t *testing.T) {
	for template, want := range map[resourceTemplate]bool{
		"https://{host}/a":               true,
		"HTTPS://{host}/a":               true,
		"wss://{主机}/a":                   true,
		"ftp://{team}.example.test/a":    true,
		"https://example.test:{port}/a":  true,
		"https://example.test{+rest}":    true,
		"{+uri}":                         true,
		"{scheme}://example.test/a":      true,
		"https://{given}/{id}":           false,
		"https://example.test/{id}":      false,
		"https://example.test{/path}":    false,
		"https://example.test{?query}":   false,
		"https://example.test/a b/{id}%": false,
		"weather://{city}/today":         false,
		"工单://{编号}":                      false,
		"file:///{path}":                 false,
	} {
		if got := template.mayNameAHost(map[string]any{"given": "example.test"}); got != want {
			t.Errorf("%s: %t, want %t", template, got, want)
		}
	}
}
