package xml

import (
	"bytes"
	"cmp"

	"github.com/reprise/reprise/internal/codecutil/markup"
	"github.com/reprise/reprise/internal/codecutil/needlescan"
)

// White space between elements is not text.
var textSyntax = &needlescan.Syntax{EscapeByte: '&', AppendEscape: references, PlainMarkers: "#", Delimiters: "<]> \t\r\n\f", SkipMarkup: skipMarkup}

// skipMarkup returns the end of the markup at i. That of a CDATA section is its opening delimiter.
func skipMarkup(src []byte, i int) int {
	switch rest := src[i:]; {
	case rest[0] != '<':
		return i + 1
	case bytes.HasPrefix(rest, []byte(cdataStart)):
		return i + len(cdataStart)
	case len(rest) > 1 && (rest[1] == '!' || rest[1] == '?'):
		return i + cmp.Or(measureMisc(rest), len(rest))
	}
	return markup.SkipTag(src, i+1)
}

// skipChildren returns the end offset of the elements from pos on that w.pruner can omit, without
// validating them. It stops the walk if no needle follows.
func (w *walker) skipChildren(pos int) int {
	if w.pruner == nil || !w.pruner.CanOmitChildren() {
		return pos
	}
	src := w.Src[:w.finder.FindCandidate(pos)]
	w.Stopped = w.Stopped || len(src) == len(w.Src)
	for end, depth := pos, 0; !w.Stopped; {
		start := findTextEnd(src, end)
		switch size := measureMisc(src[start:]); {
		case size > 0:
			end = start + size
		case start+1 < len(src) && startsName(src[start+1]) && w.Tag.ReadWithoutAttrs(src, start+1):
			if end = w.Tag.End + 1; !w.Tag.SelfClosing {
				depth++
			}
		case depth > 0 && start+1 < len(src) && src[start+1] == '/' && w.Tag.ReadWithoutAttrs(src, start+2):
			end, depth = w.Tag.End+1, depth-1
		default:
			return pos
		}
		if depth == 0 {
			pos = end
		}
	}
	return pos
}
