package playback

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/valueclass"
)

// A valueSegment is a substring of a recorded value, with its provenance.
type valueSegment struct {
	kind segmentKind
	text string
	at   time.Time // when a time was sent
}

type segmentKind uint8

const (
	literalSegment      segmentKind = iota
	generatedSegment                // a token that the client generated for this request
	reusedSegment                   // a token that it generated for an earlier request
	undecidedSegment                // a script's token of unknown origin, which the live value decides
	clockSegment                    // the client's clock
	relativeTimeSegment             // a time that may be at a fixed offset from the clock
)

const timePattern = `\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?)?|20\d{15}|[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?|20\d{12}|20\d{6}`

var (
	anyTime      = regexp.MustCompile(`\b(?:` + timePattern + `)\b`)
	leadingTime  = regexp.MustCompile(`^(?:` + timePattern + `)\b`)
	embeddedTime = regexp.MustCompile(`20\d{6}[-_T]\d{6}|\d{10,19}`)
)

// parseTime returns the zero time if text is not a time. isDate is true for a day without a time.
func parseTime(text string) (t time.Time, isDate bool) {
	digits, _, _ := strings.Cut(text, ".")
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil && len(digits)%3 == 1 {
		for range (len(digits) - 10) / 3 {
			n /= 1000
		}
		return time.Unix(n, 0), false
	} else if err == nil && len(digits) == len("20060102150405000") {
		text = digits[:len("20060102150405")]
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "20060102150405", time.DateOnly, "20060102"} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, len(text) <= len(time.DateOnly)
		}
	}
	return time.Time{}, false
}

func isNear(a, b time.Time) bool { return a.Sub(b).Abs() < 5*time.Minute }

// containsClock reports whether a token, such as test-1767225600123, includes the time at.
func containsClock(token string, at time.Time) bool {
	for _, text := range embeddedTime.FindAllString(token, -1) {
		if len(text) == len("20060102-150405") && !valueclass.IsNumber(text) {
			text = text[:8] + text[9:]
		}
		t, _ := parseTime(text)
		_, zoneOffset := at.Local().Zone()
		if isNear(t, at) || isNear(t.Add(time.Duration(zoneOffset)*time.Second), at) { // in local time or UTC
			return true
		}
	}
	return false
}

// hasSameOffset reports whether a live time has the offset from now that the recorded one had.
func (p *valueSegment) hasSameOffset(live string) bool {
	recorded, isDate := parseTime(p.text)
	actual, _ := parseTime(live)
	if isDate {
		countDays := func(t, from time.Time) time.Duration {
			from = from.Local()
			return t.Sub(time.Date(from.Year(), from.Month(), from.Day(), 0, 0, 0, 0, time.Local)).Round(24 * time.Hour)
		}
		return countDays(actual, time.Now()) == countDays(recorded, p.at)
	}
	return (time.Until(actual) - recorded.Sub(p.at)).Abs() < time.Minute
}

// isRegenerated reports whether two tokens resemble outputs of one random generator: they have
// about the same length, differ in most positions, and are not both words or numbers.
func isRegenerated(recorded, live string) bool {
	length := min(len(recorded), len(live))
	if max(len(recorded), len(live))-length > 1 || valueclass.IsNumber(recorded+live) {
		return false
	}
	differingCount := 0
	for i := range length {
		if recorded[i] != live[i] {
			differingCount++
		}
	}
	isMixed := func(token string) bool { return valueclass.HasDigit(token) || token[1:] != strings.ToLower(token[1:]) }
	return differingCount*2 >= length && (isMixed(recorded) || isMixed(live) || valueclass.IsRandom(recorded+live))
}

// alignSegments calls visit with each variable segment and its live text, and reports whether live
// has the field's pattern.
func (f *field) alignSegments(live string, visit func(p *valueSegment, live string)) bool {
	for i := range f.segments {
		p, n := &f.segments[i], 0
		switch {
		case p.kind == literalSegment:
			if n = len(p.text); !strings.HasPrefix(live, p.text) {
				return false
			}
		case len(f.segments) == 1:
			n = len(live)
		case p.kind == clockSegment || p.kind == relativeTimeSegment:
			n = len(leadingTime.FindString(live))
		default:
			for n < len(live) && valueclass.InToken(live[n]) {
				n++
			}
		}
		if p.kind != literalSegment {
			if n == 0 {
				return false
			}
			visit(p, live[:n])
		}
		live = live[n:]
	}
	return live == ""
}

// computePatternCost returns the cost of a live value for a field of mode matchPattern.
func (f *field) computePatternCost(live string, generated map[string]string) (cost int) {
	isAligned := f.alignSegments(live, func(p *valueSegment, live string) {
		switch bound, isBound := generated[p.text]; {
		case live == p.text, live == bound, p.kind == generatedSegment, p.kind == clockSegment:
		case p.kind == relativeTimeSegment:
			if !p.hasSameOffset(live) {
				cost += mismatchCost
			}
		case p.kind == undecidedSegment && !isRegenerated(p.text, live),
			p.kind == reusedSegment && isBound && (f.inPath() || valueclass.IsRecordIDName(f.name)):
			cost += mismatchCost
		default:
			cost += minorCost
		}
	})
	if !isAligned {
		return mismatchCost
	}
	return min(cost, mismatchCost)
}

// bindTokens records the live counterpart of each client-generated token.
func (p *requestFingerprint) bindTokens(live, generated map[string]string) {
	for i := range p.fields {
		if f := &p.fields[i]; f.mode == matchPattern {
			f.alignSegments(live[f.key], func(p *valueSegment, live string) {
				_, isBound := generated[p.text]
				if p.kind == generatedSegment || p.kind == clockSegment || p.kind == undecidedSegment && (isBound || live != p.text) || p.kind == reusedSegment && !isBound {
					generated[p.text] = strings.Clone(live)
				}
			})
		}
	}
}
