package storage

import (
	"encoding/binary"
	"time"

	"github.com/reprise/reprise/session"
)

// A frame's payload is a sequence of fields in a fixed order. Numbers are signed varints; strings
// and lists have a length prefix. New fields are added at the end.

// A ref is the location of a chunk of content.
type ref struct{ offset, size int64 }

// A bodyLocation is the location of a body's bytes and XML.
type bodyLocation struct{ data, xml []ref }

// An exchangeRecord is an exchange without its content.
type exchangeRecord struct {
	*session.Exchange
	isOpen            bool // the exchange had not ended
	request, response bodyLocation
}

// A summary is the session metadata that every commit rewrites.
type summary struct {
	session.Info
	ends [logCount]int64
}

// A streamedChunk is a chunk of a body that a BodyWriter stored.
type streamedChunk struct {
	from       session.Side
	bodyOffset int64 // the offset within the body
	ref
}

type encoder []byte

func (e *encoder) writeInt(n int64) { *e = binary.AppendVarint(*e, n) }

func (e *encoder) writeLength(n int) { e.writeInt(int64(n)) }

func (e *encoder) writeBool(b bool) {
	if b {
		e.writeInt(1)
	} else {
		e.writeInt(0)
	}
}

func (e *encoder) writeString(s string) {
	e.writeLength(len(s))
	*e = append(*e, s...)
}

func (e *encoder) writeTime(t time.Time) {
	e.writeInt(t.Unix())
	e.writeLength(t.Nanosecond())
}

func (e *encoder) writeStrings(list []string) {
	e.writeLength(len(list))
	for _, s := range list {
		e.writeString(s)
	}
}

func (e *encoder) writeHeader(h session.Header) {
	e.writeLength(len(h))
	for _, f := range h {
		e.writeString(f.Name)
		e.writeString(f.Value)
	}
}

func (e *encoder) writeRefs(refs []ref) {
	e.writeLength(len(refs))
	for _, r := range refs {
		e.writeInt(r.offset)
		e.writeInt(r.size)
	}
}

func (e *encoder) writeBody(b *session.Body, at bodyLocation) {
	e.writeInt(b.Size)
	e.writeBool(b.Truncated)
	e.writeString(b.Codec)
	e.writeRefs(at.data)
	e.writeRefs(at.xml)
}

func (e *encoder) writeExchange(x *session.Exchange, open bool, request, response bodyLocation) {
	e.writeLength(x.ID)
	e.writeBool(open)
	e.writeString(string(x.Kind))
	e.writeString(x.Name)
	e.writeLength(x.Conn)
	e.writeString(x.Origin)
	e.writeString(x.Framing)
	e.writeTime(x.Start)
	e.writeInt(int64(x.Timing.Sent))
	e.writeInt(int64(x.Timing.FirstByte))
	e.writeInt(int64(x.Timing.End))
	e.writeStrings(x.Notes)
	e.writeBool(x.Failure != nil)
	if x.Failure != nil {
		e.writeString(string(x.Failure.By))
		e.writeString(x.Failure.Cause)
	}
	e.writeString(x.Request.Method)
	e.writeString(x.Request.Target)
	e.writeString(x.Request.Proto)
	e.writeHeader(x.Request.Header)
	e.writeBody(&x.Request.Body, request)
	e.writeHeader(x.Request.Trailer)
	e.writeBool(x.Response != nil)
	if r := x.Response; r != nil {
		e.writeString(r.Proto)
		e.writeLength(r.Status)
		e.writeString(r.Reason)
		e.writeHeader(r.Header)
		e.writeBody(&r.Body, response)
		e.writeHeader(r.Trailer)
	}
	e.writeString(x.Request.FormCharset)
}

func (e *encoder) writeMessage(id int, m *session.Message, at bodyLocation) {
	e.writeLength(id)
	e.writeLength(m.Seq)
	e.writeString(string(m.From))
	e.writeString(string(m.Type))
	e.writeTime(m.At)
	e.writeString(m.Name)
	e.writeBody(&m.Body, at)
}

func (e *encoder) writeStreamedChunk(id int, p streamedChunk) {
	e.writeLength(id)
	e.writeString(string(p.from))
	e.writeInt(p.bodyOffset)
	e.writeInt(p.offset)
	e.writeInt(p.size)
}

func (e *encoder) writeMark(m session.Mark) {
	e.writeTime(m.At)
	e.writeString(string(m.Kind))
	e.writeString(m.Text)
}

func (e *encoder) writeSummary(s *summary) {
	e.writeString(s.ID)
	e.writeTime(s.Started)
	e.writeTime(s.Ended)
	e.writeLength(s.Count)
	e.writeBool(s.Finished)
	e.writeStrings(s.Notes)
	e.writeInt(s.ends[recordLog])
	e.writeInt(s.ends[contentLog])
	e.writeBool(s.Paused)
}

