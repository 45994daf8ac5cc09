// Package valueclass tells what a person or a programmer wrote from what a machine made
// up. Correlation and the verdict both rest on that difference.
package valueclass

import "strings"

// IsDigit reports whether c is an ASCII digit.
func IsDigit(c byte) bool { return '0' <= c && c <= '9' }

// IsUpper reports whether c is an ASCII capital.
func IsUpper(c byte) bool { return 'A' <= c && c <= 'Z' }

// IsLower reports whether c is an ASCII lower-case letter.
func IsLower(c byte) bool { return 'a' <= c && c <= 'z' }

// IsAlnum reports whether c is an ASCII letter or digit.
func IsAlnum(c byte) bool { return IsLower(c) || IsDigit(c) || IsUpper(c) }

// InToken reports whether c is a letter, a digit, "-" or "_".
func InToken(c byte) bool { return IsAlnum(c) || c == '-' || c == '_' }

// IsNumber reports whether s is digits alone.
func IsNumber(s string) bool {
	for i := range len(s) {
		if !IsDigit(s[i]) {
			return false
		}
	}
	return s != ""
}

// HasDigit reports whether s has a digit.
func HasDigit[T string | []byte](s T) bool {
	for i := range len(s) {
		if IsDigit(s[i]) {
			return true
		}
	}
	return false
}

// IsRandom reports whether s holds something made up by a machine: a long number,
// or a run that changes between digits, capitals and small letters more often than
// names do, or pairs its letters as no language does.
func IsRandom(s string) bool {
	for start, i := 0, 0; i <= len(s); i++ {
		if i < len(s) && (InToken(s[i]) || s[i] == '+' || s[i] == '/') {
			continue
		}
		if run := s[start:i]; len(run) >= 8 && surprise(run) >= 9 || len(run) >= 5 && isRandomRun(run) {
			return true
		}
		start = i + 1
	}
	return false
}

// isRandomRun cuts a run into pieces as identifiers are cut (get, HTTP, Name, 2) and
// weighs the pieces that are pronounceable words against the others.
func isRandomRun(run string) bool {
	var wordy, odd, pieces, hex int
	for i := 0; i < len(run); {
		if !IsAlnum(run[i]) {
			i++
			continue
		}
		piece := run[i : i+pieceLength(run[i:])]
		i += len(piece)
		pieces++
		if strings.Trim(piece, "0123456789abcdefABCDEF") == "" {
			hex += len(piece)
		}
		switch {
		case IsDigit(piece[0]) && len(piece) >= 5:
			return true
		case isWord(piece):
			wordy += len(piece)
		default:
			odd += len(piece)
		}
	}
	total := wordy + odd
	switch {
	case hex == total && total >= 8 && pieces >= 2 && HasDigit(run):
		return true
	case total < 6:
		return false
	case pieces <= 2:
		return odd >= 8
	case total >= 14 && odd >= 2 && total*10 < pieces*33 && total*10 >= len(run)*9:
		return true // short pieces with few separators, though some read as words
	}
	return odd >= 5 && odd*10 >= total*4 && total < pieces*4 || odd >= 12 && odd >= wordy
}

func pieceLength(s string) int {
	n := 1
	span := func(in func(byte) bool) {
		for n < len(s) && in(s[n]) {
			n++
		}
	}
	switch {
	case IsDigit(s[0]):
		span(IsDigit)
	case IsUpper(s[0]) && len(s) > 1 && IsUpper(s[1]):
		if span(IsUpper); n < len(s) && IsLower(s[n]) {
			n-- // the last capital begins the next word
		}
	default:
		span(IsLower)
	}
	return n
}

var shortWords = " id in on to of is by at up my no or as go db js ui ok us en css html xml http https url sql www svg png jpg gif pdf txt php src std cfg btn msg csv rss ssl tls sms utf csrf xsrf "

func isWord(piece string) bool {
	if IsDigit(piece[0]) {
		return false
	}
	vowels, consonants := 0, 0
	for i := range len(piece) {
		switch piece[i] | 0x20 {
		case 'a', 'e', 'i', 'o', 'u', 'y':
			vowels, consonants = vowels+1, 0
		default:
			if consonants++; consonants > 5 {
				return false
			}
		}
	}
	if len(piece) >= 3 && vowels > 0 && vowels*6 >= len(piece) && (len(piece) < 16 || vowels*10 >= len(piece)*3) {
		return true
	}
	return len(piece) <= 5 && len(piece) > 1 && strings.Contains(shortWords, " "+strings.ToLower(piece)+" ")
}

// IsFieldNumber reports whether name is that of a field decoded without its schema, such as "field-2".
func IsFieldNumber(name string) bool {
	number, ok := strings.CutPrefix(name, "field-")
	return ok && IsNumber(number)
}

// Varies reports whether s may well differ in another run: it has a digit or is random.
func Varies(s string) bool { return HasDigit(s) || IsRandom(s) }

// Fold replaces each token of s that Varies with "#", and each run of white space with one space.
func Fold(s string) string {
	var out strings.Builder
	for i := 0; i < len(s); {
		end := i
		for end < len(s) && InToken(s[end]) {
			end++
		}
		switch {
		case end > i && Varies(s[i:end]):
			out.WriteByte('#')
		case end > i:
			out.WriteString(s[i:end])
		case s[i] > ' ':
			out.WriteByte(s[i])
		case i > 0 && s[i-1] > ' ':
			out.WriteByte(' ')
		}
		i = max(end, i+1)
	}
	return strings.TrimSpace(out.String())
}

// Split returns the words of a name in lower case: "orderId", "order_id" and
// "order[id]" all give "order", "id". Digits are dropped.
func Split(name string) []string {
	var parts []string
	for i := 0; i < len(name); {
		if !IsLower(name[i]) && !IsUpper(name[i]) {
			i++
			continue
		}
		n := pieceLength(name[i:])
		parts = append(parts, strings.ToLower(name[i:i+n]))
		i += n
	}
	return parts
}

// A Set is a list of words to look names up in.
type Set map[string]bool

// NewSet returns the set of the words in list.
func NewSet(list string) Set {
	set := Set{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// In reports whether any word of name is in the set.
func (s Set) In(name string) bool {
	for _, word := range Split(name) {
		if s[word] {
			return true
		}
	}
	return false
}
