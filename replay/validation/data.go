package validation

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A dataVisitor validates a data document against a schema in one pass. A rule of an element
// is satisfied if any live node at its path satisfies it, unless the rule specifies otherwise.
type dataVisitor struct {
	check  *Check
	schema *schema
	state  *State

	frames       []dataFrame
	unknownDepth int // of the open nodes that the schema lacks
	text         []byte
	results      []elementResult // by element index
	foundRows    uint64          // one bit for each of schema.rows
	// errorPath is the path of a new error member, which is open while isInError is set.
	errorPath, errorText string
	isInError            bool
}

type dataFrame struct {
	element    *element
	childCount int
	nextChild  int // the index in element.children of the likely next child
	nodeType   dataType
	hasContent bool
	// isRenamed is set if the path of the element does not select the node, as with another namespace prefix.
	isRenamed bool
	cells     uint64 // the echoes that this row contains
}

type elementResult struct {
	count    int32
	flags    resultFlags
	badType  dataType // a type that the element must not have
	liveText string   // the first text that violates a rule
}

type resultFlags uint8

const (
	flagFilled   resultFlags = 1 << iota // a node is neither null nor empty
	flagTyped                            // a node has a recorded type
	flagNull                             // a node is null
	flagMatched                          // a node satisfies the rule for the value
	flagExempted                         // no rule applies at or below the element
)

var dataVisitors = sync.Pool{New: func() any { return new(dataVisitor) }}

func (c *Check) acquireDataVisitor(state *State) *dataVisitor {
	v := dataVisitors.Get().(*dataVisitor)
	v.check, v.schema, v.state = c, c.data, state
	v.reset()
	return v
}

func (v *dataVisitor) reset() {
	v.results = resizeCleared(v.results, len(v.schema.elements))
	v.frames, v.text = append(v.frames[:0], dataFrame{element: v.schema.elements[0]}), v.text[:0]
	if v.state != nil {
		clear(v.state.captures) // of a shortcut that aborted
	}
	v.unknownDepth, v.foundRows, v.errorPath, v.errorText, v.isInError = 0, 0, "", "", false
}

func (v *dataVisitor) release() {
	v.check, v.schema, v.state = nil, nil, nil
	dataVisitors.Put(v)
}

// isDataValid validates source without a tree.
func (c *Check) isDataValid(source []byte, state *State) bool {
	v := c.acquireDataVisitor(state)
	defer v.release()
	if c.data.template != nil {
		if c.data.template.match(source, v) {
			return v.findMismatch() == nil
		}
		v.reset()
	}
	if c.data.layout != nil {
		if c.data.layout.match(source, v) {
			return v.findMismatch() == nil
		}
		v.reset()
	}
	if c.walker.Walk(source, v) != nil {
		return false
	}
	v.Close()
	return v.findMismatch() == nil
}

func (c *Check) validateData(root *codecs.Node, state *State) *Mismatch {
	v := c.acquireDataVisitor(state)
	defer v.release()
	walkTree(root, v)
	v.Close()
	mismatch := v.findMismatch()
	if mismatch != nil && mismatch.Live == "" {
		mismatch.Live = "none; the body has " + quoteText(summarizeTree(root))
	}
	return mismatch
}

// isErrorMember reports whether name is the member in which JSON-RPC, GraphQL, OAuth, JSON:API,
// OData or SOAP reports an error.
func isErrorMember(name string) bool { return name == "error" || name == "errors" || name == "Fault" }

// maxEnvelopeDepth is the depth down to which a field describes the response as a whole.
const maxEnvelopeDepth = 3

