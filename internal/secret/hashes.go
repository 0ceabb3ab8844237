package secret

import (
	"regexp"
	"strings"
)

// passwordHash matches the formats in which passwords are usually stored: crypt's, with bcrypt, scrypt, yescrypt and
// argon2; Django's and Werkzeug's; LDAP's and Spring's; PostgreSQL's; and ASP.NET's.
var passwordHash = regexp.MustCompile(`\$(2[abxy]?|[156]|7|g?y|apr1|[PH]|argon2(id?|d)|scrypt|pbkdf2(-sha\d+)?|bcrypt-sha256)\$[\w$=,+./\\-]{20,}` +
	`|\b(pbkdf2[_:]sha\d+|scrypt|bcrypt(_sha256)?|argon2|SCRAM-SHA-256)[$:][\w$=,+./:\\-]{20,}` +
	`|\{(S?SHA\d*|CRYPT|PBKDF2[\w-]*|bcrypt|pbkdf2|scrypt)\}[\w$=,+./\\-]{20,}|AQAAAA[AEI][\w+/\\]{60,}=*`)

// HoldsPasswordHash reports whether a text holds one in a usual format.
func HoldsPasswordHash(text string) bool {
	// The expression is too slow for every column of every row.
	return (strings.Contains(text, "$") || strings.Contains(text, "AQAAAA") || strings.Contains(text, "SHA") || strings.Contains(text, "{pbkdf2}")) && passwordHash.MatchString(text)
}

// MaskPasswordHashes masks them.
func MaskPasswordHashes(text string) string {
	return passwordHash.ReplaceAllStringFunc(text, func(hash string) string {
		return Mask + hash[len(strings.TrimRight(hash, `\`)):] // a backslash at its end escapes what follows
	})
}
