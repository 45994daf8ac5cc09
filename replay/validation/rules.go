package validation

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
)

// elementRules are the invariants of one element of a schema.
type elementRules struct {
	isRequired     bool // neither missing, null nor empty
	checksType     bool
	checksEveryRow bool
	rejectsNull    bool // in every row
	isNumericText  bool // a number in a format without types
	isChanging     bool // a child has laterStates
	isEnvelope     bool // a new error member below it is a mismatch

	rule        valueRule
	reason      string
	echo        *echo
	sentEcho    *echo    // is accepted besides what the rule accepts
	laterStates []string // are accepted besides the recorded code
	words       wordSet  // of the recorded text, for ruleWording
	isDerived   bool     // the recorded text is derived from input
	readsText   bool

	cells    []*cell
	returned *trackedValue // where to store the live text
}

// A valueRule specifies how a live value may differ from the recorded one.
type valueRule uint8

const (
	ruleNone         valueRule = iota
	ruleEcho                   // equal to a tracked value
	ruleContainsEcho           // contains a tracked value
	ruleCode                   // equal
	ruleAmount                 // numerically equal
	ruleCounter                // numerically equal, or increased as a counter is
	ruleMagnitude              // any number but 0, a negative one, or the recorded one times a power of ten
	ruleWording                // has at least half of the recorded words
	ruleStaysEmpty             // not a message
)

// A cell is an echo in one column of a list.
type cell struct {
	element *element
	echo    *echo
	bit     uint64
	isKey   bool // it identifies a row by itself
}

// An ownRow is a recorded row that contains tracked values. One live row must contain all of them.
type ownRow struct {
	element *element
	cells   []*cell
	bits    uint64
}

const (
	// maxCellCount and maxOwnRowCount are the widths of the visitor's bit sets.
	maxCellCount   = 64
	maxOwnRowCount = 64
	// maxResultCount is the length up to which a list in the response to a write contains its results.
	maxResultCount = 4
	// minUniformRowCount is the number of rows from which their common type is expected of every row.
	minUniformRowCount = 3
)

// compileData derives the rules of a data document that was received at stepIndex.
func (r *Recording) compileData(c *Check, stepIndex int, document *codecs.Document) {
	s := buildSchema(document, c.bodyPath)
	c.data = s
	for _, e := range s.elements {
		r.compileStructureRules(c, stepIndex, e)
	}
	leaves := s.listLeaves(document.Root)
	for _, leaf := range leaves {
		if e := leaf.element; e.row == nil && !c.isIgnored(e.path) {
			r.compileFieldEcho(c, stepIndex, e)
		}
	}
	r.compileOwnRows(c, stepIndex, leaves)
	for _, e := range s.elements {
		if e.rule == ruleNone && !c.isIgnored(e.path) && c.codec != "binary" {
			r.compileValueRule(c, stepIndex, e)
		}
	}
	// A message is the only evidence of the result if no code, flag or identifier is next to it.
	if slices.ContainsFunc(s.elements, func(e *element) bool {
		return e.rule == ruleCode || e.row == nil && e.text != "" && isIdentifierName(e.name)
	}) {
		for _, e := range s.elements {
			if e.rule == ruleWording {
				e.rule = ruleNone
			}
		}
	}
	for _, e := range s.elements {
		if e.rule == ruleCode && e.text == "0" && e.isInChangingRecord() && !stateHints.In(e.name) {
			e.rule = ruleCounter
		}
		if e.rule != ruleNone && e.echo == nil && !r.isPolledState(stepIndex, e) {
			c.valuePaths = append(c.valuePaths, e.path)
			if c.options.SkipValues || c.options.Baseline.covers(e.path) {
				e.rule = ruleNone
			}
		}
		e.readsText = e.rule != ruleNone || len(e.cells) > 0 || e.isNumericText
	}
	if c.isWrite && c.root == "response" {
		r.trackReturnedValues(stepIndex, s)
	}
	c.compileDataCaptures()
	c.baselineCache = c.compileBaselineCache()
	if c.codec == "json" {
		s.layout = compileLayout(s)
		s.template = c.compileTemplate(document)
	}
}

