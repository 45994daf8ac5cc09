package codecs

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// Inflate decompresses data according to a Content-Encoding value: gzip, deflate, br or zstd. It
// returns an error if the result exceeds [MaxSize].
func Inflate(encodings string, data []byte) ([]byte, error) {
	if encodings == "" || len(data) == 0 {
		return data, nil
	}
	buffer := inflationBuffers.Get().(*[]byte)
	plain, err := AppendInflated((*buffer)[:0], encodings, data, MaxSize)
	if err != nil || cap(plain) > maxPooledBufferSize {
		return plain, err
	}
	*buffer = plain
	defer inflationBuffers.Put(buffer)
	return bytes.Clone(plain), nil
}

const maxPooledBufferSize = 2 << 20

var inflationBuffers = sync.Pool{New: func() any { return new([]byte) }}

// AppendInflated is like [Inflate], but appends to dst and limits the result to maxSize bytes.
func AppendInflated(dst []byte, encodings string, data []byte, maxSize int) (_ []byte, err error) {
	names := parseEncodings(encodings)
	if len(names) == 0 || len(data) == 0 {
		return append(dst, data...), nil
	}
	for i, name := range slices.Backward(names) {
		var buffer []byte
		if i == 0 {
			buffer = dst
		}
		if data, err = appendInflated(buffer, name, data, maxSize); err != nil {
			return nil, fmt.Errorf("content encoding %s: %w", name, err)
		}
	}
	return data, nil
}

// Deflate compresses data according to a Content-Encoding value.
func Deflate(encodings string, data []byte) ([]byte, error) {
	if encodings == "" {
		return data, nil
	}
	for _, name := range parseEncodings(encodings) {
		pool := deflaters[name]
		if pool == nil {
			return nil, fmt.Errorf("content encoding %s: %w", name, errUnknownEncoding)
		}
		var out bytes.Buffer
		w := pool.Get().(deflater)
		w.Reset(&out)
		if _, err := w.Write(data); err != nil {
			return nil, err
		}
		if err := w.Close(); err != nil {
			return nil, err
		}
		pool.Put(w)
		data = out.Bytes()
	}
	return data, nil
}

var errUnknownEncoding = errors.New("not one of gzip, deflate, br and zstd")

func parseEncodings(list string) (names []string) {
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		if name = strings.TrimPrefix(strings.TrimSpace(name), "x-"); name != "" && name != "identity" {
			names = append(names, name)
		}
	}
	return names
}

type deflater interface {
	io.WriteCloser
	Reset(io.Writer)
}

var deflaters = map[string]*sync.Pool{
	"gzip":    {New: func() any { return gzip.NewWriter(nil) }},
	"deflate": {New: func() any { return zlib.NewWriter(nil) }},
	"br":      {New: func() any { return brotli.NewWriterLevel(nil, 4) }},
	"zstd": {New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true)) // fails only on invalid options
		return w
	}},
}

// An inflater retains the decompressors' windows and tables between bodies.
type inflater struct {
	src    bufio.Reader
	gzip   gzip.Reader
	brotli brotli.Reader
	zstd   *zstd.Decoder
}

var inflaters = sync.Pool{New: func() any { return new(inflater) }}

func (f *inflater) open(name string, src io.Reader) (_ io.Reader, err error) {
	f.src.Reset(src)
	switch name {
	case "gzip":
		return &f.gzip, f.gzip.Reset(&f.src)
	case "br":
		return &f.brotli, f.brotli.Reset(&f.src)
	case "zstd":
		if f.zstd == nil {
			if f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxSize)); err != nil {
				return nil, err
			}
		}
		return f.zstd, f.zstd.Reset(&f.src)
	case "deflate":
		// Browsers accept this encoding with or without the zlib wrapper, so servers send both.
		if header, _ := f.src.Peek(2); len(header) == 2 && header[0]&0x0f == 8 && binary.BigEndian.Uint16(header)%31 == 0 {
			return zlib.NewReader(&f.src)
		}
		return flate.NewReader(&f.src), nil
	}
	return nil, errUnknownEncoding
}

// InflateStream decompresses src incrementally, with no size limit. It may block until the first
// bytes of src arrive.
func InflateStream(encodings string, src io.Reader) (io.Reader, error) {
	for _, name := range slices.Backward(parseEncodings(encodings)) {
		var err error
		if src, err = new(inflater).open(name, src); err != nil {
			return nil, fmt.Errorf("content encoding %s: %w", name, err)
		}
	}
	return src, nil
}

func appendInflated(dst []byte, name string, data []byte, maxSize int) ([]byte, error) {
	f := inflaters.Get().(*inflater)
	r, err := f.open(name, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(dst)
	size, err := out.ReadFrom(io.LimitReader(r, int64(maxSize)+1))
	switch {
	case err != nil:
		return nil, err
	case size > int64(maxSize):
		return nil, fmt.Errorf("the decompressed size exceeds the limit of %d MiB", maxSize>>20)
	}
	f.src.Reset(nil) // do not retain data
	inflaters.Put(f)
	return out.Bytes(), nil
}
