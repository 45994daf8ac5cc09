// Package rule defines a mock's rules, and reads and writes them as YAML. JSON is a subset of
// YAML, so the encoding/json form of a [Rule] can be parsed too.
//
// Fields described as templates may contain {{ expressions }}.
package rule

import (
	"errors"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/yamlconf"
)

// A File is a set of rules. Among rules of equal priority, the first match responds.
type File struct {
	Version   int               `json:"version,omitempty"`
	Recording string            `json:"recording,omitempty"` // handles the requests that no rule matches
	Sockets   map[string]Socket `json:"sockets,omitempty"`
	Rules     []Rule            `json:"rules"`
}

// A Socket is a port that exchanges framed messages instead of HTTP.
type Socket struct {
	Listen   string `json:"listen"`
	Framing  string `json:"framing,omitempty"`  // such as length:4, digits:8, delimiter:\n or idle:50ms
	Charset  string `json:"charset,omitempty"`  // for text that declares no charset
	Codec    string `json:"codec,omitempty"`    // for payloads whose format cannot be detected
	Greeting string `json:"greeting,omitempty"` // sent as soon as a client connects
}

// DefaultPriority is the priority of a rule that specifies none.
const DefaultPriority = 5

// A Rule responds to the requests that it matches.
type Rule struct {
	ID       string     `json:"id,omitempty"`
	Name     string     `json:"name,omitempty"`
	Priority *int       `json:"priority,omitempty"` // lower values take precedence
	Request  Request    `json:"request,omitzero"`
	Let      Fields     `json:"let,omitempty"` // templates, rendered once for the state, the response and the callbacks
	State    *State     `json:"state,omitempty"`
	Response Response   `json:"response,omitzero"`
	Callback []Callback `json:"callback,omitempty"`
	Stub     JSON       `json:"stub,omitempty"` // the WireMock stub from which the rule was converted
	// Unsupported is the reason that the stub could not be converted. The rule responds with 501.
	Unsupported string `json:"unsupported,omitempty"`
	Pos         Pos    `json:"-"`
}

// A Request is a request pattern. Omitted fields match anything.
type Request struct {
	Socket string `json:"socket,omitempty"` // a socket's name; without it the rule is for HTTP
	Method string `json:"method,omitempty"`
	Host   string `json:"host,omitempty"` // with or without a port
	// Path is matched by segment: {name} captures one segment as a variable, * matches any one
	// segment, and a final ** matches the remainder.
	Path    string           `json:"path,omitempty"`
	URL     *Match           `json:"url,omitempty"` // the raw path and query
	Query   map[string]Match `json:"query,omitempty"`
	Headers map[string]Match `json:"headers,omitempty"`
	Cookies map[string]Match `json:"cookies,omitempty"`
	Form    map[string]Match `json:"form,omitempty"` // URL-encoded or multipart
	// JSON, XML and Decoded match a body that has at least their fields. Decoded is
	// the XML form of any codec, as "reprise decode" prints it.
	JSON    JSON             `json:"json,omitempty"`
	XML     string           `json:"xml,omitempty"`
	Decoded string           `json:"decoded,omitempty"`
	Body    *Match           `json:"body,omitempty"` // the entire body, as text
	At      map[string]Match `json:"at,omitempty"`   // by path, such as request/body//order
	When    string           `json:"when,omitempty"` // an expression
	Parts   []Part           `json:"parts,omitempty"`
	// Charset is that of a query or text body that is not UTF-8 and declares no charset. It
	// defaults to the charset of the response.
	Charset string `json:"charset,omitempty"`
}

// A Part matches a multipart body in which at least one part, or Every part, satisfies it.
type Part struct {
	Name    string           `json:"name,omitempty"`
	Headers map[string]Match `json:"headers,omitempty"`
	Body    *Match           `json:"body,omitempty"`
	Every   bool             `json:"every,omitempty"`
}

