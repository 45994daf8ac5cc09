package scenario

import (
	"crypto/sha256"
	"encoding/base64"
	"iter"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/yamlconf"
)

// A generated file mixes the correlator's entries with manual edits. Lock.Generated has
// two short hashes for each generated entry, one of its location and one of its value.
// With them, Update distinguishes an unchanged entry from one that was edited, added or deleted.

// A stepEntry is a key of a step, or one member of it if its value is a mapping.
type stepEntry struct {
	key  string // in lower case
	node *yamlconf.Node
	// parent is the step, or the mapping at key.
	parent *yamlconf.Node
}

// correlationKeys are the step keys whose members the correlator generates.
var correlationKeys = []string{"let", "set", "merge", "extract"}

// listEntries yields the entries of a step, except the keys that select its exchange.
func listEntries(step *yamlconf.Node) iter.Seq[stepEntry] {
	return func(yield func(stepEntry) bool) {
		for _, child := range slices.Clone(step.Children) {
			key := strings.ToLower(child.Key)
			parent, nodes := step, []*yamlconf.Node{child}
			if slices.Contains(correlationKeys, key) {
				parent, nodes = child, slices.Clone(child.Children)
			}
			for _, n := range nodes {
				if !slices.Contains(selectorKeys, key) && !yield(stepEntry{key, n, parent}) {
					return
				}
			}
		}
	}
}

// listGeneratedEntries yields the entries that binding added to a step.
func listGeneratedEntries(st *Step) iter.Seq[stepEntry] {
	return func(yield func(stepEntry) bool) {
		for e := range listEntries(encodeNode(st)) {
			_, isInFile := st.keys[e.key]
			isGenerated := e.key == "if" && !isInFile || slices.Contains(correlationKeys, e.key) && e.node.KeyPos == Pos{}
			if isGenerated && !yield(e) {
				return
			}
		}
	}
}

const entryHashLength = 4 // base64 characters

func hashText(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])[:entryHashLength]
}

func (e stepEntry) hashLocation(id StepID) string {
	return hashText(id.String() + "\x00" + e.key + "\x00" + e.node.Key)
}

func hashPair(id StepID, key string, p Pair) string {
	return stepEntry{key: key, node: &yamlconf.Node{Kind: yamlconf.Scalar, Key: p.Key, Text: p.Value}}.hash(id)
}

// hash returns the location's hash followed by the value's.
func (e stepEntry) hash(id StepID) string {
	return e.hashLocation(id) + hashText(string(e.node.AppendJSON(nil)))
}

// formatHashes returns the value of Lock.Generated.
func formatHashes(hashes []string) string {
	slices.Sort(hashes)
	var lines strings.Builder
	for line := range slices.Chunk(slices.Compact(hashes), 10) {
		lines.WriteString(strings.Join(line, " ") + "\n")
	}
	return lines.String()
}

// parseGenerated returns the set of entry hashes. l may be nil.
func (l *Lock) parseGenerated() map[string]bool {
	hashes := map[string]bool{}
	if l != nil {
		for hash := range strings.FieldsSeq(l.Generated) {
			hashes[hash] = len(hash) == 2*entryHashLength
		}
	}
	return hashes
}

// buildCompleteLock returns the lock of the file that Marshal writes.
func (s *Scenario) buildCompleteLock() *Lock {
	var hashes []string
	for st := range s.All() {
		for e := range listGeneratedEntries(st) {
			hashes = append(hashes, e.hash(st.getID()))
		}
	}
	for _, a := range s.Actions {
		if a.Pos == (Pos{}) {
			hashes = append(hashes, hashAction(encodeNode(a)))
		}
	}
	// Update cannot repeat a calibration, so what only that proved counts as a manual edit.
	if s.analysis != nil {
		if automatic, err := FromSession(s.Session, s.binder); err == nil {
			isAutomatic := automatic.buildCompleteLock().parseGenerated()
			hashes = slices.DeleteFunc(hashes, func(hash string) bool { return !isAutomatic[hash] })
		}
	}
	lock := s.buildLock()
	lock.Generated = formatHashes(hashes)
	return lock
}

// encodeLock returns the node of the lock key, with its comment.
func encodeLock(lock *Lock) *yamlconf.Node {
	n := encodeNode(lock)
	n.Flow, n.CommentsAbove = false, []string{"", "# Identifies the recording. Do not edit; 'reprise update' rewrites it."}
	return n
}
