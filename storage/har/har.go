// Package har reads HTTP Archives as real tools write them, and writes HAR 1.2.
//
// Data without a standard field is in custom fields, whose names start with an underscore, so
// writing and reading a session preserves its traffic.
package har

import (
	"encoding/base64"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"math"
	"mime"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/reprise/reprise/session"
)

const creatorName = "Reprise"

type creator struct {
	Name    string `json:"name"`
	Version text   `json:"version"`
}

type page struct {
	Started string   `json:"startedDateTime"`
	ID      string   `json:"id"`
	Title   string   `json:"title"`
	Timings struct{} `json:"pageTimings"`
}

type mark struct {
	At   time.Time        `json:"time"`
	Kind session.MarkKind `json:"kind"`
	Text string           `json:"text"`
}

type entry struct {
	Page       text     `json:"pageref,omitempty"`
	Started    string   `json:"startedDateTime"`
	Time       number   `json:"time"`
	Request    request  `json:"request"`
	Response   response `json:"response"`
	Cache      ignored  `json:"cache"`
	Timings    timings  `json:"timings"`
	Connection text     `json:"connection,omitempty"`
	Comment    text     `json:"comment,omitempty"`

	// As Chrome writes them.
	ResourceType string        `json:"_resourceType,omitempty"`
	Frames       []message     `json:"_webSocketMessages,omitempty"`
	Events       []serverEvent `json:"_eventSourceMessages,omitempty"`

	Extension *extension `json:"_reprise,omitempty"`
}

type serverEvent struct {
	Time number `json:"time"` // Unix seconds
	Name string `json:"eventName"`
	ID   string `json:"eventId"`
	Data string `json:"data"`
}

// An extension marks an entry that Reprise wrote, whose content needs no repair.
type extension struct {
	Kind     session.Kind `json:"kind"`
	Framing  string       `json:"framing,omitempty"`
	FailedBy session.Side `json:"failedBy,omitempty"`
	Messages []message    `json:"messages,omitempty"` // of streams other than WebSockets
	Rest     []byte       `json:"rest,omitempty"`     // of a stream that could not be split into events
}

type request struct {
	Method string   `json:"method"`
	URL    string   `json:"url"`
	Query  pairs    `json:"queryString"`
	Data   postData `json:"postData,omitzero"`
	commonFields
}

type response struct {
	Status   number  `json:"status"`
	Reason   string  `json:"statusText"`
	Content  content `json:"content"`
	Redirect text    `json:"redirectURL"`
	Error    text    `json:"_error,omitempty"`
	Failure  text    `json:"_failureText,omitempty"` // Playwright's name for it
	commonFields
}

// commonFields are those of both a request and a response.
type commonFields struct {
	Proto       string `json:"httpVersion"`
	Cookies     pairs  `json:"cookies"`
	Headers     pairs  `json:"headers"`
	HeadersSize number `json:"headersSize"`
	BodySize    number `json:"bodySize"`
	Trailers    pairs  `json:"_trailers,omitempty"`
	Truncated   bool   `json:"_cut,omitempty"`
}

type postData struct {
	Type     string  `json:"mimeType"`
	Text     string  `json:"text"`
	Params   []param `json:"params,omitempty"`
	Encoding string  `json:"_encoding,omitempty"`
	Alias    string  `json:"encoding,omitempty"` // the nonstandard name that other tools use
	File     string  `json:"_file,omitempty"`    // Playwright's attached file
}

type param struct {
	Name     string `json:"name"`
	Value    text   `json:"value"`
	FileName string `json:"fileName"`
	Type     string `json:"contentType"`
}

type content struct {
	Size     number `json:"size"`
	Type     string `json:"mimeType"`
	Text     string `json:"text,omitempty"`
	Encoding string `json:"encoding,omitempty"`
	Raw      bool   `json:"_raw,omitempty"`      // its content encoding could not be undone
	File     string `json:"_file,omitempty"`     // Playwright's attached file
	IsBinary bool   `json:"_isBinary,omitempty"` // Polly.js: Text is hexadecimal
}

type timings struct {
	Blocked number `json:"blocked,omitempty"`
	DNS     number `json:"dns,omitempty"`
	Connect number `json:"connect,omitempty"`
	Send    number `json:"send"`
	Wait    number `json:"wait"`
	Receive number `json:"receive"`
}

type message struct {
	Type     string `json:"type"` // send or receive
	Time     number `json:"time"` // Unix seconds
	Opcode   int    `json:"opcode"`
	Data     string `json:"data"`
	Encoding string `json:"_encoding,omitempty"` // base64; implied for every opcode but text
}

var opcodes = map[session.MessageType]int{session.Text: 1, session.Binary: 2, session.Close: 8, session.Ping: 9, session.Pong: 10}

type pair struct {
	Name  string `json:"name"`
	Value text   `json:"value"`
	Path  text   `json:"path,omitempty"`    // of a cookie
	Bytes []byte `json:"_base64,omitempty"` // the value, if that is not UTF-8
}

// pairs is a list. Some tools write an empty one as an object.
type pairs []pair

func (p *pairs) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return nil
	}
	return json.Unmarshal(data, (*[]pair)(p))
}

// A number may be written as a string. An invalid number is read as zero.
type number float64

func (n *number) UnmarshalJSON(data []byte) error {
	if value, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64); err == nil && math.Abs(value) < 1e15 {
		*n = number(value)
	}
	return nil
}

func (n number) toDuration() time.Duration {
	return time.Duration(math.Round(min(max(float64(n), 0), 1e11) * 1e6))
}

func toMilliseconds(d time.Duration) number { return number(d) / 1e6 }

// A text may be written as a number or, by Polly.js, as an array. Its items are joined by line
// feeds, as Firefox joins the values of a repeated header.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	switch {
	case data[0] == '[':
		var items []jsontext.Value
		err := json.Unmarshal(data, &items)
		lines := make([]string, len(items))
		for i, item := range items {
			if lines[i] = string(item); item.Kind() == '"' {
				err = errors.Join(err, json.Unmarshal(item, &lines[i]))
			}
		}
		*t = text(strings.Join(lines, "\n"))
		return err
	case data[0] != '"' && data[0] != 'n':
		*t = text(data)
	case data[0] == '"' && !strings.Contains(string(data), `\`):
		*t = text(data[1 : len(data)-1])
	default:
		return json.Unmarshal(data, (*string)(t))
	}
	return nil
}

// ignored is written as an empty object, and read as nothing.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

// encodeContent returns data as text or, if that is not possible or asText is false, in base64.
func encodeContent(data []byte, asText bool) (text, encoding string) {
	if asText && utf8.Valid(data) {
		return string(data), ""
	}
	return base64.StdEncoding.EncodeToString(data), "base64"
}

// findCharset returns the encoding that a Content-Type names, or nil for UTF-8 and none.
func findCharset(contentType string) encoding.Encoding {
	if !strings.Contains(contentType, "=") {
		return nil
	}
	_, params, _ := mime.ParseMediaType(contentType)
	if charset, err := htmlindex.Get(params["charset"]); err == nil && charset != unicode.UTF8 {
		return charset
	}
	return nil
}
