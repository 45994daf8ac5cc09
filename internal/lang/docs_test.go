package lang

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestManualMatchesImplementation(t *testing.T) {
	page, err := os.ReadFile("../../docs/expressions.md")
	if err != nil {
		t.Fatal(err)
	}
	manual := string(page)
	for name := range functions {
		if !strings.Contains(manual, "`"+name+"(") {
			t.Errorf("%s is not documented", name)
		}
	}
	for _, name := range libraryFunctions {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("%s is not documented", name)
		}
	}
	paths := regexp.MustCompile("`((?:request|response|message)/[^`]+)`").FindAllStringSubmatch(manual, -1)
	for _, m := range paths {
		if _, err := ParsePath(m[1]); err != nil {
			t.Error(err)
		}
	}
	examples := regexp.MustCompile("(?m)^\\| `(\"[^`]+)` \\| `([^`]+)` \\|").FindAllStringSubmatch(manual, -1)
	for _, m := range examples {
		if actual, err := render("{{" + m[1] + "}}"); actual != m[2] || err != nil {
			t.Errorf("%s = %s, %v; the manual has %s", m[1], actual, err, m[2])
		}
	}
	if len(paths) == 0 || len(examples) == 0 {
		t.Error("the manual's examples were not found")
	}
}
