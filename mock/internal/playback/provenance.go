package playback

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

const (
	minTokenLength  = 5
	minRandomLength = 8
	// minMachineLength is the length from which a random token is unlikely to be typed.
	minMachineLength = 16
	// maxScannedValue is the size of the largest value that is searched for volatile segments.
	maxScannedValue = 256 << 10
)

// A tokenHistory is the provenance of a token that the client sent.
type tokenHistory struct {
	firstSender *requestFingerprint // nil until the scan reaches the first request that contains it
	isServed    bool                // a response contained it before any request did
	isFormState bool                // it was served in a cookie, a hidden input or a meta element
	isEchoed    bool                // a response repeated it after the client had sent it
	isGenerated bool                // its first use is classified as client-generated
}

// A classifier decides, by the provenance of each request value, how closely a live value must
// equal it.
type classifier struct {
	*Player
	tokens map[string]*tokenHistory
	// scriptInputs names the hidden inputs that were served empty, for a script to fill in.
	scriptInputs map[string]bool
}

// A sentEntity is a recorded request or client message.
type sentEntity struct {
	*requestFingerprint
	exchange  *recordedExchange
	at        time.Time
	isMessage bool
}

var (
	formStateTag   = regexp.MustCompile(`(?i)<meta\s[^>]*>|<input\s[^>]*hidden[^>]*>`)
	nameAttribute  = regexp.MustCompile(`(?i)\sname=["']?([^"'\s>]+)`)
	valueAttribute = regexp.MustCompile(`(?i)\s(?:value|content)=["']?[^"'\s>]`) // not empty
	uuidText       = regexp.MustCompile(`[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}`)
	base64Text     = regexp.MustCompile(`^[A-Za-z0-9+/]{16,}={0,2}$`)
	// fractionText matches a measured or random floating-point number, which no user types.
	fractionText = regexp.MustCompile(`^-?\d+\.\d{7,}$`)
	jsonpPrefix  = regexp.MustCompile(`^\s*(?:/\*\*/\s*)?(?:typeof [\w$.]+ ===? ['"]function['"] && )?([\w$.]+)\(`)
	callbackName = regexp.MustCompile(`^[\w$.]{1,200}$`)
)

// scanTokens visits the runs of letters, digits, dashes and underscores. A percent or backslash
// escape is a separator.
func scanTokens(text string, visit func(start, end int)) {
	for start, i := 0, 0; i <= len(text); i++ {
		if i < len(text) && valueclass.InToken(text[i]) {
			continue
		}
		if i > start {
			visit(start, i)
		}
		switch rest := text[i:]; {
		case len(rest) > 2 && rest[0] == '%' && rest[1] >= '0' && rest[1] <= '7':
			i += 2
		case len(rest) > 5 && strings.HasPrefix(rest, `\u00`):
			i += 5
		case strings.HasPrefix(rest, `\n`):
			i++
		}
		start = i + 1
	}
}

// analyzeRequests computes the fingerprint of every request and client message. It returns the
// decoded client messages.
func (t *Player) analyzeRequests(exchanges []*session.Exchange) map[*session.Message]*codecs.Entity {
	c := &classifier{Player: t, tokens: map[string]*tokenHistory{}, scriptInputs: map[string]bool{}}
	ctx := t.Binder.NewContext()
	defer ctx.Close()
	timeline, decoded := session.Timeline(exchanges), map[*session.Message]*codecs.Entity{}
	sent := make([]*sentEntity, len(timeline))
	for i, event := range timeline {
		k := t.byExchange[event.Exchange]
		var e *codecs.Entity
		if event.Kind == session.RequestSent {
			e, sent[i] = codecs.RequestOf(k.Exchange), &sentEntity{&k.request, k, event.At, false}
			e.FormCharset = t.formCharsets[e.Method+k.Request.Path()]
		} else if m := event.Message; m != nil && m.From == session.Client && m.IsData() && k.stream != nil {
			e, sent[i] = codecs.MessageOf(k.Exchange, m), &sentEntity{&k.stream.getClientMessage(m.Seq).requestFingerprint, k, event.At, true}
			decoded[m] = e
		} else {
			continue
		}
		e.Decoded, _ = ctx.Decode(e) // a body that does not decode is compared as bytes
		c.collectFields(sent[i], e)
	}
	for i, event := range timeline {
		if s := sent[i]; s != nil {
			c.markSent(s)
		} else if event.From() == session.Server {
			c.scanResponse(event)
		}
	}
	for _, s := range sent {
		if s != nil {
			c.classifyFields(s)
		}
	}
	return decoded
}

