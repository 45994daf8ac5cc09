package streams

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// An Echo is a value that the client sent in exactly one action and that a server message repeats.
type Echo struct {
	RequestPath, ReplyPath LeafPath
	Recorded               string
	// IsIdentifier is false for free text, which the server may normalize.
	IsIdentifier bool
}

// A LeafPath selects a leaf of a decoded tree by element names and, among equal names, by index.
type LeafPath []pathSegment

type pathSegment struct {
	name  string
	index int
}

// GetValue returns the text at the path in a decoded entity.
func (p LeafPath) GetValue(entity *codecs.Entity) (text string, found bool) {
	if entity.Decoded == nil {
		return "", false
	}
	node := entity.Decoded.Root
segments:
	for _, segment := range p {
		for _, child := range node.Children {
			if child.Name != segment.name {
				continue
			}
			if segment.index == 0 {
				node = child
				continue segments
			}
			segment.index--
		}
		return "", false
	}
	return node.Text, true
}

// leafKind is how a leaf can link a reply to its request, in order of strength.
type leafKind uint8

const (
	textLeaf    leafKind = iota // free text
	counterLeaf                 // a short value with a digit, which links only together with its path
	tokenLeaf                   // a high-entropy value
)

// A leaf is a value that could link a reply to its request.
type leaf struct {
	kind  leafKind
	text  string
	path  LeafPath
	field string // path as a map key; set for a counterLeaf
}

// getRank prefers identifiers in the envelope to those in the payload, and any identifier to text.
func (l leaf) getRank() int {
	if l.kind == textLeaf {
		return 0
	}
	return 100 - 2*len(l.path) + int(l.kind)
}

func collectLeaves(document *codecs.Document) (leaves []leaf) {
	const maxLeaves, maxDepth, maxCounterDepth = 200, 6, 3
	var visit func(node *codecs.Node, path LeafPath)
	visit = func(node *codecs.Node, path LeafPath) {
		switch text := node.Text; {
		case strings.Contains(text, " "):
			if len(text) >= 8 {
				leaves = append(leaves, leaf{textLeaf, text, slices.Clone(path), ""})
			}
		case len(text) >= 8 && len(text) <= 256 && valueclass.IsRandom(text):
			leaves = append(leaves, leaf{tokenLeaf, text, slices.Clone(path), ""})
		case len(path) > 0 && len(path) <= maxCounterDepth && len(text) <= maxSymbolLength && valueclass.HasDigit(text):
			leaves = append(leaves, leaf{counterLeaf, text, slices.Clone(path), fmt.Sprint(path)})
		}
		countByName := map[string]int{}
		for _, child := range node.Children {
			if len(leaves) >= maxLeaves || len(path) == maxDepth {
				return
			}
			visit(child, append(path, pathSegment{child.Name, countByName[child.Name]}))
			countByName[child.Name]++
		}
	}
	if document != nil {
		visit(document.Root, nil)
	}
	return leaves
}

// A scopedKey is a text or field of the client messages on one channel or, with a nil channel, of HTTP requests.
type scopedKey struct {
	channel *Channel
	key     string
}

// A sentLeaf is a leaf of an action.
type sentLeaf struct {
	leaf
	action *Action
}

// indexSentLeaves returns, by text, the leaves that identify one action: a token or text that no
// other action contains, or a value of a field in which no value repeats.
func (a *analyzer) indexSentLeaves() map[scopedKey][]sentLeaf {
	const maxFieldsPerText = 8
	index := map[scopedKey][]sentLeaf{}
	repeatedTexts, repeatedFields := map[scopedKey]bool{}, map[scopedKey]bool{}
	for _, action := range a.Actions {
		if action.Entity == nil || action.IsHeartbeat {
			continue
		}
		var scope *Channel
		if action.Message != nil {
			scope = action.Channel
		}
		for _, l := range collectLeaves(action.Entity.Decoded) {
			key := scopedKey{scope, l.text}
			earlier := index[key]
			switch {
			case l.kind != counterLeaf && len(earlier) > 0:
				repeatedTexts[key] = repeatedTexts[key] || earlier[0].action != action
			case slices.ContainsFunc(earlier, func(other sentLeaf) bool { return other.field == l.field }):
				repeatedFields[scopedKey{scope, l.field}] = true
			case len(earlier) < maxFieldsPerText:
				index[key] = append(earlier, sentLeaf{l, action})
			}
		}
	}
	for key, leaves := range index {
		index[key] = slices.DeleteFunc(leaves, func(l sentLeaf) bool { return repeatedTexts[key] || repeatedFields[scopedKey{key.channel, l.field}] })
	}
	return index
}

