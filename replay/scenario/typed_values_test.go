package scenario_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/reprise/reprise/session"
)

func TestReplacedTypedValueIsPropagated(t *testing.T) {
	const register = `POST /register {"username":"buyer1","password":"sunflower","plan":"basic","count":"10"}`
	for _, c := range []struct {
		name, change string
		requests     []string // the second is edited
		expected     string
	}{
		{
			"a random value is rendered once", `set: {request/body/username: '{{ fake("username") }}'}`,
			[]string{"GET /free?name=buyer1", register, `POST /login {"login":"buyer1","mail":"buyer1@shop.test","other":"buyer12"}`, "GET /users/buyer1"},
			`/free?name=typed_1 /login{"login":"typed_1","mail":"typed_1@shop.test","other":"buyer12"} /users/typed_1`,
		},
		{
			"the variable for a password has a secret name", `set: {request/body/password: '{{ fake("password") }}'}`,
			[]string{"GET /", register, `POST /login {"password":"sunflower"}`},
			`/ /login{"password":"typed_1_secret"}`,
		},
		{
			"a later edit takes precedence", `set: {request/body/username: x}}, {exchange: 3, propagate: false, set: {request/body/login: y}`,
			[]string{"GET /", register, `POST /login {"login":"buyer1"}`, "GET /users/buyer1"},
			`/ /login{"login":"y"} /users/x`,
		},
		{
			"a nested value is escaped", `set: {request/body/password: 'a"b'}`,
			[]string{"GET /", register, `POST /login {"inner":"{\"password\":\"sunflower\"}"}`},
			`/ /login{"inner":"{\"password\":\"a\\\"b\"}"}`,
		},
		{
			"an option and a small number are not typed values", `set: {request/body/plan: gold, request/body/count: 11}`,
			[]string{`GET / -> {"plans":["basic"],"n":1}`, register, "GET /a?plan=basic&count=10"},
			"/ /a?plan=basic&count=10",
		},
		{
			"a negative test changes one step", `verdict: false, set: {request/body/password: wrong}`,
			[]string{"GET /", register, `POST /login {"password":"sunflower"}`},
			`/ /login{"password":"sunflower"}`,
		},
		{
			"a route and an equal password are not the name", `set: {request/body/user: ann}`,
			[]string{"GET /", `POST /login {"user":"admin","password":"admin"}`, `POST /api/admin/a {"user":"admin","password":"admin"}`},
			`/ /api/admin/a{"user":"ann","password":"admin"}`,
		},
	} {
		s, err := bindScenario("recording: flow\ncorrelate: false\nchanges: [{exchange: 2, "+c.change+"}]", buildFlow(c.requests...))
		if err != nil {
			t.Fatal(err)
		}
		var sent []string
		for st := range s.All() {
			if e := assembleStep(t, s, st).Entity(); st.Exchange != 2 {
				sent = append(sent, e.Target+string(e.Body))
			}
		}
		if actual := strings.Join(sent, " "); actual != c.expected {
			t.Errorf("%s: actual %s", c.name, actual)
		}
	}
}

func TestReplacedTypedValueReachesBasicCredentials(t *testing.T) {
	encode := func(credentials string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
	}
	rec := buildFlow(`POST /register {"user":"ann","password":"sunflower"}`, "GET /me")
	rec.Exchanges[1].Request.Header = session.Header{{Name: "Authorization", Value: encode("ann:sunflower")}}
	s, err := bindScenario("recording: flow\nchanges: [{exchange: 1, set: {request/body/user: robert, request/body/password: rose}}]", rec)
	if err != nil {
		t.Fatal(err)
	}
	if actual := assembleStep(t, s, s.Steps[1]).Entity().Header.Get("Authorization"); actual != encode("robert:rose") {
		t.Error(actual)
	}
}
