package validation

import (
	"bytes"
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/internal/lang"
)

// GetCaptures returns the values at [Options.Captures] in the body that was last validated. They
// are valid as long as that body, until the next validation. A value is nil if validation did not
// read it, so that the caller must extract it.
func (s *State) GetCaptures() [][]byte { return s.captures }

func (s *State) resetCaptures(count int) {
	if s != nil {
		s.captures, s.captureText = resizeCleared(s.captures, count), s.captureText[:0]
	}
}

// setCapture stores a copy of value, unless that is empty.
func (s *State) setCapture(index int, value []byte) {
	s.captures[index] = nil
	if len(value) > 0 {
		s.captureText = append(s.captureText, value...)
		s.captures[index] = s.captureText[len(s.captureText)-len(value):]
	}
}

// parseCaptures sets c.captures to the paths that isReadable accepts.
func (c *Check) parseCaptures(isReadable func(*lang.Path) bool) {
	c.captures = make([]*lang.Path, len(c.options.Captures))
	for i, text := range c.options.Captures {
		if path, err := lang.ParsePath(text); err == nil && isReadable(path) {
			c.captures[i] = path
		}
	}
}

// compileDataCaptures marks the elements at captured paths that are outside lists.
func (c *Check) compileDataCaptures() {
	c.parseCaptures(func(path *lang.Path) bool {
		index := slices.IndexFunc(c.data.elements, func(e *element) bool { return e.path == path.GetExpression() })
		if index < 0 {
			return false
		}
		e := c.data.elements[index]
		if e.row != nil || e.filledCount == 0 || e.types&^(typeString|typeNumber) != 0 || e.captureNumber > 0 {
			return false
		}
		e.captureNumber = slices.Index(c.options.Captures, path.String()) + 1
		for ; e != nil; e = e.parent {
			e.hasCaptures = true
		}
		return true
	})
}

// applyCaptureStages replaces the captured values of data elements with the output of their paths' stages.
func (c *Check) applyCaptureStages(ctx *codecs.Context, plain *codecs.Entity, state *State) {
	for i, path := range c.captures {
		if state != nil && state.captures[i] != nil && path.HasStages() {
			state.setCapture(i, path.ApplyStages(nil, lang.NewSubject(ctx, plain), state.captures[i]))
		}
	}
}

// captureText keeps v.text if it is that of the first node of e.
func (v *dataVisitor) captureText(e *element) {
	if v.state != nil && v.results[e.index].count == 0 {
		v.state.setCapture(e.captureNumber-1, v.text)
	}
}

// captureJSON keeps the source of a value of e if it is a number, or its text if it is a string.
func (v *dataVisitor) captureJSON(e *element, source []byte, nodeType dataType) {
	switch {
	case v.state == nil:
	case nodeType == typeNumber:
		v.state.captures[e.captureNumber-1] = source
	case nodeType != typeString:
	case bytes.IndexByte(source, '\\') < 0:
		v.state.captures[e.captureNumber-1] = source[1 : len(source)-1]
	default:
		v.state.setCapture(e.captureNumber-1, json.String.Unescape(nil, source[1:len(source)-1]))
	}
}
