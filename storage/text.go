package storage

import (
	"bytes"
	"fmt"
	"os"

	"github.com/reprise/reprise/internal/sessiontext"
	"github.com/reprise/reprise/session"
)

// TextExt is the usual extension of a session in text form.
const TextExt = Ext + ".txt"

// findText returns the path of the text form that [Load] reads for name, or "". That is name
// itself, or NAME.reprise.txt if NAME.reprise does not exist.
func findText(name string) string {
	path := Path(name)
	if isText(path) {
		return path
	}
	if _, err := os.Stat(path); err != nil && isText(path+".txt") {
		return path + ".txt"
	}
	return ""
}

func isText(path string) bool { return hasTextSignature(readStart(path, 32)) }

func hasTextSignature(prefix []byte) bool {
	return bytes.HasPrefix(bytes.TrimPrefix(prefix, []byte("\uFEFF")), []byte(sessiontext.Signature))
}

// HasSignature reports whether prefix, at least 32 bytes of a file, starts a session in either form.
func HasSignature(prefix []byte) bool { return hasBoltSignature(prefix) || hasTextSignature(prefix) }

func loadText(path string) (*session.Session, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s, err := sessiontext.Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s.Name = Name(path)
	return s, nil
}