// An echoCandidate is a leaf of a server message that equals a leaf of an earlier action.
type echoCandidate struct {
	sent     sentLeaf
	received leaf
}

// A fieldPair is a counter field of requests and one of a channel's messages.
type fieldPair struct {
	sent     string
	received scopedKey
}

// findEchoCandidates returns the candidates of each element of a.messages. A short value is a
// candidate if both fields have the same name, or if the server's field only ever repeats the client's.
func (a *analyzer) findEchoCandidates() [][]echoCandidate {
	index := a.indexSentLeaves()
	candidates := make([][]echoCandidate, len(a.messages))
	occurrenceCount, matchCount := map[scopedKey]int{}, map[fieldPair]int{}
	for i, message := range a.messages {
		if message.Role == KeepAlive {
			continue
		}
		for _, received := range collectLeaves(message.Decoded) {
			field := scopedKey{message.Channel, received.field}
			occurrenceCount[field]++
			for _, sent := range slices.Concat(index[scopedKey{message.Channel, received.text}], index[scopedKey{nil, received.text}]) {
				action := sent.action
				if action.At.After(message.At) || action.Exchange.Origin != message.Exchange.Origin ||
					sent.kind == counterLeaf && message.Exchange.Kind != session.SSE && !action.isAddressedTo(message.Channel) {
					continue
				}
				matchCount[fieldPair{sent.field, field}]++
				candidates[i] = append(candidates[i], echoCandidate{sent, received})
			}
		}
	}
	for i, message := range a.messages {
		candidates[i] = slices.DeleteFunc(candidates[i], func(c echoCandidate) bool {
			if c.sent.kind != counterLeaf {
				return false
			}
			field := scopedKey{message.Channel, c.received.field}
			if count := matchCount[fieldPair{c.sent.field, field}]; count > 1 && count == occurrenceCount[field] {
				return false
			}
			isPlausible := len(c.received.path) == 1 || message.At.Sub(c.sent.action.At) <= maxReplyDelay
			return !isPlausible || !c.hasEqualNames()
		})
	}
	return candidates
}

// hasEqualNames reports whether both leaves have the same field name or, in arrays, the same index.
// The field numbers of a message without a schema are equal by chance too often.
func (c echoCandidate) hasEqualNames() bool {
	name := c.sent.path[len(c.sent.path)-1].name
	if name == arrayElement {
		return c.sent.field == c.received.field
	}
	return len(c.received.path) > 0 && name == c.received.path[len(c.received.path)-1].name && !valueclass.IsFieldNumber(name)
}

// maxRepeatedSize bounds the messages that are kept to recognize their repetition.
const maxRepeatedSize = 4 << 10

// findEchoes links each message that repeats a unique value of an action to that action. Of the
// messages with one schema only the last is a reply: the earlier ones report progress or are
// chunks, whose number varies.
func (a *analyzer) findEchoes() {
	type replyKey struct {
		action  *Action
		channel *Channel
		schema  string
	}
	latestEcho, replies := map[*Action]*ServerMessage{}, map[replyKey]*ServerMessage{}
	firstTimes := map[string]time.Time{} // by message body
	for i, candidates := range a.findEchoCandidates() {
		message := a.messages[i]
		if firstTime, isRepeated := firstTimes[string(message.Body)]; isRepeated {
			// The client took the value from this very message, which the server merely repeats.
			candidates = slices.DeleteFunc(candidates, func(c echoCandidate) bool { return c.sent.kind != counterLeaf && c.sent.action.At.After(firstTime) })
		} else if size := len(message.Body); size > 0 && size <= maxRepeatedSize {
			firstTimes[string(message.Body)] = message.At
		}
		if len(candidates) == 0 {
			continue
		}
		best := slices.MaxFunc(candidates, func(x, y echoCandidate) int {
			if x.sent.action != y.sent.action {
				return x.sent.action.At.Compare(y.sent.action.At)
			}
			return x.received.getRank() - y.received.getRank()
		})
		action := best.sent.action
		// A later message with the same value is a notification about the same object.
		if previous := latestEcho[action]; previous != nil &&
			(message.At.Sub(previous.At) > maxReplyDelay || best.received.kind == textLeaf && previous.Channel == message.Channel) {
			continue
		}
		message.Role, message.ReplyTo = Reply, action
		message.Echo = &Echo{best.sent.path, best.received.path, best.received.text, best.received.kind != textLeaf}
		key := replyKey{action, message.Channel, message.Class.schema}
		if superseded := replies[key]; superseded != nil {
			superseded.Role = Push
		}
		latestEcho[action], replies[key] = message, message
	}
}
