package candidates

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/valueclass"
)

// A Part is the position of a value within a longer text.
type Part struct {
	Kind PartKind
	// Name is the parameter's name, the preceding constant segment, or the word before a substring.
	Name string
	// Index counts segments, or parameters of that name, from 1. For a substring it is the offset.
	Index int
}

// PartKind is the way in which a text is split.
type PartKind uint8

// The kinds of Part.
const (
	Segment     PartKind = iota + 1 // of a URL's path
	Parameter                       // of a URL's query
	Fragment                        // of a URL
	FormField                       // of a=1&b=2
	Unescaped                       // the complete text, percent-decoded
	Credentials                     // what follows "Basic "
	Substring
)

// IsURLPart reports whether the value is a segment, parameter or fragment of a URL in a text.
func (l *Location) IsURLPart() bool { return l.Part.Kind >= Segment && l.Part.Kind <= Fragment }

func (l *Location) newPart(text string, p Part) Location {
	return Location{Document: l.Document, Ancestors: l.Ancestors, Attr: l.Attr, IsKey: l.IsKey, Text: text, Outer: l, Part: p}
}

// walkParts visits the values in a text that is a URL, a field list or percent-encoded, and
// reports whether it is one of those.
func (l *Location) walkParts(isLink bool, visit func(Location)) bool {
	emit := func(text string, p Part) {
		if text != "" {
			visit(l.newPart(text, p))
		}
	}
	emitFields := func(list string, kind PartKind) {
		counts := map[string]int{}
		for pair := range strings.SplitSeq(list, "&") {
			name, value, _ := strings.Cut(pair, "=")
			name = unescapeField(name)
			counts[name]++
			emit(unescapeField(value), Part{kind, name, counts[name]})
		}
	}
	switch text := l.Text; {
	case l.IsKey || l.Depth() >= maxNestingDepth:
		return false
	case isLink || IsURL(text):
		_, rest := SplitOrigin(text)
		rest, fragment, _ := strings.Cut(rest, "#")
		path, query, _ := strings.Cut(rest, "?")
		p := Part{Kind: Segment}
		for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
			p.Index++
			emit(Unescape(segment), p)
			if !valueclass.Varies(segment) {
				p.Name = segment
			}
		}
		if query != "" {
			emitFields(query, Parameter)
		}
		emit(fragment, Part{Kind: Fragment})
	case strings.HasPrefix(text, "Basic ") && l.Outer == nil && l.Node().Name == "authorization":
		emit(text[len("Basic "):], Part{Kind: Credentials})
	case isFieldList(text):
		emitFields(text, FormField)
	case len(text) <= 1<<16 && strings.Contains(text, "%") && Unescape(text) != text:
		emit(Unescape(text), Part{Kind: Unescaped})
	default:
		return false
	}
	return true
}

func isFieldList(text string) bool {
	name, value, ok := strings.Cut(text[:min(len(text), 64)], "=")
	return ok && name != "" && strings.Trim(value, "=") != "" && strings.Contains(text, "&") && !strings.ContainsAny(text, " \n<\"")
}

// Slice returns the location of l.Text[start:end].
func (l *Location) Slice(start, end int) Location {
	word := strings.TrimRight(l.Text[max(0, start-40):start], " #:=(\"'_-/[.$")
	word = word[strings.LastIndexFunc(word, func(r rune) bool { return r > '~' || !valueclass.InToken(byte(r)) })+1:]
	return l.newPart(l.Text[start:end], Part{Substring, word, start})
}

// LongTokenBytes occur in base64, file names and JWTs, besides the bytes of identifiers.
const LongTokenBytes = "+/.~@!$*"

// separatorLevels has, for each byte, the level at which it splits a text: 1 if it occurs in no
// token, 2 for LongTokenBytes, 3 for those in UUIDs and identifiers, and 0 if it never does.
var separatorLevels = func() (levels [256]uint8) {
	for c := range levels {
		switch {
		case valueclass.IsAlnum(byte(c)):
		case c == '-' || c == '_':
			levels[c] = 3
		case strings.IndexByte(LongTokenBytes, byte(c)) >= 0:
			levels[c] = 2
		default:
			levels[c] = 1
		}
	}
	return levels
}()

// WalkSubstrings visits the ranges of text that may be values, each before the ranges within it.
// If visit returns true, that range is not split further. Plain words are skipped.
func WalkSubstrings(text string, visit func(start, end int) bool) {
	splitRange(text, 0, len(text), 1, visit)
}

// minSuffixToken is the shortest token that is searched after a word, as in "user9f8e7d6c".
const minSuffixToken = 8

