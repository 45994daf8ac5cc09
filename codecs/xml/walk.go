package xml

import (
	"bytes"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/markup"
	"github.com/reprise/reprise/internal/codecutil/needlescan"
)

type walker struct {
	markup.Reporter
	layout
	hasLayout    bool // the layout has been inferred from the first white space
	defaultSpace []byte
	pruner       codecs.PruningVisitor // the visitor, or nil
	finder       needlescan.Finder
}

var walkers = sync.Pool{New: func() any { return new(walker) }}

// walk only validates the syntax if v is nil.
func walk(src []byte, v codecs.Visitor, annotating bool) error {
	w := walkers.Get().(*walker)
	w.Reset(dialect, src, v, annotating)
	w.layout, w.hasLayout = layout{}, false
	if w.pruner, _ = v.(codecs.PruningVisitor); w.pruner != nil {
		w.finder.Reset(textSyntax, src, w.pruner.GetNeedles())
	}
	err := w.walkDocument()
	w.Reset(nil, nil, nil, false)
	w.finder.Release()
	w.pruner = nil
	walkers.Put(w)
	return err
}

func (w *walker) walkDocument() error {
	src := w.Src
	start := skipMisc(src, len(src)-len(bytes.TrimPrefix(src, []byte("\uFEFF"))))
	if start == len(src) || src[start] != '<' {
		return codecs.Expected(start, "an XML element")
	}
	end, err := w.walkElement(start, 0, nil)
	if err != nil || w.Stopped {
		return err
	}
	if rest := skipMisc(src, end); rest < len(src) {
		return codecs.Expected(rest, "the end of the XML document")
	}
	if !w.Annotating {
		return nil
	}
	if start > 0 {
		w.Annotate("prefix", string(src[:start]))
	}
	if end < len(src) {
		w.Annotate("suffix", string(src[end:]))
	}
	if w.newline != "" {
		w.Annotate("indent", w.indent)
	}
	if w.newline == "\r\n" {
		w.Annotate("newline", "crlf")
	}
	w.Finish()
	return nil
}

// skipMisc skips white space, comments, processing instructions and a doctype.
func skipMisc(src []byte, i int) int {
	for {
		i = markup.SkipSpace(src, i)
		size := measureMisc(src[i:])
		if size == 0 && bytes.HasPrefix(src[i:], []byte("<!DOCTYPE")) {
			size = measureDoctype(src[i:])
		}
		if size == 0 {
			return i
		}
		i += size
	}
}

// measureMisc returns the length of the comment or processing instruction at the start of src.
func measureMisc(src []byte) int {
	for _, pair := range [...][2]string{{"<!--", "-->"}, {"<?", "?>"}} {
		if inside, ok := bytes.CutPrefix(src, []byte(pair[0])); ok {
			if i := bytes.Index(inside, []byte(pair[1])); i >= 0 {
				return len(pair[0]) + i + len(pair[1])
			}
		}
	}
	return 0
}

