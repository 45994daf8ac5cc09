package ui

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/mock"
)

const (
	tryRuleTimeout     = 15 * time.Second
	maxTryRuleBodySize = 256 << 10
)

// A tryRuleCall is a request, or a socket message, to send to a running mock.
type tryRuleCall struct {
	sessionRef
	Socket  string `json:"socket"`
	Method  string `json:"method"`
	Target  string `json:"target"`
	Headers string `json:"headers"`
	Body    string `json:"body"`
	Charset string `json:"charset"` // of the body on the wire
}

type tryRuleResult struct {
	Status    int        `json:"status"` // 0 for a socket message or a failure
	Headers   string     `json:"headers"`
	Body      string     `json:"body"`
	Failure   string     `json:"failure"` // why no complete response arrived
	Responder string     `json:"responder"`
	Miss      *mock.Miss `json:"miss,omitempty"`
}

func (s *Server) tryRequest(ctx context.Context, in tryRuleCall) (result tryRuleResult, err error) {
	run := s.findMockRun(in.Session)
	if run == nil {
		return result, errors.New("the mock is not running")
	}
	file, err := s.readRuleFile(in.Session)
	if err != nil {
		return result, err
	}
	socket, charsetName := file.Sockets[in.Socket], strings.TrimSpace(in.Charset)
	charset, err := htmlindex.Get(cmp.Or(charsetName, socket.Charset, "utf-8"))
	if err != nil {
		return result, fmt.Errorf("unknown charset %q", in.Charset)
	}
	body, err := charset.NewEncoder().Bytes([]byte(in.Body))
	if err != nil {
		return result, fmt.Errorf("the body cannot be encoded in %s: %w", charsetName, err)
	}
	var lastSeq int64
	if journal := run.Journal(0); len(journal) > 0 {
		lastSeq = journal[len(journal)-1].Seq
	}
	ctx, cancel := context.WithTimeout(ctx, tryRuleTimeout)
	defer cancel()
	if in.Socket != "" {
		body, err = exchangeSocketMessage(ctx, run.Sockets()[in.Socket], socket.Framing, socket.Greeting != "", body)
	} else {
		var responseCharset string
		body, responseCharset, err = result.sendRequest(ctx, run.URL(), in, body)
		if declared, err := htmlindex.Get(responseCharset); err == nil {
			charset = declared
		}
	}
	if err != nil {
		result.Failure = netio.RootCause(err).Error()
	}
	text, _ := charset.NewDecoder().Bytes(body) // invalid bytes are replaced
	result.Body = string(text)
	if entries := run.Journal(lastSeq); len(entries) > 0 {
		result.Responder, result.Miss = entries[0].By, entries[0].Miss
	}
	return result, nil
}

func (result *tryRuleResult) sendRequest(ctx context.Context, base string, in tryRuleCall, body []byte) (_ []byte, charset string, _ error) {
	headers, err := parseLines(in.Headers)
	if err != nil {
		return nil, "", err
	}
	request, err := http.NewRequestWithContext(ctx, strings.ToUpper(strings.TrimSpace(in.Method)), base+"/"+strings.TrimPrefix(in.Target, "/"), bytes.NewReader(body))
	if err != nil {
		return nil, "", err
	}
	for _, f := range headers {
		request.Header.Add(f.Name, f.Value)
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	var lines strings.Builder
	_ = response.Header.Write(&lines) // a Builder does not fail
	result.Status, result.Headers = response.StatusCode, lines.String()
	_, parameters, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	body, err = io.ReadAll(io.LimitReader(response.Body, maxTryRuleBodySize))
	return body, parameters["charset"], err
}

// exchangeSocketMessage sends one message and returns the payload of the reply.
func exchangeSocketMessage(ctx context.Context, address, framingName string, hasGreeting bool, payload []byte) ([]byte, error) {
	framing, err := wire.ParseFraming(framingName)
	if err != nil {
		return nil, err
	}
	frame, err := framing.AppendFrame(nil, payload, nil)
	if err != nil {
		return nil, err
	}
	conn, err := netio.DialTCP(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	messages := wire.NewMessageReader(conn, framing)
	if hasGreeting {
		if _, err := messages.Next(); err != nil {
			return nil, err
		}
	}
	if _, err := conn.Write(frame); err != nil {
		return nil, err
	}
	reply, err := messages.Next()
	if err != nil {
		return nil, err
	}
	return framing.Payload(reply), nil
}
