package scenario

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// Data is a table of test data. The name of a CSV file is shorthand for it.
type Data struct {
	Pos Pos
	// CSV is the path of a file with a header row, relative to the scenario.
	CSV string `yaml:"csv"`
	// Encoding is the charset of the file, such as windows-1252 or gbk, if it is not Unicode.
	Encoding string `yaml:"encoding"`
	// Env maps column names to the environment variables that contain their values.
	Env map[string]string `yaml:"env"`
	// Per is user (each virtual user keeps one row), iteration (each iteration takes the next row,
	// cyclically) or unique (no row is used twice).
	Per string `yaml:"per"`

	columns []string
	rows    [][]string
}

// The values of Data.Per.
const (
	PerUser      = "user"
	PerIteration = "iteration"
	Unique       = "unique"
)

func (d *Data) check(name string) error {
	switch d.Per = strings.ToLower(d.Per); {
	case d.CSV == "" && len(d.Env) == 0:
		return d.Pos.Errorf("data %s needs csv or env", name)
	case !slices.Contains([]string{"", PerUser, PerIteration, Unique}, d.Per):
		return d.Pos.Errorf("data %s: invalid per %q: expected user, iteration or unique", name, d.Per)
	}
	return checkName(d.Pos, name)
}

// Columns returns the names of the columns of a bound table.
func (d *Data) Columns() []string { return d.columns }

// Row returns the values of a row of a bound table, in the order of Columns.
func (d *Data) Row(index int) []string { return d.rows[index] }

// Len returns the number of rows of a bound table.
func (d *Data) Len() int { return len(d.rows) }

func (s *Scenario) readData() error {
	if len(s.Data) == 0 {
		return nil
	}
	used := map[string][]string{}
	for src := range s.listSources() {
		if src.kind == expression {
			src.text = "{{" + src.text + "}}"
		}
		for _, name := range namesIn(src.text) {
			if i := strings.IndexAny(name, ".["); i > 0 && s.Data[name[:i]] != nil {
				used[name[:i]] = append(used[name[:i]], strings.Trim(name[i:], `.[]"' `))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Data)) {
		if err := s.Data[name].read(s, used[name]); err != nil {
			return s.Data[name].Pos.Errorf("data %s: %w", name, err)
		}
	}
	return nil
}

func (d *Data) read(s *Scenario, used []string) (err error) {
	d.columns, d.rows = nil, [][]string{nil}
	if d.CSV != "" {
		used = slices.DeleteFunc(used, func(column string) bool { return d.Env[column] != "" })
		if d.columns, d.rows, err = readCSV(s.ResolvePath(d.CSV), d.Encoding, used); err != nil {
			return err
		}
	}
	for _, column := range slices.Sorted(maps.Keys(d.Env)) {
		value, ok := os.LookupEnv(d.Env[column])
		if !ok {
			return fmt.Errorf("the environment variable %s is not set", d.Env[column])
		}
		d.columns = append(d.columns, column)
		for i := range d.rows {
			d.rows[i] = append(d.rows[i], value)
		}
	}
	return nil
}
