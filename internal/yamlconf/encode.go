package yamlconf

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// maxFlowWidth is the longest collection of scalars that is written on one line.
const maxFlowWidth = 90

// An Encoder converts Go values to nodes, as the inverse of a [Decoder]. It omits zero
// fields, sorts map keys, and puts short collections of scalars on one line.
type Encoder struct {
	// Hook, if set, is called first with each value, pointers dereferenced. If it returns a
	// node, that replaces the default encoding.
	Hook func(value any) *Node
}

// Encode returns the node for value.
func (e Encoder) Encode(value any) *Node {
	v := reflect.Indirect(reflect.ValueOf(value))
	if !v.IsValid() {
		return &Node{Text: "null"}
	}
	if e.Hook != nil {
		if n := e.Hook(v.Interface()); n != nil {
			return n
		}
	}
	switch value := v.Interface().(type) {
	case time.Duration:
		return NewString(value.String())
	case encoding.TextMarshaler:
		text, _ := value.MarshalText() // configuration values always have a text form
		return NewString(string(text))
	}
	switch v.Kind() {
	case reflect.Struct:
		return e.encodeStruct(v)
	case reflect.Map:
		n := &Node{Kind: Mapping}
		for key, member := range v.Seq2() {
			n.Add(fmt.Sprint(key.Interface()), e.Encode(member.Interface()))
		}
		slices.SortFunc(n.Children, func(a, b *Node) int { return strings.Compare(a.Key, b.Key) })
		return n
	case reflect.Slice:
		n := &Node{Kind: Sequence}
		for _, item := range v.Seq2() {
			n.Add("", e.Encode(item.Interface()))
		}
		n.Flow = v.Type().Elem().Kind() == reflect.Int || n.IsShort()
		return n
	case reflect.String:
		return NewString(v.String())
	}
	return &Node{Kind: Scalar, Text: fmt.Sprint(v.Interface()), Bare: true}
}

func (e Encoder) encodeStruct(v reflect.Value) *Node {
	n := &Node{Kind: Mapping}
	for _, f := range describeStruct(v.Type()).fields {
		if field := v.FieldByIndex(f.index); !field.IsZero() {
			if child := e.Encode(field.Interface()); child.Kind != Mapping || len(child.Children) > 0 {
				n.Add(f.key, child)
			}
		}
	}
	n.Flow = n.IsShort()
	return n
}

// IsShort reports whether a collection has only scalars, and fits on one line.
func (n *Node) IsShort() bool {
	return len(n.Children) <= maxFlowWidth && !slices.ContainsFunc(n.Children, func(child *Node) bool { return child.Kind != Scalar }) &&
		len(n.formatInline(false)) <= maxFlowWidth
}
