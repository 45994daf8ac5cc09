package jsonpath

import (
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
)

// FuzzCompile checks that no path panics or changes the document.
func FuzzCompile(f *testing.F) {
	for _, source := range []string{`$.items[?(@.price > 5 && @.name =~ /l.*/i)].name`, `$..price`, `$['items'][-1:]`, `$.items.length()`, `$.items[?(@.name in ['lid'])]`, `$[`} {
		f.Add(source)
	}
	root, err := codecs.Build([]byte(`{"items":[{"name":"lid","price":7.5,"tags":[]},{"name":null,"price":2}],"open":true}`), json.Codec{})
	if err != nil {
		f.Fatal(err)
	}
	expected := string(codecs.AppendXML(nil, root))
	f.Fuzz(func(t *testing.T, source string) {
		path, err := Compile(source)
		if err != nil {
			return
		}
		path.Evaluate(root)
		if actual := string(codecs.AppendXML(nil, root)); actual != expected {
			t.Fatalf("%q changed the document to %s", source, actual)
		}
	})
}
