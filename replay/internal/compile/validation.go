package compile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/replay/validation"
	"github.com/reprise/reprise/session"
)

// validationCompiler is the part of a compiler that derives the checks from the recording.
type validationCompiler struct {
	recording *validation.Recording
	// labels has an entry for each scenario step, at its index in recording.
	labels  map[*scenario.Step]*stepLabel
	purpose planPurpose
	// writtenVariables are the variables that are the entire value of an edit in an unsafe request.
	writtenVariables map[string]bool
}

// A planPurpose is what the checks of a plan are compiled for.
type planPurpose uint8

const (
	forReplay planPurpose = iota
	forLearning
	forObserving
)

// A stepLabel names a step in a mismatch, by the number that it gets at the end of compilation.
type stepLabel struct {
	recordingIndex int
	step           *Step // nil if the plan omits it
}

func (l *stepLabel) String() string {
	if l.step == nil {
		return "an earlier step"
	}
	return fmt.Sprint("step ", l.step.Index+1)
}

// GetBaselinePath returns the path of a scenario's baseline file, or "" if the scenario has no file.
func GetBaselinePath(source *scenario.Scenario) string {
	path := cmp.Or(source.File, source.Recording)
	if path == "" {
		return ""
	}
	return strings.TrimSuffix(path, filepath.Ext(path)) + ".baseline.yaml"
}

// GetBaselineName returns the name that identifies the step's exchange in a baseline.
func (s *Step) GetBaselineName() string { return MaskTokens(s.Recorded.Name) }

func (c *compiler) loadBaseline() error {
	path := GetBaselinePath(c.Scenario)
	if c.Options.NoBaseline || c.purpose == forLearning || path == "" {
		return nil
	}
	baseline, err := validation.LoadBaseline(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("%w; correct the file, or pass --no-baseline", err)
	}
	c.Baseline, c.BaselinePath = baseline, path
	return nil
}

// analyzeRecording collects the evidence for every check. context must remain open until they are compiled.
func (c *compiler) analyzeRecording(context *codecs.Context) {
	var steps []validation.Step
	c.labels, c.writtenVariables = map[*scenario.Step]*stepLabel{}, map[string]bool{}
	for source := range c.Scenario.All() {
		c.labels[source] = &stepLabel{recordingIndex: len(steps)}
		steps = append(steps, c.describeStep(context, source))
		if !session.IsSafe(source.RecordedExchange.Request.Method) {
			for _, edit := range source.Set {
				// compileFilters reports an invalid template.
				if template, err := c.Scope.Template(edit.Value); err == nil {
					if slot, isVariable := template.GetVariable(); isVariable {
						c.writtenVariables[c.Scope.Name(slot)] = true
					}
				}
			}
		}
	}
	c.recording = validation.NewRecording(context, steps)
}

func (c *compiler) describeStep(context *codecs.Context, source *scenario.Step) validation.Step {
	x, message := source.RecordedExchange, source.RecordedMessage
	step := validation.Step{Operation: x.Name, GetLabel: c.labels[source].String, SentAt: x.Start}
	if c.purpose == forObserving {
		step.IsURLEdited, step.IsBodyEdited = true, true
		step.GetLabel = func() string { return MaskTokens(source.Name) } // the observed client has no step numbers
	}
	step.ReceivedAt, _ = x.CompletedAt()
	switch {
	case x.ID <= 0, source.Until != "", source.Message != nil, message != nil && !message.IsData():
		return step // it was not recorded, or has no content
	case message == nil:
		step.Sent, step.Received = source.Entity(), codecs.ResponseOf(x)
		if failedInRecording(x) {
			step.Received = nil
		} else if step.Received != nil && (x.IsStream() || !x.Response.Body.Loaded() || x.Response.Body.Truncated) {
			step.Received.Body, step.ReceivedAt = nil, x.HeadersAt()
		}
	default:
		entity := source.Entity()
		entity.Decoded, _ = context.Decode(entity) // once and in order, as a stateful codec requires
		step.SentAt, step.ReceivedAt = message.At, message.At
		if source.IsReceive() {
			step.Received = entity
		} else {
			step.Sent = entity
		}
	}
	noteEdit := func(path string) {
		_, part, _ := strings.Cut(strings.TrimSpace(path), "/")
		isURL := slices.ContainsFunc([]string{"url", "path", "segment", "query"}, func(prefix string) bool { return strings.HasPrefix(part, prefix) })
		step.IsURLEdited = step.IsURLEdited || isURL
		step.IsBodyEdited = step.IsBodyEdited || !isURL && !strings.HasPrefix(part, "header") && !strings.HasPrefix(part, "cookie")
	}
	for _, path := range source.Remove {
		noteEdit(path)
	}
	for _, guard := range source.Guards {
		if c.Options.Interactive && guard.Use.Exchange == x.ID {
			noteEdit(guard.Use.Path) // an answer may link it during the replay
		}
	}
	for _, edit := range source.Set {
		noteEdit(edit.Key)
		step.IsParameterized = step.IsParameterized || c.readsParameter(edit.Value)
	}
	return step
}

