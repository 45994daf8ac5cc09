package codecs

import (
	"cmp"
	"encoding"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Values builds a [Codec] from two functions that convert between bytes and Go values.
//
// The tree has the same structure as for JSON. Exported fields and map entries are elements, named
// by the "json" tag if there is one; slices have an <item> per element; []byte is base64; a type
// with MarshalText and UnmarshalText is its text. An interface may contain numbers, booleans,
// strings, []byte, []any and map[string]any.
type Values[T any] struct {
	Unmarshal func(*Context, *Entity) (T, error)
	Marshal   func(*Context, *Entity, T) ([]byte, error)
	// Label, if set, names a request or a message.
	Label func(T) string
	// Ordered indicates that a message depends on earlier ones; see [Stateful].
	Ordered bool
}

// Decode implements [Decoder].
func (c Values[T]) Decode(ctx *Context, e *Entity) (*Node, error) {
	value, err := c.Unmarshal(ctx, e)
	if err != nil {
		return nil, err
	}
	root := new(Node)
	return root, marshalNode(root, reflect.ValueOf(&value).Elem(), 0)
}

// Encode implements [Encoder].
func (c Values[T]) Encode(ctx *Context, e *Entity, root *Node) ([]byte, error) {
	var value T
	if err := unmarshalNode(reflect.ValueOf(&value).Elem(), root); err != nil {
		return nil, err
	}
	return c.Marshal(ctx, e, value)
}

// Name implements [Namer].
func (c Values[T]) Name(_ *Context, _ *Entity, root *Node) string {
	var value T
	if c.Label == nil || unmarshalNode(reflect.ValueOf(&value).Elem(), root) != nil {
		return ""
	}
	return c.Label(value)
}

// Stateful implements [Stateful].
func (c Values[T]) Stateful() bool { return c.Ordered }

type textValue interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

// dynamicTypes are the types that an interface may contain, keyed by the attribute "go".
var dynamicTypes = func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, v := range []any{
		0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
		float32(0), 0.0, false, "", []byte{}, []any{}, map[string]any{},
	} {
		types[reflect.TypeOf(v).String()] = reflect.TypeOf(v)
	}
	return types
}()

// inferDynamicType returns the dynamic type for a node without the attribute "go".
func inferDynamicType(n *Node) string {
	switch kind := n.Attr("type"); {
	case kind == "number" && strings.ContainsAny(n.Text, ".eEIN"):
		return "float64"
	case kind == "number":
		return "int"
	case kind == "boolean":
		return "bool"
	case n.Attr("encoding") == "base64":
		return "[]uint8"
	case kind == "array":
		return "[]interface {}"
	case kind == "object" || len(n.Children) > 0:
		return "map[string]interface {}"
	}
	return "string"
}

// iterateFields yields the fields that appear in the tree, with their element names.
func iterateFields(v reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for field, value := range v.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.IsExported() && name != "-" && !yield(cmp.Or(name, field.Name), value) {
				return
			}
		}
	}
}

// marshalNode sets the content of n from v.
func marshalNode(n *Node, v reflect.Value, depth int) error {
	if depth > MaxDepth {
		return fmt.Errorf("the value is cyclic or exceeds the maximum depth of %d", MaxDepth)
	}
	if !v.CanAddr() { // pointer methods need an addressable value
		addressable := reflect.New(v.Type()).Elem()
		addressable.Set(v)
		v = addressable
	}
	if t, ok := reflect.TypeAssert[textValue](v.Addr()); ok {
		text, err := t.MarshalText()
		n.Text = string(text)
		return err
	}
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		n.Set("type", "null")
	case kind == reflect.Pointer:
		return marshalNode(n, v.Elem(), depth+1)
	case kind == reflect.Interface:
		return marshalInterface(n, v.Elem(), depth)
	case kind == reflect.String:
		n.Text = v.String()
	case kind == reflect.Bool:
		n.Set("type", "boolean").Text = strconv.FormatBool(v.Bool())
	case v.CanInt():
		n.Set("type", "number").Text = strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		n.Set("type", "number").Text = strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat():
		n.Set("type", "number").Text = strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())
	case isBytes(v):
		n.Set("encoding", "base64").Text = base64.StdEncoding.EncodeToString(v.Bytes())
	default:
		return marshalMembers(n, v, depth+1)
	}
	return nil
}

func isBytes(v reflect.Value) bool {
	return (v.Kind() == reflect.Slice || v.Kind() == reflect.Array) && v.Type().Elem() == reflect.TypeFor[byte]()
}

