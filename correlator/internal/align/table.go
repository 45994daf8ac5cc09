// Package align relates a live response to the recorded one: it finds the live counterpart of a
// recorded row, and applies a recorded change to a live document.
package align

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang"
)

// A Reader reads the rows of one list. It is safe for concurrent use.
type Reader struct {
	rows *lang.Path
	keys []*lang.RelativePath
	from *lang.RelativePath
	// pruner is nil if every search needs the complete list.
	pruner *lang.RowPruner
}

// NewReader compiles the path of a list's rows, and the relative paths of a row's keys and value.
func NewReader(rows string, keys []string, from string) (r *Reader, err error) {
	r = &Reader{keys: make([]*lang.RelativePath, len(keys))}
	if r.rows, err = lang.ParsePath(rows); err != nil {
		return nil, err
	}
	if err = r.rows.CheckElements(); err != nil {
		return nil, err
	}
	for i, key := range keys {
		if r.keys[i], err = lang.ParseRelativePath(key); err != nil {
			return nil, err
		}
	}
	if r.from, err = lang.ParseRelativePath(from); err != nil {
		return nil, err
	}
	r.pruner = lang.NewRowPruner(r.rows, append(slices.Clone(r.keys), r.from))
	return r, nil
}

// ReadMatching returns a part of the list in s that has every row with all of keys, if there are
// keys, and a row with value, if the list has one. It returns nil if only Read can decide.
func (r *Reader) ReadMatching(s *lang.Subject, keys []string, value string) *Table {
	// White space in a key is insignificant, so one word is searched for.
	var needles []string
	word := ""
	for i, key := range keys {
		for field := range strings.FieldsSeq(key) {
			if len(field) <= len(word) {
				continue
			}
			if fieldNeedles := r.keys[i].ListNeedles(field); fieldNeedles != nil {
				word, needles = field, fieldNeedles
			}
		}
	}
	if r.pruner == nil || word == "" && (len(keys) > 0 || value == "") {
		return nil
	}
	if value == "" {
		return r.Read(r.pruner.Prune(s, needles))
	}
	if valueNeedles := r.from.ListNeedles(value); valueNeedles != nil {
		return r.Read(r.pruner.Prune(s, append(needles, valueNeedles...)))
	}
	if t := r.Read(r.pruner.Prune(s, append(needles, value))); t.IndexOf(value) >= 0 {
		return t
	}
	return nil
}

// A Table is the rows of one list that have a value.
type Table struct {
	rows       []row
	byFirstKey map[string][]int
	indexes    map[string]int      // of the first row with each value
	found      map[string][]string // the results of Find that took many rows, by their keys
}

type row struct {
	keys   [][]string
	values []string
}

// Read returns the list in s.
func (r *Reader) Read(s *lang.Subject) *Table {
	t := &Table{byFirstKey: map[string][]int{}, indexes: map[string]int{}}
	for ancestors := range r.rows.Elements(s) {
		current := row{values: r.from.AppendValues(nil, s, ancestors), keys: make([][]string, len(r.keys))}
		if len(current.values) == 0 {
			continue
		}
		if _, isListed := t.indexes[current.values[0]]; !isListed {
			t.indexes[current.values[0]] = len(t.rows)
		}
		for i, key := range r.keys {
			current.keys[i] = key.AppendValues(nil, s, ancestors)
			for j, text := range current.keys[i] {
				current.keys[i][j] = NormalizeText(text)
			}
		}
		firstKeys := []string{""}
		if len(r.keys) > 0 {
			firstKeys = current.keys[0]
		}
		for _, key := range firstKeys {
			t.byFirstKey[key] = append(t.byFirstKey[key], len(t.rows))
		}
		t.rows = append(t.rows, current)
	}
	return t
}

// NormalizeText collapses white space, which is insignificant in a key.
func NormalizeText(text string) string { return strings.Join(strings.Fields(text), " ") }

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.rows) }

// ValueAt returns the value of the row at a zero-based index.
func (t *Table) ValueAt(index int) string { return t.rows[index].values[0] }

// IndexOf returns the index of the first row with the value, or -1.
func (t *Table) IndexOf(value string) int {
	if index, ok := t.indexes[value]; ok {
		return index
	}
	return -1
}

// Find returns the distinct values of the rows that have all the keys, in document order. The caller
// must not modify them.
func (t *Table) Find(keys []string) []string {
	const minCachedRowCount = 32
	firstKey := ""
	if len(keys) > 0 {
		firstKey = NormalizeText(keys[0])
	}
	indexes := t.byFirstKey[firstKey]
	if len(indexes) < minCachedRowCount {
		return t.filterRows(indexes, keys)
	}
	// A label that all rows share is looked up once for each row, which would take quadratic time.
	id := fmt.Sprintf("%q", keys)
	values, isCached := t.found[id]
	if !isCached {
		if t.found == nil {
			t.found = map[string][]string{}
		}
		values = slices.Clip(t.filterRows(indexes, keys))
		t.found[id] = values
	}
	return values
}

func (t *Table) filterRows(indexes []int, keys []string) (values []string) {
	isListed := map[string]bool{}
rows:
	for _, index := range indexes {
		for i, key := range keys {
			if !slices.Contains(t.rows[index].keys[i], NormalizeText(key)) {
				continue rows
			}
		}
		for _, value := range t.rows[index].values {
			if !isListed[value] {
				values, isListed[value] = append(values, value), true
			}
		}
	}
	return values
}
