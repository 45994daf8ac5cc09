package scenario

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// An UpdateResult is a scenario that has been moved to a new recording.
type UpdateResult struct {
	Source       []byte // the new content of the file
	MatchedCount int    // requests and messages that are in both recordings
	Changes      []Change
	// IsUnverified is set if the scenario had no lock, and its step numbers were assumed to
	// be those of the new recording.
	IsUnverified bool
}

// A Change is one line of the report of [Update].
type Change struct {
	Kind ChangeKind
	// Step is the number and name of a request: in the old recording for Removed and
	// Unmatched, and in the new one otherwise.
	Step string
	Note string
}

// A ChangeKind is the type of a [Change].
type ChangeKind string

// The kinds of change.
const (
	Moved     ChangeKind = "carried"   // a manual edit was moved to the matching request
	Added     ChangeKind = "added"     // the request is only in the new recording
	Removed   ChangeKind = "removed"   // the request is only in the old recording
	Unmatched ChangeKind = "unmatched" // a manual edit has no request; it is kept as a comment
	Review    ChangeKind = "review"    // a manual edit was carried, but may no longer be right
)

// NeedsReview reports whether a manual edit was lost or is in doubt.
func (r *UpdateResult) NeedsReview() bool {
	return slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Kind == Unmatched || c.Kind == Review })
}

// An updater contains the state of one call of Update.
type updater struct {
	UpdateResult
	*Editor
	file     string
	old      *Definition
	rec      *session.Session
	binder   *codecs.Binder
	ctx      *codecs.Context
	scrubber *redact.Scrubber

	before    map[StepID]*requestIdentity
	after     []*requestIdentity
	positions map[StepID]int   // index in after, by new id
	matches   map[StepID]match // by old id
	oldIDs    map[StepID]StepID

	generated map[string]bool // Lock.Generated of the old file
	// isComplete is false if the old recording is known only from the names of steps.
	isComplete bool
	// hasLostRestriction is set if an unmatched edit kept a request from being sent.
	hasLostRestriction bool
}

// Update aligns the steps of a scenario file with a new recording. It keeps manual edits,
// comments and top-level keys, and regenerates the correlations that were generated. It
// writes no file.
func Update(file, recording string, b *codecs.Binder) (*UpdateResult, error) {
	doc, err := yamlconf.Load(file)
	if err != nil {
		return nil, err
	}
	u := &updater{Editor: &Editor{doc}, file: file, binder: b, ctx: b.NewContext()}
	defer u.ctx.Close()
	if u.old, err = decodeDefinition(file, doc.Root); err != nil {
		return nil, err
	}
	if u.old.Recording == "" {
		return nil, u.old.Pos.Errorf("the scenario has no recording, so there is nothing to update")
	}
	recording = cmp.Or(recording, u.old.ResolvePath(u.old.Recording))
	if u.rec, err = storage.Load(storage.Path(recording)); err != nil {
		return nil, err
	}
	u.scrubber = redact.NewScrubber(u.rec, b)
	before, err := u.listOldRequests(storage.Path(recording))
	if err != nil {
		return nil, err
	}
	if err := u.align(before); err != nil {
		return nil, err
	}
	doc.Root.Field("recording").Text = makeRelative(storage.Path(recording), file)
	u.expandStaticSteps()
	generated := u.classifyEntries()
	wasInRecordedOrder := u.isInRecordedOrder(before)
	deleted := u.findDeletedRequests(before)
	u.renumberSteps(generated)
	u.addSteps(deleted)
	if wasInRecordedOrder {
		u.sortSteps(doc.Root.Field("steps"))
	}
	if err := u.regenerate(generated); err != nil {
		return nil, err
	}
	u.Source = u.Bytes()
	return &u.UpdateResult, nil
}

