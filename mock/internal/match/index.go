package match

import (
	"maps"
	"slices"
	"strings"
)

// An Index finds the candidate matchers for a request. It is a decision tree in which each node
// reads the most selective field: a path segment, a header or a leaf of the body.
type Index struct {
	leaf []int32

	field      *field
	byValue    map[string]*Index
	singletons map[string]int32 // the values that exactly one matcher requires
	rest       *Index           // the matchers that require no specific value of the field
}

const (
	leafSize = 2
	maxDepth = 32
)

// NewIndex indexes matchers by their position in the list.
func NewIndex(matchers []*Matcher) *Index {
	members := make([]int32, len(matchers))
	for i := range members {
		members[i] = int32(i)
	}
	return buildIndex(matchers, members, 0)
}

// A fieldID is equal for fields that read the same part of a request.
type fieldID struct{ name, codec string }

func (f *field) getID() fieldID { return fieldID{f.name, f.codec} }

func buildIndex(matchers []*Matcher, members []int32, depth int) *Index {
	x := new(Index)
	if len(members) > leafSize && depth < maxDepth {
		x.field = selectBestField(matchers, members)
	}
	if x.field == nil {
		x.leaf = members
		return x
	}
	groups, rest := map[string][]int32{}, []int32(nil)
	for _, i := range members {
		keys := matchers[i].keys
		if k := slices.IndexFunc(keys, func(k key) bool { return k.field.getID() == x.field.getID() }); k >= 0 {
			groups[keys[k].value] = append(groups[keys[k].value], i)
		} else {
			rest = append(rest, i)
		}
	}
	x.byValue, x.singletons = map[string]*Index{}, map[string]int32{}
	for value, group := range groups {
		if value = strings.Clone(value); len(group) == 1 { // cloning improves locality
			x.singletons[value] = group[0]
		} else {
			x.byValue[value] = buildIndex(matchers, group, depth+1)
		}
	}
	if rest != nil {
		x.rest = buildIndex(matchers, rest, depth+1)
	}
	return x
}

// selectBestField returns the field that eliminates most matchers in the worst case, or nil.
func selectBestField(matchers []*Matcher, members []int32) (best *field) {
	type fieldStats struct {
		field               *field
		counts              map[string]int
		total, largestGroup int
		last                int32
	}
	stats := map[fieldID]*fieldStats{}
	for _, i := range members {
		for _, k := range matchers[i].keys {
			t := stats[k.field.getID()]
			if t == nil {
				t = &fieldStats{field: k.field, counts: map[string]int{}, last: -1}
				stats[k.field.getID()] = t
			}
			if t.last != i {
				t.counts[k.value]++
				t.last, t.total, t.largestGroup = i, t.total+1, max(t.largestGroup, t.counts[k.value])
			}
		}
	}
	bestGain := 0
	for t := range maps.Values(stats) {
		gain := 2 * (t.total - t.largestGroup)
		if gain > 0 && t.field.codec != "" {
			gain = (gain + 1) / 2 // the body costs more to read than the headers
		}
		if gain > bestGain || gain == bestGain && gain > 0 && t.field.name < best.name {
			best, bestGain = t.field, gain
		}
	}
	return best
}

// FindCandidates returns the sorted indexes of all matchers that can match. The slice is valid
// until the next lookup with in.
func (x *Index) FindCandidates(in *Input) []int32 {
	in.found = in.found[:0]
	x.collect(in)
	if len(in.found) > 1 {
		slices.Sort(in.found)
		in.found = slices.Compact(in.found)
	}
	return in.found
}

func (x *Index) collect(in *Input) {
	for ; x != nil && x.field != nil; x = x.rest {
		base := len(in.values)
		in.values = x.field.values(in.values, in)
		values := in.values[base:]
		if len(values) > 1 { // a repeated value is looked up once
			slices.Sort(values)
			values = slices.Compact(values)
		}
		for _, value := range values {
			if i, ok := x.singletons[value]; ok {
				in.found = append(in.found, i)
			} else {
				x.byValue[value].collect(in)
			}
		}
		in.values = in.values[:base]
	}
	if x != nil {
		in.found = append(in.found, x.leaf...)
	}
}
