package playback

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/cmd/internal/browser/pagescript"
	"github.com/reprise/reprise/session"
)

// parseCandidates reads "row text|keys" for each element named Edit.
func parseCandidates(rows ...string) (candidates []pagescript.Candidate) {
	for _, row := range rows {
		text, keys, _ := strings.Cut(row, "|")
		candidates = append(candidates, pagescript.Candidate{Name: "Edit", Row: text, Keys: keys, Visible: true})
	}
	return candidates
}

func TestChooseFindsTheRecordOfThisRun(t *testing.T) {
	const notFound, ambiguous = -1, -2
	type element = session.Element
	for name, c := range map[string]struct {
		target             element
		entered, boundText []string
		rows               []string
		expected           int
	}{
		"reordered rows": {
			target: element{MatchCount: 2, Row: "Alice Admin Edit"}, rows: []string{"Bob Admin Edit", "Alice Admin Edit"}, expected: 1,
		},
		"a similar row is not a substitute": {
			target: element{MatchCount: 3, Row: "Alice Admin Active Edit"}, rows: []string{"Bob Admin Active Edit", "Carol Admin Active Edit"}, expected: notFound,
		},
		"the only row is another record": {
			target: element{MatchCount: 1, Row: "Alice Admin Active Edit"}, rows: []string{"Bob Admin Active Edit"}, expected: notFound,
		},
		"a changed price": {
			target: element{MatchCount: 2, Row: "Mug 5 Edit"}, rows: []string{"Pot 9 Edit", "Mug 6 Edit"}, expected: 1,
		},
		"a number that identifies an existing row": {
			target:  element{MatchCount: 2, MatchIndex: 1, Row: "Room 2 Edit", Position: "last"},
			entered: []string{"Toner"}, rows: []string{"Room 1 Edit", "Room 2 Edit", "Room 3 Edit"}, expected: 1,
		},
		"a numbered row that is gone": {
			target: element{MatchCount: 2, MatchIndex: 1, Row: "Room 2 Edit", Position: "last"}, rows: []string{"Room 1 Edit"}, expected: notFound,
		},
		"the created row, not the recorded one": {
			target:  element{MatchCount: 2, Row: "Toner Edit", Keys: "/edit/9"},
			entered: []string{"Toner"}, rows: []string{"Toner Edit|/edit/9", "Toner Edit|/edit/10", "Zebra Edit|/edit/1"}, expected: 1,
		},
		"a created row in the next month": {
			target:  element{MatchCount: 1, Row: "Toner 8 January 2027 Edit"},
			entered: []string{"Toner"}, rows: []string{"Toner 8 January 2027 Edit|/e/1", "Toner 2 February 2027 Edit|/e/2"}, expected: 1,
		},
		"the recorded end of equal rows": {
			target:  element{MatchCount: 2, Row: "Toner Edit", Position: "first"},
			entered: []string{"Toner"}, rows: []string{"Toner Edit|/e/xq", "Toner Edit|/e/ab", "Toner Edit|/e/zz"}, expected: 0,
		},
		"a row with the time of the recording": {
			target:  element{MatchCount: 1, Row: "12:30 ada Edit", Keys: "rev=4"},
			entered: []string{"Text"}, rows: []string{"15:02 ada Edit|rev=6", "12:30 ada Edit|rev=4"}, expected: 0,
		},
		"equal rows without any order": {
			target: element{MatchCount: 1, Row: "Toner Edit"}, entered: []string{"Toner"}, rows: []string{"Toner Edit|/e/a7x", "Toner Edit|/e/9qq"}, expected: ambiguous,
		},
		"a second element outside of any list": {target: element{MatchCount: 1}, rows: []string{"", ""}, expected: ambiguous},
		"a bound id": {
			target: element{MatchCount: 1, Row: "k9Zq81xT Edit"}, boundText: []string{"k9Zq81xT"}, rows: []string{"a1Bc23dE Edit", "k9Zq81xT Edit"}, expected: 1,
		},
		"a bound id that is not listed": {
			target: element{MatchCount: 1, Row: "k9Zq81xT Edit"}, boundText: []string{"k9Zq81xT"}, rows: []string{"a1Bc23dE Edit"}, expected: notFound,
		},
		"a written row":      {target: element{Row: "Room 2"}, rows: []string{"Room 22 Edit", "Room 2 Edit"}, expected: 1},
		"a written position": {target: element{Position: "last"}, rows: []string{"a", "b"}, expected: 1},
		"a written name":     {rows: []string{"a", "b"}, expected: ambiguous},
	} {
		c.target.Name = "Edit"
		s := selection{target: c.target, entered: c.entered, boundText: c.boundText, recordedAt: time.Date(2027, 1, 8, 12, 31, 0, 0, time.UTC)}
		index, _, err := s.choose(parseCandidates(c.rows...))
		if failure, ok := errors.AsType[*actionError](err); ok {
			index = notFound
			if failure.code == CodeAmbiguous {
				index = ambiguous
			}
		}
		if index != c.expected {
			t.Errorf("%s: index = %d, expected %d (%v)", name, index, c.expected, err)
		}
	}
}
