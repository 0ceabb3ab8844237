package secret

import "testing"

func TestValuesUnderTheNamesOfSecrets(t *testing.T) {
	for text, want := range map[string]string{
		`{"password": "a b\"c", "id": 1}`:              `{"password": "[masked]", "id": 1}`,
		`{"text":"{\"api_key\":\"abc\"}"}`:             `{"text":"{\"api_key\":\"[masked]\"}"}`,
		"HOST=db\nSTRIPE_KEY=abc\nDB_PASS='x y'":       "HOST=db\nSTRIPE_KEY=[masked]\nDB_PASS='[masked]'",
		"cannot reach mysql://u:abc@db/app":            "cannot reach mysql://u:[masked]@db/app",
		"Authorization: Bearer abc":                    "Authorization: Bearer [masked]",
		"invalid token: expired":                       "invalid token: expired",
		`{"key":"PROJ-1","page_token":"abc"}`:          `{"key":"PROJ-1","page_token":"abc"}`,
		`{"新密码":"abc","分页令牌":"abc"}`:                   `{"新密码":"[masked]","分页令牌":"abc"}`,
		`{"\u5bc6\u7801": "abc", "\u540d": "abc"}`:     `{"\u5bc6\u7801": "[masked]", "\u540d": "abc"}`,
		"用户pwd=abc API密钥：abc":                          "用户pwd=[masked] API密钥：[masked]",
		"无效的令牌：已过期":                                    "无效的令牌：已过期",
		`{"kennwort":"abc","name":"abc"}`:              `{"kennwort":"[masked]","name":"abc"}`,
		"password=芝麻开门 密码：芝麻Zx81":                      "password=[masked] 密码：[masked]",
		`{"contraseña":"abc","contrase\u00f1a":"abc"}`: `{"contraseña":"[masked]","contrase\u00f1a":"[masked]"}`,
	} {
		if got := (&Set{Declared: []string{"kennwort", "contraseña"}}).MaskNamed(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAKeyInAnAddress(t *testing.T) {
	for address, want := range map[string]string{
		"https://h.example.test/mcp/s/Zm9vYmFy0123456789": "https://h.example.test/mcp/s/[masked]",
		"https://h.example.test/opensesame/sse":           "https://h.example.test[masked]/sse",
		"https://h.example.test/mcp?k=0123456789abcdef":   "https://h.example.test/mcp?k=[masked]",
		"https://h.example.test/api/v1/mcp":               "https://h.example.test/api/v1/mcp",
	} {
		var s Set
		if s.AddAddress(address, true); s.Mask(address) != want || MayHoldKey(address) != (address != want) {
			t.Errorf("%s becomes %s", address, s.Mask(address))
		}
	}
}
