package retry

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var at []time.Duration
		began := time.Now()
		Policy{Pause: time.Second, Longest: 3 * time.Second, Tries: 5}.Do(t.Context(), func() (bool, time.Duration) {
			if at = append(at, time.Since(began)/time.Second); len(at) == 2 {
				return true, After(http.Header{"Retry-After": {"10"}})
			}
			return true, 0
		})
		if !slices.Equal(at, []time.Duration{0, 1, 11, 14, 17}) {
			t.Errorf("tried at %d", at)
		}
	})
}
