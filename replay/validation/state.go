package validation

import (
	"bytes"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A State contains what one virtual user has sent and received in the current iteration. The zero
// State is ready for use, by one goroutine at a time.
type State struct {
	// IsConcurrent is set if other virtual users change the application's data at the same time.
	IsConcurrent bool
	// HasCookies is set if the iteration began with cookies from an earlier one.
	HasCookies bool
	// IsLoggingIn is set during steps that run once per session. Reset keeps what they sent and received.
	IsLoggingIn bool

	values      []liveValue // by trackedValue.slot
	inputChange inputChange
	loginChange inputChange // the part of inputChange that outlasts the iteration
	rowCounts   map[rowCountKey]int
	captures    [][]byte
	captureText []byte // backs the captures that are not slices of the body
}

type liveValue struct {
	text      []byte
	isSet     bool
	isOfLogin bool
}

// An inputChange is how far the sent input differs from the recorded one.
type inputChange uint8

const (
	unchangedInput inputChange = iota
	// changedText is another free text, which changes only what is derived from that text.
	changedText
	// changedSelection is another quantity, account or record, which may change any amount.
	changedSelection
)

// Reset starts an iteration.
func (s *State) Reset() {
	for i := range s.values {
		s.values[i].isSet = s.values[i].isSet && s.values[i].isOfLogin
	}
	s.inputChange = s.loginChange
	clear(s.rowCounts)
}

// Clone returns a copy that shares no memory with s.
func (s *State) Clone() State {
	clone := *s
	clone.captures, clone.captureText = nil, nil
	clone.values, clone.rowCounts = slices.Clone(s.values), maps.Clone(s.rowCounts)
	for i := range clone.values {
		clone.values[i].text = bytes.Clone(clone.values[i].text)
	}
	return clone
}

func (s *State) hasChanged(level inputChange) bool { return s != nil && s.inputChange >= level }

func (s *State) setValue(value *trackedValue, text []byte) {
	if value.slot >= len(s.values) {
		s.values = append(s.values, make([]liveValue, value.slot+1-len(s.values))...)
	}
	live := &s.values[value.slot]
	*live = liveValue{append(live.text[:0], text...), len(text) > 0, s.IsLoggingIn}
}

func (s *State) getValue(value *trackedValue) ([]byte, bool) {
	if s == nil || value.slot >= len(s.values) || !s.values[value.slot].isSet {
		return nil, false
	}
	return s.values[value.slot].text, true
}

// A trackedValue is a value that a step sent, or that the response to a write returned.
type trackedValue struct {
	name, text string
	step       int
	getLabel   func() string // of the step
	// slot is the index in State.values. It is -1 until a check refers to the value.
	slot     int
	position uint64 // in the sent request
	isInURL  bool

	isReturned    bool // by a write; otherwise it was sent
	isDistinctive bool
	// isPersistent is set if later steps are expected to repeat the value by more than its name.
	isPersistent bool
	// wasSeenEarlier is set if a response contained the text before it was sent, so that a later
	// occurrence may be a coincidence.
	wasSeenEarlier bool
	// inputChange is what a different live value means.
	inputChange inputChange
}

// An echo expects the live counterpart of a recorded value that was sent or returned earlier.
type echo struct {
	// sources had the recorded text. The live text of any of them is accepted.
	sources []*trackedValue
	// acceptsRecorded is set if the recorded occurrence may be a coincidence.
	acceptsRecorded bool
}

// isActive reports whether the live value of every source is known.
func (e *echo) isActive(state *State) bool {
	return !slices.ContainsFunc(e.sources, func(source *trackedValue) bool {
		_, isSet := state.getValue(source)
		return !isSet
	})
}

// matchAny reports whether match is true for an accepted text, or the echo is not active.
func (e *echo) matchAny(state *State, match func(expected []byte) bool) bool {
	for _, source := range e.sources {
		if expected, isSet := state.getValue(source); !isSet || match(expected) {
			return true
		}
	}
	return e.acceptsRecorded && match(zerocopy.ToBytes(e.sources[0].text))
}

// describeSource returns a clause such as `step 4 sent "Paris"`.
func (e *echo) describeSource(expected []byte) string {
	verb := " sent "
	if e.sources[0].isReturned {
		verb = " returned "
	}
	return e.sources[0].getLabel() + verb + quoteText(string(expected))
}

// explain returns the reason of a mismatch whose live response has liveText, which may be empty.
func (e *echo) explain(state *State, liveText string) string {
	expected, _ := state.getValue(e.sources[0])
	outcome := "the live one lacks it"
	if liveText != "" {
		outcome = "the live one has " + quoteText(liveText)
	}
	return e.describeSource(expected) + "; the recorded response repeated it; " + outcome
}

// isEchoOf reports whether live is the expected text, as a server may normalize it or make it unique.
func isEchoOf(expected, live []byte) bool {
	switch {
	case len(live) == len(expected):
		return bytes.EqualFold(live, expected)
	case len(live) == 0:
		return false
	case !valueclass.IsDigit(expected[len(expected)-1]) || !isNumeric(expected):
		suffix, hasPrefix := bytes.CutPrefix(live, expected)
		// "report" may become "report (2)", but "buyer1" does not become "buyer12".
		return hasPrefix && len(suffix) <= 8 && valueclass.HasDigit(suffix) && len(bytes.Trim(suffix, "0123456789-_ ()")) == 0 &&
			(!valueclass.IsDigit(suffix[0]) || !valueclass.IsDigit(expected[len(expected)-1]))
	}
	return normalizeNumber(zerocopy.ToString(live)) == normalizeNumber(zerocopy.ToString(expected))
}

// normalizeNumber removes the trailing zeros of a decimal fraction.
func normalizeNumber(text string) string {
	if strings.HasSuffix(text, "0") && isDecimal(text) {
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

// indexWord returns the offset of the first occurrence of word in source, at or after start,
// that is not part of a longer word or number. It returns -1 if there is none.
func indexWord(source, word []byte, start int) int {
	for {
		offset := bytes.Index(source[start:], word)
		if offset < 0 {
			return -1
		}
		start += offset
		end := start + len(word)
		continuesLeft := start > 0 && valueclass.IsAlnum(source[start-1]) && valueclass.IsAlnum(word[0])
		continuesRight := end < len(source) && valueclass.IsAlnum(source[end]) && valueclass.IsAlnum(word[len(word)-1])
		if !continuesLeft && !continuesRight {
			return start
		}
		start++
	}
}

// A Sender copies the values that one step sends into the State of a virtual user.
type Sender struct {
	constants []*trackedValue
	// edited contains the values that may differ from the recording, by position.
	edited                    map[uint64]*trackedValue
	isURLEdited, isBodyEdited bool
	readsURL, readsBody       bool

	recorded   codecs.Entity // without its body
	codec      string
	walker     codecs.Walker
	isStateful bool
}

type sentReader struct {
	leafReader
	sender *Sender
	state  *State
	entity codecs.Entity
}

var sentReaders = sync.Pool{New: func() any {
	reader := new(sentReader)
	reader.report = reader.readLeaf
	return reader
}}

// trackIfEdited makes Observe read value from what is sent, and reports whether an edit may change it.
func (s *Sender) trackIfEdited(value *trackedValue) bool {
	switch {
	case value.isInURL && s.isURLEdited:
		s.readsURL = true
	case !value.isInURL && s.isBodyEdited:
		s.readsBody = !s.isStateful // a second decoding would corrupt the codec, so the value remains unknown
	default:
		return false
	}
	s.edited[value.position] = value
	return true
}

// Observe stores the tracked values of the request target and body that are being sent.
func (s *Sender) Observe(ctx *codecs.Context, state *State, target, body []byte) {
	for _, value := range s.constants {
		state.setValue(value, zerocopy.ToBytes(value.text))
	}
	if !s.readsURL && !s.readsBody {
		return
	}
	reader := sentReaders.Get().(*sentReader)
	reader.sender, reader.state = s, state
	if s.readsURL {
		readURLLeaves(zerocopy.ToString(target), reader.report)
	}
	if s.readsBody {
		reader.entity = s.recorded
		reader.entity.Body, reader.entity.Decoded = body, nil
		reader.readBody(ctx)
	}
	reader.sender, reader.state, reader.entity = nil, nil, codecs.Entity{}
	sentReaders.Put(reader)
}

// readBody reports nothing for a body that does not decode, whose values then remain unknown.
func (r *sentReader) readBody(ctx *codecs.Context) {
	r.begin()
	if r.sender.walker == nil {
		if document, err := ctx.DecodeAs(r.sender.codec, &r.entity); err == nil {
			walkTree(document.Root, r)
			r.Close()
		}
	} else if source, err := ctx.PrepareBody(r.sender.codec, &r.entity); err == nil && r.sender.walker.Walk(source, r) == nil {
		r.Close()
	}
}

func (r *sentReader) readLeaf(position uint64, _ string, text []byte) {
	value := r.sender.edited[position]
	if value == nil {
		return
	}
	text = bytes.TrimSpace(text)
	if value.slot >= 0 {
		r.state.setValue(value, text)
	}
	if string(text) == value.text {
		return
	}
	change := value.inputChange
	if change == changedSelection && !isNumeric(text) && bytes.Contains(text, zerocopy.ToBytes(value.text)) && valueclass.GetHint(value.name) != valueclass.AccountHint {
		change = changedText // the recorded text was made unique
	}
	r.state.inputChange = max(r.state.inputChange, change)
	if r.state.IsLoggingIn {
		r.state.loginChange = r.state.inputChange
	}
}

// readURLLeaves reports the path segments, which have no name, and the query parameters of target.
func readURLLeaves(target string, report func(position uint64, name string, text []byte)) {
	path, query, _ := strings.Cut(target, "?")
	position := uint64(0)
	for segment := range strings.SplitSeq(path, "/") {
		position++
		if text, err := url.PathUnescape(segment); err == nil {
			report(position, "", zerocopy.ToBytes(text))
		}
	}
	for pair := range strings.SplitSeq(query, "&") {
		position++
		name, value, _ := strings.Cut(pair, "=")
		if text, err := url.QueryUnescape(value); err == nil {
			report(hashBytes(position, zerocopy.ToBytes(name)), name, zerocopy.ToBytes(text))
		}
	}
}
