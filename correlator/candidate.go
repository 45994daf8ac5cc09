package correlator

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/valueclass"
)

// A candidate is a source that may have provided a use's value.
type candidate struct {
	*candidates.Source
	evidence Evidence
}

// listCandidates returns the plausible sources of u, the most likely one first.
func (a *analyzer) listCandidates(u *use) (list []candidate) {
	if u.served != nil {
		list = append(list, candidate{u.served, a.collectEvidence(u, u.served) | evidenceServedByForm})
		if u.served.Row() == nil {
			return list
		}
	}
	firstSent, wasUnsourced := a.unsourced[u.getUnsourcedKey()]
	for _, s := range a.sources.Lookup(u.Text) {
		c := candidate{s, a.collectEvidence(u, s)}
		// The client had the value before this source existed, unless it is a small number that
		// a new record has, too.
		isRepetition := wasUnsourced && s.Event().Order > firstSent && (!valueclass.IsNumber(u.Text) || !c.evidence.has(evidenceCreatedByWrite) || !c.evidence.has(directEvidence) || s.IsEcho)
		if !isRepetition && s.Text == u.Text && (a.isPlausible(u, c) || a.second.isChanged(a, u)) {
			list = append(list, c)
		}
	}
	if valueclass.IsHighEntropy(u.Text) {
		sortTokenCandidates(u, list)
	} else {
		sortIdentifierCandidates(list)
	}
	return list
}

