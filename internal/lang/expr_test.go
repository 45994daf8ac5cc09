package lang

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
)

func newFixture() (*Scope, *Env) {
	scope, env := NewScope(), &Env{Response: newTestSubject(order), Shift: 36 * time.Hour}
	for name, value := range map[string]string{
		"id": "9007199254740993", "price": "10.50", "code": "007", "count": "3", "in": "keyword",
		"row.email": "a@b", "row.first name": "Ann", "braces": "{{ id }}",
	} {
		env.SetString(scope.Var(name), value)
	}
	scope.Var("unset")
	scope.Optional("maybe")
	return scope, env
}

func render(source string) (string, error) {
	scope, env := newFixture()
	t, err := scope.Template(source)
	if err != nil {
		return "", err
	}
	return t.Render(env)
}

func TestExpressions(t *testing.T) {
	t.Setenv("LANG_TEST", "set")
	for source, expected := range map[string]string{
		`id == 9007199254740993`:  "true",
		`id == 9007199254740992`:  "false",
		`id > "9007199254740992"`: "true",
		`id + 1`:                  "9007199254740994",
		`id * id`:                 "81129638414606699710187514626049",
		`0.1 + 0.2 == 0.3`:        "true",
		`"é" + 1.50`:              "é1.50",
		`price + 1`:               "11.50",
		`price == 10.5`:           "true",
		`price / 4`:               "2.625",
		`1 / 3`:                   "0.3333333333333333",
		`-count % 2`:              "-1",
		`2 ** 70`:                 "1180591620717411303424",
		`code == 7`:               "true",
		`code == "7"`:             "false",
		`count < "10"`:            "true",
		`"b" > "a"`:               "true",
		`count + code`:            "3007",
		`count in [1, 3]`:         "true",
		`count not in 4..9`:       "true",
		`in`:                      "keyword",
		`row.email`:               "a@b",
		`row["first name"] + "!"`: "Ann!",
		`braces`:                  "{{ id }}",
		`unset ?? "none"`:         "none",
		`isSet(unset) || !count`:  "false",
		`unset == nil`:            "true",
		`let n = count * 2; n`:    "6",
		`id[0:count]`:             "900",
		`id matches "^\\d+$"`:     "true",
		`id contains 199`:         "true",
		`count > 2 ? "y" : "n"`:   "y",

		`at("response/body/id") == id`:                         "true",
		`at("response/body/none") > 1`:                         "false",
		`at("response/body/none") ?? ""`:                       "",
		`at("response/body/items/item[" + 2 + "]/n")`:          "b",
		`every("response/body//n")`:                            `["a","b"]`,
		`count(every("response/body//id"), # == id)`:           "2",
		`sum(every("response/body/items/item/id"))`:            "18014398509481985",
		`receivedLength() == size(at("response/text"))`:        "true",
		`[round(2.345, 2), floor(-1.5), ceil(1.2), int(-1.9)]`: "[2.35,-2,2,-1]",
		`[min(count, 2), max(price, 2), abs(-2), len("é")]`:    "[2,10.50,2,1]",
		`group("a=1,b=22", "b=(\\d+)")`:                        "22",
		`group("a=1", "(?P<k>.)=(.)", "k")`:                    "a",
		`env("LANG_TEST") + env("LANG_ABSENT", "!")`:           "set!",
		`split("a,b", ",")[1] | upper()`:                       "B",
		`added("a\nc", "a\nb\nc")`:                             "b",
		`added(at("response/body/none >> all"), "a")`:          "a",
		`at("response/body/none >> all") == ""`:                "true",
		`pad(count, 4)`:                                        "0003",
		`json({"a": count, "b": "<\""})`:                       `{"a":"3","b":"<\""}`,
		`urlencode("a b+/") + urldecode("%2B+")`:               "a%20b%2B%2F++",
		`unbase64(base64("ÿÿ")) + unhex(hex("z"))`:             "ÿÿz",
		`hex(md5("abc"))`:                                      "900150983cd24fb0d6963f7d28e17f72",
		`random(5, 5) + random(0.5, 0.5)`:                      "5.5",
		// From RFC 7636 and RFC 4231.
		`base64url(sha256("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"))`: "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM",
		`hex(hmac("SHA-256", "Jefe", "what do ya want for nothing?"))`:     "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",

		`shifted("1798900727")`:                    "1799030327",
		`shifted("1798900727204")`:                 "1799030327204",
		`shifted("1798900727.250")`:                "1799030327.250",
		`shifted("2027-01-02T15:04:05.120Z")`:      "2027-01-04T03:04:05.120Z",
		`shifted("2027-01-02 15:04+02:00")`:        "2027-01-04 03:04+02:00",
		`shifted("2027-01-02T15:04:05+00:00")`:     "2027-01-04T03:04:05+00:00",
		`shifted("20270102T150405Z")`:              "20270104T030405Z",
		`shifted("20270102150405")`:                "20270104030405",
		`shifted("Sat, 02 Jan 2027 15:04:05 GMT")`: "Mon, 04 Jan 2027 03:04:05 GMT",
	} {
		if actual, err := render("{{ " + source + " }}"); actual != expected || err != nil {
			t.Errorf("%s = %q, %v; expected %q", source, actual, err, expected)
		}
	}
}

