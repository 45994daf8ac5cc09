package wiremock

import (
	"fmt"
	"strings"
	"testing"
)

var invalidStubs = map[string]string{
	`{"request":{"customMatcher":{"name":"mine"}}}`:                  "request.customMatcher: not supported",
	`{"request":{"headers":{"A":{"equalTo":"1","contains":"2"}}}}`:   "request.headers.A.contains: not supported",
	`{"mappings":[{"request":{"bodyPatterns":[{"similarTo":""}]}}]}`: "request.bodyPatterns[0].similarTo: not supported",
	`{"response":{"transformers":["mine"]}}`:                         `"mine" is not supported`,
	`{"response":{"status":"ok"}}`:                                   "response.status",
	"{\n\"request\": {,}}":                                           "line 2",
	`{"other":1}`:                                                    "not a stub",
}

func TestUnsupportedFeaturesAreReported(t *testing.T) {
	for stub, expected := range invalidStubs {
		rules, err := Parse([]byte(stub), Options{})
		actual := fmt.Sprint(err)
		if err == nil {
			actual = rules[0].Unsupported
		}
		if !strings.Contains(actual, expected) {
			t.Errorf("%s: got %q, expected %q", stub, actual, expected)
		}
	}
}

func FuzzParse(f *testing.F) {
	for stub := range invalidStubs {
		f.Add([]byte(stub))
	}
	f.Add([]byte(`/* c */ {"request":{"urlPattern":"[a-z&&[^\\p{Digit}]]\\Qa\\E"},"response":{"body":"a","transformers":["response-template"]}}`))
	f.Fuzz(func(t *testing.T, src []byte) {
		rules, _ := Parse(src, Options{})
		for _, r := range rules {
			if again, err := Parse([]byte(r.Stub), Options{}); err == nil && len(again) == 1 && again[0].ID != r.ID && !strings.Contains(string(r.Stub), "mappings") {
				t.Errorf("the listed stub %s has another ID when it is parsed again", r.Stub)
			}
		}
	})
}
