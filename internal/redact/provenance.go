package redact

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

// provenance records what the client sent, and where else each of those values occurs.
type provenance struct {
	submissions []*submission
	// lastSubmission and submissionByReply pair a server entity, by position, with the submission
	// that preceded it in its exchange.
	lastSubmission    map[int]*submission
	submissionByReply map[int]*submission

	keys      []keyCandidate
	recordIDs map[string]bool // high-entropy values that a response has as the id of a record
	cookies   map[string]*cookieUsage
	traces    map[string]*trace // by normalized value
}

// A submission is a request or a client message.
type submission struct {
	entity
	at     location
	inputs []input
}

// An input is a query parameter or a body value of a submission.
type input struct {
	candidate
	isString, isArgument bool
}

// A keyCandidate is a high-entropy token in a submission.
type keyCandidate struct {
	name, token string
	location
	inHeader bool
}

// A trace has the positions at which a value occurs. Zero means nowhere.
type trace struct{ first, firstServed, lastServed int }

func newProvenance() provenance {
	return provenance{
		lastSubmission: map[int]*submission{}, submissionByReply: map[int]*submission{},
		recordIDs: map[string]bool{}, cookies: map[string]*cookieUsage{}, traces: map[string]*trace{},
	}
}

func (f *finder) beginEntity(e entity) {
	if f.current.fromClient {
		s := &submission{entity: e, at: f.current}
		f.submissions, f.lastSubmission[e.exchange.ID] = append(f.submissions, s), s
	} else if s := f.lastSubmission[e.exchange.ID]; s != nil {
		f.submissionByReply[f.current.position] = s
	}
}

func (f *finder) addInput(in input) {
	s := f.submissions[len(f.submissions)-1]
	if len(in.value) > maxKeyLength || s.class == namer.Static && valueclass.IsPublicName(in.name) {
		return
	}
	s.inputs = append(s.inputs, in)
	// A content hash, such as that of a persisted GraphQL query, is a constant of the program.
	if name := strings.ToLower(in.name); !strings.Contains(name, "sha256") && (s.class != namer.Static || len(name) > 1) {
		f.addKeys(in.name, in.value, false)
	}
}

func (f *finder) addTargetKeys(e entity) {
	path := e.exchange.Request.Path()
	if e.class == namer.Static { // the file name may contain a content hash
		path = path[:strings.LastIndexByte(path, '/')+1]
	}
	for segment := range strings.SplitSeq(path, "/") {
		f.addKeys("path token", unescapeAll(segment), false)
	}
}

// protocolHeaders are prefixes of request headers whose random values authorize nothing.
var protocolHeaders = []string{"sec-", "if-", "content-", "accept", "user-agent", "host", "origin", "digest", "x-client-data"}

func (f *finder) addHeaderKeys(header session.Field) {
	name := strings.ToLower(header.Name)
	if f.current.fromClient && !slices.ContainsFunc(protocolHeaders, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		f.addKeys(header.Name, header.Value, !header.Is("Referer"))
	}
}

func (f *finder) addKeys(name, value string, inHeader bool) {
	isTokenByte := isKeyByte
	if strings.Contains(value, "://") || strings.HasPrefix(value, "/") && strings.Count(value, "/") > 1 {
		value = unescapeAll(value)
		isTokenByte = valueclass.InToken // a slash or dot separates the parts of a URL
	}
	for start, end := range iterateRuns(value, isTokenByte) {
		if strings.Trim(value[end:], "=") == "" {
			end = len(value) // base64 padding
		}
		if token := strings.Trim(value[start:end], "."); valueclass.HasKeyEntropy(token) && !strings.Contains(token, Prefix) {
			f.keys = append(f.keys, keyCandidate{name, token, f.current, inHeader})
		}
	}
}

func (f *finder) addRecordID(field field) {
	if len(field.value) < 16 || len(field.value) > 64 {
		return
	}
	name := strings.ToLower(strings.Trim(field.name, "_"))
	if name == "id" || name == "sha" || strings.HasSuffix(name, "id") && uuid.Validate(field.value) == nil {
		f.recordIDs[strings.Clone(field.value)] = true
	}
}

