package engine

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/internal/zerocopy"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/replay/validation"
	"github.com/reprise/reprise/session"
)

// An Observer applies the checks, the baseline and the rules of a plan to traffic that another
// client sends. The caller pairs that traffic with the scenario's steps. It sends nothing, and is
// not safe for concurrent use.
type Observer struct {
	user  *User
	steps map[*scenario.Step]*compile.Step
}

// A Verdict is the result of a step's extractors and rules.
type Verdict struct {
	Failure *Failure // nil if none failed, or if the rule is not reported
	// EndsRun is set if the step's failure or a rule's otherwise ends the run.
	EndsRun bool
}

// An ExpectedMessage is a server message that a replay requires, on a stream.
type ExpectedMessage struct {
	// Step receives the message. Request is the step that it replies to, or nil.
	Step, Request *scenario.Step

	expectation *compile.Expectation
}

// A LiveMessage is one logical message of a live stream.
type LiveMessage struct{ item streams.Item }

// NewObserver returns an observer of a plan from [compile.CompileForObserving]. Rules read variables.
func NewObserver(plan *compile.Plan, variables map[string]string) *Observer {
	o := &Observer{user: (&Run{plan: plan}).NewUser(0, Hooks{}), steps: map[*scenario.Step]*compile.Step{}}
	o.user.ctx = context.Background()
	o.user.importVariables(variables)
	for _, step := range plan.Steps {
		if step.Kind != compile.Reply {
			o.steps[step.Source] = step
		}
	}
	return o
}

// Close releases the codec contexts.
func (o *Observer) Close() { o.user.codecs.Close() }

// ValidateExchange compares the response of live with that of source. If they match, later
// responses must repeat the values of live; if not, the observer's state is unchanged. isOrdered
// is false if live overlapped a write, whose effect the response may then have or lack.
func (o *Observer) ValidateExchange(source *scenario.Step, live *session.Exchange, isOrdered bool) *Failure {
	u, step := o.user, o.steps[source]
	if step == nil {
		return nil
	}
	state, response := u.validation.Clone(), codecs.ResponseOf(live)
	if step.Sender != nil {
		step.Sender.Observe(u.codecs, &state, zerocopy.ToBytes(live.Request.Target), live.Request.Body.Data)
	}
	if step.IsPoll() && response != nil && response.Status >= http.StatusInternalServerError && !streams.IsPollTimeout(response.Status) &&
		step.Source.IsValidated() && !step.IgnoresFailure && response.Status != step.Recorded.Response.Status {
		return u.newErrorStatusFailure(step, response)
	}
	if step.Check != nil && response != nil {
		validate := func(state *validation.State) *validation.Mismatch {
			if live.IsStream() || !live.Response.Body.Loaded() {
				return step.Check.ValidateHeaders(response, state)
			}
			return step.Check.Validate(u.codecs, response, state)
		}
		mismatch := validate(&state)
		if mismatch != nil && !isOrdered {
			mismatch = validate(nil)
		}
		if mismatch != nil && (step.JobPoll == nil || !step.JobPoll.AcceptsIntermediateStatus(step, u.codecs, response)) {
			return u.describeMismatch(step, mismatch, codecs.ResponseOf(step.Recorded), response)
		}
	}
	u.validation = state
	return nil
}

// ApplyRules evaluates the extractors and rules of source on live, and compares its response time
// with the baseline. Call it once per step.
func (o *Observer) ApplyRules(source *scenario.Step, live *session.Exchange) Verdict {
	u, step, response := o.user, o.steps[source], codecs.ResponseOf(live)
	if step == nil || response == nil {
		return Verdict{}
	}
	result := Result{Start: live.Start, Duration: live.Timing.End, Status: response.Status}
	o.setSent(step, codecs.RequestOf(live), live.Start)
	u.storeCookies(step, response, live.End())
	u.env.ReceivedAt = live.End()
	missingValue := u.extractValues(step, step.Extractions, u.setSubject(&u.env.Response, u.codecs, response, step.ResponseCodec), nil)
	result.Failure = cmp.Or(u.checkResponseTime(step, step.Check, step.Baseline, &result, response), missingValue)
	return o.evaluateRules(step, &result)
}

