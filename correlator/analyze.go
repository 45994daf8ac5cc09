package correlator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// Analyze finds what the client sent that it had from the server, from its clock or from its
// random source. The exchanges are those to be replayed, with their bodies loaded, and typedTexts
// is what the tester is known to have typed. Time and memory are linear in the exchanges.
func Analyze(exchanges []*session.Exchange, binder *codecs.Binder, typedTexts ...string) *Analysis {
	return newAnalyzer(binder, typedTexts).run(candidates.ListEvents(exchanges, binder))
}

// An analyzer goes through a recording in order, knowing at each request what the client knew.
type analyzer struct {
	analysisBuilder
	requestValues candidates.RequestValueIndex
	sources       candidates.Index
	forms         candidates.Forms
	second        *secondRecording // nil unless calibrating

	typedTexts map[string]bool
	constants  map[string]bool   // tokens in shared scripts
	sentValues map[sentValue]int // the order of the latest request with each
	// unsourced has the order of the first request that sent each value without a source.
	unsourced map[sentValue]int
	phrases   []*Value // the latest values that are also searched within longer texts
	// undecided has, for each safe exchange, the unsettled dependencies that it rests on.
	undecided     map[int][]*Dependency
	segmentFields map[string][]candidates.Field // of each small value in the path of any request

	variables
	rowKeys
	generator
	documents
	cookieNames     map[string]string            // by value
	servedCookie    map[string]bool              // by name
	nameSuffixes    map[string]*Value            // of header and cookie names
	redirects       map[string]*candidates.Event // by normalized URL
	urlEdits        map[string][]Edit            // by normalized URL
	missingResponse *candidates.Event
}

// A sentValue is a text under a field name. Without a name, it stands for the text anywhere.
type sentValue struct {
	text, name string
	depth      int
}

func newAnalyzer(binder *codecs.Binder, typedTexts []string) *analyzer {
	a := &analyzer{
		analysisBuilder: newAnalysisBuilder(binder), requestValues: candidates.RequestValueIndex{}, sources: candidates.Index{},
		typedTexts: map[string]bool{}, constants: map[string]bool{}, sentValues: map[sentValue]int{}, unsourced: map[sentValue]int{},
		undecided: map[int][]*Dependency{}, segmentFields: map[string][]candidates.Field{},
		cookieNames: map[string]string{}, servedCookie: map[string]bool{}, nameSuffixes: map[string]*Value{},
		redirects: map[string]*candidates.Event{}, urlEdits: map[string][]Edit{},
		rowKeys: newRowKeys(), generator: newGenerator(), documents: newDocuments(),
	}
	for _, text := range typedTexts {
		a.typedTexts[text] = true
	}
	return a
}

func (a *analyzer) run(events []*candidates.Event) *Analysis {
	// The client's side is small, and determines what to search for in the server's.
	requests := map[*candidates.Event]*candidates.Document{}
	for _, e := range events {
		if e.IsFromClient() {
			requests[e] = candidates.Decode(a.ctx, e)
			a.requestValues.Add(a.ctx, requests[e])
			a.previewRequest(requests[e])
		}
	}
	lastUsedAt := map[int][]string{}
	for text, order := range a.requestValues {
		lastUsedAt[order] = append(lastUsedAt[order], text)
	}
	candidates.MapInOrder(events, a.ctx.Binder(), func(ctx *codecs.Context, e *candidates.Event) *candidates.ScanResult {
		if e.IsFromClient() {
			return nil
		}
		return a.requestValues.Scan(ctx, e)
	}, func(e *candidates.Event, scanned *candidates.ScanResult) {
		if scanned != nil {
			a.addResponse(e, scanned)
			return
		}
		a.analyzeRequest(requests[e])
		// A source keeps its tree alive, so it is released after the last use of its value.
		delete(requests, e)
		for _, text := range lastUsedAt[e.Order] {
			delete(a.sources, text)
		}
	})
	markSkippableRequests(a.Values, events)
	return a.build()
}

