package validation

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A tracker indexes the values that the recorded client sent and that its writes returned.
type tracker struct {
	senders     []*Sender         // by step
	sentValues  [][]*trackedValue // by step
	hasPassword []bool            // by step
	// valuesByText lists the values with one recorded text, in step order.
	valuesByText map[string][]*trackedValue
	// persistent lists the values that later pages and texts may contain, in step order.
	persistent []*trackedValue
	// firstSeen is the first step whose response contained a sent text or an id, or -1.
	firstSeen map[string]int
	// lastSent is the last step that sent a text.
	lastSent   map[string]int
	inputWords wordSet
	returners  map[*trackedValue]*element
	slotCount  int
}

const (
	// maxTrackedLength is the size above which a value is a document, which a server may reformat.
	maxTrackedLength = 500
	// maxValuesPerStep bounds the cost of a large upload.
	maxValuesPerStep = 256
	// maxSourceCount is how many values with one recorded text an echo accepts.
	maxSourceCount = 4
	// maxTextEchoCandidates is how many of the latest and of the first values a page is searched for.
	maxTextEchoCandidates = 48
)

// GetSender returns the Sender of the step at stepIndex, or nil if it sends nothing.
func (r *Recording) GetSender(stepIndex int) *Sender { return r.senders[stepIndex] }

func (r *Recording) initTracker() {
	r.tracker = tracker{
		senders: make([]*Sender, len(r.steps)), sentValues: make([][]*trackedValue, len(r.steps)), hasPassword: make([]bool, len(r.steps)),
		valuesByText: map[string][]*trackedValue{}, firstSeen: map[string]int{}, lastSent: map[string]int{},
		inputWords: wordSet{}, returners: map[*trackedValue]*element{},
	}
	for i := range r.steps {
		if r.steps[i].Sent != nil {
			r.readSentValues(i)
		}
	}
}

func (r *Recording) readSentValues(stepIndex int) {
	step := &r.steps[stepIndex]
	sender := &Sender{edited: map[uint64]*trackedValue{}, recorded: *step.Sent, isURLEdited: step.IsURLEdited, isBodyEdited: step.IsBodyEdited}
	sender.recorded.Body, sender.recorded.Decoded = nil, nil
	r.senders[stepIndex] = sender
	isInURL := true
	_, host, _ := strings.Cut(step.Sent.Origin, "://")
	addValue := func(position uint64, name string, data []byte) {
		if len(data) > maxTrackedLength || len(r.sentValues[stepIndex]) == maxValuesPerStep {
			return
		}
		text := strings.TrimSpace(string(data))
		r.lastSent[text], r.firstSeen[text] = stepIndex, -1
		r.hasPassword[stepIndex] = r.hasPassword[stepIndex] || text != "" && valueclass.IsPasswordName(name)
		// A server sets its own timestamps, and --target changes the origin.
		if text == "" || text == "null" || valueclass.IsSecretName(name) || hasTimestamp(text) || isUnixTime(text, step.SentAt) || host != "" && strings.Contains(text, host) {
			return
		}
		r.sentValues[stepIndex] = append(r.sentValues[stepIndex], &trackedValue{
			name: strings.Clone(name), text: text, step: stepIndex, getLabel: step.GetLabel, slot: -1,
			position: position, isInURL: isInURL, isDistinctive: isDistinctive(text),
		})
	}
	if step.Sent.Type == "" {
		readURLLeaves(step.Sent.Target, addValue)
	}
	document, err := r.ctx.Decode(step.Sent)
	if err != nil {
		return
	}
	isInURL, sender.codec, sender.isStateful = false, document.Codec, r.ctx.Binder().IsStateful(document.Codec)
	sender.walker, _ = r.ctx.Binder().Decoder(document.Codec).(codecs.Walker)
	reader := &leafReader{report: addValue}
	reader.begin()
	if sender.walker == nil {
		walkTree(document.Root, reader)
	} else if sender.walker.Walk(document.Source, reader) != nil {
		return
	}
	reader.Close()
}

