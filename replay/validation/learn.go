package validation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/valueclass"
)

// Samples are the responses of one step, from which its baseline is learned.
type Samples struct {
	Exchange, Message int // as in StepBaseline
	Name              string
	// Recorded is the snapshot of the recorded response. It may be nil.
	Recorded *Snapshot
	// Live has one snapshot for each replay, or none if the values of the step are not to be learned.
	Live      []*Snapshot
	Durations []time.Duration
}

// A learner derives a baseline from the samples of every step.
type learner struct {
	previous *Baseline
	isSecret func(path, value string) bool
	// changingLists contains the lists whose length the flow itself changes, by operation and group id.
	changingLists map[[2]string]bool
	// pageTexts contains the texts that the baseline of an earlier page already has.
	pageTexts map[[2]string]bool
}

// Learn returns what is stable in samples, which are in step order.
//
// A value that differs from the recorded one may belong to the instance and not to the build, so
// it is learned only if previous, which may be nil, has its path. A value for which isSecret
// is true is never learned.
func Learn(samples []Samples, previous *Baseline, isSecret func(path, value string) bool) *Baseline {
	l := &learner{previous: previous, isSecret: isSecret, changingLists: map[[2]string]bool{}, pageTexts: map[[2]string]bool{}}
	baseline := &Baseline{Version: baselineVersion}
	latest := map[string]*Samples{}
	for i := range samples {
		current := &samples[i]
		durations := slices.Sorted(slices.Values(current.Durations))
		step := &StepBaseline{
			Exchange: current.Exchange, Message: current.Message, Name: current.Name, Milliseconds: int(durations[len(durations)/2].Round(time.Millisecond).Milliseconds()),
			Values: map[string]ValueList{}, Unordered: map[string]ValueList{}, Rows: map[string]int{}, Growth: map[string]Growth{}, Sorted: map[string]string{},
		}
		baseline.Steps = append(baseline.Steps, step)
		if len(current.Live) == 0 || current.Message > 0 {
			continue
		}
		operation := current.Live[0].check.operation
		if earlier := latest[operation]; earlier != nil {
			l.learnGrowth(step, earlier, current)
		}
		latest[operation] = current
	}
	for i := range samples {
		if len(samples[i].Live) > 0 {
			l.learnValues(baseline.Steps[i], &samples[i])
		}
	}
	baseline.link()
	return baseline
}

func (s *Snapshot) countGroup(id string) int {
	if group := s.groups[id]; group != nil {
		return group.count
	}
	return 0
}

// learnGrowth compares the lists of two steps that send the same request.
func (l *learner) learnGrowth(step *StepBaseline, earlier, current *Samples) {
	last := len(current.Live) - 1
	before, after := earlier.Live[last], current.Live[last]
	hasChanged := func(group *nodeGroup) bool {
		return group.isRow && before.countGroup(group.id) != after.countGroup(group.id)
	}
	for _, snapshot := range []*Snapshot{before, after} {
		for id, group := range snapshot.groups {
			if !hasChanged(group) {
				continue
			}
			l.changingLists[[2]string{after.check.operation, id}] = true
			growth := after.counts[group.path] - before.counts[group.path]
			isStable := growth != 0 && isSamePage(before.check, after.check) && !hasAncestor(group.parent, hasChanged)
			for run := range last {
				isStable = isStable && current.Live[run].counts[group.path]-earlier.Live[run].counts[group.path] == growth
			}
			if isStable && before.countGroup(id) > 0 && after.countGroup(id) > 0 {
				step.Growth[group.path] = Growth{Since: earlier.Exchange, By: growth}
			}
		}
	}
}

// isSamePage is false for two pages at one URL, such as those before and after a login.
func isSamePage(a, b *Check) bool {
	return a.page == nil || b.page == nil || valueclass.Fold(a.page.title) == valueclass.Fold(b.page.title)
}

// hasAncestor reports whether predicate is true for group or a group above it.
func hasAncestor(group *nodeGroup, predicate func(*nodeGroup) bool) bool {
	for ; group != nil; group = group.parent {
		if predicate(group) {
			return true
		}
	}
	return false
}

