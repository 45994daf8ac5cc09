package validation

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/session"
)

var binder = builtin.Binder()

func getContentType(body string) string {
	switch {
	case strings.HasPrefix(body, "<?xml"):
		return "text/xml"
	case strings.HasPrefix(body, "<"):
		return "text/html"
	case strings.HasPrefix(body, "{"), strings.HasPrefix(body, "["):
		return "application/json"
	}
	return "text/plain"
}

// parseExchange reads "METHOD TARGET [BODY] => STATUS [BODY or LOCATION]". Each " | Name: value"
// at the end is a response header.
func parseExchange(text string) (request, response *codecs.Entity) {
	requestText, responseText, _ := strings.Cut(text, " => ")
	parts := append(strings.SplitN(requestText, " ", 3), "")
	request = &codecs.Entity{Kind: session.HTTP, From: session.Client, Origin: "https://shop.test", Method: parts[0], Target: parts[1], Body: []byte(parts[2])}
	request.Header = session.Header{{Name: "Content-Type", Value: getContentType(parts[2])}}
	response = &codecs.Entity{Kind: session.HTTP, From: session.Server, Origin: request.Origin, Method: request.Method, Target: request.Target}
	response.Status, _ = strconv.Atoi(responseText[:3])
	fields := strings.Split(responseText[3:], " | ")
	for _, field := range fields[1:] {
		name, value, _ := strings.Cut(field, ": ")
		response.Header = append(response.Header, session.Field{Name: name, Value: value})
	}
	if body := strings.TrimSpace(fields[0]); isRedirect(response.Status) {
		response.Header = response.Header.With("Location", body)
	} else {
		response.Body = []byte(body)
		response.Header = append(response.Header, session.Field{Name: "Content-Type", Value: getContentType(body)}, session.Field{Name: "Content-Length", Value: strconv.Itoa(len(body))})
	}
	return request, response
}

// A flow is a compiled recording.
type flow struct {
	ctx       *codecs.Context
	recording *Recording
	checks    []*Check
}

func compileFlow(exchanges []string, getOptions func(stepIndex int) Options) *flow {
	f := &flow{ctx: binder.NewContext()}
	var steps []Step
	for i, text := range exchanges {
		request, response := parseExchange(text)
		path, _, _ := strings.Cut(request.Target, "?")
		steps = append(steps, Step{
			Operation: request.Method + " " + path, GetLabel: func() string { return fmt.Sprint("step ", i+1) },
			Sent: request, Received: response, IsURLEdited: true, IsBodyEdited: true,
		})
	}
	f.recording = NewRecording(f.ctx, steps)
	for i := range steps {
		var options Options
		if getOptions != nil {
			options = getOptions(i)
		}
		f.checks = append(f.checks, f.recording.Compile(i, nil, options))
	}
	return f
}

// send passes the request of a live exchange to state, and returns its response.
func (f *flow) send(stepIndex int, exchange string, state *State) *codecs.Entity {
	request, response := parseExchange(exchange)
	f.recording.GetSender(stepIndex).Observe(f.ctx, state, []byte(request.Target), request.Body)
	return response
}

// replay returns the first mismatch of the live exchanges.
func (f *flow) replay(exchanges []string, state *State) *Mismatch {
	for i, exchange := range exchanges {
		if mismatch := f.checks[i].Validate(f.ctx, f.send(i, exchange, state), state); mismatch != nil {
			return mismatch
		}
	}
	return nil
}

// replaceAll applies pairs of old and new text to each exchange.
func replaceAll(exchanges []string, pairs ...string) []string {
	replaced := make([]string, len(exchanges))
	for i, exchange := range exchanges {
		replaced[i] = strings.NewReplacer(pairs...).Replace(exchange)
	}
	return replaced
}

// expectMismatch fails unless the mismatch contains expected, or is nil if expected is empty.
func expectMismatch(t *testing.T, label string, mismatch *Mismatch, expected string) {
	t.Helper()
	if mismatch == nil {
		if expected != "" {
			t.Errorf("%s: passed, expected %q", label, expected)
		}
	} else if actual := mismatch.Error() + " at " + mismatch.Path + "; " + mismatch.Reason + "; " + mismatch.AcceptLine; expected == "" || !strings.Contains(actual, expected) {
		t.Errorf("%s: got %s, expected %q", label, actual, expected)
	}
}
