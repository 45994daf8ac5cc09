package session

import (
	"slices"
	"strings"
)

// A Field is one header line.
type Field struct{ Name, Value string }

// Is reports whether the field has the given name, compared case-insensitively.
func (f Field) Is(name string) bool {
	return len(f.Name) == len(name) && strings.EqualFold(f.Name, name)
}

// A Header is a list of fields in the order and letter case in which they were sent. Its methods
// compare names case-insensitively.
type Header []Field

// Lookup returns the first value of name.
func (h Header) Lookup(name string) (string, bool) {
	for _, f := range h {
		if f.Is(name) {
			return f.Value, true
		}
	}
	return "", false
}

// Get returns the first value of name, or "".
func (h Header) Get(name string) string {
	value, _ := h.Lookup(name)
	return value
}

// Values returns every value of name, in order.
func (h Header) Values(name string) []string {
	var values []string
	for _, f := range h {
		if f.Is(name) {
			values = append(values, f.Value)
		}
	}
	return values
}

// With returns a copy in which name has one value, at the index of its first field.
func (h Header) With(name, value string) Header {
	i := slices.IndexFunc(h, func(f Field) bool { return f.Is(name) })
	if i < 0 {
		return append(slices.Clip(h), Field{name, value})
	}
	return slices.Insert(h.Without(name), i, Field{h[i].Name, value})
}

// Without returns a copy with no field of the given names.
func (h Header) Without(names ...string) Header {
	return slices.DeleteFunc(slices.Clone(h), func(f Field) bool { return slices.ContainsFunc(names, f.Is) })
}

// MediaType returns the Content-Type in lower case, without its parameters.
func (h Header) MediaType() string {
	media, _, _ := strings.Cut(h.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(media))
}
