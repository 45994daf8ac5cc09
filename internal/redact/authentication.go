package redact

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

const (
	// maxAuthenticationInputs bounds the values of a submission that can be a login or registration.
	maxAuthenticationInputs = 200
	// maxLoginInputs is the number of typed values above which a form also has profile data.
	maxLoginInputs = 3
)

// cookieUsage counts the requests that sent a cookie and the responses that gave it a new value.
type cookieUsage struct{ sentCount, issuedCount int }

func (f *finder) countCookie(name string, isNewValue bool) {
	if f.cookies[name] == nil {
		f.cookies[name] = &cookieUsage{}
	}
	if usage := f.cookies[name]; !f.current.fromClient && isNewValue {
		usage.issuedCount++
	} else if f.current.fromClient && f.submissions[len(f.submissions)-1].class != namer.Static {
		usage.sentCount++
	}
}

var (
	accessTokenName = regexp.MustCompile(`(?i)^(token|jwt|ticket)$|(access|auth|refresh|\bid|session|api)[_-]?(token|key)$|session|sid$`)
	csrfName        = regexp.MustCompile(`(?i)[cx]srf|nonce|forgery|authenticity`)
	emailAddress    = regexp.MustCompile(`^[\w.+-]+@[\w.-]+\.[A-Za-z]{2,}$`)
	// Compiling this at initialization would add milliseconds to every command.
	getAccountNamePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\pL[\pL\pN_.@+\\-]{1,63}$`) })
)

// isCredential reports whether s authenticates later requests. A cookie that changes with most
// responses does not show which of them was the login.
func (f *finder) isCredential(s *secret) bool {
	if usage := f.cookies[s.name]; usage != nil && usage.issuedCount >= 3 && 2*usage.issuedCount > usage.sentCount {
		return false
	}
	return (s.isPresented || accessTokenName.MatchString(s.name)) && !csrfName.MatchString(s.name)
}

// getSignature is equal for the attempts of one operation, such as a failed and a successful login.
func (s *submission) getSignature() string {
	parts := []string{s.name, s.Method, s.exchange.Request.Path()}
	for _, in := range s.inputs {
		parts = append(parts, in.name)
	}
	return strings.Join(parts, "\x00")
}

// getOperationName returns the last two path segments and the name of the remote procedure.
func (s *submission) getOperationName() string {
	if s.isMessage() {
		return s.name
	}
	segments := strings.Split(strings.Trim(s.exchange.Request.Path(), "/"), "/")
	name := strings.Join(segments[max(0, len(segments)-2):], " ")
	if parts := strings.SplitN(s.name, " ", 3); len(parts) == 3 {
		name += " " + parts[2]
	}
	return name
}

// addAuthenticationSecrets adds what the client supplied, other than the account name, in each
// submission that established or changed a credential.
func (f *finder) addAuthenticationSecrets() {
	issuingSignatures := map[string]bool{}
	for _, s := range f.secrets {
		issuedAt := s.position
		if s.fromClient {
			issuedAt = f.getTrace(s.value).firstServed
		}
		if submission := f.submissionByReply[issuedAt]; submission != nil && issuedAt <= s.position && f.isCredential(s) {
			issuingSignatures[submission.getSignature()] = true
		}
	}
	pairOperations := map[[2]string]string{}
	for _, s := range f.submissions {
		if len(s.inputs) == 0 || len(s.inputs) > maxAuthenticationInputs || s.class == namer.Static {
			continue
		}
		form := f.newForm(s)
		isWrite := s.isMessage() || !session.IsSafe(s.Method)
		isNamed := valueclass.IsAuthenticationName(s.getOperationName()) || slices.ContainsFunc(s.inputs, func(in input) bool {
			return valueclass.IsPublicName(in.name) && len(in.value) < 32 && !isLocator(in.value) && valueclass.IsAuthenticationName(in.value)
		})
		isRejected := !s.isMessage() && s.exchange.Response != nil && s.exchange.Response.Status == http.StatusUnauthorized
		isIssuing := issuingSignatures[s.getSignature()]
		switch {
		case isNamed && (isWrite || len(form.typed) >= 2), form.hasAccount && (isIssuing || isRejected), isWrite && form.changesPassword():
			form.addSecrets(true)
		case isWrite && isIssuing:
			form.addSecrets(false)
		case s.Header.Get("Authorization") == "":
			form.addInlinePassword(pairOperations)
		}
		form.addCodes()
	}
}

// A form is a submission with its inputs classified.
type form struct {
	*finder
	submission *submission
	// typed are the inputs that the client supplied: not constants, and in no earlier response.
	typed       []input
	hasAccount  bool // an input is an account name by its hint or its shape
	hasPassword bool // an input is a password by its hint, or equals a known password
}

func (f *finder) isTyped(s *submission, in input) bool {
	isOperation := slices.Contains(strings.Fields(s.name), in.value) || in.name == "query" && strings.Contains(in.value, "{")
	return !isBlank(in.value) && !isOperation && !f.isServedBefore(in.value, s.at.position)
}

func isAccount(in input) bool {
	return in.hint == valueclass.AccountHint || in.hint == valueclass.NoHint && emailAddress.MatchString(in.value)
}

func (f *finder) isPassword(in input) bool {
	known := f.lookupSecret(in.value)
	return !isBlank(in.value) && (in.hint == valueclass.PasswordHint || known != nil && known.hint == valueclass.PasswordHint && known.isGlobal)
}

func (f *finder) newForm(s *submission) *form {
	result := &form{finder: f, submission: s}
	for _, in := range s.inputs {
		result.hasAccount = result.hasAccount || isAccount(in)
		result.hasPassword = result.hasPassword || f.isPassword(in)
		isToken := in.hint == valueclass.TokenHint || in.hint == valueclass.SessionHint && isOpaque(in.value)
		isConstant := len(in.value) < minPatternLength || valueclass.IsPublicName(in.name) || strings.HasPrefix(in.value, "/") || strings.Contains(in.value, "://") ||
			strings.HasPrefix(in.value, "{") && strings.HasSuffix(in.value, "}") || !in.isString && (len(in.value) > 10 || !valueclass.IsNumber(in.value))
		if isAccount(in) || f.isPassword(in) || f.isTyped(s, in) && !isToken && !isConstant {
			result.typed = append(result.typed, in)
		}
	}
	return result
}

// isDisplayed reports whether a later response contains the value.
func (f *form) isDisplayed(in input) bool {
	return f.getTrace(in.value).lastServed > f.submission.at.position
}

// hasConfirmation reports whether a value other than the account name was typed twice.
func (f *form) hasConfirmation() bool {
	for i, in := range f.typed {
		if !isAccount(in) && slices.ContainsFunc(f.typed[:i], func(other input) bool { return other.value == in.value }) {
			return true
		}
	}
	return false
}

// changesPassword reports whether the form has a password and a replacement for it.
func (f *form) changesPassword() bool {
	return f.hasPassword && len(f.typed) <= maxLoginInputs+1 &&
		(f.hasConfirmation() || slices.ContainsFunc(f.typed, func(in input) bool {
			return valueclass.IsQualifierName(in.name) && !isPositional(in.name)
		}))
}

// findUnnamedAccount returns the index in f.typed of an account name that has no hint, or -1.
func (f *form) findUnnamedAccount() int {
	if f.hasAccount || len(f.typed) < 2 {
		return -1
	}
	if index := slices.IndexFunc(f.typed, func(in input) bool { return f.isDisplayed(in) && !f.isPassword(in) }); index >= 0 {
		return index
	}
	if f.hasConfirmation() && !f.hasPassword || f.changesPassword() && len(f.typed) <= maxLoginInputs || valueclass.IsPasswordName(f.submission.getOperationName()) {
		return -1
	}
	if f.hasPassword {
		if index := slices.IndexFunc(f.typed, f.isPassword); index > 0 || len(f.typed) > 2 {
			return index - 1
		}
		return 1
	}
	// The account name comes first, unless a serializer has sorted the members.
	if first, second := f.typed[0], f.typed[1]; first.name < second.name && !isPositional(first.name) && !strings.Contains(f.submission.Header.MediaType(), "form") {
		return -1
	}
	return 0
}

// addSecrets adds the typed values other than the account name. Without isCertain the submission
// may only have started a session, as the first item in a cart does.
func (f *form) addSecrets(isCertain bool) {
	const maxPasswordLength = 64
	accountIndex, found := f.findUnnamedAccount(), f.hasPassword
	hasProfileData := len(f.typed) > maxLoginInputs
	if !isCertain && !f.hasPassword && hasProfileData {
		return
	}
	for index, in := range f.typed {
		isData := (hasProfileData || !isCertain) && f.isDisplayed(in) || !isCertain && len(in.value) > maxPasswordLength
		if index != accountIndex && !isAccount(in) && !isData && !f.isMarkupAroundPassword(in.value) {
			f.addInputSecret(f.submission, in, ByAuthentication)
			found = true
		}
	}
	if found || !isCertain {
		return
	}
	// The password is very short, or a page contains the same word. It follows the account name.
	inputs := f.submission.inputs
	if index := slices.IndexFunc(inputs, isAccount); index >= 0 && index+1 < len(inputs) {
		if in := inputs[index+1]; in.hint == valueclass.NoHint && !isBlank(in.value) && !isAccount(in) && !valueclass.IsPublicName(in.name) && !isLocator(in.value) && !isOpaque(in.value) {
			f.addInputSecret(f.submission, in, ByAuthentication)
		}
	}
}

// isMarkupAroundPassword reports whether value is a document that contains a known password. Only
// that password is replaced, so that the document still replays.
func (f *finder) isMarkupAroundPassword(value string) bool {
	return strings.HasPrefix(value, "<") && slices.ContainsFunc(f.secrets, func(s *secret) bool {
		return s.hint == valueclass.PasswordHint && s.isGlobal && strings.Contains(value, ">"+s.value+"<")
	})
}

// addInlinePassword finds the password of an API that takes it with every call: a value next to an
// account name that no response displays, and that either resembles a password or is sent with
// that name to another operation. pairOperations maps each such pair to its first operation.
func (f *form) addInlinePassword(pairOperations map[[2]string]string) {
	for i := 1; i < len(f.typed) && !f.hasPassword; i++ {
		account, in := f.typed[i-1], f.typed[i]
		isPair := account.isArgument && in.isArgument && getAccountNamePattern().MatchString(account.value) ||
			isAccount(account) && len(f.typed) == 2 && !isAccount(in)
		if !isPair || !in.isString || f.isDisplayed(in) || strings.Contains(in.value, " ") {
			continue
		}
		pair := [2]string{account.value, in.value}
		if pairOperations[pair] == "" {
			pairOperations[pair] = f.submission.name
		}
		if isMixed(in.value) && !valueclass.IsDigit(in.value[0]) || in.isArgument && pairOperations[pair] != f.submission.name {
			f.addInputSecret(f.submission, in, ByAuthentication)
		}
	}
}

// addCodes adds one-time codes, and the security code that follows a payment card number.
func (f *form) addCodes() {
	const maxCardFieldDistance = 4
	codeLength, cardIndex := 0, 0
	for index, in := range f.submission.inputs {
		for c := range scanShapes(in.value) {
			if c.name == cardNumberName {
				codeLength, cardIndex = 3, index
				if strings.HasPrefix(c.value, "34") || strings.HasPrefix(c.value, "37") {
					codeLength = 4
				}
			}
		}
		isSecurityCode := len(in.value) == codeLength && index-cardIndex <= maxCardFieldDistance && in.isString &&
			!valueclass.IsPublicName(in.name) && (codeLength == 3 || !strings.HasPrefix(in.value, "20"))
		isOneTimeCode := strings.EqualFold(in.name, "code") && len(in.value) >= 6 && len(in.value) <= 8 &&
			len(f.typed) <= 2 && len(f.submission.Body) > 0 && f.isTyped(f.submission, in) && !f.isDisplayed(in)
		if valueclass.IsNumber(in.value) && (isSecurityCode || isOneTimeCode) {
			f.addInputSecret(f.submission, in, ByAuthentication)
		}
	}
}

// addInputSecret marks in, an input of s, as a secret that a person typed.
func (f *finder) addInputSecret(s *submission, in input, reason Reason) {
	f.current = s.at
	in.hint = valueclass.PasswordHint
	secret := f.addSecret(in.candidate, reason, isSearchable(in.value))
	if !slices.Contains(secret.fieldNames, in.name) {
		secret.fieldNames = append(secret.fieldNames, in.name)
	}
	f.hasSecretField[s.body] = true
}
