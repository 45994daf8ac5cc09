package sessiontext

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/session"
)

// A parser has the targets of the lines that follow, each nil until a line sets it.
type parser struct {
	session         *session.Session
	exchange        *session.Exchange
	header, trailer *session.Header
	action          *session.Action
	body            *session.Body
	jsonStyle       string // of body
	isComplete      bool

	rest string // of the current line
	err  error  // the first in the current line
}

// Parse reads the text form of a session. An error starts with the line number.
func Parse(text string) (*session.Session, error) {
	p := &parser{session: &session.Session{Info: session.Info{Finished: true}}}
	lineNumber := 0
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		lineNumber++
		line = strings.TrimRight(line, "\r\n")
		if lineNumber == 1 && line != Signature+version {
			return nil, fmt.Errorf("line 1: expected %q, found %.40q; a later version needs a newer Reprise", Signature+version, line)
		} else if lineNumber > 1 && line != "" {
			p.parseLine(line)
		}
		if p.err != nil {
			return nil, fmt.Errorf("line %d: %w", lineNumber, p.err)
		}
	}
	if !p.isComplete {
		return nil, fmt.Errorf(`line %d: expected "end"; the file is truncated`, lineNumber)
	}
	p.session.Count = len(p.session.Exchanges)
	return p.session, nil
}

func (p *parser) setError(err error) {
	if p.err == nil {
		p.err = err
	}
}

// requireContext reports whether the line may follow the previous lines, and sets an error if not.
func (p *parser) requireContext(isPresent bool, keyword string) bool {
	if !isPresent {
		p.setError(fmt.Errorf("this line is only valid after %s", keyword))
	}
	return isPresent
}

func (p *parser) parseLine(line string) {
	p.rest = line
	switch line[0] {
	case commentMarker:
	case lineMarker, fragmentMarker, quotedMarker, base64Marker:
		if p.requireContext(p.body != nil, "body") {
			p.parseBodyLine(line)
		}
	case ' ':
		p.parseField(p.header)
	default:
		if strings.HasPrefix(line, "<<<<<<<") {
			p.setError(errors.New("found a merge conflict marker; resolve the conflict, or export the session again"))
		}
		keyword := p.readWord()
		if keyword != "body" {
			p.finishBody()
		}
		p.parseStatement(keyword)
	}
}

func (p *parser) parseStatement(keyword string) {
	s := p.session
	switch keyword {
	case "session":
		s.ID, s.Started, s.Ended = p.readWord(), p.readTime(), p.readTime()
	case "mark":
		s.Marks = append(s.Marks, session.Mark{At: s.Started.Add(p.readDuration()), Kind: session.MarkKind(p.readWord()), Text: p.readRest()})
	case "exchange":
		p.exchange = &session.Exchange{Kind: session.Kind(p.readChoice("http", "sse", "grpc", "websocket", "tcp")), Origin: p.readWord(), Name: p.readRest()}
		p.checkLastExchange()
		s.Exchanges, p.header, p.trailer = append(s.Exchanges, p.exchange), nil, nil
	case "note":
		notes := &s.Notes
		if p.exchange != nil {
			notes = &p.exchange.Notes
		}
		*notes = append(*notes, p.readRest())
	case "at", "framing", "form-charset", "failure", "request", "response", "message":
		if p.requireContext(p.exchange != nil, "exchange") {
			p.parseExchangeStatement(keyword, p.exchange)
		}
	case "trailer":
		p.parseField(p.trailer)
	case "body":
		p.parseBodyOptions()
	case "action":
		p.action = new(session.Action)
		p.setError(json.Unmarshal([]byte(p.rest), p.action))
		s.Actions = append(s.Actions, p.action)
	case "attachment":
		if index := p.readInteger(); p.requireContext(p.action != nil && index < len(p.action.ListBodies()), "an action with that attachment") {
			p.body = p.action.ListBodies()[index]
		}
	case "end":
		p.checkLastExchange()
		p.isComplete = true
	default:
		p.setError(fmt.Errorf("unknown keyword %.40q", keyword))
	}
}

func (p *parser) checkLastExchange() {
	exchanges := p.session.Exchanges
	if last := len(exchanges) - 1; last >= 0 {
		x := exchanges[last]
		if x.ID == 0 || last > 0 && x.ID <= exchanges[last-1].ID || x.Kind != session.TCP && x.Request.Method == "" {
			p.setError(errors.New(`the previous exchange needs a "request" line, and an "at" line with a greater id than the one before it`))
		}
	}
}

