package playback

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/reprise/reprise/cmd/internal/browser/pagescript"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// minRowSimilarity is the least share of words that a changed row has in common with the recorded one.
const minRowSimilarity = 0.6

// A selection decides which of the elements that match an action's locators is its target.
// A recorded id is never trusted where the flow created the record, because the record of
// the recording may still exist.
type selection struct {
	target session.Element // with bindings applied
	// boundText and boundKeys are the live values that bindings put into the target's visible text and its keys.
	boundText, boundKeys []string
	entered              []string  // the text that this run has entered since it logged in
	recordedAt           time.Time // of the action
}

type candidate struct {
	pagescript.Candidate
	index int
}

func filterCandidates(candidates []candidate, keep func(candidate) bool) []candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return !keep(c) })
}

func containsAll(text string, values []string) bool {
	return !slices.ContainsFunc(values, func(value string) bool { return !containsToken(text, value) })
}

// choose returns the index of the target, and the reason if there was a choice to make.
func (s *selection) choose(matches []pagescript.Candidate) (index int, reason string, err error) {
	var candidates []candidate
	for i, match := range matches {
		candidates = append(candidates, candidate{match, i})
	}
	if s.target.MatchCount == 0 {
		candidates = s.applyWrittenLocators(candidates)
	} else {
		candidates, reason = s.applyRecordedLocators(candidates)
	}
	switch {
	case len(candidates) == 1:
		if len(matches) == 1 {
			reason = ""
		}
		return candidates[0].index, reason, nil
	case len(candidates) > 1:
		return 0, "", &actionError{CodeAmbiguous, fmt.Sprintf(
			"%d elements match %s; add row or position to this action in the scenario, or enter text that is unique for each run",
			len(candidates), formatLocators(&s.target))}
	case len(matches) > 0 && s.target.Row != "":
		return 0, "", &actionError{CodeNotFound, fmt.Sprintf("no element matches %s in the row %q", formatLocators(&s.target), s.target.Row)}
	}
	return 0, "", &actionError{CodeNotFound, "no element matches " + formatLocators(&s.target)}
}

