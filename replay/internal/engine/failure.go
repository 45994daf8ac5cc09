package engine

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/internal/transport"
	"github.com/reprise/reprise/replay/validation"
)

// A FailureCode identifies a kind of failure. Its values are stable across releases.
type FailureCode string

// The failure codes. docs/replay.md lists them.
const (
	CodeStatusMismatch    FailureCode = "status_mismatch"
	CodeResponseMismatch  FailureCode = "response_mismatch"
	CodeBaselineMismatch  FailureCode = "baseline_mismatch"
	CodeSlowResponse      FailureCode = "slow_response"
	CodeRuleFailed        FailureCode = "rule_failed"
	CodeValueNotFound     FailureCode = "value_not_found"
	CodeUndecidedValue    FailureCode = "undecided_value"
	CodeLostUpdate        FailureCode = "lost_update"
	CodeRenderFailed      FailureCode = "render_failed"
	CodeLoopLimit         FailureCode = "loop_limit"
	CodeJobNotFinished    FailureCode = "job_not_finished"
	CodeNoReply           FailureCode = "no_reply"
	CodeNoReplyKey        FailureCode = "no_reply_key"
	CodeStreamClosed      FailureCode = "stream_closed"
	CodeNoGRPCStatus      FailureCode = "no_grpc_status"
	CodeTimeout           FailureCode = "timeout"
	CodeUnknownHost       FailureCode = "unknown_host"
	CodeTLSError          FailureCode = "tls_error"
	CodeConnectionFailed  FailureCode = "connection_failed"
	CodeConnectionClosed  FailureCode = "connection_closed"
	CodePossiblyProcessed FailureCode = "possibly_processed"
	CodeRequestRefused    FailureCode = "request_refused"
	CodeTruncatedResponse FailureCode = "truncated_response"
	CodeMalformedResponse FailureCode = "malformed_response"
)

// isFatal reports whether the failure ends the iteration even with Options.KeepGoing.
func (c FailureCode) isFatal() bool {
	return c == CodeValueNotFound || c == CodeRenderFailed || c == CodeUndecidedValue || c == CodeLostUpdate
}

// A Failure describes why a step failed. Its strings contain no secrets; its entities do.
type Failure struct {
	Step int         `json:"-"` // the index in Plan.Steps
	Name string      `json:"step"`
	Code FailureCode `json:"code"`
	// Cause is a short label without live values, such as "status 500". Load reports group by it.
	Cause   string `json:"cause"`
	Message string `json:"message"`

	// The location and the two values of a mismatch.
	Path     string `json:"path,omitempty"`
	Recorded string `json:"recorded,omitempty"`
	Live     string `json:"live,omitempty"`
	// Reason specifies why Recorded was expected, and Accept is the line that makes the step accept Live.
	Reason string `json:"reason,omitempty"`
	Accept string `json:"accept,omitempty"`
	// The name of a missing variable, and the location from which it is extracted.
	Value  string `json:"value,omitempty"`
	Source string `json:"source,omitempty"`
	// Candidates describes the possible sources of an undecided value, and Choices resolve it.
	Candidates []string `json:"candidates,omitempty"`
	Choices    []Choice `json:"choices,omitempty"`
	// UsedVariables lists the variables that the step sent.
	UsedVariables []Value `json:"carried,omitempty"`

	Err error `json:"-"` // the transport error
	// The request and the two responses. Each may be nil.
	Request        *codecs.Entity `json:"-"`
	RecordedEntity *codecs.Entity `json:"-"`
	LiveEntity     *codecs.Entity `json:"-"`

	scenarioHint string // where the lines of a choice go
	headline     string // Message without Recorded and Live, if it contains them
}

func (f *Failure) Error() string { return f.Name + ": " + f.Message }

func (f *Failure) Unwrap() error { return f.Err }

// GetHeadline returns Message without the values that Recorded and Live repeat.
func (f *Failure) GetHeadline() string { return cmp.Or(f.headline, f.Message) }

// Details formats the failure as indented lines.
func (f *Failure) Details() string {
	var out strings.Builder
	writeField := func(label, text string) {
		if text != "" {
			fmt.Fprintf(&out, "  %-9s %s\n", label, text)
		}
	}
	fmt.Fprintf(&out, "  %s\n", f.GetHeadline())
	writeField("at", f.Path)
	if f.Code == CodeBaselineMismatch {
		writeField("baseline", f.Recorded)
	} else {
		writeField("recorded", f.Recorded)
	}
	writeField("live", f.Live)
	writeField("why", f.Reason)
	writeField("to accept", f.Accept)
	writeField("source", f.Source)
	for _, variable := range f.UsedVariables {
		text := variable.Name + " = " + variable.Text
		if variable.Source != "" {
			text += ", from " + variable.Source
		}
		writeField("sent", text)
	}
	for _, candidate := range f.Candidates {
		writeField("candidate", candidate)
	}
	f.writeChoices(&out)
	return out.String()
}

// appendHint adds a clause to the message.
func (f *Failure) appendHint(hint string) {
	f.Message += "; " + hint
	if f.headline != "" {
		f.headline += "; " + hint
	}
}

// maxListedVariables limits Failure.UsedVariables.
const maxListedVariables = 32

func (u *User) newFailure(step *compile.Step, code FailureCode, message string) *Failure {
	f := &Failure{Step: u.getReportedIndex(step), Name: step.Name, Code: code, Cause: strings.ReplaceAll(string(code), "_", " "), Message: u.redactLine(message)}
	for _, slot := range step.UsedSlots[:min(len(step.UsedSlots), maxListedVariables)] {
		name := u.plan.Scope.Name(slot)
		if _, isSet := u.env.Get(slot); isSet && !slices.ContainsFunc(f.UsedVariables, func(v Value) bool { return v.Name == name }) {
			f.UsedVariables = append(f.UsedVariables, u.describeVariable(slot))
		}
	}
	return f
}

