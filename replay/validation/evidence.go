package validation

import (
	"net/http"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
)

// fieldEvidence is what the data responses of a recording show about which fields vary.
type fieldEvidence struct {
	// operations identifies, for each step, the endpoint or the kind of message.
	operations []string
	// requests is equal for the steps that sent the same values, except for tokens and dates.
	requests []uint64

	byOperation map[operationPath]*fieldHistory
	byPath      map[string]*fieldHistory
	// receivers lists the steps of each operation that received data.
	receivers map[string][]int
	// varyingNames and varyingTexts belong to the numbers that differ within one operation.
	varyingNames, varyingTexts map[string]bool

	// polls contains the reads of each URL since the last write.
	polls        map[string][]poll
	isAfterAsync bool // the last write returned 202
	polledStates map[stepPath]bool
}

type operationPath struct{ operation, path string }

type stepPath struct {
	step int
	path string
}

// A fieldHistory summarizes the recorded values at one path.
type fieldHistory struct {
	types dataType
	// filledSteps lists the steps in which the field was neither null nor empty.
	filledSteps []int
	// grownAt is the last step at which the list had more rows than in the response before.
	grownAt, rowCount int
	count             int
	texts             map[string]bool
	byRequest         map[uint64]string
	operations        map[string]bool
	// variesUnprompted is set if equal requests received different values.
	variesUnprompted bool
}

type poll struct {
	step  int
	codes map[string]*element // by path
}

func (r *Recording) initFieldEvidence() {
	r.fieldEvidence = fieldEvidence{
		operations: make([]string, len(r.steps)), requests: make([]uint64, len(r.steps)),
		byOperation: map[operationPath]*fieldHistory{}, byPath: map[string]*fieldHistory{}, receivers: map[string][]int{},
		varyingNames: map[string]bool{}, varyingTexts: map[string]bool{}, polls: map[string][]poll{}, polledStates: map[stepPath]bool{},
	}
	for i := range r.steps {
		r.operations[i], r.requests[i] = r.steps[i].Operation, fnvOffset
		for _, value := range r.sentValues[i] {
			if !isGenerated(value.text) && !isIdentifierName(value.name) {
				r.requests[i] = hashBytes(r.requests[i], zerocopy.ToBytes(value.text))
			}
		}
	}
}

func getHistory[K comparable](histories map[K]*fieldHistory, key K) *fieldHistory {
	if histories[key] == nil {
		histories[key] = &fieldHistory{texts: map[string]bool{}, byRequest: map[uint64]string{}, operations: map[string]bool{}}
	}
	return histories[key]
}

func (r *Recording) addFields(stepIndex int, recorded *codecs.Entity, document *codecs.Document) {
	bodyPath := "response/body"
	if recorded.Type != "" {
		bodyPath = "message/body"
		r.operations[stepIndex] += " " + classifyMessage(r.ctx, recorded, document).String()
	} else {
		r.operations[stepIndex] += " " + formatStatus(recorded.Status)
	}
	operation, request := r.operations[stepIndex], r.requests[stepIndex]
	r.receivers[operation] = append(r.receivers[operation], stepIndex)
	codes := map[string]*element{}
	for _, e := range buildSchema(document, bodyPath).elements {
		r.addState(&r.steps[stepIndex], e)
		own := getHistory(r.byOperation, operationPath{operation, e.path})
		if e.filledCount > 0 {
			own.types, own.filledSteps = own.types|e.types&^typeNull, append(own.filledSteps, stepIndex)
		}
		if e.isRow {
			if e.count > own.rowCount && len(own.filledSteps) > 1 {
				own.grownAt = stepIndex
			}
			own.rowCount = e.count
		}
		if e.row != nil && e.row.count > maxResultCount || e.types&(typeArray|typeObject) != 0 {
			continue
		}
		for _, history := range []*fieldHistory{own, getHistory(r.byPath, e.path)} {
			earlier, isRepeated := history.byRequest[request]
			history.variesUnprompted = history.variesUnprompted || isRepeated && earlier != e.text
			history.texts[e.text], history.byRequest[request], history.operations[operation] = true, e.text, true
			history.count++
		}
		if e.row == nil && len(own.texts) > 1 && isNumeric(e.text) {
			r.varyingNames[e.name], r.varyingTexts[e.text] = true, true
		}
		if e.row == nil && isCode(e.text) && !isNumeric(e.text) {
			codes[e.path] = e
		}
	}
	if step := &r.steps[stepIndex]; step.Sent != nil && !step.isWrite() {
		r.addPoll(valueclass.Fold(step.Sent.Target), poll{stepIndex, codes})
	}
}

func (r *Recording) endPolls(write *Step) {
	clear(r.polls)
	r.isAfterAsync = write.Received != nil && write.Received.Status == http.StatusAccepted
}

