package xmltext

import "unicode/utf8"

// Classes of bytes in ASCII names.
const (
	NameStart = 1 << iota
	NamePart
)

// NameClasses contains the classes of each byte. It must not be modified.
var NameClasses = func() (classes [256]uint8) {
	for c := range classes {
		switch {
		case 'a' <= c|0x20 && c|0x20 <= 'z', c == '_':
			classes[c] = NameStart | NamePart
		case '0' <= c && c <= '9', c == '-', c == '.':
			classes[c] = NamePart
		}
	}
	return classes
}()

// IsName reports whether s is an XML name without a prefix. Outside ASCII it accepts only the
// letters that every edition of XML allows.
func IsName(s string) bool {
	for i, r := range s {
		switch {
		case r < utf8.RuneSelf:
			if NameClasses[r]&NamePart == 0 || i == 0 && NameClasses[r]&NameStart == 0 {
				return false
			}
		case 0xC0 <= r && r <= 0xFF && r != 0xD7 && r != 0xF7, // Latin
			0x410 <= r && r <= 0x44F,   // Cyrillic
			0x3041 <= r && r <= 0x3094, // Hiragana
			0x30A1 <= r && r <= 0x30FA, // Katakana
			0x4E00 <= r && r <= 0x9FA5, // Han
			0xAC00 <= r && r <= 0xD7A3: // Hangul
		default:
			return false
		}
	}
	return s != ""
}
