package playback

import (
	"cmp"
	"slices"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

// A recordedStream is the messages of a stream, with the trigger of each server message.
type recordedStream struct {
	exchange       *recordedExchange
	clientMessages []*clientMessage // in order
	serverMessages []*serverMessage // in order
	unsolicited    []*serverMessage // those that no client message triggers
}

// A clientMessage is a data message from the client, or its half-close.
type clientMessage struct {
	*session.Message
	requestFingerprint
	extractors  []extractor
	replies     []*serverMessage
	isHeartbeat bool // it does not indicate the client's progress
}

// A serverMessage is a message from the server. The last may be of type Close.
type serverMessage struct {
	*session.Message
	response  *recordedResponse
	echoedSeq int // of the latest client message whose value it repeats

	cause       sendCondition  // on another exchange
	predecessor *clientMessage // the latest client message, if that is not its trigger
	pause       time.Duration  // since the preceding event
}

func newRecordedStream(k *recordedExchange) *recordedStream {
	t := &recordedStream{exchange: k}
	ended := false
	for i := range k.Messages {
		switch m := &k.Messages[i]; {
		case !m.IsData() && m.Type != session.Close:
		case m.From == session.Client && m.Type == session.Close && k.Kind == session.WebSocket:
			ended = true // the WebSocket library responds to a close
		case m.From == session.Client:
			t.clientMessages = append(t.clientMessages, &clientMessage{Message: m})
		case !ended:
			t.serverMessages = append(t.serverMessages, &serverMessage{Message: m, response: newRecordedResponse(codecs.MessageOf(k.Exchange, m), &m.Body, m.At)})
			ended = m.Type == session.Close
		}
	}
	// A stream that the client closed, or that outlasted the recording, remains open.
	if !ended && (k.Failure == nil && k.Kind != session.WebSocket && k.Kind != session.TCP || k.Failure != nil && k.Failure.By == session.Server) {
		closeMessage := &session.Message{Seq: len(k.Messages) + 1, From: session.Server, Type: session.Close, At: k.End()}
		t.serverMessages = append(t.serverMessages, &serverMessage{Message: closeMessage})
	}
	return t
}

func findBySeq[T any](list []T, seq int, getSeq func(T) int) (found T) {
	if i, ok := slices.BinarySearchFunc(list, seq, func(item T, seq int) int { return cmp.Compare(getSeq(item), seq) }); ok {
		return list[i]
	}
	return found
}

func (t *recordedStream) getClientMessage(seq int) *clientMessage {
	if t == nil {
		return nil
	}
	return findBySeq(t.clientMessages, seq, func(p *clientMessage) int { return p.Seq })
}

func (t *recordedStream) getServerMessage(seq int) *serverMessage {
	if t == nil {
		return nil
	}
	return findBySeq(t.serverMessages, seq, func(l *serverMessage) int { return l.Seq })
}
