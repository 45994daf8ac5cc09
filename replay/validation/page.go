package validation

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/valueclass"
)

// pageRules are the invariants of an HTML page. Its text may change freely, except for echoes
// and for the confirmation of a write.
type pageRules struct {
	title string
	// landmarks numbers the keys of the elements outside lists. Those below specificCount occur
	// on no other recorded page.
	landmarks     map[uint64]int
	specificCount int

	alerts          map[uint64]bool // the keys of the displayed role="alert" elements
	hasPassword     bool
	hasInvalidField bool
	hasTableRows    bool
	hasEndTag       bool
	echoes          []pageEcho
	amounts         []pageAmount
	lists           []pageList
	seek            pageSeek
	confirmations   []confirmation
	texts           map[string]bool // folded; set only if there are confirmations
}

// pageEvidence is what the pages of a recording have in common.
type pageEvidence struct {
	// pagesByKey lists up to two routes whose pages have an element key.
	pagesByKey map[uint64][]string
	// visits lists, for each route, the keys of the elements with text at each step that got it.
	visits map[string][]pageVisit
	// itemCounts has the length of each list by its key, or 0 if that varies.
	itemCounts map[uint64]int
}

type pageVisit struct {
	step     int
	textKeys map[uint64]bool
}

func (r *Recording) initPageEvidence() {
	r.pageEvidence = pageEvidence{pagesByKey: map[uint64][]string{}, visits: map[string][]pageVisit{}, itemCounts: map[uint64]int{}}
}

func (r *Recording) getRoute(stepIndex int) string {
	path, _, _ := strings.Cut(r.steps[stepIndex].Received.Target, "?")
	return valueclass.Fold(path)
}

func (r *Recording) addPage(stepIndex int, document *codecs.Document) {
	outline := buildOutline(document.Root)
	route, visit := r.getRoute(stepIndex), pageVisit{stepIndex, map[uint64]bool{}}
	for e, text := range outline.all() {
		if text != "" {
			visit.textKeys[e.key] = true
		} else if routes := r.pagesByKey[e.key]; len(routes) < 2 && !slices.Contains(routes, route) {
			r.pagesByKey[e.key] = append(routes, route)
		}
	}
	r.visits[route] = append(r.visits[route], visit)
	r.addPageLists(outline)
}

func (r *Recording) compilePage(c *Check, stepIndex int, document *codecs.Document) {
	rules := &pageRules{landmarks: map[uint64]int{}, hasEndTag: hasEndTag(document.Source)}
	c.page = rules
	outline := buildOutline(document.Root)
	var common []uint64
	tableRows := map[*pageElement]bool{}
	for e, text := range outline.all() {
		_, isKnown := rules.landmarks[e.key]
		switch tag := e.node.Name; {
		case text != "", isKnown, tag == "html", tag == "head", tag == "body":
		case e.row != nil:
			if tag == "td" {
				tableRows[e.parent] = true
			}
		case len(r.pagesByKey[e.key]) < 2 && len(r.visits) > 1:
			rules.landmarks[e.key] = len(rules.landmarks)
		case !slices.Contains(common, e.key):
			common = append(common, e.key)
		}
	}
	rules.specificCount, rules.hasTableRows = len(rules.landmarks), len(tableRows) >= 2
	for _, key := range common {
		rules.landmarks[key] = len(rules.landmarks)
	}
	if walker, ok := r.ctx.Binder().Decoder(document.Codec).(codecs.Walker); ok {
		c.walker = walker
	}
	v := c.scanPage(document.Source)
	defer v.release()
	rules.title, rules.hasPassword, rules.hasInvalidField, rules.alerts = string(v.title), v.hasPassword, v.hasInvalidField, map[uint64]bool{}
	for _, alert := range v.alerts {
		rules.alerts[alert.key] = true
	}
	r.compilePageEchoes(c, stepIndex, document.Source, outline)
	r.compilePageLists(c, document.Source, outline)
	c.compilePageSeek(document.Source, outline)
	if r.isWriteResult(stepIndex) && !c.options.SkipValues {
		r.compileConfirmations(c, stepIndex, document.Source, outline)
		if c.options.Baseline == nil {
			c.compilePageAmounts(outline)
		}
	}
}

func hasEndTag(source []byte) bool {
	const maxTrailerSize = 4096 // comments and scripts that a cache or a proxy appends
	return bytes.LastIndex(source[max(len(source)-maxTrailerSize, 0):], []byte("</html>")) >= 0
}