func (c *classifier) collectFields(s *sentEntity, e *codecs.Entity) {
	s.keys = map[string]bool{}
	c.flatten(e, e.Decoded, func(f field) {
		if r := s.exchange.Response; f.key == "header/range" && (r == nil || r.Status != http.StatusPartialContent) {
			return
		}
		f.value, f.node = c.normalizeValue(f.value), nil
		s.fields, s.keys[f.key] = append(s.fields, f), true
		scanTokens(f.value, func(start, end int) {
			if token := f.value[start:end]; len(token) >= minTokenLength && c.tokens[token] == nil {
				c.tokens[token] = new(tokenHistory)
			}
		})
	})
}

// forEachToken visits the tokens of text that the client sends at some time.
func (c *classifier) forEachToken(text string, visit func(token string, history *tokenHistory)) {
	scanTokens(text, func(start, end int) {
		if end-start >= minTokenLength {
			if history := c.tokens[text[start:end]]; history != nil {
				visit(text[start:end], history)
			}
		}
	})
}

func (c *classifier) hasToken(text string, test func(*tokenHistory) bool) (found bool) {
	c.forEachToken(text, func(_ string, history *tokenHistory) { found = found || test(history) })
	return found
}

func isServed(history *tokenHistory) bool { return history.isServed }

func (c *classifier) markSent(s *sentEntity) {
	if !s.isMessage {
		e := codecs.RequestOf(s.exchange.Exchange)
		s.cookieNames, s.cookies = c.appendCookieNames(nil, e), map[string]string{}
		for name, value := range e.Cookies() {
			s.cookies[name] = c.normalizeValue(value)
		}
	}
	for _, f := range s.fields {
		c.forEachToken(f.value, func(_ string, history *tokenHistory) {
			if history.firstSender == nil {
				history.firstSender = s.requestFingerprint
			}
		})
	}
}

// scanResponse notes which of the client's tokens a server event contains.
func (c *classifier) scanResponse(event session.Event) {
	k := c.byExchange[event.Exchange]
	response := k.response
	if event.Message != nil {
		message := k.stream.getServerMessage(event.Message.Seq)
		if message == nil {
			return
		}
		response = message.response
	}
	if response == nil || response.entity.Channel != k.ID {
		return
	}
	scan := func(text string, isFormState bool) {
		c.forEachToken(text, func(token string, history *tokenHistory) {
			if history.firstSender == nil || history.isServed {
				history.isServed, history.isFormState = true, history.isFormState || isFormState
			} else if history.isEchoed = true; !response.clientTokens[token] {
				response.clientTokens[strings.Clone(token)] = true
			}
		})
	}
	scanWithClaims := func(text string, isFormState bool) {
		scan(text, isFormState)
		for _, token := range findJWTs(text) {
			response.hasJWT = true
			c.signer.addAlgorithm(token)
			scan(string(decodeJWTPart(token, 1)), isFormState)
		}
	}
	e := response.entity
	if event.Kind == session.ResponseHeaders {
		for name := range e.Cookies() {
			c.clients.cookies[name] = true
		}
		for _, f := range e.Header {
			scanWithClaims(f.Value, f.Is("Set-Cookie"))
		}
		return
	}
	kind, _, _ := strings.Cut(e.Header.MediaType(), "/")
	plain, err := e.Inflated()
	if err != nil || slices.Contains([]string{"image", "font", "audio", "video"}, kind) {
		return
	}
	text := string(plain.Body)
	scanWithClaims(text, false)
	c.signer.inspectDocument(response, text)
	if media := e.Header.MediaType(); media == "text/html" {
		for _, tag := range formStateTag.FindAllString(text, -1) {
			scan(tag, true)
			if name := nameAttribute.FindStringSubmatch(tag); name != nil && !valueAttribute.MatchString(tag) {
				c.scriptInputs[strings.Clone(name[1])] = true
			}
		}
	} else if m := jsonpPrefix.FindStringSubmatch(text[:min(len(text), 512)]); m != nil && event.Message == nil {
		k.jsonpCallback = strings.Clone(m[1])
	}
	if !isText(plain.Body) { // in a binary format, a length or a tag may adjoin a token
		c.scanBinary(text)
	}
}