// A TimeMatch compares a date. Each bound is a date, or "now" with an offset such as "-3 days".
type TimeMatch struct {
	Before           string `json:"before,omitempty"`
	Equals           string `json:"equals,omitempty"`
	After            string `json:"after,omitempty"`
	Format           string `json:"format,omitempty"`           // a Java date pattern, epoch or unix; ISO 8601 if empty
	TruncateExpected string `json:"truncateExpected,omitempty"` // such as "first day of month"
	TruncateActual   string `json:"truncateActual,omitempty"`
}

// A Match is a predicate on a text; all fields that are set must be satisfied. If a request field
// occurs more than once, one occurrence must satisfy it.
type Match struct {
	// Is represents a scalar in YAML. The text must equal it, unless it is "{{ name }}", which
	// captures any value as a variable.
	Is         string  `json:"is,omitempty"`
	Equals     *string `json:"equals,omitempty"`
	IgnoreCase bool    `json:"ignoreCase,omitempty"` // for Equals and Contains
	Contains   string  `json:"contains,omitempty"`
	Matches    string  `json:"matches,omitempty"` // a regular expression for the entire text
	Base64     string  `json:"base64,omitempty"`  // the exact bytes
	Absent     *bool   `json:"absent,omitempty"`

	JSON           JSON   `json:"json,omitempty"`
	XML            string `json:"xml,omitempty"`
	Exact          bool   `json:"exact,omitempty"`          // the JSON or XML may have no other fields
	Ordered        bool   `json:"ordered,omitempty"`        // array items, and XML siblings of one name, are in this order
	Whole          bool   `json:"whole,omitempty"`          // arrays have no other items
	Literal        bool   `json:"literal,omitempty"`        // "{{ name }}" is literal text, not a variable
	NoPlaceholders bool   `json:"noPlaceholders,omitempty"` // so is ${xmlunit.ignore}

	// Select is an XPath into the text, decoded by the codec As. At least one selected value must
	// satisfy Value.
	Select     string            `json:"select,omitempty"`
	As         string            `json:"as,omitempty"`
	Namespaces map[string]string `json:"namespaces,omitempty"`
	Markup     bool              `json:"markup,omitempty"`   // a selected XML element yields its XML, not its text
	JSONPath   string            `json:"jsonPath,omitempty"` // an alternative to Select
	Value      *Match            `json:"value,omitempty"`

	Schema JSON       `json:"schema,omitempty"` // a JSON Schema
	Time   *TimeMatch `json:"time,omitempty"`

	Count *int    `json:"count,omitempty"` // the number of occurrences of the field
	Not   *Match  `json:"not,omitempty"`
	All   []Match `json:"all,omitempty"`
	Any   []Match `json:"any,omitempty"`
}

// Equal returns the match for exactly text.
func Equal(text string) Match { return Match{Equals: &text} }

// State is a rule's access to the record of one key. Rules with the same key share the record.
// Expressions read state.calls (the number of responses for this key, including this one),
// state.age (seconds since the first) and state.NAME. Evaluating When and applying Set are one
// atomic operation.
type State struct {
	Key    string   `json:"key"`              // a template
	Expire Duration `json:"expire,omitempty"` // after the last response; one hour if zero
	Start  Fields   `json:"start,omitempty"`  // templates for the values that are not yet set
	When   string   `json:"when,omitempty"`   // an expression; if false, the rule does not match
	Set    Fields   `json:"set,omitempty"`    // templates, in order
}

// Content is a body. At most one of JSON, XML, Text, File, Base64 and Encode is set.
type Content struct {
	JSON    JSON   `json:"json,omitempty"`
	XML     string `json:"xml,omitempty"`
	Text    string `json:"text,omitempty"`
	File    string `json:"file,omitempty"` // relative to the mock's directory
	Base64  string `json:"base64,omitempty"`
	Encode  string `json:"encode,omitempty"` // the XML form of any codec
	Charset string `json:"charset,omitempty"`
	// Template specifies whether the body and the headers are templates. By default all are, except
	// File and Base64.
	Template *bool `json:"template,omitempty"`
	// Handlebars selects WireMock's template language, for the name of File and for URLs too.
	Handlebars bool `json:"handlebars,omitempty"`
	Parameters JSON `json:"parameters,omitempty"` // the variable parameters of a Handlebars template
}