func (p *parser) parseExchangeStatement(keyword string, x *session.Exchange) {
	switch keyword {
	case "at":
		x.ID, x.Conn, x.Start = p.readInteger(), p.readInteger(), p.session.Started.Add(p.readDuration())
		x.Timing = session.Timing{Sent: p.readDuration(), FirstByte: p.readDuration(), End: p.readDuration()}
	case "framing":
		x.Framing = p.readRest()
	case "form-charset":
		x.Request.FormCharset = p.readRest()
	case "failure":
		x.Failure = &session.Failure{By: session.Side(p.readChoice("client", "server")), Cause: p.readRest()}
	case "request":
		x.Request.Method, x.Request.Target, x.Request.Proto = p.readWord(), p.readWord(), p.readRest()
		p.header, p.body, p.trailer = &x.Request.Header, &x.Request.Body, &x.Request.Trailer
	case "response":
		x.Response = &session.Response{Proto: p.readWord(), Status: p.readInteger(), Reason: p.readRest()}
		p.header, p.body, p.trailer = &x.Response.Header, &x.Response.Body, &x.Response.Trailer
	case "message":
		x.Messages = append(x.Messages, session.Message{
			Seq: len(x.Messages) + 1, At: x.Start.Add(p.readDuration()), From: session.Side(p.readChoice("client", "server")),
			Type: session.MessageType(p.readChoice("text", "binary", "ping", "pong", "close")), Name: p.readRest(),
		})
		p.header, p.body, p.trailer = nil, &x.Messages[len(x.Messages)-1].Body, nil
	}
}

func (p *parser) parseField(header *session.Header) {
	name, hasColon := strings.CutSuffix(p.readWord(), ":")
	if !hasColon {
		p.setError(fmt.Errorf(`invalid header %.40q: expected "Name: value"`, name))
	}
	if p.requireContext(header != nil, "request or response") {
		*header = append(*header, session.Field{Name: name, Value: p.readRest()})
	}
}

func (p *parser) parseBodyOptions() {
	for p.requireContext(p.body != nil, "request, response, message or attachment") && p.rest != "" && p.err == nil {
		switch name, value, _ := strings.Cut(p.readWord(), "="); name {
		case "codec":
			p.body.Codec = value
		case "json":
			p.jsonStyle = value
		case "truncated":
			p.body.Truncated = true
		default:
			p.setError(fmt.Errorf("unknown body option %.40q: expected codec=, json= or truncated", name))
		}
	}
}

func (p *parser) parseBodyLine(line string) {
	var err error
	switch line[0] {
	case lineMarker:
		p.body.Data = append(append(p.body.Data, line[1:]...), '\n')
	case fragmentMarker:
		p.body.Data = append(p.body.Data, line[1:]...)
	case quotedMarker:
		p.body.Data = append(p.body.Data, p.readRest()...)
	case base64Marker:
		p.body.Data, err = base64.StdEncoding.AppendDecode(p.body.Data, []byte(line[1:]))
	}
	p.setError(err)
}

// finishBody restores the layout of a JSON body. It corrects Content-Length after a manual edit.
func (p *parser) finishBody() {
	body := p.body
	if body == nil {
		return
	}
	if p.jsonStyle != "" {
		if body.Data = applyJSONStyle(p.jsonStyle, body.Data); body.Data == nil {
			p.setError(fmt.Errorf("the previous body is not valid JSON, or its style %q is unknown", p.jsonStyle))
		}
	}
	body.Size = int64(len(body.Data))
	if length := strconv.Itoa(len(body.Data)); p.header != nil && body.Size > 0 && !body.Truncated && p.action == nil {
		if declared, ok := p.header.Lookup("Content-Length"); ok && declared != length {
			*p.header = p.header.With("Content-Length", length)
		}
	}
	p.body, p.jsonStyle = nil, ""
}

// readWord consumes a quoted string, or the text up to the next space.
func (p *parser) readWord() (word string) {
	text := strings.TrimLeft(p.rest, " ")
	if !strings.HasPrefix(text, `"`) {
		word, p.rest, _ = strings.Cut(text, " ")
		return word
	}
	quoted, err := strconv.QuotedPrefix(text)
	if err != nil {
		p.setError(fmt.Errorf("invalid quoted string %.40s", text))
	}
	word, _ = strconv.Unquote(quoted) // QuotedPrefix has validated it
	p.rest = strings.TrimPrefix(text[len(quoted):], " ")
	return word
}

// readRest consumes the last value of the line, which may contain spaces.
func (p *parser) readRest() string {
	if strings.HasPrefix(p.rest, `"`) {
		return p.readWord()
	}
	return p.rest
}

func (p *parser) readChoice(choices ...string) string {
	word := p.readWord()
	if !slices.Contains(choices, word) {
		p.setError(fmt.Errorf("invalid value %.40q: expected one of %s", word, strings.Join(choices, ", ")))
	}
	return word
}

func (p *parser) readInteger() int {
	word := p.readWord()
	number, err := strconv.Atoi(word)
	if err != nil || number < 0 {
		p.setError(fmt.Errorf("invalid number %.40q", word))
	}
	return max(number, 0)
}

func (p *parser) readDuration() time.Duration {
	duration, err := time.ParseDuration(p.readWord())
	p.setError(err)
	return duration
}

func (p *parser) readTime() time.Time {
	parsed, err := time.Parse(time.RFC3339Nano, p.readWord())
	p.setError(err)
	return parsed.Local()
}
