package recorder

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// MaxDecoded is the maximum decompressed size of a body or message that is decoded while
// recording. A larger one is stored as it was sent, with a note.
const MaxDecoded = 16 << 20

// A Decoder gives exchanges their XML, their names and the charset of their forms. It is
// the step that a [Recorder] applies before storing, and it also serves traffic from other
// sources. Codecs and form charsets depend on earlier traffic, so one Decoder must see a
// session's exchanges in order. It is not safe for concurrent use.
type Decoder struct {
	// OnResult, if set, is called for each non-empty body and data message.
	OnResult func(DecodeResult)

	ctx     *codecs.Context
	maxSize int
	pages   pageIndex
	plain   []byte // the reusable buffer of decompress

	// While recording, XML is written directly to the store instead of to Body.XML.
	store *storage.Writer
	cache *responseCache
}

// A DecodeResult is the outcome of decoding one body or message.
type DecodeResult struct {
	ExchangeID int
	Part       string // "the request's body", "the response's body" or "message N"
	Codec      string // empty if no codec applies
	Err        error
}

// NewDecoder returns a Decoder that uses the codecs of binder. Close it after use.
func NewDecoder(binder *codecs.Binder) *Decoder {
	return &Decoder{ctx: binder.NewContext(), maxSize: codecs.MaxSize}
}

// Close releases the state of the codecs.
func (d *Decoder) Close() { d.ctx.Close() }

const (

	// decodeNoteInfix separates the part from the error in a note about a decoding failure.
	decodeNoteInfix = " is not decoded: "
	maxNotes        = 10 // per exchange
)

// appendNote appends note to an exchange's notes, up to maxNotes.
func appendNote(notes []string, note string) []string {
	switch {
	case len(notes) < maxNotes:
		return append(notes, note)
	case len(notes) == maxNotes:
		return append(notes, "further notes are omitted")
	}
	return notes
}

// DecodeExchange replaces the names, codecs, XML and decoding notes of x and its messages.
// Bodies that are truncated or not loaded get no XML.
func (d *Decoder) DecodeExchange(x *session.Exchange) {
	x.Notes = slices.DeleteFunc(slices.Clone(x.Notes), func(note string) bool { return strings.Contains(note, decodeNoteInfix) })
	outputs := []bodyOutput{d.decodeRequest(x)}
	for i := range x.Messages {
		m := &x.Messages[i]
		outputs = append(outputs, d.decodeMessage(codecs.MessageOf(x, m), m))
	}
	for _, output := range append(outputs, d.decodeResponse(x)) {
		if output.note != "" {
			x.Notes = appendNote(x.Notes, output.note)
		}
	}
}

// A bodyOutput is what decoding a body produces in addition to the body's own fields.
type bodyOutput struct {
	root *codecs.Node      // nil unless the body was decoded for naming
	xml  storage.StoredXML // zero unless the Decoder has a store
	note string            // empty unless decoding failed
}

// decodeRequest decodes the request body and names x.
func (d *Decoder) decodeRequest(x *session.Exchange) (output bodyOutput) {
	if x.Request.FormCharset == "" {
		x.Request.FormCharset = d.pages.deriveFormCharset(x)
	}
	if x.Request.Body.Size > 0 {
		output = d.decodeBody(codecs.RequestOf(x), &x.Request.Body, 0)
	}
	x.Name = namer.Exchange(d.ctx, x, output.root)
	return output
}

func (d *Decoder) decodeMessage(e *codecs.Entity, m *session.Message) (output bodyOutput) {
	if m.IsData() {
		output = d.decodeBody(e, &m.Body, m.Seq)
	}
	m.Name = namer.Message(d.ctx, e, output.root)
	return output
}

