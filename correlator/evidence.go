package correlator

import (
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/valueclass"
)

// Evidence is a set of reasons to believe that a request value originated from a source.
type Evidence uint16

// The kinds of Evidence. All but evidenceIdentifierName are structural.
const (
	evidenceCalibrated Evidence = 1 << iota
	evidenceHighEntropy
	evidenceServedByForm
	evidenceSameName
	evidenceSameResource
	evidenceSameGenericName
	evidenceSameURL
	evidenceConfirmedByResponse
	evidenceCreatedByWrite
	evidenceRare
	evidenceSimilarName
	evidenceSameRoute
	evidenceIdentifierPosition
	evidenceIdentifierName
	evidenceOnlyCandidate
)

// directEvidence relates this use to this source, and not only to some source.
const directEvidence = evidenceCalibrated | evidenceHighEntropy | evidenceServedByForm | evidenceSameName | evidenceSameResource | evidenceSameGenericName | evidenceSameURL

var evidenceKinds = []struct {
	weight      int
	description string
}{
	{32, "it changed with this source in a second recording"},
	{0, "high entropy"},
	{16, "the form served it"},
	{5, "same name"},
	{5, "same resource"},
	{2, "same name"},
	{1, "the response links to this URL"},
	{2, "the write's response shows this record"},
	{3, "first seen after a write"},
	{0, "rare value"},
	{1, "similar name"},
	{1, "same URL path"},
	{1, "identifier position"},
	{1, "identifier name"},
	{0, "the request's only value with a source"},
}

func (e Evidence) has(kinds Evidence) bool { return e&kinds != 0 }

func (e Evidence) getWeight() (sum int) {
	for ; e != 0; e &= e - 1 {
		sum += evidenceKinds[bits.TrailingZeros16(uint16(e))].weight
	}
	return sum
}

// String lists the three strongest reasons.
func (e Evidence) String() string {
	var descriptions []string
	for ; e != 0 && len(descriptions) < 3; e &= e - 1 {
		descriptions = append(descriptions, evidenceKinds[bits.TrailingZeros16(uint16(e))].description)
	}
	if len(descriptions) == 0 {
		return "equal value"
	}
	return strings.Join(descriptions, ", ")
}

// isRare reports whether a value is unlikely to equal an unrelated one: it is not a small or
// round number, a date or a plain word.
func isRare(text string) bool {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return len(text) > 2 && int64(number)%50 != 0 || len(text) > 5
	}
	return len(text) > 1 && !isDate(text) && (valueclass.Varies(text) || strings.ContainsAny(text, "-_.") || text == strings.ToUpper(text) && text != strings.ToLower(text) && len(text) > 4)
}

// hasSameStem reports whether two words may be forms of one, as a singular and a plural are.
func hasSameStem(a, b string) bool {
	x, y := []rune(a), []rune(b)
	if len(x) > len(y) {
		x, y = y, x
	}
	common := 0
	for common < len(x) && x[common] == y[common] {
		common++
	}
	differing := len(x) - common
	return a == b || len(y)-len(x) <= 3 && (differing == 0 && common >= 3 || differing == 1 && common >= 4 || differing == 2 && common >= 5)
}

// findResourceName searches words for one of the names of a resource, and returns what follows it.
func findResourceName(words, resourceNames []string) (rest string, found bool) {
	for i, word := range slices.Backward(words) {
		for _, name := range resourceNames {
			rest = strings.Join(words[i+1:], "")
			if hasSameStem(word, name) {
				return rest, true
			}
			// Some scripts have no word boundaries.
			if suffix, ok := strings.CutPrefix(word, name); ok && len(name) >= 4 {
				return suffix + rest, true
			}
		}
	}
	return "", false
}

func isGenericName(f *candidates.Field) bool {
	return len(f.Words) == 0 || len(f.Words) == 1 && valueclass.IsIdentifierName(f.Name)
}

// listResourceNames returns the words that may name the record to which a field belongs.
func listResourceNames(f *candidates.Field) []string {
	switch {
	case isGenericName(f):
		return f.Owner
	case f.IsSegment:
		return f.Words
	case len(f.Words) == 1: // it may mean "id" in any language
		// In id="issue-7", the attribute's name is an owner, but names no resource.
		return slices.DeleteFunc(slices.Concat(f.Owner, f.Words), func(word string) bool { return word == "id" })
	}
	return f.Words[:len(f.Words)-1]
}

