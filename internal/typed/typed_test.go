package typed

import "testing"

func TestOwner(t *testing.T) {
	for text, want := range map[string][2]string{
		"1,me@example.test": {"1", "me@example.test"}, " me@example.test , 7 ": {"7", "me@example.test"}, "svc,": {"svc", ""}, "": {},
	} {
		if id, email := Owner(text); [2]string{id, email} != want {
			t.Errorf("%q is %q and %q", text, id, email)
		}
	}
}

func TestYesOrNo(t *testing.T) {
	for text, want := range map[string]Answer{"Y\r\n": Yes, "是": Yes, " no": No, "否": No, "": Neither, "yes, but": Neither} {
		if got := YesOrNo(text); got != want {
			t.Errorf("%q is %d", text, got)
		}
	}
}
