// Package streams infers, from a recording alone, the role of each server message (reply, push or
// heartbeat) and which requests are long polls. The inference uses timing and message structure,
// never the meaning of a name. It does no I/O. The replay and the mock share it.
package streams

import (
	"slices"
	"sync"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

const (
	// MinLongPollDuration is how long a server must delay a response for it to count as held.
	MinLongPollDuration = 200 * time.Millisecond
	// MaxAutomatedDelay is the longest delay that is attributed to a program instead of a person.
	MaxAutomatedDelay = 500 * time.Millisecond
	// maxReplyDelay is the longest delay of a reply that echoes no value of its request.
	maxReplyDelay = 2 * time.Second
	// maxDecodedRequestSize limits the request bodies that are searched for echoed values.
	maxDecodedRequestSize = 64 << 10
)

// Never is the completion time of an exchange that was open when the recording stopped.
var Never = time.Unix(1<<40, 0)

// GetCompletionTime returns [session.Exchange.CompletedAt], or [Never].
func GetCompletionTime(x *session.Exchange) time.Time {
	if at, ended := x.CompletedAt(); ended {
		return at
	}
	return Never
}

// A Model is the result of [Analyze]. It is immutable.
type Model struct {
	Actions  []*Action  // in timeline order; static resources are excluded
	Channels []*Channel // streams in timeline order, then long-poll series

	actionByEvent   map[eventKey]*Action
	messagesByEvent map[eventKey][]*ServerMessage

	findPeriodic sync.Once
	periodic     map[*Action]bool // see IsPeriodic
}

// An eventKey identifies a message or, with a nil message, a request or its response.
type eventKey struct {
	exchange *session.Exchange
	message  *session.Message
}

// An Action is a request or a data message that the client sent.
type Action struct {
	Exchange    *session.Exchange
	Message     *session.Message // nil for a request and for the connect of a TCP stream
	At          time.Time
	CompletedAt time.Time      // of the response; equal to At for a message
	Entity      *codecs.Entity // decoded if possible; nil for a safe or a large request
	Channel     *Channel       // nil for a request that is neither a long poll nor opens a stream
	// IsHeartbeat is set if the action responds to a server heartbeat.
	IsHeartbeat bool
}

// IsPoll reports whether the action is a long poll.
func (a *Action) IsPoll() bool { return a.Channel != nil && a.Channel.IsPolled }

// isUnsafeRequest reports whether the action is an HTTP request that may change server state.
func (a *Action) isUnsafeRequest() bool {
	x := a.Exchange
	return a.Message == nil && !a.IsPoll() && x.Kind != session.GRPC && x.Kind != session.TCP && !session.IsSafe(x.Request.Method)
}

// isAddressedTo reports whether replies to the action may arrive on channel.
func (a *Action) isAddressedTo(channel *Channel) bool {
	opener := channel.Opener.Exchange
	if a.Channel == channel {
		return !channel.IsPolled && (a.Message != nil || opener.Kind != session.GRPC)
	}
	return a.isUnsafeRequest() && channel.isReceiveOnly() && a.Exchange.Origin == opener.Origin &&
		(a.Exchange.Request.Path() == opener.Request.Path() || shareQueryToken(opener, a.Exchange))
}

// A Channel delivers server messages: one stream, or one series of long polls.
type Channel struct {
	Opener     *Action // the request that opens the stream, or the first poll
	IsPolled   bool
	Polls      []*Action
	Messages   []*ServerMessage // in timeline order
	Heartbeats []*Heartbeat

	// requests are the actions that are addressed to the channel, in timeline order.
	requests []*Action
	// schemas contains the schemas of the messages that have a Class, and for each the labels that occur.
	schemas map[string]map[string]bool
}

// isReceiveOnly reports whether the client must send through separate requests.
func (c *Channel) isReceiveOnly() bool { return c.IsPolled || c.Opener.Exchange.Kind == session.SSE }

// repliesToEveryRequest reports whether the protocol is request-reply, so that delay is no evidence of a push.
func (c *Channel) repliesToEveryRequest() bool {
	kind := c.Opener.Exchange.Kind
	return kind == session.GRPC || kind == session.TCP || kind == session.SSE && c.Opener.isUnsafeRequest()
}

// Role is the function of a server message.
type Role uint8

// The roles.
const (
	// Push is unsolicited or transient: another run may omit, repeat or reorder it.
	Push Role = iota
	// Reply is the result of the action in ReplyTo.
	Reply
	// KeepAlive has no content, or is a heartbeat to which the client responds.
	KeepAlive
)

// A ServerMessage is one logical message of the server.
type ServerMessage struct {
	Item
	Exchange *session.Exchange
	Message  *session.Message // nil if it arrived in the response to a long poll
	Channel  *Channel
	At       time.Time
	Class    *Class // nil for a heartbeat
	Role     Role

	// ReplyTo is the action that caused a Reply, or whose value a Push echoes. Otherwise it is nil.
	ReplyTo *Action
	Echo    *Echo // nil unless the message repeats a value of ReplyTo
	// Alternatives are the pushes that may be the actual reply, if the recording does not single this one out.
	Alternatives []*ServerMessage
	// IsFinal is set on the last message of a stream that the server ended as its response to a request.
	IsFinal bool

	labels string
}

// Hints contain what only the caller can supply. Every field is optional.
type Hints struct {
	// Decoded contains messages that are already decoded.
	Decoded map[*session.Message]*codecs.Entity
	// IsPinned reports whether an action must remain as recorded, so that it is neither a long poll
	// nor a heartbeat response.
	IsPinned func(*session.Exchange, *session.Message) bool
	// IsValueSource reports whether the client uses a value of a server message or poll response.
	IsValueSource func(*session.Exchange, *session.Message) bool
}

// An analyzer contains the state of one Analyze call.
type analyzer struct {
	*Model
	Hints
	binder   *codecs.Binder
	codecs   *codecs.Context
	messages []*ServerMessage // of all channels, in timeline order
}

// Analyze infers the stream model of exchanges, whose bodies must be loaded.
func Analyze(exchanges []*session.Exchange, binder *codecs.Binder, hints Hints) *Model {
	model := &Model{actionByEvent: map[eventKey]*Action{}, messagesByEvent: map[eventKey][]*ServerMessage{}}
	a := &analyzer{Model: model, Hints: hints, binder: binder, codecs: binder.NewContext()}
	defer a.codecs.Close()
	timeline := session.Timeline(exchanges)
	a.collectActions(exchanges, timeline)
	a.findLongPolls()
	if len(a.Channels) == 0 {
		return model
	}
	a.collectMessages(timeline)
	for _, channel := range a.Channels {
		a.findHeartbeats(channel)
		a.classifyMessages(channel)
	}
	a.findEchoes()
	for _, channel := range a.Channels {
		a.findReplies(channel)
		markFinalMessage(channel)
	}
	return model
}

// GetAction returns the action of a client message or, if message is nil, of the request. It
// returns nil for a static resource, a control frame and anything that was not analyzed.
func (m *Model) GetAction(x *session.Exchange, message *session.Message) *Action {
	return m.actionByEvent[eventKey{x, message}]
}

// GetMessages returns the logical messages in a server message or, if message is nil, in the
// response to a long poll.
func (m *Model) GetMessages(x *session.Exchange, message *session.Message) []*ServerMessage {
	return m.messagesByEvent[eventKey{x, message}]
}

func (a *analyzer) collectActions(exchanges []*session.Exchange, timeline []session.Event) {
	add := func(action *Action) {
		a.Actions = append(a.Actions, action)
		a.actionByEvent[eventKey{action.Exchange, action.Message}] = action
	}
	for _, x := range exchanges {
		if !x.IsStream() && namer.Classify(x) == namer.Static {
			continue
		}
		action := &Action{Exchange: x, At: x.Start, CompletedAt: GetCompletionTime(x)}
		if x.IsStream() {
			action.Channel = &Channel{Opener: action}
			a.Channels = append(a.Channels, action.Channel)
		}
		add(action)
	}
	for _, event := range timeline {
		if event.Kind == session.MessageSent && event.From() == session.Client && event.Message.IsData() {
			if opener := a.GetAction(event.Exchange, nil); opener != nil && opener.Channel != nil {
				add(&Action{Exchange: event.Exchange, Message: event.Message, At: event.At, CompletedAt: event.At, Channel: opener.Channel})
			}
		}
	}
	slices.SortStableFunc(a.Actions, func(x, y *Action) int { return x.At.Compare(y.At) })
}

// collectMessages decodes in timeline order, as stateful codecs require.
func (a *analyzer) collectMessages(timeline []session.Event) {
	for _, event := range timeline {
		x := event.Exchange
		request := a.GetAction(x, nil)
		switch {
		case request == nil:
		case event.Kind == session.RequestSent:
			if request.isUnsafeRequest() && x.Request.Body.Size <= maxDecodedRequestSize {
				request.Entity = a.decodeEntity(codecs.RequestOf(x))
			}
		case request.Channel == nil:
		case event.Kind == session.ResponseComplete:
			if x.Failure == nil && !IsPollTimeout(x.Response.Status) {
				a.addMessages(request.Channel, event, a.decodeEntity(codecs.ResponseOf(x)))
			}
		case event.Kind == session.MessageSent && event.Message.IsData():
			entity := a.Decoded[event.Message]
			if entity == nil {
				entity = a.decodeEntity(codecs.MessageOf(x, event.Message))
			}
			if event.From() == session.Client {
				a.GetAction(x, event.Message).Entity = entity
			} else {
				a.addMessages(request.Channel, event, entity)
			}
		}
	}
	receiveOnly := slices.DeleteFunc(slices.Clone(a.Channels), func(c *Channel) bool { return !c.isReceiveOnly() })
	for _, action := range a.Actions {
		if channel := action.Channel; channel != nil && action.isAddressedTo(channel) {
			channel.requests = append(channel.requests, action)
		} else if action.isUnsafeRequest() {
			for _, channel := range receiveOnly {
				if action.At.After(channel.Opener.At.Add(-maxReplyDelay)) && action.isAddressedTo(channel) {
					channel.requests = append(channel.requests, action)
				}
			}
		}
	}
}

// decodeEntity leaves Decoded nil for a body that no codec reads.
func (a *analyzer) decodeEntity(entity *codecs.Entity) *codecs.Entity {
	if inflated, err := entity.Inflated(); err == nil {
		entity = inflated
	}
	entity.Decoded, _ = a.codecs.Decode(entity)
	return entity
}

func (a *analyzer) addMessages(channel *Channel, event session.Event, container *codecs.Entity) {
	key := eventKey{event.Exchange, event.Message}
	for _, item := range AppendItems(nil, a.binder, container, channel.IsPolled) {
		message := &ServerMessage{Item: item, Exchange: event.Exchange, Message: event.Message, Channel: channel, At: event.At}
		if IsEmpty(item.Entity) {
			message.Role = KeepAlive
		}
		a.messages = append(a.messages, message)
		channel.Messages = append(channel.Messages, message)
		a.messagesByEvent[key] = append(a.messagesByEvent[key], message)
	}
}

func (a *analyzer) isPinned(action *Action) bool {
	return a.IsPinned != nil && a.IsPinned(action.Exchange, action.Message)
}

// searchActions returns the index of the first action at or after t.
func searchActions(actions []*Action, t time.Time) int {
	index, _ := slices.BinarySearchFunc(actions, t, func(a *Action, t time.Time) int { return a.At.Compare(t) })
	return index
}
