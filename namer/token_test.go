package namer

import "testing"

func TestTokenInMessageNameIsReplaced(t *testing.T) {
	for name, expected := range map[string]string{
		"SUBSCRIBE /queue/replies-user431eeb37": "SUBSCRIBE /queue/replies-{id}",
		"oauth2Callback":                        "oauth2Callback",
	} {
		if actual := replaceTokens(name); actual != expected {
			t.Errorf("%s: got %s", name, actual)
		}
	}
}
