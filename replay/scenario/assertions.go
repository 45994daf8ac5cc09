package scenario

import (
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/shellquote"
)

// RecordedReply returns the recorded response or server message of a bound step, or nil.
func (st *Step) RecordedReply() *codecs.Entity {
	switch {
	case st.Receive != 0:
		return st.Entity()
	case st.Exchange == 0 || st.IsSend() || st.IsReceive():
		return nil
	}
	return codecs.ResponseOf(st.RecordedExchange)
}

// expectsDifferentReply reports whether the step accepts other statuses, or edits its request
// and does not compare the response with the recording, as a negative test does.
func (st *Step) expectsDifferentReply() bool {
	isEdited := len(st.Remove) > 0 || slices.ContainsFunc(st.Set, func(p Pair) bool { return p.Pos != Pos{} })
	return isEdited && !st.IsValidated() || len(st.Statuses) > 0
}

// checkAssertionPaths reports a path in an assertion that matches nothing in the recorded
// reply. Such a path is usually misspelled, and may make the assertion vacuously true.
func (s *Scenario) checkAssertionPaths() error {
	ctx, scope := s.binder.NewContext(), lang.NewScopeOf(s)
	defer ctx.Close()
	for st := range s.All() {
		reply := st.RecordedReply()
		if reply == nil {
			continue
		}
		recorded := lang.NewSubject(ctx, reply)
		for _, r := range st.Rules {
			if r.Expect == "" || r.If != "" || !r.Reported() {
				continue
			}
			assertion, err := scope.Assertion(r.Expect)
			if err != nil {
				return r.Pos.Wrap(err)
			}
			for _, p := range assertion.RequiredPaths() {
				if p.Root() != lang.RootOf(reply) || p.Function != "recorded" && st.expectsDifferentReply() {
					continue
				}
				if _, found := p.First(recorded); !found {
					return r.Pos.Errorf("step %q: the path %s matches nothing in the recorded %s; 'reprise show %s %d' prints its paths, and at(%[2]q) == nil asserts that it is absent",
						st.Name, p.Path, p.Root(), shellquote.Path(s.ResolvePath(s.Recording)), st.Exchange)
				}
			}
		}
	}
	return nil
}