// isPlausible reports whether a client could have taken the value from a candidate, as opposed to
// its being equal to a count, a flag or a word in a text.
func (a *analyzer) isPlausible(u *use, c candidate) bool {
	e, text := c.evidence, u.Text
	isName := u.IsKey && c.Attr == "name" && u.Outer == nil
	switch {
	case u.isTyped && e.has(evidenceHighEntropy) && e.has(evidenceSameName) && !c.IsEcho && !u.isPassword():
		return true // a script fills in the control, or the tester pastes the server's token
	case u.isPassword() || u.isTyped:
		// The tester may copy what a write has produced.
		return c.Event().RespondsToWrite() && !c.IsEcho && c.IsFirst && e.has(evidenceHighEntropy|evidenceRare) && (!u.isPassword() || e.has(evidenceHighEntropy))
	case u.Event().IsStatic && !e.has(evidenceCreatedByWrite) && c.VariableID <= 0:
		// The fingerprint of a file that a page names, or the id of a record.
		return e.has(evidenceSameURL) && !c.Event().IsStatic && (e.has(evidenceHighEntropy) && c.IsInPage() || u.field.HasIdentifierName() && valueclass.IsNumber(text))
	case u.field.IsSegment && u.Part.Kind != candidates.Substring && strings.Contains(text, ";"):
		return false // its parameters are values of their own
	case a.constants[text] && !e.has(evidenceSameName):
		return false
	case u.IsKey && !valueclass.HasDigit(text) && text == strings.ToLower(text) && strings.Contains(text, "_"):
		return false // a field name of abbreviations, which may look random
	case e.has(evidenceHighEntropy):
		return !isName || valueclass.IsRandom(text)
	case isName:
		return c.Row() != nil && c.Row().Node().Name == "tr"
	case c.Event().Seq > 0 && a.wasSentOnAnotherExchange(c.Source):
		return false // a progress report repeats the name of an upload, and may not occur in a replay
	case c.Event().IsStatic && c.Event().Write == nil, c.IsEcho && !e.has(evidenceSameName), isDate(text), text == "true" || text == "false" || text == "null":
		return false
	case text == "0":
		return e.has(evidenceSameName) && (valueclass.IsVersionName(u.field.Name) || e.has(evidenceSameRoute) && c.Row() == nil && u.Event().IsUnsafe())
	case u.IsKey && u.Outer != nil && !e.has(evidenceCreatedByWrite), u.Event().IsStatic && !valueclass.IsNumber(text) && !e.has(evidenceRare):
		return false
	case c.Part.Kind == candidates.Substring && strings.Trim(c.Outer.Text, "0123456789.:-") == "":
		return false // part of a decimal number, a version or a time
	case c.IsRepeated() && c.Row() != nil && !c.Row().Leaf.IsInPage() && !c.IsURLPart():
		return false // a column that does not identify its rows
	case u.IsKey && (u.Outer == nil && !valueclass.IsNumber(text) && !e.has(evidenceCreatedByWrite) || isFieldIndex(u)):
		return false
	case u.Part.Kind == candidates.Substring && !e.has(directEvidence):
		// Within a text, only a long code or the elements of a list or an expression are values.
		isProse := strings.Contains(u.Outer.Text, " ") && len(u.Ancestors) > u.BodyIndex()+1 // not a line of a protocol
		return e.has(evidenceCreatedByWrite) && e.has(evidenceIdentifierPosition) && (len(text) >= 5 && e.has(evidenceRare) || !isProse && u.Event().IsUnsafe() && !strings.Contains(u.Outer.Text, "."))
	case e.has(evidenceSameName) && c.IsInPage() && c.Attr == "value" && c.Node().Attr("type") == "hidden":
		return true
	case !valueclass.Varies(text) && u.Section() == "header" && len(text) >= 8 && !isLabel(text):
		return c.Row() == nil && c.Outer == nil // a token that reads as a word
	case !valueclass.Varies(text) && a.isCreatedKey(c.Source):
		return true
	case !valueclass.Varies(text) && e.has(evidenceRare) && e.has(evidenceSameName) && u.field.HasIdentifierName() && c.Row() == nil && !c.IsURLPart():
		return true // a short id that has no digit by chance
	case !valueclass.Varies(text):
		// A word is a value if a write produced it or, in a write, if it has the form of a slug.
		isCreatedName := c.IsCreated && (e.has(evidenceSameName|evidenceSameResource|evidenceSameURL) || u.field.IsSegment && c.BodyIndex() >= 0 && !c.IsInPage() && !c.IsURLPart())
		return isCreatedName && (len(text) >= 4 || e.has(evidenceRare)) && (!c.IsURLPart() || a.isSlugOfInput(text) || !c.IsInPage() && isLastSegment(c.Location) && e.has(evidenceRare)) ||
			e.has(evidenceRare) && !isLabel(text) && (e.has(evidenceSameName) && !c.IsURLPart() && c.Row() == nil || e.has(evidenceIdentifierPosition) && c.Row() != nil && u.Event().IsUnsafe() && !e.has(evidenceSameURL) ||
				e.has(evidenceCreatedByWrite) && e.has(evidenceIdentifierPosition) && !c.IsInPage())
	case c.Row() != nil && !e.has(evidenceCreatedByWrite) && isLabel(text):
		return false // a label identifies its row by itself
	case !u.Event().IsUnsafe() && !u.field.HasIdentifierName() && !e.has(evidenceCreatedByWrite) && c.Row() == nil && c.IsURLPart() && (text == "0" || text == "1"):
		return false // a switch in a link
	}
	isData := c.BodyIndex() < 0 || !c.IsInPage()
	return e.has(directEvidence|evidenceIdentifierPosition) || e.has(evidenceRare) && (isData || e.has(evidenceCreatedByWrite)) ||
		e.has(evidenceSimilarName) && isData && c.Row() == nil && !isGenericName(&u.field) && len(c.Field.Words) == 1 ||
		e.has(evidenceSameRoute) && !u.Event().IsUnsafe() && len(text) > 1
}

// wasSentOnAnotherExchange reports whether s only repeats a text that an earlier write in another exchange sent.
func (a *analyzer) wasSentOnAnotherExchange(s *candidates.Source) bool {
	origin := a.inputs[s.Text]
	return origin != nil && origin.source == nil && origin.Event().Order < s.Event().Order && origin.Event().Exchange != s.Event().Exchange &&
		!valueclass.Varies(s.Text)
}

func isLastSegment(l *candidates.Location) bool {
	return strings.HasSuffix(strings.TrimSuffix(candidates.Unescape(l.Outer.Text), "/"), "/"+l.Text)
}

