package match

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/session"
)

var binder = builtin.Binder()

func compileAll(t interface{ Fatal(...any) }, patterns []rule.Request) (matchers []*Matcher) {
	for _, p := range patterns {
		m, err := Compile(&p, binder.NewContext(), lang.NewScope())
		if err != nil {
			t.Fatal(err)
		}
		matchers = append(matchers, m)
	}
	return matchers
}

func newInput(target, header, body string) *Input {
	in := &Input{Context: binder.NewContext()}
	in.Reset(&codecs.Entity{Kind: session.HTTP, From: session.Client, Method: "POST", Target: target, Header: session.Header{{Name: "X", Value: header}}, Body: []byte(body)}, Endpoints{})
	return in
}

func TestIndexReturnsEveryMatch(t *testing.T) {
	drawOne := func(t *rapid.T, of ...string) string { return rapid.SampledFrom(of).Draw(t, "") }
	bodies := []string{"", `{"a":1}`, `{"a":1.0,"b":["x"]}`, `{"a":"1"}`, `{"b":["y","x"]}`, `{"a":2,"b":[]}`, `{"a":10e-1}`}
	pattern := rapid.Custom(func(t *rapid.T) (r rule.Request) {
		r.Path, r.JSON = drawOne(t, "", "/a", "/a/b", "/{x}/b", "/a/**", "/b"), rule.JSON(drawOne(t, bodies...))
		if expected := drawOne(t, "", "1", "2"); expected != "" {
			r.Query = map[string]rule.Match{"q": {Is: expected}}
		}
		if expected := drawOne(t, "", "", "/a/b.*", "/a/.|/b", "(?i)/A/b"); expected != "" {
			r.URL = &rule.Match{Matches: expected}
		}
		return r
	})
	testenv.CheckProperty(t, func(t *rapid.T) {
		matchers := compileAll(t, rapid.SliceOfN(pattern, 10, 60).Draw(t, "patterns"))
		in := newInput(drawOne(t, "/a", "/a/b", "/b", "/b/b", "/%61/b")+drawOne(t, "", "?q=1", "?q=2&q=1&q=2"), "", drawOne(t, bodies...))
		candidates := NewIndex(matchers).FindCandidates(in)
		for i, m := range matchers {
			if m.Match(in) && !slices.Contains(candidates, int32(i)) {
				t.Fatalf("pattern %d matches, and is no candidate", i)
			}
		}
	})
}

func TestIndexDiscriminatesRulesOfOneURL(t *testing.T) {
	for name, differ := range map[string]func(r *rule.Request, n string){
		"query":  func(r *rule.Request, n string) { r.Query = map[string]rule.Match{"q": {Is: n}} },
		"header": func(r *rule.Request, n string) { r.Headers = map[string]rule.Match{"x": {Is: n}} },
		"json":   func(r *rule.Request, n string) { r.JSON = rule.JSON(`{"same":0,"in":{"n":` + n + `}}`) },
		"path":   func(r *rule.Request, n string) { r.At = map[string]rule.Match{"request/body//n": {Is: n}} },
		"select": func(r *rule.Request, n string) {
			r.Body = &rule.Match{As: "json", Select: "in/n", Value: new(rule.Equal(n))}
		},
	} {
		patterns := make([]rule.Request, 1000)
		for i := range patterns {
			patterns[i] = rule.Request{Method: "POST", Path: "/gateway"}
			differ(&patterns[i], fmt.Sprint(i))
		}
		if actual := NewIndex(compileAll(t, patterns)).FindCandidates(newInput("/gateway?q=77", "77", `{"same":0,"in":{"n":77}}`)); !slices.Equal(actual, []int32{77}) {
			t.Errorf("by %s: %d candidates", name, len(actual))
		}
	}
}