func (v *dataVisitor) Open(qualifiedName []byte) codecs.VisitAction {
	name := zerocopy.ToString(qualifiedName)
	if v.unknownDepth > 0 || isWireName(name) {
		v.unknownDepth++
		return codecs.Continue
	}
	parent := &v.frames[len(v.frames)-1]
	e := parent.element
	name = v.schema.getLocalName(name)
	var child *element
	if parent.nextChild < len(e.children) && e.children[parent.nextChild].name == name {
		child = e.children[parent.nextChild]
		if !child.isRow {
			parent.nextChild++
		}
	} else {
		child = e.findChild(name, parent.childCount)
	}
	parent.childCount++
	if e.isEnvelope && v.errorText == "" && (child == nil || child.filledCount == 0) && (isErrorMember(name) || e.rule == ruleStaysEmpty) {
		v.errorPath, v.isInError, child = e.path+"/"+codecs.FormatXPathStep(name), true, nil
	}
	if child == nil {
		v.unknownDepth = 1
		return codecs.Continue
	}
	isRenamed := parent.isRenamed || child.hasCaptures && (e.isTuple || string(qualifiedName) != child.qualifiedName)
	v.frames, v.text = append(v.frames, dataFrame{element: child, isRenamed: isRenamed}), v.text[:0]
	return codecs.Continue
}

func (v *dataVisitor) Attr(name []byte, value codecs.Token) codecs.VisitAction {
	if v.unknownDepth > 0 {
		return codecs.Continue
	}
	frame := &v.frames[len(v.frames)-1]
	if !isContentAttribute(value) {
		if string(name) == "type" {
			frame.nodeType = parseType(zerocopy.ToString(value.Raw))
		}
		return codecs.Continue
	}
	frame.hasContent = true
	if e := frame.element.findAttribute(zerocopy.ToString(name)); e != nil {
		v.text = value.AppendText(v.text[:0])
		text := bytes.TrimSpace(v.text)
		if e.captureNumber > 0 && !frame.isRenamed {
			v.captureText(e)
		}
		frame.cells |= v.addNode(e, typeString, text, len(text) > 0)
		v.text = v.text[:0]
	}
	return codecs.Continue
}

func (v *dataVisitor) Text(value codecs.Token) codecs.VisitAction {
	if v.unknownDepth > 0 {
		if v.isInError && v.errorText == "" {
			v.readErrorText(string(bytes.TrimSpace(value.AppendText(nil))))
		}
		return codecs.Continue
	}
	frame := &v.frames[len(v.frames)-1]
	switch {
	case frame.nodeType == typeNull, frame.childCount > 0:
	case frame.element.readsText || frame.element.captureNumber > 0 || len(value.Raw) > 0 && mayBeBlank[value.Raw[0]]:
		v.text = value.AppendText(v.text)
	case len(value.Raw) > 0:
		frame.hasContent = true
	}
	return codecs.Continue
}

// mayBeBlank contains the first and last bytes of the raw texts that may be white space when unescaped.
var mayBeBlank = func() (table [256]bool) {
	for c := range table {
		table[c] = c <= ' ' || 0x80 <= c && c <= 0xC2 || 0xE1 <= c && c <= 0xE3 || strings.ContainsRune(`\&<%+`, rune(c))
	}
	return table
}()

// readErrorText keeps a text of the new error member, unless it is a count or reports no error.
func (v *dataVisitor) readErrorText(text string) {
	if text != "false" && text != "null" && !isNumeric(text) && (isErrorMember(v.errorPath[strings.LastIndexByte(v.errorPath, '/')+1:]) || isPhrase(text) && !hasDate(text)) {
		v.errorText = text
	}
}

func (v *dataVisitor) Close() codecs.VisitAction {
	if v.unknownDepth > 0 {
		v.unknownDepth--
		v.isInError = v.isInError && v.unknownDepth > 0
		return codecs.Continue
	}
	frame := &v.frames[len(v.frames)-1]
	v.frames = v.frames[:len(v.frames)-1]
	nodeType, text := frame.nodeType, []byte(nil)
	switch {
	case frame.childCount == 0:
		text = bytes.TrimSpace(v.text)
		if nodeType == 0 {
			nodeType = typeString
		}
		if frame.element.captureNumber > 0 && !frame.isRenamed {
			v.captureText(frame.element)
		}
	case nodeType == 0:
		nodeType = typeObject
	}
	cells := frame.cells | v.addNode(frame.element, nodeType, text, frame.childCount > 0 || frame.hasContent || len(text) > 0)
	if frame.element.isRow {
		v.endRow(frame.element, cells)
	} else if len(v.frames) > 0 {
		v.frames[len(v.frames)-1].cells |= cells
	}
	v.text = v.text[:0]
	return codecs.Continue
}

