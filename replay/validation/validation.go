// Package validation compares live responses and messages with a recording, without assertions.
//
// Invariants need only the recording and use no vocabulary of a human language: status, redirect
// route, media type, security headers, data types, content that became empty, values that the
// response repeated from a request or from an earlier write, and the codes, flags and amounts in
// the response to a write. A [Baseline] adds every value, order and row count that was stable in
// replays of a trusted build. [Comparer] lists the differences between two recorded bodies.
//
// [NewRecording] analyzes the steps, [Recording.Compile] returns the [Check] of one response, and
// each virtual user passes its own [State] to [Check.Validate].
package validation

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/printable"
)

// A Cause identifies the rule that a response violates.
type Cause string

// The causes of a mismatch.
const (
	CauseStatus    Cause = "status"
	CauseRedirect  Cause = "redirect"
	CauseHeader    Cause = "header"
	CauseFormat    Cause = "format"
	CauseStructure Cause = "structure"
	CauseEcho      Cause = "echo"
	CauseValue     Cause = "value"
	CauseError     Cause = "error"
	CauseBaseline  Cause = "baseline"
)

// A Mismatch is the first rule that a live response or message violates.
type Mismatch struct {
	Cause Cause
	// What describes the violation without live values, so that failures can be grouped by it.
	What     string
	Path     string
	Recorded string
	Live     string
	// Reason specifies why the recorded value was expected. It may be empty.
	Reason string
	// AcceptLine is the line that makes a scenario step accept the live response. It may be empty.
	AcceptLine string
}

func (m *Mismatch) Error() string {
	source := "recorded"
	if m.Cause == CauseBaseline {
		source = "baseline"
	}
	return fmt.Sprintf("%s: %s %s, live %s", m.What, source, m.Recorded, m.Live)
}

// Options configure the check of one step.
type Options struct {
	// Ignore lists paths, such as "response/body/state", at and below which no rule applies.
	Ignore []string
	// Statuses are accepted besides the recorded one.
	Statuses []int
	// Baseline contains the step's stable values. It may be nil.
	Baseline *StepBaseline
	// SkipValues disables the comparison of codes, flags and amounts with the recording.
	SkipValues bool
	// Identifiers lists the paths whose values a later write sends, so that a number there may be any id.
	Identifiers []string
	// Captures lists paths whose values the caller needs, so that it can skip a pass of its own;
	// see [State.GetCaptures].
	Captures []string
}

// A Check validates the live counterparts of one recorded response or message. It is immutable
// once every step is compiled, and safe for concurrent use.
type Check struct {
	options  Options
	root     string // "response" or "message"
	bodyPath string
	// operation is equal for the steps that send the same request, except for tokens and ids.
	operation string
	isWrite   bool // the response to an unsafe request, or a message

	headers headerRules
	kind    messageKind

	codec       string
	contentType string
	walker      codecs.Walker // of codec; nil if the body must be decoded to a tree
	hasBody     bool
	// expectsNoBody is set if a write was confirmed by a body of length 0.
	expectsNoBody bool
	// signature is the media type that the first bytes of a download indicate.
	signature string

	// At most one of these is set.
	data *schema
	page *pageRules
	text *textRules

	captures      []*lang.Path // Options.Captures; nil for a path that validation cannot read
	echoes        []*echo      // all that the rules refer to
	removedRows   []removedRow
	baselineCache *baselineCache // may be nil
	// valuePaths are the paths whose recorded value is expected, unless a baseline covers them.
	valuePaths  []string
	description string
}

// NeedsBody reports whether Validate reads the body.
func (c *Check) NeedsBody() bool {
	return c.codec != "" || c.text != nil || c.signature != "" || c.expectsNoBody || c.isWrite && isRedirect(c.headers.status)
}

// Describe lists what the check compares, such as "status, 2 headers, 14 fields, 1 echo".
func (c *Check) Describe() string { return c.description }

// Validate returns the first rule that live violates, or nil. With a nil state, it skips the
// rules that depend on earlier steps.
func (c *Check) Validate(ctx *codecs.Context, live *codecs.Entity, state *State) *Mismatch {
	state.resetCaptures(len(c.options.Captures))
	if c.root == "response" {
		if mismatch := c.ValidateHeaders(live, state); mismatch != nil {
			mismatch.Live += describeAlert(ctx, live)
			return mismatch
		}
		if !c.hasComparableBody(live.Status) {
			return nil
		}
	}
	if mismatch := c.validateBody(ctx, live, state); mismatch != nil {
		return mismatch
	}
	if mismatch := c.validateRemovedRows(ctx, live, state); mismatch != nil {
		return mismatch
	}
	return c.validateBaseline(ctx, live, state)
}

