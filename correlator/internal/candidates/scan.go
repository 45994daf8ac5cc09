package candidates

import (
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/formats/rsc"
	"github.com/reprise/reprise/internal/valueclass"
)

// MaxSearchedLength is that of the longest request text in which substrings are searched. A
// longer one is an upload.
const MaxSearchedLength = 256 << 10

// A RequestValueIndex maps each value that the client sends to the Order of its last use.
// Responses are searched for these values only.
type RequestValueIndex map[string]int

// Add indexes the values of a request or client message.
func (index RequestValueIndex) Add(ctx *codecs.Context, d *Document) {
	order := d.Event.Order
	addSubstrings := func(text string) {
		WalkSubstrings(text, func(start, end int) bool {
			index[text[start:end]] = order
			return false
		})
	}
	var add func(l Location)
	add = func(l Location) {
		index[l.Text] = order
		if canonical := Canonicalize(l.Text); canonical != "" {
			index[canonical] = order
		}
		if !l.WalkNested(ctx, add) && len(l.Text) <= MaxSearchedLength {
			addSubstrings(l.Text)
		}
	}
	d.Walk(add)
	for _, header := range d.Event.Entity.Header {
		if suffix := GetNameSuffix(header.Name); suffix != "" {
			index[suffix] = order
		}
	}
	if body := d.Event.Entity.Body; d.Codec == "" && len(body) <= MaxSearchedLength {
		addSubstrings(string(body))
	}
}

// GetNameSuffix returns what follows the last hyphen of a header or cookie name, if that may be
// an identifier, and otherwise "".
func GetNameSuffix(name string) string {
	i := strings.LastIndexByte(name, '-')
	if suffix := name[i+1:]; i > 0 && len(suffix) >= 4 && (valueclass.Varies(suffix) || suffix == strings.ToUpper(suffix)) {
		return suffix
	}
	return ""
}

// Canonicalize returns a key that is equal for the forms of a token that differ in letter case
// and hyphens, or "" if text is too short or too long for that to be evidence.
func Canonicalize(text string) string {
	if len(text) < 10 || len(text) > 64 || strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r != '-' && !valueclass.IsAlnum(byte(r)) }) {
		return ""
	}
	return "\x00" + strings.ToLower(strings.ReplaceAll(text, "-", ""))
}

// A ScanResult is what one server event contains of the indexed values.
type ScanResult struct {
	Sources   []*Source
	Pages     []*Document // the HTML documents that have form controls
	Data      *Document   // the view, if the body is structured data
	Constants []string    // tokens in a script that is the same for all users
}

// maxDataScriptSize is that of the largest script that is searched as data.
const maxDataScriptSize = 32 << 10

// Scan searches a server event for the values that the client sends after it.
func (index RequestValueIndex) Scan(ctx *codecs.Context, e *Event) *ScanResult {
	s := scanner{index: index, ctx: ctx, event: e, firstSources: map[sourceKey]*Source{}}
	if e.IsStatic {
		if !strings.HasSuffix(e.Entity.Header.MediaType(), "script") {
			headers := *e.Entity
			headers.Body = nil
			s.scanDocument(&Document{Event: e, Root: codecs.BuildView(&headers, nil)})
			return &s.result
		}
		if plain, err := e.Entity.Inflated(); err == nil && IsSharedScript(plain) {
			s.scanConstants(string(plain.Body))
			return &s.result
		}
	}
	d := Decode(ctx, e)
	s.scanDocument(d)
	s.scanServerComponents(d)
	if body := d.Root.FindChild("body"); body != nil && body.Text == "" && d.Codec != "html" && !e.IsStatic {
		s.result.Data = d
	}
	return &s.result
}

// IsSharedScript reports whether a script is large and the same for all users.
func IsSharedScript(script *codecs.Entity) bool {
	cacheControl := script.Header.Get("Cache-Control")
	isPrivate := strings.Contains(cacheControl, "no-store") || strings.Contains(cacheControl, "private")
	return len(script.Body) > maxDataScriptSize && (!isPrivate || script.Header.Get("Last-Modified") != "" || len(script.Body) > 16*maxDataScriptSize)
}

type sourceKey struct{ text, field string }

type scanner struct {
	index        RequestValueIndex
	ctx          *codecs.Context
	event        *Event
	result       ScanResult
	firstSources map[sourceKey]*Source
}

func (s *scanner) isSentLater(text string) bool { return s.index[text] > s.event.Order }