// readsParameter reports whether a template names a data table or a scenario variable.
func (c *compiler) readsParameter(template string) bool {
	for table := range c.Scenario.Data {
		if strings.Contains(template, table+".") || strings.Contains(template, table+"[") {
			return true
		}
	}
	return slices.ContainsFunc(c.Scenario.Vars, func(variable scenario.Pair) bool { return strings.Contains(template, "{{"+variable.Key+"}}") })
}

// attachSender connects a step to its counterpart in the analyzed recording.
func (c *compiler) attachSender(step *Step) {
	label := c.labels[step.Source]
	label.step, step.Sender = step, c.recording.GetSender(label.recordingIndex)
}

// compileCheck compiles the validation of the step's response.
func (c *compiler) compileCheck(step *Step) *validation.Check {
	step.Baseline = c.findBaseline(step, 0)
	options := c.getCheckOptions(step)
	options.Baseline, options.SkipValues, options.Captures = step.Baseline, c.purpose == forLearning, step.assignCaptures()
	for _, extract := range step.Source.Extract {
		if c.writtenVariables[extract.Name] {
			options.Identifiers = append(options.Identifiers, extract.Paths...)
		}
	}
	return c.recording.Compile(c.labels[step.Source].recordingIndex, nil, options)
}

// compileMessageCheck compiles the validation of a server message.
func (c *compiler) compileMessageCheck(e *Expectation) *validation.Check {
	options := c.getCheckOptions(e.Step)
	if e.BaselineNumber > 0 {
		e.Baseline = c.findBaseline(e.Step, e.BaselineNumber)
		options.Baseline, options.SkipValues = e.Baseline, c.purpose == forLearning
	}
	return c.recording.Compile(c.labels[e.Step.Source].recordingIndex, e.Entity, options)
}

func (c *compiler) getCheckOptions(step *Step) validation.Options {
	return validation.Options{Ignore: slices.Concat(c.Scenario.Ignore, step.Source.Ignore), Statuses: step.Source.Statuses}
}

// findBaseline returns the baseline of the step's response or of a reply in its exchange, or nil.
func (c *compiler) findBaseline(step *Step, messageNumber int) *validation.StepBaseline {
	baseline := c.Baseline.FindMessage(step.Recorded.ID, messageNumber)
	if baseline != nil && baseline.Name != step.GetBaselineName() {
		c.recordError(scenario.Pos{File: c.BaselinePath}, fmt.Errorf("exchange %d is %q in the baseline and %q in the recording; pass --no-baseline, or learn it again: reprise baseline %s",
			step.Recorded.ID, baseline.Name, step.GetBaselineName(), shellquote.Path(cmp.Or(c.Scenario.File, c.Scenario.Recording))))
	}
	return baseline
}

// numberReplies sets the BaselineNumber of each reply that is the only one of its class to its
// request. Other messages are distinguished by their values, which a baseline run does not compare.
func numberReplies(model *streams.Model, expectations []*Expectation) {
	type replyKey struct {
		request *streams.Action
		class   *streams.Class
	}
	numbers, messageCounts, replyCounts := map[*codecs.Entity]int{}, map[*session.Exchange]int{}, map[replyKey]int{}
	for _, channel := range model.Channels {
		for _, message := range channel.Messages {
			messageCounts[message.Exchange]++
			numbers[message.Entity] = messageCounts[message.Exchange]
			replyCounts[replyKey{message.ReplyTo, message.Class}]++
		}
	}
	for _, e := range expectations {
		if e.Request != nil && len(e.ServerMessage.Alternatives) == 0 && replyCounts[replyKey{e.ReplyTo, e.Class}] == 1 && e.Step.Source.IsValidated() {
			e.BaselineNumber = numbers[e.Entity]
		}
	}
}

// FormatChange returns the scenario line that adds one key, such as "ignore: [path]", to the step.
func (s *Step) FormatChange(key string) string {
	if s.Kind == Receive {
		return fmt.Sprintf("changes: [{exchange: %d, receive: %d, %s}]", s.Exchange, s.Message, key)
	}
	return fmt.Sprintf("changes: [{exchange: %d, %s}]", s.Exchange, key)
}

// DescribeCheck lists what validation compares in the step's response or message, or returns "".
func (s *Step) DescribeCheck() string {
	switch {
	case !s.Source.IsValidated():
		return ""
	case s.Check != nil:
		return s.Check.Describe()
	case s.Kind == Receive && len(s.Expectations) == 1 && s.Expectations[0].IsRequired && s.Expectations[0].Check != nil:
		return s.Expectations[0].Check.Describe()
	}
	return ""
}