func (d *Decoder) decodeResponse(x *session.Exchange) bodyOutput {
	if x.Response == nil || x.Response.Body.Size == 0 {
		return bodyOutput{}
	}
	e, body := codecs.ResponseOf(x), &x.Response.Body
	isCacheable := d.cache != nil && !body.Truncated && len(e.Body) > 0
	var key responseKey
	if isCacheable {
		key = d.cache.makeKey(e)
		if cached := d.findCached(key, *e); cached != nil {
			if body.Codec = cached.codec; cached.codec == "html" {
				d.pages.add(e, nil)
			}
			return bodyOutput{xml: cached.xml}
		}
	}
	output := d.decodeBody(e, body, 0)
	var p *page
	if body.Codec == "html" {
		p = parsePage(e)
		d.pages.add(e, p)
	}
	// The forms of a page depend on its URL, which the key excludes.
	if isCacheable && p == nil {
		d.cache.add(key, d.ctx.Binder().Decoder(body.Codec), cachedResponse{codec: body.Codec, xml: output.xml})
	}
	return output
}

// findCached returns the cached result for key, if the binder selects the same codec for e.
// Its rules may depend on the URL and on other headers.
func (d *Decoder) findCached(key responseKey, e codecs.Entity) *cachedResponse {
	cached := d.cache.entries[key]
	switch {
	case cached == nil:
		return nil
	case cached.plain != nil:
		e.Body, e.Header = cached.plain, e.Header.Without("Content-Encoding")
	case key.encoding != "":
		if d.decompress(&e) != nil {
			return nil
		}
		d.cache.retainPlain(cached, e.Body)
	}
	if d.ctx.SelectCodec(&e) != cached.codec {
		return nil
	}
	return cached
}

// maxNamingNodes bounds the tree from which a large request or message is named.
const maxNamingNodes = 1 << 16

// decodeBody sets the codec of body and, unless d has a store, its XML. It decompresses e in
// place. seq is the number of a message, or 0.
func (d *Decoder) decodeBody(e *codecs.Entity, body *session.Body, seq int) (output bodyOutput) {
	body.Codec, body.XML = "", nil
	if body.Truncated || len(e.Body) == 0 {
		return output
	}
	var buffer *bytes.Buffer
	var writer *storage.XMLWriter
	var sink codecs.XMLSink
	if d.store == nil {
		buffer = new(bytes.Buffer)
		sink = buffer
	} else {
		writer = d.store.NewXMLWriter(e.Header, int64(len(e.Body)))
		sink = writer
	}
	nodeLimit := maxNamingNodes
	if e.From == session.Server && seq == 0 {
		nodeLimit = 0 // responses are not named
	}

	result := DecodeResult{ExchangeID: e.Channel, Part: formatPart(e.From, seq)}
	err := d.decompress(e)
	if err == nil {
		body.Codec, output.root, err = d.ctx.WriteXML(sink, e, nodeLimit)
	}
	switch result.Codec = body.Codec; {
	case err == nil && writer != nil:
		output.xml = writer.Finish()
	case err == nil:
		body.XML = buffer.Bytes()
	case !errors.Is(err, codecs.ErrNoCodec):
		result.Codec, result.Err = d.ctx.SelectCodec(e), err
		output.note = result.Part + decodeNoteInfix + err.Error()
	}
	if d.OnResult != nil {
		d.OnResult(result)
	}
	return output
}

func formatPart(from session.Side, seq int) string {
	switch {
	case seq > 0:
		return "message " + strconv.Itoa(seq)
	case from == session.Client:
		return "the request's body"
	}
	return "the response's body"
}

func newSizeError(maxSize int) error {
	return fmt.Errorf("its size exceeds the maximum of %d MiB", maxSize>>20)
}

// maxRetainedBufferSize bounds the buffers that are kept for reuse.
const maxRetainedBufferSize = 4 << 20

// decompress removes the content encoding of e, subject to d.maxSize. The resulting e.Body
// is valid until the next call.
func (d *Decoder) decompress(e *codecs.Entity) error {
	if encoding := e.Header.Get("Content-Encoding"); encoding != "" && e.Type == "" {
		plain, err := codecs.AppendInflated(d.plain[:0], encoding, e.Body, d.maxSize)
		if err != nil {
			return err
		}
		if cap(plain) <= maxRetainedBufferSize {
			d.plain = plain
		}
		e.Body, e.Header = plain, e.Header.Without("Content-Encoding")
	}
	if len(e.Body) > d.maxSize {
		return newSizeError(d.maxSize)
	}
	return nil
}
