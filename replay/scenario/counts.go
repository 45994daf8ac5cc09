package scenario

// ValueCounts has the number of a scenario's values of each kind.
type ValueCounts struct {
	Extracted, Generated, Constant int
	// Undecided counts the guards that stop a write if a candidate changes.
	Undecided int
}

// CountValues counts the values of a bound scenario.
func (s *Scenario) CountValues() (counts ValueCounts) {
	for step := range s.All() {
		counts.Extracted += len(step.Extract)
		counts.Generated += len(step.Let)
		counts.Constant += len(step.Constant)
		for _, guard := range step.Guards {
			if !guard.IsAdvisory {
				counts.Undecided++
			}
		}
	}
	return counts
}
