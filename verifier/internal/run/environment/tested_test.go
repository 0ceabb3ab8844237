package environment

import (
	"testing"
)

func TestAnAddressIsNotedWithoutItsCredentials(t *testing.T) {
	if got := WithoutCredentials("https://me:pw@api.example.test/v1?token=t"); got != "https://api.example.test/v1" {
		t.Errorf("got %s", got)
	}
}
