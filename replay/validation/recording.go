package validation

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/session"
)

// A Step is one recorded request with its response, or one recorded message.
type Step struct {
	// Operation is equal for the steps that call the same endpoint or method.
	Operation string
	// GetLabel returns the step's name for a mismatch, such as "step 4".
	GetLabel func() string
	// Sent and Received are the recorded entities. Either may be nil.
	Sent, Received     *codecs.Entity
	SentAt, ReceivedAt time.Time
	// IsURLEdited and IsBodyEdited are set if a replay may send other values than the recorded ones.
	IsURLEdited, IsBodyEdited bool
	// IsParameterized is set if an edit reads a data file or a scenario variable.
	IsParameterized bool
}

// isWrite reports whether the step sends something that may change the application's data.
func (s *Step) isWrite() bool {
	return s.Sent != nil && (s.Sent.Type != "" || !session.IsSafe(s.Sent.Method))
}

// A Recording contains the evidence that the checks of a flow are compiled from: which values
// were sent and repeated, and which fields vary. It is needed only until every step is compiled.
type Recording struct {
	ctx   *codecs.Context
	steps []Step
	// latestSteps contains, for each Check.operation, the last step that was compiled.
	latestSteps map[string]int

	tracker
	fieldEvidence
	pageEvidence
	transitionEvidence
}

// maxRetainedBodySize is the size up to which a decoded body is kept for Compile.
const maxRetainedBodySize = 64 << 10

// NewRecording analyzes steps, which are in the order in which they are replayed.
func NewRecording(ctx *codecs.Context, steps []Step) *Recording {
	r := &Recording{ctx: ctx, steps: slices.Clone(steps), latestSteps: map[string]int{}}
	r.transitionEvidence = transitionEvidence{map[recordState]string{}, map[recordState][]string{}}
	r.initTracker()
	r.initFieldEvidence()
	r.initPageEvidence()
	for i := range r.steps {
		step := &r.steps[i]
		r.classifySentValues(i)
		if step.isWrite() {
			r.endPolls(step)
		}
		if step.Received == nil {
			continue
		}
		r.markSeen(i, step.Received.Header.Get("Location"))
		if !hasValidatedBody(step.Sent, step.Received) {
			continue
		}
		document, err := ctx.Decode(step.Received)
		if err != nil {
			continue
		}
		if len(document.Source) <= maxRetainedBodySize || ctx.Binder().IsStateful(document.Codec) {
			decoded := *step.Received
			decoded.Decoded = document
			step.Received = &decoded
		}
		r.markSeenInTree(i, document.Root)
		if document.Codec == "html" {
			r.addPage(i, document)
		} else {
			r.addFields(i, step.Received, document)
		}
	}
	return r
}

// hasValidatedBody reports whether the content of a recorded body is validated, and not only its presence.
func hasValidatedBody(request, recorded *codecs.Entity) bool {
	if recorded.Type != "" {
		return true
	}
	isStatic := session.IsSafe(recorded.Method) && isResource(recorded.Header.MediaType(), request)
	return !isStatic && !isRedirect(recorded.Status) && recorded.Status != http.StatusNotModified
}

// Compile returns the check of what the step at stepIndex received. part is one message of the
// step's batch, or nil for all that it received. Responses must be compiled in step order.
func (r *Recording) Compile(stepIndex int, part *codecs.Entity, options Options) *Check {
	step := &r.steps[stepIndex]
	recorded := cmp.Or(part, step.Received)
	c := &Check{options: options, root: "message", isWrite: true}
	if recorded.Type == "" {
		c.root, c.isWrite, c.contentType = "response", !session.IsSafe(recorded.Method), recorded.Header.Get("Content-Type")
		c.headers = compileHeaderRules(recorded, c.isWrite && r.hasPassword[stepIndex])
		c.headers.isResource = !c.isWrite && isResource(recorded.Header.MediaType(), step.Sent)
		if isRedirect(recorded.Status) {
			c.headers.inputWords = r.inputWords
		}
	}
	c.bodyPath = c.root + "/body"
	c.operation = fmt.Sprint(step.Operation, " ", r.requests[stepIndex])
	r.compileBody(c, stepIndex, recorded)
	c.description = c.buildDescription()
	return c
}

