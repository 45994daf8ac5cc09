package yamlconf

import (
	"encoding"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/suggest"
)

// Unmarshal parses src and decodes it into the value that target points to.
func Unmarshal(file string, src []byte, target any) error {
	doc, err := Parse(file, src)
	if err != nil {
		return err
	}
	return Decoder{}.Decode(doc.Root, target)
}

// A Decoder fills Go values from nodes.
//
// A struct field's key is its `yaml` tag, or else its `json` tag, in any letter case. An
// unknown key is an error. A field of type [Pos] receives the position of its struct. A
// single value is accepted for a slice of one. A string receives the source text of any
// scalar, "null" included; for other types, null leaves the value unchanged.
// [time.Duration] and [encoding.TextUnmarshaler] are decoded from scalars.
type Decoder struct {
	// Hook, if set, is called first with a pointer to each value. If it returns true or an
	// error, the default decoding of that value is skipped.
	Hook func(n *Node, target any) (handled bool, err error)
}

// Decode fills the value that target points to. A nil node leaves it unchanged.
func (d Decoder) Decode(n *Node, target any) error {
	if n == nil {
		return nil
	}
	v := reflect.ValueOf(target).Elem()
	if v.Kind() == reflect.Struct {
		if index := describeStruct(v.Type()).position; index != nil {
			v.FieldByIndex(index).Set(reflect.ValueOf(n.Pos))
		}
	}
	if d.Hook != nil {
		if handled, err := d.Hook(n, target); handled || err != nil {
			return err
		}
	}
	if unmarshaler, ok := target.(encoding.TextUnmarshaler); ok && n.Kind != Null {
		text, err := n.ScalarText()
		if err != nil {
			return err
		}
		return n.Pos.Wrap(unmarshaler.UnmarshalText([]byte(text)))
	}
	switch v.Kind() {
	case reflect.Pointer:
		if n.Kind == Null && v.Type().Elem().Kind() != reflect.String {
			return nil
		}
		v.Set(reflect.New(v.Type().Elem()))
		return d.Decode(n, v.Interface())
	case reflect.Struct:
		return d.decodeStruct(n, v)
	case reflect.Map:
		return d.decodeMap(n, v)
	case reflect.Slice:
		return d.decodeSlice(n, v)
	}
	return decodeScalar(n, v)
}

// TypeError returns the error for a node that is not of the expected type.
func (n *Node) TypeError(expected string) error {
	switch {
	case n.Flow && n.Kind == Mapping && len(n.Children) == 1 && n.Children[0].Kind == Mapping && n.Children[0].Key == "":
		return n.Pos.Errorf(quoteTemplateHint)
	case n.Key != "" && n.Kind == Scalar:
		return n.Pos.Errorf("invalid %s %.80q: expected %s", n.Key, n.Text, expected)
	case n.Key != "":
		return n.Pos.Errorf("invalid %s: expected %s", n.Key, expected)
	}
	return n.Pos.Errorf("expected %s", expected)
}

// ScalarText returns Text, or an error for a collection.
func (n *Node) ScalarText() (string, error) {
	if n.Kind == Mapping || n.Kind == Sequence {
		return "", n.TypeError("a single value; put quotes around text that starts with a bracket or contains a colon")
	}
	return n.Text, nil
}

// EachMember calls visit for each member of a mapping. Null counts as an empty mapping,
// and any other kind is an error.
func (n *Node) EachMember(visit func(member *Node) error) error {
	if n.Kind != Mapping && n.Kind != Null {
		return n.TypeError("a mapping, with one key: value on each line")
	}
	for _, member := range n.Children {
		if err := visit(member); err != nil {
			return err
		}
	}
	return nil
}

type structField struct {
	key   string
	index []int
}

type structInfo struct {
	fields   []structField
	position []int // index of the field of type Pos, or nil
}

var structInfos sync.Map // reflect.Type to *structInfo

func describeStruct(t reflect.Type) *structInfo {
	if info, ok := structInfos.Load(t); ok {
		return info.(*structInfo)
	}
	info := new(structInfo)
	for _, f := range reflect.VisibleFields(t) {
		tag, ok := f.Tag.Lookup("yaml")
		if !ok {
			tag = f.Tag.Get("json")
		}
		if key, _, _ := strings.Cut(tag, ","); key != "" && key != "-" {
			info.fields = append(info.fields, structField{key, f.Index})
		} else if f.Type == reflect.TypeFor[Pos]() && f.IsExported() {
			info.position = f.Index
		}
	}
	structInfos.Store(t, info)
	return info
}

func (d Decoder) decodeStruct(n *Node, v reflect.Value) error {
	fields := describeStruct(v.Type()).fields
	return n.EachMember(func(member *Node) error {
		for _, f := range fields {
			if strings.EqualFold(f.key, member.Key) {
				return d.Decode(member, v.FieldByIndex(f.index).Addr().Interface())
			}
		}
		keys := map[string]bool{}
		for _, f := range fields {
			keys[f.key] = true
		}
		if nearest := suggest.Nearest(member.Key, maps.Keys(keys)); nearest != "" {
			return member.KeyPos.Errorf("unknown key %q; did you mean %s?", member.Key, nearest)
		}
		return member.KeyPos.Errorf("unknown key %q; expected one of: %s", member.Key, strings.Join(slices.Sorted(maps.Keys(keys)), ", "))
	})
}

func (d Decoder) decodeMap(n *Node, v reflect.Value) error {
	if n.Kind != Null {
		v.Set(reflect.MakeMapWithSize(v.Type(), len(n.Children)))
	}
	return n.EachMember(func(member *Node) error {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem())
		if err := decodeScalar(&Node{Kind: Scalar, Pos: member.KeyPos, Key: "key", Text: member.Key}, key); err != nil {
			return err
		}
		err := d.Decode(member, value.Interface())
		v.SetMapIndex(key, value.Elem())
		return err
	})
}

func (d Decoder) decodeSlice(n *Node, v reflect.Value) error {
	for _, item := range n.Items() {
		// A dash with no value must not become an empty item, such as a rule that matches everything.
		if item.Kind == Null && (item.Text == "" || v.Type().Elem().Kind() != reflect.String) {
			continue
		}
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		if err := d.Decode(item, v.Index(v.Len()-1).Addr().Interface()); err != nil {
			return err
		}
	}
	return nil
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func decodeScalar(n *Node, v reflect.Value) error {
	text, err := n.ScalarText()
	switch {
	case err != nil:
		return err
	case v.Kind() == reflect.String:
		v.SetString(text)
	case n.Kind == Null:
	case v.Type() == reflect.TypeFor[time.Duration]():
		duration, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil {
			return n.TypeError("a duration with a unit, such as 200ms, 5s or 1h")
		}
		v.SetInt(int64(duration))
	case v.Kind() == reflect.Bool:
		value, ok := booleans[strings.ToLower(text)]
		if !ok {
			return n.TypeError("true or false")
		}
		v.SetBool(value)
	case v.CanInt():
		value, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, v.Type().Bits())
		if err != nil {
			return n.TypeError("a decimal integer")
		}
		v.SetInt(value)
	case v.CanUint():
		value, err := strconv.ParseUint(strings.ReplaceAll(text, "_", ""), 10, v.Type().Bits())
		if err != nil {
			return n.TypeError("a non-negative decimal integer")
		}
		v.SetUint(value)
	default:
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			return n.TypeError("a number, such as 20 or 0.5")
		}
		v.SetFloat(value)
	}
	return nil
}