// A decoder reads from a string, so that all the text of a record shares one allocation. After an
// error it returns zero values, and failed is set.
type decoder struct {
	rest   string
	failed bool
}

func (d *decoder) readInt() int64 {
	var u uint64
	for i := range min(len(d.rest), binary.MaxVarintLen64) {
		b := d.rest[i]
		u |= uint64(b&0x7f) << (7 * i)
		if b < 0x80 {
			d.rest = d.rest[i+1:]
			return int64(u>>1) ^ -int64(u&1)
		}
	}
	d.rest, d.failed = "", true
	return 0
}

// readLength reads the length of a string or list, whose elements take at least one byte each.
func (d *decoder) readLength() int {
	n := d.readInt()
	if n < 0 || n > int64(len(d.rest)) {
		d.rest, d.failed = "", true
		return 0
	}
	return int(n)
}

func (d *decoder) readBool() bool { return d.readInt() != 0 }

func (d *decoder) readString() string {
	n := d.readLength()
	s := d.rest[:n]
	d.rest = d.rest[n:]
	return s
}

func (d *decoder) readTime() time.Time {
	if t := time.Unix(d.readInt(), d.readInt()); !t.IsZero() {
		return t
	}
	return time.Time{}
}

func readList[T any](d *decoder, element func() T) []T {
	n := d.readLength()
	if n == 0 {
		return nil
	}
	elements := make([]T, n)
	for i := range elements {
		elements[i] = element()
	}
	return elements
}

func (d *decoder) readHeader() session.Header {
	return readList(d, func() session.Field { return session.Field{Name: d.readString(), Value: d.readString()} })
}

func (d *decoder) readRef() ref {
	r := ref{d.readInt(), d.readInt()}
	if r.size < 0 || r.size > chunkSize {
		d.failed = true
	}
	return r
}

func (d *decoder) readBody(b *session.Body) bodyLocation {
	b.Size, b.Truncated, b.Codec = d.readInt(), d.readBool(), d.readString()
	return bodyLocation{readList(d, d.readRef), readList(d, d.readRef)}
}

func (d *decoder) readExchange() exchangeRecord {
	x := &session.Exchange{ID: int(d.readInt())}
	h := exchangeRecord{Exchange: x, isOpen: d.readBool()}
	x.Kind, x.Name, x.Conn = session.Kind(d.readString()), d.readString(), int(d.readInt())
	x.Origin, x.Framing, x.Start = d.readString(), d.readString(), d.readTime()
	x.Timing = session.Timing{Sent: time.Duration(d.readInt()), FirstByte: time.Duration(d.readInt()), End: time.Duration(d.readInt())}
	x.Notes = readList(d, d.readString)
	if d.readBool() {
		x.Failure = &session.Failure{By: session.Side(d.readString()), Cause: d.readString()}
	}
	x.Request = session.Request{Method: d.readString(), Target: d.readString(), Proto: d.readString(), Header: d.readHeader()}
	h.request = d.readBody(&x.Request.Body)
	x.Request.Trailer = d.readHeader()
	if d.readBool() {
		x.Response = &session.Response{Proto: d.readString(), Status: int(d.readInt()), Reason: d.readString(), Header: d.readHeader()}
		h.response = d.readBody(&x.Response.Body)
		x.Response.Trailer = d.readHeader()
	}
	if d.rest != "" { // absent in format version 1
		x.Request.FormCharset = d.readString()
	}
	return h
}

func (d *decoder) readMessage() (session.Message, bodyLocation) {
	d.readInt()
	m := session.Message{
		Seq: int(d.readInt()), From: session.Side(d.readString()), Type: session.MessageType(d.readString()),
		At: d.readTime(), Name: d.readString(),
	}
	at := d.readBody(&m.Body)
	return m, at
}

func (d *decoder) readStreamedChunk() (int, streamedChunk) {
	return int(d.readInt()), streamedChunk{session.Side(d.readString()), d.readInt(), d.readRef()}
}

func (d *decoder) readMark() session.Mark {
	return session.Mark{At: d.readTime(), Kind: session.MarkKind(d.readString()), Text: d.readString()}
}

func (d *decoder) readSummary() summary {
	s := summary{
		session.Info{
			ID: d.readString(), Started: d.readTime(), Ended: d.readTime(), Count: int(d.readInt()),
			Finished: d.readBool(), Notes: readList(d, d.readString),
		},
		[logCount]int64{d.readInt(), d.readInt()},
	}
	if d.rest != "" { // absent in format version 1
		s.Paused = d.readBool()
	}
	return s
}
