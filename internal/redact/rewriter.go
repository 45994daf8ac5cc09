package redact

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

// A rewriter replaces the secrets of a finder with their placeholders.
type rewriter struct {
	*finder
	replacer
	decoder, encoder *codecs.Context
	staticBodies     map[bodyKey][]byte
	localSecrets     *matcher // those that are not global
	exclusions       []Exclusion
	embeddedErr      error // of an archive inside the current body
}

// A bodyKey identifies a static body that several exchanges share.
type bodyKey struct {
	start *byte
	size  int
}

func newRewriter(f *finder, binder *codecs.Binder) *rewriter {
	w := &rewriter{finder: f, decoder: binder.NewContext(), encoder: binder.NewContext(), staticBodies: map[bodyKey][]byte{}}
	var globalPatterns, localPatterns []*pattern
	for _, s := range f.secrets {
		if s.isGlobal {
			globalPatterns = append(globalPatterns, s.makePatterns()...)
		} else if s.hint >= valueclass.TokenHint {
			w.findByContext = w.findLocalSecrets
			if valueclass.IsNumber(s.value) {
				localPatterns = append(localPatterns, &pattern{text: s.value, placeholder: s.placeholder, isWord: true})
			}
		}
	}
	w.matchers, w.localSecrets = []*matcher{newMatcher(globalPatterns)}, newMatcher(localPatterns)
	w.rewriteEmbedded = func(data []byte) []byte {
		rewritten, err := rewriteArchive(data, w.replaceBytes)
		if err != nil {
			w.embeddedErr = err
		}
		return rewritten
	}
	return w
}

func (w *rewriter) close() {
	w.decoder.Close()
	w.encoder.Close()
}

func (w *rewriter) rewriteSession(s *session.Session) {
	// Headers select the codecs, so they change last.
	for _, e := range iterateEntities(s) {
		w.rewriteBody(e)
	}
	for _, x := range s.Exchanges {
		w.rewriteExchange(x)
	}
	for i := range s.Marks {
		s.Marks[i].Text = w.replace(s.Marks[i].Text)
	}
	s.Notes = w.replaceAll(s.Notes)
}

// listTypedValues returns the distinct typed values that contain no secret.
func (w *rewriter) listTypedValues() (values []TypedValue) {
	isListed := map[string]bool{}
	for _, s := range w.submissions {
		for _, in := range s.inputs {
			isTrivial := len(in.value) < 3 || s.class == namer.Noise || s.class == namer.Static
			if !isTrivial && !isListed[in.value] && w.isTyped(s, in) && w.replaceValue(in.candidate) == in.value {
				isListed[in.value] = true
				values = append(values, TypedValue{s.exchange.ID, w.replace(in.name), in.value})
			}
		}
	}
	return values
}

// getLocalPlaceholder returns the placeholder of a secret that is too common to be searched for.
func (w *rewriter) getLocalPlaceholder(c candidate) (string, bool) {
	if w.findByContext == nil {
		return "", false
	}
	s := w.lookupSecret(c.value)
	if s != nil && !s.isGlobal && (c.hint >= valueclass.TokenHint || slices.Contains(s.fieldNames, c.name)) {
		return s.placeholder, true
	}
	return "", false
}

// findLocalSecrets finds those secrets in pairs, in shapes, and in prose such as "your PIN is 2024".
func (w *rewriter) findLocalSecrets(l *layer) (matches []match) {
	for _, c := range slices.AppendSeq(slices.Collect(scanPairs(l.text, w.hints, false)), scanShapes(l.text)) {
		// A placeholder in the position of a JSON number would be a syntax error.
		if placeholder, ok := w.getLocalPlaceholder(c); ok && !strings.HasSuffix(strings.TrimRight(l.text[max(0, c.start-8):c.start], " "), `":`) {
			matches = append(matches, l.newMatch(c.start, c.end, edit{c.start, c.end, url.QueryEscape(placeholder)}))
		}
	}
	const labelDistance = 20
	for start, p := range w.localSecrets.findLongest(l.text) {
		before := l.text[max(0, start-labelDistance):start]
		before = before[strings.LastIndexAny(before, "\",;&\n")+1:]
		if slices.ContainsFunc(valueclass.Split(before), valueclass.IsPasswordName) {
			matches = append(matches, p.newMatch(l, start))
		}
	}
	return matches
}

func (w *rewriter) replaceValue(c candidate) string {
	if placeholder, ok := w.getLocalPlaceholder(c); ok {
		return placeholder
	}
	return w.replace(c.value)
}

func (w *rewriter) replaceAll(texts []string) (replaced []string) {
	for _, text := range texts {
		replaced = append(replaced, w.replace(text))
	}
	return replaced
}

