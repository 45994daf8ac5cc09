package storage

import (
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/minio/minlz"

	"github.com/reprise/reprise/session"
)

// minCompressedSize is the chunk size below which compression saves too little.
const minCompressedSize = 256

var (
	zstdEncoders = sync.Pool{New: func() any {
		// NewWriter fails only on invalid options. Frames have their own checksum.
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(minSIMDSize), zstd.WithEncoderCRC(false))
		return e
	}}
	getZstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(MaxLoaded))
		return d
	})
	compressionBuffers = sync.Pool{New: func() any { return new(make([]byte, minlz.MaxEncodedLen(chunkSize))) }}
)

// A compression is a trade-off between time and size.
type compression byte

const (
	fastCompression compression = iota
	strongCompression
)

// minSIMDSize is the chunk size from which MinLZ's SIMD blocks are nearly as small as Zstandard's
// frames, in about half the time.
const minSIMDSize = 64 << 10

// selectXMLCompression selects the compression of xmlSize bytes of a body's XML. The fast one is
// sufficient unless the XML is much larger than the body or the body itself has a content encoding.
func selectXMLCompression(header session.Header, bodySize, xmlSize int64) compression {
	if xmlSize > 5*bodySize || header.Get("Content-Encoding") != "" {
		return strongCompression
	}
	return fastCompression
}

// compressChunk compresses chunk into buffer. It returns chunk and contentFrame if that
// saves less than an eighth.
func compressChunk(buffer, chunk []byte, level compression) (payload []byte, kind byte) {
	switch kind = minlzFrame; {
	case len(chunk) < minCompressedSize:
		return chunk, contentFrame
	case level == fastCompression:
		payload, _ = minlz.Encode(buffer, chunk, minlz.LevelSuperFast) // fails only above its block size of 8 MiB
	case len(chunk) >= minSIMDSize:
		payload, _ = minlz.Encode(buffer, chunk, minlz.LevelFastestSIMD)
	default:
		encoder := zstdEncoders.Get().(*zstd.Encoder)
		payload, kind = encoder.EncodeAll(chunk, buffer[:0]), zstdFrame
		zstdEncoders.Put(encoder)
	}
	if len(payload) > len(chunk)-len(chunk)/8 {
		return chunk, contentFrame
	}
	return payload, kind
}

// appendChunk appends the content of a frame, and reports whether it is a chunk of size bytes.
func appendChunk(dst []byte, kind byte, payload []byte, size int) ([]byte, bool) {
	start := len(dst)
	dst = slices.Grow(dst, size)
	var chunk []byte
	var err error
	switch space := dst[start : start : start+size]; kind {
	case contentFrame:
		chunk = payload
	case minlzFrame:
		if declaredSize, _ := minlz.DecodedLen(payload); declaredSize != size {
			return dst, false
		}
		chunk, err = minlz.Decode(space, payload)
	case zstdFrame:
		chunk, err = getZstdDecoder().DecodeAll(payload, space)
	default:
		return dst, false
	}
	return append(dst, chunk...), err == nil && len(chunk) == size
}
