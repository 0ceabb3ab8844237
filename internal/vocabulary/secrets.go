package vocabulary

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// inEnglish lets the patterns for arguments and fields read Chinese names too: 新密码 becomes 新_password, and 分页令牌 _page_token.
var inEnglish = strings.NewReplacer(
	"密码", "_password", "密碼", "_password", "口令", "_password", "密钥", "_secret", "秘钥", "_secret", "私钥", "_private_key", "凭据", "_credential",
	"访问令牌", "_access_token", "刷新令牌", "_refresh_token", "令牌", "_token", "分页", "_page", "下一页", "_next", "名称", "_name", "类型", "_type", "编号", "_id", "ID", "_ID",
)

func translated(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
		return name
	}
	return inEnglish.Replace(name)
}

var secretName = regexp.MustCompile(`(?i)authorization|cookie|token|secret|passw|credential|(^|[-_]|api)key$|(^|[-_])(pat|pass|jwt|bearer)$|[-_]pwd$`)

var harmlessName = regexp.MustCompile(`(?i)[-_](id|ttl|timeout|expiry|seconds|limit|length|type|name|mode)$|^idempotency-key$|max.*tokens$`)

// secretID matches the one kind of id that is a credential, as Vault's is.
var secretID = regexp.MustCompile(`(?i)secret[-_]id$`)

// IsSecretVariable reports whether a header or variable of this name holds a secret.
func IsSecretVariable(name string) bool {
	return secretName.MatchString(name) && !harmlessName.MatchString(name) || secretID.MatchString(name)
}

var secretArgument = regexp.MustCompile(`(?i)passw|passphrase|secret|credential|authorization|(api|private|access|signing|encryption|master|ssh|licen[cs]e)[-_]?key$|token$|(^|[-_])(jwt|pwd|cookies?|bearer|t?otp|cvv)$`)

// positionToken matches the tokens that say where a list goes on.
var positionToken = regexp.MustCompile(`(?i)(pag(e|in)|next|prev|continu|cursor|sync|start|resum|progress|request|idempot|^(client|base|quote|from|to)_?token)\w*$`)

// IsSecretArgument is IsSecretVariable for a tool's argument, where a plain "key" or a "page_token" is no secret.
func IsSecretArgument(name string) bool {
	if known, ok := arguments.Load(name); ok {
		return known.(bool)
	}
	english := translated(name)
	is := secretArgument.MatchString(english) && !positionToken.MatchString(english) && !harmlessName.MatchString(english)
	arguments.Store(name, is)
	return is
}

var secretLast = regexp.MustCompile(`(?i)(passw(or)?d|passphrase|secret|credentials?|authorization|key|token|jwt|pwd|cookies?|bearer|otp|cvv)([-_]?(value|text|plain|confirm\w*|header|\d))?$`)

// EndsInSecret is IsSecretArgument for a name that ends in the secret, as db_password does. One such as
// authorization_status or secretary is masked to be safe, but a log may well hold its value.
func EndsInSecret(name string) bool {
	return IsSecretArgument(name) && secretLast.MatchString(translated(name))
}

var arguments sync.Map // name to bool

// MentionsSecret is a quick test that spares most texts the search for named secrets. It must hold for every name that the patterns above match.
func MentionsSecret(text string) bool {
	lower := strings.ToLower(translated(text))
	return slices.ContainsFunc([]string{"pass", "secret", "credential", "authorization", "key", "token", "jwt", "cookie", "pwd", "pat", "bearer", "otp", "cvv"}, func(part string) bool {
		return strings.Contains(lower, part)
	})
}

var surelySecret = regexp.MustCompile(`(?i)(secret|password|passphrase|private_?key|(access|refresh)_?token)$`)

// IsSurelySecret reports whether a result holds a secret itself under this name, and not a hash or a hint of one.
func IsSurelySecret(name string) bool { return surelySecret.MatchString(translated(name)) }

var (
	// AboutSecrets matches a tool such as create_secret, whose argument "value" is one.
	AboutSecrets = regexp.MustCompile(`(?i)(secret|credential|password)s?(_?value)?$`)
	// DescribesSecret matches "The password of the account" and "登录密码", and not "Password policy" or "Secret name".
	DescribesSecret = regexp.MustCompile(`(?i)^(the |an? |your )?(new |plain-?text )?(secret value|password|passphrase|api key|private key)(\s*($|[.,;(])| (to|for|of|that)\b)|^(新|旧|原|当前|登录|用户|账号|账户|数据库|明文|的)*(密码|口令|私钥)($|[，。；（(])`)

	loginName = regexp.MustCompile(`(?i)jwt|session|bearer|auth`)
)

// IsLogin reports whether a value that an action saves under this name is a secret.
func IsLogin(name string) bool {
	return IsSecretVariable(name) || IsSecretArgument(name) || loginName.MatchString(name)
}
