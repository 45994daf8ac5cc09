package lang

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/formats/form"
	"github.com/reprise/reprise/internal/formats/html"
	"github.com/reprise/reprise/internal/zerocopy"
)

type function struct {
	min, max int
	call     Func
	// bind, if set, builds call at compile time from the leading literal arguments, which it
	// validates.
	bind func(constants []string, n *requirements) (Func, error)
	// direct, if set, returns an appender for a call with min literal arguments, or nil.
	direct      func(constants []string) appender
	sent        bool // reads the entity being sent
	sentHeaders bool // reads its finished headers
	allowUnset  bool // its only argument may be an unset variable
}

func (f function) formatArity() string {
	switch {
	case f.max < 0:
		return fmt.Sprintf("at least %d arguments", f.min)
	case f.min != f.max:
		return fmt.Sprintf("%d to %d arguments", f.min, f.max)
	case f.min == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", f.min)
}

// functions is the table of built-in functions.
var functions = map[string]function{
	"at":             {min: 1, max: 1, bind: withPath(readFirst, false), direct: appendAt},
	"every":          {min: 1, max: 1, bind: withPath(readAll, false)},
	"sent":           {min: 1, max: 1, bind: withPath(readSent, true), sent: true},
	"raw":            {min: 1, max: 1, bind: withPath(readRaw, true)},
	"recorded":       {min: 1, max: 1, bind: withPath(readRecorded, true)},
	"body":           {call: readBody, sent: true},
	"sentLength":     {call: getSentLength, sent: true},
	"receivedLength": {bind: getReceivedLength},
	"sentAt":         newEnvFunction(func(env *Env) Value { return toUnixMilli(env.SentAt) }),
	"receivedAt":     newEnvFunction(func(env *Env) Value { return toUnixMilli(env.ReceivedAt) }),
	"elapsed":        newEnvFunction(func(env *Env) Value { return int(env.ReceivedAt.Sub(env.SentAt).Milliseconds()) }),
	"cookie":         {min: 1, max: 1, call: readCookie, direct: appendCookie},
	"env":            {min: 1, max: 2, call: readEnvironment},
	"isSet":          {min: 1, max: 1, allowUnset: true, call: func(_ *Env, args []Value) (Value, error) { return args[0] != nil, nil }},

	"uuid":   newGeneratorFunction(0, func([]string) appender { return appendUUID }),
	"like":   newGeneratorFunction(1, appendLike),
	"random": {min: 2, max: 2, call: generateNumber, direct: appendRandom},
	"pick":   {min: 1, max: -1, call: pickRandom},
	"fake":   {min: 1, max: 1, bind: withCompileTimeCheck(generateFake)},
	"phone":  {max: 1, bind: withCompileTimeCheck(generatePhone)},
	"idCard": {max: 1, bind: withCompileTimeCheck(generateIDCard)},

	"unix":      newClockFunction(time.Time.Unix),
	"unixMilli": newClockFunction(time.Time.UnixMilli),
	"now":       {max: 3, bind: withCompileTimeCheck(formatNow("iso"))},
	"date":      {max: 3, bind: withCompileTimeCheck(formatNow("YYYY-MM-DD"))},
	"shifted":   {min: 1, max: 1, bind: withCompileTimeCheck(shiftTime)},

	"md5":    newDigestFunction("md5"),
	"sha1":   newDigestFunction("sha1"),
	"sha256": newDigestFunction("sha256"),
	"sha384": newDigestFunction("sha384"),
	"sha512": newDigestFunction("sha512"),
	"crc32":  newTextFunction(func(s string) string { return fmt.Sprint(crc32.ChecksumIEEE(zerocopy.ToBytes(s))) }),
	"hmac":   {min: 3, max: 3, call: computeHMAC},

	"aesEncrypt": newStringsFunction(3, 4, encryptAES),
	"aesDecrypt": newStringsFunction(3, 4, decryptAES),
	"rsaEncrypt": newStringsFunction(3, 3, encryptRSA),
	"rsaKey":     newStringsFunction(1, 2, buildRSAKey),
	"sign":       newStringsFunction(3, 3, signText),
	"jwt":        newStringsFunction(3, 4, buildJWT),
	"totp":       newStringsFunction(1, 4, func(args []string) (string, error) { return computeTOTP(args, time.Now()) }),
	"charset":    newStringsFunction(2, 2, encodeCharset),
	"awsSigV4":   {min: 4, max: 4, call: signAWSRequest, sent: true, sentHeaders: true},

	"base64":    newTextFunction(func(s string) string { return base64.StdEncoding.EncodeToString(zerocopy.ToBytes(s)) }),
	"base64url": newTextFunction(func(s string) string { return base64.RawURLEncoding.EncodeToString(zerocopy.ToBytes(s)) }),
	"hex":       newTextFunction(func(s string) string { return hex.EncodeToString(zerocopy.ToBytes(s)) }),
	"unbase64":  decodeFunction(decodeBase64),
	"unhex":     decodeFunction(hex.DecodeString),
	"urlencode": newTextFunction(func(s string) string { return string(percent.Escape(nil, zerocopy.ToBytes(s))) }),
	"urldecode": newTextFunction(func(s string) string { return string(percent.Unescape(nil, zerocopy.ToBytes(s))) }),
	"unform":    newTextFunction(func(s string) string { return string(form.Escaping.Unescape(nil, zerocopy.ToBytes(s))) }),
	"html":      newTextFunction(func(s string) string { return string(html.Escaping.Escape(nil, zerocopy.ToBytes(s))) }),
	"json":      {min: 1, max: 1, call: func(_ *Env, args []Value) (Value, error) { return toJSON(args[0]), nil }},
	"verbatim":  newTextFunction(func(s string) string { return s }),
	"string":    newTextFunction(func(s string) string { return s }),
	"lower":     newTextFunction(strings.ToLower),
	"upper":     newTextFunction(strings.ToUpper),
	"sized":     {min: 2, max: 2, call: requireSize},
	"pad":       {min: 2, max: 2, call: padWithZeros},
	"group":     {min: 2, max: 3, call: extractGroup},
	"added":     {min: 2, max: 2, call: findAddedLine},
	"len":       {min: 1, max: 1, call: computeLength},
	"size":      {min: 1, max: 1, call: func(_ *Env, args []Value) (Value, error) { return len(Text(args[0])), nil }},

	"number": newNumberFunction(func(n Number) Number { return n }),
	"floor":  newNumberFunction(Number.roundDown),
	"ceil":   newNumberFunction(func(n Number) Number { return n.negate().roundDown().negate() }),
	"int":    newNumberFunction(truncateText),
	"abs":    newNumberFunction(func(n Number) Number { return slices.MaxFunc([]Number{n, n.negate()}, Number.Cmp) }),
	"round":  {min: 1, max: 2, call: roundNumber},
	"sum":    foldFunction(Number.Add, 0),
	"min":    foldFunction(func(a, b Number) Number { return slices.MinFunc([]Number{a, b}, Number.Cmp) }, nil),
	"max":    foldFunction(func(a, b Number) Number { return slices.MaxFunc([]Number{a, b}, Number.Cmp) }, nil),
}

func newEnvFunction(f func(*Env) Value) function {
	return function{call: func(env *Env, _ []Value) (Value, error) { return f(env), nil }}
}

// newTextFunction adapts a function of one string. A nil argument gives nil, so that the hash or
// encoding of a missing value is never sent.
func newTextFunction(f func(string) string) function {
	return decodeFunction(func(s string) ([]byte, error) { return zerocopy.ToBytes(f(s)), nil })
}

// newStringsFunction adapts a function of several strings. A nil argument gives nil.
func newStringsFunction(minArgs, maxArgs int, f func(args []string) (string, error)) function {
	return function{min: minArgs, max: maxArgs, call: func(_ *Env, values []Value) (Value, error) {
		args := make([]string, len(values))
		for i, v := range values {
			if v == nil {
				return nil, nil
			}
			args[i] = Text(v)
		}
		return f(args)
	}}
}

func decodeFunction(f func(string) ([]byte, error)) function {
	return function{min: 1, max: 1, call: func(_ *Env, args []Value) (Value, error) {
		if args[0] == nil {
			return nil, nil
		}
		data, err := f(Text(args[0]))
		return string(data), err
	}}
}

// withCompileTimeCheck calls f once at compile time, so that an invalid literal argument is reported
// before any request is sent.
func withCompileTimeCheck(f Func) func([]string, *requirements) (Func, error) {
	return func(constants []string, _ *requirements) (_ Func, err error) {
		if len(constants) > 0 {
			_, err = f(new(Env), toList(constants))
		}
		return f, err
	}
}

func readEnvironment(_ *Env, args []Value) (Value, error) {
	if value, ok := os.LookupEnv(Text(args[0])); ok {
		return value, nil
	}
	if len(args) > 1 {
		return args[1], nil
	}
	return nil, fmt.Errorf("the environment variable %s is not set", Text(args[0]))
}

var hashes = map[string]func() hash.Hash{"md5": md5.New, "sha1": sha1.New, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New}

// findHash returns the hash with a name such as sha256 or SHA-256, or nil.
func findHash(name string) func() hash.Hash {
	return hashes[strings.ReplaceAll(strings.ToLower(name), "-", "")]
}

func computeDigest(h hash.Hash, text string) string {
	h.Write(zerocopy.ToBytes(text))
	return string(h.Sum(nil))
}

func newDigestFunction(name string) function {
	return newTextFunction(func(s string) string { return computeDigest(hashes[name](), s) })
}

func computeHMAC(_ *Env, args []Value) (Value, error) {
	newHash := findHash(Text(args[0]))
	if newHash == nil {
		return nil, errors.New(`invalid hmac algorithm: expected "md5", "sha1", "sha256", "sha384" or "sha512"`)
	}
	if args[1] == nil || args[2] == nil {
		return nil, nil
	}
	return computeDigest(hmac.New(newHash, zerocopy.ToBytes(Text(args[1]))), Text(args[2])), nil
}

var toStandardBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "")

