package validation

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/jsonlex"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A Baseline contains what was stable in several replays against a trusted build.
type Baseline struct {
	Version int             `yaml:"version"`
	Steps   []*StepBaseline `yaml:"steps"`
}

// A StepBaseline contains the stable properties of one response or reply. The keys of its maps are paths.
type StepBaseline struct {
	// Exchange is the number of the recorded exchange.
	Exchange int `yaml:"exchange"`
	// Message is the position of a reply among the server's messages in the exchange, from 1. It is 0 for the response.
	Message int    `yaml:"message"`
	Name    string `yaml:"name"`
	// Milliseconds is the median response time.
	Milliseconds int `yaml:"ms"`
	// Values are expected in this order. A page or a text may have others between them.
	Values map[string]ValueList `yaml:"values"`
	// Unordered values are expected in any order.
	Unordered map[string]ValueList `yaml:"unordered"`
	// Rows is the number of rows of a list.
	Rows map[string]int `yaml:"rows"`
	// Growth is by how many rows a list is longer than at an earlier step.
	Growth map[string]Growth `yaml:"growth"`
	// Sorted is "ascending" or "descending". One of the columns must be sorted so.
	Sorted map[string]string `yaml:"sorted"`
	// Varies lists the fields of a response to a write that are not compared with the recording.
	Varies []string `yaml:"varies"`

	// countedPaths are the lists whose length the Growth of a later step refers to.
	countedPaths []string
	// recordingChanges are the values of the recording that Learn replaced.
	recordingChanges []BaselineChange
}

// A ValueList contains the values at one path. "*" represents a date, a token or a value that was sent.
type ValueList []string

// Growth is the change in the length of a list between two steps.
type Growth struct {
	// Since is the exchange of the earlier step.
	Since int `yaml:"since"`
	By    int `yaml:"by"`
}

type rowCountKey struct {
	exchange int
	path     string
}

const (
	ascending  = "ascending"
	descending = "descending"
)

// FindStep returns the baseline of a recorded exchange's response, or nil. b may be nil.
func (b *Baseline) FindStep(exchange int) *StepBaseline { return b.FindMessage(exchange, 0) }

func compareSteps(x, y *StepBaseline) int { return cmp.Or(x.Exchange-y.Exchange, x.Message-y.Message) }

// FindMessage is like FindStep for a reply; see [StepBaseline.Message].
func (b *Baseline) FindMessage(exchange, message int) *StepBaseline {
	if b == nil {
		return nil
	}
	index, isFound := slices.BinarySearchFunc(b.Steps, &StepBaseline{Exchange: exchange, Message: message}, compareSteps)
	if !isFound {
		return nil
	}
	return b.Steps[index]
}

// link sorts the steps and resolves their references to each other.
func (b *Baseline) link() {
	slices.SortStableFunc(b.Steps, compareSteps)
	for _, step := range b.Steps {
		for path, growth := range step.Growth {
			if earlier := b.FindStep(growth.Since); earlier != nil {
				earlier.countedPaths = append(earlier.countedPaths, path)
			}
		}
	}
}

// covers reports whether the baseline replaces the recording as the source of the value at path.
func (b *StepBaseline) covers(path string) bool {
	return b != nil && (b.Values[path] != nil || b.Unordered[path] != nil || slices.Contains(b.Varies, path))
}

func (b *StepBaseline) countRules() int {
	if b == nil {
		return 0
	}
	return len(b.Values) + len(b.Unordered) + len(b.Rows) + len(b.Growth) + min(len(b.Sorted), 1)
}

// MinSlowdown is the increase in response time below which a step is never reported as slow.
const MinSlowdown = 100 * time.Millisecond