// listOldRequests returns the requests of the old recording from the best available
// source: the lock, the old recording itself, or the names of the steps.
func (u *updater) listOldRequests(recording string) ([]*requestIdentity, error) {
	u.generated, u.isComplete = u.old.Lock.parseGenerated(), true
	if u.old.Lock != nil {
		return u.old.Lock.parseRequests()
	}
	oldPath := u.old.ResolvePath(u.old.Recording)
	if rec, err := storage.Load(oldPath); err == nil {
		if s, err := u.old.bindStructure(rec, u.binder); err == nil {
			u.IsUnverified = isSameFile(oldPath, recording)
			if automatic, err := FromSession(rec, u.binder); err == nil {
				u.generated = automatic.buildCompleteLock().parseGenerated()
			}
			return s.buildLock().parseRequests()
		}
	}
	u.isComplete = false
	var identities []*requestIdentity
	for st := range withMembers(slices.Concat(u.old.Steps, u.old.Changes)) {
		if st.Exchange != 0 && st.Name != "" && st.Message == nil && st.Until == "" {
			prefix := ""
			if st.IsSend() {
				prefix = "send "
			} else if st.IsReceive() {
				prefix = "receive "
			}
			identities = append(identities, &requestIdentity{id: st.getID(), name: prefix + st.Name})
		}
	}
	return slices.CompactFunc(identities, func(a, b *requestIdentity) bool { return a.id == b.id }), nil
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// align lists the requests of the new recording and matches them with the old ones.
func (u *updater) align(before []*requestIdentity) error {
	normalized := u.old.newScenario(u.rec, u.binder)
	normalized.normalize()
	exchanges, excluded := selectApplicationTraffic(u.rec.Exchanges, normalized.Include)
	if len(exchanges) == 0 {
		return newNoTrafficError(u.rec.Name, excluded)
	}
	u.before = map[StepID]*requestIdentity{}
	isMissing := map[string]bool{}
	for _, r := range before {
		u.before[r.id], isMissing[r.name] = r, true
	}
	for _, x := range exchanges {
		delete(isMissing, formatIdentityName(x, nil))
	}
	// A step may name an exchange that is excluded by default.
	for _, x := range u.rec.Exchanges {
		if isMissing[formatIdentityName(x, nil)] {
			exchanges = append(exchanges, x)
		}
	}
	u.after, u.positions = listIdentities(exchanges, u.scrubber), map[StepID]int{}
	for i, r := range u.after {
		u.positions[r.id] = i
		r.step.Static = r.id.Message == 0 && namer.Classify(r.step.RecordedExchange) == namer.Static
	}
	u.matches, u.oldIDs = alignRecordings(u.ctx, before, u.after), map[StepID]StepID{}
	for _, r := range before {
		if m, ok := u.matches[r.id]; ok {
			u.oldIDs[m.id] = r.id
		} else {
			u.report(Removed, r, "")
		}
	}
	u.MatchedCount = len(u.matches)
	return nil
}

func (u *updater) report(kind ChangeKind, r *requestIdentity, note string) {
	u.Changes = append(u.Changes, Change{kind, strings.TrimSpace(fmt.Sprint(r.id, " ", r.name)), note})
}

// getStepID returns the id in a step's node. It is zero for a group and a manual request.
func getStepID(step *yamlconf.Node) StepID {
	if static := step.Field("static").Items(); len(static) > 0 {
		var id StepID
		_ = decodeNode(static[0], &id.Exchange) // validated with the file
		return id
	}
	return StepID{getInt(step, "exchange"), getInt(step, "send") + getInt(step, "receive")}
}

func setStepID(step *yamlconf.Node, id StepID) {
	numbers := map[string]int{"static": id.Exchange, "exchange": id.Exchange, "send": id.Message, "receive": id.Message}
	for key, number := range numbers {
		for _, item := range step.Field(key).Items() {
			item.Text = fmt.Sprint(number)
		}
	}
}

// listEdits returns the keys of a step that contain manual edits.
func (u *updater) listEdits(step *yamlconf.Node, generated *generatedEntries) (keys []string) {
	id := getStepID(step)
	for e := range listEntries(step) {
		isRecordedName := e.key == "name" && (!u.isComplete || u.before[id] != nil && strings.HasSuffix(u.before[id].name, e.node.Text))
		if !isRecordedName && !generated.isUnchanged[e.node] && !slices.Contains(keys, e.key) {
			keys = append(keys, e.key)
		}
	}
	return keys
}

// renumberSteps gives each step its number in the new recording, and deletes those that have none.
func (u *updater) renumberSteps(generated *generatedEntries) {
	names := map[string]bool{}
	for _, r := range u.after {
		names[u.scrubber.Scrub(getName(r.step.RecordedExchange, r.step.RecordedMessage))] = true
	}
	for st := range withMembers(u.old.Steps) {
		// The name of a manual step may be derived from its request.
		names[st.Name], names["group:"+st.Group], names["*"] = true, true, names["*"] || st.Request != nil
	}
	for _, mark := range u.rec.Marks {
		names["group:"+mark.Text] = names["group:"+mark.Text] || u.old.Steps == nil
	}
	// Groups come last, so that one whose steps have all been deleted is deleted too.
	for _, list := range slices.Backward(u.listStepSequences()) {
		isChange := list == u.doc.Root.Field("changes")
		list.DeleteFunc(func(step *yamlconf.Node) bool {
			switch group, name := step.Field("group"), step.Field("name"); {
			case getStepID(step) != StepID{}:
				return !u.renumberStep(step, generated)
			case !isChange:
				return step.Field("steps") != nil && len(step.Field("steps").Children) == 0 && len(step.Children) == 2
			case group != nil && !names["group:"+group.Text]:
				u.keepUnmatched(step, "group "+group.Text, "the new recording has no such step mark")
			case group == nil && !names[name.Text] && !names["*"]:
				u.keepUnmatched(step, name.Text, "the new recording has no such request")
			default:
				return false
			}
			return true
		})
	}
}

// renumberStep reports whether the step has a counterpart in the new recording.
func (u *updater) renumberStep(step *yamlconf.Node, generated *generatedEntries) bool {
	id, edits := getStepID(step), u.listEdits(step, generated)
	m, isMatched := u.matches[id]
	label := "exchange " + id.String()
	if r := u.before[id]; r != nil {
		label = fmt.Sprint(id, " ", r.name)
	}
	switch {
	case !isMatched && len(edits) == 0:
		return false
	case !isMatched:
		u.keepUnmatched(step, label, "the new recording has no such request")
		return false
	case m.isAmbiguous && len(edits) > 0:
		u.keepUnmatched(step, label, "the new recording has a different number of such requests, so the edit could belong to any of them")
		delete(u.oldIDs, m.id) // it is added again without the edit
		return false
	case m.hasChangedValue && len(edits) > 0:
		u.report(Review, m.requestIdentity, "its "+u.before[id].path+" differs from the old recording; check "+strings.Join(edits, ", "))
	case len(edits) > 0:
		u.report(Moved, m.requestIdentity, strings.Join(edits, ", "))
	}
	if !u.IsUnverified {
		u.checkEditedPaths(step, m, generated)
	}
	setStepID(step, m.id)
	return true
}

// keepUnmatched reports an edit that cannot be carried, and appends it to the file as a comment.
func (u *updater) keepUnmatched(step *yamlconf.Node, label, reason string) {
	u.Changes = append(u.Changes, Change{Unmatched, label, reason})
	u.hasLostRestriction = u.hasLostRestriction || step.Field("skip") != nil || step.Field("if") != nil
	step = step.Clone()
	step.CommentsAbove = nil
	text := (&yamlconf.Document{Root: &yamlconf.Node{Kind: yamlconf.Sequence, Children: []*yamlconf.Node{step}}}).Bytes()
	u.doc.CommentsBelow = append(u.doc.CommentsBelow, "", yamlconf.FormatComment("Unmatched edit of "+label+":"))
	for line := range strings.Lines(string(text)) {
		u.doc.CommentsBelow = append(u.doc.CommentsBelow, strings.TrimSpace("# "+line))
	}
}