// splitKey returns token and those of its parts that a response may have returned separately.
func splitKey(token string) []string {
	parts := []string{token}
	for _, text := range []string{token, decodeBase64(strings.TrimRight(token, "="))} {
		for start, end := range iterateRuns(text, valueclass.IsAlnum) {
			if part := text[start:end]; part != token && isOpaque(part) {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

func (f *finder) getTrace(value string) trace {
	if t := f.traces[normalizeValue(value)]; t != nil {
		return *t
	}
	return trace{}
}

func (f *finder) isServedBefore(value string, position int) bool {
	first := f.getTrace(value).firstServed
	return first != 0 && first < position
}

// traceValues fills f.traces for values, in one pass over the session.
func (f *finder) traceValues(s *session.Session, values []string) {
	var patterns []*pattern
	for _, value := range values {
		if text := normalizeValue(value); len(text) >= minPatternLength && f.traces[text] == nil {
			f.traces[text] = &trace{}
			patterns = append(patterns, &pattern{text: text, isWord: !isOpaque(text)})
		}
	}
	if patterns == nil {
		return
	}
	found, foundByResource := map[*trace]bool{}, map[resourceKey][]*trace{}
	r := replacer{matchers: []*matcher{newMatcher(patterns)}, onMatch: func(p *pattern) { found[f.traces[p.text]] = true }}
	findTraces := func(text string) []*trace {
		if r.findMatches(text, maxBase64Depth); len(found) == 0 {
			return nil
		}
		traces := slices.Collect(maps.Keys(found))
		found = map[*trace]bool{}
		return traces
	}
	for position, e := range iterateEntities(s) {
		key, isStatic := e.getResourceKey()
		traces, isKnown := foundByResource[key]
		if !isKnown && !e.isMedia() {
			if plain, err := e.Inflated(); err == nil {
				traces = slices.Clip(findTraces(zerocopy.ToString(plain.Body)))
			}
			if isStatic {
				foundByResource[key] = traces
			}
		}
		if !e.isMessage() {
			if e.From == session.Client {
				traces = append(traces, findTraces(e.Target)...)
			}
			for _, header := range e.Header {
				traces = append(traces, findTraces(header.Value)...)
			}
		}
		for _, t := range traces {
			t.first = cmp.Or(t.first, position)
			if e.From == session.Server {
				t.firstServed, t.lastServed = cmp.Or(t.firstServed, position), position
			}
		}
	}
}

// applyProvenance adds the secrets that no name or shape identifies, and determines for all secrets
// whether the client supplied them and whether they can be replaced everywhere.
func (f *finder) applyProvenance(s *session.Session, traceAllInputs bool) {
	var values []string
	for _, secret := range f.secrets {
		if secret.isClientSupplied {
			values = append(values, secret.value)
		}
	}
	for _, key := range f.keys {
		values = append(values, splitKey(key.token)...)
	}
	for _, submission := range f.submissions {
		if traceAllInputs || len(submission.inputs) <= maxAuthenticationInputs {
			for _, in := range submission.inputs {
				values = append(values, in.value)
			}
		}
	}
	f.traceValues(s, values)
	f.addAuthenticationSecrets()
	f.addClientKeys()
	for _, secret := range f.secrets {
		f.applyTrace(secret)
	}
}

// minGlobalDigits is the length from which a number is unlikely to recur as a year, amount or id.
const minGlobalDigits = 6

func (f *finder) applyTrace(s *secret) {
	if !s.isClientSupplied || len(s.value) < minPatternLength {
		return
	}
	isServed, isNumber := f.isServedBefore(s.value, s.position), valueclass.IsNumber(s.value)
	switch {
	case s.isGlobal:
		s.isClientSupplied = !isServed || s.hint == valueclass.PasswordHint && !isOpaque(s.value)
	case s.hint != valueclass.PasswordHint || valueclass.GetHint(s.value) != valueclass.NoHint:
	case isNumber:
		s.isGlobal = len(s.value) >= minGlobalDigits
	default:
		// A word that occurs nowhere earlier is not vocabulary of this application.
		first := f.getTrace(s.value).first
		s.isGlobal = first == 0 || first >= s.position
	}
}

// addClientKeys adds the high-entropy tokens that the client sent and no response returned.
func (f *finder) addClientKeys() {
	tokensByHeader := map[string]map[string]bool{}
	for _, key := range f.keys {
		if key.inHeader {
			if tokensByHeader[key.name] == nil {
				tokensByHeader[key.name] = map[string]bool{}
			}
			tokensByHeader[key.name][key.token] = true
		}
	}
	known := replacer{matchers: []*matcher{f.newGlobalMatcher()}}
	for _, key := range f.keys {
		isServed := slices.ContainsFunc(splitKey(key.token), func(part string) bool { return f.isServedBefore(part, key.position) })
		if isServed || f.recordIDs[key.token] {
			continue
		}
		if f.lookupSecret(key.token) == nil && !valueclass.HasKeyEntropy(known.remove(key.token)) {
			continue // it only wraps secrets that are already known
		}
		f.current = key.location
		if existing := f.lookupSecret(key.token); existing != nil {
			existing.isReplayed = existing.isReplayed || !key.isNoise
			continue
		}
		s := f.addSecret(candidate{name: key.name, value: key.token, hint: valueclass.KeyHint}, ByEntropy, true)
		// A header with many different values is a trace id, a nonce or a signature.
		s.isClientSupplied = !key.inHeader || len(tokensByHeader[key.name]) <= 2 && !strings.Contains(strings.ToLower(key.name), "trace")
	}
}

// newGlobalMatcher returns a matcher that replaces the global secrets found so far.
func (f *finder) newGlobalMatcher() *matcher {
	var patterns []*pattern
	for _, s := range f.secrets {
		if s.isGlobal {
			patterns = append(patterns, makeScrubPatterns(s.value)...)
		}
	}
	return newMatcher(patterns)
}

// identifierWords end the names of correlated values that authorize nothing. The reader of a bug
// report needs the real ones.
var identifierWords = valueclass.NewSet("id ids uuid guid etag match version ver v hash digest slug path name cursor")

// addDynamicValues applies the correlator's results. A replay obtains these values by itself, and a
// random one that the client sent back is a token, whatever its name.
func (f *finder) addDynamicValues(analysis *correlator.Analysis) {
	for _, value := range analysis.Values {
		if value.Kind == correlator.Input || value.Kind == correlator.Snapshot {
			continue
		}
		if known := f.lookupSecret(value.Recorded); known != nil {
			known.isClientSupplied = known.isClientSupplied && known.hint == valueclass.PasswordHint
			continue
		}
		words := valueclass.Split(value.Name)
		isShortToken := len(value.Recorded) >= 8 && isDistinctive(value.Recorded) && valueclass.IsRandom(value.Recorded) && !strings.ContainsAny(value.Recorded, " /@.:")
		isToken := isOpaque(value.Recorded) && !valueclass.IsNumber(value.Recorded) || isShortToken
		if served := f.getTrace(value.Recorded).firstServed; isToken && (len(words) == 0 || !identifierWords[words[len(words)-1]]) {
			f.current = location{position: served}
			if s := f.submissionByReply[served]; s != nil {
				f.current.exchange = s.at.exchange
			}
			f.addSecret(candidate{name: value.Name, value: value.Recorded, hint: valueclass.TokenHint}, ByCorrelation, true)
		}
	}
}

// addTypedSecret adds a value that is known to be a secret, with every input that has this value.
func (f *finder) addTypedSecret(name, value string, reason Reason) *secret {
	for _, s := range f.submissions {
		for _, in := range s.inputs {
			if in.value == value && (reason != ByBrowser || !isAccount(in)) {
				f.addInputSecret(s, in, reason)
			}
		}
	}
	f.current = location{fromClient: true}
	s := f.addSecret(candidate{name: name, value: value, hint: valueclass.PasswordHint}, reason, isSearchable(value))
	s.isClientSupplied = true
	return s
}

// addRequestedValues adds the values that the user asked to hide.
func (f *finder) addRequestedValues(options Options) {
	addValue := func(value string) *secret {
		s := f.addTypedSecret("value", value, ByRequest)
		s.isGlobal = len(value) >= minPatternLength
		return s
	}
	for _, name := range slices.Sorted(maps.Keys(options.Variables)) {
		if value := options.Variables[name]; value != "" {
			s := addValue(value)
			s.text, s.placeholder = s.value, name
		}
	}
	for _, value := range options.Hide {
		if value != "" {
			addValue(value)
		}
	}
}
