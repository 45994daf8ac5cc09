package inspect

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// A Hit is the first occurrence of a text in one part of an exchange.
type Hit struct {
	Where   string `json:"where"` // such as "url", "response header" or "message 3"
	Excerpt string `json:"excerpt"`
}

// A Query finds a text in any letter case, in the raw or the decoded content. It is not safe for
// concurrent use.
type Query struct {
	text, xml []byte // in lower case
	ascii     bool
	lowered   []byte
}

// NewQuery returns a query for text.
func NewQuery(text string) *Query {
	text = strings.ToLower(text)
	return &Query{
		text:  []byte(text),
		xml:   []byte(strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)),
		ascii: valueclass.IsASCII(text),
	}
}

// Find searches an exchange that was read with its XML.
func (q *Query) Find(x *session.Exchange) (hits []Hit, err error) {
	add := func(where, excerpt string) {
		if excerpt != "" {
			hits = append(hits, Hit{where, excerpt})
		}
	}
	searchOneBody := func(where, encoding string, b *session.Body) {
		excerpt, failed := q.searchBody(encoding, b)
		add(where, excerpt)
		err = errors.Join(err, failed)
	}
	unescaped, _ := url.QueryUnescape(x.Request.Target)
	add("url", q.FindIn(x.Request.Method+" "+x.URL(), unescaped))
	if hits == nil {
		add("name", q.FindIn(x.Name))
	}
	add("request header", q.searchHeaders(x.Request.Header, x.Request.Trailer))
	searchOneBody("request body", x.Request.Header.Get("Content-Encoding"), &x.Request.Body)
	if r := x.Response; r != nil {
		add("response header", q.searchHeaders(r.Header, r.Trailer))
		searchOneBody("response body", r.Header.Get("Content-Encoding"), &r.Body)
	}
	for i := range x.Messages {
		searchOneBody("message "+strconv.Itoa(x.Messages[i].Seq), "", &x.Messages[i].Body)
	}
	if x.Failure != nil {
		add("failure", q.FindIn(x.Failure.Cause))
	}
	add("note", q.FindIn(x.Notes...))
	return hits, err
}

// FindIn returns an excerpt of the first of texts that contains the query, or "".
func (q *Query) FindIn(texts ...string) string {
	for _, text := range texts {
		if excerpt := q.findExcerpt([]byte(text), q.text); excerpt != "" {
			return excerpt
		}
	}
	return ""
}

func (q *Query) searchHeaders(headers ...session.Header) string {
	line := make([]byte, 0, 256)
	for _, header := range headers {
		for _, f := range header {
			line = append(append(append(line[:0], f.Name...), ": "...), f.Value...)
			if excerpt := q.findExcerpt(line, q.text); excerpt != "" {
				return excerpt
			}
		}
	}
	return ""
}

func (q *Query) searchBody(encoding string, b *session.Body) (string, error) {
	if !b.Loaded() {
		return q.searchStream(b)
	}
	data, err := codecs.Inflate(encoding, b.Data)
	if err != nil {
		data = b.Data
	}
	if excerpt := q.findExcerpt(data, q.text); excerpt != "" {
		return excerpt, nil
	}
	return q.searchXML(b.XML), nil
}

// searchXML searches only between tags, since every body would otherwise match "item" and "codec".
func (q *Query) searchXML(xml []byte) string {
	if q.findExcerpt(xml, q.xml) == "" {
		return ""
	}
	for part := range bytes.SplitSeq(xml, []byte("<")) {
		_, text, _ := bytes.Cut(part, []byte(">"))
		if excerpt := q.findExcerpt(text, q.xml); excerpt != "" {
			return excerpt
		}
	}
	return ""
}

func (q *Query) searchStream(b *session.Body) (string, error) {
	src, err := b.Open()
	if err != nil {
		return "", err
	}
	defer src.Close()
	overlap := 2 * len(q.text)
	window := make([]byte, 256<<10+overlap)
	for kept := 0; ; kept = copy(window, window[len(window)-overlap:]) {
		n, err := io.ReadFull(src, window[kept:])
		if excerpt := q.findExcerpt(window[:kept+n], q.text); excerpt != "" || err != nil {
			if errors.Is(err, storage.ErrDamaged) {
				return "", err
			}
			return excerpt, nil
		}
	}
}

// toLower converts text to lower case without changing the offset of any character.
func (q *Query) toLower(text []byte) []byte {
	q.lowered = append(q.lowered[:0], text...)
	lowered := q.lowered
	i := 0
	// Eight bytes at a time: the sums carry into a byte's top bit where it is at least A, and past Z.
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(lowered); i += 8 {
		word := binary.LittleEndian.Uint64(lowered[i:])
		low := word &^ tops
		capitals := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ word & tops
		binary.LittleEndian.PutUint64(lowered[i:], word|capitals>>2)
	}
	for ; i < len(lowered); i++ {
		if c := lowered[i]; 'A' <= c && c <= 'Z' {
			lowered[i] = c | 0x20
		}
	}
	for i = 0; !q.ascii && i < len(lowered); {
		r, size := utf8.DecodeRune(lowered[i:])
		if small := unicode.ToLower(r); small != r && utf8.RuneLen(small) == size {
			utf8.EncodeRune(lowered[i:], small)
		}
		i += size
	}
	return lowered
}

// contextSize is the number of bytes of an excerpt on each side of the match.
const contextSize = 30

func (q *Query) findExcerpt(text, searchText []byte) string {
	at := bytes.Index(q.toLower(text), searchText)
	if at < 0 {
		return ""
	}
	start, end := max(0, at-contextSize), min(len(text), at+len(searchText)+contextSize)
	excerpt := strings.Join(strings.Fields(strings.ToValidUTF8(string(text[start:end]), "")), " ")
	if start > 0 {
		excerpt = "…" + excerpt
	}
	if end < len(text) {
		excerpt += "…"
	}
	return excerpt
}
