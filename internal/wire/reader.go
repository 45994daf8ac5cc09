package wire

import (
	"errors"
	"fmt"
	"io"
)

// A Reader buffers a connection and reads HTTP/1 messages from it. A HeaderBlock that it has read remains
// valid while the body is read, until the next HeaderBlock is read or Reset is called.
type Reader struct {
	src          io.Reader
	buf          []byte
	reservedSize int // buf[:reservedSize] contains the last HeaderBlock
	r, w         int
	size         int // of the first buffer, which is allocated lazily because many connections are only read raw
}

// NewReader returns a reader whose buffer starts at size bytes and grows for larger headers.
func NewReader(src io.Reader, size int) *Reader {
	return &Reader{src: src, size: max(size, 512)}
}

// Reset drops what is buffered and reads from src.
func (r *Reader) Reset(src io.Reader) { *r = Reader{src: src, buf: r.buf, size: r.size} }

// Buffered returns the bytes read but not consumed. They are valid until the next read.
func (r *Reader) Buffered() []byte { return r.buf[r.r:r.w] }

// Discard consumes n buffered bytes.
func (r *Reader) Discard(n int) { r.r += n }

// Grow makes the buffer at least size bytes, for a long body.
func (r *Reader) Grow(size int) {
	if size > len(r.buf) {
		r.reallocate(size)
	}
}

// reallocate moves to a new buffer, which leaves the last HeaderBlock intact in the old one.
func (r *Reader) reallocate(size int) {
	buf := make([]byte, size)
	r.w = copy(buf, r.Buffered())
	r.buf, r.reservedSize, r.r = buf, 0, 0
}

// Fill reads from the connection once, and adds at least a byte unless it fails.
func (r *Reader) Fill() error {
	r.Grow(r.size)
	if r.r == r.w || r.r > r.reservedSize && len(r.buf)-r.w < len(r.buf)/4 {
		r.w = r.reservedSize + copy(r.buf[r.reservedSize:], r.Buffered())
		r.r = r.reservedSize
	}
	if len(r.buf)-r.w < len(r.buf)/4 {
		// Double only the part that is in use, or a series of large headers would grow the buffer without
		// bound.
		r.reallocate(max(len(r.buf), 2*r.w))
	}
	n, err := io.ReadAtLeast(r.src, r.buf[r.w:], 1)
	r.w += n
	return err
}

// Read reads raw bytes, the buffered ones first, as after an upgrade.
func (r *Reader) Read(p []byte) (int, error) {
	if r.r == r.w {
		return r.src.Read(p)
	}
	n := copy(p, r.Buffered())
	r.r += n
	return n, nil
}

// ReadRequest reads a request line and headers. The error is io.EOF if the connection ended before
// their first byte.
func (r *Reader) ReadRequest(h *HeaderBlock) error { return r.readHeaderBlock(h, true) }

// ReadResponse reads the status line and headers of a final or interim response. The error is
// io.EOF if the connection ended before their first byte.
func (r *Reader) ReadResponse(h *HeaderBlock) error { return r.readHeaderBlock(h, false) }

func (r *Reader) readHeaderBlock(h *HeaderBlock, request bool) error {
	r.reservedSize = 0
	for searched := 0; ; {
		b := r.Buffered()
		if len(b) > 0 && (searched < 512 || len(b) >= MaxHeaderBytes || hasBlankLine(b, searched)) {
			var n int
			var err error
			if request {
				n, err = h.ParseRequest(b)
			} else {
				n, err = h.ParseResponse(b)
			}
			if err == nil {
				r.r += n
				r.reservedSize = r.r
				return nil
			}
			if !errors.Is(err, ErrIncomplete) {
				return err
			}
		}
		searched = len(b)
		if err := r.Fill(); err != nil {
			if errors.Is(err, io.EOF) && searched > 0 {
				return io.ErrUnexpectedEOF
			}
			return err
		}
	}
}

// Next returns the next segment of a body's content, and the raw bytes that carried it. Both are
// valid until the next read, and the content may be empty. The error is io.EOF after the end of
// the body, and io.ErrUnexpectedEOF if it was truncated.
func (r *Reader) Next(b *Body) (data, raw []byte, err error) {
	for !b.Done() {
		in := r.Buffered()
		data, n, err := b.Next(in)
		if r.r += n; n > 0 || err != nil {
			return data, in[:n], err
		}
		switch err := r.Fill(); {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return nil, nil, err
		case !b.UntilClose():
			return nil, nil, io.ErrUnexpectedEOF
		default:
			b.state = bodyDone
		}
	}
	return nil, nil, io.EOF
}

// AppendBody appends the rest of a body's content to dst. Over limit bytes, the error is ErrTooLarge.
func (r *Reader) AppendBody(dst []byte, b *Body, limit int) ([]byte, error) {
	for start := len(dst); !b.Done(); {
		data, _, err := r.Next(b)
		if len(dst)-start+len(data) > limit {
			return dst, fmt.Errorf("body %w: the limit is %d bytes", ErrTooLarge, limit)
		}
		if dst = append(dst, data...); err != nil && !b.Done() {
			return dst, err
		}
	}
	return dst, nil
}

// SkipBody consumes the rest of a body and returns the size of its content.
func (r *Reader) SkipBody(b *Body) (size int64, err error) {
	for !b.Done() {
		data, _, err := r.Next(b)
		if size += int64(len(data)); err != nil && !b.Done() {
			return size, err
		}
	}
	return size, nil
}

// Content returns a reader of a body's content.
func (r *Reader) Content(b *Body) io.Reader { return &contentReader{r: r, body: b} }

type contentReader struct {
	r    *Reader
	body *Body
	data []byte
	err  error
}

func (c *contentReader) Read(p []byte) (int, error) {
	for len(c.data) == 0 {
		if c.err != nil {
			return 0, c.err
		}
		c.data, _, c.err = c.r.Next(c.body)
	}
	n := copy(p, c.data)
	c.data = c.data[n:]
	return n, nil
}