// isPageValid validates source without a tree. It returns false if only validatePage can decide.
func (c *Check) isPageValid(ctx *codecs.Context, plain *codecs.Entity, source []byte, state *State) bool {
	return (c.isStructureValidBySeek(ctx, plain, source, state) || c.checkPageStructure(source) == nil) &&
		!slices.ContainsFunc(c.page.echoes, func(e pageEcho) bool { return !e.isInSource(source, state) }) &&
		!slices.ContainsFunc(c.page.amounts, func(amount pageAmount) bool { return !amount.isAccepted(source, state) }) &&
		!slices.ContainsFunc(c.page.confirmations, func(expected confirmation) bool { return !expected.isInSource(source) })
}

func (c *Check) validatePage(document *codecs.Document, state *State) *Mismatch {
	if mismatch := c.checkPageStructure(document.Source); mismatch != nil {
		return mismatch
	}
	source, outline := document.Source, buildOutline(document.Root)
	for _, expected := range c.page.confirmations {
		if mismatch := c.checkConfirmation(expected, source, outline); mismatch != nil {
			return mismatch
		}
	}
	for _, expected := range c.page.amounts {
		if mismatch := c.checkPageAmount(expected, source, outline, state); mismatch != nil {
			return mismatch
		}
	}
	for _, expected := range c.page.echoes {
		if mismatch := c.checkPageEcho(expected, source, outline, state); mismatch != nil {
			return mismatch
		}
	}
	return nil
}

func (c *Check) checkPageStructure(source []byte) *Mismatch {
	v := c.scanPage(source)
	defer v.release()
	return c.findPageMismatch(source, v)
}

// findPageMismatch applies the rules to what v has found in source.
func (c *Check) findPageMismatch(source []byte, v *pageVisitor) *Mismatch {
	rules := c.page
	var mismatches [7]*Mismatch
	if index := slices.IndexFunc(v.alerts, func(a alert) bool { return !rules.alerts[a.key] }); index >= 0 {
		mismatches[0] = c.newMismatch(CauseError, "the page shows a new alert", c.bodyPath+"//*[@role='alert']", "none", quoteText(v.alerts[index].text))
	}
	if v.hasPassword && !rules.hasPassword {
		mismatches[1] = c.newMismatch(CauseError, "the page asks for a password", c.bodyPath+"//input[@type='password']", describePage(rules.title), describePage(string(v.title)))
	}
	if v.hasInvalidField && !rules.hasInvalidField {
		mismatches[2] = c.newMismatch(CauseError, "the page marks a field as invalid", c.bodyPath+"//*[@aria-invalid]", "none", describePage(string(v.title)))
	}
	if !v.hasEnoughLandmarks() {
		live := fmt.Sprintf("%s with %d of the %d recorded elements", describePage(string(v.title)), v.keptCount, len(rules.landmarks))
		mismatches[3] = c.newMismatch(CauseStructure, "the response is another page", c.bodyPath+"/html", describePage(rules.title), live)
	}
	if rules.hasTableRows && !v.hasTableCell {
		mismatches[4] = c.newMismatch(CauseStructure, "a table is empty", c.bodyPath+"//td", "rows", "0 rows")
	}
	if rules.hasEndTag && !hasEndTag(source) {
		mismatches[5] = c.newMismatch(CauseStructure, "the page is truncated", c.bodyPath+"/html", "</html>", quoteText(strings.ToValidUTF8(string(source[max(len(source)-80, 0):]), "")))
	}
	if list := v.findEmptyList(); list != nil {
		mismatches[6] = c.newMismatch(CauseStructure, "a list is empty", list.path, printable.FormatCount(list.itemCount, "item"), "0 items")
	}
	return getFirst(mismatches[:])
}

func getFirst(mismatches []*Mismatch) *Mismatch {
	for _, mismatch := range mismatches {
		if mismatch != nil {
			return mismatch
		}
	}
	return nil
}

func describePage(title string) string {
	if title == "" {
		return "a page"
	}
	return quoteText(title)
}

// describeAlert returns the alert or error text of a page that has an unexpected status, or "".
// It only adds to the message of a mismatch.
func describeAlert(ctx *codecs.Context, live *codecs.Entity) string {
	document, err := ctx.Decode(live)
	if err != nil || document.Codec != "html" {
		return ""
	}
	description := ""
	for e, text := range buildOutline(document.Root).all() {
		for ; description == "" && text != "" && e != nil && !e.isControl; e = e.parent {
			if marks := e.node.Attr("class") + e.node.Attr("id"); e.node.Attr("role") == "alert" || strings.Contains(marks, "error") || strings.Contains(marks, "danger") {
				description = ", showing " + quoteText(text)
			}
		}
	}
	return description
}
