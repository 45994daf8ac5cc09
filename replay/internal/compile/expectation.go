package compile

import (
	"cmp"
	"slices"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/replay/validation"
)

// An Expectation is one recorded server message. If it is required, a matching live message must
// arrive and is validated. Otherwise it is awaited only until OptionalTimeout.
type Expectation struct {
	*streams.ServerMessage // empty for a manual step
	Index                  int
	Step                   *Step
	Channel                *Channel
	Check                  *validation.Check
	Until                  *lang.Expr // replaces Check in a manual step
	Extractions            []Extraction
	// BaselineNumber is the message's [validation.StepBaseline.Message], or 0 if no baseline covers it.
	BaselineNumber int
	Baseline       *validation.StepBaseline

	Trigger    *Step // the step whose value it echoes, or else the last step that was sent before it
	Request    *Step // the step that it replies to, or nil
	IsRequired bool
	// Alternatives are pushes whose arrival makes this reply optional; see [streams.ServerMessage].
	Alternatives []*Expectation
	// OptionalTimeout, counted from the last send, limits the wait for a message that is optional or has a fallback.
	OptionalTimeout time.Duration

	nextStep   *Step // the first step that was sent after it
	isPeriodic bool  // its class arrives regardless of what the client sends
}

// maxBurstSize is how many consecutive pushes of one class are awaited.
const maxBurstSize = 256

// collectExpectations returns one expectation per recorded server message, in time order.
func (c *compiler) collectExpectations(model *streams.Model) (expectations []*Expectation) {
	for _, step := range c.sequence {
		if step.Kind == Receive && step.Source.RecordedMessage == nil {
			c.addExpectation(&Expectation{
				ServerMessage: new(streams.ServerMessage), Step: step, Channel: step.Channel, IsRequired: true, Extractions: step.Extractions,
				Until: c.compileExpression(step, step.Source.Pos, cmp.Or(step.Source.Until, "true")),
			})
		} else if step.Kind == Receive || step.IsPoll() {
			first := len(expectations)
			for _, message := range model.GetMessages(step.Recorded, step.Source.RecordedMessage) {
				expectations = append(expectations, &Expectation{ServerMessage: message, Step: step, Channel: step.Channel})
			}
			c.distributeExtractions(step, expectations[first:])
		}
	}
	slices.SortStableFunc(expectations, func(a, b *Expectation) int { return a.At.Compare(b.At) })
	return expectations
}

func (c *compiler) addExpectation(e *Expectation) {
	e.Index, e.Step.Expectations = c.ExpectationCount, append(e.Step.Expectations, e)
	c.ExpectationCount++
}

// distributeExtractions moves each extraction of step to the item that contains its value. A poll
// retains its cursors and the values that are in no item.
func (c *compiler) distributeExtractions(step *Step, items []*Expectation) {
	if len(items) == 0 {
		return
	}
	subject := lang.NewSubject(c.codecs, items[0].Container)
	step.Extractions = slices.DeleteFunc(slices.Clone(step.Extractions), func(extraction Extraction) bool {
		owner := -1
		if extraction.Row != nil {
			owner = c.findRowOwner(extraction.Row, items)
		} else if matches := extraction.Paths[0].Select(subject); len(matches) > 0 {
			owner = slices.IndexFunc(items, func(e *Expectation) bool { return e.Node != nil && containsNode(e.Node, matches[0].Node) })
		}
		isCursor := !slices.ContainsFunc(c.readers[extraction.Slot], func(reader *Step) bool { return reader.Channel != step.Channel })
		if step.IsPoll() && (isCursor || owner < 0 && len(items) > 1 || !extraction.Paths[0].NeedsBody()) {
			return false
		}
		item := items[max(owner, 0)]
		item.Extractions = append(item.Extractions, extraction)
		return true
	})
}

func containsNode(tree, node *codecs.Node) bool {
	for descendant := range tree.All() {
		if descendant == node {
			return true
		}
	}
	return false
}

