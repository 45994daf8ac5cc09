package codectest

import (
	"errors"
	"regexp"
	"strings"

	"github.com/reprise/reprise/codecs"
)

var indentation = regexp.MustCompile(`>\n *<`)

// ExpectXML checks that each body decodes to the given XML, ignoring indentation.
func (s Subject) ExpectXML(t T, xmlByBody map[string]string) {
	t.Helper()
	for body, expected := range xmlByBody {
		if actual := indentation.ReplaceAllString(strings.TrimSpace(s.XML(t, []byte(body))), "><"); actual != expected {
			t.Fatalf("%q decodes to\n%s\nexpected\n%s", body, actual, expected)
		}
	}
}

// ExpectBytes checks that each tree, given as XML, encodes to the given body.
func (s Subject) ExpectBytes(t T, bodyByXML map[string]string) {
	t.Helper()
	for xml, expected := range bodyByXML {
		if actual := string(s.Encode(t, xml)); actual != expected {
			t.Fatalf("%s encodes to\n%q, expected\n%q", xml, actual, expected)
		}
	}
}

// ExpectSyntaxErrors checks that each body causes a syntax error at the given offset.
func (s Subject) ExpectSyntaxErrors(t T, offsetByBody map[string]int) {
	t.Helper()
	for body, offset := range offsetByBody {
		_, err := s.Decode([]byte(body))
		if syntax, ok := errors.AsType[*codecs.SyntaxError](err); !ok || syntax.Offset != offset {
			t.Fatalf("%.200q returned the error %v, expected a syntax error at byte %d", body, err, offset)
		}
	}
}