// A Response is a rule's response.
type Response struct {
	Status  int    `json:"status,omitempty"` // 200 if zero
	Reason  string `json:"reason,omitempty"`
	Headers Fields `json:"headers,omitempty"`
	Content
	Trailers       Fields   `json:"trailers,omitempty"`
	Delay          Delay    `json:"delay,omitzero"`
	Fault          Fault    `json:"fault,omitempty"`
	Forward        string   `json:"forward,omitempty"`        // the base URL of a real server; Status and Headers override its response
	StripPrefix    string   `json:"stripPrefix,omitempty"`    // removed from the forwarded path
	ForwardHeaders Fields   `json:"forwardHeaders,omitempty"` // set on the forwarded request; an empty value deletes
	Dribble        *Dribble `json:"dribble,omitempty"`
}

// A Dribble sends the body in equal chunks, spread over a duration.
type Dribble struct {
	Chunks   int      `json:"chunks"`
	Duration Duration `json:"duration"`
}

// A Fault is a simulated connection failure.
type Fault string

// The faults.
const (
	Reset   Fault = "reset"   // reset the connection without a response
	Close   Fault = "close"   // close the connection without a response
	Hang    Fault = "hang"    // never respond
	Cut     Fault = "cut"     // close the connection halfway through the body
	Garbage Fault = "garbage" // send invalid bytes and close the connection
)

// A Callback is a request that the mock sends after its response. It carries the X-Correlation-ID
// of the triggering request. On a socket, a callback without a URL is an additional message on the
// same connection.
type Callback struct {
	After   Delay  `json:"after,omitzero"`
	Method  string `json:"method,omitempty"` // POST if empty
	URL     string `json:"url,omitempty"`    // a template
	Headers Fields `json:"headers,omitempty"`
	Content
}

// A Delay is a uniformly distributed duration. It is written as 200ms or 100ms..2s.
type Delay struct{ Min, Max time.Duration }

// A Duration is written as 90s or 10m, or as never.
type Duration time.Duration

// Never is the longest Duration.
const Never Duration = 1<<63 - 1

// A Field is a name with a value.
type Field struct{ Name, Value string }

// Fields are written as an ordered mapping; a list represents a repeated name.
type Fields []Field

// JSON is JSON text, written in YAML as the value itself. A YAML string is the text of a document.
// In a response, a string that is a single {{ expression }} takes the type of the result.
type JSON string

// Pos is a position in a file. The zero Pos is unknown.
type Pos = yamlconf.Pos

// Label returns the rule's display name.
func (r *Rule) Label() string {
	if r.Name != "" {
		return r.Name
	}
	// A stub's ID is a UUID, which is not descriptive.
	path := r.Request.At["request/path"]
	if r.Request.URL != nil {
		path = *r.Request.URL
	}
	text := r.Request.Path + path.Matches
	if path.Equals != nil {
		text, _, _ = strings.Cut(*path.Equals, "?")
	}
	if text == "" || r.ID != "" && len(r.ID) != 36 {
		return r.ID
	}
	return strings.TrimSpace(r.Request.Method + " " + text)
}

// CountBodies returns the number of body fields that are set.
func (c *Content) CountBodies() (count int) {
	for _, body := range []string{string(c.JSON), c.XML, c.Text, c.File, c.Base64, c.Encode} {
		if body != "" {
			count++
		}
	}
	return count
}

// Validate returns an error if more than one body field is set.
func (c *Content) Validate() error {
	if c.CountBodies() > 1 {
		return errors.New("more than one body: expected only one of json, xml, text, file, base64 and encode")
	}
	return nil
}