// linkExpectations sets the steps that precede, follow and cause each message.
func (c *compiler) linkExpectations(model *streams.Model, expectations []*Expectation) {
	stepByAction, expectationsByStep := map[*streams.Action]*Step{}, map[*Step][]*Expectation{}
	for _, e := range expectations {
		expectationsByStep[e.Step] = append(expectationsByStep[e.Step], e)
	}
	nextSteps := map[*Step]*Step{} // the nil key maps to the first step
	var last *Step
	for _, step := range c.sequence {
		if action := getAction(model, step); action != nil && stepByAction[action] == nil {
			stepByAction[action] = step
		}
		if step.CanTriggerMessages() {
			nextSteps[last], last = step, step
		}
	}
	last = nil
	for _, step := range c.sequence {
		for _, e := range expectationsByStep[step] {
			trigger := last
			// A poll precedes, in the sequence, the steps that were sent while it was open.
			for next := nextSteps[trigger]; step.IsPoll() && next != nil && !next.StartedAt.IsZero() && next.StartedAt.Before(e.At); next = nextSteps[next] {
				trigger = next
			}
			e.nextStep, e.Trigger = nextSteps[trigger], cmp.Or(trigger, e.Channel.Opener)
			if request := stepByAction[e.ReplyTo]; e.Role == streams.Reply {
				e.Request = request
			} else if request != nil {
				e.Trigger = request
			}
			if e.Echo != nil && stepByAction[e.ReplyTo] == nil {
				e.ServerMessage = new(*e.ServerMessage)
				e.Echo = nil // the scenario omits the request
			}
		}
		if action := getAction(model, step); action != nil {
			stepByAction[action] = step // a scenario may send an action more than once
		}
		if step.CanTriggerMessages() {
			last = step
		}
	}
}

// selectExpectations determines which messages are required and which are awaited at all.
func (c *compiler) selectExpectations(expectations []*Expectation) {
	// A burst is the messages of one class between two client steps.
	type burst struct {
		trigger *Step
		class   *streams.Class
	}
	burstSizes, hasRequired, burstCounts := map[burst]int{}, map[burst]bool{}, map[*streams.Class]int{}
	for _, e := range expectations {
		key := burst{e.Trigger, e.Class}
		isHeartbeat := e.Role == streams.KeepAlive && !streams.IsEmpty(e.Entity)
		e.IsRequired = !isHeartbeat && (e.Request != nil || e.isRequiredByScenario())
		if _, seen := hasRequired[key]; !seen {
			burstCounts[e.Class]++
		}
		hasRequired[key] = hasRequired[key] || e.IsRequired
	}
	selected := map[*streams.ServerMessage]*Expectation{}
	for _, e := range expectations {
		if e.Role == streams.KeepAlive && !e.IsRequired {
			continue
		}
		key := burst{e.Trigger, e.Class}
		burstSizes[key]++
		e.isPeriodic = e.Role != streams.KeepAlive && e.Echo == nil && e.Class.IsUnsolicited && burstCounts[e.Class] > 2
		// Periodic messages are tracked only to count up to one that is required.
		if !e.IsRequired && (burstSizes[key] > maxBurstSize || e.isPeriodic && !hasRequired[key] && !e.Step.IsPoll()) {
			continue
		}
		e.Check, e.OptionalTimeout = c.compileMessageCheck(e), e.computeOptionalTimeout(c.Options.Timeout)
		activator := cmp.Or(e.Request, e.Trigger)
		activator.Activates = append(activator.Activates, e)
		c.addExpectation(e)
		selected[e.ServerMessage] = e
	}
	for _, e := range expectations {
		for _, message := range e.ServerMessage.Alternatives {
			if alternative := selected[message]; alternative != nil && !e.isRequiredByScenario() {
				e.Alternatives = append(e.Alternatives, alternative)
			}
		}
	}
}

// isRequiredByScenario reports whether an extraction, a rule or a loop depends on the message.
func (e *Expectation) isRequiredByScenario() bool {
	return len(e.Extractions) > 0 || e.Step.Kind == Receive && (len(e.Step.Rules) > 0 || e.Step.Control != Control{})
}

// wasAwaited reports whether the recorded client appears to have waited for the message.
func (e *Expectation) wasAwaited() bool {
	next := e.nextStep
	return e.IsRequired || !e.isPeriodic && next != nil && (next.Template != nil || next.Kind == Request) && next.StartedAt.Sub(e.At) < streams.MaxAutomatedDelay
}

// GetRecordedDelay returns the time between Trigger and the message in the recording.
func (e *Expectation) GetRecordedDelay() time.Duration {
	if e.Trigger == nil || e.Trigger.StartedAt.IsZero() {
		return 0
	}
	return max(e.At.Sub(e.Trigger.StartedAt), 0)
}

func (e *Expectation) computeOptionalTimeout(maxTimeout time.Duration) time.Duration {
	delay := e.GetRecordedDelay()
	switch {
	case e.IsRequired:
		return min(2*delay+250*time.Millisecond, 2*time.Second)
	case e.isPeriodic:
		return 0
	case e.Channel.IsPolled && delay < time.Second:
		return 2*delay + time.Second
	case e.wasAwaited() && e.Class.Count <= 2:
		return min(2*delay+250*time.Millisecond, maxTimeout)
	case e.wasAwaited():
		return min(2*delay+250*time.Millisecond, 5*time.Second)
	}
	return min(2*delay+100*time.Millisecond, time.Second)
}
