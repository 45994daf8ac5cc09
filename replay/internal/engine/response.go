package engine

import (
	"cmp"
	"net/http"
	"slices"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/internal/compile"
)

// inflationBuffers hold a decompressed response that no later step reads, while it is processed.
var inflationBuffers = sync.Pool{New: func() any { return new([]byte) }}

// processResponse validates a response, extracts its values, applies the step's rules and reports
// the step. getRequest is called only on failure.
func (u *User) processResponse(step *compile.Step, result *Result, live *codecs.Entity, getRequest func() *codecs.Entity) {
	result.Status, u.env.ReceivedAt = live.Status, result.Start.Add(result.Duration)
	if u.hooks.Inspect != nil {
		u.hooks.Inspect(u.getReportedIndex(step), getRequest(), codecs.ResponseOf(step.Recorded), live)
	}
	if live.Status >= http.StatusMultipleChoices && u.queueRetry(step, result, live) {
		return
	}
	if step.IsCacheable {
		u.storeCacheEntry(live, result.Start)
	}
	// Validation and extraction share one decompression and one tree. Rules read the response as received.
	if len(step.Rules) == 0 && step.NeedsBody {
		var inflated *codecs.Entity
		var err error
		if u.plan.ReadsPreviousStep {
			inflated, err = live.Inflated()
		} else {
			buffer := inflationBuffers.Get().(*[]byte)
			defer inflationBuffers.Put(buffer)
			inflated, err = live.InflateInto(buffer)
		}
		if err == nil {
			live = inflated
		}
		if step.NeedsTree {
			live.Decoded, _ = u.codecs.Decode(live) // validation reports a body that does not decode
		}
	}
	if step.IsFinalJobPoll() && u.reportPendingJob(step, result, live) {
		return
	}
	var captures [][]byte
	if result.Failure == nil {
		result.Failure = u.validateResponse(step, live)
		captures = u.validation.GetCaptures()
	}
	if result.Failure == nil {
		result.Failure = u.checkResponseTime(step, step.Check, step.Baseline, result, live)
	}
	if result.Failure != nil {
		result.Failure.Request = getRequest()
	}
	missingValue := u.extractValues(step, step.Extractions, u.setSubject(&u.env.Response, u.codecs, live, step.ResponseCodec), captures)
	result.Failure = cmp.Or(result.Failure, missingValue)
	u.applyRules(step, result)
}

func (u *User) validateResponse(step *compile.Step, live *codecs.Entity) *Failure {
	switch {
	case step.Check != nil:
		mismatch := step.Check.Validate(u.codecs, live, &u.validation)
		if mismatch == nil || step.JobPoll != nil && step.JobPoll.AcceptsIntermediateStatus(step, u.codecs, live) {
			return nil
		}
		if live.Status < http.StatusBadRequest {
			u.requestRestart()
		}
		return u.newMismatchFailure(step, mismatch, codecs.ResponseOf(step.Recorded), live)
	case step.IsManual() && step.Source.IsValidated() && live.Status >= http.StatusBadRequest && !slices.Contains(step.Source.Statuses, live.Status):
		return u.newErrorStatusFailure(step, live)
	}
	return nil
}

// extractValues sets variables from a response or message. A value that is missing remains unset and
// fails the first step that would send it, unless the extraction is an assertion. captures are the
// values that validation has read from the same response, or nil.
func (u *User) extractValues(step *compile.Step, extractions []compile.Extraction, subject *lang.Subject, captures [][]byte) (failure *Failure) {
	if !step.IsPoll() {
		u.extractSilently(step.Probes, subject, captures...)
	}
	var cache rowCache
	for i := range extractions {
		extraction := &extractions[i]
		if u.useCapture(extraction, captures) || u.extract(extraction, subject, &cache) {
			u.explainVariable(extraction.Slot)
		} else if extraction.IsAssertion && !extraction.IsOptional && failure == nil {
			failure = u.newMissingValueFailure(step, u.plan.Scope.Name(extraction.Slot), "")
		}
	}
	return failure
}

// reportNoResponse reports a request that received no complete response.
func (u *User) reportNoResponse(step *compile.Step, result Result, err error) {
	if step.IgnoresFailure {
		result.Outcome, result.Note = Abandoned, "no response"
		u.reportStep(step, &result)
		return
	}
	u.failStep(step, result, u.newTransportFailure(step, err))
}
