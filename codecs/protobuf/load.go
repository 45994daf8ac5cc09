package protobuf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Load adds a .proto file or, for any other extension, a descriptor set. Imports are resolved in
// importPaths, then in the file's directory and its ancestors.
func (s *Schema) Load(ctx context.Context, path string, importPaths []string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if strings.EqualFold(filepath.Ext(path), ".proto") {
		return s.compile(ctx, path, importPaths)
	}
	var set descriptorpb.FileDescriptorSet
	if proto.Unmarshal(data, &set) != nil || len(set.GetFile()) == 0 {
		return fmt.Errorf("%s: not a descriptor set; a schema source file must have the extension .proto", path)
	}
	if err := s.AddDescriptors(set.GetFile()); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (s *Schema) compile(ctx context.Context, path string, importPaths []string) error {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	directories := slices.Clone(importPaths)
	for dir := absolute; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		directories = append(directories, filepath.Dir(dir))
	}
	imports := protocompile.WithStandardImports(&protocompile.SourceResolver{ImportPaths: directories})
	compiler := protocompile.Compiler{Resolver: protocompile.ResolverFunc(func(name string) (protocompile.SearchResult, error) {
		if name == path {
			return new(protocompile.SourceResolver).FindFileByPath(path)
		}
		found, err := imports.FindFileByPath(name)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("the import %q is not found; pass its directory with --proto-path", name)
		}
		return found, err
	})}
	files, err := compiler.Compile(ctx, path)
	if err != nil {
		return err
	}
	s.Add(files[0])
	return nil
}

// AddDescriptors adds compiled files. Google's well-known types may be omitted. A type from any
// other missing file is decoded without a schema.
func (s *Schema) AddDescriptors(files []*descriptorpb.FileDescriptorProto) error {
	byName := map[string]*descriptorpb.FileDescriptorProto{}
	for len(files) > 0 {
		file := files[0]
		if files = files[1:]; byName[file.GetName()] != nil {
			continue
		}
		byName[file.GetName()] = file
		for _, name := range file.GetDependency() {
			if known, err := protoregistry.GlobalFiles.FindFileByPath(name); err == nil {
				files = append(slices.Clip(files), protodesc.ToFileDescriptorProto(known))
			}
		}
	}
	var set descriptorpb.FileDescriptorSet
	for _, file := range byName {
		set.File = append(set.File, file)
	}
	registry, err := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&set)
	if err != nil {
		return err
	}
	registry.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		s.Add(file)
		return true
	})
	return nil
}
