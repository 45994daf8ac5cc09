package yamlconf

import (
	"encoding/json/v2"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
)

type testItem struct {
	Pos   Pos
	Name  string `yaml:"name"`
	Count int    `json:"count,omitempty"`
}

type testConfig struct {
	Text    string            `yaml:"text"`
	Enabled *bool             `yaml:"enabled"`
	Rate    float64           `yaml:"rate"`
	Timeout time.Duration     `yaml:"timeout"`
	Items   []testItem        `yaml:"items"`
	Labels  map[string]string `yaml:"labels"`
}

func TestUnmarshalThenEncode(t *testing.T) {
	for source, expected := range map[string]string{
		"text: 007":                                            "text: \"007\"\n",
		"Text: !!str 1.10\r\nENABLED: no\r":                    "text: \"1.10\"\nenabled: false\n",
		"\ufefftimeout: 90 S\nrate: .5":                        "rate: 0.5\ntimeout: \"1m30s\"\n",
		"\xff\xfer\x00a\x00t\x00e\x00:\x00 \x002\x00":          "rate: 2\n",
		"items: {name: a, count: -1_000}":                      "items:\n  - {name: a, count: -1000}\n",
		"items:\n-\n- name: a":                                 "items:\n  - {name: a}\n",
		"labels: {b: null, a: ~}\nenabled:":                    "labels:\n  a: \"~\"\n  b: \"null\"\n",
		"items: [&a {name: a, count: 1}, {<<: [*a], name: b}]": "items:\n  - {name: a, count: 1}\n  - {name: b, count: 1}\n",
		"# only a comment":                                     "{}\n",
	} {
		var config testConfig
		err := Unmarshal("x.yaml", []byte(source), &config)
		if actual := string((&Document{Root: Encoder{}.Encode(config)}).Bytes()); err != nil || actual != expected {
			t.Errorf("%q: actual %q, %v; expected %q", source, actual, err, expected)
		}
	}
}

func TestErrorsNamePositionAndRemedy(t *testing.T) {
	aliases := "a0: &a0 [x, x]\n"
	for i := range 40 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for source, expected := range map[string]string{
		"txet: a":                          `x.yaml:1:1: unknown key "txet"; did you mean text?`,
		"items: [{color: 1}]":              "expected one of: count, name",
		"items:\n  - count: one":           `x.yaml:2:12: invalid count "one": expected a decimal integer`,
		"enabled: maybe":                   "expected true or false",
		"timeout: 5":                       "a duration with a unit",
		"rate: .nan":                       "expected a number",
		"text: [a]":                        "expected a single value",
		"labels: a":                        "expected a mapping",
		"text: {{ a }}":                    "needs quotes",
		"text: !done\n":                    "starts with !",
		"text: !done":                      "starts with !",
		"text: *x":                         "starts with *",
		"text: a\ntext: b":                 "already defined",
		"text: a\n---\ntext: b":            "second document",
		"items:\n\t- a":                    "not tabs",
		"```yaml\ntext: a\n```":            "Markdown fence",
		"text: caf\xe9":                    "x.yaml:1:10: the text is not UTF-8",
		strings.Repeat("[", 100_000):       "limit of 200 levels",
		strings.Repeat("- ", 1_000) + "a":  "limit of 200 levels",
		aliases:                            "aliases expand",
		formatKeys(0, 200) + "key_3: same": `"key_3" already defined at line 4`,
	} {
		if err := Unmarshal("x.yaml", []byte(source), new(testConfig)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.60q: error %v, expected %q", source, err, expected)
		}
	}
}

func TestRewritePreservesComments(t *testing.T) {
	const source = "# above\na: 1  # beside\n\nlist:\n  # first\n  - name: x  # why\n    text: |\n      one\n\n      two\n  - [1, 2]  # flow\n# below\n"
	doc, err := Parse("x.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	if actual := string(doc.Bytes()); actual != source {
		t.Errorf("actual:\n%s", actual)
	}
}

func TestEditOfAliasLeavesAnchorUnchanged(t *testing.T) {
	doc, err := Parse("x.yaml", []byte("a: &a\n  x: {v: 1}\nb: *a\nc:\n  <<: *a\n"))
	if err != nil {
		t.Fatal(err)
	}
	doc.Root.Get("b").Get("x").Put("v", NewString("b"))
	doc.Root.Get("c").Get("x").Put("v", NewString("c"))
	if actual := string(doc.Root.AppendJSON(nil)); actual != `{"a":{"x":{"v":1}},"b":{"x":{"v":"b"}},"c":{"x":{"v":"c"}}}` {
		t.Error(actual)
	}
}

