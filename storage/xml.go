package storage

import (
	"slices"

	"github.com/reprise/reprise/session"
)

// StoredXML is the location of a body's XML in the session of one [Writer]. Any number of
// bodies may share it. The zero value is no XML.
type StoredXML struct{ chunks []ref }

// An XMLWriter stores the XML of one body incrementally, so that it is never entirely in memory.
type XMLWriter struct {
	w              *Writer
	header         session.Header
	bodySize, size int64
	chunks         []ref
}

// NewXMLWriter returns a writer for the XML of a body of bodySize bytes that was sent with header.
func (w *Writer) NewXMLWriter(header session.Header, bodySize int64) *XMLWriter {
	return &XMLWriter{w: w, header: header, bodySize: bodySize}
}

// Write stores xml without buffering. It never fails: the session's Writer reports errors.
func (x *XMLWriter) Write(xml []byte) (int, error) {
	x.size += int64(len(xml))
	level := selectXMLCompression(x.header, x.bodySize, x.size)
	for chunk := range slices.Chunk(xml, chunkSize) {
		x.chunks = append(x.chunks, x.w.storeChunk(chunk, level, true))
	}
	return len(xml), nil
}

// Reset discards the XML written so far. Its chunks remain in the file, unreferenced.
func (x *XMLWriter) Reset() { x.size, x.chunks = 0, nil }

// Finish returns the location of the XML, for [Writer.PutWithXML] or [Writer.MessageWithXML].
func (x *XMLWriter) Finish() StoredXML { return StoredXML{x.chunks} }