func (r *Recording) compileStructureRules(c *Check, stepIndex int, e *element) {
	e.isEnvelope = e.row == nil && e.depth < maxEnvelopeDepth && (e.depth == 0 || c.root == "message" || e.name == "Body")
	if e.isEntry || c.isIgnored(e.path) || e.filledCount == 0 || c.codec == "binary" {
		return
	}
	isOptional := r.isOptional(stepIndex, e) || r.isAppendedLater(stepIndex, e)
	switch {
	case e.parent == nil:
		e.isRequired = !isOptional
	case e.isRow:
		e.isRequired = e.parent.isRequired && !isOptional
	case e.row == nil:
		e.isRequired = !isOptional
	default:
		// One row does not show which fields are optional.
		e.isRequired = e.filledCount == e.row.count && e.row.count >= 2 && !isOptional
	}
	isUniform := e.types&(e.types-1) == 0
	e.checksType = !r.hasVaryingType(stepIndex, e) && (e.row == nil || isUniform)
	e.checksEveryRow = e.row != nil && isUniform && e.filledCount >= minUniformRowCount
	e.rejectsNull = e.checksEveryRow && e.isRequired && e.types == typeNumber && !isVolatileName(e.name)
	e.isNumericText = e.types == typeString && isDecimal(e.text) && (e.row == nil || e.hasOneText) && !isVolatileName(e.name) && len(e.text) > len("1.0")
}

func (r *Recording) compileFieldEcho(c *Check, stepIndex int, e *element) {
	if e.text == "" {
		return
	}
	if e.echo, _ = r.findEcho(stepIndex, e.name, e.text); e.echo != nil {
		e.rule = ruleEcho
		r.useEcho(c, e.echo)
	} else if len(e.text) <= maxPhraseLength && strings.Contains(e.text, " ") {
		if echoes := r.findTextEchoes(stepIndex, zerocopy.ToBytes(e.text)); len(echoes) > 0 {
			e.rule, e.echo = ruleContainsEcho, echoes[0]
			r.useEcho(c, e.echo)
		}
	}
}

// compileOwnRows identifies the rows of leaves that contain tracked values.
func (r *Recording) compileOwnRows(c *Check, stepIndex int, leaves []leaf) {
	type cellKey struct {
		element *element
		text    string
	}
	var rowNumbers []int
	candidates, byRow := map[cellKey]*cell{}, map[int][]*cell{}
	for _, leaf := range leaves {
		if leaf.rowNumber == 0 || leaf.text == "" || len(r.valuesByText[normalizeNumber(leaf.text)]) == 0 {
			continue
		}
		key := cellKey{leaf.element, leaf.text}
		candidate, isKnown := candidates[key]
		if !isKnown {
			if found, isKey := r.findEcho(stepIndex, leaf.element.name, leaf.text); found != nil && !c.isIgnored(leaf.element.path) {
				candidate = &cell{element: leaf.element, echo: found, isKey: isKey}
			}
			candidates[key] = candidate
		}
		if candidate != nil {
			if byRow[leaf.rowNumber] == nil {
				rowNumbers = append(rowNumbers, leaf.rowNumber)
			}
			byRow[leaf.rowNumber] = append(byRow[leaf.rowNumber], candidate)
		}
	}
	s, cellCount := c.data, 0
	for _, rowNumber := range rowNumbers {
		own := ownRow{element: byRow[rowNumber][0].element.row}
		for _, candidate := range byRow[rowNumber] {
			// A short value belongs to the row only if the step that sent it also sent a key of the row.
			isRelated := func(other *cell) bool {
				return other.isKey && other.echo.sources[0].step == candidate.echo.sources[0].step
			}
			if !slices.ContainsFunc(byRow[rowNumber], isRelated) || candidate.bit == 0 && cellCount == maxCellCount {
				continue
			}
			if candidate.bit == 0 {
				candidate.bit = 1 << cellCount
				cellCount++
				candidate.element.cells = append(candidate.element.cells, candidate)
				r.useEcho(c, candidate.echo)
			}
			own.cells, own.bits = append(own.cells, candidate), own.bits|candidate.bit
		}
		if own.bits != 0 && len(s.rows) < maxOwnRowCount && !slices.ContainsFunc(s.rows, func(other ownRow) bool { return other.bits == own.bits }) {
			s.rows = append(s.rows, own)
		}
	}
}

