package compile

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/filter"
)

func TestListRandomParameters(t *testing.T) {
	scope, paths := lang.NewScope(), randomPaths{}
	compile := func(source string) *lang.Template {
		template, err := scope.Template(source)
		if err != nil {
			t.Fatal(err)
		}
		return template
	}
	scope.Var("extracted")
	assignments := []Assignment{{scope.Var("hash"), compile(`{{like("xxxx")}}`)}, {scope.Var("code"), compile("{{ lower(extracted) }}")}}
	for i, step := range []struct {
		assignments           []Assignment
		isSafe                bool
		name, value, expected string
	}{
		{assignments, true, "code", "{{ code }}", ""},
		{assignments, true, "h", "{{ extracted }}{{ hash }}", ""},
		{assignments, true, "h", "{{hash}}", "h"},
		{nil, true, "h", "{{ hash }}", "h"},
		{nil, true, "other", "{{ hash }}", ""},
		{nil, false, "key", "k-{{ hash }}", ""},
		{nil, true, "h", "{{ hash }}", ""},
	} {
		filters := []filter.Filter{{Path: lang.MustParsePath("request/query/" + step.name), Value: compile(step.value)}}
		if actual := strings.Join(paths.listParameters(step.assignments, filters, step.isSafe), ","); actual != step.expected {
			t.Errorf("step %d has the random parameters %q, expected %q", i+1, actual, step.expected)
		}
	}
}
