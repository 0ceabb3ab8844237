package setup

import "testing"

func TestAnOutcomeIsAShortValueInAnyScript(t *testing.T) {
	for success, want := range map[string]bool{
		"request was handled":                 true,
		"请求已经处理完毕":                            true,
		"обработано без ошибок":               false,
		"обработано":                          true,
		"the request was handled as intended": false,
	} {
		m := &mapper{good: []call{{record: record{"state": success}}}, bad: []call{{record: record{"state": "no"}}}}
		if got := m.differs("state"); got != want {
			t.Errorf("%q tells a success from a failure: %t, want %t", success, got, want)
		}
	}
}
