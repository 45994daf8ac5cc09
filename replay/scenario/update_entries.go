package scenario

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/yamlconf"
)

// This file contains the parts of Update that replace the generated entries of steps.

// generatedEntries is what became of the generated entries of the old file.
type generatedEntries struct {
	isUnchanged map[*yamlconf.Node]bool
	// isDeleted is indexed by the hash of an entry's location in the old file.
	isDeleted map[string]bool
}

func (u *updater) classifyEntries() *generatedEntries {
	g := &generatedEntries{isUnchanged: map[*yamlconf.Node]bool{}, isDeleted: map[string]bool{}}
	// Without a lock, the hashes originate from this version's correlator, and an absent entry
	// may never have been generated.
	for hash, isValid := range u.generated {
		if isValid && u.old.Lock != nil {
			g.isDeleted[hash[:entryHashLength]] = true
		}
	}
	for _, step := range u.listStepNodes() {
		id := getStepID(step)
		for e := range listEntries(step) {
			g.isUnchanged[e.node] = u.generated[e.hash(id)]
			delete(g.isDeleted, e.hashLocation(id))
		}
	}
	return g
}

// checkEditedPaths reports manual edits of fields that the new request does not have. A
// set would add such a field, and leave a renamed one as recorded.
func (u *updater) checkEditedPaths(step *yamlconf.Node, m match, generated *generatedEntries) {
	if !isRecordedStep(step) {
		return
	}
	request := lang.NewSubject(u.ctx, m.step.Entity())
	for e := range listEntries(step) {
		if e.key == "extract" && !generated.isUnchanged[e.node] && e.node.Field("recordedRow") != nil {
			u.report(Review, m.requestIdentity, "recordedRow of the extractor "+e.node.Key+" refers to the old recording")
		}
		if e.key != "set" || generated.isUnchanged[e.node] || !strings.Contains(e.node.Key, "/body/") || strings.Contains(e.node.Key, "/@type") {
			continue
		}
		if path, err := lang.ParsePath(e.node.Key); err == nil {
			if _, found := path.First(request); !found {
				u.report(Review, m.requestIdentity, "the new request has no "+e.node.Key+", so set will add it")
			}
		}
	}
}

// findManuallyUsedVariables returns the variables that manual edits read, directly or
// through generated variables.
func (u *updater) findManuallyUsedVariables(generated *generatedEntries) map[string]bool {
	isUsed := map[string]bool{}
	var visit func(n *yamlconf.Node)
	visit = func(n *yamlconf.Node) {
		if generated.isUnchanged[n] && !isUsed[n.Key] {
			return
		}
		text := n.Text
		if !strings.Contains(text, "{{") && !slices.Contains([]string{"name", "group", "requests", "generated"}, strings.ToLower(n.Key)) {
			text = "{{" + text + "}}" // it may be an expression
		}
		for _, name := range namesIn(text) {
			isUsed[name] = true
		}
		for _, child := range n.Children {
			visit(child)
		}
	}
	for count := -1; count < len(isUsed); {
		count = len(isUsed)
		visit(u.doc.Root)
	}
	return isUsed
}

// removeGeneratedEntries deletes the unchanged generated entries, except the definitions of
// variables that manual edits need. It returns the deleted nodes by location, for their comments.
func (u *updater) removeGeneratedEntries(generated *generatedEntries) map[string]*yamlconf.Node {
	isUsed, removed := u.findManuallyUsedVariables(generated), map[string]*yamlconf.Node{}
	for _, step := range u.listStepNodes() {
		for e := range listEntries(step) {
			isNeeded := isUsed[e.node.Key] && (e.key == "let" || e.key == "extract" && u.extractsFromNewRecording(getStepID(step), e.node))
			if generated.isUnchanged[e.node] && !isNeeded {
				removed[e.hashLocation(getStepID(step))] = e.node
				e.parent.Children = slices.DeleteFunc(e.parent.Children, func(n *yamlconf.Node) bool { return n == e.node })
			}
		}
	}
	return removed
}

// extractsFromNewRecording reports whether an extractor has a match in the new recording.
// One that selects a row describes the old list, so it never counts.
func (u *updater) extractsFromNewRecording(id StepID, node *yamlconf.Node) bool {
	var extracts Extracts
	reply := u.after[u.positions[id]].step.RecordedReply()
	if decodeNode(&yamlconf.Node{Kind: yamlconf.Mapping, Children: []*yamlconf.Node{node}}, &extracts) != nil || reply == nil || extracts[0].Row() != nil {
		return false
	}
	return slices.ContainsFunc(extracts[0].Paths, func(path string) bool { return readField(u.ctx, reply, path) != "" })
}