func (l *learner) learnValues(step *StepBaseline, samples *Samples) {
	last, previous := samples.Live[len(samples.Live)-1], l.previous.FindMessage(samples.Exchange, samples.Message)
	check := last.check
	hasOtherCount := func(snapshots []*Snapshot) func(*nodeGroup) bool {
		return func(group *nodeGroup) bool {
			return l.changingLists[[2]string{check.operation, group.id}] ||
				slices.ContainsFunc(snapshots, func(other *Snapshot) bool { return other != nil && other.countGroup(group.id) != group.count })
		}
	}
	isUnstable, isUnlikeRecording := hasOtherCount(samples.Live), hasOtherCount([]*Snapshot{samples.Recorded})
	for _, path := range last.paths {
		target := last.columns[path]
		isBelow := func(predicate func(*nodeGroup) bool) bool {
			return slices.ContainsFunc(target.groups, func(group *nodeGroup) bool { return hasAncestor(group, predicate) })
		}
		wasLearned := previous != nil && (previous.Values[path] != nil || previous.Unordered[path] != nil)
		isSecret := slices.ContainsFunc(target.texts, func(text string) bool { return l.isSecret(path, text) }) || valueclass.IsSecretName(target.name)
		switch {
		case check.isIgnored(path), isSecret:
		case isBelow(isUnstable):
			// The members of an object, whose path has a "*", have no order.
			if len(samples.Live[0].getValues(path)) != len(target.texts) && !strings.Contains(path, "/*") {
				learnSorting(step, samples, path)
			}
		case target.isVolatile, isBelow(isUnlikeRecording) && !wasLearned:
		case last.isLoose:
			l.learnTexts(step, samples, path, wasLearned)
		default:
			// The recording's own value is enforced unless the baseline replaces it.
			isRuled := slices.Contains(check.valuePaths, path) && !valueclass.IsNumber(target.texts[0])
			learnColumn(step, samples, path, wasLearned || isRuled)
		}
	}
	for _, group := range last.groups {
		isTopRow := group.isRow && group.parent != nil && !hasAncestor(group.parent, func(above *nodeGroup) bool { return above.isRow })
		isList := !last.isLoose || strings.HasSuffix(group.id, "/tr") && last.counts[group.path] == group.count
		wasLearned := previous != nil && previous.Rows[group.path] > 0
		if isTopRow && isList && !check.isIgnored(group.path) && !hasAncestor(group, isUnstable) && (wasLearned || !hasAncestor(group, isUnlikeRecording)) {
			step.Rows[group.path] = group.count
		}
	}
	for _, path := range check.valuePaths {
		differs := func(live *Snapshot) bool {
			return samples.Recorded == nil || live.columns[path] == nil || samples.Recorded.columns[path] == nil || !slices.Equal(live.columns[path].texts, samples.Recorded.columns[path].texts)
		}
		if !slices.ContainsFunc(samples.Live, differs) {
			continue
		}
		if !step.covers(path) {
			step.Varies = append(step.Varies, path)
		}
		change := BaselineChange{Step: step.Name, Path: path, After: formatDifference(step.listRules()[path], nil)}
		if samples.Recorded != nil && samples.Recorded.columns[path] != nil && !l.isSecret(path, samples.Recorded.columns[path].texts[0]) {
			change.Before = formatDifference(samples.Recorded.getValues(path), nil)
		}
		step.recordingChanges = append(step.recordingChanges, change)
	}
}

// isInformative reports whether a masked value has anything but placeholders and punctuation.
func isInformative(value string) bool {
	return !strings.Contains(value, placeholder) || strings.Trim(value, "*T.,:;-_/+#()[] ") != ""
}

func learnColumn(step *StepBaseline, samples *Samples, path string, mayDifferFromRecording bool) {
	others := slices.Clone(samples.Live[1:])
	if samples.Recorded != nil && !mayDifferFromRecording {
		others = append(others, samples.Recorded)
	}
	values := samples.Live[0].getValues(path)
	sorted := slices.Sorted(slices.Values(values))
	isOrdered, isStable := true, slices.ContainsFunc(values, isInformative)
	for _, other := range others {
		otherValues := other.getValues(path)
		isOrdered = isOrdered && slices.Equal(values, otherValues)
		slices.Sort(otherValues)
		isStable = isStable && slices.Equal(sorted, otherValues)
	}
	if isStable && isOrdered {
		step.Values[path] = abbreviateList(values)
	} else if isStable {
		step.Unordered[path] = abbreviateList(sorted)
	}
}