func (a *analyzer) addResponse(e *candidates.Event, scanned *candidates.ScanResult) {
	for _, s := range scanned.Sources {
		a.sources.Add(s)
		a.classifySource(s)
	}
	for _, text := range scanned.Constants {
		a.constants[text] = true
	}
	for _, page := range scanned.Pages {
		a.forms.Add(page)
	}
	a.addDocument(scanned.Data)
	if e.Seq == 0 {
		a.addCookies(e)
		a.addRedirect(e)
		if e.RespondsToWrite() && slices.Contains(e.Exchange.Notes, session.NoResponseBody) {
			a.missingResponse = e
		}
	}
}

// classifySource determines whether a write produced a value, or merely had it repeated.
func (a *analyzer) classifySource(s *candidates.Source) {
	e := s.Event()
	if !e.RespondsToWrite() {
		return
	}
	wasSent := func(key sentValue) bool {
		order, ok := a.sentValues[key]
		return ok && order == e.Write.Order
	}
	isInWrite := wasSent(sentValue{text: s.Text})
	s.IsEcho = wasSent(sentValue{s.Text, s.Field.Name, len(s.Ancestors)}) || isInWrite && (isRare(s.Text) || !valueclass.HasDigit(s.Text))
	isPage := s.Event().Entity.Header.MediaType() == "text/html" && s.BodyIndex() >= 0
	switch {
	case s.IsEcho, isPage && e.Write.SendsPassword:
	case valueclass.IsNumber(s.Text) && len(s.Text) < 8:
		// A number is new in its field, or is reused after a deletion.
		s.IsCreated = s.IsNew || !isPage && !isInWrite && e.Seq == 0
	default:
		s.IsCreated = s.IsFirst
	}
	if s.IsCreated {
		a.addCreatedValue(s)
	}
}

// A use is one value of a request or client message.
type use struct {
	*candidates.Location
	field      candidates.Field
	isTyped    bool
	candidates []candidate
	served     *candidates.Source // where the submitted form had it

	decision Decision
	value    *Value // what is sent, or nil for the recorded text
	template string // if it is more than the value
}

func (a *analyzer) newUse(l candidates.Location) *use {
	u := &use{Location: l.Retain()}
	u.field, u.isTyped = candidates.DescribeField(u.Location), a.typedTexts[l.Text]
	if control := a.forms.FindControl(u.Location); control != nil && control.Attr("value") != l.Text {
		switch candidates.GetControlType(control) {
		case "password":
			u.field.Name = "password"
		case "text", "search", "email", "number", "tel", "url", "textarea":
			u.isTyped = true
		}
	}
	return u
}

func (u *use) isPassword() bool { return !u.IsKey && valueclass.IsPasswordName(u.field.Name) }

// A request is the state of the analysis of one request or client message.
type request struct {
	*candidates.Document
	uses     []*use // in document order; those within one text are adjacent
	isSigned bool
	skipped  map[*codecs.Node]bool
	served   map[*codecs.Node]*candidates.Source
}

func (a *analyzer) analyzeRequest(d *candidates.Document) {
	e := d.Event
	r := &request{Document: d, skipped: map[*codecs.Node]bool{}, served: map[*codecs.Node]*candidates.Source{}}
	a.declareUnusedNames(e)
	followsRedirect := false
	if e.Seq == 0 {
		a.editReferer(e)
		a.editHeaderNames(d)
		followsRedirect = a.followRedirect(e)
		a.findServedFields(r, followsRedirect)
	}
	a.findMergedDocument(r)
	a.inspectCredentials(r)
	firstEdit := len(a.Edits)
	d.Walk(func(l candidates.Location) {
		switch section := l.Section(); {
		case slices.ContainsFunc(l.Ancestors, func(n *codecs.Node) bool { return r.skipped[n] }):
		case followsRedirect && (section == "segment" || section == "query"):
		case e.IsStatic && section == "query" && isCacheBuster(&l):
		case l.IsKey && (section == "header" || section == "cookie"):
		case section == "cookie" && a.servedCookie[l.Node().Name]:
		default:
			a.collectUses(r, l)
		}
	})
	a.decide(r)
	a.addEdits(r)
	a.editUndecodedBody(d)
	if e.Seq == 0 && !followsRedirect {
		a.addURLEdits(e, a.Edits[firstEdit:])
	}
}

// isCacheBuster reports whether the parameter of a static file only distinguishes its releases.
func isCacheBuster(l *candidates.Location) bool {
	e := l.Event()
	return len(l.Ancestors[1].Children) == 1 && strings.Contains(e.Exchange.Request.Path(), ".") && !valueclass.IsIdentifierName(l.Node().Name) &&
		!valueclass.IsSecretName(l.Node().Name)
}