// addPoll marks the codes that changed between reads of one URL with no write between them.
func (r *Recording) addPoll(url string, latest poll) {
	earlier := r.polls[url]
	r.polls[url] = append(earlier, latest)
	for path, e := range latest.codes {
		isState := stateHints.In(e.name)
		if r.isAfterAsync && isState {
			r.polledStates[stepPath{latest.step, path}] = true
		}
		if len(earlier) == 0 {
			continue
		}
		previous := earlier[len(earlier)-1]
		if previous.codes[path] == nil || previous.codes[path].text == e.text {
			if r.polledStates[stepPath{previous.step, path}] {
				r.polledStates[stepPath{latest.step, path}] = true
			}
			continue
		}
		// Content that rotates differs in every response, whereas a state is read until it changes.
		wasRepeated := slices.ContainsFunc(earlier[max(len(earlier)-2, 0):len(earlier)-1], func(p poll) bool {
			return p.codes[path] != nil && p.codes[path].text == previous.codes[path].text
		})
		if isState || wasRepeated || r.isAfterAsync || e.types == typeBoolean {
			for _, p := range slices.Backward(r.polls[url]) {
				if p.step != latest.step && r.polledStates[stepPath{p.step, path}] {
					break
				}
				r.polledStates[stepPath{p.step, path}] = true
			}
		}
	}
}

func (r *Recording) isPolledState(stepIndex int, e *element) bool {
	return r.polledStates[stepPath{stepIndex, e.path}]
}

// isAppendedLater reports whether e is a row, or a list of rows, to which a later step adds one.
// Its earlier rows are data that another instance may lack.
func (r *Recording) isAppendedLater(stepIndex int, e *element) bool {
	isGrowing := func(row *element) bool {
		history := r.byOperation[operationPath{r.operations[stepIndex], row.path}]
		return row.isRow && row.parent.row == nil && history != nil && history.grownAt > stepIndex
	}
	return isGrowing(e) || e.entry != nil && isGrowing(e.entry) || len(e.children) == 1 && isGrowing(e.children[0])
}

// isOptional reports whether a later response of the same operation had the parent of e without e.
// An earlier one is no evidence, since the flow may have created the value in between.
func (r *Recording) isOptional(stepIndex int, e *element) bool {
	operation := r.operations[stepIndex]
	countLater := func(steps []int) int {
		index, _ := slices.BinarySearch(steps, stepIndex+1)
		return len(steps) - index
	}
	own := r.byOperation[operationPath{operation, e.path}]
	if own == nil {
		return false
	}
	parentSteps := r.receivers[operation]
	if e.parent != nil && e.parent.parent != nil {
		parentSteps = r.byOperation[operationPath{operation, e.parent.path}].filledSteps
	}
	// The steps of a single endpoint, such as GraphQL's, are different operations if their requests differ.
	isRead := !r.steps[stepIndex].isWrite()
	if isRead || len(parentSteps) > maxCandidateCount {
		return countLater(own.filledSteps) < countLater(parentSteps)
	}
	return slices.ContainsFunc(parentSteps, func(other int) bool {
		return other > stepIndex && r.requests[other] == r.requests[stepIndex] && !slices.Contains(own.filledSteps, other)
	})
}

func (r *Recording) hasVaryingType(stepIndex int, e *element) bool {
	own := r.byOperation[operationPath{r.operations[stepIndex], e.path}]
	return own != nil && own.types&^e.types != 0 && r.steps[stepIndex].Sent == nil
}

// isVarying reports whether the recording shows that the value of e differs between runs.
func (r *Recording) isVarying(stepIndex int, e *element) bool {
	isZero := strings.Trim(e.text, "0") == ""
	if own := r.byOperation[operationPath{r.operations[stepIndex], e.path}]; own != nil && len(own.texts) > 1 {
		// Different requests explain a different result code.
		isResultCode := e.types == typeBoolean || isUpperCaseCode(e.text) && !valueclass.HasDigit(e.text) || stateHints.In(e.name) || isZero
		return own.variesUnprompted || !isResultCode
	}
	// Metadata, such as a processing time, has another value in nearly every response.
	all := r.byPath[e.path]
	if all != nil && len(all.texts) > 1 && len(all.texts)*3 >= all.count*2 && (all.count >= 3 || all.count == len(r.receivers)) && !isUpperCaseCode(e.text) && !stateHints.In(e.name) {
		return true
	}
	return isNumeric(e.text) && !isZero && (r.varyingNames[e.name] && r.countRequests(e) < 2 || len(e.text) >= 4 && r.varyingTexts[e.text])
}

// isEnvelopeCode reports whether e is a top-level result code that several operations share.
func (r *Recording) isEnvelopeCode(e *element) bool {
	isCodeLike := e.types == typeBoolean || isCode(e.text)
	return e.depth == 1 && isCodeLike && r.countOperations(e) >= 3
}

// countOperations returns how many operations returned the value of e, or 0 if it had other values too.
func (r *Recording) countOperations(e *element) int {
	if all := r.byPath[e.path]; all != nil && len(all.texts) == 1 {
		return len(all.operations)
	}
	return 0
}

// countRequests returns how many different requests received the value of e, or 0 if it had other values too.
func (r *Recording) countRequests(e *element) int {
	if all := r.byPath[e.path]; all != nil && len(all.texts) == 1 {
		return len(all.byRequest)
	}
	return 0
}