func formatLocators(e *session.Element) string {
	var parts []string
	for _, locator := range [][2]string{{"role", e.Role}, {"name", e.Name}, {"testId", e.TestID}, {"text", e.Text}, {"css", e.CSS}} {
		if locator[1] != "" {
			parts = append(parts, fmt.Sprintf("%s: %q", locator[0], locator[1]))
		}
	}
	if e.Label != "" && e.Label != e.Name {
		parts = append(parts, fmt.Sprintf("label: %q", e.Label))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// hasExactName compares the digits too, which the page script ignores.
func (s *selection) hasExactName(c candidate) bool {
	name := cmp.Or(s.target.Name, s.target.Text)
	return !valueclass.HasDigit(name) || strings.EqualFold(c.Name, name)
}

func (s *selection) applyWrittenLocators(candidates []candidate) []candidate {
	candidates = filterCandidates(candidates, func(c candidate) bool {
		return s.hasExactName(c) && (s.target.Row == "" || containsToken(c.Row, s.target.Row))
	})
	return selectEnd(candidates, s.target.Position)
}

// selectEnd returns the first or the last candidate, or all for any other position.
func selectEnd(candidates []candidate, position string) []candidate {
	switch {
	case len(candidates) > 0 && position == "first":
		return candidates[:1]
	case len(candidates) > 0 && position == "last":
		return candidates[len(candidates)-1:]
	}
	return candidates
}

func (s *selection) applyRecordedLocators(all []candidate) (_ []candidate, reason string) {
	candidates := filterCandidates(all, func(c candidate) bool { return containsAll(c.Name+" "+c.Row, s.boundText) })
	// A key may also be a token that changes with every page, so it only narrows the choice.
	if bound := filterCandidates(candidates, func(c candidate) bool { return containsAll(c.Keys, s.boundKeys) }); len(bound) > 0 {
		candidates = bound
	}
	if len(candidates) == 1 && (len(all) > 1 || len(s.boundText) > 0) {
		return candidates, "by its bound value"
	}
	if s.target.Row != "" {
		return s.selectRow(candidates)
	}
	if len(candidates) == 1 && s.target.MatchCount == 1 {
		return candidates, ""
	}
	if len(all) == s.target.MatchCount && s.target.MatchIndex < len(all) {
		if same := all[s.target.MatchIndex]; slices.Contains(candidates, same) && s.hasExactName(same) {
			return []candidate{same}, "by its recorded index"
		}
	}
	return filterCandidates(candidates, s.hasExactName), "by its name"
}

func (s *selection) selectRow(candidates []candidate) (_ []candidate, reason string) {
	t := &s.target
	entered := slices.DeleteFunc(slices.Clone(s.entered), func(text string) bool { return !containsToken(t.Row, text) })
	rows := findSimilarRows(t.Row, filterCandidates(candidates, func(c candidate) bool { return containsAll(c.Row, entered) }), len(entered) > 0)
	isCreated := len(entered) > 0 || len(s.entered) > 0 && showsTime(t.Row, s.recordedAt)
	if len(rows) == 1 && (isCreated || t.Position == "") {
		return rows, "by its row"
	}
	if !isCreated || t.Position == "middle" {
		rows = filterCandidates(rows, func(c candidate) bool { return strings.EqualFold(c.Row, t.Row) && s.hasExactName(c) })
		if len(rows) <= 1 {
			return rows, "by its row"
		}
	}
	reason = fmt.Sprintf(" of %d equal rows", len(rows))
	switch sameKeys := filterCandidates(rows, func(c candidate) bool { return c.Keys == t.Keys }); {
	case t.Position == "first" || t.Position == "last":
		return selectEnd(rows, t.Position), "the " + t.Position + reason
	case len(sameKeys) == 1 && (len(s.entered) == 0 || t.Position == "middle"):
		return sameKeys, "by its id"
	case t.Position == "middle" && len(candidates) == t.MatchCount:
		return filterCandidates(rows, func(c candidate) bool { return c.index == t.MatchIndex }), "by its recorded index"
	case !isCreated || t.Position == "middle":
		return rows, ""
	}
	if newest := findGreatestID(rows); len(newest) == 1 {
		return newest, "the newest" + reason
	}
	// Without ids, the newest row is at the end of the list at which it was in the recording.
	if t.MatchCount > 1 && t.MatchIndex == 0 {
		return selectEnd(rows, "first"), "the first" + reason
	} else if t.MatchCount > 1 && t.MatchIndex == t.MatchCount-1 {
		return selectEnd(rows, "last"), "the last" + reason
	}
	return rows, ""
}

var yearPattern = regexp.MustCompile(`^20\d\d$`)

// splitWords returns the runs of letters and digits in text, in lower case.
func splitWords(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// listRowWords returns the distinct words of a row, without numbers, ids and month names.
func listRowWords(row string) (words []string) {
	tokens := splitWords(row)
	for i, token := range tokens {
		isMonth := i > 0 && i+1 < len(tokens) && valueclass.IsNumber(tokens[i-1]) && yearPattern.MatchString(tokens[i+1]) ||
			i+2 < len(tokens) && valueclass.IsNumber(tokens[i+1]) && len(tokens[i+1]) <= 2 && yearPattern.MatchString(tokens[i+2]) && len(token) <= 9 && i > 0
		if !isMonth && !valueclass.HasDigit(token) && !slices.Contains(words, token) {
			words = append(words, token)
		}
	}
	return words
}

// findSimilarRows returns the candidates whose words are most similar to those of the
// recorded row. Unless isIdentified, they must also contain the word that labels it.
func findSimilarRows(recordedRow string, candidates []candidate, isIdentified bool) (best []candidate) {
	recorded := listRowWords(recordedRow)
	// The label is the first word that some row lacks; of a single row, it is the first two.
	label := recorded[:min(2, len(recorded))]
	if len(candidates) > 1 {
		label = nil
		for _, word := range recorded {
			if slices.ContainsFunc(candidates, func(c candidate) bool { return !containsToken(c.Row, word) }) {
				label = []string{word}
				break
			}
		}
	}
	bestScore := -1.0
	for _, c := range candidates {
		words := listRowWords(c.Row)
		sharedCount := len(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !slices.Contains(recorded, word) }))
		score := float64(sharedCount+1) / float64(len(recorded)+len(words)-sharedCount+1)
		if !isIdentified && (score < minRowSimilarity || !containsAll(c.Row, label)) {
			continue
		}
		if score > bestScore {
			best, bestScore = nil, score
		}
		if score == bestScore {
			best = append(best, c)
		}
	}
	return best
}

var (
	minutePattern = regexp.MustCompile(`\d:(\d\d)\b`)
	numberPattern = regexp.MustCompile(`\d+`)
)

// showsTime reports whether row contains a time of day shortly before at, in any whole-hour
// time zone, or the date of at. Such a row was probably created by the recorded flow.
func showsTime(row string, at time.Time) bool {
	if match := minutePattern.FindStringSubmatch(row); match != nil {
		minute, _ := strconv.Atoi(match[1])
		return (at.Minute()-minute+60)%60 <= 2 || (at.UTC().Minute()-minute+60)%60 <= 2
	}
	numbers := parseNumbers(row)
	return slices.Contains(numbers, uint64(at.Year())) && slices.Contains(numbers, uint64(at.Day()))
}

func parseNumbers(text string) (numbers []uint64) {
	for _, digits := range numberPattern.FindAllString(text, -1) {
		number, _ := strconv.ParseUint(digits, 10, 64) // saturates on overflow
		numbers = append(numbers, number)
	}
	return numbers
}

// findGreatestID returns the rows with the greatest numbers in their keys, or else in their
// text. It returns none if the ids are not decimal, and so have no order.
func findGreatestID(rows []candidate) []candidate {
	for _, getText := range []func(candidate) string{func(c candidate) string { return c.Keys }, func(c candidate) string { return c.Row }} {
		getShape := func(c candidate) string { return numberPattern.ReplaceAllString(getText(c), "#") }
		if slices.ContainsFunc(rows, func(c candidate) bool { return getShape(c) != getShape(rows[0]) && getText(c) == c.Keys }) {
			continue
		}
		compare := func(a, b candidate) int { return slices.Compare(parseNumbers(getText(a)), parseNumbers(getText(b))) }
		greatest := slices.MaxFunc(rows, compare)
		if newest := filterCandidates(rows, func(c candidate) bool { return compare(c, greatest) == 0 }); len(newest) == 1 {
			return newest
		}
	}
	return nil
}
