package valueclass

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestWhatPeopleWriteIsNotRandom(t *testing.T) {
	for _, s := range []string{
		"", "1", "2027", "Printer is on fire", "authorization_code", "XMLHttpRequest", "application/x-www-form-urlencoded",
		"getElementsByTagName", "Untitled1.ipynb", "python3", "utf-8", "en-US", "oauth2", "S256", "jquery-3.6.1.min.js",
		"/static/admin/css/base.css", "OUT_OF_STOCK", "internationalization", "tester@example.test", "h1", "col-md-6",
		"Passwortänderung", "bezpieczenstwo", "kayttajatunnus", "csrfmiddlewaretoken", "wpTextbox1", "Printer2000", "x-www-form", "x-csrf-token",
	} {
		if IsRandom(s) {
			t.Errorf("%q counts as random", s)
		}
	}
}

func TestGeneratedTokensAreRandom(t *testing.T) {
	r := rand.NewChaCha8([32]byte{1})
	for name, c := range map[string]struct {
		bytes  int
		encode func([]byte) string
		misses int // of 2000
	}{
		"10 hex digits": {5, hex.EncodeToString, 4},
		"32 hex digits": {16, hex.EncodeToString, 0},
		"26 of base32":  {16, base32.StdEncoding.EncodeToString, 4},
		"12 of base64":  {9, base64.RawURLEncoding.EncodeToString, 50},
		"20 of base64":  {15, base64.RawURLEncoding.EncodeToString, 10},
		"44 of base64":  {32, base64.StdEncoding.EncodeToString, 4},
	} {
		missed := 0
		for range 2000 {
			b := make([]byte, c.bytes)
			r.Read(b)
			if !IsRandom(c.encode(b)) {
				missed++
			}
		}
		if missed > c.misses {
			t.Errorf("%s: missed %d of 2000", name, missed)
		}
	}
}

func TestFoldAndSplit(t *testing.T) {
	if actual := Fold("  Order 17 of\n 2027-01-02, key a8Zk2Qw9xT "); actual != "Order # of #, key #" {
		t.Errorf("Fold gives %q", actual)
	}
	if actual := Split("userIDs_GrößeСпискаXML"); !slices.Equal(actual, []string{"user", "ids", "größe", "списка", "xml"}) {
		t.Errorf("split into %q", actual)
	}
	if actual := Split("issue[parentHTTPId2]"); !slices.Equal(actual, []string{"issue", "parent", "http", "id"}) {
		t.Errorf("Split gives %q", actual)
	}
}