func (o *Observer) evaluateRules(step *compile.Step, result *Result) Verdict {
	u := o.user
	u.flow = proceed
	u.applyRules(step, result)
	return Verdict{Failure: result.Failure, EndsRun: u.flow != proceed}
}

// setSent makes entity what the rules read as sent by step.
func (o *Observer) setSent(step *compile.Step, entity *codecs.Entity, at time.Time) {
	u := o.user
	_ = u.prepareEnvironment(step, at) // a rule that reads a variable that remains unset fails
	u.env.SetOutgoing(u.codecs, observedRequest{step, entity})
}

// An observedRequest is a request or message of the observed client.
type observedRequest struct {
	step *compile.Step
	live *codecs.Entity
}

func (r observedRequest) Origin() string           { return r.live.Origin }
func (r observedRequest) Target() []byte           { return zerocopy.ToBytes(r.live.Target) }
func (r observedRequest) Body() []byte             { return r.live.Body }
func (r observedRequest) Entity() *codecs.Entity   { return r.live }
func (r observedRequest) Recorded() *codecs.Entity { return r.step.Source.Entity() }
func (observedRequest) Raw(string) (string, bool)  { return "", false }

// ObserveSentMessage notes the values of a client message, which replies must then repeat.
func (o *Observer) ObserveSentMessage(source *scenario.Step, live *codecs.Entity, at time.Time) {
	if step := o.steps[source]; step != nil && step.Sender != nil {
		step.Sender.Observe(o.user.codecs, &o.user.validation, nil, live.Body)
		o.setSent(step, live, at)
	}
}

// ListExpectedMessages returns the required messages of all streams, in recorded order. It omits
// a reply that a push can replace.
func (o *Observer) ListExpectedMessages() (messages []*ExpectedMessage) {
	for _, step := range o.user.plan.Steps {
		for _, e := range step.Expectations {
			if !e.IsRequired || e.Check == nil || e.Channel.IsPolled || len(e.Alternatives) > 0 {
				continue
			}
			message := &ExpectedMessage{Step: step.Source, expectation: e}
			if e.Request != nil {
				message.Request = e.Request.Source
			}
			messages = append(messages, message)
		}
	}
	slices.SortStableFunc(messages, func(a, b *ExpectedMessage) int { return a.expectation.At.Compare(b.expectation.At) })
	return messages
}

// SplitMessage decodes a server message, and returns the logical messages in it. Call it once
// for each message, in order, as stateful codecs require.
func (o *Observer) SplitMessage(container *codecs.Entity) (messages []LiveMessage) {
	container.Decoded, _ = o.user.codecs.Decode(container) // a message that does not decode is handled as bytes
	for _, item := range streams.AppendItems(nil, o.user.plan.Options.Binder, container, false) {
		messages = append(messages, LiveMessage{item})
	}
	return messages
}

// ValidateMessage compares live with expected. isSameKind is false for another kind of message.
func (o *Observer) ValidateMessage(expected *ExpectedMessage, live LiveMessage) (_ *Failure, isSameKind bool) {
	u, e := o.user, expected.expectation
	if e.IsFinal && e.IsIntermediate(live.item.Entity) || !e.Check.Resembles(u.codecs, live.item.Entity) {
		return nil, false
	}
	if mismatch := e.Check.Validate(u.codecs, live.item.Entity, &u.validation); mismatch != nil && expected.Step.IsValidated() {
		return u.describeMismatch(e.Step, mismatch, e.Container, live.item.Container), true
	}
	return nil, true
}

// ApplyMessageRules evaluates the extractors and rules of expected on live.
func (o *Observer) ApplyMessageRules(expected *ExpectedMessage, live LiveMessage, at time.Time) Verdict {
	u, e := o.user, expected.expectation
	u.env.ReceivedAt = at
	subject := u.setSubject(&u.env.Message, u.codecs, live.item.RebatchAs(u.plan.Options.Binder, e.Item), "")
	result := Result{Failure: u.extractValues(e.Step, e.Extractions, subject, nil)}
	if e != e.Step.Expectations[len(e.Step.Expectations)-1] && result.Failure == nil {
		return Verdict{} // the rules read the last message of a batch
	}
	return o.evaluateRules(e.Step, &result)
}