func decodeBase64(s string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(toStandardBase64.Replace(s))
}

func padWithZeros(_ *Env, args []Value) (Value, error) {
	width, err := Int(args[1])
	if err != nil || width > maxDigits {
		return nil, fmt.Errorf("invalid pad width %s: expected an integer up to %d", describeValue(args[1]), maxDigits)
	}
	if args[0] == nil {
		return nil, nil
	}
	text := Text(args[0])
	return strings.Repeat("0", max(int(width)-utf8.RuneCountInString(text), 0)) + text, nil
}

// findAddedLine returns the last line of args[1] that args[0] does not contain.
func findAddedLine(_ *Env, args []Value) (Value, error) {
	before := map[string]bool{"": true}
	for line := range strings.SplitSeq(Text(args[0]), "\n") {
		before[line] = true
	}
	for _, line := range slices.Backward(strings.Split(Text(args[1]), "\n")) {
		if !before[line] && args[0] != nil {
			return line, nil
		}
	}
	return nil, errors.New("the list has no new row")
}

func computeLength(_ *Env, args []Value) (Value, error) {
	if list, ok := asList(args[0]); ok {
		return len(list), nil
	}
	return utf8.RuneCountInString(Text(args[0])), nil
}

var patterns = newCache(regexp.Compile)

