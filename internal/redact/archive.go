package redact

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise/codecs"
)

const (
	maxArchiveDepth = 4
	zipSignature    = "PK\x03\x04"
)

// containerFormats are the formats whose content a byte search cannot see. One with an encoding is
// inflated with it. Of the others, only ZIP is opened.
var containerFormats = []struct{ signature, name, encoding string }{
	{zipSignature, "ZIP", ""},
	{"\x1f\x8b\x08", "gzip", "gzip"},
	{"\x28\xb5\x2f\xfd", "Zstandard", "zstd"},
	{"\x78\x9c", "zlib", "deflate"},
	{"\x78\xda", "zlib", "deflate"},
	{"7z\xbc\xaf\x27\x1c", "7z", ""},
	{"Rar!\x1a\x07", "RAR", ""},
	{"\xfd7zXZ\x00", "xz", ""},
	{"BZh91AY&SY", "bzip2", ""},
	{"\x04\x22\x4d\x18", "LZ4", ""},
	{"MSCF\x00\x00\x00\x00", "cabinet", ""},
	{"%PDF-", "PDF", ""},
}

// detectContainer returns an empty name if data does not start with a container's signature.
func detectContainer(data []byte) (name, encoding string) {
	if len(data) > 10 && bytes.HasPrefix(data, []byte("BZh")) {
		data = append([]byte("BZh9"), data[4:10]...) // any block size
	}
	for _, format := range containerFormats {
		if bytes.HasPrefix(data, []byte(format.signature)) {
			return format.name, format.encoding
		}
	}
	return "", ""
}

// decodeEmbeddedArchive returns the container that text encodes in base64, or nil.
func decodeEmbeddedArchive(text string) []byte {
	const prefixLength = 16
	if len(text) >= prefixLength && isBase64(text[0]) {
		if name, _ := detectContainer([]byte(decodeBase64(text[:prefixLength]))); name != "" {
			return []byte(decodeBase64(strings.TrimRight(text, "=")))
		}
	}
	return nil
}

// rewriteArchive applies rewrite to data or, if data is a container, to each member at any depth.
// It returns data itself if nothing changed, and an error if some content cannot be searched.
func rewriteArchive(data []byte, rewrite func([]byte) []byte) ([]byte, error) {
	w := archiveRewriter{rewrite: rewrite, remainingSize: codecs.MaxSize}
	return w.rewriteContent(data, 0)
}

type archiveRewriter struct {
	rewrite       func([]byte) []byte
	remainingSize int64 // of all inflated members
}

var errArchiveTooLarge = fmt.Errorf("the archive exceeds the limit of %d MiB or %d nesting levels", codecs.MaxSize>>20, maxArchiveDepth)

func (w *archiveRewriter) rewriteContent(data []byte, depth int) ([]byte, error) {
	name, encoding := detectContainer(data)
	switch {
	case name == "" && depth > 0 && bytes.Contains(data, []byte(zipSignature+"\x14\x00")):
		return nil, errors.New("a member of the archive has an embedded ZIP archive")
	case name == "" || name == "PDF" && !bytes.Contains(data, []byte("/Filter")):
		return w.rewrite(data), nil
	case depth == maxArchiveDepth:
		return nil, errArchiveTooLarge
	case name == "ZIP":
		return w.rewriteZIP(data, depth)
	case encoding == "":
		return nil, fmt.Errorf("%s content cannot be searched", name)
	}
	inflated, err := codecs.Inflate(encoding, data)
	if err != nil && name == "zlib" { // two bytes are a weak signature
		return w.rewrite(data), nil
	} else if err != nil {
		return nil, fmt.Errorf("invalid %s content: %w", name, err)
	}
	if w.remainingSize -= int64(len(inflated)); w.remainingSize < 0 {
		return nil, errArchiveTooLarge
	}
	rewritten, err := w.rewriteContent(inflated, depth+1)
	if err != nil || bytes.Equal(rewritten, inflated) {
		return data, err
	}
	return codecs.Deflate(encoding, rewritten)
}

func (w *archiveRewriter) rewriteZIP(data []byte, depth int) ([]byte, error) {
	reader, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf("invalid ZIP archive: %w", err)
	}
	var output bytes.Buffer
	writer := zip.NewWriter(&output)
	isChanged := !bytes.Equal(w.rewrite(data), data) // names and comments are not compressed
	for _, file := range reader.File {
		content, err := w.readMember(file)
		if err != nil {
			return nil, err
		}
		rewritten, err := w.rewriteContent(content, depth+1)
		if err != nil {
			return nil, err
		}
		name := string(w.rewrite([]byte(file.Name)))
		if name == file.Name && file.Comment == "" && bytes.Equal(rewritten, content) {
			err = writer.Copy(file)
		} else {
			isChanged = true
			var member io.Writer
			if member, err = writer.CreateHeader(&zip.FileHeader{Name: name, Method: file.Method, Modified: file.Modified}); err == nil {
				_, err = member.Write(rewritten)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if !isChanged {
		return data, nil
	}
	err = writer.Close()
	return output.Bytes(), err
}

func (w *archiveRewriter) readMember(file *zip.File) ([]byte, error) {
	const encryptedFlag = 1
	if file.Flags&encryptedFlag != 0 {
		return nil, errors.New("the ZIP archive is encrypted")
	}
	member, err := file.Open()
	if err != nil {
		return nil, fmt.Errorf("invalid ZIP archive: %w", err)
	}
	defer member.Close()
	content, err := io.ReadAll(io.LimitReader(member, w.remainingSize+1))
	if w.remainingSize -= int64(len(content)); w.remainingSize < 0 {
		return nil, errArchiveTooLarge
	} else if err != nil {
		return nil, fmt.Errorf("invalid ZIP archive: %w", err)
	}
	return content, nil
}