// scanBinary marks the tokens as served that occur within longer runs of token characters.
func (c *classifier) scanBinary(data string) {
	scanTokens(data, func(start, end int) {
		for i := start; i < min(start+3, end); i++ {
			for j := max(i+minRandomLength, end-3); j <= end; j++ {
				if history := c.tokens[data[i:j]]; history != nil && history.firstSender == nil {
					history.isServed = true
				}
			}
		}
	})
}

func (c *classifier) classifyFields(s *sentEntity) {
	for i := range s.fields {
		f := &s.fields[i]
		f.mode = c.classifyField(f, s)
		s.isPatterned = s.isPatterned || f.mode == matchPattern || f.mode == matchCallback
		// A client that generates a session name for a path may also draw a number to precede it.
		if previous := &s.fields[max(0, i-1)]; f.inPath() && f.mode == matchPattern && s.isFromScript() && valueclass.IsNumber(previous.value) && len(previous.value) == 3 {
			previous.mode = matchPreferred
		}
	}
}

// isFromScript reports whether a page's script built the entity, as opposed to a link or a form.
func (s *sentEntity) isFromScript() bool {
	return namer.IsBrowser(s.exchange.Exchange) && s.exchange.class != namer.Page
}

func (c *classifier) classifyField(f *field, s *sentEntity) matchMode {
	k, hint := s.exchange, valueclass.GetHint(f.name)
	wasServed := c.hasToken(f.value, isServed)
	isIdentifier := valueclass.IsRecordIDName(f.name)
	switch {
	case isRedacted(f.value) || slices.ContainsFunc(c.Ignore, func(name string) bool { return strings.EqualFold(name, f.name) || name == f.key }):
		return matchAny
	case f.key == "header/authorization":
		// An API key that the server never returned may differ between environments.
		if strings.HasPrefix(strings.ToLower(f.value), "basic ") || wasServed && !strings.Contains(f.value, jwtPlaceholder) {
			return matchExact
		}
		return matchPreferred
	case f.inHeader() && k.varies(f.name):
		return matchVariant
	case f.inHeader() && !slices.Contains(dispatchHeaders, f.name):
		if valueclass.IsPerRequestName(f.name) {
			return matchAny
		} else if isIdentifier && (!valueclass.IsRandom(f.value) || wasServed) {
			return matchExact
		}
		// The other headers never cause a miss, but the client's tokens in them are echoed.
		f.isOptional = true
	case hint == valueclass.PasswordHint && (!s.isFromScript() || len(f.value) < 2*minMachineLength):
		return matchExact
	case f.inQuery() && f.value == k.jsonpCallback && f.value != "":
		return matchCallback
	case valueclass.IsPerRequestName(f.name) && !wasServed, f.name == "id" && f.inEnvelope, fractionText.MatchString(f.value) && s.isFromScript():
		return matchAny
	case strings.Contains(f.value, jwtPlaceholder) && !f.inPath(),
		// A measurement, such as a scroll position, depends on whether its script has run yet.
		c.scriptInputs[f.name] && f.inBody() && !isIdentifier && (f.value == "" || valueclass.IsNumber(f.value)),
		// Anti-forgery tokens and serialized page state select no response.
		len(f.value) >= minRandomLength && !f.inPath() && !isIdentifier && wasServed && hint == valueclass.TokenHint && k.isWrite,
		len(f.value) >= minMachineLength && !f.inPath() && !isIdentifier && valueclass.IsRandom(f.value) && !strings.Contains(f.value, " ") &&
			c.hasToken(f.value, func(h *tokenHistory) bool { return h.isFormState }):
		return matchPreferred
	}
	f.segments = c.splitIntoSegments(f, s)
	if slices.ContainsFunc(f.segments, func(p valueSegment) bool { return p.kind != literalSegment }) {
		if len(f.segments) == 1 && f.inQuery() && f.segments[0].kind != relativeTimeSegment && !isIdentifier && !c.hasToken(f.value, func(h *tokenHistory) bool { return h.isEchoed }) {
			f.isOptional = true // a cache buster
		}
		return matchPattern
	}
	if f.segments = nil; f.isOptional {
		return matchPreferred
	}
	return matchExact
}

