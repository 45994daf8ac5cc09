package replay

import "github.com/reprise/reprise/replay/internal/engine"

// An Outcome is how a step or an iteration ended.
type Outcome = engine.Outcome

// The outcomes.
const (
	Passed = engine.Passed
	Failed = engine.Failed
	// Skipped is a step that was not needed, or an iteration that an unreported rule ended.
	Skipped = engine.Skipped
	// Abandoned is a request that was sent, and whose response was not awaited.
	Abandoned = engine.Abandoned
	// Interrupted is an iteration whose context was canceled.
	Interrupted = engine.Interrupted
	// Exhausted is an iteration that did not start because no unique data row is left.
	Exhausted = engine.Exhausted
)

// The types below are declared by the engine. go doc does not show the fields of an alias, so each
// comment lists them; TestAliasCommentsListEveryField keeps the lists complete.

// Hooks are the optional callbacks of a virtual user. They are called on the goroutine that iterates.
// Their arguments, except a Failure, are valid only during the call.
//
//	Step    func(*Result)
//	Group   func(*GroupResult)
//	Inspect func(step int, request, recorded, live *codecs.Entity) // each may be nil, and contains secrets
//	Before  func(ctx context.Context, step int)                    // before a send; it may block
//	Pause   func(context.Context, *Failure) (resume bool)          // after a rule with that action
//	Ask     func(context.Context, *Failure) *scenario.Scenario     // see Options.Interactive
//	Explain bool                                                   // fills Result.Values
type Hooks = engine.Hooks

// A Result describes one execution of one step.
//
//	Step           int // the index in Plan.Steps
//	Outcome        Outcome
//	Status         int
//	Start          time.Time
//	Duration       time.Duration
//	Sent, Received int64     // bytes
//	ID             uuid.UUID // the correlation ID, or zero
//	Values         []Value   // with Hooks.Explain
//	Note           string
//	Slowdown       float64 // the ratio of Duration to the baseline's time if the step is slow, or 0
//	Failure        *Failure
type Result = engine.Result

// A GroupResult describes one execution of a group of steps.
//
//	Group    int // the index in Plan.Groups
//	Failed   bool
//	Start    time.Time
//	Duration time.Duration // excluding think time
type GroupResult = engine.GroupResult

// An Iteration describes one execution of the plan by one virtual user.
//
//	Outcome         Outcome
//	Stop            bool     // the user must not iterate again
//	EndsTest        bool     // no user may iterate again
//	Failure         *Failure // the first
//	Start           time.Time
//	Duration        time.Duration // including ThinkTime
//	ThinkTime       time.Duration
//	UnfinishedSince time.Time // when the oldest request that an interruption abandoned was sent
//	UnfinishedStep  int       // its index in Plan.Steps
type Iteration = engine.Iteration

// A Failure describes why a step failed. It is an error, and its method Details formats it as
// indented lines. Its strings contain no secrets; its entities do.
//
//	Step                 int // the index in Plan.Steps
//	Name                 string
//	Code                 FailureCode
//	Cause                string // a label without live values, by which load reports group
//	Message              string
//	Path, Recorded, Live string   // the location and the two values of a mismatch
//	Reason, Accept       string   // why Recorded was expected, and the line that accepts Live
//	Value, Source        string   // the name and location of a missing variable
//	Candidates           []string // the possible sources of an undecided value
//	Choices              []Choice
//	UsedVariables        []Value
//	Err                  error // the transport error
//	Request, RecordedEntity, LiveEntity *codecs.Entity // each may be nil
type Failure = engine.Failure

// A Choice is one way to resolve an undecided value: a Label, and the YAML Changes to add to the scenario.
type Choice = engine.Choice

// A FailureCode is a string that identifies a kind of failure, such as "timeout". docs/replay.md lists the values.
type FailureCode = engine.FailureCode

// A Value is the Name, Text and Source of a variable. If IsHidden is set, the value is secret or
// long, and Text gives only its length.
type Value = engine.Value
