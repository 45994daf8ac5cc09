package load

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"

	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/report"
)

const sec = time.Second

func TestRateIsPacedByItsArea(t *testing.T) {
	for _, c := range []struct {
		profile Profile
		starts  int64
		due     map[int64]time.Duration
	}{
		{Profile{Rate: 100, Duration: 2 * sec}, 200, map[int64]time.Duration{0: 0, 1: sec / 100, 199: 199 * sec / 100}},
		{Profile{Rate: 0.1, Duration: 30 * sec}, 3, map[int64]time.Duration{2: 20 * sec}},
		{Profile{Rate: 20, Ramp: 10 * sec, Duration: 12 * sec}, 140, map[int64]time.Duration{1: sec, 25: 5 * sec, 100: 10 * sec, 120: 11 * sec}},
		{Profile{Rate: 20, Stages: []Stage{{Duration: 10 * sec}, {Duration: 5 * sec}, {Rate: 4}, {Duration: sec, Rate: 4}}}, 104, map[int64]time.Duration{75: 5 * sec, 100: 15 * sec, 102: 31 * sec / 2}},
	} {
		plan := c.profile.buildSchedule()
		if actual := plan.countIterations(); actual != c.starts {
			t.Errorf("%v: %d starts, expected %d", c.profile, actual, c.starts)
		}
		for n, expected := range c.due {
			if actual := plan.getStartTime(n); actual != expected {
				t.Errorf("%v: start %d is due at %v, expected %v", c.profile, n, actual, expected)
			}
		}
	}
}

func TestStartsAreInOrderAndWithinTheTest(t *testing.T) {
	testenv.CheckProperty(t, func(t *rapid.T) {
		p := Profile{Rate: 1}
		for range rapid.IntRange(1, 5).Draw(t, "stages") {
			p.Stages = append(p.Stages, Stage{Duration: time.Duration(rapid.IntRange(0, 5000).Draw(t, "ms")) * time.Millisecond, Rate: float64(rapid.IntRange(0, 90).Draw(t, "rate")) / 3})
		}
		plan, last := p.buildSchedule(), time.Duration(0)
		for n := range plan.countIterations() {
			due := plan.getStartTime(n)
			if due < last || due >= plan.getDuration() {
				t.Fatalf("start %d is due at %v, after one at %v, in %v", n, due, last, plan.getDuration())
			}
			last = due
		}
	})
}

func TestUsersFollowTheStages(t *testing.T) {
	plan := Profile{Stages: []Stage{{Duration: 10 * sec, Users: 100}, {Duration: 5 * sec, Users: 100}, {Duration: 2 * sec}}}.buildSchedule()
	for at, expected := range map[time.Duration]int{0: 1, 5*sec - 1: 50, 10*sec - 1: 100, 12 * sec: 100, 16 * sec: 50, 17 * sec: 0} {
		if actual := plan.getUserCount(at); actual != expected {
			t.Errorf("%d users at %v, expected %d", actual, at, expected)
		}
	}
}

func TestInvalidProfilesNameTheCause(t *testing.T) {
	for expected, p := range map[string]Profile{
		"negative":          {Users: -1},
		"cannot be":         {Rate: math.NaN()},
		"at most 1,000,000": {Users: maxUsers + 1},
		"starts at most":    {Rate: math.Inf(1)},
		"needs an end":      {Rate: 5},
		"only 1s":           {Users: 5, Ramp: 2 * sec, Duration: sec},
		"own durations":     {Duration: sec, Stages: []Stage{{sec, 1, 0}}},
		"30s:100/s":         {Rate: 1, Stages: []Stage{{sec, 1, 0}}},
		"no load":           {Stages: []Stage{{sec, 0, 0}}},
	} {
		if _, err := p.normalize(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%#v: %v, expected %q", p, err, expected)
		}
	}
}

func TestParseFlags(t *testing.T) {
	for text, expected := range map[string]float64{"50": 50, "50/s": 50, "600 / min": 10, "5/100ms": 50, "0.5": 0.5, "7200/H": 2, "fast": -1, "5/0s": -1, "-1": -1, "NaN": -1} {
		if actual, err := ParseRate(text); err == nil && actual != expected || err != nil && expected >= 0 {
			t.Errorf("rate %q: %v, %v", text, actual, err)
		}
	}
	for text, expected := range map[string]Stage{"30s:100": {30 * sec, 100, 0}, " 1m : 60/m": {60 * sec, 0, 1}, "30:100": {}, "30s": {}} {
		if actual, err := ParseStage(text); actual != expected || (err != nil) != (expected == Stage{}) {
			t.Errorf("stage %q: %v, %v", text, actual, err)
		}
	}
	for text, expected := range map[string]Shard{"0/3": {Of: 3}, "3/3": {Of: 3}, "2/3": {Index: 2, Of: 3}, "4/3": {}, "1": {}, "0/0": {}} {
		if actual, err := ParseShard(text); actual != expected || (err != nil) != (expected == Shard{}) {
			t.Errorf("shard %q: %v, %v", text, actual, err)
		}
	}
}

