package printable

import "testing"

func TestControlSequencesAreEscaped(t *testing.T) {
	const text = "é\x1b[2J\u009b\u202e\xff\uFFFD\r\n"
	if actual := Line(text); actual != `é\x1b[2J\u009b\u202e\xff`+"\uFFFD"+`\r\n` {
		t.Errorf("Line: %q", actual)
	}
	if actual := Text("a\tb\r\n"); actual != "a\tb\\r\n" {
		t.Errorf("Text: %q", actual)
	}
}

func TestSize(t *testing.T) {
	for n, expected := range map[int64]string{0: "0 B", 999: "999 B", 1500: "1.5 kB", 999_999: "1.0 MB", 1 << 62: "4.6 EB"} {
		if actual := Size(n); actual != expected {
			t.Errorf("%d: %s", n, actual)
		}
	}
}

func TestJSONAndXMLEscapesAreValid(t *testing.T) {
	if actual := JSON("\"é\u009b\u202e\"\n") + XML("<a>\u009b</a>"); actual != `"é\u009b\u202e"`+"\n<a>&#x9B;</a>" {
		t.Errorf("actual %q", actual)
	}
}
