package scenario

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/yamlconf"
)

// maxFileSize is the limit of a file that file() reads.
const maxFileSize = 64 << 20

// Functions returns the functions that the scenario's expressions may call besides the
// built-in ones: file(), and those of its binder.
func (s *Scenario) Functions() map[string]codecs.Function {
	functions := map[string]codecs.Function{"file": s.readFile}
	for name, f := range s.binder.Functions() {
		functions[name] = f
	}
	return functions
}

var literalFileCall = regexp.MustCompile(`\bfile\(\s*(?:"([^"\\]*)"|'([^'\\]*)')\s*\)`)

// loadLiteralFiles reads each file that a call of file() names literally, so that a missing
// one is reported before any request is sent.
func (s *Scenario) loadLiteralFiles() error {
	for src := range s.listSources() {
		if src.kind != expression && (src.kind != template || !slices.Contains(namesIn(src.text), "file(")) {
			continue
		}
		for _, m := range literalFileCall.FindAllStringSubmatch(src.text, -1) {
			if name := m[1] + m[2]; !slices.Contains(s.literalFiles, name) {
				content, err := yamlconf.ReadFile(s.ResolvePath(name), maxFileSize)
				if err != nil {
					return src.pos.Wrap(err)
				}
				s.fileContents.Store(name, string(content))
				s.literalFiles = append(s.literalFiles, name)
			}
		}
	}
	return nil
}

var loneFileCall = regexp.MustCompile(`(?s)^\{\{\s*(file\([^{}]*\))\s*\}\}$`)

// encodeBinaryUploads lets file() replace binary content, such as an uploaded image. The
// tree has such content as base64, so the file's bytes must be encoded too.
func (s *Scenario) encodeBinaryUploads() {
	ctx := s.binder.NewContext()
	defer ctx.Close()
	for st := range s.All() {
		for i, p := range st.Set {
			call := loneFileCall.FindStringSubmatch(p.Value)
			if call == nil {
				continue
			}
			path, err := lang.ParsePath(p.Key)
			if err != nil || len(path.Stages()) > 0 {
				continue // checkSources reports an invalid path
			}
			if refs := path.Select(lang.NewSubject(ctx, st.Entity())); len(refs) > 0 && refs[0].Attr == "" && refs[0].Node.Attr("encoding") == "base64" {
				st.Set = slices.Clone(st.Set) // static steps may share it
				st.Set[i].Value = "{{ base64(" + call[1] + ") }}"
			}
		}
	}
}

// readFile implements file(). A name that is computed may originate from a response, so it is
// confined to the scenario's directory.
func (s *Scenario) readFile(args []string) (string, error) {
	if len(args) != 1 {
		return "", errors.New("file takes 1 argument")
	}
	if content, ok := s.fileContents.Load(args[0]); ok {
		return content.(string), nil
	}
	f, err := os.OpenInRoot(filepath.Dir(s.File), filepath.FromSlash(args[0]))
	if err != nil {
		return "", err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(content) > maxFileSize {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", args[0], maxFileSize>>20)
	}
	return string(content), err
}

// overrideVars replaces the vars of the same names, and adds the others before them.
func (d *Definition) overrideVars(vars Pairs) {
	var added Pairs
	for _, p := range vars {
		hasName := func(own Pair) bool { return own.Key == p.Key }
		if i := slices.IndexFunc(d.Vars, hasName); i >= 0 {
			d.Vars[i] = p
		} else {
			added = append(slices.DeleteFunc(added, hasName), p)
		}
	}
	d.Vars = append(added, d.Vars...)
}

// Literal returns a template that renders as text, even if text contains braces.
func Literal(text string) string { return lang.Quote(text) }
