package hessian

import (
	"encoding/binary"
	"strconv"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// A wrapper describes the only field of an object that represents a single value.
type wrapper struct{ field, kind string }

var wrappers = map[string]wrapper{
	"java.math.BigDecimal":               {"value", ""},
	"java.io.File":                       {"value", ""},
	"java.lang.Class":                    {"name", ""},
	"java.sql.Date":                      {"value", "date"},
	"java.sql.Time":                      {"value", "date"},
	"java.sql.Timestamp":                 {"value", "date"},
	"com.caucho.hessian.io.ByteHandle":   {"_value", "int"},
	"com.caucho.hessian.io.ShortHandle":  {"_value", "int"},
	"com.caucho.hessian.io.FloatHandle":  {"_value", "double"},
	"com.caucho.hessian.io.LocaleHandle": {"value", ""},
}

// An enum constant has no marker; it is an object with only the field "name".
var enum = wrapper{"name", ""}

const uuidClass = "java.util.UUID"

var uuidHalves = [2]wrapper{{"mostSigBits", "long"}, {"leastSigBits", "long"}}

func (w wrapper) matches(field *codecs.Node) bool {
	if w.kind == "" {
		return field.Name == w.field && len(field.Attrs) == 0
	}
	return field.Name == w.field && len(field.Attrs) == 1 && field.Attr("type") == w.kind
}

func (w wrapper) newNode(text string) *codecs.Node {
	if w.kind == "" {
		return codecs.Leaf(w.field, text)
	}
	return codecs.Leaf(w.field, text).Set("type", w.kind)
}

func getReferencePolicy(kind string) graph.ReferencePolicy { return kind == "enum" }

// collapseWrapper converts an object that represents a single value to a leaf.
func (d *decoder) collapseWrapper(n *codecs.Node, index int) {
	class, kind := n.Attr("class"), "value"
	w, known := wrappers[class]
	switch fields := n.Children; {
	case class == "" || len(fields) == 0 || len(fields) > 2:
		return
	case len(fields) == 2:
		if class != uuidClass || !uuidHalves[0].matches(fields[0]) || !uuidHalves[1].matches(fields[1]) {
			return
		}
		var id uuid.UUID
		binary.BigEndian.PutUint64(id[:], uint64(graph.ParseInteger(fields[0], 64)))
		binary.BigEndian.PutUint64(id[8:], uint64(graph.ParseInteger(fields[1], 64)))
		n.Text = id.String()
	case known && w.matches(fields[0]):
		n.Text = fields[0].Text
	case enum.matches(fields[0]):
		n.Text, kind = fields[0].Text, "enum"
	default:
		return
	}
	n.Children = nil
	d.objects.MarkLeaf(index, getReferencePolicy(n.Set("type", kind).Attr("type")))
}

// expandWrapper returns the fields of a leaf that collapseWrapper created.
func expandWrapper(n *codecs.Node) []*codecs.Node {
	text, class := graph.RequireText(n), n.Attr("class")
	if n.Attr("type") == "enum" {
		return []*codecs.Node{enum.newNode(text)}
	}
	if w, ok := wrappers[class]; ok {
		return []*codecs.Node{w.newNode(text)}
	}
	if class != uuidClass {
		graph.Abort(nodes.NewAttrError(n, "class", "one that is a single value, such as java.math.BigDecimal"))
	}
	id, err := uuid.Parse(nodes.TrimText(n))
	if err != nil {
		graph.Abort(nodes.NewTextError(n, "a UUID"))
	}
	getHalf := func(i int) *codecs.Node {
		return uuidHalves[i].newNode(strconv.FormatInt(int64(binary.BigEndian.Uint64(id[8*i:])), 10))
	}
	return []*codecs.Node{getHalf(0), getHalf(1)}
}
