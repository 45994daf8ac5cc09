package json

import (
	"bytes"
	"errors"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
	"github.com/reprise/reprise/internal/codecutil/jsonlex"
)

var (
	itemName    = []byte("item")
	typeName    = []byte("type")
	typeObject  = []byte("object")
	typeArray   = []byte("array")
	typeNumber  = []byte("number")
	typeBoolean = []byte("boolean")
	typeNull    = []byte("null")
	typeString  = []byte("string")

	errStopped = errors.New("stopped by the visitor")
)

type walker struct {
	src           []byte
	visitor       codecs.Visitor
	pos           int
	hasWhitespace bool             // set once white space has been skipped
	key           []byte           // buffer for an unescaped key
	layout        *layoutAnnotator // nil unless the walk is lossless
	copier        *copier          // nil unless the walk is lossless and the visitor is a codecs.PlainVisitor
	pruner        *pruner          // nil unless the visitor is a codecs.PruningVisitor
}

// needsAnnotations is false as long as a document is compact and has no escapes.
func (w *walker) needsAnnotations() bool {
	return w.layout != nil && (w.hasWhitespace || w.layout.mayHaveEscapes)
}

// peekByte skips white space and returns the next byte, or 0 at the end.
func (w *walker) peekByte() byte {
	if w.pos < len(w.src) && w.src[w.pos] > ' ' {
		return w.src[w.pos]
	}
	return w.skipSpaceAndPeek()
}

func (w *walker) skipSpaceAndPeek() byte {
	if end := jsonlex.SkipSpace(w.src, w.pos); end > w.pos {
		w.pos, w.hasWhitespace = end, true
	}
	if w.pos == len(w.src) {
		return 0
	}
	return w.src[w.pos]
}

func (w *walker) walkDocument() error {
	_, err := w.walkValue(0)
	if err == nil {
		if w.peekByte(); w.pos < len(w.src) {
			return codecs.Expected(w.pos, "the end of the JSON document")
		}
	}
	return ignoreStop(err)
}

func ignoreStop(err error) error {
	if errors.Is(err, errStopped) {
		return nil
	}
	return err
}

// walkElement reports the next value as an element called name.
func (w *walker) walkElement(name []byte, depth int) error {
	if w.pruner != nil {
		if isPruned, err := w.tryPrune(); isPruned || err != nil {
			return err
		}
	}
	switch w.visitor.Open(name) {
	case codecs.Stop:
		return errStopped
	case codecs.Skip:
		w.peekByte()
		w.pos = skipValue(w.src, w.pos)
		return nil
	}
	skipped, err := w.walkValue(depth)
	if w.layout != nil && err == nil {
		w.layout.annotateMemberEnd(w.pos)
	}
	if err == nil && !skipped && w.visitor.Close() == codecs.Stop {
		return errStopped
	}
	return err
}

// walkValue reports the attributes and the content of the next value.
func (w *walker) walkValue(depth int) (skipped bool, err error) {
	first := w.peekByte()
	if kind := w.getTypeAttr(first, depth); kind != nil {
		switch w.visitor.Attr(typeName, codecs.Token{Raw: kind, Start: -1}) {
		case codecs.Stop:
			return false, errStopped
		case codecs.Skip:
			w.pos = skipValue(w.src, w.pos)
			return true, nil
		}
	}
	if w.layout != nil && depth == 0 {
		w.layout.annotateRoot(w.pos)
	} else if w.needsAnnotations() {
		w.layout.annotateMember(w.pos, depth)
	}
	token := codecs.Token{Start: w.pos, Escaping: Literal}
	switch first {
	case '{':
		return false, w.walkContainer('}', depth+1)
	case '[':
		return false, w.walkContainer(']', depth+1)
	case '"':
		token.Start, token.Escaping = w.pos+1, String
		if token.Raw, _, err = w.readString(); err != nil {
			return false, err
		}
		if w.layout != nil {
			w.layout.annotateString(escapestyle.Attr, token.Raw)
		}
	default:
		if w.pos = findScalarEnd(w.src, w.pos); w.pos == token.Start {
			return false, codecs.Expected(w.pos, "a JSON value")
		}
		token.Raw = w.src[token.Start:w.pos]
	}
	if w.visitor.Text(token) == codecs.Stop {
		return false, errStopped
	}
	return false, nil
}

