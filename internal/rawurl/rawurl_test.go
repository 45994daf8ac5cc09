package rawurl

import "testing"

func TestSplitPreservesTheTarget(t *testing.T) {
	for rawURL, expected := range map[string][2]string{
		"https://shop.test":              {"https://shop.test", "/"},
		"http://[::1]:81?q=%zz":          {"http://[::1]:81", "/?q=%zz"},
		"http://shop.test//100%/a%2Fb?c": {"http://shop.test", "//100%/a%2Fb?c"},
		"/go?to=http://shop.test/":       {"", "/go?to=http://shop.test/"},
		"":                               {"", ""},
	} {
		origin, target, isAbsolute := Split(rawURL)
		if [2]string{origin, target} != expected || isAbsolute != (origin != "") {
			t.Errorf("Split(%q) = %q, %q, %v; expected %q", rawURL, origin, target, isAbsolute, expected)
		}
	}
}

func TestGetHostNameRemovesPortAndBrackets(t *testing.T) {
	for authority, expected := range map[string]string{"shop.test": "shop.test", "shop.test:81": "shop.test", "[::1]:81": "::1", "[::1]": "::1", "::1": "::1"} {
		if actual := GetHostName(authority); actual != expected {
			t.Errorf("GetHostName(%q) = %q, expected %q", authority, actual, expected)
		}
	}
}

func TestUnescapeKeepsAnInvalidEscape(t *testing.T) {
	actual := [4]string{UnescapePath("a+%41"), UnescapeQuery("a+%41"), UnescapePath("%41%"), UnescapeQuery("+%zz")}
	if expected := [4]string{"a+A", "a A", "%41%", "+%zz"}; actual != expected {
		t.Errorf("unescaped to %q, expected %q", actual, expected)
	}
}