// isFieldIndex reports whether a digit in a field's name counts the form's own rows, as in
// files[1][name], or in item[1] next to item[0].
func isFieldIndex(u *use) bool {
	if u.Outer == nil || !valueclass.IsNumber(u.Text) {
		return false
	}
	name, start := u.Outer.Text, u.Part.Index
	return name[start+len(u.Text):] != "]" || u.Ancestors[len(u.Ancestors)-2].FindChild(name[:start]+"0]") != nil
}

// isCounter reports whether the client sent the preceding number in the same field without a
// source, as it does with the ids of its calls.
func (a *analyzer) isCounter(u *use) bool {
	number, err := strconv.Atoi(u.Text)
	_, wasSent := a.unsourced[sentValue{strconv.Itoa(number - 1), u.field.Name, len(u.Ancestors)}]
	return err == nil && wasSent && u.BodyIndex() >= 0 && len(u.Ancestors) <= u.BodyIndex()+3
}

// preferTrue orders true before false.
func preferTrue(x, y bool) int {
	switch {
	case x == y:
		return 0
	case x:
		return -1
	}
	return 1
}

// isIncidental reports whether a source may be absent in a replay although the value exists.
func isIncidental(c candidate) bool {
	isPush := c.Event().Seq > 0 && !c.IsCreated || c.Event().IsHeld()
	return isPush || c.Event().IsStatic || c.Section() == "cookie" && !c.IsCreated || c.IsEcho && c.BodyIndex() < 0
}

// isInTable reports whether a source is in a list that other users' records can join.
func isInTable(c candidate) bool {
	return c.Row() != nil && (c.Row().Node().Name == "tr" || c.Row().Node().Name == "option")
}

// sortIdentifierCandidates prefers the response that created an identifier to later copies. The
// list is in reverse timeline order, which decides ties.
func sortIdentifierCandidates(list []candidate) {
	getRank := func(c candidate) int {
		if c.Row() == nil && c.evidence.has(evidenceCreatedByWrite) && c.evidence.has(evidenceSameName|evidenceSameResource) && !c.IsInPage() {
			return c.evidence.getWeight() + (evidenceServedByForm | evidenceSameURL).getWeight() + 1
		}
		return c.evidence.getWeight()
	}
	slices.SortStableFunc(list, func(x, y candidate) int {
		return cmp.Or(getRank(y)-getRank(x), preferTrue(!isIncidental(x), !isIncidental(y)),
			preferTrue(x.VariableID > 0 || x.IsCreated && !x.IsInPage(), y.VariableID > 0 || y.IsCreated && !y.IsInPage()),
			preferTrue(x.Row() == nil, y.Row() == nil), preferTrue(!isInTable(x), !isInTable(y)))
	})
}

// sortTokenCandidates prefers, for an identifier, the response that created it and, for another
// token, the latest one that names it, since the live server may have renewed it there.
func sortTokenCandidates(u *use, list []candidate) {
	isIdentifier, boundNames := u.field.HasIdentifierName(), map[string]bool{}
	for _, c := range list {
		boundNames[c.Field.Name] = boundNames[c.Field.Name] || c.VariableID > 0
	}
	isOutsideList := func(c candidate) bool { return c.Row() == nil }
	slices.SortStableFunc(list, func(x, y candidate) int {
		order := cmp.Or(preferTrue(isOutsideList(x) && !isIncidental(x), isOutsideList(y) && !isIncidental(y)),
			preferTrue(x.Section() == "cookie", y.Section() == "cookie"), preferTrue(!isIncidental(x), !isIncidental(y)))
		if isIdentifier {
			order = cmp.Or(order, preferTrue(x.IsCreated, y.IsCreated), preferTrue(x.VariableID > 0, y.VariableID > 0))
		}
		return cmp.Or(order, preferTrue(x.evidence.has(evidenceServedByForm), y.evidence.has(evidenceServedByForm)), preferTrue(x.evidence.has(evidenceSameURL), y.evidence.has(evidenceSameURL)),
			preferTrue(x.evidence.has(evidenceSameName), y.evidence.has(evidenceSameName)), preferTrue(boundNames[x.Field.Name], boundNames[y.Field.Name]),
			y.Event().Order-x.Event().Order, x.Depth()-y.Depth())
	})
}
