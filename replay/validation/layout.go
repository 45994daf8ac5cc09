package validation

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"strings"

	"github.com/reprise/reprise/internal/codecutil/jsonlex"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A layout is a shortcut for JSON, whose objects nearly always have the recorded members in the
// recorded order. It compares the expected key as one literal, and reports the same nodes to a
// dataVisitor as a walk would. At rare syntax and at anything that may be an error it aborts, and
// the walk decides.
type layout struct {
	element *element // nil for a value that the schema lacks
	key     []byte   // `"name":`
	// keyHead contains the first 8 bytes of key under keyMask, to compare them as one word.
	keyHead, keyMask uint64
	members          map[string]*layout
	first, next      *layout   // its first member, and the member of its parent after it
	entry            *layout   // of the members whose names are data, or nil
	items            []*layout // by position in a tuple; otherwise the one row
	// isErrorMember is set if any content is a new error.
	isErrorMember bool
	// plainTypes are the recorded scalar types of a member whose text nothing reads, as for most.
	plainTypes dataType
}

// unknownLayout checks only the syntax of a value.
var unknownLayout = new(layout)

// compileLayout returns nil for a schema with repeated keys or escaped keys.
func compileLayout(s *schema) *layout {
	layouts, lastMembers := make([]*layout, len(s.elements)), map[*layout]*layout{}
	for _, e := range s.elements {
		node := &layout{element: e, key: []byte(`"` + e.name + `":`)}
		var head, mask [8]byte
		copy(mask[:], bytes.Repeat([]byte{0xff}, copy(head[:], node.key)))
		node.keyHead, node.keyMask = binary.LittleEndian.Uint64(head[:]), binary.LittleEndian.Uint64(mask[:])
		layouts[e.index] = node
		if e.parent == nil {
			continue
		}
		parent := layouts[e.parent.index]
		node.isErrorMember = e.parent.isEnvelope && e.filledCount == 0 && isErrorMember(e.name)
		if !e.readsText && !node.isErrorMember && e.captureNumber == 0 {
			node.plainTypes = e.types & (typeString | typeNumber)
		}
		switch isItem := e.name == "item" && e.parent.types&typeArray != 0; {
		case e == e.parent.entry:
			parent.entry = node
		case !isItem && (e.isRow || e.parent.isTuple), strings.ContainsFunc(e.name, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }):
			return nil
		case isItem:
			parent.items = append(parent.items, node)
		default:
			if parent.first == nil {
				parent.first, parent.members = node, map[string]*layout{}
			} else {
				lastMembers[parent].next = node
			}
			parent.members[e.name], lastMembers[parent] = node, node
		}
	}
	if root := s.elements[0]; root.filledCount == 0 || root.types&(typeArray|typeObject) == 0 {
		return nil
	}
	return layouts[0]
}

// match reports whether source has the layout. If not, v must be reset.
func (l *layout) match(source []byte, v *dataVisitor) bool {
	end, _ := l.matchValue(source, jsonlex.SkipSpace(source, 0), v)
	return end > 0 && jsonlex.SkipSpace(source, end) == len(source)
}

// matchValue returns the offset after the value at offset, or 0, and the row echoes that it contains.
func (l *layout) matchValue(source []byte, offset int, v *dataVisitor) (end int, cells uint64) {
	const maxUnknownDepth = 32
	if offset >= len(source) || v.unknownDepth > maxUnknownDepth {
		return 0, 0
	}
	if l == unknownLayout {
		v.unknownDepth++
	}
	var (
		e        = l.element
		nodeType dataType
		text     []byte
		isFilled bool
	)
	switch first := source[offset]; first {
	case '"':
		end, text = readString(source, offset+1, &v.text)
		nodeType, isFilled = typeString, len(text) > 0
	case '{':
		end, cells, isFilled = l.matchObject(source, offset+1, v)
		nodeType = typeObject
	case '[':
		end, cells, isFilled = l.matchArray(source, offset+1, v)
		nodeType = typeArray
	case 'n':
		end, nodeType = matchLiteral(source, offset, "null"), typeNull
	case 't', 'f':
		end = max(matchLiteral(source, offset, "true"), matchLiteral(source, offset, "false"))
		nodeType, text, isFilled = typeBoolean, source[offset:max(end, offset)], true
	default:
		end = scanNumber(source, offset)
		nodeType, text, isFilled = typeNumber, source[offset:max(end, offset)], true
	}
	switch {
	case end == 0, l.isErrorMember && isFilled:
		return 0, 0
	case l.isErrorMember:
		return end, 0
	case l == unknownLayout:
		v.unknownDepth--
		return end, 0
	case e.captureNumber > 0 && v.results[e.index].count == 0:
		v.captureJSON(e, source[offset:end], nodeType)
	}
	cells |= v.addNode(e, nodeType, text, isFilled)
	if e.isRow && cells != 0 {
		v.endRow(e, cells)
		cells = 0
	}
	return end, cells
}