func TestGeneratedValues(t *testing.T) {
	for source, pattern := range map[string]string{
		`uuid()`:                       `[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`,
		`upper(uuid())`:                `[0-9A-F-]{36}`,
		`like("aA0-hH\\azx")`:          `[a-z][A-Z]\d-[0-9a-f][0-9A-F]a[a-z0-9][a-zA-Z0-9]`,
		`random(10, 12)`:               `1[012]`,
		`random(1.00, 2)`:              `[12]\.\d\d`,
		`pick("a", "b")`:               `[ab]`,
		`unixMilli() - unix()`:         `\d{13}`,
		`now()`:                        `\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z`,
		`date("D MMM 'day' YY")`:       `\d\d? [A-Z][a-z]{2} day \d\d`,
		`now("XXX", "1d", "UTC")`:      `Z`,
		`now("XXX", "", "Asia/Tokyo")`: `\+09:00`,
		`fake("email")`:                `[^@ ]+@example\.com`,
		`phone()`:                      `1[3-9]\d{9}`,
		`idCard("es")`:                 `\d{8}[A-Z]`,
	} {
		if actual, err := render("{{ " + source + " }}"); !regexp.MustCompile("^"+pattern+"$").MatchString(actual) || err != nil {
			t.Errorf("%s = %q, %v", source, actual, err)
		}
	}
}

func TestShiftedDateUsesCalendarDays(t *testing.T) {
	recordedAt := time.Now().Add(-36 * time.Hour)
	actual, _ := render(`{{ shifted("` + recordedAt.Format(time.DateOnly) + `") == date() }}`)
	if actual != "true" {
		t.Error("the recording's today is not today")
	}
}

func TestCheckDigits(t *testing.T) {
	weights := []int{7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2, 1}
	for range 200 {
		id, total := generateChineseID(), 0
		for i, weight := range weights {
			total += weight * strings.IndexByte("0123456789X", id[i])
		}
		if _, err := time.Parse("20060102", id[6:14]); total%11 != 1 || len(id) != 18 || err != nil {
			t.Fatal("invalid:", id)
		}
		id, total = generateSouthAfricanID(), 0
		for i := range 13 {
			digit := int(id[12-i] - '0')
			if i%2 == 1 {
				digit = []int{0, 2, 4, 6, 8, 1, 3, 5, 7, 9}[digit]
			}
			total += digit
		}
		if total%10 != 0 {
			t.Fatal("invalid:", id)
		}
	}
}