// replaceBytes keeps the length of binary content, which may contain length fields.
func (w *rewriter) replaceBytes(data []byte) []byte {
	text := string(data)
	if matches := w.findMatches(text, maxBase64Depth); matches != nil {
		return []byte(applyMatches(text, matches, isBinary(text)))
	}
	return data
}

func isBinary(text string) bool { return !utf8.ValidString(text) || strings.Contains(text, "\x00") }

func (w *rewriter) rewriteExchange(x *session.Exchange) {
	x.Name, x.Notes = w.replace(x.Name), w.replaceAll(x.Notes)
	x.Request.Target = w.rewriteURL(x.Request.Target)
	x.Request.Header, x.Request.Trailer = w.rewriteHeaders(x.Request.Header), w.rewriteHeaders(x.Request.Trailer)
	if r := x.Response; r != nil {
		r.Reason, r.Header, r.Trailer = w.replace(r.Reason), w.rewriteHeaders(r.Header), w.rewriteHeaders(r.Trailer)
	}
	if x.Failure != nil {
		failure := *x.Failure
		failure.Cause = w.replace(failure.Cause)
		x.Failure = &failure
	}
	for i := range x.Messages {
		x.Messages[i].Name = w.replace(x.Messages[i].Name)
	}
}

func (w *rewriter) rewriteURL(target string) string {
	path, query, ok := strings.Cut(target, "?")
	if !ok {
		return w.replace(path)
	}
	parameters := strings.Split(query, "&")
	for i, parameter := range parameters {
		rawName, value, _ := strings.Cut(parameter, "=")
		name := unescapeAll(rawName)
		if placeholder, ok := w.getLocalPlaceholder(candidate{name: name, value: unescapeQueryValue(value), hint: w.getFieldHint(name, true)}); ok {
			parameters[i] = rawName + "=" + url.QueryEscape(placeholder)
		}
	}
	return w.replace(path + "?" + strings.Join(parameters, "&"))
}

func (w *rewriter) rewriteHeaders(headers session.Header) session.Header {
	headers = slices.Clone(headers)
	for i, header := range headers {
		switch {
		case header.Is("Cookie") || header.Is("Set-Cookie"):
			headers[i].Value = w.rewriteCookies(header)
		case header.Is("Referer") || header.Is("Location"):
			headers[i].Value = w.rewriteURL(header.Value)
		case isAuthorization(header):
			c, userInfo := parseAuthorization(header.Value)
			if userInfo == "" {
				headers[i].Value = header.Value[:c.start] + w.replaceValue(c)
			} else {
				headers[i].Value = "Basic " + base64.StdEncoding.EncodeToString([]byte(w.replace(userInfo[:c.start])+w.replaceValue(c)+userInfo[c.end:]))
			}
		default:
			headers[i].Value = w.replaceValue(candidate{value: header.Value, hint: w.hints.get(header.Name), name: header.Name})
		}
	}
	return headers
}

func (w *rewriter) rewriteCookies(header session.Field) string {
	parts := strings.Split(header.Value, ";")
	for i, part := range parts {
		name, value, _ := strings.Cut(part, "=")
		if c, ok := w.classifyCookie(strings.TrimSpace(name), strings.TrimSpace(value)); ok && (i == 0 || header.Is("Cookie")) {
			if s := w.lookupSecret(c.value); s != nil && !s.isGlobal {
				parts[i] = name + "=" + url.PathEscape(s.placeholder)
			}
		}
	}
	return w.replace(strings.Join(parts, ";"))
}

func (w *rewriter) rewriteBody(e entity) {
	body := e.body
	body.XML = nil
	if body.Size == 0 {
		return
	}
	w.embeddedErr = nil
	data, err := w.redactContent(e)
	// A digest of the recorded body would allow an offline guessing attack on a password.
	removedHeaders := []string{"Content-MD5", "Digest", "Content-Digest", "Repr-Digest"}
	switch {
	case err != nil:
		w.addExclusion(e, fmt.Sprintf("body of %d bytes", body.Size), err)
		data, body.Codec, removedHeaders = nil, "", append(removedHeaders, "Content-Encoding")
	case bytes.Equal(data, body.Data):
		return
	case w.embeddedErr != nil:
		w.addExclusion(e, "file in the body", w.embeddedErr)
	}
	body.Data, body.Size, body.Stream = data, int64(len(data)), nil
	if e.isMessage() {
		return
	}
	headers := &e.exchange.Request.Header
	if e.From == session.Server {
		headers = &e.exchange.Response.Header
	}
	*headers = headers.Without(removedHeaders...)
	if _, ok := headers.Lookup("Content-Length"); ok {
		*headers = headers.With("Content-Length", strconv.Itoa(len(data)))
	}
}

