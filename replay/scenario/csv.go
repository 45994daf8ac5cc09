package scenario

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/suggest"
	"github.com/reprise/reprise/internal/yamlconf"
)

const (
	maxCSV = 256 << 20
	// headerWindow is the number of rows that are searched for the header.
	headerWindow = 50
)

// A rowReader reads CSV rows with one separator.
type rowReader struct {
	*csv.Reader
	lines []string
}

func newRowReader(text string, lines []string, separator rune) *rowReader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return &rowReader{r, lines}
}

// readRow returns the next non-empty row, with the spaces around unquoted values removed.
func (s *rowReader) readRow() (row []string, line int, err error) {
	for !slices.ContainsFunc(row, func(cell string) bool { return cell != "" }) {
		if row, err = s.Read(); err != nil {
			return nil, 0, err
		}
		for i, cell := range row {
			line, column := s.FieldPos(i)
			if !strings.HasPrefix(s.lines[line-1][min(column-1, len(s.lines[line-1])):], `"`) {
				row[i] = strings.TrimSpace(cell)
			} else if strings.Contains(cell, "\n") && !s.isQuoteClosed(line, cell) {
				return nil, line, errors.New("unterminated quote")
			}
		}
	}
	line, _ = s.FieldPos(0)
	return row, line, nil
}

// isQuoteClosed reports whether a multi-line quoted cell ends at a quote. With LazyQuotes,
// an unterminated quote would otherwise consume rows up to the next quote or the end of the file.
func (s *rowReader) isQuoteClosed(line int, cell string) bool {
	last := line - 1 + strings.Count(cell, "\n")
	tail := strings.ReplaceAll(cell[strings.LastIndexByte(cell, '\n')+1:], `"`, `""`)
	return last < len(s.lines) && strings.HasPrefix(s.lines[last], tail+`"`)
}

// findHeader returns the header row and a reader positioned after it. The header is the
// row that contains the most columns in used, which determines the separator and skips
// title rows.
func findHeader(text string, used []string) (found *rowReader, header []string) {
	lines := strings.Split(text, "\n")
	var best [2]int // number of used columns, then number of cells
	var separator rune
	var at int
	for _, candidate := range ",;\t|" {
		s := newRowReader(text, lines, candidate)
		for i := range headerWindow {
			row, _, err := s.readRow()
			if err != nil {
				break
			}
			names := map[string]bool{}
			for _, cell := range row {
				names[lang.FoldColumn(cell)] = true
			}
			delete(names, "")
			score := [2]int{0, len(names)}
			for _, column := range used {
				score[0] += countTrue(names[lang.FoldColumn(column)])
			}
			if slices.Compare(score[:], best[:]) > 0 {
				best, separator, at = score, candidate, i
			}
		}
	}
	if separator == 0 {
		return nil, nil
	}
	found = newRowReader(text, lines, separator)
	for range at + 1 {
		header, _, _ = found.readRow() // these rows were read without error above
	}
	return found, header
}

var totalLabel = regexp.MustCompile(`(?i)^(grand |sub-?)?(totals?|sum):?$`)

// isAnnotationRow reports whether a row is not a record: it is empty in all used columns,
// is a spreadsheet's total, or is a Markdown fence.
func isAnnotationRow(row []string, usedIndexes []int) bool {
	blank := len(usedIndexes) > 0 && !slices.ContainsFunc(usedIndexes, func(i int) bool { return i >= len(row) || row[i] != "" })
	return blank || totalLabel.MatchString(row[0]) && slices.Contains(row, "") || len(row) == 1 && row[0] == "```"
}

var (
	// numericCell matches a number, an amount, a date or a time.
	numericCell = regexp.MustCompile(`^[-+(\p{Sc}\s]*\d[-\d.,:/'%)TZ\p{Sc}\s\x{a0}]*$`)
	// unitCell matches text in brackets, a currency symbol, a percent sign and a degree unit.
	unitCell = regexp.MustCompile(`^(?:\(\D.*\)|\[[^\d"{\[\]].*\]|[\p{Sc}%‰]|°\pL?)$`)
)