func measureDoctype(src []byte) int {
	depth := 0
	for i := 0; i < len(src); i++ {
		switch c := src[i]; {
		case c == '"' || c == '\'':
			size := bytes.IndexByte(src[i+1:], c)
			if size < 0 {
				return 0
			}
			i += size + 1
		case bytes.HasPrefix(src[i:], []byte("<!--")):
			size := measureMisc(src[i:])
			if size == 0 {
				return 0
			}
			i += size - 1
		case c == '<':
			depth++
		case c == '>':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

func startsName(c byte) bool { return c|0x20-'a' < 26 || c == '_' || c == ':' || c >= 0x80 }

// readStart reads the start tag at pos into w.Tag.
func (w *walker) readStart(pos int) error {
	src, t := w.Src, &w.Tag
	if pos+1 == len(src) || !startsName(src[pos+1]) {
		return codecs.Expected(pos+1, "the name of an element")
	}
	if !t.Read(src, pos+1, false) {
		return codecs.Expected(len(src), "the end of the tag that starts at byte %d", pos)
	}
	if t.Irregular {
		return codecs.Expected(pos, "a tag with at most 256 attributes, each named once")
	}
	reserved := bytes.HasPrefix(src[t.Name:], []byte(markup.Wire))
	for _, a := range t.Attrs {
		if a.Quote == markup.Bare || a.Quote == markup.Unquoted {
			return codecs.Expected(a.Value, "an attribute's value in quotes")
		}
		reserved = reserved || bytes.HasPrefix(src[a.Name:], []byte(markup.Wire))
	}
	if reserved {
		return codecs.Expected(pos, "no name that starts with %q", markup.Wire)
	}
	return nil
}

// walkElement reports the element at pos and returns its end offset. whitespace is the white space
// before it, or nil if it follows text.
func (w *walker) walkElement(pos, depth int, whitespace []byte) (int, error) {
	if depth >= codecs.MaxDepth-1 {
		return 0, codecs.NewDepthError(pos)
	}
	if err := w.readStart(pos); err != nil {
		return 0, err
	}
	src, t := w.Src, &w.Tag
	name := src[t.Name:t.NameEnd]
	w.Open(name, t.SelfClosing)
	w.annotateSpace(beforeAnnotation, whitespace, depth)
	if t.SelfClosing {
		w.Close()
		return t.End + 1, nil
	}
	pos = t.End + 1
	for first, textCount := true, 0; !w.Stopped; first = false {
		if pos = w.skipChildren(pos); w.Stopped {
			break
		}
		end := findTextEnd(src, pos)
		if end+1 >= len(src) {
			return 0, codecs.Expected(len(src), "</%s>", name)
		}
		closing := src[end+1] == '/'
		if whitespace = src[pos:end]; first && closing || markup.SkipSpace(src, pos) < end && !isEmpty(whitespace) {
			textCount++
			w.reportText(pos, end, textCount)
			whitespace = nil
		}
		if closing {
			w.annotateSpace(closeAnnotation, whitespace, depth)
			return w.readEndTag(end, name, first && isEmpty(src[pos:end]))
		}
		if size := measureMisc(src[end:]); size > 0 {
			pos = end + size
			w.OpenMisc(end, pos)
			w.annotateSpace(beforeAnnotation, whitespace, depth+1)
			w.Close()
			continue
		}
		var err error
		if pos, err = w.walkElement(end, depth+1, whitespace); err != nil {
			return 0, err
		}
	}
	return pos, nil
}

func (w *walker) readEndTag(pos int, name []byte, empty bool) (int, error) {
	t := &w.Tag
	if !t.Read(w.Src, pos+2, false) || !bytes.Equal(w.Src[t.Name:t.NameEnd], name) || len(t.Attrs) > 0 {
		return 0, codecs.Expected(pos, "</%s>", name)
	}
	if w.Annotating && !w.AnnotateEndTag() && empty {
		w.Annotate(markup.EndAnnotation, markup.EndByTag)
	}
	w.Close()
	return t.End + 1, nil
}

// isEmpty reports whether raw consists only of empty CDATA sections.
func isEmpty(raw []byte) bool {
	for ok := true; ok; {
		raw, ok = bytes.CutPrefix(raw, []byte(cdataStart+cdataEnd))
	}
	return len(raw) == 0
}

func (w *walker) reportText(start, end, n int) {
	w.Text(start, end, textEscaping)
	if !w.Annotating {
		return
	}
	raw := w.Src[start:end]
	if bytes.IndexByte(raw, '<') >= 0 {
		if annotation := annotateCDATA(raw); annotation != "" {
			w.Annotate(markup.FormatTextAnnotationName(cdataAnnotation, n), annotation)
			return
		}
	}
	w.AnnotateText(raw, n)
}

// maxIndent prevents a long first indentation from multiplying the cost of every line.
const maxIndent = 8

func (w *walker) annotateSpace(annotation string, whitespace []byte, depth int) {
	if !w.Annotating || whitespace == nil {
		return
	}
	if !w.hasLayout {
		w.hasLayout = true
		if i := bytes.LastIndexByte(whitespace, '\n'); i >= 0 && len(whitespace)-i-1 <= maxIndent {
			w.layout = layout{"\n", string(whitespace[i+1:])}
			if i > 0 && whitespace[i-1] == '\r' {
				w.newline = "\r\n"
			}
		}
	}
	if len(whitespace) == len(w.newline)+depth*len(w.indent) {
		if w.defaultSpace = w.appendSpace(w.defaultSpace[:0], depth); bytes.Equal(whitespace, w.defaultSpace) {
			return
		}
	}
	w.Annotate(annotation, string(whitespace))
}