// extractGroup returns a capture group of the pattern's first match. args[2] is the group's number
// or name; the default is the first group.
func extractGroup(_ *Env, args []Value) (Value, error) {
	pattern, err := patterns.get(Text(args[1]))
	if err != nil {
		return nil, err
	}
	n := min(1, pattern.NumSubexp())
	if len(args) > 2 {
		var numbered bool
		if n, numbered = asInt(args[2]); !numbered {
			n = pattern.SubexpIndex(Text(args[2]))
		}
		if n < 0 || n > pattern.NumSubexp() {
			return nil, fmt.Errorf("%s has no group %s", pattern, Text(args[2]))
		}
	}
	text := Text(args[0])
	if m := pattern.FindStringSubmatchIndex(text); m != nil && m[2*n] >= 0 && args[0] != nil {
		return text[m[2*n]:m[2*n+1]], nil
	}
	return nil, nil
}

func newNumberFunction(f func(Number) Number) function {
	return function{min: 1, max: 1, call: func(_ *Env, args []Value) (Value, error) {
		if args[0] == nil {
			return nil, nil
		}
		n, err := ToNumber(args[0])
		return narrowToInt(f(n)), err
	}}
}

func truncateText(n Number) Number {
	if n.toInt().Sign() < 0 {
		return n.negate().roundDown().negate()
	}
	return n.roundDown()
}

func roundNumber(env *Env, args []Value) (_ Value, err error) {
	var findLocations int64
	if len(args) > 1 {
		if findLocations, err = Int(args[1]); err != nil || findLocations < 0 || findLocations > maxDigits {
			return nil, fmt.Errorf("invalid number of decimal places %s: expected 0 to %d", describeValue(args[1]), maxDigits)
		}
	}
	return newNumberFunction(func(n Number) Number { return n.rescale(int(findLocations)) }).call(env, args)
}

// flattenArguments returns args or, if the only argument is a list, its items.
func flattenArguments(args []Value) []Value {
	if list, ok := asList(args[0]); ok && len(args) == 1 {
		return list
	}
	return args
}

func foldFunction(combine func(a, b Number) Number, emptyResult Value) function {
	return function{min: 1, max: -1, call: func(_ *Env, args []Value) (Value, error) {
		if args = flattenArguments(args); len(args) == 0 {
			return emptyResult, nil
		}
		var total Number
		for i, arg := range args {
			n, err := ToNumber(arg)
			if err != nil {
				return nil, err
			}
			if i > 0 {
				n = combine(total, n)
			}
			total = n
		}
		return narrowToInt(total), nil
	}}
}

func requireSize(_ *Env, args []Value) (Value, error) {
	size, err := Int(args[1])
	if text := Text(args[0]); err == nil && int64(len(text)) != size {
		err = fmt.Errorf("the value has %d bytes, expected %d: another length would corrupt the body; add a codec for its format", len(text), size)
	}
	return args[0], err
}