func (w *rewriter) addExclusion(e entity, subject string, err error) {
	cause := w.replace(err.Error())
	w.exclusions = append(w.exclusions, Exclusion{e.exchange.ID, e.From, cause})
	e.exchange.Notes = append(slices.Clip(e.exchange.Notes), fmt.Sprintf("a %s from the %s is excluded because it may contain secrets: %s", subject, e.From, cause))
}

// redactContent returns the redacted body of e, in its content encoding.
func (w *rewriter) redactContent(e entity) ([]byte, error) {
	if !e.body.Loaded() {
		return nil, fmt.Errorf("it exceeds the search limit of %d MiB", codecs.MaxSize>>20)
	}
	if codec := e.body.Codec; codec != "" && w.decoder.Binder().Decoder(codec) == nil {
		return nil, fmt.Errorf("its codec %q is not loaded; load the plug-in that recorded it", codec)
	}
	key, isStatic := bodyKey{&e.Body[0], len(e.Body)}, e.isStaticResponse()
	if data, ok := w.staticBodies[key]; ok && isStatic {
		return data, nil
	}
	plain, err := e.Inflated()
	if err != nil {
		return nil, err
	}
	data := plain.Body
	if w.isCleanText(e, data) {
		return e.Body, nil
	}
	if container, encoding := detectContainer(data); !isStatic && (container == "" || encoding != "") {
		if data, err = w.editFields(e, plain); err != nil {
			return nil, err
		}
	}
	// This pass reaches what no codec did: names, comments, undecoded bytes and archives.
	if data, err = rewriteArchive(data, w.replaceBytes); err != nil {
		return nil, err
	}
	switch {
	case bytes.Equal(data, plain.Body):
		data = e.Body
	case plain != e.Entity:
		data, err = codecs.Deflate(e.Header.Get("Content-Encoding"), data)
	}
	if isStatic && err == nil {
		w.staticBodies[key] = data
	}
	return data, err
}

// isCleanText avoids decoding text in which a search finds no secret.
func (w *rewriter) isCleanText(e entity, data []byte) bool {
	if codec := e.body.Codec; codec != "json" && codec != "html" || e.isStaticResponse() || w.hasSecretField[e.body] || w.findByContext != nil && e.From == session.Client {
		return false
	}
	text := string(data)
	return !isBinary(text) && w.findMatches(text, maxBase64Depth) == nil
}

// editFields replaces secrets through the codec of plain, which maintains lengths and the charset.
func (w *rewriter) editFields(e entity, plain *codecs.Entity) ([]byte, error) {
	if start, end, ok := findCommandPassword(e, plain.Body); ok {
		return w.rewriteCommand(string(plain.Body), start, end), nil
	}
	document, err := w.decoder.Decode(plain)
	if document == nil {
		if name, _ := detectContainer(plain.Body); name == "" && bytes.Contains(plain.Body, []byte(zipSignature+"\x14\x00")) {
			return nil, errors.New("undecoded content has an embedded ZIP archive")
		}
		if e.body.Codec != "" && !errors.Is(err, codecs.ErrNoCodec) && isBinary(string(plain.Body)) {
			return nil, fmt.Errorf("its codec %q failed: %w", e.body.Codec, err)
		}
		return plain.Body, nil
	}
	var edits []codecs.Edit
	for field := range iterateFields(document.Root, w.hints) {
		c := w.classifyField(field, e.From, document.Codec)
		if e.From == session.Server && isPositional(c.name) {
			c.name = "" // a position in a response is no evidence for a position in a request
		}
		value := w.replaceValue(c)
		if value == field.value {
			continue
		}
		if valueclass.IsNumber(field.value) && !valueclass.IsNumber(value) && !isString(field.Node) {
			if field.Span().Escaping == nil {
				value = "0" // a binary number cannot contain a variable name
			} else if e.From == session.Client && field.Node.Attr("type") == "number" {
				value += NumberSuffix
			}
		}
		edits = append(edits, codecs.Edit{At: field.Ref, Value: value})
	}
	if len(edits) == 0 && !w.decoder.Binder().IsStateful(document.Codec) {
		return plain.Body, nil
	}
	return w.encoder.Edit(plain, document, edits)
}

// rewriteCommand replaces the password of a line protocol, and its length prefix if it has one.
func (w *rewriter) rewriteCommand(line string, start, end int) []byte {
	value, before := w.replaceValue(candidate{value: line[start:end], hint: valueclass.PasswordHint}), line[:start]
	if prefix, ok := strings.CutSuffix(before, fmt.Sprintf("$%d\r\n", end-start)); ok {
		before = fmt.Sprintf("%s$%d\r\n", prefix, len(value))
	}
	return []byte(before + value + line[end:])
}
