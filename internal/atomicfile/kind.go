package atomicfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A Kind is a type of file. Its value is the noun phrase that error messages use.
type Kind string

// The kinds of file that commands read and write.
const (
	Recording     Kind = "a recording"
	TextRecording Kind = "a recording in text form"
	Scenario      Kind = "a scenario"
	Baseline      Kind = "a baseline"
	Rules         Kind = "a mock rule file"
	CSV           Kind = "a data table"
	HAR           Kind = "a HAR file"
	HTML          Kind = "an HTML page"
	XML           Kind = "an XML file"
	JSON          Kind = "a JSON file"

	otherYAML Kind = "a YAML file"
	unknown   Kind = "a file of another kind"
)

// isPrivate reports whether files of this kind can contain credentials and so have mode 0600.
func (k Kind) isPrivate() bool { return k == Recording || k == CSV || k == HAR }

// signatures identify a kind by the start of a file. The first match applies.
var signatures = []struct {
	kind    Kind
	pattern *regexp.Regexp
}{
	{TextRecording, regexp.MustCompile(`^reprise-session \d`)},
	{HTML, regexp.MustCompile(`(?i)^\s*<(!doctype html|html)`)},
	{XML, regexp.MustCompile(`^\s*<(\?xml|testsuite)`)},
	{HAR, regexp.MustCompile(`^\s*\{\s*"log"\s*:`)},
	{Scenario, regexp.MustCompile(`(?m)^["']?(steps|changes|data|correlate)["']?\s*:`)},
	{otherYAML, regexp.MustCompile(`(?m)^["']?(recording|version)["']?\s*:`)}, // a scenario or a rule file
}

var kindByExtension = map[string]Kind{
	".reprise": Recording, ".yaml": otherYAML, ".yml": otherYAML, ".csv": CSV, ".tsv": CSV,
	".har": HAR, ".html": HTML, ".htm": HTML, ".xml": XML, ".json": JSON,
}

// detectKind identifies a file by prefix, the start of its content, or else by its name.
func detectKind(path string, prefix []byte) Kind {
	const magicOffset, boltMagic = 16, "\xed\xda\x0c\xed"
	if bytes.HasPrefix(prefix[min(magicOffset, len(prefix)):], []byte(boltMagic)) {
		return Recording
	}
	name := strings.ToLower(path)
	if strings.HasSuffix(name, ".baseline.yaml") {
		return Baseline
	}
	prefix = bytes.TrimPrefix(prefix, []byte("\uFEFF"))
	for _, signature := range signatures {
		if signature.pattern.Match(prefix) {
			return signature.kind
		}
	}
	if kind, ok := kindByExtension[filepath.Ext(name)]; ok {
		return kind
	}
	if bytes.HasPrefix(prefix, []byte("{")) {
		return JSON
	}
	return unknown
}

// canReplace reports whether output of kind k may replace a file of the existing kind.
func (k Kind) canReplace(existing Kind) bool {
	switch k {
	case Rules: // a rule file is YAML or JSON, has no signature, and can have any name
		return existing == otherYAML || existing == JSON || existing == unknown
	case Scenario:
		return existing == Scenario || existing == otherYAML
	}
	return k == existing
}

func checkName(path string, kind Kind) error {
	if kind != Recording && kindByExtension[strings.ToLower(filepath.Ext(path))] == Recording {
		return fmt.Errorf("cannot write %s to %s: the extension is reserved for recordings; choose another file name", kind, path)
	}
	return nil
}

func checkKind(path string, kind Kind) error {
	if err := checkName(path, kind); err != nil {
		return err
	}
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && info.IsDir() {
		return fmt.Errorf("cannot write %s to %s: it is a directory; choose a file name", kind, path)
	}
	// Opening for writing also rejects a read-only file, which a rename would replace.
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return wrapError(path, err)
	}
	defer file.Close()
	prefix, err := io.ReadAll(io.LimitReader(file, 64<<10))
	if err != nil {
		return wrapError(path, err)
	}
	if existing := detectKind(path, prefix); len(prefix) > 0 && !kind.canReplace(existing) {
		return fmt.Errorf("cannot write %s to %s: it is %s; choose another file name, or remove the file", kind, path, existing)
	}
	return nil
}