// getTypeAttr returns the attribute "type" of the next value, or nil if it needs none.
func (w *walker) getTypeAttr(first byte, depth int) []byte {
	switch first {
	case '"':
		if depth == 0 && bytes.HasPrefix(w.src[w.pos:], []byte(`""`)) {
			return typeString // an empty root would be an object
		}
		return nil
	case '{':
		if isAmbiguousObject(w.src[jsonlex.SkipSpace(w.src, w.pos+1):]) {
			return typeObject
		}
		return nil
	case '[':
		return typeArray
	case 't', 'f':
		return typeBoolean
	case 'n':
		return typeNull
	}
	return typeNumber
}

// isAmbiguousObject reports whether an object is empty or starts with the key "item".
func isAmbiguousObject(members []byte) bool {
	if len(members) < 2 || members[0] != '"' {
		return true
	}
	if members[1] != 'i' && members[1] != '\\' {
		return false
	}
	end, escaped := jsonlex.FindStringEnd(members, 1)
	return end > 0 && (string(members[1:end]) == "item" || escaped && string(unescape(nil, members[1:end])) == "item")
}

func (w *walker) readString() (raw []byte, escaped bool, err error) {
	start := w.pos + 1
	end, escaped := jsonlex.FindStringEnd(w.src, start)
	if end < 0 {
		return nil, false, codecs.Expected(len(w.src), "the end of the string that starts at byte %d", w.pos)
	}
	w.pos = end + 1
	return w.src[start:end], escaped, nil
}

func (w *walker) walkContainer(closingBracket byte, depth int) error {
	if depth > codecs.MaxDepth {
		return codecs.NewDepthError(w.pos)
	}
	w.pos++
	memberStart := w.pos
	if w.peekByte() == closingBracket {
		if w.layout != nil && w.pos > memberStart {
			w.layout.report("close", string(w.src[memberStart:w.pos]))
		}
		w.pos++
		return nil
	}
	for {
		var isDone bool
		var err error
		if w.copier != nil {
			w.pos, isDone, err = w.copier.copyMembers(memberStart, closingBracket == '}', depth)
			memberStart = w.pos
		}
		if err == nil && !isDone {
			err = w.walkMember(memberStart, closingBracket == '}', depth)
		}
		if err != nil {
			return err
		}
		valueEnd := w.pos
		switch w.peekByte() {
		case ',':
			w.pos++
			memberStart = w.pos
		case closingBracket:
			if w.needsAnnotations() {
				w.layout.annotateSpace("close", w.src[valueEnd:w.pos], depth-1, false)
			}
			w.pos++
			return nil
		default:
			return codecs.Expected(w.pos, "',' or '%c'", closingBracket)
		}
	}
}

// walkMember reports the member that follows the bracket or comma before start.
func (w *walker) walkMember(start int, hasKey bool, depth int) (err error) {
	if w.layout != nil {
		w.layout.memberStart = start
	}
	name := itemName
	if hasKey {
		if name, err = w.readMemberName(); err != nil {
			return err
		}
	}
	return w.walkElement(name, depth)
}

// readMemberName reads a key and its colon.
func (w *walker) readMemberName() ([]byte, error) {
	if w.peekByte() != '"' {
		return nil, codecs.Expected(w.pos, "a key in double quotes")
	}
	name, escaped, err := w.readString()
	if err != nil {
		return nil, err
	}
	if escaped {
		w.key = unescape(w.key[:0], name)
		name = w.key
	}
	if w.peekByte() != ':' {
		return nil, codecs.Expected(w.pos, "':'")
	}
	w.pos++
	return name, nil
}
