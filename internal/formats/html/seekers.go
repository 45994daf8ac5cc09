package html

import "github.com/reprise/reprise/codecs"

// A seekerGroup is a Seeker that passes one walk to several, each of which skips and stops by itself.
type seekerGroup struct {
	members []groupMember // those that have not stopped
	depth   int
}

type groupMember struct {
	Seeker
	skippedDepth int // of the element that it skips, or 0
}

func (g *seekerGroup) reset(seekers []Seeker) {
	clear(g.members[:cap(g.members)])
	g.members, g.depth = g.members[:0], 0
	for _, s := range seekers {
		g.members = append(g.members, groupMember{Seeker: s})
	}
}

// notify calls visit for each member that is not skipping, and applies the action that it returns.
func (g *seekerGroup) notify(visit func(Seeker) codecs.VisitAction) codecs.VisitAction {
	for i := len(g.members) - 1; i >= 0; i-- {
		if m := &g.members[i]; m.skippedDepth == 0 {
			switch visit(m.Seeker) {
			case codecs.Skip:
				m.skippedDepth = g.depth
			case codecs.Stop:
				*m, g.members = g.members[len(g.members)-1], g.members[:len(g.members)-1]
			}
		}
	}
	if len(g.members) == 0 {
		return codecs.Stop
	}
	return codecs.Continue
}

func (g *seekerGroup) Open(name []byte) codecs.VisitAction {
	g.depth++
	return g.notify(func(s Seeker) codecs.VisitAction { return s.Open(name) })
}

func (g *seekerGroup) Attr(name []byte, value codecs.Token) codecs.VisitAction {
	return g.notify(func(s Seeker) codecs.VisitAction { return s.Attr(name, value) })
}

func (g *seekerGroup) Text(value codecs.Token) codecs.VisitAction {
	return g.notify(func(s Seeker) codecs.VisitAction { return s.Text(value) })
}

func (g *seekerGroup) Close() codecs.VisitAction {
	action := g.notify(Seeker.Close)
	for i := range g.members {
		if g.members[i].skippedDepth == g.depth {
			g.members[i].skippedDepth = 0
		}
	}
	g.depth--
	return action
}

// GetContentAction treats the content of a skipped element as relevant, because its tags must not be
// reported as children of the root.
func (g *seekerGroup) GetContentAction() codecs.VisitAction {
	irrelevantCount := 0
	action := g.notify(func(s Seeker) codecs.VisitAction {
		action := s.GetContentAction()
		if action == codecs.Skip {
			irrelevantCount++
			return codecs.Continue
		}
		return action
	})
	if action == codecs.Continue && irrelevantCount == len(g.members) {
		return codecs.Skip
	}
	return action
}
