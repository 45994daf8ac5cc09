package codecs

import (
	"bytes"
	"testing"

	"golang.org/x/text/encoding/htmlindex"
	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
)

func TestConversionOfRangesEqualsThatOfTheEntireBody(t *testing.T) {
	charsets := []string{"iso-8859-1", "windows-1251", "koi8-r", "shift_jis", "euc-jp", "iso-2022-jp", "gbk", "gb18030", "big5", "euc-kr", "utf-16le", "utf-16be", "x-user-defined"}
	testenv.CheckProperty(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.SampledFrom([]string{"<p class=a>", "</p>", " ", "0", `\~`, "word", "é", "ß", "€", "заказ", "表", "東京", "한", "😀"})).Draw(t, "pieces")
		for _, charset := range charsets {
			enc, _ := htmlindex.Get(charset)
			var text []byte
			for _, piece := range pieces {
				if _, err := enc.NewEncoder().String(piece); err == nil {
					text = append(text, piece...)
				}
			}
			data, _ := enc.NewEncoder().Bytes(text)
			if len(data) > 0 && rapid.Bool().Draw(t, "is corrupted") {
				data[rapid.IntRange(0, len(data)-1).Draw(t, "index")] = rapid.Byte().Draw(t, "byte")
			}
			expected, _ := enc.NewDecoder().Bytes(data)
			expectedCharset := charset
			if restored, err := enc.NewEncoder().Bytes(expected); err != nil || !bytes.Equal(restored, data) {
				expected, expectedCharset = data, ""
			}
			if actual, from := convertToUTF8(charset, data); !bytes.Equal(actual, expected) || from != expectedCharset {
				t.Fatalf("%s %q: got %q from %q, expected %q from %q", charset, data, actual, from, expected, expectedCharset)
			}
		}
	})
}