// addNode accounts for one live node, and returns the bits of the row echoes that text matches.
// text may be nil unless e.readsText is set.
func (v *dataVisitor) addNode(e *element, nodeType dataType, text []byte, isFilled bool) (cells uint64) {
	result := &v.results[e.index]
	result.count++
	switch {
	case nodeType == typeNull:
		result.flags |= flagNull
	case !isFilled:
	case e.types&nodeType != 0 && (!e.isNumericText || nodeType != typeString || isNumeric(text)):
		result.flags |= flagFilled | flagTyped
	case e.isSchemaless():
		result.flags |= flagExempted
	default:
		result.flags, result.badType = result.flags|flagFilled, nodeType
		result.keepText(text)
	}
	if e.readsText {
		return v.addText(e, result, text)
	}
	return 0
}

// addPlainNode is addNode for a filled node of a recorded type, in an element that reads no text.
func (v *dataVisitor) addPlainNode(e *element) {
	result := &v.results[e.index]
	result.count++
	result.flags |= flagFilled | flagTyped
}

func (r *elementResult) keepText(text []byte) {
	if r.liveText == "" {
		r.liveText = string(text)
	}
}

func (v *dataVisitor) addText(e *element, result *elementResult, text []byte) (cells uint64) {
	if e.returned != nil && v.state != nil && result.count == 1 {
		v.state.setValue(e.returned, text)
	}
	isEcho := func(expected []byte) bool { return isEchoOf(expected, text) }
	for _, cell := range e.cells {
		if cell.echo.matchAny(v.state, isEcho) {
			cells |= cell.bit
		}
	}
	if result.flags&flagMatched != 0 {
		return cells
	}
	var isMatch bool
	switch e.rule {
	case ruleNone:
		return cells
	case ruleEcho:
		isMatch = e.echo.matchAny(v.state, isEcho)
	case ruleContainsEcho:
		isMatch = e.echo.matchAny(v.state, func(expected []byte) bool { return indexWord(text, expected, 0) >= 0 })
	default:
		isMatch = string(text) == e.text || e.acceptsChange(zerocopy.ToString(text), v.state) ||
			e.sentEcho != nil && e.sentEcho.isActive(v.state) && e.sentEcho.matchAny(v.state, isEcho)
	}
	if isMatch {
		result.flags |= flagMatched
	} else {
		result.keepText(text)
	}
	return cells
}

// endRow marks the own rows whose echoes all occur in the live row that has just ended.
func (v *dataVisitor) endRow(row *element, cells uint64) {
	if cells == 0 {
		return
	}
	for i := range v.schema.rows {
		if own := &v.schema.rows[i]; own.element == row && cells&own.bits == own.bits {
			v.foundRows |= 1 << i
		}
	}
}

// findMismatch returns the most informative violation: an error member, then a changed value,
// a changed structure, and a missing row.
func (v *dataVisitor) findMismatch() *Mismatch {
	if v.errorText != "" {
		if mismatch := v.check.newMismatch(CauseError, "the response reports an error", v.errorPath, "none", quoteText(v.errorText)); mismatch != nil {
			return mismatch
		}
	}
	var structure *Mismatch
	for _, e := range v.schema.elements {
		result := &v.results[e.index]
		if parent := e.parent; parent != nil && v.results[parent.index].flags&(flagExempted|flagTyped) != flagTyped {
			result.flags |= flagExempted // the parent reports it, or may be absent
		}
		if result.flags&flagExempted != 0 {
			continue
		}
		if mismatch := v.checkStructure(e, result); mismatch != nil {
			if structure == nil {
				structure = mismatch
			}
		} else if e.rule != ruleNone && result.flags&(flagFilled|flagMatched) == flagFilled {
			if mismatch := v.explainValue(e, result.liveText); mismatch != nil {
				return mismatch
			}
		}
	}
	if structure != nil {
		return structure
	}
	for i := range v.schema.rows {
		if v.foundRows&(1<<i) == 0 {
			if mismatch := v.explainRow(&v.schema.rows[i]); mismatch != nil {
				return mismatch
			}
		}
	}
	return nil
}