// collectUses adds the value at l to the request's uses, or else the values within it.
func (a *analyzer) collectUses(r *request, l candidates.Location) {
	u := a.newUse(l)
	if l.Outer == nil && l.Document.Outer == nil && !l.IsKey {
		u.served = r.served[l.Node()]
	}
	r.uses = append(r.uses, u)
	firstInner, unexplainedIndex := len(r.uses), len(a.Unexplained)
	if a.resolveUse(r, u) || u.isPassword() || candidates.IsJWT(u.Text) { // an edit would break a JWT's signature
		return
	}
	isUnexplained := len(a.Unexplained) > unexplainedIndex
	isNested := !a.collectContainedPath(r, u) && u.WalkNested(a.ctx, func(inner candidates.Location) { a.collectUses(r, inner) })
	if !isNested && len(r.uses) == firstInner && len(u.Text) <= candidates.MaxSearchedLength {
		a.collectSubstringUses(r, u)
	}
	// The values within a nested document are listed by themselves.
	if isUnexplained && (len(a.Unexplained) > unexplainedIndex+1 || isExplainedByParts(u, r.uses[firstInner:], isNested)) {
		a.Unexplained = slices.Delete(a.Unexplained, unexplainedIndex, unexplainedIndex+1)
	}
}

// collectContainedPath handles a text, such as a URL, that contains a file path from the server.
// The live path may have other directories, so it is replaced as one value.
func (a *analyzer) collectContainedPath(r *request, outer *use) bool {
	var paths []string
	for _, v := range a.phrases {
		paths = append(paths, v.Recorded)
	}
	for _, u := range r.uses[max(0, len(r.uses)-maxExamined):] {
		if len(u.candidates) > 0 {
			paths = append(paths, u.Text)
		}
	}
	for _, path := range paths {
		if start := strings.Index(outer.Text, path); start > 0 && strings.Count(path, "/") > 2 && valueclass.IsHighEntropy(path) {
			if u := a.newUse(outer.Slice(start, start+len(path))); a.resolveUse(r, u) {
				r.uses = append(r.uses, u)
				return true
			}
		}
	}
	return false
}

// resolveUse finds the value or the candidates of u, and reports whether it has any.
func (a *analyzer) resolveUse(r *request, u *use) bool {
	if u.value = a.generated[u.Text]; u.value == nil {
		u.value = a.findCookieValue(u)
	}
	if u.value != nil {
		return true
	}
	if u.candidates = a.listCandidates(u); len(u.candidates) > 0 {
		return true
	}
	if u.value = a.findReformattedValue(u); u.value == nil && !a.constants[u.Text] {
		u.value = a.findClientValue(r, u)
	}
	return u.value != nil
}

const maxPhrases = 32

// addPhrase makes v a value that is replaced wherever a text contains it.
func (a *analyzer) addPhrase(v *Value) {
	if len(v.Recorded) >= 6 && len(v.Recorded) <= 4096 && !valueclass.IsNumber(v.Recorded) && !slices.Contains(a.phrases, v) {
		a.phrases = append(a.phrases[max(0, len(a.phrases)+1-maxPhrases):], v)
	}
}

func (a *analyzer) collectSubstringUses(r *request, outer *use) {
	text, first := outer.Text, len(r.uses)
	if valueclass.IsUUID(text) || isTimestamp(text) || len(text) < 12 && strings.Trim(text, "0123456789.") == "" {
		return
	}
	var phraseUses []*use
	overlapsPhrase := func(start, end int) bool {
		return slices.ContainsFunc(phraseUses, func(u *use) bool { return start < u.Part.Index+len(u.Text) && u.Part.Index < end })
	}
	for _, v := range slices.Backward(a.phrases) {
		start := candidates.IndexToken(text, v.Recorded)
		if end := start + len(v.Recorded); start >= 0 && len(v.Recorded) < len(text) && !overlapsPhrase(start, end) {
			u := a.newUse(outer.Slice(start, end))
			if v.Kind != Token || !a.resolveUse(r, u) { // a token may have been renewed
				u.value = v
			}
			phraseUses = append(phraseUses, u)
		}
	}
	candidates.WalkSubstrings(text, func(start, end int) bool {
		if overlapsPhrase(start, end) || candidates.IsDatePart(text, start, end) {
			return false
		}
		u := a.newUse(outer.Slice(start, end))
		u.isTyped = outer.isTyped
		if a.resolveUse(r, u) {
			r.uses = append(r.uses, u)
			return true
		}
		return valueclass.IsUUID(u.Text) || isTimestamp(text[start:]) // their groups are not values
	})
	r.uses = append(r.uses, phraseUses...)
	slices.SortFunc(r.uses[first:], func(x, y *use) int { return x.Part.Index - y.Part.Index })
	for _, u := range r.uses[first:] {
		u.Outer = outer.Location
	}
}