// GetSlowdown returns the ratio of a response time to the usual one, or 0 if the increase is
// below MinSlowdown. b may be nil.
func (b *StepBaseline) GetSlowdown(duration time.Duration) float64 {
	if b == nil {
		return 0
	}
	usual := time.Duration(max(b.Milliseconds, 1)) * time.Millisecond
	if duration-usual < MinSlowdown {
		return 0
	}
	return float64(duration) / float64(usual)
}

func (c *Check) validateBaseline(ctx *codecs.Context, live *codecs.Entity, state *State) *Mismatch {
	b := c.options.Baseline
	if state == nil || b == nil || b.countRules()+len(b.countedPaths) == 0 || c.isIgnored(c.bodyPath) {
		return nil
	}
	// The baseline was learned with one row of data, and its values may depend on that.
	if state.IsConcurrent && state.hasChanged(changedSelection) {
		return nil
	}
	digest := c.computeBaselineDigest(ctx, live, state)
	if c.baselineCache.hasPassed(digest) {
		return nil
	}
	snapshot := c.TakeSnapshot(ctx, live, state)
	if snapshot == nil {
		return nil
	}
	mismatch := cmp.Or(c.checkRowCounts(snapshot), c.checkValues(snapshot, b.Values, true), c.checkValues(snapshot, b.Unordered, false))
	if !state.IsConcurrent {
		mismatch = cmp.Or(mismatch, c.checkGrowth(snapshot, state), c.checkSorting(snapshot))
	} else if mismatch == nil {
		c.baselineCache.addPassed(digest)
	}
	return mismatch.withReason("it was stable in the replays of the baseline; 'reprise baseline' accepts the change")
}

func getSortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (c *Check) checkRowCounts(snapshot *Snapshot) *Mismatch {
	for _, path := range getSortedKeys(c.options.Baseline.Rows) {
		if expected, live := c.options.Baseline.Rows[path], snapshot.counts[path]; live != expected && !c.isIgnored(path) {
			return c.newMismatch(CauseBaseline, "a list has another length than in the baseline", path, printable.FormatCount(expected, "row"), printable.FormatCount(live, "row"))
		}
	}
	return nil
}

func (c *Check) checkValues(snapshot *Snapshot, expectedByPath map[string]ValueList, isOrdered bool) *Mismatch {
	for _, path := range getSortedKeys(expectedByPath) {
		expected, live := []string(expectedByPath[path]), snapshot.getValues(path)
		// A new wrapper or class changes the path of a page's text, but not what the page says.
		if live == nil && snapshot.pageTexts != nil && isSubsequence(expected, snapshot.maskTexts(snapshot.pageTexts)) {
			continue
		}
		if !isOrdered {
			slices.Sort(live)
		}
		if c.isIgnored(path) || snapshot.isLoose && isSubsequence(expected, live) || !snapshot.isLoose && slices.Equal(expected, abbreviateList(live)) {
			continue
		}
		what := "a value differs from the baseline"
		if len(expected) > 1 && slices.Equal(slices.Sorted(slices.Values(expected)), slices.Sorted(slices.Values(live))) {
			what = "the order differs from the baseline"
		}
		return c.newMismatch(CauseBaseline, what, path, formatDifference(expected, live), formatDifference(live, expected))
	}
	return nil
}

func isSubsequence(expected, live []string) bool {
	for _, value := range live {
		if len(expected) > 0 && expected[0] == value {
			expected = expected[1:]
		}
	}
	return len(expected) == 0
}

// formatDifference returns a few of values, from the first one that differs from others.
func formatDifference(values, others []string) string {
	const maxShownCount = 3
	start := 0
	for start < min(len(values), len(others)) && values[start] == others[start] {
		start++
	}
	if start == len(values) {
		return "none"
	}
	var shown []string
	for _, value := range values[start:min(start+maxShownCount, len(values))] {
		shown = append(shown, quoteText(value))
	}
	if start+maxShownCount < len(values) {
		shown = append(shown, "…")
	}
	return strings.Join(shown, ", ")
}

