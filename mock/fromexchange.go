package mock

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	jsoncodec "github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/mock/internal/playback"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/session"
)

const (
	// maxPinnedLength is the length of the longest request value that a derived rule requires.
	maxPinnedLength = 200
	// minEchoLength is the length from which a value in a response cannot equal a request's by chance.
	minEchoLength = 8
)

// cookieScope matches the cookie attributes that tie it to the recorded server or time. An expiry
// in the last century deletes the cookie, and remains.
var cookieScope = regexp.MustCompile(`(?i);\s*(?:domain=[^;]*|secure\b|partitioned\b|samesite=none|expires=[^;]*[ -]2\d{3} [^;]*)`)

// A ruleDeriver converts one recorded exchange to a rule.
type ruleDeriver struct {
	ctx      *codecs.Context
	exchange *session.Exchange
	volatile map[*codecs.Node]string // the body's volatile leaves: a capture template, or "" to omit
	// replacements are pairs of recorded text and template, for the response.
	replacements []string
	// callID is the template for a JSON response's top-level id, if the request has the same id.
	callID string
}

// RuleFromExchange converts the exchange with an ID to a rule that matches and responds as the
// recording does. The rule ignores the request's volatile values and secrets, and echoes those
// that the response repeats. The recording's bodies must be loaded.
func RuleFromExchange(recording *session.Session, id int, binder *codecs.Binder) (rule.Rule, error) {
	index := slices.IndexFunc(recording.Exchanges, func(x *session.Exchange) bool { return x.ID == id })
	if index < 0 {
		return rule.Rule{}, fmt.Errorf("the recording has no exchange %d", id)
	}
	x := recording.Exchanges[index]
	switch {
	case x.Kind != session.HTTP || x.Response == nil:
		return rule.Rule{}, errors.New("only a request with a plain HTTP response can become a rule; a stream is mocked from its recording")
	case !x.Response.Body.Loaded():
		return rule.Rule{}, errors.New("the response is too large for a rule; it is mocked from its recording")
	}
	response, err := codecs.ResponseOf(x).Inflated()
	if err != nil {
		return rule.Rule{}, fmt.Errorf("response: %w", err)
	}
	d := &ruleDeriver{ctx: binder.NewContext(), exchange: x, volatile: map[*codecs.Node]string{}}
	defer d.ctx.Close()
	player := playback.New(recording, playback.Options{Binder: binder})
	r := rule.Rule{Name: x.Name, Request: d.deriveRequest(player, response)}
	for _, origin := range slices.Backward(slices.Sorted(slices.Values(player.Origins()))) { // longer prefixes first
		template := "{{ origin }}"
		if origin != x.Origin { // a proxy client still reaches the other origins through the mock
			template = fmt.Sprintf("{{ origin == '%s' ? '%s' : origin }}", x.Origin, origin)
		}
		if origin != "" {
			d.replacements = append(d.replacements, origin, template)
		}
	}
	r.Response.Status, r.Response.Content = response.Status, d.deriveContent(response)
	for _, f := range serve.RemoveFraming(response.Header).Without("Date", "Expires", "Age", "Alt-Svc", "ETag", "Last-Modified", "Strict-Transport-Security") {
		if f.Is("Set-Cookie") && !strings.HasPrefix(f.Value, "__") { // prefixed cookies require their attributes
			f.Value = cookieScope.ReplaceAllString(f.Value, "")
		}
		r.Response.Headers = append(r.Response.Headers, rule.Field{Name: f.Name, Value: d.convertToTemplate(f.Value)})
	}
	return r, nil
}

func (d *ruleDeriver) convertToTemplate(text string) string {
	return strings.NewReplacer(d.replacements...).Replace(lang.Quote(text))
}