const writeReason = "the recorded response to this write had that value, and nothing in the recording shows that it varies"

// compileValueRule decides whether the recorded value of e is expected again.
func (r *Recording) compileValueRule(c *Check, stepIndex int, e *element) {
	switch {
	case e.isEntry, !e.hasOneText, len(e.cells) > 0, e.types&(typeArray|typeObject) != 0 && (e.filledCount > 0 || e.depth > 0):
		return
	case e.row != nil && (!c.isWrite || e.row.count > maxResultCount || e.row.depth > maxEnvelopeDepth || e.row.parent.row != nil):
		return
	case r.isPolledState(stepIndex, e):
		e.rule, e.reason = ruleCode, "the recorded client read this URL until it had that value"
		return
	case c.isWrite:
		e.reason = writeReason
	case r.isEnvelopeCode(e):
		e.reason = "the recorded responses to several different requests all had that value"
	default:
		return
	}
	if e.text == "" {
		if c.isWrite && e.row == nil && e.depth <= maxEnvelopeDepth && e.types != typeArray && !r.isVarying(stepIndex, e) {
			e.rule = ruleStaysEmpty
		}
		return
	}
	if r.isVarying(stepIndex, e) || valueclass.IsSecretName(e.name) || r.isSentLater(stepIndex, e.text) && isDistinctive(e.text) && !isUpperCaseCode(e.text) {
		return
	}
	e.isDerived = isDerivedFrom(r.inputWords, e.text)
	switch {
	case isNumeric(e.text):
		if e.rule = r.selectNumberRule(c, stepIndex, e); e.rule != ruleNone {
			if e.sentEcho = r.findSentNumbers(stepIndex, e.text); e.sentEcho != nil {
				r.useEcho(c, e.sentEcho)
			}
		}
	case e.types == typeBoolean:
		e.rule = ruleCode
	case isVolatileName(e.name):
	case isCode(e.text):
		e.rule, e.laterStates = ruleCode, r.listLaterStates(e)
		if len(e.laterStates) > 0 {
			e.parent.isChanging = true
		}
	case isPhrase(e.text) && e.depth <= 1 && !hasDate(e.text) && !e.isDerived && c.root == "response":
		e.rule, e.words = ruleWording, r.getOwnWords(e.text)
	}
}

func (r *Recording) selectNumberRule(c *Check, stepIndex int, e *element) valueRule {
	digits := strings.TrimPrefix(e.text, "-")
	_, fraction, _ := strings.Cut(digits, ".")
	isState := stateHints.In(e.name)
	switch {
	case isVolatileName(e.name) && !isState, hasDate(e.text), isUnixTime(e.text, r.steps[stepIndex].ReceivedAt):
		return ruleNone
	case len(fraction) > 3, !isDecimal(e.text) && !valueclass.IsNumber(digits):
		return ruleNone // a measurement
	case isDecimal(e.text):
		return ruleAmount
	case slices.Contains(c.options.Identifiers, e.path) && digits[0] != '0':
		return ruleMagnitude
	case strings.Trim(digits, "0") == "":
		if !isState && hasList(c.data) && r.countOperations(e) < 2 {
			return ruleNone // the length of a list that is empty so far
		}
		return ruleCode
	case slices.ContainsFunc(c.data.elements, func(row *element) bool { return row.isRow && strconv.Itoa(row.count) == e.text }) && !isState:
		return ruleNone
	case len(digits) >= 5 && !isState && !strings.HasSuffix(digits, "00"), e.isSchemaless(), r.isSentLater(stepIndex, e.text) && !isState && (r.countOperations(e) < 2 || len(digits) >= 3):
		return ruleMagnitude // an amount in minor units, or an id
	case digits[0] == '0', isState && e.name != "result", e.text == strconv.Itoa(c.headers.status), e.types == typeString && !c.data.isXML:
		return ruleCode
	case r.countRequests(e) >= 2:
		return ruleAmount
	}
	return ruleCounter
}

