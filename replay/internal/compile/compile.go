package compile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// A compiler contains the state that is needed only while a plan is built.
type compiler struct {
	*Plan
	targets         *targetResolver
	cookieUsage     map[int]cookieUsage // by exchange ID
	codecs          *codecs.Context
	sequence        []*Step // in execution order
	streamChannels  map[*session.Exchange]*Channel
	decodedMessages map[*session.Message]*codecs.Entity
	readers         map[lang.Slot][]*Step
	sharedDocuments map[string]bool // by route
	firstError      error
	boundaries      phaseBoundaries
	validationCompiler
	randomPaths randomPaths
}

// Compile builds the plan of a bound scenario. It rejects a plan that would reach an origin that
// the options do not allow.
func Compile(source *scenario.Scenario, options Options) (*Plan, error) {
	return compilePlan(source, options, forReplay, nil)
}

// CompileForLearning is like Compile, but the plan uses no baseline and compares no values with the recording.
func CompileForLearning(source *scenario.Scenario, options Options) (*Plan, error) {
	return compilePlan(source, options, forLearning, nil)
}

// CompileForObserving is like Compile, but for traffic that another client sends, in which any value may differ.
func CompileForObserving(source *scenario.Scenario, options Options) (*Plan, error) {
	options.Static = FetchStatic
	return compilePlan(source, options, forObserving, nil)
}

// compilePlan compiles a scenario or, with the origin mappings of that scenario, one of its life-cycle files.
func compilePlan(source *scenario.Scenario, options Options, purpose planPurpose, inheritedMappings map[string]string) (*Plan, error) {
	return compileInScope(source, lang.NewScopeOf(source), options, purpose, inheritedMappings)
}

// compileInScope is compilePlan with a scope that declares the variables of source.
func compileInScope(source *scenario.Scenario, scope *lang.Scope, options Options, purpose planPurpose, inheritedMappings map[string]string) (plan *Plan, err error) {
	options.Binder, options.Timeout = cmp.Or(options.Binder, builtin.Binder()), cmp.Or(options.Timeout, DefaultTimeout)
	plan = &Plan{Scenario: source, Options: options, Scope: scope, DefinedBy: map[lang.Slot]*Step{}}
	plan.UserSlot, plan.IterationSlot = plan.Scope.Var("user"), plan.Scope.Var("iteration")
	plan.Scrubber = redact.NewScrubber(cmp.Or(source.Session, &session.Session{}), options.Binder)
	for _, excluded := range source.Excluded {
		plan.Excluded = append(plan.Excluded, ExcludedTraffic(excluded))
	}
	c := &compiler{
		Plan: plan, codecs: options.Binder.NewContext(),
		streamChannels: map[*session.Exchange]*Channel{}, decodedMessages: map[*session.Message]*codecs.Entity{}, readers: map[lang.Slot][]*Step{}, sharedDocuments: map[string]bool{},
		randomPaths: randomPaths{},
	}
	defer c.codecs.Close()
	c.cookieUsage, plan.CookieJarCount = analyzeCookieUsage(source.Session)
	if c.targets, err = newTargetResolver(plan, inheritedMappings); err != nil {
		return nil, err
	}
	c.purpose = purpose
	if err := c.loadBaseline(); err != nil {
		return nil, err
	}
	validationCodecs := options.Binder.NewContext()
	defer validationCodecs.Close()
	c.analyzeRecording(validationCodecs)
	if err := c.compileSteps(); err != nil {
		return nil, err
	}
	if err := c.compileLifecycleFiles(); err != nil {
		return nil, err
	}
	return plan, nil
}

func (c *compiler) compileSteps() error {
	c.requireEnvironment(c.Scenario.Vars)
	c.Variables = c.compileAssignments(&Step{}, c.Scenario.Vars)
	c.compileDigestCredentials()
	for _, source := range c.Scenario.Steps {
		first := len(c.sequence)
		c.addStepOrGroup(source)
		c.markPhase(source, first)
	}
	if c.firstError != nil {
		return c.firstError
	}
	if len(c.sequence) == 0 {
		return fmt.Errorf("nothing to replay: %s has no request to the application", cmp.Or(c.Scenario.Name, "the scenario"))
	}
	for _, step := range c.sequence {
		step.NeedsBody = step.NeedsBody || c.ReadsPreviousStep && !step.Static
		for i, extraction := range step.Extractions {
			step.Extractions[i].IsAssertion = extraction.IsAssertion && len(c.readers[extraction.Slot]) == 0
		}
	}
	c.assignPhases()
	c.planStreams()
	c.markPersistentChannels()
	c.findJobPolls()
	c.scheduleSteps()
	c.assignIndexes()
	c.splitBlocksByPhase()
	return c.firstError
}