func (c *Check) validateBody(ctx *codecs.Context, live *codecs.Entity, state *State) *Mismatch {
	if !c.hasBody && !c.expectsNoBody || c.isIgnored(c.bodyPath) {
		return nil
	}
	if !c.NeedsBody() {
		if live.Header.Get("Content-Length") == "0" {
			return c.newMismatch(CauseFormat, "the body is empty", c.bodyPath, "content", "0 bytes")
		}
		return nil
	}
	plain, err := live.Inflated()
	if err != nil {
		return c.newMismatch(CauseFormat, "the body cannot be decompressed", c.bodyPath, c.codec, err.Error())
	}
	switch isEmpty := isBodyEmpty(plain); {
	case c.expectsNoBody && !isEmpty:
		return c.newMismatch(CauseFormat, "the response has an unexpected body", c.bodyPath, "0 bytes", summarizeBody(ctx, plain))
	case isEmpty && c.hasBody:
		return c.newMismatch(CauseFormat, "the body is empty", c.bodyPath, "content", "0 bytes")
	case c.signature != "":
		if signature := http.DetectContentType(plain.Body); signature != c.signature {
			return c.newMismatch(CauseFormat, "the body has another format", c.bodyPath, c.signature, signature+" "+summarizeBody(ctx, plain))
		}
		return nil
	case c.codec == "" && c.text != nil:
		return c.validateText(plain.Body, state)
	case c.codec == "":
		return nil
	}
	if c.data != nil {
		defer c.applyCaptureStages(ctx, plain, state)
	}
	if c.walker != nil && plain.Decoded == nil && c.isStreamValid(ctx, plain, state) {
		return nil
	}
	return c.validateTree(ctx, plain, state)
}

// isBodyEmpty is false for one message of a batch, which has a tree and no bytes.
func isBodyEmpty(plain *codecs.Entity) bool {
	return len(bytes.TrimSpace(plain.Body)) == 0 && (plain.Decoded == nil || plain.Body != nil)
}

// isStreamValid validates plain in one pass that builds no tree. If it returns false,
// validateTree decides and explains.
func (c *Check) isStreamValid(ctx *codecs.Context, plain *codecs.Entity, state *State) bool {
	// The Content-Type alone selects the codec unless the body could be JSON under another type.
	isPage := c.page != nil && bytes.HasPrefix(bytes.TrimSpace(plain.Body), []byte("<"))
	isDeclared := plain.Type == "" && plain.Header.Get("Content-Type") == c.contentType && (isPage || c.codec == "json" && c.headers.mediaType == "json")
	if !isDeclared && ctx.SelectCodec(plain) != c.codec {
		return false
	}
	source, err := ctx.PrepareBody(c.codec, plain)
	switch {
	case err != nil:
		return false
	case c.page != nil:
		return c.isPageValid(ctx, plain, source, state)
	}
	return c.isDataValid(source, state)
}

// validateTree is the full check of a body.
func (c *Check) validateTree(ctx *codecs.Context, plain *codecs.Entity, state *State) *Mismatch {
	document, err := ctx.Decode(plain)
	if err != nil || document.Codec != c.codec {
		return c.validateFormat(document, err)
	}
	switch {
	case c.page != nil:
		return c.validatePage(document, state)
	case c.text != nil:
		return c.validateText(document.Source, state)
	}
	return c.validateData(document.Root, state)
}

// validateFormat validates a body that the recorded codec did not decode.
func (c *Check) validateFormat(document *codecs.Document, err error) *Mismatch {
	switch {
	case c.codec == "binary" && (err != nil || document.Codec == "text"), c.codec == "text" && err == nil && document.Codec == "binary":
		return nil // both codecs are selected by a heuristic
	case err == nil && isTextCodec(c.codec) && isTextCodec(document.Codec):
		return nil // the size of a script selects its codec
	case errors.Is(err, codecs.ErrNoCodec):
		return c.newMismatch(CauseFormat, "the body has another format", c.bodyPath, c.codec, "unknown")
	case err != nil:
		return c.newMismatch(CauseFormat, "the body cannot be decoded", c.bodyPath, c.codec, err.Error())
	}
	return c.newMismatch(CauseFormat, "the body has another format", c.bodyPath, c.codec, document.Codec+" "+quoteText(summarizeTree(document.Root)))
}

func isTextCodec(codec string) bool { return codec == "text" || codec == "script" }

// newMismatch returns nil if path is ignored.
func (c *Check) newMismatch(cause Cause, what, path, recorded, live string) *Mismatch {
	if c.isIgnored(path) {
		return nil
	}
	return &Mismatch{Cause: cause, What: what, Path: path, Recorded: recorded, Live: live, AcceptLine: formatIgnoreLine(path)}
}

func formatIgnoreLine(path string) string {
	if strings.ContainsAny(path, "[]{},#'\" ") {
		return fmt.Sprintf("ignore: [%q]", path)
	}
	return "ignore: [" + path + "]"
}

// withReason sets the reason of a mismatch, which may be nil.
func (m *Mismatch) withReason(reason string) *Mismatch {
	if m != nil {
		m.Reason = reason
	}
	return m
}

func (c *Check) isIgnored(path string) bool {
	for _, ignored := range c.options.Ignore {
		if isAtOrBelow(path, ignored) {
			return true
		}
	}
	return false
}

func isAtOrBelow(path, ancestor string) bool {
	rest, hasPrefix := strings.CutPrefix(path, ancestor)
	return hasPrefix && (rest == "" || rest[0] == '/' || rest[0] == '[')
}

// summarizeBody returns the quoted start of an entity's text.
func summarizeBody(ctx *codecs.Context, entity *codecs.Entity) string {
	if document, err := ctx.Decode(entity); err == nil {
		return quoteText(summarizeTree(document.Root))
	}
	return printable.FormatCount(len(entity.Body), "byte")
}

// summarizeTree returns the title of a page, or else the first texts of a tree.
func summarizeTree(root *codecs.Node) string {
	const maxTextCount = 8
	var texts []string
	for node := range root.All() {
		text := strings.TrimSpace(node.Text)
		if text == "" {
			continue
		}
		if node.Name == "title" {
			return text
		}
		if texts = append(texts, text); len(texts) == maxTextCount {
			break
		}
	}
	return strings.Join(texts, " ")
}
