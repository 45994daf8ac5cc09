package correlator

import (
	"fmt"
	"index/suffixarray"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// Calibrate is like [Analyze] for the first of two recordings of one flow, with the second as
// proof: a value that changes together with a candidate is linked to it, one that stays while its
// candidate changes is constant, and one that differs without a source is client-generated or
// computed. It fails if the recordings are not of the same flow.
func Calibrate(first, second []*session.Exchange, binder *codecs.Binder, typedTexts ...string) (*Analysis, error) {
	a, events := newAnalyzer(binder, typedTexts), candidates.ListEvents(first, binder)
	a.second = &secondRecording{
		pairs: pairEvents(events, candidates.ListEvents(second, binder)), events: map[eventID]*candidates.Event{},
		values: map[*Value]*string{}, valuesByName: map[string]*Value{},
	}
	requestCount, pairedCount := 0, 0
	for _, e := range events {
		a.second.events[eventID{e.Exchange.ID, e.Seq, e.IsFromClient()}] = e
		if e.IsFromClient() && !e.IsStatic {
			if requestCount++; a.second.pairs[e] != nil {
				pairedCount++
			}
		}
	}
	if pairedCount*2 <= requestCount {
		a.ctx.Close()
		return nil, fmt.Errorf("only %d of the first recording's %d requests occur in the second; record the same flow twice", pairedCount, requestCount)
	}
	return a.run(events), nil
}

type eventID struct {
	exchange, message int
	isFromClient      bool
}

// A secondRecording provides the values of another run. A nil one provides none.
type secondRecording struct {
	pairs  map[*candidates.Event]*candidates.Event // from the first recording to the second
	events map[eventID]*candidates.Event           // of the first
	values map[*Value]*string
	// valuesByName indexes the analyzer's Values, up to its own length.
	valuesByName map[string]*Value
	// bodyIndex is that of indexedEvent, a request of the second recording.
	indexedEvent *candidates.Event
	bodyIndex    *suffixarray.Index
}

// pairEvents pairs the requests in order, first by their route and then by its shape, and then
// their responses and messages.
func pairEvents(first, second []*candidates.Event) map[*candidates.Event]*candidates.Event {
	pairs, isTaken := map[*candidates.Event]*candidates.Event{}, map[*candidates.Event]bool{}
	exchangePairs := map[*session.Exchange]*session.Exchange{}
	pairBy := func(getKey func(e *candidates.Event, x *session.Exchange) string) {
		queues := map[string][]*candidates.Event{}
		for _, e := range second {
			if key := getKey(e, e.Exchange); key != "" && !isTaken[e] {
				queues[key] = append(queues[key], e)
			}
		}
		for _, e := range first {
			if key := getKey(e, exchangePairs[e.Exchange]); pairs[e] == nil && len(queues[key]) > 0 {
				pairs[e], queues[key] = queues[key][0], queues[key][1:]
				isTaken[pairs[e]], exchangePairs[e.Exchange] = true, pairs[e].Exchange
			}
		}
	}
	pairRequestsBy := func(describe func(path string) string) {
		pairBy(func(e *candidates.Event, _ *session.Exchange) string {
			if e.Seq > 0 || !e.IsFromClient() {
				return ""
			}
			return e.Entity.Method + describe(e.Exchange.Request.Path())
		})
	}
	// Concurrent reads that differ only in their query may be sent in another order.
	firstTargets, secondTargets := listReadTargets(first), listReadTargets(second)
	maps.DeleteFunc(firstTargets, func(path string, targets []string) bool { return !slices.Equal(targets, secondTargets[path]) })
	pairBy(func(e *candidates.Event, _ *session.Exchange) string {
		if isRead(e) && len(firstTargets[e.Exchange.Request.Path()]) > 1 {
			return e.Exchange.Request.Target
		}
		return ""
	})
	pairRequestsBy(valueclass.Fold)
	// A further request to a route that both recordings have is a repetition, such as a poll.
	isCommonRoute := map[string]bool{}
	for e := range pairs {
		isCommonRoute[valueclass.Fold(e.Exchange.Request.Path())] = true
	}
	pairRequestsBy(func(path string) string {
		if isCommonRoute[valueclass.Fold(path)] {
			return valueclass.Fold(path)
		}
		segments := strings.Split(path, "/")
		return fmt.Sprint(len(segments), valueclass.Fold(segments[min(1, len(segments)-1)]))
	})
	pairBy(func(e *candidates.Event, x *session.Exchange) string {
		if x == nil || e.Seq == 0 && e.IsFromClient() {
			return ""
		}
		return fmt.Sprint(x.ID, e.Seq > 0, e.IsFromClient(), valueclass.Fold(e.GetMessageName()))
	})
	return pairs
}

func isRead(e *candidates.Event) bool { return e.Seq == 0 && e.IsFromClient() && !e.IsUnsafe() }

// listReadTargets returns, for each path, the sorted targets of the reads that have a query.
func listReadTargets(events []*candidates.Event) map[string][]string {
	targets := map[string][]string{}
	for _, e := range events {
		if request := &e.Exchange.Request; isRead(e) && strings.Contains(request.Target, "?") {
			targets[request.Path()] = append(targets[request.Path()], request.Target)
		}
	}
	for _, list := range targets {
		slices.Sort(list)
	}
	return targets
}

func (s *secondRecording) readPath(a *analyzer, e *candidates.Event, path string) (string, bool) {
	compiled, err := lang.ParsePath(path)
	if s.pairs[e] == nil || err != nil {
		return "", false
	}
	return compiled.First(a.getSubject(s.pairs[e]))
}

// readUse returns what the client sent in the second recording in place of u.
func (s *secondRecording) readUse(a *analyzer, u *use) (string, bool) {
	if s == nil || u.Part.Kind == candidates.Substring && len(u.Outer.Text) > 1<<10 {
		return "", false
	}
	return s.readPath(a, u.Event(), a.paths.ExactPath(u.Location))
}

func (s *secondRecording) isChanged(a *analyzer, u *use) bool {
	second, isKnown := s.readUse(a, u)
	return isKnown && second != u.Text && !u.isTyped && !u.isPassword()
}

// readValue returns what a replay would extract for v from the second recording.
func (s *secondRecording) readValue(a *analyzer, v *Value) (text string, found bool) {
	if cached, isCached := s.values[v]; isCached {
		return *cached, *cached != ""
	}
	e := s.events[eventID{v.Source.Exchange, v.Source.Message, v.Kind == Input}]
	if v.Row == nil {
		text, found = s.readPath(a, e, v.Source.Path)
	} else if s.pairs[e] != nil {
		text, found = s.selectRow(a, e, v.Row)
	}
	s.values[v] = &text
	return text, found
}

func (s *secondRecording) selectRow(a *analyzer, e *candidates.Event, selector *RowSelector) (string, bool) {
	readVariable := func(name string) string {
		for _, v := range a.Values[len(s.valuesByName):] {
			s.valuesByName[v.Name] = v
		}
		if s.valuesByName[name] == nil {
			return ""
		}
		text, _ := s.readValue(a, s.valuesByName[name])
		return text
	}
	var query RowQuery
	if selector.Excluded != "" {
		query.Excluded = readVariable(selector.Excluded)
	}
	var keyPaths []string
	for _, key := range selector.Where {
		if name, isVariable := strings.CutPrefix(key.Template, "{{ "); isVariable {
			key.Template = readVariable(strings.TrimSuffix(name, " }}"))
		}
		keyPaths, query.Keys = append(keyPaths, key.Path), append(query.Keys, key.Template)
	}
	compiled := compiledSelector{newest: selector.Newest}
	if selector.RecordedRow > 0 {
		recorded := a.getTable(e, selector.Rows, selector.From, keyPaths)
		if selector.RecordedRow > recorded.Len() {
			return "", false
		}
		compiled.recordedValue = recorded.ValueAt(selector.RecordedRow - 1)
	}
	match := compiled.selectRow(a.getTable(s.pairs[e], selector.Rows, selector.From, keyPaths), query)
	return match.Value, match.Alignment == Matched
}

// hasRowMoved reports whether u is a random id in a list, and the second recording's request has it
// elsewhere. Rows were then inserted, in the request and in its source alike.
func (s *secondRecording) hasRowMoved(u *use) bool {
	if !valueclass.IsHighEntropy(u.Text) || candidates.FindRow(u.Location) == nil {
		return false
	}
	if e := s.pairs[u.Event()]; e != s.indexedEvent {
		s.indexedEvent, s.bodyIndex = e, suffixarray.New(e.Entity.Body)
	}
	return s.bodyIndex.Lookup([]byte(u.Text), 1) != nil
}

// decide settles u if the second recording allows it, and reports whether it does.
func (s *secondRecording) decide(a *analyzer, r *request, u *use) bool {
	second, isKnown := s.readUse(a, u)
	if !isKnown || u.served != nil || second != u.Text && s.hasRowMoved(u) {
		return false
	}
	hasChangedCandidate := false
	for _, c := range u.candidates[:min(len(u.candidates), 2*maxExamined)] {
		if x := a.getExtraction(c.Source); x.row == nil && x.Text == "" {
			continue
		}
		v := a.getVariable(u, c)
		value, found := s.readValue(a, v)
		switch {
		case found && value == second && second != u.Text:
			c.evidence |= evidenceCalibrated
			u.candidates, u.decision = []candidate{c}, Substitute
			return true
		case found && value == second && c.evidence.has(directEvidence):
			u.candidates = []candidate{c} // neither changed, which proves nothing
			return false
		}
		// A row that cannot be identified again would stop every replay, although the client did not need it.
		isRowLost := !found && v.Row != nil && s.pairs[c.Event()] != nil && !c.evidence.has(directEvidence)
		hasChangedCandidate = hasChangedCandidate || found && value != u.Text || isRowLost
	}
	if second == u.Text && hasChangedCandidate {
		u.decision = Constant
		return true
	}
	u.candidates = slices.DeleteFunc(u.candidates, func(c candidate) bool { return !a.isPlausible(u, c) })
	if len(u.candidates) == 0 {
		u.value = a.findClientValue(r, u)
	}
	return false
}

// isExplainedByParts reports whether a part of outer has a source and, unless the parts are those
// of a nested document, no other token remains in its text.
func isExplainedByParts(outer *use, parts []*use, isNested bool) bool {
	remainder, hasSource := outer.Text, false
	for _, part := range parts {
		if len(part.candidates) > 0 || part.value != nil && (part.value.Kind != Generated || isNested) {
			remainder, hasSource = strings.ReplaceAll(remainder, part.Text, " "), true
		}
	}
	return hasSource && (isNested || !valueclass.IsRandom(remainder))
}

// addUnexplained lists a value without a source if it differs in the second recording.
func (s *secondRecording) addUnexplained(a *analyzer, u *use) {
	if u.Part.Kind != candidates.Substring && !u.Event().IsStatic && u.Section() != "cookie" && s.isChanged(a, u) {
		a.Unexplained = append(a.Unexplained, a.getExactLocation(u.Location))
	}
}
