package lang

import (
	"fmt"
	"testing"
)

func TestAssertionsWithMissingOrNullValues(t *testing.T) {
	scope, env := newFixture()
	env.Response = newTestSubject(response("application/json", `{"null":null,"empty":"","n":1,"list":["a",null],"inner":"{\"null\":null}"}`))
	env.Recorded = response("application/json", `{"null":null,"n":1,"empty":"x"}`)
	cases := map[string]bool{
		`at("response/body/empty") == ""`:                                     true,
		`at("response/body/null") == "null"`:                                  true,
		`at("response/body/absent") == "null"`:                                false,
		`at("response/body/empty") != nil`:                                    true,
		`at("response/body/n") == recorded("response/body/n")`:                true,
		`at("response/body/empty") == recorded("response/body/empty")`:        false,
		`at("response/body/null") == recorded("response/body/null")`:          false,
		`at("response/body/absent") == recorded("response/body/absent")`:      false,
		`at("response/body/n") not in [2, 3] && !(at("response/body/n") > 1)`: true,
		`none(every("response/body/list/item"), # == "b")`:                    false,
		`all(every("response/body/list/item"), # != "b")`:                     false,
		`any(every("response/body/list/item"), # == "a")`:                     true,
		`all(every("response/body/absent"), # == "a")`:                        false,
		`at("response/body/n") matches "^1$" && id endsWith 3`:                true,
	}
	for _, path := range []string{"response/body/null", "response/body/absent", "response/header/absent", "response/body/inner >> json/null"} {
		for pattern, expected := range map[string]bool{
			`%s != ""`: false, `%s == ""`: false, `%s != nil`: false, `%s < 1`: false, `!(%s == 1)`: false, `%s not in [1]`: false,
			`len(%s) < 5`: false, `size(%s) == 0`: false, `not (%s matches "a")`: false, `%s not contains "a"`: false,
			`%s not startsWith "a"`: false, `!(%s > 1 && true)`: false, `lower(%s) != "a"`: false, `let x = %s; x != 1`: false,
			`%s == nil`: true, `!%s`: true, `%s in [nil, 1]`: true, `(%s ?? "") == ""`: true, `%s == 1 || count == 3`: true,
			`!(%s > 1 && false)`: true,
		} {
			cases[fmt.Sprintf(pattern, fmt.Sprintf("at(%q)", path))] = expected
		}
	}
	for source, expected := range cases {
		x, err := scope.Assertion(source)
		if err != nil {
			t.Fatal(err)
		}
		if actual, err := x.Bool(env); actual != expected {
			t.Errorf("%s is %v, %v", source, actual, err)
		}
	}
	x, _ := scope.Assertion(`at("response/body/null") != ""`)
	if actual := x.Explain(env); actual != `at("response/body/null") is missing or null` {
		t.Error(actual)
	}
}

func TestRequiredPaths(t *testing.T) {
	for source, expected := range map[string]string{
		`at("response/a") == recorded("response/b") && none(every("response/c"), # == 1)`: "[response/a response/b response/c]",
		`!(at("response/a") == 1) && !at("response/b")`:                                   "[response/a]",
		`at("response/a") == nil && !isSet(at("response/b"))`:                             "[]",
		`(at("response/a") ?? at("response/b")) == 1`:                                     "[response/b]",
		`at("response/a") == 1 || at("response/b") == 1`:                                  "[]",
	} {
		x, err := NewScope().Assertion(source)
		if err != nil {
			t.Fatal(err)
		}
		if actual := fmt.Sprint(x.RequiredPaths()); actual != expected {
			t.Errorf("%s: actual %s, expected %s", source, actual, expected)
		}
	}
}