func TestTemplateErrors(t *testing.T) {
	for source, expected := range map[string]string{
		`{{ prise }}`:                       "prise is never set; did you mean price?",
		`{{ row.mail + 1 }}`:                "did you mean row.email?",
		`{{ $env }}`:                        "never set",
		`{{ uid() }}`:                       "did you mean uuid?",
		`{{ float(id) }}`:                   "unknown function float",
		`{{ sha256() }}`:                    "takes 1 argument, not 0",
		`{{ at("a[") }}`:                    "invalid XPath",
		`{{ fake("nothing") }}`:             "one of: city",
		`{{ now("", "soon") }}`:             "invalid time offset",
		`{{ id`:                             "}} is missing",
		`{{ }}`:                             "empty",
		`{{ 1 + }}`:                         "unexpected token",
		`{{ added("a\nb", "b") }}`:          "no new row",
		`{{ 1 / 0 }}`:                       "division by zero",
		`{{ 9 ** 99999 }}`:                  "digits",
		`{{ "a" * 2 }}`:                     `"a" is not a number`,
		`{{ env("LANG_ABSENT") }}`:          "LANG_ABSENT is not set",
		`{{ at("response/body/no") }}`:      "has no value",
		`{{ md5(at("response/body/no")) }}`: "has no value",
		`{{ upper(unset) }}`:                "unset has no value",
	} {
		if _, err := render(source); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error %v, expected %q", source, err, expected)
		}
	}
	_, err := render("{{ lower(maybe) }}")
	if unset, ok := errors.AsType[*UnsetError](err); !ok || !unset.Optional {
		t.Errorf("actual %v, expected an optional variable's UnsetError", err)
	}
}

func TestQuotedTextIsNeverEvaluated(t *testing.T) {
	testenv.CheckProperty(t, func(t *rapid.T) {
		text := rapid.StringMatching(`([{}" ]|id){0,10}`)
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		if actual, err := render(Quote(before) + "{{ count }}" + Quote(after)); actual != before+"3"+after || err != nil {
			t.Fatalf("actual %q, %v", actual, err)
		}
	})
}

func TestExplain(t *testing.T) {
	scope, env := newFixture()
	x, err := scope.Expr(`at("response/body/items/item/n") == upper("b")`)
	if err != nil {
		t.Fatal(err)
	}
	if ok, _ := x.Bool(env); ok || x.Explain(env) != `"a" == "B"` || len(x.Paths()) != 1 {
		t.Errorf("%v, %s, %v", ok, x.Explain(env), x.Paths())
	}
}

func TestCallersAddFunctions(t *testing.T) {
	scope, env := newFixture()
	env.Host = 40
	scope.Func("plus", 1, 1, func(env *Env, args []Value) (Value, error) {
		n, err := Int(args[0])
		return env.Host.(int) + int(n), err
	})
	template, err := scope.Template("{{ plus(count) }}")
	if err != nil {
		t.Fatal(err)
	}
	slot := scope.Var("count")
	for _, expected := range []int{43, 83} {
		env.Let(slot, template)
		if actual, _ := env.Get(slot); string(actual) != strconv.Itoa(expected) {
			t.Errorf("actual %s, expected %d", actual, expected)
		}
	}
}

func TestPlainTemplatesAllocateNothing(t *testing.T) {
	scope, env := newFixture()
	template, _ := scope.Template(`{{ id }} {{ row["first name"] }} {{ uuid() }} {{ like("aa") }} {{ unix() }} {{ random(1, 9) }} {{ at("response/status") }}`)
	buffer := make([]byte, 0, 200)
	if n := testing.AllocsPerRun(100, func() { template.Append(buffer, env) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{`a{{ id + 1.5 }}{{"}}"}}`, `{{ map(1..3, # * count)[1:] }}`, `{{ shifted("2027-01-02") }}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		render(source)
		if actual, err := render(Quote(source)); actual != source || err != nil {
			t.Errorf("quoted, it renders as %q, %v", actual, err)
		}
	})
}

func BenchmarkCondition(b *testing.B) {
	scope, env := newFixture()
	x, _ := scope.Expr(`at("response/status") == 200 && count < 10`)
	b.ReportAllocs()
	for b.Loop() {
		if ok, _ := x.Bool(env); !ok {
			b.Fatal("false")
		}
	}
}
