package load

import (
	"slices"

	"github.com/reprise/reprise/replay/report"
)

// maxPoints bounds a timeline. When it is full, adjacent points are merged, which doubles their
// interval.
const maxPoints = 600

type timeline struct {
	Halvings int // each point covers up to 1<<Halvings seconds
	Points   []point
}

// A point keeps its histogram, so that it can be merged with the adjacent point and with those of other
// shards.
type point struct {
	report.Point
	Times packedHistogram
}

// add counts p for a 0-based second of the test.
func (t *timeline) add(second int, p point) {
	for second>>t.Halvings >= maxPoints {
		t.halve()
	}
	t.getPoint(second >> t.Halvings).extend(p)
}

func (t *timeline) getPoint(i int) *point {
	for len(t.Points) <= i {
		t.Points = append(t.Points, point{})
	}
	return &t.Points[i]
}

func (t *timeline) halve() {
	old := t.Points
	t.Halvings, t.Points = t.Halvings+1, nil
	for i, p := range old {
		t.getPoint(i / 2).extend(p)
	}
}

// merge adds the timeline of another shard.
func (t *timeline) merge(other timeline) {
	for t.Halvings < other.Halvings {
		t.halve()
	}
	for other.Halvings < t.Halvings {
		other.halve()
	}
	for i, q := range other.Points {
		p := t.getPoint(i)
		p.Seconds, p.Users = max(p.Seconds, q.Seconds), p.Users+q.Users
		p.addCounts(q)
	}
}

// extend adds the interval that follows p.
func (p *point) extend(q point) {
	p.Seconds, p.Users = p.Seconds+q.Seconds, max(p.Users, q.Users)
	p.addCounts(q)
}

func (p *point) addCounts(q point) {
	p.At = max(p.At, q.At)
	p.Steps, p.Failed, p.Iterations, p.Dropped = p.Steps+q.Steps, p.Failed+q.Failed, p.Iterations+q.Iterations, p.Dropped+q.Dropped
	if p.Times.Counts == "" {
		p.Times, p.Latency = q.Times, q.Latency
		return
	}
	own, _ := p.Times.unpack() // an invalid histogram counts as empty
	other, _ := q.Times.unpack()
	own.merge(&other)
	p.Times, p.Latency = own.pack(), own.summarize()
}

// listPoints omits the seconds in which a stalled process recorded nothing; the next point covers them.
func (t *timeline) listPoints() []report.Point {
	points := make([]report.Point, len(t.Points))
	for i, p := range t.Points {
		points[i] = p.Point
	}
	return slices.DeleteFunc(points, func(p report.Point) bool { return p.Seconds == 0 })
}