// maxSignatureSize is the recorded size up to which a download is kept to compare its format.
const maxSignatureSize = 4 << 20

func (r *Recording) compileBody(c *Check, stepIndex int, recorded *codecs.Entity) {
	plain, err := recorded.Inflated()
	if c.root == "response" {
		isMissingResource := c.headers.isResource && recorded.Status >= http.StatusBadRequest
		if isRedirect(recorded.Status) || recorded.Status == http.StatusNotModified || isMissingResource {
			return
		}
		c.expectsNoBody = c.isWrite && recorded.Kind == session.HTTP && recorded.Status == http.StatusOK && recorded.Header.Get("Content-Length") == "0"
		if len(recorded.Body) > 0 || recorded.Kind != session.HTTP || recorded.Status == http.StatusOK && recorded.Header.Get("Content-Length") != "0" {
			c.headers.mediaType = normalizeMediaType(recorded.Header.MediaType())
		}
	}
	c.hasBody = err == nil && !isBodyEmpty(plain)
	if !hasValidatedBody(r.steps[stepIndex].Sent, recorded) {
		return
	}
	document, decodeErr := r.ctx.Decode(recorded)
	if c.root == "message" {
		c.kind = classifyMessage(r.ctx, recorded, document)
	}
	if c.root == "response" && c.hasBody && (decodeErr != nil || document.Codec == "binary") && len(plain.Body) <= maxSignatureSize {
		if signature := http.DetectContentType(plain.Body); signature != "application/octet-stream" && !strings.HasPrefix(signature, "text/") {
			c.signature = signature
			return
		}
	}
	if errors.Is(decodeErr, codecs.ErrNoCodec) && c.hasBody && c.isWrite && c.root == "response" && isReport(plain.Body) {
		r.compileText(c, stepIndex, plain.Body)
	}
	if decodeErr != nil || !c.hasBody {
		return
	}
	c.codec = document.Codec
	switch {
	case c.codec == "html":
		r.compilePage(c, stepIndex, document)
	case c.codec == "script", c.codec == "text" && (!c.isWrite || len(document.Source) > maxPhraseLength || bytes.ContainsRune(bytes.TrimSpace(document.Source), '\n')):
		r.compileText(c, stepIndex, document.Source)
		return
	default:
		r.compileData(c, stepIndex, document)
	}
	if !r.ctx.Binder().IsStateful(c.codec) {
		r.compileRemovedRows(c, stepIndex, document)
		c.walker, _ = r.ctx.Binder().Decoder(c.codec).(codecs.Walker)
	}
}

func (c *Check) buildDescription() string {
	var parts []string
	addCount := func(count int, noun string) {
		if count > 0 {
			parts = append(parts, printable.FormatCount(count, noun))
		}
	}
	if c.root == "response" {
		parts = append(parts, "status")
	}
	if isRedirect(c.headers.status) {
		parts = append(parts, "route")
	}
	if c.headers.mediaType != "" {
		parts = append(parts, "type")
	}
	addCount(len(c.headers.required)+len(c.headers.cookies), "header")
	var fieldCount, valueCount, echoCount int
	switch {
	case c.data != nil:
		echoCount = len(c.data.rows)
		for _, e := range c.data.elements[1:] {
			if e.checksType || e.isRequired {
				fieldCount++
			}
		}
		for _, e := range c.data.elements {
			if e.echo != nil {
				echoCount++
			} else if e.rule != ruleNone {
				valueCount++
			}
		}
	case c.page != nil:
		addCount(len(c.page.landmarks), "element")
		echoCount, valueCount = len(c.page.echoes), min(len(c.page.confirmations), 1)+len(c.page.amounts)
	case c.text != nil:
		echoCount = len(c.text.echoes)
	}
	addCount(fieldCount, "field")
	addCount(valueCount, "value")
	addCount(echoCount, "repeated value")
	addCount(len(c.removedRows), "removed row")
	addCount(c.options.Baseline.countRules(), "baseline rule")
	return strings.Join(parts, ", ")
}