func (l *layout) matchObject(source []byte, offset int, v *dataVisitor) (end int, cells uint64, isFilled bool) {
	if offset = jsonlex.SkipSpace(source, offset); offset < len(source) && source[offset] == '}' {
		return offset + 1, 0, false
	}
	for expected := l.first; ; {
		member := expected
		if member != nil && member.hasKey(source[offset:]) {
			offset += len(member.key)
		} else if member, offset = l.findMember(source, offset); member == nil {
			return 0, 0, false
		}
		if member.next != nil {
			expected = member.next
		}
		offset, end = jsonlex.SkipSpace(source, offset), 0
		if member.plainTypes != 0 {
			end = scanPlainScalar(source, offset, member.plainTypes)
		}
		if end > 0 {
			v.addPlainNode(member.element)
		} else {
			var memberCells uint64
			end, memberCells = member.matchValue(source, offset, v)
			cells |= memberCells
		}
		if offset = jsonlex.SkipSpace(source, end); end == 0 || offset == len(source) {
			return 0, 0, false
		}
		if source[offset] != ',' {
			return matchLiteral(source, offset, "}"), cells, true
		}
		offset = jsonlex.SkipSpace(source, offset+1)
	}
}

func (l *layout) hasKey(source []byte) bool {
	if len(source) < len(l.key)+8 {
		return bytes.HasPrefix(source, l.key)
	}
	return binary.LittleEndian.Uint64(source)&l.keyMask == l.keyHead && (len(l.key) <= 8 || string(source[8:len(l.key)]) == string(l.key[8:]))
}

// findMember reads the key at offset, and returns its layout and the offset after its colon. It returns nil to abort.
func (l *layout) findMember(source []byte, offset int) (member *layout, end int) {
	if matchLiteral(source, offset, `"`) == 0 || l.items != nil {
		return nil, 0
	}
	end, isEscaped := scanString(source, offset+1)
	if end == 0 || isEscaped {
		return nil, 0
	}
	name := zerocopy.ToString(source[offset+1 : end-1])
	if end = matchLiteral(source, jsonlex.SkipSpace(source, end), ":"); end == 0 || isWireName(name) {
		return nil, 0
	}
	switch member = l.members[name]; {
	case member != nil:
		return member, end
	case l.mayReportError(name):
		return nil, 0
	}
	return cmp.Or(l.entry, unknownLayout), end
}

// mayReportError reports whether a new child called name can be an error member.
func (l *layout) mayReportError(name string) bool {
	return l.element != nil && l.element.isEnvelope && (isErrorMember(name) || l.element.rule == ruleStaysEmpty)
}

func (l *layout) matchArray(source []byte, offset int, v *dataVisitor) (end int, cells uint64, isFilled bool) {
	if offset = jsonlex.SkipSpace(source, offset); offset < len(source) && source[offset] == ']' {
		return offset + 1, 0, false
	}
	items := l.items
	if items == nil && l.first == nil && l.entry == nil && !l.mayReportError("item") {
		items = []*layout{unknownLayout}
	}
	for len(items) > 0 {
		itemEnd, itemCells := items[0].matchValue(source, offset, v)
		if offset = jsonlex.SkipSpace(source, itemEnd); itemEnd == 0 || offset == len(source) {
			break
		}
		cells |= itemCells
		if source[offset] != ',' {
			return matchLiteral(source, offset, "]"), cells, true
		}
		offset = jsonlex.SkipSpace(source, offset+1)
		if l.items != nil && l.element.isTuple {
			items = items[1:]
		}
	}
	return 0, 0, false
}