// classifySentValues must be called after markSeen for every earlier response.
func (r *Recording) classifySentValues(stepIndex int) {
	step := &r.steps[stepIndex]
	for _, value := range r.sentValues[stepIndex] {
		source := r.firstSeen[value.text]
		value.wasSeenEarlier = source >= 0
		isAccount := valueclass.GetHint(value.name) == valueclass.AccountHint
		isRoute := value.name == "" && value.isInURL
		isOpaque := isGenerated(value.text) && !isPhrase(value.text)
		isCreated := isOpaque && source >= 0 && r.steps[source].isWrite()
		if isCreated || !value.wasSeenEarlier && step.isWrite() && (!isRoute || isOpaque) || isAccount && step.isWrite() {
			value.isPersistent = value.isDistinctive
		}
		switch {
		case isOpaque && !isAccount && !isNumeric(value.text), isIdentifierName(value.name), isRoute, hasDate(value.text), value.isDistinctive && value.wasSeenEarlier && !isAccount:
			// The correlator or the client generates it, unless a parameter replaces it.
			if step.IsParameterized {
				value.inputChange = changedSelection
			}
		case isPhrase(value.text) && !isAccount:
			value.inputChange = changedText
		default:
			value.inputChange = changedSelection
		}
		if value.inputChange != unchangedInput {
			r.senders[stepIndex].trackIfEdited(value)
		}
		if value.isPersistent && !isOpaque {
			r.inputWords.add(value.text)
			for _, word := range valueclass.Split(value.text) {
				r.inputWords.add(word)
			}
		}
		r.addValue(value)
	}
}

// addValue indexes value. A returned value is added after the sent values of later steps.
func (r *Recording) addValue(value *trackedValue) {
	insert := func(values []*trackedValue) []*trackedValue {
		return slices.Insert(values, countUpTo(values, value.step), value)
	}
	key := normalizeNumber(value.text)
	r.valuesByText[key] = insert(r.valuesByText[key])
	if value.isPersistent {
		r.persistent = insert(r.persistent)
	}
}

// countUpTo returns how many of values, which are in step order, belong to stepIndex or earlier steps.
func countUpTo(values []*trackedValue, stepIndex int) int {
	count, _ := slices.BinarySearchFunc(values, stepIndex+1, func(value *trackedValue, step int) int { return value.step - step })
	return count
}

func (r *Recording) markSeenInTree(stepIndex int, root *codecs.Node) {
	for node := range root.All() {
		r.markSeen(stepIndex, node.Text)
		for _, attribute := range node.Attrs {
			if attribute.Span.Escaping != nil {
				r.markSeen(stepIndex, attribute.Value)
			}
		}
	}
}

// markSeen notes the sent texts that are equal to text or to one of its words.
func (r *Recording) markSeen(stepIndex int, text string) {
	mark := func(word string) {
		if r.firstSeen[word] < 0 {
			r.firstSeen[word] = stepIndex
		}
	}
	text = strings.TrimSpace(text)
	mark(text)
	for start, end := 0, 0; start < len(text); start = end + 1 {
		for end = start; end < len(text) && valueclass.InToken(text[end]); {
			end++
		}
		if end-start >= 4 && end-start < len(text) {
			mark(text[start:end])
		}
	}
}

func (r *Recording) isSentLater(stepIndex int, text string) bool {
	lastStep, isSent := r.lastSent[text]
	return isSent && lastStep > stepIndex
}

// trackReturnedValues indexes the identifiers in the response to a write.
func (r *Recording) trackReturnedValues(stepIndex int, s *schema) {
	step := &r.steps[stepIndex]
	for _, e := range s.elements {
		if e.row != nil || e.echo != nil || e.text == "" || len(e.text) > 100 || e.types == typeBoolean || valueclass.IsSecretName(e.name) {
			continue
		}
		isOpaque := isGenerated(e.text) && !strings.ContainsAny(e.text, " /.") && (!isNumeric(e.text) || len(e.text) >= 8 || r.isSentLater(stepIndex, e.text))
		if !isOpaque && !isIdentifierName(e.name) || hasDate(e.text) || isUnixTime(e.text, step.ReceivedAt) {
			continue
		}
		value := &trackedValue{name: e.name, text: e.text, step: stepIndex, getLabel: step.GetLabel, slot: -1, isReturned: true, isDistinctive: isDistinctive(e.text)}
		value.isPersistent = value.isDistinctive
		r.returners[value] = e
		r.addValue(value)
	}
}

// isAvailable reports whether the server had value before it produced what stepIndex received.
func (r *Recording) isAvailable(value *trackedValue, stepIndex int) bool {
	source, step := &r.steps[value.step], &r.steps[stepIndex]
	switch {
	case value.step == stepIndex:
		return !value.isReturned
	case step.Sent == nil || source.Received == nil:
		return !source.SentAt.After(step.ReceivedAt)
	}
	return !source.ReceivedAt.After(step.SentAt)
}

// maxCandidateCount bounds the search among the values with one recorded text.
const maxCandidateCount = 32

