package valueclass

import (
	"slices"
	"strings"
)

// A Hint is what the name of a field suggests about its value. It is one piece of evidence, and
// NoHint proves nothing. A greater Hint is a stronger indication of a secret.
type Hint int

// The hints, with examples of names.
const (
	NoHint       Hint = iota
	AccountHint       // identifies a user: username, email
	KeyHint           // a credential or an identifier: code, key, signature
	SessionHint       // a credential if the value is high-entropy: session, auth
	TokenHint         // a generated credential: access_token, apiKey
	PasswordHint      // a credential that a person types: password, pin, smsCode
)

// The table of field-name hints. A word matches the last word of a name. A suffix matches the end
// of its last words, joined.
var (
	// qualifierWords can end a name without changing what its value is.
	qualifierWords = NewSet("confirm confirmation repeat again new old current value hash hint text field input box raw plain")

	passwordWords    = NewSet("pass pw pin otp totp cvv cvc senha mdp 密码 пароль パスワード")
	passwordSuffixes = strings.Fields(`password passwords passwd pwd passphrase passcode secret
		passwort kennwort wachtwoord contraseña contrasena motdepasse`)
	tokenSuffixes = strings.Fields(`token tokens csrf xsrf jwt authorization bearer samlresponse sessionid sessid sesskey
		apikey accesskey secretkey privatekey authkey sessionkey licensekey subscriptionkey clientkey appkey codeverifier nonce`)
	sessionWords = NewSet("session sid auth authentication credential credentials cookie assertion")
	keyWords     = NewSet("code codes key keys sig signature ticket")
	accountWords = NewSet("user username userid uname usr login email mail account phone mobile identifier principal")

	// factorWords make a following "code" or "answer" an authentication factor.
	factorWords = NewSet(`mfa fa tfa factor otp totp sms verification verify recovery backup reset security secret pin
		authenticator time`)
	// identifierKeyWords precede a "key" that identifies and does not authorize.
	identifierKeyWords = NewSet("idempotency socket websocket cache public partition routing")

	// authenticationWords name an operation that establishes or changes a credential.
	authenticationWords = NewSet("login logon signin signon signup auth authenticate mfa fa otp totp password passwd pin credentials")
	// publicWords end the name of a value that a protocol or program chooses, or of a quantity.
	publicWords = NewSet(`method type action op operation event service scope jsonrpc query version locale lang language
		format id url uri etag checksum timestamp amount total price quantity`)
)

// GetHint returns the hint for the name of a field, header or cookie.
func GetHint(name string) Hint {
	var buffer [8]string
	words := appendWords(buffer[:0], name)
	for len(words) > 1 && qualifierWords[words[len(words)-1]] {
		words = words[:len(words)-1]
	}
	if len(words) == 0 {
		return NoHint
	}
	last, previous := words[len(words)-1], ""
	if len(words) > 1 {
		previous = words[len(words)-2]
	}
	joined := strings.Join(words[max(0, len(words)-3):], "")
	isSuffix := func(suffix string) bool { return strings.HasSuffix(joined, suffix) }
	switch {
	case passwordWords[last] || slices.ContainsFunc(passwordSuffixes, isSuffix):
		return PasswordHint
	case factorWords[previous] && (last == "code" || last == "codes" || last == "answer"):
		return PasswordHint
	case slices.ContainsFunc(tokenSuffixes, isSuffix):
		return TokenHint
	case sessionWords[last]:
		return SessionHint
	case keyWords[last] && !identifierKeyWords[previous]:
		return KeyHint
	case accountWords[last] || accountWords[previous] && slices.Contains([]string{"name", "id", "address", "number"}, last):
		return AccountHint
	}
	return NoHint
}

// IsPasswordName reports whether name suggests a credential that a person types.
func IsPasswordName(name string) bool { return GetHint(name) == PasswordHint }

// IsSecretName reports whether name suggests a password, token or key, whatever the value.
func IsSecretName(name string) bool { return GetHint(name) >= TokenHint }

// IsAuthenticationName reports whether the name of an operation suggests that it establishes or
// changes a credential.
func IsAuthenticationName(name string) bool {
	previous := ""
	for _, word := range Split(name) {
		if authenticationWords[word] || authenticationWords[previous+word] || strings.HasSuffix(word, "password") {
			return true
		}
		previous = word
	}
	return false
}

// IsPublicName reports whether name suggests a protocol constant, an identifier or a quantity.
func IsPublicName(name string) bool {
	words := Split(name)
	if count := len(words); count > 1 && words[count-1] == "name" { // operationName, methodName
		words = words[:count-1]
	}
	return len(words) > 0 && publicWords[words[len(words)-1]]
}

// IsQualifierName reports whether name is only a qualifier, such as "new" or "confirm".
func IsQualifierName(name string) bool { return qualifierWords[strings.ToLower(name)] }
