package html

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/codecutil/markup"
	"github.com/reprise/reprise/internal/prefixscan"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A Target selects start tags: those whose Attribute starts with Value, if [Target.IsByAttribute],
// and otherwise those called Name that have Part in an attribute value.
type Target struct{ Name, Attribute, Value, Part string }

// IsByAttribute reports whether the target has an attribute whose value is long enough to search for.
func (t Target) IsByAttribute() bool {
	return len(t.Value) >= 2 && t.Value[0] < utf8.RuneSelf && t.Value[1] < utf8.RuneSelf
}

// listPrefixes returns the texts of which one occurs in each selected tag.
func (t Target) listPrefixes() (prefixes []string) {
	if !t.IsByAttribute() {
		for _, delimiter := range " \t\n\r\f/>" {
			prefixes = append(prefixes, "<"+t.Name+string(delimiter))
		}
		return prefixes
	}
	for _, quote := range []string{`"`, `'`, ""} {
		// Each character may be a reference.
		prefixes = append(prefixes, "="+quote+t.Value[:2], "="+quote+t.Value[:1]+"&", "="+quote+"&")
	}
	return append(prefixes, "= ", "=\t", "=\n", "=\r", "=\f")
}

// Targets are the start tags that [Seek] must report. They are immutable.
type Targets struct {
	prefixes            *prefixscan.Set
	byAttribute, byName []Target
}

// NewTargets compiles targets.
func NewTargets(targets ...Target) *Targets {
	t := new(Targets)
	// No tag starts inside a comment, a declaration or these elements, so they must be found too.
	prefixes := []string{"<!", "<?"}
	for _, name := range []string{"script", "style", "iframe", "noembed", "noframes", "xmp", "textarea", "title"} {
		targets = append(slices.Clip(targets), Target{Name: name})
	}
	for _, target := range targets {
		prefixes = append(prefixes, target.listPrefixes()...)
		if target.IsByAttribute() {
			t.byAttribute = append(t.byAttribute, target)
		} else {
			t.byName = append(t.byName, target)
		}
	}
	t.prefixes = prefixscan.NewSet(prefixes...)
	return t
}

// findCandidate returns the next offset, in any context, that could be in a selected tag or start
// a text element, a comment or a declaration. It returns len(src) if there is none.
func (t *Targets) findCandidate(src []byte, pos int) int {
	for ; ; pos++ {
		if pos = t.prefixes.Index(src, pos); pos < 0 {
			return len(src)
		}
		if t.isCandidate(src, pos) {
			return pos
		}
	}
}

func (t *Targets) isCandidate(src []byte, pos int) bool {
	if src[pos] == '=' {
		for i := range t.byAttribute {
			if t.byAttribute[i].mayMatchAttribute(src, pos) {
				return true
			}
		}
		return false
	}
	if pos+1 == len(src) || !isLetter(src[pos+1]) {
		return true
	}
	for i := range t.byName {
		if target := &t.byName[i]; target.Name[0] == src[pos+1]|0x20 && target.mayMatchTag(src[pos:]) {
			return true
		}
	}
	return false
}

// mayMatchTag reports whether src starts with a tag that has the name and may have the part.
func (t *Target) mayMatchTag(src []byte) bool {
	const maxTestedSize = 512
	nameEnd := len("<") + len(t.Name)
	if nameEnd >= len(src) || !markup.EndsName(src[nameEnd]) || !markup.EqualName(src[1:nameEnd], t.Name, true) {
		return false
	}
	if t.Part == "" {
		return true
	}
	tag := src[:bytes.IndexByte(src[:min(len(src), maxTestedSize)], '>')+1]
	return len(tag) == 0 || bytes.Contains(tag, zerocopy.ToBytes(t.Part)) || bytes.IndexByte(tag, '&') >= 0 || !endsInText(tag)
}

// mayMatchAttribute reports whether the "=" at pos is between the attribute and a text that may start with the value.
func (t *Target) mayMatchAttribute(src []byte, pos int) bool {
	before := trimTrailingSpace(src[:pos])
	if !markup.EqualName(before[max(len(before)-len(t.Attribute), 0):], t.Attribute, true) {
		return false
	}
	value := src[markup.SkipSpace(src, pos+1):]
	if len(value) > 0 && (value[0] == '"' || value[0] == '\'') {
		value = value[1:]
	}
	value = value[:min(len(value), len(t.Value))]
	return string(value) == t.Value || bytes.IndexByte(value, '&') >= 0
}

func trimTrailingSpace(text []byte) []byte {
	for len(text) > 0 && markup.SkipSpace(text, len(text)-1) == len(text) {
		text = text[:len(text)-1]
	}
	return text
}
