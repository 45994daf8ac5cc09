package validation

import (
	"regexp"
	"strings"

	"github.com/reprise/reprise/internal/zerocopy"
)

// A pageAmount is an amount of money outside lists on a page that shows the result of a write.
// A page does not distinguish a total from a balance that drifts, so only a wrong unit is a mismatch.
type pageAmount struct {
	path, text string
	digits     string // the amount as it is written
}

// amountExpression matches a number with two decimals, in any convention for separators.
var amountExpression = regexp.MustCompile(`\b\d+(?:[., '’]\d{3})*[.,]\d\d\b`)

// findAmount returns the first amount in text and its value in hundredths, or "".
func findAmount(text string) (digits string, hundredths float64) {
	digits = amountExpression.FindString(maskVolatile(text))
	hundredths, _ = parseNumber(strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, digits))
	return digits, hundredths
}

func (c *Check) compilePageAmounts(outline pageOutline) {
	const maxAmountCount = 8
	for e, text := range outline.all() {
		if text == "" || len(text) > maxPhraseLength || len(c.page.amounts) == maxAmountCount || e.row != nil && e.row.rowCount > 1 || !strings.ContainsAny(text, ".,") {
			continue
		}
		if digits, value := findAmount(text); value > 0 && !c.isIgnored(e.formatPath(c.bodyPath)) {
			c.page.amounts = append(c.page.amounts, pageAmount{e.formatPath(c.bodyPath), text, digits})
		}
	}
}

// isAccepted reports whether source has the amount, or other input or other users may have changed it.
func (a pageAmount) isAccepted(source []byte, state *State) bool {
	return state.hasChanged(changedSelection) || state != nil && state.IsConcurrent || indexWord(source, zerocopy.ToBytes(a.digits), 0) >= 0
}

func (c *Check) checkPageAmount(expected pageAmount, source []byte, outline pageOutline, state *State) (mismatch *Mismatch) {
	if expected.isAccepted(source, state) {
		return nil
	}
	_, recorded := findAmount(expected.text)
	for e, text := range outline.all() {
		if mismatch != nil || text == "" || e.formatPath(c.bodyPath) != expected.path {
			continue
		}
		// A running total reaches ten times its first value too, so that factor is accepted.
		if _, live := findAmount(text); live > 0 && isPowerOfTen(live/recorded) && live != recorded && live != 10*recorded {
			mismatch = c.newMismatch(CauseValue, "an amount has another magnitude", expected.path, quoteText(expected.text), quoteText(text)).withReason(writeReason)
		}
	}
	return mismatch
}