// findEcho returns the echo for a field that stepIndex received, or nil. isKey reports whether the
// value identifies a row.
func (r *Recording) findEcho(stepIndex int, name, text string) (found *echo, isKey bool) {
	values := r.valuesByText[normalizeNumber(text)]
	values = values[:countUpTo(values, stepIndex)]
	strong, weak := &echo{}, &echo{acceptsRecorded: true}
	for _, value := range slices.Backward(values[max(len(values)-maxCandidateCount, 0):]) {
		if !r.isAvailable(value, stepIndex) {
			continue
		}
		isOwnStep, source := value.step == stepIndex, &r.steps[value.step]
		hasSameName := isSameName(value.name, name) || value.name == "" && isOwnStep && isIdentifierName(name)
		switch {
		case value.isDistinctive && (isOwnStep || value.isPersistent):
			strong.sources = append(strong.sources, value)
			// A constant that the server had before is a key only under its own name.
			isKey = isKey || value.isPersistent && (!value.wasSeenEarlier || isGenerated(text))
			strong.acceptsRecorded = strong.acceptsRecorded || value.wasSeenEarlier && !hasSameName && !isGenerated(text)
		case !hasSameName:
		case isOwnStep && value.name != "":
			strong.sources = append(strong.sources, value)
		case value.isReturned && isSameCollection(source.Sent, r.steps[stepIndex].Sent):
			strong.sources, isKey = append(strong.sources, value), true
		case isOwnStep || source.isWrite():
			weak.sources = append(weak.sources, value)
		}
	}
	found = strong
	if len(strong.sources) == 0 {
		found = weak
	}
	if len(found.sources) == 0 {
		return nil, false
	}
	found.sources = found.sources[:min(len(found.sources), maxSourceCount)]
	return found, isKey
}

// findSentNumbers returns the numbers with the given text that stepIndex itself sent, under any
// name, or nil. A small id that the response repeats is among them.
func (r *Recording) findSentNumbers(stepIndex int, text string) *echo {
	values := r.valuesByText[normalizeNumber(text)]
	values = values[countUpTo(values, stepIndex-1):countUpTo(values, stepIndex)]
	found := &echo{}
	for _, value := range values[:min(len(values), maxSourceCount)] {
		if r.returners[value] == nil && r.isAvailable(value, stepIndex) {
			found.sources = append(found.sources, value)
		}
	}
	if len(found.sources) == 0 {
		return nil
	}
	return found
}

// isSameCollection reports whether read gets the URL path that write posted to.
func isSameCollection(write, read *codecs.Entity) bool {
	if write == nil || read == nil || write.Method == read.Method {
		return false
	}
	writePath, _, _ := strings.Cut(write.Target, "?")
	readPath, _, _ := strings.Cut(read.Target, "?")
	return writePath == readPath
}

// findTextEchoes returns an echo for each distinctive tracked value that text contains.
func (r *Recording) findTextEchoes(stepIndex int, text []byte) []*echo {
	candidates := r.persistent[:countUpTo(r.persistent, stepIndex)]
	if len(candidates) > 2*maxTextEchoCandidates {
		candidates = slices.Concat(candidates[:maxTextEchoCandidates], candidates[len(candidates)-maxTextEchoCandidates:])
	}
	candidates = slices.Clone(candidates)
	for _, value := range r.sentValues[stepIndex] {
		isRoute := value.name == "" && value.isInURL
		if value.isDistinctive && !value.isPersistent && (isGenerated(value.text) && isRoute || !value.wasSeenEarlier && !isRoute) {
			candidates = append(candidates, value)
		}
	}
	var echoes []*echo
	byText := map[string]*echo{}
	for _, value := range slices.Backward(candidates) {
		if !r.isAvailable(value, stepIndex) || strings.Contains(value.text, "\n") {
			continue
		}
		found, isKnown := byText[value.text]
		if !isKnown {
			if indexWord(text, zerocopy.ToBytes(value.text), 0) >= 0 {
				found = &echo{}
				echoes = append(echoes, found)
			}
			byText[value.text] = found
		}
		if found != nil && len(found.sources) < maxSourceCount {
			found.sources = append(found.sources, value)
			found.acceptsRecorded = found.acceptsRecorded || value.wasSeenEarlier && !isGenerated(value.text)
		}
	}
	return echoes
}

func (r *Recording) useEcho(c *Check, e *echo) {
	c.echoes = append(c.echoes, e)
	r.trackSources(e)
}

// trackSources makes the steps that send or return the sources of e store their live values.
func (r *Recording) trackSources(e *echo) {
	for _, value := range e.sources {
		if value.slot >= 0 {
			continue
		}
		value.slot = r.slotCount
		r.slotCount++
		if returner := r.returners[value]; returner != nil {
			returner.returned, returner.readsText = value, true
		} else if sender := r.senders[value.step]; !sender.trackIfEdited(value) {
			sender.constants = append(sender.constants, value)
		}
	}
}

// getOwnWords returns the words of text that the client did not send.
func (r *Recording) getOwnWords(text string) wordSet {
	words := wordSet{}.add(text)
	for word := range words {
		if r.inputWords[word] {
			delete(words, word)
		}
	}
	return words
}
