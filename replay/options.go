package replay

import (
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/scenario"
)

const (
	// DefaultTimeout is the default of [Options.Timeout].
	DefaultTimeout = compile.DefaultTimeout
	// MaxPause limits the recorded think times of a single replay.
	MaxPause = compile.MaxPause
)

// Options configure a plan. The zero value replays to the recorded origins, with the built-in codecs.
type Options struct {
	Binder *codecs.Binder
	// Targets map recorded origins to live ones. Each is OLD=NEW, or NEW alone for the main origin.
	Targets []string
	// Think overrides the scenario's think time. If neither is set, think times are as recorded,
	// and at most MaxPause unless Load is set.
	Think  *scenario.Think
	Static Static
	// Load restricts the plan to loopback and to origins that a target names.
	Load bool
	// Timeout limits the wait for one response or reply, unless the step has its own.
	Timeout time.Duration
	// CorrelationHeader overrides the name of the header that carries a new UUID in each request.
	// "off" disables it.
	CorrelationHeader string
	// KeepGoing continues an iteration after a mismatch. A missing value still ends it.
	KeepGoing bool
	// Interactive enables the Ask hook. An answer modifies the plan, which is therefore valid for
	// one call of [Plan.Once].
	Interactive bool
	// NoBaseline ignores the file NAME.baseline.yaml, which is otherwise used if it exists.
	NoBaseline bool
	// MaxSlowdown fails a step whose response time exceeds the baseline's by more than this factor. 0 sets no limit.
	MaxSlowdown float64
	// ListenAnywhere allows receivers to listen on addresses other than loopback.
	ListenAnywhere bool
	// Upstream contains the proxy, the trusted roots and the client certificates.
	Upstream proxy.Upstream
}

// Static selects how images, scripts, styles and fonts are requested. A resource from which a value
// is extracted is always requested.
type Static = compile.StaticMode

// The modes for static resources.
const (
	FetchStatic = compile.FetchStatic // as recorded, in every iteration
	SkipStatic  = compile.SkipStatic  // never
	CacheStatic = compile.CacheStatic // concurrently, with a browser cache per virtual user
)
