package lang

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brianvoe/gofakeit/v7"
	"github.com/google/uuid"
)

// newGeneratorFunction builds a function from an appender that cannot fail.
func newGeneratorFunction(args int, direct func([]string) appender) function {
	return function{min: args, max: args, direct: direct, call: func(env *Env, values []Value) (Value, error) {
		texts := make([]string, len(values))
		for i, v := range values {
			texts[i] = Text(v)
		}
		text, err := direct(texts)(nil, env)
		return string(text), err
	}}
}

// NewUUID returns a random UUID. It uses the runtime's ChaCha8 generator, which needs no system
// call, lock or allocation.
func NewUUID() (id uuid.UUID) {
	binary.LittleEndian.PutUint64(id[:], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}

// AppendUUID appends id in canonical form, without allocating.
func AppendUUID(dst []byte, id uuid.UUID) []byte {
	dst = hex.AppendEncode(dst, id[:4])
	for i := 4; i < 10; i += 2 {
		dst = hex.AppendEncode(append(dst, '-'), id[i:i+2])
	}
	return hex.AppendEncode(append(dst, '-'), id[10:])
}

func appendUUID(dst []byte, _ *Env) ([]byte, error) { return AppendUUID(dst, NewUUID()), nil }

const (
	digits           = "0123456789"
	letters          = "abcdefghijklmnopqrstuvwxyz"
	upperCaseLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var alphabets = [256]string{
	'a': letters, 'A': upperCaseLetters, '0': digits, 'h': digits + "abcdef", 'H': digits + "ABCDEF",
	'z': letters + digits, 'x': letters + upperCaseLetters + digits,
}

func appendFromPattern(dst []byte, pattern string) []byte {
	for i := 0; i < len(pattern); i++ {
		c := pattern[i]
		if alphabet := alphabets[c]; alphabet != "" {
			c = alphabet[rand.IntN(len(alphabet))]
		} else if c == '\\' && i+1 < len(pattern) {
			i++
			c = pattern[i]
		}
		dst = append(dst, c)
	}
	return dst
}

func generateFromPattern(pattern string) string { return string(appendFromPattern(nil, pattern)) }

func appendLike(constants []string) appender {
	return func(dst []byte, _ *Env) ([]byte, error) { return appendFromPattern(dst, constants[0]), nil }
}

// generateNumber returns a random number in the inclusive range args[0] to args[1], with the
// larger of their numbers of decimal places.
func generateNumber(_ *Env, args []Value) (Value, error) {
	low, errLow := ToNumber(args[0])
	high, errHigh := ToNumber(args[1])
	if err := cmp.Or(errLow, errHigh); err != nil {
		return nil, err
	}
	width := high.Add(low.negate())
	if !width.units.IsInt64() || width.units.Sign() < 0 {
		return nil, fmt.Errorf("invalid random range %s to %s: expected low <= high, with fewer than 2^63 possible values", low, high)
	}
	step := NumberOf(int64(rand.Uint64N(width.units.Uint64() + 1)))
	step.scale = width.scale
	return narrowToInt(low.Add(step)), nil
}

func appendRandom(constants []string) appender {
	low, okLow := asInt(constants[0])
	high, okHigh := asInt(constants[1])
	if !okLow || !okHigh || high < low {
		return nil
	}
	return func(dst []byte, _ *Env) ([]byte, error) {
		return strconv.AppendInt(dst, int64(low+rand.IntN(high-low+1)), 10), nil
	}
}

func pickRandom(_ *Env, args []Value) (Value, error) {
	if args = flattenArguments(args); len(args) == 0 {
		return nil, nil
	}
	return pickOne(args...), nil
}

func pickOne[T any](choices ...T) T { return choices[rand.IntN(len(choices))] }

// callGenerator calls the generator with the given name, ignoring case.
func callGenerator(what, name string, generators map[string]func() string) (Value, error) {
	for key, generate := range generators {
		if strings.EqualFold(key, name) {
			return generate(), nil
		}
	}
	return nil, fmt.Errorf("unknown %s %q; expected one of: %s", what, name, strings.Join(slices.Sorted(maps.Keys(generators)), ", "))
}

var fakers = map[string]func() string{
	"name": gofakeit.Name, "firstName": gofakeit.FirstName, "lastName": gofakeit.LastName, "username": gofakeit.Username,
	"company": gofakeit.Company, "job": gofakeit.JobTitle, "product": gofakeit.ProductName, "color": gofakeit.Color,
	"street": gofakeit.Street, "city": gofakeit.City, "state": gofakeit.State, "zip": gofakeit.Zip, "country": gofakeit.Country,
	"word": gofakeit.Word, "ipv4": gofakeit.IPv4Address, "userAgent": gofakeit.UserAgent,
	"sentence":   func() string { return gofakeit.Sentence() },
	"creditCard": func() string { return gofakeit.CreditCardNumber(nil) },
	"password":   func() string { return generateFromPattern("Aaxxxxxxxxxxx0!") },
	// example.com is reserved, so an application under load sends mail to no real address.
	"email": func() string {
		return strings.ToLower(gofakeit.FirstName()) + generateFromPattern(".zzzzzzzz") + "@example.com"
	},
}

func generateFake(_ *Env, args []Value) (Value, error) {
	return callGenerator("kind of data", Text(args[0]), fakers)
}

// The American and British numbers are from the ranges set aside for fiction.
var phones = map[string]func() string{
	"CN": func() string {
		return pickOne("130", "135", "138", "139", "150", "158", "176", "186", "188", "199") + generateFromPattern("00000000")
	},
	"US": func() string {
		return pickOne("202", "212", "312", "415", "617", "702", "808") + "55501" + generateFromPattern("00")
	},
	"GB": func() string { return "07700900" + generateFromPattern("000") },
}

var idCards = map[string]func() string{"CN": generateChineseID, "ES": generateSpanishID, "ZA": generateSouthAfricanID}

func getCountry(args []Value) string {
	if len(args) == 0 {
		return "CN"
	}
	return Text(args[0])
}

func generatePhone(_ *Env, args []Value) (Value, error) {
	return callGenerator("country", getCountry(args), phones)
}
func generateIDCard(_ *Env, args []Value) (Value, error) {
	return callGenerator("country", getCountry(args), idCards)
}

// generateBirthDate returns the birth date of an adult.
func generateBirthDate() time.Time { return time.Now().AddDate(-19, 0, -rand.IntN(45*365)) }

// generateChineseID returns a district code, a birth date, a serial number and an ISO 7064 MOD 11-2 check
// character.
func generateChineseID() string {
	id := pickOne("110101", "110105", "120101", "310101", "310104", "320102", "330102", "420102", "440106", "510104") +
		generateBirthDate().Format("20060102") + fmt.Sprintf("%03d", 1+rand.IntN(999))
	total := 0
	for _, c := range id {
		total = (total + int(c-'0')) * 2 % 11
	}
	return id + string("10X98765432"[total])
}

func generateSpanishID() string {
	n := rand.IntN(100_000_000)
	return fmt.Sprintf("%08d%c", n, "TRWAGMYFPDXBNJZSQVHLCKE"[n%23])
}

// generateSouthAfricanID ends in a Luhn check digit.
func generateSouthAfricanID() string {
	id := generateBirthDate().Format("060102") + generateFromPattern("0000") + "08"
	total := 0
	for i, c := range id {
		d := int(c-'0') << (i % 2)
		total += d/10 + d%10
	}
	return id + strconv.Itoa((10-total%10)%10)
}
