package secret

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"
)

func TestAPartOfAKeyThatCouldBeItsSecret(t *testing.T) {
	const (
		random = "q7Lm2Xc9Vb4Nk8Zt1Hs6Wd3Rf5Gy0Pj"
		id     = "3f2504e04f8911d39a0c0305e82c3301aa"
		claims = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbGljZSIsImF1ZCI6InRoZS1zZXJ2ZXItdW5kZXItdGVzdCJ9"
	)
	for name, c := range map[string]struct {
		key, logged string
		leaks       bool
	}{
		"without its prefix":             {"sk_" + random, random, true},
		"a short one without its prefix": {"sk_live_" + random[:12], random[:12], true},
		"cut off at the end":             {"sk_" + random, "sk_" + random[:24], true},
		"its last twenty characters":     {"sk_" + random, random[11:], true},
		"the half behind an id":          {strings.ToUpper(id) + "." + random, random, true},
		"a token's signature":            {claims + "." + random, random, true},
		"without its prefix, in hex":     {"sk_" + random, hex.EncodeToString([]byte(random)), true},
		"without its prefix, in base64":  {"sk_" + random, base64.StdEncoding.EncodeToString([]byte("k=" + random)), true},

		"its first and last few": {"sk_" + random, "sk_" + random[:8] + "…" + random[27:], false},
		"a long prefix":          {"examplecorp_production_" + random[:16], "examplecorp_production_" + random[:4], false},
		"its id":                 {random + "." + id, id, false},
		"a token's claims":       {claims + "." + random, claims, false},
		"zeros":                  {"sc_00000000000000000000", "00000000-0000-4000-8000-000000000000", false},
	} {
		var s Set
		s.AddKey(c.key, 7)
		s.AddParts(c.key, 7, "3", id)
		for _, before := range []string{"", "a", "a: ", `{"k": "`} {
			text := before + c.logged + " and " + c.logged
			masked, keys := s.Scan(text)
			if (len(keys) == 1) != c.leaks || strings.Contains(masked, c.logged) == c.leaks || !strings.HasPrefix(masked, before) || !strings.Contains(masked, " and ") {
				t.Errorf("%s: got %q and the keys %v", name, masked, keys)
			}
		}
	}
}