func marshalInterface(n *Node, v reflect.Value, depth int) error {
	name := v.Type().String()
	if dynamicTypes[name] == nil {
		return fmt.Errorf("an interface contains a %s, which cannot be restored from XML; declare the field with that type", name)
	}
	err := marshalNode(n, v, depth)
	if inferDynamicType(n) != name {
		n.Set("go", name)
	}
	return err
}

func marshalMembers(n *Node, v reflect.Value, depth int) (err error) {
	add := func(name string, member reflect.Value) {
		if err == nil {
			n.Add(&Node{Name: name})
			err = marshalNode(n.Children[len(n.Children)-1], member, depth)
		}
	}
	switch v.Kind() {
	case reflect.Slice, reflect.Array:
		n.Set("type", "array")
		for i := range v.Len() {
			add("item", v.Index(i))
		}
		return err
	case reflect.Struct:
		for name, field := range iterateFields(v) {
			add(name, field)
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			var name Node
			if keyErr := marshalNode(&name, key, depth); keyErr != nil || len(name.Children) > 0 {
				return fmt.Errorf("unsupported map key type %s: expected a scalar", key.Type())
			}
			add(name.Text, value)
		}
		slices.SortFunc(n.Children, func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	default:
		return fmt.Errorf("unsupported type %s", v.Type())
	}
	if len(n.Children) == 0 {
		n.Set("type", "object")
	}
	return err
}

// unmarshalNode sets v, which must be zero, from n. An error includes the element's path.
func unmarshalNode(v reflect.Value, n *Node) error {
	if n.Attr("type") == "null" && n.Text == "" && len(n.Children) == 0 {
		return nil
	}
	if t, ok := reflect.TypeAssert[textValue](v.Addr()); ok {
		return t.UnmarshalText([]byte(n.Text))
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return unmarshalNode(v.Elem(), n)
	case reflect.Interface:
		t := dynamicTypes[cmp.Or(n.Attr("go"), inferDynamicType(n))]
		if t == nil || !t.AssignableTo(v.Type()) {
			return fmt.Errorf("invalid go=%q: expected a type assignable to %s", n.Attr("go"), v.Type())
		}
		dynamicValue := reflect.New(t).Elem()
		err := unmarshalNode(dynamicValue, n)
		v.Set(dynamicValue)
		return err
	case reflect.Struct, reflect.Map, reflect.Slice, reflect.Array:
		if !isBytes(v) {
			return unmarshalMembers(v, n)
		}
	}
	if !unmarshalScalar(v, n.Text) {
		return fmt.Errorf("invalid value %q: expected %s", n.Text, v.Type())
	}
	return nil
}

func unmarshalScalar(v reflect.Value, text string) bool {
	trimmed := strings.TrimSpace(text)
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
		return true
	case v.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(trimmed)
		v.SetBool(b)
		return err == nil
	case v.CanInt():
		i, err := strconv.ParseInt(trimmed, 10, v.Type().Bits())
		v.SetInt(i)
		return err == nil
	case v.CanUint():
		u, err := strconv.ParseUint(trimmed, 10, v.Type().Bits())
		v.SetUint(u)
		return err == nil
	case v.CanFloat():
		f, err := strconv.ParseFloat(trimmed, v.Type().Bits())
		v.SetFloat(f)
		return err == nil
	case isBytes(v):
		data, err := base64.StdEncoding.DecodeString(trimmed)
		if v.Kind() == reflect.Slice {
			v.SetBytes(data)
		}
		copy(v.Bytes(), data)
		return err == nil && len(data) == v.Len()
	}
	return false
}

func unmarshalMembers(v reflect.Value, n *Node) error {
	switch v.Kind() {
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), len(n.Children), len(n.Children)))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	}
	if text := strings.TrimSpace(n.Text); text != "" {
		return fmt.Errorf("invalid value %q: expected %s", text, v.Type())
	}
	for i, child := range n.Children {
		if err := unmarshalMember(v, i, child); err != nil {
			return fmt.Errorf("<%s>: %w", child.Name, err)
		}
	}
	return nil
}

func unmarshalMember(v reflect.Value, i int, child *Node) error {
	switch v.Kind() {
	case reflect.Struct:
		for name, field := range iterateFields(v) {
			if name == child.Name {
				return unmarshalNode(field, child)
			}
		}
		return fmt.Errorf("%s has no such field", v.Type())
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		err := errors.Join(unmarshalNode(key, Leaf("", child.Name)), unmarshalNode(value, child))
		v.SetMapIndex(key, value)
		return err
	}
	if i >= v.Len() {
		return fmt.Errorf("too many elements for %s", v.Type())
	}
	return unmarshalNode(v.Index(i), child)
}