func (d *ruleDeriver) deriveRequest(player *playback.Player, response *codecs.Entity) rule.Request {
	e := codecs.RequestOf(d.exchange)
	document, _ := d.ctx.Decode(e) // a body that does not decode is not matched
	path := d.exchange.Request.Path()
	segments := strings.Split(strings.NewReplacer("{", "%7B", "}", "%7D", "*", "%2A").Replace(path), "/")
	query := codecs.BuildView(e, nil).FindChild("query")
	responseText := fmt.Sprint(response.Header) + string(response.Body)
	for i, value := range player.ListVolatileValues(d.exchange, document) {
		name, template := "value"+strconv.Itoa(i+1), ""
		switch isCallback := strings.Contains(responseText, value.Text+"(") && len(value.Text) > 1; {
		case value.IsSecret && !strings.HasPrefix(value.Key, "query/") && !strings.HasPrefix(value.Key, "segment["):
		case value.Key == "body/id":
			if template, d.callID = "{{ id }}", "{{ id }}"; value.Node.Attr("type") == "number" {
				d.callID = "{{ number(id) }}"
			}
		case isCallback || len(value.Text) >= minEchoLength && strings.Contains(responseText, value.Text):
			template = "{{ " + name + " }}"
			d.replacements = append(d.replacements, value.Text, template)
		}
		var position int
		if _, err := fmt.Sscanf(value.Key, "segment[%d]", &position); err == nil {
			if segments[position] = "*"; template != "" {
				segments[position] = "{" + name + "}"
			}
		} else if value.Node == nil {
			continue
		} else if d.volatile[value.Node] = template; strings.HasPrefix(value.Key, "query/") {
			d.volatile[query.FindChild(value.Node.Name)] = template
		}
	}
	r := rule.Request{Method: e.Method, Path: strings.Join(segments, "/"), Query: d.deriveFields(query), Charset: e.FormCharset}
	if strings.Contains(path, "://") {
		r.Path, r.At = "", map[string]rule.Match{"request/path": rule.Equal(path)}
	}
	if action := e.Header.Get("SOAPAction"); action != "" {
		r.Headers = map[string]rule.Match{"SOAPAction": rule.Equal(action)}
	}
	if document != nil {
		d.deriveBody(&r, document)
	}
	return r
}

func (d *ruleDeriver) deriveBody(r *rule.Request, document *codecs.Document) {
	root := d.removeVolatile(document.Root)
	switch {
	case root == nil || len(root.Children) == 0:
	case document.Codec == "form" || document.Codec == "multipart":
		r.Form = d.deriveFields(document.Root)
	case document.Codec == "json" || document.Codec == "xml":
		text, err := d.ctx.Encode(&codecs.Entity{}, root.Clone().Set("charset", ""))
		if err == nil && document.Codec == "json" {
			r.JSON = rule.JSON(text)
		} else if err == nil {
			r.XML = string(text)
		}
	default:
		r.Decoded = string(codecs.AppendXML(nil, root))
	}
}

func (d *ruleDeriver) deriveFields(parent *codecs.Node) (fields map[string]rule.Match) {
	for _, child := range parent.Children {
		if n := d.removeVolatile(child); n != nil && len(n.Children) == 0 && n.Text != "" {
			if fields == nil {
				fields = map[string]rule.Match{}
			}
			fields[n.Name] = rule.Match{Is: n.Text}
		}
	}
	return fields
}

// removeVolatile returns a copy of a tree in which each volatile leaf is omitted or captured, or
// nil if nothing remains.
func (d *ruleDeriver) removeVolatile(n *codecs.Node) *codecs.Node {
	template, isVolatile := d.volatile[n]
	if template != "" {
		return codecs.Leaf(n.Name, template)
	}
	if isVolatile || strings.Contains(n.Text, "{{") || len(n.Text) > maxPinnedLength || !utf8.ValidString(n.Text) {
		return nil
	}
	kept := *n
	kept.Children = nil
	for _, child := range n.Children {
		if child = d.removeVolatile(child); child != nil {
			kept.Children = append(kept.Children, child)
		}
	}
	if len(n.Children) > 0 && kept.Children == nil {
		return nil
	}
	return &kept
}

func (d *ruleDeriver) deriveContent(e *codecs.Entity) (c rule.Content) {
	if len(e.Body) == 0 {
		return c
	}
	document, err := d.ctx.Decode(e)
	text, isText := string(e.Body), utf8.Valid(e.Body) && !slices.Contains(e.Body, 0)
	if err == nil {
		if _, isText = d.ctx.Binder().Decoder(document.Codec).(codecs.Textual); isText {
			text, c.Charset = string(document.Source), document.Root.Attr("charset")
		}
	}
	switch {
	case isText && !utf8.ValidString(text), !isText && (err != nil || document.Codec == "binary"):
		c.Base64, c.Charset = base64.StdEncoding.EncodeToString(e.Body), ""
	case !isText:
		c.Encode = d.convertToTemplate(string(codecs.AppendXML(nil, document.Root)))
	case err == nil && document.Codec == "json" && json.Valid(document.Source) && !strings.Contains(text, "{{"):
		if id := document.Root.FindChild("id"); id != nil && d.callID != "" {
			*id = *codecs.Leaf("id", "\x00")
			text = string(jsoncodec.Append(nil, document.Root))
		}
		c.JSON = rule.JSON(strings.Replace(d.convertToTemplate(text), `"\u0000"`, `"`+d.callID+`"`, min(1, len(d.callID))))
	case err == nil && document.Codec == "xml":
		c.XML = d.convertToTemplate(text)
	default:
		c.Text = d.convertToTemplate(text)
	}
	return c
}