// regenerate replaces the generated entries with those for the new recording, and rewrites the lock.
func (u *updater) regenerate(generated *generatedEntries) error {
	root := u.doc.Root
	isWrittenOut := u.old.Correlate != nil && !*u.old.Correlate && u.old.Steps != nil
	oldLock := root.Field("lock")
	root.Children = slices.DeleteFunc(root.Children, func(n *yamlconf.Node) bool { return n == oldLock })
	removed := u.removeGeneratedEntries(generated)
	d, err := decodeDefinition(u.file, root)
	if err != nil {
		return err
	}
	// A skipped step gets its correlations too, so that it is right when it is included again.
	for st := range withMembers(slices.Concat(d.Steps, d.Changes)) {
		st.Skip = false
	}
	if isWrittenOut {
		d.Steps = append(d.Steps, u.listUnlistedSteps()...)
	}
	s, err := d.bindStructure(u.rec, u.binder)
	if err != nil {
		return err
	}
	lock := s.buildLock()
	hashes, err := u.updateActions(s)
	if err != nil {
		return err
	}
	if isWrittenOut {
		s.Correlate = nil
		if err := s.addSigV4(); err != nil {
			return err
		}
		if err := s.addCorrelations(); err != nil {
			return err
		}
		s.fillSecrets()
		hashes = append(hashes, u.insertGeneratedEntries(s, generated, removed)...)
	}
	lock.Generated = formatHashes(hashes)
	for _, step := range u.listStepNodes() {
		step.DeleteFunc(func(n *yamlconf.Node) bool { return n.Kind == yamlconf.Mapping && len(n.Children) == 0 })
	}
	u.mergeStaticSteps()
	if n := root.Add("lock", encodeLock(lock)); oldLock != nil {
		n.CommentsAbove = oldLock.CommentsAbove
	}
	return nil
}

// listUnlistedSteps returns a step for each request that the file does not list. The
// correlator needs them, because it refuses a value whose source is not replayed.
func (u *updater) listUnlistedSteps() (steps []*Step) {
	isListed := map[StepID]bool{}
	for _, step := range u.listStepNodes() {
		isListed[getStepID(step)] = isListed[getStepID(step)] || isRecordedStep(step)
	}
	for _, r := range u.after {
		if !isListed[r.id] {
			steps = append(steps, &Step{Exchange: r.id.Exchange, Send: r.step.Send, Receive: r.step.Receive})
		}
	}
	return steps
}

// insertGeneratedEntries copies the generated entries of s into the file, before the manual
// ones, and returns their hashes.
func (u *updater) insertGeneratedEntries(s *Scenario, generated *generatedEntries, removed map[string]*yamlconf.Node) (hashes []string) {
	boundSteps := map[StepID][]*Step{}
	for st := range s.All() {
		if st.Exchange != 0 && st.Message == nil && st.Until == "" {
			boundSteps[st.getID()] = append(boundSteps[st.getID()], st)
		}
	}
	for _, step := range u.listStepNodes() {
		id := getStepID(step)
		if !isRecordedStep(step) {
			continue
		}
		st := boundSteps[id][0]
		boundSteps[id] = boundSteps[id][1:]
		for e := range listEntries(step) {
			if generated.isUnchanged[e.node] {
				hashes = append(hashes, e.hash(id))
			}
		}
		// The correlator may have extended a manual condition.
		if condition := step.Field("if"); condition != nil {
			condition.Text = st.If
		}
		counts := map[string]int{}
		for e := range listGeneratedEntries(st) {
			// The hash of a deleted entry is kept, so that the next update leaves it deleted too.
			hashes = append(hashes, e.hash(id))
			if old, ok := u.oldIDs[id]; ok && generated.isDeleted[e.hashLocation(old)] {
				continue
			}
			if old := removed[e.hashLocation(id)]; old != nil {
				e.node.CommentsAbove = old.CommentsAbove
				if e.node.LineComment == "" {
					e.node.LineComment = old.LineComment
				}
			}
			step.Flow = false
			if e.key == "if" {
				step.Put("if", e.node)
				continue
			}
			parent := step.Ensure(e.key, yamlconf.Mapping)
			parent.Children, parent.Flow = slices.Insert(parent.Children, counts[e.key], e.node), false
			counts[e.key]++
		}
	}
	return hashes
}
