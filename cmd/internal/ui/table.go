package ui

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/replay/scenario"
)

// maxTableRows is the number of rows that the page shows of a table.
const maxTableRows = 1000

// A dataTable is a CSV table of a scenario.
type dataTable struct {
	Name     string     `json:"name"`
	File     string     `json:"file"`
	Columns  []string   `json:"columns"`
	Rows     [][]string `json:"rows"`
	RowCount int        `json:"rowCount"`
	// IsEditable is true if the workbench created the file and Rows is complete. Saving another file
	// would lose its layout.
	IsEditable bool `json:"isEditable"`
}

func getTableFileName(session, table string) string { return session + "." + table + ".csv" }

func listTables(session string, bound *scenario.Scenario) (tables []dataTable) {
	for _, name := range slices.Sorted(maps.Keys(bound.Data)) {
		data := bound.Data[name]
		if data.CSV == "" {
			continue
		}
		columnCount := len(data.Columns()) - len(data.Env) // values from the environment are not shown
		table := dataTable{Name: name, File: data.CSV, Columns: data.Columns()[:columnCount], RowCount: data.Len()}
		table.IsEditable = data.CSV == getTableFileName(session, name) && data.Encoding == "" && data.Len() <= maxTableRows
		for index := range min(data.Len(), maxTableRows) {
			table.Rows = append(table.Rows, data.Row(index)[:columnCount])
		}
		tables = append(tables, table)
	}
	return tables
}

var identifier = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

func formatColumnExpression(table, column string) string {
	if identifier.MatchString(column) {
		return table + "." + column
	}
	return table + "[" + strconv.Quote(column) + "]"
}

type tableCall struct {
	stepRef
	Table   string     `json:"table"`
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
	// A new table sets Path of the step from its first column.
	Path string `json:"path"`
	Per  string `json:"per"`
}

// formatCSV quotes every cell, so that no character of a value is read as a separator.
func (in tableCall) formatCSV() (content []byte) {
	for _, row := range slices.Concat([][]string{in.Columns}, in.Rows) {
		for index, cell := range row {
			if index > 0 {
				content = append(content, ',')
			}
			content = append(content, `"`+strings.ReplaceAll(cell, `"`, `""`)+`"`...)
		}
		content = append(content, '\n')
	}
	return content
}

// writeTable writes the table's file, applies change to the scenario, and verifies that the scenario
// reads the same rows back.
func (s *Server) writeTable(in tableCall, change func(editor *scenario.Editor, file *scenarioFile, exists bool) error) (noContent, error) {
	in.Rows = slices.DeleteFunc(in.Rows, func(row []string) bool { return strings.Join(row, "") == "" })
	switch {
	case !identifier.MatchString(in.Table):
		return noContent{}, fmt.Errorf("invalid table name %q: expected letters, digits and underscores", in.Table)
	case len(in.Columns) == 0 || slices.ContainsFunc(in.Columns, func(name string) bool { return strings.TrimSpace(name) == "" }):
		return noContent{}, errors.New("a column has no name; enter one")
	case len(in.Rows) == 0:
		return noContent{}, errors.New("the table has no values; enter at least one")
	}
	path, err := s.directory.resolvePath(getTableFileName(in.Session, in.Table), "")
	if err != nil {
		return noContent{}, err
	}
	return s.runTransaction(in.Session, func(tx *transaction, file *scenarioFile) error {
		_, statErr := os.Lstat(path)
		err := file.applyChange(tx, func(editor *scenario.Editor, file *scenarioFile) error {
			if err := change(editor, file, statErr == nil); err != nil {
				return err
			}
			return tx.writeFile(path, atomicfile.CSV, in.formatCSV())
		})
		if err != nil {
			return err
		}
		source, _ := os.ReadFile(file.path) // bindSource rejects an empty source
		bound, err := file.bindSource(source)
		if err != nil {
			return err
		}
		for index, row := range in.Rows {
			if data := bound.Data[in.Table]; index >= data.Len() || !slices.Equal(data.Row(index)[:min(len(row), len(data.Row(index)))], row) {
				return fmt.Errorf("row %d, %q, would be read as a heading or a note and not as data; change or move it", index+1, strings.Join(row, ", "))
			}
		}
		return nil
	})
}

// addTable creates a table next to the session, and sets a path from its first column.
func (s *Server) addTable(_ context.Context, in tableCall) (noContent, error) {
	return s.writeTable(in, func(editor *scenario.Editor, file *scenarioFile, exists bool) error {
		if definition, err := scenario.Parse(file.path, file.source); exists || err == nil && definition.Data[in.Table] != nil {
			return fmt.Errorf("the table %s exists; choose another name, or edit it under Values", in.Table)
		}
		editor.Set(in.getStepID(), in.Path, "{{ "+formatColumnExpression(in.Table, in.Columns[0])+" }}")
		return editor.AddData(in.Table, &scenario.Data{CSV: getTableFileName(in.Session, in.Table), Per: in.Per})
	})
}

func (s *Server) saveTable(_ context.Context, in tableCall) (noContent, error) {
	return s.writeTable(in, func(_ *scenario.Editor, file *scenarioFile, _ bool) error {
		definition, err := scenario.Parse(file.path, file.source)
		if err == nil && (definition.Data[in.Table] == nil || definition.Data[in.Table].CSV != getTableFileName(in.Session, in.Table)) {
			err = fmt.Errorf("the scenario has no table %s that the workbench created", in.Table)
		}
		return err
	})
}
