package invent

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"unicode"
)

var keyPrefix = regexp.MustCompile(`^([A-Za-z]{1,6}[-_]){1,2}`)

// KeyLike makes up a key that has the form of a real key, so that a server does not turn it down for that alone. Only a prefix such as sk_live_ is kept.
func KeyLike(like string) string {
	made := []byte(like)
	for i := len(keyPrefix.FindString(like)); i < len(made); i++ {
		// These are digits of hex, base32 and base64 alike.
		switch c := rune(like[i]); {
		case unicode.IsDigit(c):
			made[i] = "234567"[rand.IntN(6)]
		case unicode.IsUpper(c):
			made[i] = "ABCDEF"[rand.IntN(6)]
		case unicode.IsLetter(c):
			made[i] = "abcdef"[rand.IntN(6)]
		}
	}
	if len(like)-len(keyPrefix.FindString(like)) < 12 {
		return "mcpverify-made-up-" + strconv.FormatUint(rand.Uint64(), 36)
	}
	return string(made)
}
