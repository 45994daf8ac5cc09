package correlator

import "github.com/reprise/reprise/correlator/internal/candidates"

// ContainsValue reports whether text is value, or has it as a separate token, as a URL may.
func ContainsValue(text, value string) bool {
	return candidates.IndexToken(candidates.Unescape(text), value) >= 0
}

// A Binding is the live state of a candidate, for one user.
type Binding struct {
	Alignment Alignment
	Value     []byte
}

// A GuardMode specifies what a scenario sends for a dependency.
type GuardMode uint8

// The modes.
const (
	// SendsRecorded is for a value that is sent as recorded or guessed. No candidate may have changed.
	SendsRecorded GuardMode = iota
	// SendsFirstCandidate is for a substituted value. Its equally likely candidates must agree.
	SendsFirstCandidate
	// SendsExtracted is for a value that the scenario's own path extracts from a list. It must be
	// the value of the row that aligns with the recorded one.
	SendsExtracted
)

// A Guard decides whether the writes of a dependency may be sent.
type Guard struct {
	*Dependency
	Mode GuardMode
}

// Allows reports whether a write is known to address the right record. It calls getBinding with
// the index of a candidate. The sent value is needed only with SendsExtracted.
func (g *Guard) Allows(sent []byte, getBinding func(index int) Binding) bool {
	first := getBinding(0)
	for i, c := range g.Candidates {
		b := getBinding(i)
		isMatched := b.Alignment == Matched
		switch {
		case g.Mode == SendsExtracted && isMatched && (string(b.Value) == string(sent) || len(sent) > len(b.Value) && len(b.Value) > 0 && ContainsValue(string(sent), string(b.Value))):
			return true
		case g.Mode == SendsFirstCandidate && isMatched && string(b.Value) != string(first.Value),
			g.Mode == SendsRecorded && isMatched && string(b.Value) != c.Value.Recorded,
			// Of the values that merely were equal, only an identifier matters by its absence.
			g.Mode == SendsRecorded && !isMatched && b.Alignment != Unobserved && c.Evidence.has(directEvidence|evidenceIdentifierPosition|evidenceCreatedByWrite):
			return false
		}
	}
	return g.Mode != SendsExtracted || first.Alignment == Unobserved
}