// isRedacted reports whether a value contains the placeholder of a redacted secret.
func isRedacted(value string) bool {
	if encoded, ok := strings.CutPrefix(value, "Basic "); ok {
		credentials, _ := base64.StdEncoding.DecodeString(encoded) // a partial result suffices
		value = string(credentials)
	}
	return strings.Contains(value, redact.Prefix)
}

// splitIntoSegments splits a value at its client-generated tokens and its times.
func (c *classifier) splitIntoSegments(f *field, s *sentEntity) (segments []valueSegment) {
	text := f.value
	if len(text) < minTokenLength || len(text) > maxScannedValue {
		return nil
	}
	if fractionText.MatchString(text) && text[0] == '0' ||
		base64Text.MatchString(text) && strings.ContainsAny(text, "+/=") && !c.hasToken(text, isServed) && c.isGenerated(text, new(tokenHistory), f, s) {
		return []valueSegment{{kind: generatedSegment, text: text}}
	}
	done := 0
	add := func(start, end int, p valueSegment) {
		if start > done {
			segments = append(segments, valueSegment{text: text[done:start]})
		}
		p.text, done = text[start:end], end
		segments = append(segments, p)
	}
	times := anyTime.FindAllStringIndex(text, -1)
	scanTokens(text, func(start, end int) {
		token := text[start:end]
		history := c.tokens[token]
		for len(times) > 0 && times[0][0] < start {
			times = times[1:]
		}
		switch {
		case start < done || history == nil && len(times) == 0:
		case len(times) > 0 && times[0][0] == start && times[0][1] >= end:
			sentTime, isDate := parseTime(text[start:times[0][1]])
			if sentTime.IsZero() || history != nil && history.isServed && valueclass.IsNumber(token) {
				return
			}
			kind := relativeTimeSegment
			if !isDate && isNear(sentTime, s.at) {
				kind = clockSegment
			}
			add(start, times[0][1], valueSegment{kind: kind, at: s.at})
		case history == nil || history.isServed:
		case history.isGenerated && history.firstSender != s.requestFingerprint:
			add(start, end, valueSegment{kind: reusedSegment})
		case history.isGenerated || containsClock(token, s.at) || c.isGenerated(token, history, f, s):
			history.isGenerated = true
			add(start, end, valueSegment{kind: generatedSegment})
		case s.isFromScript() && (len(token) >= minRandomLength || !f.inBody()) && !strings.Contains(text, " "):
			add(start, end, valueSegment{kind: undecidedSegment})
		}
	})
	if done < len(text) {
		segments = append(segments, valueSegment{text: text[done:]})
	}
	return segments
}

// isGenerated reports whether the client generated a token that no response had contained. The
// alternative is a code that a person typed, or the ID of a record that a program knew.
func (c *classifier) isGenerated(token string, history *tokenHistory, f *field, s *sentEntity) bool {
	if len(token) < minRandomLength || !valueclass.IsRandom(token) {
		return false
	}
	k, isIdentifier := s.exchange, valueclass.IsRecordIDName(f.name)
	isSerialNumber := valueclass.IsNumber(strings.TrimLeftFunc(token, func(r rune) bool { return r > '9' || r == '-' }))
	isGenerated := uuidText.MatchString(token) || len(token) >= minMachineLength && !isSerialNumber
	isWrite := k.isWrite || s.isMessage
	switch {
	case s.isFromScript(): // a browser knows only what it was served or its user typed
		return isGenerated || !isSerialNumber && token != strings.ToUpper(token) && (isWrite && isIdentifier || !f.inBody())
	case f.inPath():
		return k.Response != nil && k.Response.Status == http.StatusCreated && k.Request.Method == http.MethodPut
	case isIdentifier: // only a write that creates a record chooses its ID
		isCreation := f.name == "id" || s.isMessage || k.Response != nil && k.Response.Status == http.StatusCreated && history.isEchoed
		return isGenerated && isWrite && isCreation && k.Request.Method != http.MethodPut && k.Request.Method != http.MethodDelete
	}
	return isGenerated && (isWrite || history.isEchoed || namer.IsBrowser(k.Exchange) || valueclass.GetHint(f.name) >= valueclass.SessionHint) ||
		!isSerialNumber && history.isEchoed && (isWrite || k.Response != nil && k.Response.Status/100 == 3)
}