func hasList(s *schema) bool {
	return slices.ContainsFunc(s.elements, func(e *element) bool { return e.types&typeArray != 0 && e.filledCount == 0 })
}

// acceptsChange reports whether live, which differs from the recorded text, satisfies e.rule.
func (e *element) acceptsChange(live string, state *State) bool {
	if e.isDerived && state.hasChanged(changedText) {
		return true
	}
	switch e.rule {
	case ruleCode:
		return slices.Contains(e.laterStates, live) || e.acceptsCode(live, state)
	case ruleWording:
		return len(live) > maxPhraseLength || !e.words.isMostlyMissing(wordSet{}.add(live))
	case ruleStaysEmpty:
		return state.hasChanged(changedSelection) || hasDate(live) || !isPhrase(live) && (!isUpperCaseCode(live) || len(live) <= 1)
	}
	recorded, _ := parseNumber(e.text)
	number, isNumber := parseNumber(live)
	switch {
	case !isNumber:
		return e.rule == ruleMagnitude // an id of digits may have letters
	case number == recorded:
		return true
	case number < 0 && recorded >= 0:
		return false
	case state.hasChanged(changedSelection):
		return true
	case e.rule == ruleAmount || number == 0:
		return false
	case state != nil && state.IsConcurrent && number > recorded:
		return true // other virtual users increase a counter by any amount
	case recorded >= 10 && isPowerOfTen(number/recorded):
		return false
	}
	const smallCounter, relativeStep = 100, 1.05
	return e.rule == ruleMagnitude || number > recorded && (recorded < smallCounter || number <= recorded*relativeStep)
}

func (e *element) acceptsCode(live string, state *State) bool {
	if isNumeric(e.text) {
		return normalizeNumber(live) == e.text
	}
	isDigitOrSeparator := func(r rune) bool { return !unicode.IsLetter(r) }
	stem, liveStem := strings.TrimRightFunc(e.text, isDigitOrSeparator), strings.TrimRightFunc(live, isDigitOrSeparator)
	number := strings.TrimLeft(e.text[len(stem):], "-_")
	switch {
	case stem == liveStem:
		// A numbered name, such as ORD-7 or Untitled1, but not a code such as E00.
		return number == "" || strings.Trim(number, "0") != ""
	case isUpperCaseCode(e.text) && isUpperCaseCode(live) && !valueclass.HasDigit(e.text), e.types == typeBoolean:
		return false
	case len(live) == len(e.text) && (isGenerated(live) || len(live) >= 6 && isMixedToken(live) && isMixedToken(e.text)):
		return true // the recorded token resembled a word by chance
	}
	// A name depends on the account or the record that was selected.
	return state.hasChanged(changedSelection) && e.text != strings.ToLower(e.text) && e.text != strings.ToUpper(e.text)
}

// isMixedToken reports whether text has a digit, or an upper-case letter after a lower-case one.
func isMixedToken(text string) bool {
	return !strings.Contains(text, "_") && (valueclass.HasDigit(text) || len(getNameWords(text)) > 2)
}

func isPowerOfTen(ratio float64) bool {
	exponent := math.Log10(ratio)
	return math.Abs(exponent-math.Round(exponent)) < 1e-9
}