// recordError stores err with its position, unless it is nil or an earlier error is stored.
func (c *compiler) recordError(position scenario.Pos, err error) {
	if err != nil && c.firstError == nil {
		c.firstError = position.Errorf("%w", err)
	}
}

func (c *compiler) addStepOrGroup(source *scenario.Step) {
	if !source.IsGroup() {
		if count := len(c.Blocks); count == 0 || c.Blocks[count-1].Group >= 0 {
			c.Blocks = append(c.Blocks, &Block{Group: -1})
		}
		c.addStep(c.Blocks[len(c.Blocks)-1], source)
		return
	}
	block := &Block{Group: slices.Index(c.Groups, source.Group), isConditional: source.If != ""}
	if block.Group < 0 {
		block.Group, c.Groups = len(c.Groups), append(c.Groups, source.Group)
	}
	c.Blocks = append(c.Blocks, block)
	firstIndex := len(c.sequence)
	for _, member := range source.Steps {
		first := len(c.sequence)
		c.addStep(block, member)
		c.markPhase(member, first)
	}
	if firstIndex < len(c.sequence) {
		first := c.sequence[firstIndex]
		block.Control, first.Think = c.compileControl(first, source), cmp.Or(first.Think, source.Think)
	}
}

func (c *compiler) addStep(block *Block, source *scenario.Step) {
	x := source.RecordedExchange
	isOptional := source.Static && len(source.Extract)+len(source.Rules)+len(source.Let) == 0
	switch {
	case c.firstError != nil:
		return
	case isOptional && c.Options.Static == SkipStatic:
		c.addExcluded(x.Origin, "static resources")
		return
	case isOptional && c.targets.isLoadForbidden(source):
		c.addExcluded(x.Origin, "static resources of an origin that is not named for load")
		return
	case x.Kind == session.HTTP && x.Request.Body.Truncated:
		c.addExcluded(x.Origin, "uploads that the client aborted")
		return
	}
	c.recordError(source.Pos, c.targets.checkDestination(source))
	c.recordError(source.Pos, c.checkCodecsLoaded(source))
	step := &Step{
		StepInfo: StepInfo{Name: source.Name, Kind: Request, Exchange: x.ID, Group: block.Group, Static: source.Static},
		Block:    block, Source: source, Recorded: x, Think: source.Think, IsCacheable: isOptional && c.Options.Static == CacheStatic,
		Timeout: cmp.Or(time.Duration(source.Timeout), c.Options.Timeout),
	}
	step.CookieJar, step.CookiePolicy = c.cookieUsage[x.ID].jarIndex, c.cookieUsage[x.ID].policy
	if step.IsManual() && len(c.sequence) > 0 {
		step.CookieJar = c.sequence[len(c.sequence)-1].CookieJar
	}
	if !step.IsManual() && step.Name == x.Name {
		step.Name = MaskTokens(step.Name) // the namer replaces the ids in a route, but may miss one
	}
	var err error
	if step.Origin, err = c.targets.resolveOrigin(x.Origin); err != nil {
		c.recordError(source.Pos, err)
		return
	}
	c.attachSender(step)
	if source.If == "" && !block.isConditional {
		c.requireEnvironment(source.Set, source.Let)
	}
	step.Control, step.Assignments = c.compileControl(step, source), c.compileAssignments(step, source.Let)
	step.PostProcessing = c.compilePostProcessing(step, source.Extract, source.Rules)
	c.compileGuards(step)
	if source.RecordedMessage == nil && !source.IsReceive() {
		c.compileRequest(step)
	} else {
		c.compileMessage(step)
	}
	if source.Await != nil {
		step.Await = c.compileAwait(step, source.Await)
	}
	c.registerReader(step)
	c.sequence = append(c.sequence, step)
}

func (c *compiler) registerReader(step *Step) {
	for _, slot := range step.UsedSlots {
		c.readers[slot] = append(c.readers[slot], step)
	}
}

