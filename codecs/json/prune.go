package json

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/jsonlex"
	"github.com/reprise/reprise/internal/codecutil/needlescan"
)

var textSyntax = &needlescan.Syntax{
	EscapeByte: '\\', AppendEscape: appendEscapedRune, PlainMarkers: "u",
	Delimiters: `":,[]{}` + whitespaceBytes, SkipMarkup: skipDelimiter,
}

func appendEscapedRune(dst, raw []byte) ([]byte, int) {
	r, size := ParseEscape(raw)
	if size == 0 {
		return dst, 0
	}
	return utf8.AppendRune(dst, r), size
}

// skipDelimiter returns the end of the delimiter at i, and of the key that follows it.
func skipDelimiter(src []byte, i int) int {
	if src[i] != ',' && src[i] != '{' {
		return i + 1
	}
	start := jsonlex.SkipSpace(src, i+1)
	if jsonlex.SkipPrefix(src, start, `"`) < 0 {
		return start
	}
	end, _ := jsonlex.FindStringEnd(src, start+1)
	if end < 0 {
		return len(src)
	}
	if end = jsonlex.SkipSpace(src, end+1); end == len(src) || src[end] == ':' {
		return end
	}
	return start
}

// A pruner skips the members that a visitor can omit.
type pruner struct {
	visitor codecs.PruningVisitor
	finder  needlescan.Finder
}

var pruners = sync.Pool{New: func() any { return new(pruner) }}

// acquirePruner returns nil if a needle may be in the attribute "type", which is not in the source.
func acquirePruner(src []byte, v codecs.PruningVisitor) *pruner {
	if slices.ContainsFunc(v.GetNeedles(), func(needle string) bool { return strings.Contains("object array number boolean null string", needle) }) {
		return nil
	}
	p := pruners.Get().(*pruner)
	p.visitor = v
	p.finder.Reset(textSyntax, src, v.GetNeedles())
	return p
}

func (p *pruner) release() {
	p.visitor = nil
	p.finder.Release()
	pruners.Put(p)
}

// tryPrune skips the next value if w.pruner can omit it. It returns errStopped if no needle follows.
func (w *walker) tryPrune() (isPruned bool, _ error) {
	if !w.pruner.visitor.CanOmitChildren() {
		return false, nil
	}
	w.peekByte()
	candidate := w.pruner.finder.FindCandidate(w.pos)
	if candidate == len(w.src) {
		return false, errStopped
	}
	if end := skipValue(w.src, w.pos); end > w.pos && end <= candidate {
		w.pos = end
		return true, nil
	}
	return false, nil
}
