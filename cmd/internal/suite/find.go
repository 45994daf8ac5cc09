// Package suite runs several scenarios and recordings once each, as one test suite.
//
// [Find] lists the tests, an [Environment] opens each against one deployment, and [Run]
// replays them and returns one [Report].
package suite

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/storage"
)

// A Test is a scenario file or a recording.
type Test struct {
	Name string // the path with forward slashes and no extension; unique in a suite
	Path string
	Tags []string

	isInvalid bool // the file does not parse, so its tags are unknown
}

// A Filter selects tests. The zero Filter selects all. A pattern is a glob that must match
// the name of a test or any consecutive segments of it, such as a directory.
type Filter struct {
	Only    []string // a test must match one of these patterns, if there are any
	Exclude []string // and none of these
	Tags    []string // and have one of these tags, if there are any
}

// Find returns the tests for a list of directories, scenario files and recordings. A
// directory is searched recursively, in lexical order. A recording or scenario in it that
// another scenario refers to is not a test of its own.
func Find(paths []string, filter Filter) ([]Test, error) {
	for _, pattern := range slices.Concat(filter.Only, filter.Exclude) {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("invalid pattern %q: %w", pattern, err)
		}
	}
	var files []string
	isExplicit := map[string]bool{}
	for _, name := range paths {
		if !IsDirectory(name) {
			files, isExplicit[name] = append(files, name), true
			continue
		}
		found, err := listDirectory(name)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("the directory %s contains no scenario or recording", name)
		}
		files = append(files, found...)
	}
	tests := make([]Test, len(files))
	isReferenced := map[string]bool{}
	for i, file := range files {
		tests[i] = readTest(file, isReferenced)
	}
	isListed := map[string]bool{}
	tests = slices.DeleteFunc(tests, func(t Test) bool {
		key := getFileKey(t.Path)
		isRedundant := isListed[key] || isReferenced[key] && !isExplicit[t.Path]
		isListed[key] = isListed[key] || !isRedundant
		return isRedundant
	})
	makeNamesUnique(tests)
	foundCount := len(tests)
	if tests = slices.DeleteFunc(tests, func(t Test) bool { return !filter.selects(t) }); len(tests) == 0 {
		return nil, fmt.Errorf("none of the %d tests is selected by the filters", foundCount)
	}
	return tests, nil
}

// IsDirectory reports whether name is a directory, and not also the name of a recording.
func IsDirectory(name string) bool {
	info, err := os.Stat(name)
	if err != nil || !info.IsDir() {
		return false
	}
	recording, err := os.Stat(name + storage.Ext)
	return err != nil || recording.IsDir()
}

// listDirectory returns the scenario files and recordings under root.
func listDirectory(root string) (files []string, _ error) {
	// The separator makes WalkDir follow a root that is a symbolic link.
	err := filepath.WalkDir(root+string(filepath.Separator), func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isHidden := strings.HasPrefix(entry.Name(), ".") && filepath.Clean(file) != filepath.Clean(root)
		switch {
		case entry.IsDir() && (isHidden || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.IsDir() || isHidden:
		case scenario.IsFile(file):
			if !isOtherYAML(file) {
				files = append(files, file)
			}
		case trimExtension(file) != file:
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

// isOtherYAML reports whether a file is a baseline, an environments file, mock rules or
// only a load mix. Any other file counts as a scenario, so that a broken one is reported
// and not skipped.
func isOtherYAML(file string) bool {
	name := strings.ToLower(trimExtension(filepath.Base(file)))
	if name == environmentsName || strings.HasSuffix(name, ".baseline") {
		return true
	}
	doc, err := yamlconf.Load(file)
	if err != nil || doc.Root == nil || doc.Root.Field("steps") != nil || doc.Root.Field("changes") != nil {
		return false
	}
	root, rules := doc.Root, doc.Root.Field("rules")
	isMock := root.Field("sockets") != nil || rules != nil && rules.Kind == yamlconf.Sequence ||
		slices.ContainsFunc(root.Items(), func(rule *yamlconf.Node) bool { return rule.Field("response") != nil })
	return isMock || root.Field("recording") == nil && root.Field("load").Field("scenarios") != nil
}

// readTest returns the test for a file, and adds the files that it refers to to isReferenced.
func readTest(file string, isReferenced map[string]bool) Test {
	t := Test{Name: filepath.ToSlash(filepath.Clean(trimExtension(file))), Path: file}
	if !scenario.IsFile(file) {
		return t
	}
	d, err := scenario.Load(file)
	if err != nil {
		// Its recording must not be replayed without the edits, such as a skipped payment.
		isReferenced[getFileKey(trimExtension(file))] = true
		if doc, err := yamlconf.Load(file); err == nil && doc.Root.Field("recording") != nil {
			isReferenced[getFileKey((&scenario.Definition{File: file}).ResolvePath(doc.Root.Field("recording").Text))] = true
		}
		t.isInvalid = true
		return t
	}
	t.Tags = d.Tags
	if d.Recording != "" {
		isReferenced[getFileKey(d.ResolvePath(d.Recording))] = true
	}
	for _, referenced := range d.ListLifecycleFiles() {
		isReferenced[getFileKey(referenced)] = true
	}
	return t
}

func trimExtension(file string) string {
	for _, extension := range []string{storage.TextExt, storage.Ext, ".yaml", ".yml"} {
		if end := len(file) - len(extension); end > 0 && strings.EqualFold(file[end:], extension) {
			return file[:end]
		}
	}
	return file
}

// getFileKey identifies a scenario file, or a recording in either of its forms.
func getFileKey(file string) string {
	if !scenario.IsFile(file) {
		file = trimExtension(file)
	}
	if absolute, err := filepath.Abs(file); err == nil {
		return absolute
	}
	return file
}

func makeNamesUnique(tests []Test) {
	counts := map[string]int{}
	for _, t := range tests {
		counts[t.Name]++
	}
	for i, t := range tests {
		if counts[t.Name] > 1 {
			tests[i].Name = filepath.ToSlash(filepath.Clean(t.Path))
		}
	}
}

func (f Filter) selects(t Test) bool {
	matchesName := func(pattern string) bool {
		pattern = trimExtension(path.Clean(filepath.ToSlash(pattern)))
		segments, count := strings.Split(t.Name, "/"), strings.Count(pattern, "/")+1
		for i := 0; i+count <= len(segments); i++ {
			if matched, _ := path.Match(pattern, strings.Join(segments[i:i+count], "/")); matched { // Find has validated the pattern
				return true
			}
		}
		return false
	}
	hasTag := func(tag string) bool {
		return slices.ContainsFunc(t.Tags, func(own string) bool { return strings.EqualFold(own, tag) })
	}
	return (len(f.Only) == 0 || slices.ContainsFunc(f.Only, matchesName)) && !slices.ContainsFunc(f.Exclude, matchesName) &&
		(len(f.Tags) == 0 || t.isInvalid || slices.ContainsFunc(f.Tags, hasTag))
}
