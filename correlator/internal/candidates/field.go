package candidates

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// A Field is what the structure around a value calls it.
type Field struct {
	Name  string   // for a segment, the preceding constant segment
	Words []string // of Name
	// Owner has the words of the enclosing names and of the route: the candidates for the name of
	// the record. The most specific one is last.
	Owner     []string
	IsSegment bool
	IsNested  bool // an enclosing name of the same document is in Owner
}

// HasIdentifierName reports whether the position or the name suggests an identifier.
func (f *Field) HasIdentifierName() bool { return f.IsSegment || valueclass.IsIdentifierName(f.Name) }

// DescribeField returns the Field of a location.
func DescribeField(l *Location) (f Field) {
	switch {
	case l.Part.Kind == Segment:
		f = Field{Name: l.Part.Name, IsSegment: true}
	case l.Part.Kind == Parameter:
		_, target := SplitOrigin(l.Outer.Text)
		path, _, _ := strings.Cut(target, "?")
		f = Field{Name: l.Part.Name, Owner: listResourceWords(path)}
	case l.Outer != nil:
		f = DescribeField(l.Outer)
		// In "14.json" the extension, and in "1,2" the other numbers, do not rename the value.
		if name := l.Part.Name; name != "" && !valueclass.IsNumber(name) {
			f.Name, f.Owner = name, slices.Concat(f.Owner, f.Words)
		}
	case l.IsInPage():
		f = Field{Name: getPageFieldName(l), Owner: l.Event().RouteWords()}
	case l.BodyIndex() < 0 && l.Node().Name == "segment":
		f.IsSegment = true
		for _, segment := range l.Ancestors[0].Children[:slices.Index(l.Ancestors[0].Children, l.Node())] {
			if segment.Name == "segment" && !valueclass.Varies(segment.Text) {
				f.Name = segment.Text
			}
		}
	default:
		f = describeDataField(l)
	}
	f.Words = valueclass.Split(f.Name)
	return f
}

func getPageFieldName(l *Location) string {
	n := l.Node()
	if l.Attr != "" && l.Attr != "value" && l.Attr != "content" {
		return strings.TrimPrefix(l.Attr, "data-")
	}
	for _, ancestor := range slices.Backward(l.Ancestors[max(0, len(l.Ancestors)-3):]) {
		if n.Name == "option" && ancestor.Name == "select" || n.IsText && !ancestor.IsText {
			n = ancestor
		}
	}
	return cmp.Or(n.Attr("name"), n.Attr("id"), n.Attr("class"))
}

func describeDataField(l *Location) (f Field) {
	ancestors := l.Ancestors[max(l.BodyIndex(), 0)+1:]
	if l.BodyIndex() < 0 { // skip "header" or "query"
		ancestors = ancestors[len(ancestors)-1:]
	}
	if n := l.Node(); l.Attr != "" {
		f.Name = l.Attr
	} else if l.IsKey {
		ancestors = ancestors[:len(ancestors)-1]
	} else {
		f.Name = cmp.Or(n.Attr("after"), n.Attr("name"), n.Attr("id")) // a literal in a script, or an XML entry
	}
	inheritsRoute := true
	for i, n := range slices.Backward(ancestors) {
		// An enclosing record with a field of the same name is another record, the route's.
		if field := findScalarChild(n, f.Name); field != nil && field != l.Node() && i < len(ancestors)-2 {
			inheritsRoute = false
			break
		}
		switch name := n.Name[strings.LastIndexByte(n.Name, ':')+1:]; {
		case n.IsText || name == "item" || l.Document.Codec == "script":
		case f.Name == "":
			f.Name = name
		default:
			f.Owner, f.IsNested = slices.Concat(valueclass.Split(name), f.Owner), true
		}
	}
	if f.IsNested && findScalarChild(l.Ancestors[max(l.BodyIndex(), 0)], f.Name) != nil {
		inheritsRoute = false
	}
	if outer := l.Document.Outer; outer != nil && f.Name == "" {
		return DescribeField(outer)
	}
	if inheritsRoute {
		f.Owner = slices.Concat(l.Event().RouteWords(), f.Owner)
	}
	return f
}

// maxRecordFields bounds the children that are searched for a field, so that lists cost nothing.
const maxRecordFields = 64

func findScalarChild(n *codecs.Node, name string) *codecs.Node {
	for _, child := range n.Children[:min(len(n.Children), maxRecordFields)] {
		if child.Name == name && len(child.Children) == 0 {
			return child
		}
	}
	return nil
}
