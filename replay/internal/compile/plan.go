// Package compile converts a bound scenario into an immutable [Plan]: the request templates, the
// response checks, the expected stream messages and the order of concurrent steps. It sends nothing.
package compile

import (
	"slices"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/replay/internal/jar"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/replay/validation"
	"github.com/reprise/reprise/session"
)

const (
	// DefaultTimeout is the default of Options.Timeout.
	DefaultTimeout = 30 * time.Second
	// MaxPause limits the recorded think times of a single replay.
	MaxPause = 2 * time.Second
)

// Options has the fields of replay.Options, which documents them and is converted to this type.
type Options struct {
	Binder            *codecs.Binder
	Targets           []string
	Think             *scenario.Think
	Static            StaticMode
	Load              bool
	Timeout           time.Duration
	CorrelationHeader string
	KeepGoing         bool
	Interactive       bool
	NoBaseline        bool
	MaxSlowdown       float64
	ListenAnywhere    bool
	Upstream          proxy.Upstream
}

// StaticMode selects how static resources are requested.
type StaticMode uint8

// The modes; package replay documents them.
const (
	FetchStatic StaticMode = iota
	SkipStatic
	CacheStatic
)

// A Plan is a compiled scenario. Unless it is interactive, it is immutable, so virtual users share it.
type Plan struct {
	Scenario *scenario.Scenario
	Options  Options
	Scope    *lang.Scope
	Scrubber *redact.Scrubber
	Lifecycle
	// Baseline was read from BaselinePath. It is nil if the plan uses none.
	Baseline     *validation.Baseline
	BaselinePath string

	Steps            []*Step // by Step.Index
	Blocks           []*Block
	Groups           []string
	Channels         []*Channel
	ExpectationCount int
	Origins          []*Origin
	OriginMapping    *filter.Origins
	Targets          map[string]string // recorded origin to live origin
	Excluded         []ExcludedTraffic
	CookieJarCount   int
	Digest           *DigestCredentials // nil if the scenario has none

	Variables               []Assignment // evaluated once per virtual user
	DefinedBy               map[lang.Slot]*Step
	UserSlot, IterationSlot lang.Slot
	// ReadsPreviousStep is set if an expression may read an earlier step's request or response,
	// whose buffers must then be retained during think time.
	ReadsPreviousStep bool
}

// StepInfo describes one step of a plan.
type StepInfo struct {
	Name     string
	Kind     StepKind
	Exchange int // the ID in the recording; not positive for a manual step
	Message  int // the Seq within the exchange, or 0
	Group    int // the index in Plan.Groups, or -1
	Static   bool
}

// StepKind is the operation of a step.
type StepKind string

// The step kinds; package replay documents them.
const (
	Request StepKind = "request"
	Send    StepKind = "send"
	Receive StepKind = "receive"
	Reply   StepKind = "reply"
)

// ExcludedTraffic counts the recorded requests to one origin that the plan omits for one reason.
type ExcludedTraffic struct {
	Origin string `json:"origin"`
	Reason string `json:"why"`
	Count  int    `json:"count"`
}

// A Block is a group, or the ungrouped steps between two groups.
type Block struct {
	Control
	Group int // the index in Plan.Groups, or -1
	Steps []*Step

	isConditional bool
}

// Control determines whether and how often a step or block runs.
type Control struct {
	If, While *lang.Expr
	Repeat    int
}

// An Assignment sets a variable to a rendered template.
type Assignment struct {
	Slot     lang.Slot
	Template *lang.Template
}

// A Step is one request, sent message or awaited message.
type Step struct {
	StepInfo
	Control
	PostProcessing
	Correlation
	Index    int
	Phase    Phase
	Block    *Block
	Source   *scenario.Step
	Recorded *session.Exchange

	// StartedAt and CompletedAt are times in the recording. They are zero for a manual step.
	StartedAt, CompletedAt time.Time
	Timeout                time.Duration
	Dependencies           []Dependency
	Think                  *scenario.Think
	RecordedPause          time.Duration

	Assignments []Assignment
	Template    *filter.Map // of the request or message; nil for a TCP connect, a close and a receive
	UsedSlots   []lang.Slot
	JobPoll     *JobPoll
	Await       *Await
	// RandomParameters are the query parameters with a generated value, as after calibration
	// for a hash that differed between the recordings.
	RandomParameters []string

	Origin             *Origin
	Check              *validation.Check
	Sender             *validation.Sender
	Baseline           *validation.StepBaseline
	CookieJar          int // the index of the jar of the client that sent it
	CookiePolicy       jar.Policy
	SendsDeletedCookie bool
	UsesDigest         bool
	Credentials        CredentialLocation // set only for load
	ResponseCodec      string
	NeedsTree          bool // validation and extraction both read the body, and its codec cannot scan
	IsBackground       bool // the next step starts before this one completes
	IgnoresFailure     bool // it failed in the recording, or responds to a heartbeat
	IsHeld             bool // a slow read that may be a single long poll
	NotifiesWritten    bool // a later step depends on RequestWritten
	IsCacheable        bool

	Channel      *Channel
	Activates    []*Expectation // the messages that may arrive once this step is sent
	Expectations []*Expectation // the recorded message, or the items of a poll response

	PreviousPoll *Step
	HasNextPoll  bool
}

// IsPoll reports whether the step is part of a long-poll series.
func (s *Step) IsPoll() bool { return s.Channel != nil && s.Channel.IsPolled }

// IsOutgoing reports whether the step sends a request or a message.
func (s *Step) IsOutgoing() bool { return s.Kind == Request || s.Kind == Send }

// IsManual reports whether the step is defined in the scenario instead of the recording.
func (s *Step) IsManual() bool { return s.Recorded.ID <= 0 }

// CanTriggerMessages reports whether the server may react to the step with stream messages.
func (s *Step) CanTriggerMessages() bool { return s.IsOutgoing() && !s.Static && !s.IsPoll() }

// isUnsafeRequest reports whether the step is an HTTP request that may change server state.
func (s *Step) isUnsafeRequest() bool {
	return s.Kind == Request && !s.IsPoll() && s.Template != nil && s.Recorded.Kind != session.GRPC && !session.IsSafe(s.Recorded.Request.Method)
}

func (p *Plan) addExcluded(origin, reason string) {
	index := slices.IndexFunc(p.Excluded, func(e ExcludedTraffic) bool { return e.Origin == origin && e.Reason == reason })
	if index < 0 {
		index, p.Excluded = len(p.Excluded), append(p.Excluded, ExcludedTraffic{Origin: origin, Reason: reason})
	}
	p.Excluded[index].Count++
}
