package correlator

import (
	"cmp"
	"slices"

	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/valueclass"
)

const (
	// maxCandidates bounds the candidates of one use that a replay extracts.
	maxCandidates = 3
	// minCommonFieldCount is the number of fields from which a value is common in a recording.
	minCommonFieldCount = 5
	// minUniqueTextLength is the length from which equal texts are not a coincidence.
	minUniqueTextLength = 32
)

// decide gives each use that has candidates its decision and, where one is sent, its value.
func (a *analyzer) decide(r *request) {
	byText, identifiers := map[string][]*use{}, map[string]*use{}
	for _, u := range r.uses {
		if len(u.candidates) > 0 && !a.second.decide(a, r, u) {
			u.candidates = a.keepExtractable(u)
		}
		if len(u.candidates) == 0 || u.candidates[0].evidence.has(evidenceHighEntropy) {
			continue
		}
		byText[u.Text] = append(byText[u.Text], u)
	}
	for _, kinds := range []Evidence{evidenceSameName | evidenceSameResource | evidenceSameURL, evidenceSameGenericName} {
		for _, u := range r.uses {
			if len(u.candidates) > 0 && u.candidates[0].evidence.has(kinds) && u.candidates[0].evidence.has(evidenceIdentifierPosition) && !a.isCounter(u) {
				identifiers[u.Text] = cmp.Or(identifiers[u.Text], u)
			}
		}
	}
	for _, u := range r.uses {
		if len(u.candidates) == 0 {
			continue
		}
		if len(byText) == 1 && len(byText[u.Text]) == 1 {
			u.candidates[0].evidence |= evidenceOnlyCandidate
		}
		if u.decision == 0 {
			u.decision = a.decideUse(u, byText[u.Text], identifiers)
		}
	}
	for _, u := range r.uses {
		switch u.decision {
		case 0:
			u.candidates = nil
		case Substitute, Guess:
			a.bindUse(u)
		}
	}
}

// decideUse returns the decision for u, or 0 if the evidence is against every candidate. The
// peers are the request's uses with the same text, and identifiers has, by text, the first use
// that clearly identifies a record.
func (a *analyzer) decideUse(u *use, peers []*use, identifiers map[string]*use) Decision {
	best := &u.candidates[0]
	e := best.evidence
	isCommon, identifier := !e.has(evidenceRare|evidenceHighEntropy), identifiers[u.Text]
	if identifier == u || identifier != nil && isOtherField(*best, identifier.candidates[0]) {
		identifier = nil
	}
	switch {
	case e.has(evidenceHighEntropy | evidenceServedByForm), u.IsKey && best.Attr == "name", !valueclass.Varies(u.Text) && a.isCreatedKey(best.Source):
		return Substitute
	case a.isCounter(u):
		if len(peers) > 1 || !e.has(evidenceSameResource) || best.IsEcho {
			a.unsourced[u.getUnsourcedKey()] = u.Event().Order
			return 0
		}
	case e.has(evidenceSameName) && isCommon && valueclass.HasDigit(u.Text) && !valueclass.IsVersionName(u.field.Name) && !e.has(evidenceIdentifierName):
		// It may be a quantity that the tester chose.
		if e.has(evidenceIdentifierPosition) && (len(identifiers) <= 1 && (identifier == nil || !u.field.IsNested) || best.IsInPage()) {
			return Substitute
		}
		// The column of another record, which this request does not identify.
		isIdentifierCandidate := func(c candidate) bool {
			return c.evidence.has(evidenceIdentifierPosition) && c.evidence.has(directEvidence|evidenceSimilarName|evidenceCreatedByWrite)
		}
		if best.Row() != nil && len(identifiers) > 0 && !slices.ContainsFunc(u.candidates, isIdentifierCandidate) {
			return 0
		}
	case e.has(evidenceSameName | evidenceSameResource | evidenceSameURL), e.has(evidenceSameGenericName) && identifier == nil:
		return Substitute
	case !isCommon && len(u.Text) >= 5 && e.has(evidenceIdentifierPosition|evidenceCreatedByWrite),
		!isCommon && len(u.Text) >= minUniqueTextLength,
		// The id of a body is that of the record which the URL names.
		identifier != nil && identifier.field.IsSegment && u.field.Name != "" && isGenericName(&u.field) && !u.field.IsNested,
		// An argument without a name, after a reply with a new id.
		u.field.Name == "" && u.Event().Seq > 0 && e.has(evidenceIdentifierName) && e.has(evidenceCreatedByWrite) && e.has(evidenceOnlyCandidate):
		return Substitute
	case identifier != nil && (!e.has(evidenceSimilarName) || u.field.HasIdentifierName()):
		return 0 // another value already identifies the record
	case a.isConfirmedByResponse(u, *best):
		best.evidence |= evidenceConfirmedByResponse
		return Substitute
	case slices.ContainsFunc(peers, func(peer *use) bool { return peer != u && a.isConfirmedByResponse(peer, peer.candidates[0]) }):
		return 0
	case !isCommon && len(peers) == 1 && e.has(evidenceIdentifierPosition|evidenceCreatedByWrite):
		return Substitute
	case u.Section() == "header" && len(u.Text) >= 8:
		return Substitute
	case (u.Text == "0" || u.Text == "1") && len(identifiers) > 0 && !e.has(evidenceCreatedByWrite|evidenceSimilarName) && !u.field.HasIdentifierName(),
		isCommon && !u.Event().IsUnsafe() && u.field.IsSegment && a.hasOwnURL(*best),
		isCommon && !u.field.HasIdentifierName() && !e.has(evidenceSimilarName) && a.sources.CountFields(u.Text) >= minCommonFieldCount:
		return 0
	}
	isIdentifier := u.field.HasIdentifierName() && e.has(evidenceIdentifierPosition) && !a.hasOwnURL(*best) && e.has(evidenceCreatedByWrite|evidenceOnlyCandidate)
	isCursor := e.has(evidenceSameRoute) && e.has(evidenceOnlyCandidate) && (len(u.Text) > 1 || best.Row() != nil && e.has(evidenceIdentifierName))
	if !u.Event().IsUnsafe() && (e.has(directEvidence|evidenceRare) || isIdentifier || isCursor) {
		return Guess
	}
	return Undecided
}

