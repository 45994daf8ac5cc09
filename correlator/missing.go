package correlator

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// findValueOfMissingResponse handles an imported recording that lacks the response to a write. An identifier
// or token without a source probably originated from it, so it gets a variable that no replay finds
// until a scenario supplies the path.
func (a *analyzer) findValueOfMissingResponse(u *use) *Value {
	lost := a.missingResponse
	if lost == nil || u.IsKey || u.Event().IsStatic || valueclass.IsSingleUseName(u.field.Name) {
		return nil
	}
	_, wasSent := a.unsourced[u.getUnsourcedKey()]
	namesResource := compareNames(&u.field, &candidates.Field{Owner: lost.RouteWords()}).has(evidenceSameResource)
	if wasSent || ((!valueclass.IsHighEntropy(u.Text) || !isTokenShaped(u.Text)) && (!namesResource || !valueclass.Varies(u.Text))) {
		return nil
	}
	v := a.declare(&Value{
		Kind: Identifier, Source: newLocation(lost, "response/body/not-in-the-recording"), Recorded: u.Text,
		Evidence: "the recording lacks this response body, which probably provided the value; put its path here",
	}, lost, getVariableName(u.field))
	a.addPhrase(v)
	return v
}

// markSkippableRequests finds the tokens of reads that a page sends by itself and only on some
// visits, as a self-test does. Such a token is in a script of the page, only background reads use
// it, nothing is extracted from their responses, and the tester's writes come after them.
func markSkippableRequests(values []*Value, events []*candidates.Event) {
	requests, providesValue, lastWrite := map[int]*candidates.Event{}, map[int]bool{}, 0
	for _, e := range events {
		if e.IsFromClient() && e.Seq == 0 {
			if requests[e.Exchange.ID] = e; e.IsUnsafe() {
				lastWrite = e.Order
			}
		}
	}
	for _, v := range values {
		providesValue[v.Source.Exchange] = providesValue[v.Source.Exchange] || v.Template == "" && len(v.Uses) > 0
	}
	isRequired := func(use Location) bool {
		e := requests[use.Exchange]
		return e == nil || !strings.HasPrefix(use.Path, "request/query/") || e.IsUnsafe() || e.IsNavigation() ||
			e.Exchange.Kind != session.HTTP || providesValue[use.Exchange] || e.Order > lastWrite
	}
	for _, v := range values {
		isInScript := strings.Contains(v.Source.Path, "//script") && strings.Contains(v.Source.Path, ">> script/")
		if v.Kind == Token && isInScript && !v.Optional && !slices.ContainsFunc(v.Uses, isRequired) {
			v.Optional, v.SkipRequestsIfMissing = true, true
		}
	}
}
