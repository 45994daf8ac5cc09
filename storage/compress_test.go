package storage

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/reprise/reprise/session"
)

// newCompressibleSession has compressible content and the fields added in version 2.
// testdata/version2.reprise contains it, in a MinLZ frame and Zstandard frames, so it must not change.
func newCompressibleSession() *session.Session {
	s := newSampleSession()
	var data, xml []byte
	for i := range 12_000 {
		data, xml = fmt.Appendf(data, "%d,", i%7), fmt.Appendf(xml, "<item type=\"number\">%d</item>\n", i%7)
	}
	s.Exchanges[0].Response.Body = newDecodedBody(string(data), string(xml))
	s.Exchanges[0].Request.FormCharset = "shift_jis"
	return s
}

func TestContentIsCompressed(t *testing.T) {
	name, expected := newSessionPath(t), newCompressibleSession()
	requireNoError(t, Save(name, expected))
	actual, err := readAll(name)
	requireNoError(t, err)
	file, err := os.Stat(name + Ext)
	requireNoError(t, err)
	if xmlSize := len(expected.Exchanges[0].Response.Body.XML); !reflect.DeepEqual(actual, expected) || file.Size() > int64(xmlSize)/2 {
		t.Errorf("a session with %d bytes of XML takes %d bytes, or reads back differently", xmlSize, file.Size())
	}
}

func TestFormatVersion2Opens(t *testing.T) {
	actual, err := readAll("testdata/version2.reprise")
	requireNoError(t, err)
	expected := newCompressibleSession()
	expected.Name = "version2"
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %+v", actual)
	}
}

func TestChunkOfEachCompressionReadsBack(t *testing.T) {
	xml := newCompressibleSession().Exchanges[0].Response.Body.XML
	for _, level := range []compression{fastCompression, strongCompression} {
		for _, size := range []int{minCompressedSize, minSIMDSize - 1, minSIMDSize, chunkSize} {
			payload, kind := compressChunk(nil, xml[:size], level)
			if actual, isValid := appendChunk(nil, kind, payload, size); !isValid || !bytes.Equal(actual, xml[:size]) || len(payload) > size/2 {
				t.Errorf("compression %d: %d bytes take %d bytes, or read back differently", level, size, len(payload))
			}
		}
	}
}

func FuzzChunk(f *testing.F) {
	chunk := bytes.Repeat([]byte("<item/>"), 100)
	for _, level := range []compression{fastCompression, strongCompression} {
		payload, kind := compressChunk(nil, chunk, level)
		f.Add(kind, payload, uint16(len(chunk)))
	}
	f.Fuzz(func(t *testing.T, kind byte, payload []byte, size uint16) {
		out, isValid := appendChunk([]byte("prefix"), kind, payload, int(size))
		if isValid && (len(out) != len("prefix")+int(size) || !bytes.HasPrefix(out, []byte("prefix"))) {
			t.Errorf("a valid chunk of %d bytes results in %q", size, out)
		}
	})
}
