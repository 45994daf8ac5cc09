package protobuf

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A Schema contains message types and services. The first definition of a name takes precedence,
// so sources may overlap. Once populated, it is safe for concurrent use. The zero Schema and a nil
// one are empty.
type Schema struct {
	files      map[protoreflect.FileDescriptor]bool
	messages   map[string]protoreflect.MessageDescriptor
	methods    map[string]protoreflect.MethodDescriptor // by "package.Service/Method"
	extensions map[extensionKey]protoreflect.FieldDescriptor
}

// An extensionKey has either the number or the name of an extension.
type extensionKey struct {
	message protoreflect.FullName
	number  protowire.Number
	name    string
}

// Add adds a file and all that it imports.
func (s *Schema) Add(file protoreflect.FileDescriptor) {
	if s.files == nil {
		*s = Schema{
			map[protoreflect.FileDescriptor]bool{}, map[string]protoreflect.MessageDescriptor{},
			map[string]protoreflect.MethodDescriptor{}, map[extensionKey]protoreflect.FieldDescriptor{},
		}
	}
	if s.files[file] {
		return
	}
	s.files[file] = true
	s.addTypes(file.Messages(), file.Extensions())
	for i := range file.Services().Len() {
		service := file.Services().Get(i)
		for j := range service.Methods().Len() {
			method := service.Methods().Get(j)
			keepFirst(s.methods, string(service.FullName())+"/"+string(method.Name()), method)
		}
	}
	for i := range file.Imports().Len() {
		s.Add(file.Imports().Get(i).FileDescriptor)
	}
}

func (s *Schema) addTypes(messages protoreflect.MessageDescriptors, extensions protoreflect.ExtensionDescriptors) {
	for i := range messages.Len() {
		md := messages.Get(i)
		keepFirst(s.messages, string(md.FullName()), md)
		s.addTypes(md.Messages(), md.Extensions())
	}
	for i := range extensions.Len() {
		fd := extensions.Get(i)
		if md := fd.ContainingMessage(); s.findFieldByName(md, getFieldName(fd)) == nil {
			s.extensions[extensionKey{message: md.FullName(), name: getFieldName(fd)}] = fd
			keepFirst(s.extensions, extensionKey{message: md.FullName(), number: fd.Number()}, fd)
		}
	}
}

func keepFirst[K comparable, V any](m map[K]V, key K, value V) {
	if _, ok := m[key]; !ok {
		m[key] = value
	}
}

// Message returns the type with that full name, or the only type whose name has that suffix.
func (s *Schema) Message(name string) (protoreflect.MessageDescriptor, error) {
	if s == nil || len(s.messages) == 0 {
		return nil, fmt.Errorf("the message type %s requires a schema; pass --proto or --reflect", name)
	}
	if md := s.findMessage(name); md != nil {
		return md, nil
	}
	var all, suffixMatches []string
	for full, md := range s.messages {
		if strings.HasSuffix(full, "."+name) {
			suffixMatches = append(suffixMatches, full)
		} else if !md.IsMapEntry() && !strings.HasPrefix(full, "google.protobuf.") {
			all = append(all, full)
		}
	}
	switch len(suffixMatches) {
	case 0:
		slices.Sort(all)
		return nil, fmt.Errorf("the schema has no message type %s; it has: %.600s", name, strings.Join(all, ", "))
	case 1:
		return s.messages[suffixMatches[0]], nil
	}
	slices.Sort(suffixMatches)
	return nil, fmt.Errorf("the message type %s could be any of: %s", name, strings.Join(suffixMatches, ", "))
}

func (s *Schema) findMessage(name string) protoreflect.MessageDescriptor {
	if s == nil {
		return nil
	}
	return s.messages[strings.TrimPrefix(name, ".")]
}

func (s *Schema) findMethod(name string) protoreflect.MethodDescriptor {
	if s == nil {
		return nil
	}
	return s.methods[name]
}

// getFieldName returns the element name of a field. An extension uses its full name.
func getFieldName(fd protoreflect.FieldDescriptor) string {
	if fd.IsExtension() {
		return string(fd.FullName())
	}
	return string(fd.Name())
}

func (s *Schema) findFieldByNumber(md protoreflect.MessageDescriptor, number protowire.Number) protoreflect.FieldDescriptor {
	if md == nil {
		return nil
	}
	if fd := md.Fields().ByNumber(number); fd != nil || s == nil {
		return fd
	}
	return s.extensions[extensionKey{message: md.FullName(), number: number}]
}

func (s *Schema) findFieldByName(md protoreflect.MessageDescriptor, name string) protoreflect.FieldDescriptor {
	if md == nil {
		return nil
	}
	if fd := md.Fields().ByName(protoreflect.Name(name)); fd != nil || s == nil {
		return fd
	}
	return s.extensions[extensionKey{message: md.FullName(), name: name}]
}
