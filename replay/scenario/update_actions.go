package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/session"
)

// Browser actions refer to the recording by number, as steps do, so the lock identifies
// them too and Update renumbers them. An action's identity has its number in id.Exchange.

func formatActionName(a *session.Action) string {
	name := string(a.Kind)
	if a.Target != nil {
		name += " " + cmp.Or(a.Target.Name, a.Target.Label, a.Target.TestID)
	}
	return formatLine(name)
}

func listActionIdentities(rec *session.Session, scrubber *redact.Scrubber) (identities []*requestIdentity) {
	// Any action may change state, so each is aligned as strictly as a message that is sent.
	write := &Step{Send: 1}
	for _, a := range rec.Actions {
		identities = append(identities, &requestIdentity{id: StepID{Exchange: a.ID}, name: scrubber.Scrub(formatActionName(a)), step: write})
	}
	return identities
}

func hashAction(n *yamlconf.Node) string { return stepEntry{key: "actions", node: n}.hash(StepID{}) }

// findChangedAction describes the first action of the lock that differs in rec, or returns "".
func (l *Lock) findChangedAction(rec *session.Session) (difference string, _ error) {
	identities, err := l.parseIdentities(l.Actions)
	names := map[int]string{}
	for _, a := range rec.Actions {
		names[a.ID] = formatActionName(a)
	}
	for _, r := range identities {
		if name, exists := names[r.id.Exchange]; exists && !matchNames(r.name, name) {
			return fmt.Sprintf("action %s is no longer %s", r.id, r.name), nil
		}
	}
	return "", err
}

// updateActions renumbers the edited actions and generates the others again, from s. It
// returns the hashes of the generated ones.
func (u *updater) updateActions(s *Scenario) (hashes []string, _ error) {
	if u.doc.Root.Field("actions") == nil || u.IsUnverified {
		return nil, nil
	}
	lock := cmp.Or(u.old.Lock, new(Lock))
	before, err := lock.parseIdentities(lock.Actions)
	if err != nil {
		return nil, err
	}
	after, matches := listActionIdentities(u.rec, u.scrubber), map[StepID]match{}
	alignSequences(u.ctx, before, after, matches)
	generate := func(r *requestIdentity) *yamlconf.Node {
		n := encodeNode(s.describeAction(s.findRecordedAction(r.id.Exchange)))
		hashes = append(hashes, hashAction(n))
		return n
	}
	isMatched := map[StepID]bool{}
	for _, m := range matches {
		isMatched[m.id] = true
	}
	list, nodes := u.doc.Root.Ensure("actions", yamlconf.Sequence), map[StepID]*yamlconf.Node{}
	list.DeleteFunc(func(n *yamlconf.Node) bool {
		id := StepID{Exchange: getInt(n, "action")}
		m, ok := matches[id]
		switch isEdited := !u.generated[hashAction(n)]; {
		case id.Exchange == 0:
			return false
		case isEdited && (!ok || m.isAmbiguous):
			u.keepUnmatched(n, "action "+id.String(), "the new recording has no action that is certainly the same")
			delete(isMatched, getMatchedID(m))
			return true
		case !ok:
			return true
		case isEdited:
			n.Field("action").Text = m.id.String()
			u.Changes = append(u.Changes, Change{Moved, strings.TrimSpace("action " + m.String()), ""})
		default:
			generated := generate(m.requestIdentity)
			n.Children, n.Flow = generated.Children, generated.Flow
		}
		nodes[m.id] = n
		return false
	})
	index := 0
	for _, r := range after {
		if nodes[r.id] != nil {
			index = slices.Index(list.Children, nodes[r.id]) + 1
		} else if !isMatched[r.id] {
			list.Children, index = slices.Insert(list.Children, index, generate(r)), index+1
		}
	}
	return hashes, nil
}

// getMatchedID returns the new id of a match, or zero for the zero match.
func getMatchedID(m match) StepID {
	if m.requestIdentity == nil {
		return StepID{}
	}
	return m.id
}