// addEdits turns the decided uses into edits and dependencies.
func (a *analyzer) addEdits(r *request) {
	for i := 0; i < len(r.uses); i++ {
		u := r.uses[i]
		a.recordSentValue(u)
		if u.Part.Kind != candidates.Substring {
			if u.value != nil {
				a.addEdit(a.getExactLocation(u.Location), cmp.Or(u.template, formatTemplate(u.value)), u.value)
			}
			a.addDependency(u, Location{})
			continue
		}
		var substitutions []substitution
		var edited []*use
		for ; i < len(r.uses) && r.uses[i].Outer == u.Outer; i++ {
			if s := r.uses[i]; s.value != nil {
				substitutions, edited = append(substitutions, substitution{s.Part.Index, s.Part.Index + len(s.Text), s.value}), append(edited, s)
			} else if s.decision != 0 {
				a.addDependency(s, a.getSubstringLocation(s.Outer, s.Part.Index, s.Part.Index+len(s.Text)))
			}
		}
		for j, at := range a.editSubstrings(u.Outer, substitutions) {
			a.addDependency(edited[j], at)
		}
		i--
	}
}

func (a *analyzer) recordSentValue(u *use) {
	order := u.Event().Order
	a.sentValues[sentValue{text: u.Text}] = order
	a.sentValues[sentValue{u.Text, u.field.Name, len(u.Ancestors)}] = order
	if u.value != nil {
		if u.value.Kind == Generated && valueclass.IsHighEntropy(u.Text) {
			a.addInput(u)
		}
		return
	}
	a.addInput(u)
	if _, isKnown := a.unsourced[u.getUnsourcedKey()]; !isKnown && len(u.candidates) == 0 {
		a.unsourced[u.getUnsourcedKey()] = order
	}
}

// getUnsourcedKey returns the key under which the client is known to have the value by itself. A
// high-entropy value is the same under any name.
func (u *use) getUnsourcedKey() sentValue {
	if valueclass.IsHighEntropy(u.Text) {
		return sentValue{text: u.Text}
	}
	return sentValue{u.Text, u.field.Name, len(u.Ancestors)}
}

// editUndecodedBody replaces the bound tokens in a body that no codec reads. That is safe only
// if their lengths stay the same, since the format may have length fields.
func (a *analyzer) editUndecodedBody(d *candidates.Document) {
	e := d.Event
	plain, err := e.Entity.Inflated()
	if d.Codec != "" || err != nil || !e.IsUnsafe() {
		return
	}
	body := string(plain.Body)
	if len(body) <= candidates.MaxSearchedLength {
		candidates.WalkSubstrings(body, func(start, end int) bool {
			u := a.newUse(candidates.Location{Document: d, Ancestors: []*codecs.Node{d.Root, codecs.Element("body")}, Text: body[start:end]})
			if u.candidates = a.listCandidates(u); valueclass.IsHighEntropy(u.Text) {
				a.decide(&request{Document: d, uses: []*use{u}})
			}
			return u.value != nil
		})
	}
	for _, v := range a.phrases {
		for offset := 0; valueclass.IsHighEntropy(v.Recorded) && strings.Contains(body[offset:], v.Recorded); offset += len(v.Recorded) {
			offset += strings.Index(body[offset:], v.Recorded)
			a.addEdit(newLocation(e, formatByteRange(d.Root.Name, offset, len(v.Recorded))), fmt.Sprintf("{{ sized(%s, %d) }}", v.Name, len(v.Recorded)), v)
		}
	}
}