// compareNames returns the evidence of the names of a use and a source.
func compareNames(use, source *candidates.Field) Evidence {
	useName, sourceName := strings.Join(use.Words, ""), strings.Join(source.Words, "")
	resourceNames := listResourceNames(source)
	if valueclass.IsFieldNumber(use.Name) || valueclass.IsFieldNumber(source.Name) {
		// Without a schema, only the operation's name indicates what a field is about.
		if _, namesResource := findResourceName(use.Owner[max(0, len(use.Owner)-1):], source.Owner); namesResource && use.Name == source.Name && !slices.Contains(use.Owner, "field") {
			return evidenceSameResource
		}
		return 0
	}
	if isGenericName(use) {
		_, namesResource := findResourceName(use.Owner[max(0, len(use.Owner)-1):], resourceNames)
		_, namedByResource := findResourceName(use.Owner, resourceNames[max(0, len(resourceNames)-1):])
		_, sharesRoute := findResourceName(use.Owner, resourceNames)
		switch {
		case (namesResource || namedByResource && !use.IsNested) && (source.HasIdentifierName() || len(source.Words) <= 1):
			return evidenceSameResource
		case useName == "" && sourceName == "":
			return 0
		case useName == sourceName && (sharesRoute || len(use.Owner) == 0 || len(resourceNames) == 0):
			return evidenceSameGenericName
		case useName == sourceName || sharesRoute:
			return evidenceSimilarName
		}
		return 0
	}
	// In baseRevisionId and editRevisionId, or baseRevision and revision, the first word only qualifies.
	sharedEnd := strings.Join(source.Words[max(0, len(source.Words)-2):], "")
	if useName == sourceName || strings.HasSuffix(useName, sharedEnd) && (len(source.Words) > 1 && source.HasIdentifierName() || valueclass.IsVersionName(source.Name)) ||
		useName == "ifmatch" && sourceName == "etag" {
		return evidenceSameName
	}
	if len(use.Words) > 1 && use.Words[len(use.Words)-1] == sourceName {
		resourceNames = source.Owner // the shared word may mean "id"
	}
	rest, namesResource := findResourceName(use.Words, resourceNames)
	isIdentifierOfResource := rest == "" || valueclass.IsIdentifierName(rest) || strings.HasSuffix(sourceName, rest)
	switch {
	case namesResource && (isIdentifierOfResource || use.IsSegment) && (source.HasIdentifierName() || len(source.Words) <= 1 || use.IsSegment || rest != ""):
		return evidenceSameResource
	case namesResource, len(source.Words) > 0 && strings.HasSuffix(useName, source.Words[len(source.Words)-1]):
		return evidenceSimilarName
	}
	return 0
}

// maxRecordDepth is the deepest level at which a field without a telling name is taken for a record's.
const maxRecordDepth = 8

// isInIdentifierPosition reports whether a source is where applications put identifiers.
func isInIdentifierPosition(s *candidates.Source) bool {
	leaf := s.Leaf()
	switch {
	case s.IsURLPart() || s.Outer != nil && s.Outer.IsURLPart() || s.Field.HasIdentifierName() || s.IsKey:
		return true
	case leaf.IsInPage():
		isTypedControl := leaf.Attr == "value" && candidates.GetControlType(leaf.Node()) == "text"
		isDataAttr := leaf.Attr == "id" || strings.HasPrefix(leaf.Attr, "data-") || strings.HasPrefix(leaf.Attr, "on")
		return leaf.Attr == "value" && !isTypedControl || isDataAttr && s.Row() != nil || leaf.Attr == "" && s.IsCreated && s.Outer != nil
	case len(leaf.Ancestors) > maxRecordDepth:
		return false
	case s.Row() == nil:
		return s.IsCreated
	case s.Row().Leaf.IsInPage():
		return true
	}
	// Of a record's fields, the first that is not plain text.
	for _, sibling := range leaf.Ancestors[len(leaf.Ancestors)-2].Children {
		if sibling == leaf.Node() || valueclass.HasDigit(sibling.Text) && !isLabel(sibling.Text) && !isDate(sibling.Text) {
			return sibling == leaf.Node() || sibling.Name == leaf.Node().Name
		}
	}
	return false
}

// isLabel reports whether text reads as written for people, and not as a code.
func isLabel(text string) bool {
	hasLetter := strings.ContainsFunc(text, unicode.IsLetter)
	isWritten := strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r > '~' })
	return hasLetter && (isWritten || !valueclass.Varies(text) && text != strings.ToLower(text))
}

// collectEvidence returns the evidence that the value of u originated from s.
func (a *analyzer) collectEvidence(u *use, s *candidates.Source) Evidence {
	evidence := compareNames(&u.field, &s.Field)
	add := func(kind Evidence, applies bool) {
		if applies {
			evidence |= kind
		}
	}
	request := u.Event()
	// A short token may read as a word by chance.
	add(evidenceHighEntropy, valueclass.IsHighEntropy(u.Text) || evidence != 0 && len(u.Text) >= 6 && valueclass.GetHint(s.Field.Name) == valueclass.TokenHint)
	add(evidenceRare, !evidence.has(evidenceHighEntropy) && isRare(u.Text))
	add(evidenceSameRoute, request.Seq == 0 && request.Route() == s.Event().Route())
	add(evidenceSameURL, s.IsURLPart() && request.Seq == 0 && u.BodyIndex() < 0 && s.Field.Name == u.field.Name &&
		candidates.ResolveURL(s.Event().Entity, s.Outer.Text) == candidates.NormalizeURL(request.Entity.Origin, request.Entity.Target))
	// A new row, or a new field name in one.
	add(evidenceCreatedByWrite, s.Row() == nil && s.IsCreated || s.Row() != nil && len(a.listKnownKeys(s.Row(), s.Text)) > 0)
	if isGenericName(&u.field) && evidence.has(evidenceSimilarName) {
		// Calls to one endpoint name no resource; a handler in a row is named after its action.
		add(evidenceSameGenericName, strings.EqualFold(u.field.Name, s.Field.Name) && (evidence.has(evidenceSameRoute) || request.Seq > 0 && request.Exchange == s.Event().Exchange))
		add(evidenceSameResource, s.Row() != nil && s.Document.Codec == "script")
	}
	if !evidence.has(evidenceHighEntropy) {
		add(evidenceIdentifierPosition, isInIdentifierPosition(s))
		add(evidenceIdentifierName, s.Field.HasIdentifierName())
		// A resource has many fields besides its identifier.
		if evidence.has(evidenceSameResource) && (!evidence.has(evidenceIdentifierPosition) || u.field.Name == "") {
			evidence = evidence&^evidenceSameResource | evidenceSimilarName
		}
	}
	return evidence
}
