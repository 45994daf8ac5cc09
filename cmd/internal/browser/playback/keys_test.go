package playback

import (
	"fmt"
	"testing"
)

func TestParseKey(t *testing.T) {
	for combination, expected := range map[string]string{
		"Enter": `keyDown 0 Enter 13 "\r"`, "Control+s": `rawKeyDown 2 s 83 ""`, "Shift+A": `keyDown 8 A 65 "A"`,
		"Control++": `rawKeyDown 2 + 187 ""`, "F2": `rawKeyDown 0 F2 113 ""`, "Space": `keyDown 0   32 " "`, "é": `keyDown 0 é 0 "é"`,
	} {
		e, err := parseKey(combination)
		if actual := fmt.Sprintf("%s %d %s %d %q", e.Type, e.Modifiers, e.Key, e.WindowsVirtualKeyCode, e.Text); err != nil || actual != expected {
			t.Errorf("%s: %s, %v; expected %s", combination, actual, err, expected)
		}
	}
	for _, invalid := range []string{"", "Control+", "Ctrl+s", "F99"} {
		if _, err := parseKey(invalid); err == nil {
			t.Errorf("%q was accepted", invalid)
		}
	}
}

func FuzzParseKey(f *testing.F) {
	f.Add("Control+Shift+Enter")
	f.Fuzz(func(t *testing.T, combination string) {
		if event, err := parseKey(combination); err == nil && event.Key == "" {
			t.Errorf("%q has no key", combination)
		}
	})
}
