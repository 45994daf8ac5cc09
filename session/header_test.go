package session

import (
	"slices"
	"testing"
)

func TestHeaderKeepsOrderAndLetterCase(t *testing.T) {
	h := Header{{"X-Build-JNLP-Port", "1"}, {"set-cookie", "a=1"}, {"Content-Type", "Text/HTML; charset=utf-8"}, {"Set-Cookie", "b=2"}}
	if actual := h.Values("SET-COOKIE"); !slices.Equal(actual, []string{"a=1", "b=2"}) {
		t.Errorf("Values returned %q", actual)
	}
	expected := Header{h[0], {"set-cookie", "c=3"}, h[2]}
	if actual := h.With("Set-Cookie", "c=3"); !slices.Equal(actual, expected) || h[1].Value != "a=1" {
		t.Errorf("With returned %q and changed the receiver to %q", actual, h)
	}
	if actual := h.MediaType(); actual != "text/html" {
		t.Errorf("MediaType returned %q", actual)
	}
}