func (v *dataVisitor) checkStructure(e *element, result *elementResult) *Mismatch {
	var what, live string
	switch {
	case e.checksType && result.badType != 0 && (e.checksEveryRow || result.flags&flagTyped == 0):
		what, live = "a field has another type", result.badType.String()
		if result.liveText != "" {
			live += " " + quoteText(result.liveText)
		}
	case e.rejectsNull && result.flags&flagNull != 0:
		what, live = "a field is null", "null"
	case !e.isRequired || result.flags&flagFilled != 0:
		return nil
	case result.count == 0 && e.isRow:
		what, live = "a list is empty", "0 rows"
	case result.count == 0 && e.row != nil:
		what = "a field is missing from every row"
	case result.count == 0:
		what = "a field is missing"
	case result.flags&flagNull != 0:
		what, live = "a field is null", "null"
	case e.types&typeArray != 0:
		what, live = "a list is empty", "0 rows"
	default:
		what, live = "a field is empty", `""`
	}
	return v.check.newMismatch(CauseStructure, what, e.path, e.describeRecorded(), live)
}

func (e *element) describeRecorded() string {
	switch {
	case e.isRow && e.parent.count == 1:
		return printable.FormatCount(e.count, "row")
	case e.isNumericText:
		return "a number " + quoteText(e.text)
	case e.text != "" && !isGenerated(e.text):
		return e.types.String() + " " + quoteText(e.text)
	}
	return e.types.String()
}

func (v *dataVisitor) explainValue(e *element, liveText string) *Mismatch {
	switch {
	case e.echo != nil:
		return v.check.newMismatch(CauseEcho, "the response does not repeat a value", e.path, quoteText(e.text), quoteText(liveText)).
			withReason(e.echo.explain(v.state, liveText))
	case e.row != nil && int(v.results[e.row.index].count) != e.row.count:
		return nil // the list has other rows than the recorded ones
	}
	return v.check.newMismatch(CauseValue, "a value differs", e.path, quoteText(e.text), quoteText(liveText)).withReason(e.reason)
}

func (v *dataVisitor) explainRow(own *ownRow) *Mismatch {
	liveCount := int(v.results[own.element.index].count)
	if v.results[own.element.index].flags&flagExempted != 0 && liveCount > 0 || isFullPage(liveCount, own.element.count, v.state) ||
		!slices.ContainsFunc(own.cells, func(cell *cell) bool { return cell.isKey && cell.echo.isActive(v.state) }) {
		return nil
	}
	var fields, reasons []string
	for _, cell := range own.cells {
		if expected, isSet := v.state.getValue(cell.echo.sources[0]); isSet {
			fields = append(fields, cell.element.name+" "+quoteText(cell.echo.sources[0].text))
			reasons = append(reasons, cell.echo.describeSource(expected))
		}
	}
	return v.check.newMismatch(CauseEcho, "a list lacks the expected row", own.element.path, "a row with "+strings.Join(fields, ", "), printable.FormatCount(liveCount, "other row")).
		withReason(strings.Join(reasons, " and ") + "; the recorded list had a row with that; the live one has none")
}

// minPageSize is the length from which a list may be paginated.
const minPageSize = 10

// isFullPage reports whether a live list may be one page of a longer list, so that an expected
// row may be on another page. Page sizes are multiples of 5.
func isFullPage(liveCount, recordedCount int, state *State) bool {
	if state != nil && state.IsConcurrent {
		return liveCount > 0 && (liveCount%5 == 0 || liveCount == recordedCount)
	}
	return liveCount >= minPageSize && liveCount%5 == 0 && liveCount > recordedCount
}