// hasOwnURL reports whether the client addresses a candidate's record under the name of its
// resource, so that another name is unlikely to mean the same record.
func (a *analyzer) hasOwnURL(c candidate) bool {
	return slices.ContainsFunc(a.segmentFields[c.Text], func(f candidates.Field) bool {
		return compareNames(&f, &c.Field).has(evidenceSameName | evidenceSameResource)
	})
}

// isConfirmedByResponse reports whether the response to a write shows the candidate's record: it
// has the value next to that record's label, and not merely as the field that was sent.
func (a *analyzer) isConfirmedByResponse(u *use, c candidate) bool {
	response := u.Event().Response
	if response == nil || !u.Event().IsUnsafe() || !c.evidence.has(evidenceIdentifierPosition) || len(response.Entity.Body) > 64<<10 {
		return false
	}
	labels := map[string]bool{}
	if c.Row() != nil {
		for _, cell := range c.Row().ListCells() {
			labels[cell.Text] = isLabel(cell.Text)
		}
	}
	hasValue, hasLabel, isStoredAsField := false, false, false
	candidates.Decode(a.ctx, response).Walk(func(l candidates.Location) {
		if l.BodyIndex() < 0 || l.IsInPage() {
			return
		}
		if input := a.inputs[l.Text]; labels[l.Text] || input != nil && input.Event() == c.Event().Write {
			hasLabel = true
		}
		if l.Text == u.Text {
			isOwnName := l.Node().Name == u.field.Name
			hasValue, isStoredAsField = hasValue || !isOwnName, isStoredAsField || isOwnName
		}
	})
	return hasValue && hasLabel && !isStoredAsField
}

// addDependency publishes the decision for u. An empty location represents that of u.
func (a *analyzer) addDependency(u *use, at Location) {
	e := u.Event()
	if u.value != nil {
		a.inheritUndecided(u)
	}
	if u.decision == 0 || e.IsStatic || u.decision == Substitute && (u.value.Optional || !e.IsUnsafe()) {
		return
	}
	if at.Path == "" {
		at = a.getExactLocation(u.Location)
	}
	d := &Dependency{Use: at, Recorded: u.Text, Decision: u.decision}
	for i, c := range u.candidates {
		if u.decision != Constant && (i == 0 || u.decision != Substitute || isCompeting(c, u.candidates[0])) {
			d.Candidates = append(d.Candidates, Candidate{a.getVariable(u, c), c.evidence})
		}
	}
	a.Dependencies = append(a.Dependencies, d)
	if e.IsUnsafe() {
		d.Writes = []Location{newLocation(e, "")}
	} else if u.decision == Guess || u.decision == Undecided && u.field.HasIdentifierName() {
		a.undecided[e.Exchange.ID] = append(a.undecided[e.Exchange.ID], d)
	}
}

// isOtherField reports whether two candidates are different fields at one level of a document.
func isOtherField(x, y candidate) bool {
	return x.Event() == y.Event() && x.Field.Name != y.Field.Name && x.Outer == nil && y.Outer == nil && !x.IsInPage() && len(x.Ancestors) == len(y.Ancestors)
}

// isCompeting reports whether a candidate is as likely as the best, although it is another value and
// not a copy of it.
func isCompeting(c, best candidate) bool {
	if c.evidence != best.evidence&^evidenceOnlyCandidate || c.evidence.has(evidenceHighEntropy|evidenceServedByForm|evidenceCalibrated) || c.IsInPage() || best.IsInPage() {
		return false
	}
	if c.Event() == best.Event() {
		return isOtherField(c, best)
	}
	return c.evidence.has(evidenceCreatedByWrite) && !c.evidence.has(evidenceSameName|evidenceSameResource) && c.Event().Route() != best.Event().Route()
}

// inheritUndecided follows an identifier that may be stale or guessed: from a safe request to the
// identifiers in its response, and from those to the writes that use them.
func (a *analyzer) inheritUndecided(u *use) {
	e := u.Event()
	for _, d := range a.undecided[u.value.Source.Exchange] {
		isIdentifier := u.Text == d.Recorded || u.field.HasIdentifierName() && valueclass.Varies(u.Text)
		if write := newLocation(e, ""); !isIdentifier || u.value.Source.Path == "" || slices.Contains(d.Writes, write) {
			continue
		} else if e.IsUnsafe() {
			d.Writes = append(d.Writes, write)
		} else if !slices.Contains(a.undecided[e.Exchange.ID], d) {
			a.undecided[e.Exchange.ID] = append(a.undecided[e.Exchange.ID], d)
		}
	}
}