// newRenderFailure describes an error in a template or condition of a step.
func (u *User) newRenderFailure(step *compile.Step, err error) *Failure {
	if unset, isUnset := errors.AsType[*lang.UnsetError](err); isUnset {
		u.requestRestart()
		return u.newMissingValueFailure(step, unset.Name, ", so this step was not sent")
	}
	if refusal, isRefusal := errors.AsType[guardError](err); isRefusal {
		return u.newGuardFailure(step, refusal.guard)
	}
	if errors.Is(err, errLostUpdate) {
		return u.newFailure(step, CodeLostUpdate, "not sent: "+err.Error())
	}
	return u.newFailure(step, CodeRenderFailed, "not sent: "+err.Error())
}

func (u *User) newMissingValueFailure(step *compile.Step, name, suffix string) *Failure {
	f := u.newFailure(step, CodeValueNotFound, name+" has no value"+suffix)
	f.Value = name
	if slot, isDefined := u.plan.Scope.Lookup(name); isDefined {
		f.Source, f.Reason = u.describeSource(slot), u.redactLine(u.describeRowFailure(slot))
	}
	if f.Source != "" {
		f.Message = name + " was not found in the live response" + suffix
	}
	return f
}

// describeMismatch returns the failure for a validation mismatch. It copies live.
func (u *User) describeMismatch(step *compile.Step, mismatch *validation.Mismatch, recorded, live *codecs.Entity) *Failure {
	f := u.newFailure(step, CodeResponseMismatch, mismatch.Error())
	f.Cause, f.headline = mismatch.What, u.redactLine(mismatch.What)
	if mismatch.Path == statusPath {
		f.Code, f.Cause = CodeStatusMismatch, fmt.Sprint("status ", live.Status)
	}
	f.Path, f.Recorded, f.Live = u.redactLine(mismatch.Path), u.redactLine(mismatch.Recorded), u.redactLine(mismatch.Live)
	f.Reason = u.redactLine(mismatch.Reason)
	if mismatch.Cause == validation.CauseBaseline {
		f.Code = CodeBaselineMismatch
	}
	if mismatch.AcceptLine != "" && !step.IsManual() {
		f.Accept = u.redactLine(step.FormatChange(mismatch.AcceptLine))
	}
	f.RecordedEntity, f.LiveEntity = recorded, cloneEntity(live)
	return f
}

// newMismatchFailure is describeMismatch, with hints on what the request may have lacked.
func (u *User) newMismatchFailure(step *compile.Step, mismatch *validation.Mismatch, recorded, live *codecs.Entity) *Failure {
	f := u.describeMismatch(step, mismatch, recorded, live)
	remedy := u.describeAuthRemedy(live)
	// Some servers reject a signature with status 200 and an error code.
	if mayBeRejection := live.Status < 500 && live.Status != http.StatusNotFound; remedy == "" && mayBeRejection {
		remedy = u.redactLine(u.plan.Scenario.ExplainSignature(step.Source))
	}
	if remedy != "" {
		f.appendHint(remedy)
	}
	u.appendCookieHint(step, f)
	return f
}

const statusPath = "response/status"

// newErrorStatusFailure describes an error status of a step that has no check.
func (u *User) newErrorStatusFailure(step *compile.Step, live *codecs.Entity) *Failure {
	mismatch := &validation.Mismatch{What: "the status is an error", Path: statusPath, Recorded: "a success", Live: fmt.Sprint(live.Status, " ", http.StatusText(live.Status))}
	f := u.newMismatchFailure(step, mismatch, codecs.ResponseOf(step.Recorded), live)
	f.Message = strings.Replace(f.headline, mismatch.What, mismatch.What+": "+mismatch.Live, 1) // with any hints
	return f
}

func (u *User) newTransportFailure(step *compile.Step, err error) *Failure {
	code, message := classifyError(err), err.Error()
	switch code {
	case CodeTimeout:
		message = fmt.Sprintf("no complete response within the timeout of %v", step.Timeout.Round(time.Second/10))
	case CodeConnectionClosed:
		message = "the server closed the connection without a response"
	}
	f := u.newFailure(step, code, message)
	f.Err = err
	if code == CodePossiblyProcessed {
		f.Cause = "connection closed; not retried, since possibly processed"
	} else if errno, isErrno := errors.AsType[syscall.Errno](err); isErrno {
		f.Cause = errno.Error()
	}
	return f
}

// newStreamClosedFailure describes a stream that ended before an operation, such as "this message was received".
func (u *User) newStreamClosedFailure(step *compile.Step, operation string, err error) *Failure {
	message := "the stream ended before " + operation
	if err != nil && !errors.Is(err, io.EOF) {
		message += ": " + err.Error()
	}
	f := u.newFailure(step, CodeStreamClosed, message)
	f.Err = err
	return f
}

func isTimeout(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

func classifyError(err error) FailureCode {
	switch {
	case isTimeout(err):
		return CodeTimeout
	case errors.Is(err, wire.ErrMalformed), errors.Is(err, wire.ErrTooLarge):
		return CodeMalformedResponse
	case errors.Is(err, transport.ErrPossiblyProcessed):
		return CodePossiblyProcessed
	case errors.Is(err, transport.ErrUnprocessed):
		return CodeRequestRefused
	case errors.Is(err, transport.ErrTruncated):
		return CodeTruncatedResponse
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return CodeConnectionClosed
	case errors.As(err, new(*net.DNSError)):
		return CodeUnknownHost
	case errors.As(err, new(tls.AlertError)), errors.As(err, new(*tls.CertificateVerificationError)):
		return CodeTLSError
	}
	return CodeConnectionFailed
}
