package handlebars

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/session"
)

var binder = builtin.Binder()

func renderTemplate(source string) (string, error) {
	template, err := Compile(source)
	if err != nil {
		return "", err
	}
	in := &match.Input{Context: binder.NewContext()}
	in.Reset(&codecs.Entity{Kind: session.HTTP, From: session.Client, Target: "/a?b=1", Body: []byte(`{"a":[1,{"b":"c"}]}`)}, match.Endpoints{})
	return template.Render(&Request{Input: in})
}

func TestErrorsAndLimits(t *testing.T) {
	for source, expected := range map[string]string{
		"{{#if a}}": "expected {{/if}}", "{{/if}}": "unexpected", "{{a": "expected }}", "{{> partial}}": "expected a value",
		"{{systemValue key='HOME'}}":    "unsupported helper",
		strings.Repeat("{{#if a}}", 99): "nesting exceeds",
		"{{#each (range 1 9999)}}{{#each (range 1 9999)}}" + strings.Repeat("x", 9999) + "{{/each}}{{/each}}": "too large",
	} {
		if _, err := renderTemplate(source); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.60s: got %v, expected %q", source, err, expected)
		}
	}
}

// FuzzRender also covers the parsers of JSONPath, Java regular expressions and date patterns.
func FuzzRender(f *testing.F) {
	f.Add("{{#each (jsonPath request.body '$..a[?(@.b =~ /[c&&[^d]]/i || !(@ in [1]))][0:1]') as |x i|}}{{../x.[0]}}{{else if @last}}{{~/each}}")
	f.Add("{{now format=\"yy'T'S\" offset='1 days'}}{{{math 1 '/' 3}}}{{!-- c --}}\\{{a}}{{regexExtract 'a' '\\p{Alpha}'}}")
	f.Fuzz(func(t *testing.T, source string) {
		if text, err := renderTemplate(source); !strings.Contains(source, "{{") && (err != nil || text != source) {
			t.Errorf("literal text rendered as %q, %v", text, err)
		}
	})
}
