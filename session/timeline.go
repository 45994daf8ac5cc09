package session

import (
	"slices"
	"time"
)

// EventKind is the type of an [Event].
type EventKind uint8

// The event kinds, in the order in which they occur within an exchange.
const (
	RequestSent      EventKind = iota // the client started the request; a TCP stream has none
	ResponseHeaders                   // the status and headers were received
	ResponseComplete                  // the body was received; only for exchanges of kind HTTP
	MessageSent                       // one stream message, control frames included
)

// An Event is one entry of a [Timeline].
type Event struct {
	Kind     EventKind
	At       time.Time
	Exchange *Exchange
	Message  *Message // nil unless Kind is MessageSent
}

// From returns the sender.
func (e Event) From() Side {
	switch e.Kind {
	case RequestSent:
		return Client
	case MessageSent:
		return e.Message.From
	}
	return Server
}

// Timeline returns the events of exchanges in the order in which the peer could observe them.
//
// The order is deterministic. The events of one exchange keep their protocol order: a timestamp
// that contradicts it is moved forward. Events with equal timestamps are in the order of exchanges.
// A value in a response body is available to the client from ResponseComplete on, and a value in
// a response header from ResponseHeaders on.
func Timeline(exchanges []*Exchange) []Event {
	events := make([]Event, 0, 3*len(exchanges))
	for _, x := range exchanges {
		latest := x.Start
		appendEvent := func(kind EventKind, at time.Time, message *Message) {
			if at.After(latest) {
				latest = at
			}
			events = append(events, Event{kind, latest, x, message})
		}
		if x.Kind != TCP {
			appendEvent(RequestSent, x.Start, nil)
		}
		// A gRPC client may send messages before the response headers arrive.
		headersPending := x.Response != nil
		for i := range x.Messages {
			message := &x.Messages[i]
			if headersPending && (x.Kind != GRPC || message.From == Server || !message.At.Before(x.HeadersAt())) {
				appendEvent(ResponseHeaders, x.HeadersAt(), nil)
				headersPending = false
			}
			appendEvent(MessageSent, message.At, message)
		}
		if headersPending {
			appendEvent(ResponseHeaders, x.HeadersAt(), nil)
		}
		if x.Response != nil && !x.IsStream() {
			completed, _ := x.CompletedAt()
			appendEvent(ResponseComplete, completed, nil)
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
	return events
}

// IsStream reports whether the exchange carries messages instead of a response body.
func (e *Exchange) IsStream() bool { return e.Kind != HTTP && e.Kind != "" }

// HeadersAt returns when the response headers were received.
func (e *Exchange) HeadersAt() time.Time { return e.Start.Add(e.Timing.FirstByte) }

// endTimestampLag is how much later than the client the recorder may observe the end of a body.
const endTimestampLag = 5 * time.Millisecond

// CompletedAt returns the earliest time at which the client could use the response body or, for
// a stream or a failed exchange, when it ended. If the exchange was still open when the recording
// stopped, it returns HeadersAt and false.
//
// A body of unknown length is dated by its end, since a long poll may send its headers long
// before it. A body with a Content-Length existed when the headers were sent, and a browser
// parses HTML incrementally, so those are dated by their headers.
func (e *Exchange) CompletedAt() (at time.Time, ended bool) {
	timing := e.Timing
	switch {
	case timing.End == 0:
		importedWithoutTimings := timing.FirstByte == 0 && e.Response != nil && !e.IsStream()
		return e.HeadersAt(), importedWithoutTimings
	case e.IsStream() || e.Response == nil || e.Failure != nil || timing.FirstByte == 0:
		return e.End(), true
	case e.Response.Header.Get("Content-Length") != "" || e.Response.Header.MediaType() == "text/html":
		return e.HeadersAt(), true
	}
	return e.Start.Add(max(timing.FirstByte, timing.End-endTimestampLag)), true
}

// FindMainOrigin returns the origin of the first navigation, skipping origins that only redirect.
// Without a navigation it returns the origin with the most exchanges, and "" without exchanges.
func FindMainOrigin(exchanges []*Exchange, isNavigation func(*Exchange) bool) (origin string) {
	servedCount := map[string]int{}
	for _, x := range exchanges {
		if x.Response != nil && x.Response.Status/100 == 3 {
			continue
		}
		servedCount[x.Origin]++
		if servedCount[x.Origin] > servedCount[origin] {
			origin = x.Origin
		}
	}
	for _, x := range exchanges {
		if servedCount[x.Origin] > 0 && isNavigation(x) {
			return x.Origin
		}
	}
	if origin == "" && len(exchanges) > 0 {
		return exchanges[0].Origin
	}
	return origin
}