func formatKeys(indent, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%*skey_%d: %[3]d\n", indent, "", i)
	}
	return text.String()
}

func TestParserReceivesBoundedMappings(t *testing.T) {
	remaining, chunks := splitLargeMappings(lexer.Tokenize("a:\n" + formatKeys(2, 100*keysPerChunk) + "b: 1\n"))
	if len(remaining) != 3*keysPerChunk+5 || len(chunks[remaining[2]]) != 99 {
		t.Errorf("%d tokens remain, and there are %d chunks", len(remaining), len(chunks[remaining[2]]))
	}
}

// drawBlockMapping returns a block mapping whose key count is often near a chunk boundary.
func drawBlockMapping(t *rapid.T, indent string, depth int) string {
	var text strings.Builder
	values := []string{" 1", "", " |\n  a: b\n\n  - c", " one\n  two", " 'a\n  b'", " {a: 1,\n  b: [2]}", "\n- 1\n- a: 1\n  b: 2", " &x v # c", " !!str v"}
	count, nestedIndex := rapid.SampledFrom([]int{1, 63, 64, 65, 129}).Draw(t, "count"), rapid.SampledFrom([]int{0, 62, 63, 64, 128}).Draw(t, "nested")
	offset := rapid.IntRange(0, len(values)).Draw(t, "offset")
	for i := range count {
		value := strings.ReplaceAll(values[(i+offset)%len(values)], "\n", "\n"+indent) + "\n"
		if i == nestedIndex && depth > 0 {
			value = "\n" + drawBlockMapping(t, indent+"  ", depth-1)
			if offset%2 == 0 {
				value = "\n" + indent + "- " + strings.TrimLeft(value, "\n ") + indent + "- last\n"
			}
		}
		fmt.Fprintf(&text, "%s%s%d%[2]s:%[4]s", indent, []string{"", `"`}[i%2], 1000+i, value)
	}
	return text.String()
}

func TestChunkedParseEqualsLibrary(t *testing.T) {
	testenv.CheckProperty(t, func(t *rapid.T) {
		source := []byte(drawBlockMapping(t, "", 2))
		var expected, actual any
		doc, err := Parse("x.yaml", source)
		if err != nil {
			t.Fatal(err)
		}
		if err := yaml.Unmarshal(source, &expected); err != nil {
			t.Fatal(err)
		}
		expectedJSON, _ := json.Marshal(expected)
		expected = nil
		if json.Unmarshal(expectedJSON, &expected) != nil || json.Unmarshal(doc.Root.AppendJSON(nil), &actual) != nil || !reflect.DeepEqual(actual, expected) {
			t.Fatalf("actual %v\nexpected %v", actual, expected)
		}
	})
}

func TestJSONRoundTrip(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`([ -~\n\t]|null|true|<<|1e5|: | #|---|é){0,5}`))
	testenv.CheckProperty(t, func(t *rapid.T) {
		quote := func() string { return string(appendJSONString(nil, text.Draw(t, "text"))) }
		source := fmt.Sprintf(`[{%s:%s},%s,[[],{},null,1.10,1e5,-0,true],{"a":[%s]}]`, quote(), quote(), quote(), quote())
		root, err := FromJSON([]byte(source))
		if err != nil {
			t.Fatal(err)
		}
		root.Children[0].Flow = rapid.Bool().Draw(t, "flow")
		written := (&Document{Root: root}).Bytes()
		doc, err := Parse("x.yaml", written)
		if err != nil {
			t.Fatalf("%s: %v", written, err)
		}
		if actual := string(doc.Root.AppendJSON(nil)); actual != source {
			t.Fatalf("%s is read as %s, expected %s", written, actual, source)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("a: &a [1, {b: c}] # d\ne:\n  <<: {f: *a}\n  g: |\n    h\n"))
	f.Fuzz(func(t *testing.T, source []byte) {
		if doc, err := Parse("x.yaml", source); err == nil {
			doc.Bytes()
			_ = Decoder{}.Decode(doc.Root, new(testConfig))
		}
	})
}

func BenchmarkParseMapping(b *testing.B) {
	for _, count := range []int{3_000, 30_000} {
		source := []byte(formatKeys(0, count))
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if _, err := Parse("x.yaml", source); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