func FuzzFlags(f *testing.F) {
	for _, seed := range []string{"600/m", "30s:100/s", "2/3", "GET /a:b: p(99.9) <= 2 s", "errors<1%"} {
		f.Add(seed)
	}
	labels := []rowLabel{{Row: report.Row{Name: "GET /a:b", Step: 1}}}
	f.Fuzz(func(t *testing.T, text string) {
		if stage, err := ParseStage(text); err == nil {
			if p, err := (Profile{Stages: []Stage{stage}}).normalize(); err == nil && p.buildSchedule().getStartTime(0) != 0 {
				t.Errorf("%v does not start at once", p)
			}
		}
		if shard, err := ParseShard(text); err == nil && shard.getShare(int64(shard.Of)) != 1 {
			t.Errorf("invalid shard %q", text)
		}
		if th, err := parseThreshold(text, labels); err == nil && th.evaluate(newMetrics(1), &report.Report{}).Measured == "" {
			t.Errorf("%q measures nothing", text)
		}
	})
}

func TestMixIsEvenAndExact(t *testing.T) {
	if actual := buildWeightedCycle([]float64{0.6, 0.2, 0.2}); !slices.Equal(actual, []int{0, 1, 0, 2, 0}) {
		t.Error(actual)
	}
}

func TestTimelineStaysBoundedAndLosesNothing(t *testing.T) {
	var line, short timeline
	h := histogram{digits: coarsePrecision}
	h.record(7)
	one := point{report.Point{Seconds: 1, Steps: 1, Users: 2}, h.pack()}
	const seconds = maxPoints + 51
	for second := range seconds {
		line.add(second, one)
	}
	short.add(0, one)
	short.merge(line)
	var steps, times int64
	for _, p := range short.listPoints() {
		steps, times = steps+p.Steps, times+max(p.Latency.Count, 1)
	}
	if first := short.Points[0]; len(short.Points) > maxPoints || steps != seconds+1 || times != steps || first.Users != 4 || first.Seconds != 2 {
		t.Errorf("%d points with %d steps and %d times; the first is %+v", len(short.Points), steps, times, first.Point)
	}
}

func TestHistogramsMergeExactlyAfterEncoding(t *testing.T) {
	testenv.CheckProperty(t, func(t *rapid.T) {
		var total, merged histogram
		var parts [3]histogram
		values := rapid.SliceOfN(rapid.Int64Range(0, maxMicros), 1, 50).Draw(t, "times")
		for i, v := range values {
			total.record(v)
			parts[i%3].record(v)
		}
		for _, part := range parts {
			back, err := part.pack().unpack()
			if err != nil {
				t.Fatal(err)
			}
			merged.merge(&back)
		}
		if actual := merged.summarize(); actual != total.summarize() || actual.Max != float64(slices.Max(values))/1000 || actual.P99 < actual.Max*0.999 {
			t.Fatalf("merged %+v, expected %+v", actual, total.summarize())
		}
	})
}

func TestSaturationMustLast(t *testing.T) {
	st := saturationDetector{cores: 2}
	for i, cpu := range []time.Duration{2 * sec, sec, 2 * sec, 2 * sec} {
		if warning := st.check(cpu, sec); strings.Contains(warning, "CPU") != (i == 3) {
			t.Errorf("second %d: %q", i, warning)
		}
	}
	for i := range 2 {
		st.addProbe(sec / 10)
		if warning := st.check(0, sec); strings.Contains(warning, "late") != (i == 1) {
			t.Errorf("late second %d: %q", i, warning)
		}
	}
}

func BenchmarkRecord(b *testing.B) {
	m, before := newCollector(200), getCPUTime()
	for i := 0; b.Loop(); i++ {
		m.record(0, measurement{micros: int64(500 + i%1000), row: int32(i % 200), outcome: replay.Passed})
	}
	b.ReportMetric(float64(getCPUTime()-before)/float64(b.N), "cpu-ns/op")
}