func (s *scanner) scanConstants(script string) {
	WalkSubstrings(script, func(start, end int) bool {
		if _, isSent := s.index[script[start:end]]; isSent && end-start >= 8 {
			s.result.Constants = append(s.result.Constants, strings.Clone(script[start:end]))
		}
		return end-start < 16
	})
}

func (s *scanner) scanDocument(d *Document) {
	hasControls := false
	d.Walk(func(l Location) {
		isPage := l.IsInPage()
		hasControls = hasControls || isPage && (l.Attr == "name" || l.Node().Name == "input")
		switch {
		case isPage && (l.Attr == "class" || l.Attr == "style" || l.Attr == "" && l.Node().Name == "style"):
		case isPage && (l.Attr == "href" || l.Attr == "src" || strings.HasSuffix(l.Attr, "action")):
			s.scanText(l, !l.isScript())
		default:
			s.scanText(l, l.BodyIndex() < 0 && l.Node().Name == "location")
		}
	})
	if hasControls {
		s.result.Pages = append(s.result.Pages, d)
	}
}

// scanServerComponents searches the payload that a page embeds in several scripts, which may
// split it anywhere.
func (s *scanner) scanServerComponents(d *Document) {
	plain, err := s.event.Entity.Inflated()
	if err != nil || d.Codec != "html" || !rsc.IsEmbedded(plain.Body) {
		return
	}
	if payload, err := s.ctx.DecodeAs("rsc-page", &codecs.Entity{Body: plain.Body}); err == nil {
		text := codecs.Leaf("text", string(plain.Body))
		outer := &Location{Document: d, Ancestors: []*codecs.Node{d.Root.Add(text), text}, Text: text.Text}
		s.scanDocument(&Document{Event: s.event, Outer: outer, Codec: payload.Codec, Root: payload.Root})
	}
}

func (s *scanner) scanText(l Location, isLink bool) {
	s.addSource(l)
	if l.IsKey {
		return
	}
	scanPart := func(part Location) { s.scanText(part, false) }
	if isLink || IsURL(l.Text) {
		new(l).walkParts(true, scanPart)
		return
	}
	if inner := l.decodeNested(s.ctx); inner != nil {
		s.scanDocument(inner)
		return
	}
	if strings.ContainsAny(l.Text, "%&") && new(l).walkParts(false, scanPart) {
		return
	}
	WalkSubstrings(l.Text, func(start, end int) bool {
		text := l.Text[start:end]
		if isJWT := len(text) > 40 && IsJWT(text); isJWT || s.isSentLater(text) && !isBase64Fragment(l.Text, start, end) && !IsDatePart(l.Text, start, end) {
			substring := new(l).Slice(start, end)
			s.addSource(substring)
			if inner := substring.decodeNested(s.ctx); inner != nil {
				s.scanDocument(inner)
			}
		}
		return false
	})
}

// maxSourcesPerField bounds the sources of one value under one name in one event.
const maxSourcesPerField = 4

func (s *scanner) addSource(l Location) {
	text := l.Text
	// What a redirect after a write names may identify a row, even if the client never sends it.
	isRedirectPart := l.IsURLPart() && l.BodyIndex() < 0 && s.event.RespondsToWrite()
	if !s.isSentLater(text) && !isRedirectPart {
		if text = Canonicalize(text); l.IsInPage() || !s.isSentLater(text) || !valueclass.IsRandom(l.Text) && !valueclass.HasDigit(l.Text) && strings.ToLower(l.Text[1:]) == l.Text[1:] {
			return
		}
	}
	if l.Outer == nil && len(text) < 4 && l.IsInPage() && l.Attr != "value" && l.Attr != "content" &&
		!strings.HasPrefix(l.Attr, "data-") && (l.Attr != "" || len(l.Node().Attrs) == 0) {
		return // a short number or word in markup or prose
	}
	at := l.Retain()
	source := &Source{Location: at, Key: text, Field: DescribeField(at)}
	key := sourceKey{text, source.Field.Name + "\x00" + strings.Join(source.Field.Owner, " ")}
	first := s.firstSources[key]
	if first == nil {
		first = source
		s.firstSources[key] = first
	}
	source.signature, source.first = key.field, first
	if first.occurrenceCount++; first.occurrenceCount <= maxSourcesPerField {
		s.result.Sources = append(s.result.Sources, source)
	}
}