// checkCodecsLoaded rejects a step that was recorded with a codec that is not loaded: its
// values could not be correlated, so stale ones would be sent.
func (c *compiler) checkCodecsLoaded(source *scenario.Step) error {
	x := source.RecordedExchange
	names := []string{x.Request.Body.Codec}
	if source.RecordedMessage != nil {
		names = append(names, source.RecordedMessage.Body.Codec)
	} else if x.Response != nil {
		names = append(names, x.Response.Body.Codec)
	}
	for _, name := range names {
		if name != "" && c.Options.Binder.Decoder(name) == nil {
			return fmt.Errorf("exchange %d was decoded by codec %s, which is not loaded; pass --plugin, or decode the session without it: reprise codecs apply %s",
				x.ID, name, shellquote.Path(c.Scenario.Name))
		}
	}
	return nil
}

var environmentReference = regexp.MustCompile(`\{\{\s*env\(["']([^"']+)["']\)\s*\}\}`)

// requireEnvironment rejects templates that read an unset environment variable, before any step is sent.
func (c *compiler) requireEnvironment(templates ...scenario.Pairs) {
	for _, pair := range slices.Concat(templates...) {
		for _, match := range environmentReference.FindAllStringSubmatch(pair.Value, -1) {
			if _, isSet := os.LookupEnv(match[1]); !isSet {
				c.recordError(pair.Pos, fmt.Errorf("the environment variable %s is not set, and %s needs it", match[1], pair.Key))
			}
		}
	}
}

func (c *compiler) compileControl(step *Step, source *scenario.Step) Control {
	c.ReadsPreviousStep = c.ReadsPreviousStep || source.If != "" || source.While != ""
	return Control{c.compileExpression(step, source.Pos, source.If), c.compileExpression(step, source.Pos, source.While), source.Repeat}
}

// compileExpression compiles an expression that step evaluates. It returns nil for an empty source.
func (c *compiler) compileExpression(step *Step, position scenario.Pos, source string) *lang.Expr {
	return c.compileWith(c.Scope.Expr, step, position, source)
}

func (c *compiler) compileWith(compile func(string) (*lang.Expr, error), step *Step, position scenario.Pos, source string) *lang.Expr {
	if source == "" {
		return nil
	}
	expression, err := compile(source)
	if err != nil {
		c.recordError(position, err)
		return nil
	}
	step.UsedSlots = append(step.UsedSlots, expression.Uses()...)
	return expression
}

func (c *compiler) compileAssignments(step *Step, pairs scenario.Pairs) (assignments []Assignment) {
	for _, pair := range pairs {
		template, err := c.Scope.Template(pair.Value)
		if err != nil {
			c.recordError(pair.Pos, err)
			return nil
		}
		c.ReadsPreviousStep = c.ReadsPreviousStep || len(template.Paths()) > 0
		step.UsedSlots = append(step.UsedSlots, template.Uses()...)
		assignments = append(assignments, Assignment{c.Scope.Var(pair.Key), template})
	}
	return assignments
}

func (c *compiler) compileMessage(step *Step) {
	source := step.Source
	step.Kind, step.Channel = Send, c.streamChannels[step.Recorded]
	if source.IsReceive() {
		step.Kind = Receive
	}
	if step.Channel == nil {
		c.recordError(source.Pos, errors.New("no earlier step opens the stream of this message"))
		return
	}
	message := source.RecordedMessage
	if message == nil {
		return
	}
	step.Message = message.Seq
	if message.Seq > 0 {
		step.StartedAt, step.CompletedAt = message.At, message.At
	}
	entity := new(*source.Entity())
	entity.Decoded, _ = c.codecs.Decode(entity) // a message that does not decode is handled as bytes
	c.decodedMessages[message] = entity
	if step.Kind == Send && message.IsData() {
		c.compileMessageTemplate(step, entity)
	}
}

// assignIndexes adds the remaining steps to their blocks and to Plan.Steps.
func (c *compiler) assignIndexes() {
	add := func(step *Step) {
		step.Index, c.Steps = len(c.Steps), append(c.Steps, step)
	}
	for _, step := range c.sequence {
		step.Block.Steps = append(step.Block.Steps, step)
		add(step)
		if step.Await != nil {
			add(step.Await.Step)
		}
	}
	for _, channel := range c.Channels {
		for _, heartbeat := range channel.Heartbeats {
			add(heartbeat.Response)
		}
	}
	c.Blocks = slices.DeleteFunc(c.Blocks, func(block *Block) bool { return len(block.Steps) == 0 })
}
