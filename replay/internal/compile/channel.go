package compile

import (
	"slices"
	"time"

	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// longPollTimeout is the minimum timeout of a request in a long-poll series.
const longPollTimeout = 10 * time.Minute

// A Channel delivers server messages: a stream, or a series of long polls.
type Channel struct {
	Index        int
	Opener       *Step
	IsPolled     bool
	IsPersistent bool // it is opened at login and remains open between iterations
	Framing      wire.Framing
	Heartbeats   []*Heartbeat
}

// A Heartbeat is a server keep-alive with the client's response. The response is not part of a
// block: it is sent whenever a message with the key arrives.
type Heartbeat struct {
	Key      string
	Sample   *Expectation
	Response *Step
}

func (c *compiler) addChannel(opener *Step) *Channel {
	channel := &Channel{Index: len(c.Channels), Opener: opener}
	c.Channels = append(c.Channels, channel)
	return channel
}

// planStreams applies the stream model of the recording to the steps.
func (c *compiler) planStreams() {
	model := c.analyzeStreams()
	c.addPollChannels(model)
	if len(c.Channels) == 0 {
		return
	}
	expectations := c.collectExpectations(model)
	c.addHeartbeats(model, expectations)
	c.linkExpectations(model, expectations)
	numberReplies(model, expectations)
	c.selectExpectations(expectations)
	c.sequence = slices.DeleteFunc(c.sequence, func(step *Step) bool { return step.Kind == Receive && len(step.Expectations) == 0 })
}

func (c *compiler) analyzeStreams() *streams.Model {
	type eventKey struct {
		exchange *session.Exchange
		message  *session.Message
	}
	var exchanges []*session.Exchange
	stepByEvent := map[eventKey]*Step{}
	for _, step := range c.sequence {
		key := eventKey{step.Recorded, step.Source.RecordedMessage}
		if step.StartedAt.IsZero() || stepByEvent[key] != nil {
			continue
		}
		stepByEvent[key] = step
		if step.Kind == Request {
			exchanges = append(exchanges, step.Recorded)
		}
	}
	return streams.Analyze(exchanges, c.Options.Binder, streams.Hints{
		Decoded: c.decodedMessages,
		IsPinned: func(x *session.Exchange, message *session.Message) bool {
			step := stepByEvent[eventKey{x, message}]
			return step != nil && (step.Await != nil || step.Control != Control{} || len(step.Rules) > 0 && (step.Kind == Send || step.isUnsafeRequest()))
		},
		IsValueSource: func(x *session.Exchange, message *session.Message) bool {
			step := stepByEvent[eventKey{x, message}]
			return step != nil && message != nil && len(step.Extractions) > 0
		},
	})
}

// getAction returns the recorded action that step sends, or nil.
func getAction(model *streams.Model, step *Step) *streams.Action {
	if !step.IsOutgoing() {
		return nil
	}
	return model.GetAction(step.Recorded, step.Source.RecordedMessage)
}

// addPollChannels makes each long-poll series a channel. Its messages are then expected one by
// one, however the live server batches them.
func (c *compiler) addPollChannels(model *streams.Model) {
	lastPolls := map[*streams.Channel]*Step{}
	for _, step := range c.sequence {
		action := getAction(model, step)
		if action == nil || !action.IsPoll() {
			continue
		}
		if previous := lastPolls[action.Channel]; previous != nil {
			step.Channel, step.PreviousPoll, previous.HasNextPoll = previous.Channel, previous, true
		} else {
			step.Channel = c.addChannel(step)
			step.Channel.IsPolled = true
		}
		step.HasNextPoll, step.IsBackground, step.NeedsBody, step.Check = step.IgnoresFailure, true, true, nil
		step.Timeout = max(step.Timeout, longPollTimeout)
		lastPolls[action.Channel] = step
	}
}

// addHeartbeats moves the responses to heartbeats from the step sequence to their channels.
func (c *compiler) addHeartbeats(model *streams.Model, expectations []*Expectation) {
	samples, responses := map[*streams.ServerMessage]*Expectation{}, map[*streams.Action]*Step{}
	for _, e := range expectations {
		samples[e.ServerMessage] = e
	}
	c.sequence = slices.DeleteFunc(c.sequence, func(step *Step) bool {
		action := getAction(model, step)
		if action == nil || !action.IsHeartbeat {
			return false
		}
		responses[action] = step
		return true
	})
	for _, channel := range model.Channels {
		for _, heartbeat := range channel.Heartbeats {
			sample, response := samples[heartbeat.Sample], responses[heartbeat.Response]
			if sample == nil || response == nil {
				continue // the scenario omits it
			}
			response.IgnoresFailure, response.IsBackground = true, response.Kind == Request
			sample.Channel.Heartbeats = append(sample.Channel.Heartbeats, &Heartbeat{heartbeat.Key, sample, response})
		}
	}
}