func splitRange(text string, from, to int, level uint8, visit func(start, end int) bool) {
	for i := from; i < to; i++ {
		start, isSplittable, isIrregular := i, false, false
		for ; i < to; i++ {
			c := text[i]
			if l := separatorLevels[c]; l == 0 {
				isIrregular = isIrregular || valueclass.IsDigit(c) || i > start && valueclass.IsUpper(c)
			} else if l <= level {
				break
			} else {
				isSplittable = true
			}
		}
		end := i
		if !isIrregular && end-start < 12 {
			continue
		}
		if level == 1 {
			for padding := 0; padding < 2 && end < to && text[end] == '=' && (end+1 == to || separatorLevels[text[end+1]] == 1); padding++ {
				end++
			}
			if text[end-1] == '.' || text[end-1] == '!' { // ends a sentence
				end--
			}
		}
		wasVisited := start == from && end == to
		switch {
		case !wasVisited && visit(start, end):
		case (isSplittable || end > i) && level < 3:
			splitRange(text, start, min(i, end), level+1, visit)
		case isIrregular:
			for j := start; j < start+10 && end-j > minSuffixToken && valueclass.IsLower(text[j]); j++ {
				if j-start >= 2 && visit(j+1, end) {
					break
				}
			}
		}
	}
}

// dateOrTime matches 2031-05-17, 17.05.2031 and 5/17/2031, each with an optional time, and 09:30:15.
var dateOrTime = regexp.MustCompile(`\b(?:(?:(?:19|20)\d\d[-./][01]?\d[-./][0-3]?\d|[0-3]?\d[-./][0-3]?\d[-./](?:19|20)\d\d)(?:[T ][0-2]?\d:[0-5]\d(?::[0-5]\d)?)?|[0-2]?\d:[0-5]\d:[0-5]\d)`)

// IsDatePart reports whether text[start:end] is one number of a date or a time. Such a number equals
// a small id by chance, depending on when the recording was made.
func IsDatePart(text string, start, end int) bool {
	const maxDateLength, separators = len("2031-05-17T09:30:15"), "-./:"
	isAtSeparator := start > 0 && strings.IndexByte(separators, text[start-1]) >= 0 || end < len(text) && strings.IndexByte(separators, text[end]) >= 0
	if end-start > len("2031") || !isAtSeparator || !valueclass.IsNumber(text[start:end]) {
		return false
	}
	offset := max(start-maxDateLength, 0)
	context := text[offset:min(end+maxDateLength, len(text))]
	// Most numbers have too few separators around them, which is much faster to find out.
	if !slices.ContainsFunc([]string{"-", ".", "/", ":"}, func(separator string) bool { return strings.Count(context, separator) >= 2 }) {
		return false
	}
	return slices.ContainsFunc(dateOrTime.FindAllStringIndex(context, -1), func(match []int) bool { return match[0] <= start-offset && end-offset <= match[1] })
}

// isBase64Fragment reports whether text[start:end] is a few characters of a base64 token that are
// between its separators by chance, as the 1 in "1-Zk2Qw9xT41mB7c".
func isBase64Fragment(text string, start, end int) bool {
	const maxFragmentLength, contextLength, minRandomLength = 3, 24, 8
	if end-start > maxFragmentLength {
		return false
	}
	isSeparator := func(c rune) bool { return strings.ContainsRune("-_+/", c) }
	isOutside := func(c rune) bool { return c > '~' || !valueclass.IsAlnum(byte(c)) && !isSeparator(c) }
	before, after := text[max(start-contextLength, 0):start], text[end:min(end+contextLength, len(text))]
	before = before[strings.LastIndexFunc(before, isOutside)+1:]
	after = after[:strings.IndexFunc(after+" ", isOutside)]
	hasRandomPart := false
	for part := range strings.FieldsFuncSeq(before+"-"+after, isSeparator) {
		isLowerCase := part == strings.ToLower(part)
		if isLowerCase && len(part) > maxFragmentLength && !valueclass.HasDigit(part) {
			return false // a word, as in "uploads/1/Zk2Qw9xT41mB7c"
		}
		hasRandomPart = hasRandomPart || len(part) >= minRandomLength && !isLowerCase && part != strings.ToUpper(part) && valueclass.IsRandom(part)
	}
	return hasRandomPart
}

// IndexToken returns the offset of the first occurrence of token in text that does not continue
// a run of letters and digits, or -1.
func IndexToken(text, token string) int {
	for offset := 0; token != ""; {
		i := strings.Index(text[offset:], token)
		if i < 0 {
			break
		}
		start, end := offset+i, offset+i+len(token)
		if (start == 0 || !valueclass.IsAlnum(text[start-1])) && (end == len(text) || !valueclass.IsAlnum(text[end])) {
			return start
		}
		offset = start + 1
	}
	return -1
}