// learnTexts learns the texts at path that have the same position in every sample.
func (l *learner) learnTexts(step *StepBaseline, samples *Samples, path string, mayDifferFromRecording bool) {
	const maxTextCount = 50
	var others [][]string
	for _, live := range samples.Live[1:] {
		others = append(others, live.getValues(path))
	}
	if samples.Recorded != nil && !mayDifferFromRecording {
		others = append(others, samples.Recorded.getValues(path))
	}
	var stable ValueList
	for i, value := range samples.Live[0].getValues(path) {
		isStable := !slices.ContainsFunc(others, func(values []string) bool { return i >= len(values) || values[i] != value })
		// Navigation repeats on every page, and is learned once.
		isRepeated := l.pageTexts[[2]string{path, value}] && !valueclass.HasDigit(value)
		if isStable && !isRepeated && isInformative(value) && len(value) > 1 && len(stable) < maxTextCount || isStable && valueclass.IsNumber(value) && len(stable) < maxTextCount {
			stable = append(stable, value)
		}
	}
	for _, value := range stable {
		l.pageTexts[[2]string{path, value}] = true
	}
	if len(stable) > 0 {
		step.Values[path] = stable
	}
}

// learnSorting learns the order of a column of ids, numbers or dates in a list whose rows change.
func learnSorting(step *StepBaseline, samples *Samples, path string) {
	const minRowCount = 4 // a third of all lists of three rows are sorted by chance
	order, rowCount := "", 0
	for _, live := range samples.Live {
		target := live.columns[path]
		if target == nil {
			continue
		}
		liveOrder, hasTies := getOrder(target.texts)
		hasText := slices.ContainsFunc(target.texts, func(text string) bool {
			return !valueclass.HasDigit(text) || len(text) > maxCodeLength || !hasDate(text) && isToken(text)
		})
		if hasText || hasTies && !hasDate(target.texts[0]) || liveOrder == "unsorted" || liveOrder != "" && order != "" && liveOrder != order {
			return
		}
		if liveOrder != "" {
			order, rowCount = liveOrder, max(rowCount, len(target.texts))
		}
	}
	if rowCount >= minRowCount {
		step.Sorted[path] = order
	}
}

// A BaselineChange is one difference between two baselines.
type BaselineChange struct {
	Step, Path string
	// Before and After are empty where a baseline has no rule for the path.
	Before, After string
}

// ListChanges returns the rules that differ between previous and b. It does not compare response times.
func (b *Baseline) ListChanges(previous *Baseline) []BaselineChange {
	var changes []BaselineChange
	for _, step := range b.Steps {
		earlier := previous.FindMessage(step.Exchange, step.Message)
		if earlier == nil {
			earlier = &StepBaseline{}
		}
		before, after := earlier.listRules(), step.listRules()
		paths := slices.Concat(getSortedKeys(before), getSortedKeys(after))
		slices.Sort(paths)
		for _, path := range slices.Compact(paths) {
			if slices.Equal(before[path], after[path]) {
				continue
			}
			change := BaselineChange{Step: step.Name, Path: path}
			if before[path] != nil {
				change.Before = formatDifference(before[path], after[path])
			}
			if after[path] != nil {
				change.After = formatDifference(after[path], before[path])
			}
			changes = append(changes, change)
		}
	}
	return changes
}

// ListRecordingChanges returns the codes, flags and amounts of the recording that a newly learned
// baseline no longer expects.
func (b *Baseline) ListRecordingChanges() (changes []BaselineChange) {
	for _, step := range b.Steps {
		changes = append(changes, step.recordingChanges...)
	}
	return changes
}

// listRules describes the rules of a step by path.
func (b *StepBaseline) listRules() map[string][]string {
	rules := map[string][]string{}
	for path, values := range b.Values {
		rules[path] = slices.Clone(values)
	}
	for path, values := range b.Unordered {
		rules[path] = append([]string{"in any order"}, values...)
	}
	for path, count := range b.Rows {
		rules[path] = append(rules[path], printable.FormatCount(count, "row"))
	}
	for path, growth := range b.Growth {
		rules[path] = append(rules[path], fmt.Sprintf("grows by %d", growth.By))
	}
	for path, order := range b.Sorted {
		rules[path] = append(rules[path], order)
	}
	for _, path := range b.Varies {
		rules[path] = append(rules[path], "varies")
	}
	return rules
}

// CountRules returns how many paths the baseline has rules for.
func (b *Baseline) CountRules() (count int) {
	for _, step := range b.Steps {
		count += step.countRules()
	}
	return count
}
