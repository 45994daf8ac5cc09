package filter

import (
	"bytes"
	"errors"
	"slices"

	"github.com/reprise/reprise/internal/lang"
)

// A rope is a text as a sequence of segments.
type rope []segment

// A segment is literal text, unless render is set.
type segment struct {
	text   []byte
	render renderFunc
}

// A renderFunc appends the text of a computed segment.
type renderFunc func(dst []byte, b *Buffer, env *Env) ([]byte, error)

type escaper = func(dst, text []byte) []byte

func newLiteral[T string | []byte](text T) rope { return rope{{text: []byte(text)}} }

func newComputed(render renderFunc) rope { return rope{{render: render}} }

// concatRopes returns the ropes as one, with adjacent literals merged.
func concatRopes(ropes ...rope) (result rope) {
	owned := false // the last literal is a copy, which can grow in place
	for _, r := range ropes {
		for _, p := range r {
			switch last := len(result) - 1; {
			case p.render == nil && len(p.text) == 0:
			case p.render == nil && last >= 0 && result[last].render == nil:
				if !owned {
					result[last].text, owned = slices.Clip(result[last].text), true
				}
				result[last].text = append(result[last].text, p.text...)
			default:
				result, owned = append(result, p), false
			}
		}
	}
	return result
}

// getConstant returns the text of a concatenated rope that has no computed segments.
func (r rope) getConstant() ([]byte, bool) {
	if len(r) == 0 {
		return nil, true
	}
	return r[0].text, len(r) == 1 && r[0].render == nil
}

func (r rope) append(dst []byte, b *Buffer, env *Env) (_ []byte, err error) {
	for i := range r {
		if p := &r[i]; p.render == nil {
			dst = append(dst, p.text...)
		} else if dst, err = p.render(dst, b, env); err != nil {
			return dst, err
		}
	}
	return dst, nil
}

// resolve returns the text of r: its literal if it is constant, or else rendered into *memory.
func (r rope) resolve(memory *[]byte, b *Buffer, env *Env) (text []byte, err error) {
	if text, ok := r.getConstant(); ok {
		return text, nil
	}
	*memory, err = r.append((*memory)[:0], b, env)
	return *memory, err
}

// transform returns a rope whose text is the result of finish on that of r. finish appends to dst.
func (r rope) transform(finish func(dst, text []byte, b *Buffer, env *Env) ([]byte, error)) rope {
	return newComputed(func(dst []byte, b *Buffer, env *Env) ([]byte, error) {
		text, err := r.append(b.acquireScratch(), b, env)
		if err == nil {
			dst, err = finish(dst, text, b, env)
		}
		b.releaseScratch(text)
		return dst, err
	})
}

// escape returns r with escape applied to its text.
func (r rope) escape(escape escaper) rope {
	if text, ok := r.getConstant(); ok {
		return newLiteral(escape(nil, text))
	}
	return r.transform(func(dst, text []byte, _ *Buffer, _ *Env) ([]byte, error) { return escape(dst, text), nil })
}

// errOptional reports that an optional variable has no value. It propagates to the
// segment that has the recorded text.
var errOptional = errors.New("an optional variable has no value")

// withFallback returns a rope that renders recorded while an optional variable of r has no value.
func (r rope) withFallback(recorded []byte) rope {
	if _, ok := r.getConstant(); ok {
		return r
	}
	return newComputed(func(dst []byte, b *Buffer, env *Env) ([]byte, error) {
		out, err := r.append(dst, b, env)
		if errors.Is(err, errOptional) {
			return append(out[:len(dst)], recorded...), nil
		}
		return out, err
	})
}

// An escapeSelector returns the escaping for an expression of a template, or nil for none. It
// is called in order, with the literal text since the previous call.
type escapeSelector func(before string, x *lang.Expr) escaper

// compileValue returns the rope of a filter's template, which replaces recorded.
//
// If the template reads only optional variables, the rope fails with errOptional
// while one has no value. If it also reads others, falling back to the recorded text
// would send their stale values, so only the optional variable's own part falls back.
func (f *Filter) compileValue(recorded []byte, selectEscaping escapeSelector) rope {
	parts := f.Value.Parts()
	var recordedTexts [][]byte
	if f.Value.Required() {
		recordedTexts = splitRecorded(parts, recorded)
	}
	ropes := make([]rope, len(parts))
	before := ""
	for i, part := range parts {
		x := part.Expr
		if x == nil {
			ropes[i], before = newLiteral(part.Text), part.Text
			continue
		}
		canFallBack := !f.isAddition && (!f.Value.Required() || recordedTexts != nil && !x.Required())
		ropes[i] = newComputed(func(dst []byte, _ *Buffer, env *Env) ([]byte, error) {
			dst, err := x.Append(dst, env)
			if err == nil {
				return dst, nil
			}
			if unset, ok := errors.AsType[*lang.UnsetError](err); ok && unset.Optional && canFallBack {
				return dst, errOptional
			}
			return dst, f.wrapError(err)
		})
		if selectEscaping != nil {
			if escape := selectEscaping(before, x); escape != nil {
				ropes[i] = ropes[i].escape(escape)
			}
		}
		if before = ""; recordedTexts != nil && canFallBack {
			ropes[i] = ropes[i].withFallback(recordedTexts[i])
		}
	}
	return concatRopes(ropes...)
}

// splitRecorded splits recorded into the text of each part of a template, or
// returns nil if the template's literals do not determine the boundaries.
func splitRecorded(parts []lang.Part, recorded []byte) [][]byte {
	recordedTexts := make([][]byte, len(parts))
	for i, part := range parts {
		size := len(recorded)
		switch {
		case part.Expr == nil:
			if size = len(part.Text); !bytes.HasPrefix(recorded, []byte(part.Text)) {
				return nil
			}
		case i == len(parts)-1:
		case parts[i+1].Expr != nil:
			return nil
		case i == len(parts)-2:
			size -= len(parts[i+1].Text)
		default:
			size = bytes.Index(recorded, []byte(parts[i+1].Text))
		}
		if size < 0 {
			return nil
		}
		recordedTexts[i], recorded = recorded[:size], recorded[size:]
	}
	return recordedTexts
}