func (c *Check) checkGrowth(snapshot *Snapshot, state *State) *Mismatch {
	b := c.options.Baseline
	for _, path := range b.countedPaths {
		if state.rowCounts == nil {
			state.rowCounts = map[rowCountKey]int{}
		}
		state.rowCounts[rowCountKey{b.Exchange, path}] = snapshot.counts[path]
	}
	for _, path := range getSortedKeys(b.Growth) {
		growth, count := b.Growth[path], snapshot.counts[path]
		earlierCount, isKnown := state.rowCounts[rowCountKey{growth.Since, path}]
		live := count - earlierCount
		// A paginated list stops growing when its page is full.
		isCapped := max(live, -live) < max(growth.By, -growth.By) && max(count, earlierCount) >= minPageSize
		if isKnown && live != growth.By && !isCapped && !c.isIgnored(path) {
			return c.newMismatch(CauseBaseline, "a list grew by another number of rows than in the baseline", path, fmt.Sprintf("%+d", growth.By), fmt.Sprintf("%+d", live))
		}
	}
	return nil
}

func (c *Check) checkSorting(snapshot *Snapshot) *Mismatch {
	var mismatch *Mismatch
	for _, path := range getSortedKeys(c.options.Baseline.Sorted) {
		target, expected := snapshot.columns[path], c.options.Baseline.Sorted[path]
		if target == nil {
			continue
		}
		switch order, _ := getOrder(target.texts); order {
		case expected:
			return nil
		case "":
		default:
			mismatch = cmp.Or(mismatch, c.newMismatch(CauseBaseline, "the order differs from the baseline", path, expected, order))
		}
	}
	return mismatch
}

// getOrder returns ascending, descending or "unsorted", or "" if texts has no two different values.
func getOrder(texts []string) (order string, hasTies bool) {
	for i := 1; i < len(texts); i++ {
		direction := ascending
		switch comparison := compareNaturally(texts[i-1], texts[i]); {
		case comparison == 0:
			hasTies = true
			continue
		case comparison > 0:
			direction = descending
		}
		if order != "" && order != direction {
			return "unsorted", hasTies
		}
		order = direction
	}
	return order, hasTies
}

// compareNaturally compares numbers, and runs of digits in texts, by their value.
func compareNaturally(a, b string) int {
	if x, isNumber := parseNumber(a); isNumber {
		if y, isNumber := parseNumber(b); isNumber && x != y {
			return cmp.Compare(x, y)
		}
	}
	for a != "" && b != "" {
		lengthA, lengthB := 1, 1
		if valueclass.IsDigit(a[0]) && valueclass.IsDigit(b[0]) {
			lengthA, lengthB = jsonlex.FindDigitsEnd(zerocopy.ToBytes(a), 0), jsonlex.FindDigitsEnd(zerocopy.ToBytes(b), 0)
		}
		if comparison := cmp.Or(lengthA-lengthB, strings.Compare(a[:lengthA], b[:lengthB])); comparison != 0 {
			return comparison
		}
		a, b = a[lengthA:], b[lengthB:]
	}
	return len(a) - len(b)
}

const (
	// maxValueLength and maxListLength keep a baseline short. A digest represents the rest.
	maxValueLength = 120
	maxListLength  = 20
)

func formatDigest(text string) string {
	digest := sha256.Sum256(zerocopy.ToBytes(text))
	return fmt.Sprintf("digest %x", digest[:4])
}

func abbreviateValue(text string) string {
	if len(text) <= maxValueLength {
		return text
	}
	end := maxValueLength / 2
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "… (" + formatDigest(text) + ")"
}

func abbreviateList(values []string) []string {
	if len(values) <= maxListLength {
		return values
	}
	rest := values[maxListLength/4:]
	return append(slices.Clone(values[:maxListLength/4]), "… ("+strconv.Itoa(len(rest))+" more, "+formatDigest(strings.Join(rest, "\x00"))+")")
}
