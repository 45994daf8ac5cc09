package importexport

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/redact"
)

// maxListedValueLength is the number of characters of a typed value that a listing shows.
const maxListedValueLength = 60

// WriteListing lists what the redaction replaced and excluded, and which typed values remain.
func WriteListing(output io.Writer, result *redact.Result) error {
	table := tabwriter.NewWriter(output, 0, 0, 2, ' ', 0)
	writeRow := func(exchange int, cells ...string) {
		label := "-"
		if exchange != 0 {
			label = "exchange " + strconv.Itoa(exchange)
		}
		for _, cell := range cells {
			label += "\t" + printable.Line(cell)
		}
		fmt.Fprintln(table, "  "+strings.TrimRight(label, "\t"))
	}
	fmt.Fprintf(table, "Secrets replaced by placeholders: %d\n", len(result.Replacements))
	for _, group := range GroupReplacements(result.Replacements) {
		field := group.Field
		if group.Count > 1 {
			field += fmt.Sprintf(" (%d values)", group.Count)
		}
		writeRow(group.Exchange, field, string(group.Reason), group.Variable)
	}
	if len(result.TypedValues) > 0 {
		fmt.Fprintf(table, "Typed values that remain: %d. To replace one, add --hide VALUE.\n", len(result.TypedValues))
	}
	const maxValuesPerField = 10
	countByField := map[string]int{}
	for _, typed := range result.TypedValues {
		countByField[typed.Field]++
		if value := []rune(typed.Value); countByField[typed.Field] == maxValuesPerField+1 {
			writeRow(typed.Exchange, typed.Field, "(further values are not listed)")
		} else if countByField[typed.Field] <= maxValuesPerField {
			if len(value) > maxListedValueLength {
				value = append(value[:maxListedValueLength], '…')
			}
			writeRow(typed.Exchange, typed.Field, string(value))
		}
	}
	if len(result.Exclusions) > 0 {
		fmt.Fprintf(table, "Content that cannot be searched and is excluded: %d. --secrets keeps it.\n", len(result.Exclusions))
	}
	for _, exclusion := range result.Exclusions {
		writeRow(exclusion.Exchange, "from the "+string(exclusion.From), exclusion.Cause)
	}
	if result.ExcludedScreenshots > 0 {
		fmt.Fprintf(table, "Screenshots that are excluded: %d. --screenshots keeps them.\n", result.ExcludedScreenshots)
	}
	if len(result.Variables) > 0 {
		fmt.Fprintf(table, "To replay the export, set %s.\n", strings.Join(result.Variables, ", "))
	}
	return table.Flush()
}

// A ReplacementGroup is the first of Count replacements that differ only in their exchange.
type ReplacementGroup struct {
	redact.Replacement
	Count int `json:"count"`
}

// GroupReplacements merges the values of one field, such as a cookie that changes with each response.
func GroupReplacements(replacements []redact.Replacement) (groups []ReplacementGroup) {
	indexes := map[redact.Replacement]int{}
	for _, replacement := range replacements {
		key := replacement
		key.Exchange = 0
		if _, ok := indexes[key]; !ok {
			indexes[key], groups = len(groups), append(groups, ReplacementGroup{Replacement: replacement})
		}
		groups[indexes[key]].Count++
	}
	return groups
}
