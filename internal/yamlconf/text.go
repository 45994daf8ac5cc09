package yamlconf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotUTF8 is wrapped by the error for text that is invalid in its encoding.
var ErrNotUTF8 = errors.New("the text is not UTF-8; save the file as UTF-8")

// ReadFile returns the bytes of a file. It fails if the file is larger than limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	src, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(src)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, limit>>20)
	}
	return src, err
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// DecodeText converts the content of a file to UTF-8 with "\n" line breaks. A byte order
// mark overrides charset, and a nil charset means UTF-8.
func DecodeText(file string, src []byte, charset encoding.Encoding) (string, error) {
	decoder := encoding.UTF8Validator
	if charset != nil {
		decoder = charset.NewDecoder()
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(decoder), src)
	valid, _, hasNUL := strings.Cut(lineBreaks.Replace(string(decoded)), "\x00")
	switch {
	case hasNUL:
		err = fmt.Errorf("found a NUL byte: %w", ErrNotUTF8)
	case err != nil:
		err = ErrNotUTF8
	default:
		return valid, nil
	}
	return "", Pos{file, 1 + strings.Count(valid, "\n"), len(valid) - strings.LastIndexByte(valid, '\n')}.Wrap(err)
}
