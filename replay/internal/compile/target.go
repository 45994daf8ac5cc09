package compile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/replay/internal/jar"
	"github.com/reprise/reprise/replay/internal/transport"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// An Origin is the live destination of one recorded origin.
type Origin struct {
	*transport.Origin
	Site *jar.Site
}

// A targetResolver maps recorded origins to live ones, and enforces which of them a plan may reach.
type targetResolver struct {
	plan     *Plan
	mappings map[string]string
	resolved map[string]*Origin // by recorded origin
}

func newTargetResolver(plan *Plan, inheritedMappings map[string]string) (_ *targetResolver, err error) {
	t := &targetResolver{plan: plan, mappings: map[string]string{}, resolved: map[string]*Origin{}}
	var recordedOrigins []string
	for _, source := range slices.Concat([]*scenario.Scenario{plan.Scenario}, plan.Scenario.Lifecycle.All()) {
		for step := range source.All() {
			if !slices.Contains(recordedOrigins, step.RecordedExchange.Origin) {
				recordedOrigins = append(recordedOrigins, step.RecordedExchange.Origin)
			}
		}
	}
	for _, excluded := range plan.Scenario.Excluded {
		recordedOrigins = append(recordedOrigins, excluded.Origin)
	}
	for from, to := range plan.Scenario.Targets {
		if err := t.addMapping(from, to, nil); err != nil {
			return nil, fmt.Errorf("%s: targets: %w", plan.Scenario.File, err)
		}
	}
	for _, target := range plan.Options.Targets {
		from, to, hasBoth := strings.Cut(target, "=")
		if !hasBoth {
			from, to = plan.Scenario.Main, target
		}
		if err := t.addMapping(from, to, recordedOrigins); err != nil {
			return nil, fmt.Errorf("--target: %w", err)
		}
	}
	plan.Targets = t.mappings
	maps.Copy(t.mappings, inheritedMappings)
	plan.OriginMapping, err = filter.NewOrigins(t.mappings)
	return t, err
}

// addMapping maps from to to. Unless recordedOrigins is nil, it must contain from.
func (t *targetResolver) addMapping(from, to string, recordedOrigins []string) (err error) {
	if to, err = filter.ParseOrigin(to); err != nil {
		return err
	}
	if from, err = filter.ParseOrigin(from); err != nil {
		return err
	}
	if recordedOrigins != nil && !slices.Contains(recordedOrigins, from) {
		return fmt.Errorf("the recording has no origin %s; its origins are %s", from, strings.Join(recordedOrigins, ", "))
	}
	if strings.HasPrefix(from, "http") != strings.HasPrefix(to, "http") {
		return fmt.Errorf("cannot map %s to %s: both schemes must be http or https, or both tcp or tls", from, to)
	}
	t.mappings[from] = to
	return nil
}

func (t *targetResolver) resolveOrigin(recorded string) (*Origin, error) {
	if origin := t.resolved[recorded]; origin != nil {
		return origin, nil
	}
	live, err := transport.NewOrigin(cmp.Or(t.mappings[recorded], recorded), netio.Dialer(t.plan.Options.Upstream))
	if err != nil {
		return nil, err
	}
	origin := &Origin{Origin: live, Site: jar.NewSite(getHostname(recorded), live.Origin)}
	t.resolved[recorded], t.plan.Origins = origin, append(t.plan.Origins, origin)
	return origin, nil
}

func getHostname(origin string) string {
	parsed, _ := netio.ParseURLOrigin(origin) // an invalid one has no host
	return parsed.Host
}

// isExplicit reports whether the user named the step's origin, in a target or in a manual step.
func (t *targetResolver) isExplicit(step *scenario.Step) bool {
	origin, recording := step.RecordedExchange.Origin, t.plan.Scenario.Session
	if _, isMapped := t.mappings[origin]; isMapped || slices.Contains(slices.Collect(maps.Values(t.mappings)), origin) {
		return true
	}
	return step.RecordedExchange.ID <= 0 &&
		(recording == nil || !slices.ContainsFunc(recording.Exchanges, func(x *session.Exchange) bool { return x.Origin == origin }))
}

// isLoadForbidden reports whether the plan is a load test and the step's origin is neither loopback nor explicit.
func (t *targetResolver) isLoadForbidden(step *scenario.Step) bool {
	return t.plan.Options.Load && !t.isExplicit(step) && !netio.IsLoopback(getHostname(step.RecordedExchange.Origin))
}

// checkDestination rejects a step that would reach an origin that the user may not expect.
func (t *targetResolver) checkDestination(step *scenario.Step) error {
	origin := step.RecordedExchange.Origin
	switch {
	case t.isLoadForbidden(step):
		return fmt.Errorf("load goes only to loopback and to origins that you name, and %[1]s is neither; "+
			"if you may load it, add --target %[1]s=%[1]s", origin)
	case len(t.mappings) > 0 && mayChangeState(step) && !t.isExplicit(step):
		return fmt.Errorf("step %[1]q would still write to %[2]s, its recorded origin; "+
			"map it with --target %[2]s=NEW, or allow it with --target %[2]s=%[2]s", step.Name, origin)
	}
	return nil
}

func mayChangeState(step *scenario.Step) bool {
	if step.RecordedMessage != nil {
		return step.IsSend() && step.RecordedMessage.IsData()
	}
	x := step.RecordedExchange
	return x.Kind != session.TCP && !session.IsSafe(x.Request.Method) ||
		slices.ContainsFunc(step.Set, func(p scenario.Pair) bool { return p.Key == "request/method" && !session.IsSafe(p.Value) })
}
