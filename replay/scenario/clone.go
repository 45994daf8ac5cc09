package scenario

import (
	"reflect"
	"slices"
)

// These functions use reflection over the fields that have a yaml tag, so that a new key
// needs no further code to be copied and merged.

// cloneKeys replaces every pointer, slice and map that a file can set under v with a deep copy.
func cloneKeys(v reflect.Value) {
	switch {
	case v.IsZero():
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("yaml") != "" {
				cloneKeys(value)
			}
		}
	case v.Kind() == reflect.Pointer:
		clone := reflect.New(v.Type().Elem())
		clone.Elem().Set(v.Elem())
		cloneKeys(clone.Elem())
		v.Set(clone)
	case v.Kind() == reflect.Slice:
		v.Set(concatSlices(v))
		for _, item := range v.Seq2() {
			cloneKeys(item)
		}
	case v.Kind() == reflect.Map:
		clone := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			member := reflect.New(value.Type()).Elem()
			member.Set(value)
			cloneKeys(member)
			clone.SetMapIndex(key, member)
		}
		v.Set(clone)
	}
}

func concatSlices(parts ...reflect.Value) reflect.Value {
	result := reflect.MakeSlice(parts[0].Type(), 0, 0)
	for _, part := range parts {
		result = reflect.AppendSlice(result, part)
	}
	return result
}

// selectorKeys identify a step, so a change never sets them.
var selectorKeys = []string{"group", "exchange", "send", "receive", "static", "stream"}

// applyChange appends the lists of change to those of st, and overrides its other keys.
func (st *Step) applyChange(change *Step) {
	st.Pos, st.keys = change.Pos, change.keys
	target := reflect.ValueOf(st).Elem()
	for field, value := range reflect.ValueOf(change).Elem().Fields() {
		if key := field.Tag.Get("yaml"); key == "" || value.IsZero() || slices.Contains(selectorKeys, key) {
			continue
		}
		if value.Kind() == reflect.Slice {
			value = concatSlices(target.FieldByIndex(field.Index), value)
		}
		target.FieldByIndex(field.Index).Set(value)
	}
}