// removeUnitsRow removes the first row, which is at line, if it contains the units of the
// columns. Such a row has text only in columns whose other values are numeric, or only
// text that resembles a unit. If it could also be a record, that is an error.
func removeUnitsRow(rows [][]string, file string, line int) ([][]string, error) {
	if len(rows) == 0 {
		return nil, fmt.Errorf("%s has no rows below its header", file)
	}
	hasUnit, isCertain := false, false
	for i, cell := range rows[0] {
		isNumeric := slices.ContainsFunc(rows[1:], func(row []string) bool { return row[i] != "" }) &&
			!slices.ContainsFunc(rows[1:], func(row []string) bool { return row[i] != "" && !numericCell.MatchString(row[i]) })
		switch {
		case cell == "" || cell == "-":
			isCertain = true
		case numericCell.MatchString(cell) || !isNumeric && !unitCell.MatchString(cell):
			return rows, nil
		default:
			hasUnit, isCertain = hasUnit || isNumeric, isCertain || unitCell.MatchString(cell)
		}
	}
	switch {
	case hasUnit && isCertain:
		return rows[1:], nil
	case hasUnit && len(rows) > 2:
		return nil, fmt.Errorf("%s:%d: the row %q has text where all other rows have numbers; delete it if it contains units, or move it down if it is a record", file, line, strings.Join(rows[0], ","))
	}
	return rows, nil
}

// readCSV returns the column names and the rows of a file. used lists the columns that
// the scenario reads.
func readCSV(file, charsetName string, used []string) (columns []string, rows [][]string, err error) {
	src, err := yamlconf.ReadFile(file, maxCSV)
	if err != nil {
		return nil, nil, err
	}
	var charset encoding.Encoding
	if charsetName != "" {
		if charset, err = htmlindex.Get(charsetName); err != nil {
			return nil, nil, fmt.Errorf("unknown encoding %q; expected a name such as windows-1252, gbk or shift_jis", charsetName)
		}
	}
	text, err := yamlconf.DecodeText(file, src, charset)
	if errors.Is(err, yamlconf.ErrNotUTF8) {
		return nil, nil, fmt.Errorf("%w, or name its encoding, as in encoding: windows-1252", err)
	} else if err != nil {
		return nil, nil, err
	}
	s, header := findHeader(text, used)
	if s == nil {
		return nil, nil, fmt.Errorf("%s is empty; it needs a row of column names and rows of values", file)
	}
	columnIndexes := map[string]int{}
	var kept []int
	for i, name := range header {
		key := lang.FoldColumn(name)
		if _, duplicate := columnIndexes[key]; duplicate && slices.ContainsFunc(used, func(u string) bool { return lang.FoldColumn(u) == key }) {
			return nil, nil, fmt.Errorf("%s has two columns named %s; rename one", file, name)
		} else if key != "" && !duplicate {
			columnIndexes[key], kept, columns = i, append(kept, i), append(columns, name)
		}
	}
	needed := 0
	var usedIndexes []int
	for _, column := range used {
		i, ok := columnIndexes[lang.FoldColumn(column)]
		if needed = max(needed, i+1); ok {
			usedIndexes = append(usedIndexes, i)
			continue
		}
		if near := suggest.Nearest(lang.FoldColumn(column), maps.Keys(columnIndexes)); near != "" {
			return nil, nil, fmt.Errorf("%s has no column %s; did you mean %s?", file, column, header[columnIndexes[near]])
		}
		return nil, nil, fmt.Errorf("%s has no column %s; add it to the header row", file, column)
	}
	firstLine := 0
	for {
		row, line, err := s.readRow()
		switch {
		case errors.Is(err, io.EOF):
			rows, err = removeUnitsRow(rows, file, firstLine)
			return columns, rows, err
		case err != nil:
			return nil, nil, fmt.Errorf("%s:%d: %w", file, line, err)
		case slices.Equal(row, header), isAnnotationRow(row, usedIndexes): // concatenated files repeat the header
			continue
		case len(row) > len(header) && strings.Join(row[len(header):], "") != "":
			return nil, nil, fmt.Errorf("%s:%d: %d values for %d columns; put quotes around a value that contains %q", file, line, len(row), len(header), s.Comma)
		case len(row) < needed:
			return nil, nil, fmt.Errorf("%s:%d: the row ends before the column %s; complete it or delete it", file, line, header[needed-1])
		}
		firstLine = cmp.Or(firstLine, line)
		values := make([]string, len(kept))
		for i, index := range kept {
			if index < len(row) {
				values[i] = row[index]
			}
		}
		rows = append(rows, values)
	}
}
