package correlator_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/session"
)

func TestCalibrationResolvesUndecidedValues(t *testing.T) {
	for name, fixture := range map[string]string{
		"a link": `
			POST /tickets
			200 ¦ {"nr":«7|12»}
			POST /assign ¦ {"ziel":«7|12»}
			200`,
		"a constant": `
			POST /tickets
			200 ¦ {"nr":«7|12»}
			POST /assign ¦ {"ziel":7}
			200`,
		"a constant that equals the id of an existing row": `
			GET /tickets
			200 ¦ <table>«|<tr id="ticket-2"><td>Printer on fire</td></tr>»<tr id="ticket-1"><td>Printer on fire</td></tr></table>
			POST /uploads?attachment_id=1
			200`,
	} {
		t.Run(name, func(t *testing.T) {
			if actual, _, a := replayFixture(t, fixture); actual[1] != stopped {
				t.Fatalf("without calibration, sent %s, expected a stop\n%s", actual[1], formatAnalysis(a))
			}
			a := must(correlator.Calibrate(parseFixture(fixture, "$1"), parseFixture(fixture, "$2"), binder))
			actual, expected := runAnalysis(t, fixture, session.Client, a)
			assertSent(t, actual, expected, a)
		})
	}
}

func TestCalibrationRejectsAnotherFlow(t *testing.T) {
	first, second := parseFixture("POST /tickets\n200\nPOST /assign\n200", "$1"), parseFixture("GET /shop\n200\nPUT /cart\n200", "$1")
	if _, err := correlator.Calibrate(first, second, binder); err == nil {
		t.Error("calibrated two different flows")
	}
}

func TestCalibrationDoesNotPairDifferentPolls(t *testing.T) {
	const common = "GET /api/discovery\n200\nGET /api/connections\n200\n"
	a := must(correlator.Calibrate(parseFixture(common+"GET /api/discovery\n200", "$1"), parseFixture(common+"GET /api/connections\n200", "$1"), binder))
	if len(a.Edits)+len(a.Unexplained) > 0 {
		t.Errorf("expected no edits and no unexplained values:\n%s%v", formatAnalysis(a), a.Unexplained)
	}
}

func TestCalibrationListsOnlyValuesWithoutASource(t *testing.T) {
	const login = "POST /token\n200 ¦ {\"access_token\":\"«k3Jx9Qm2Zp7LwV5tB8nR|Yh4Tc6Ns1Fd0GuE9aXq2»\"}\n"
	const header = "GET /notes ¦ Authorization: Bearer «k3Jx9Qm2Zp7LwV5tB8nR|Yh4Tc6Ns1Fd0GuE9aXq2»"
	for name, c := range map[string]struct {
		fixture       string
		expectedCount int
	}{
		"a token after a prefix":     {login + header + "\n200", 0},
		"a token and a signature":    {login + header + " «9f86d081884c7d659a2feaa0c55ad015|a3f1c2e4b5d60718293a4b5c6d7e8f90»\n200", 1},
		"two reads in another order": {"GET /texts?lang=«en|en-US»\n200\nGET /texts?lang=«en-US|en»\n200", 0},
	} {
		a := must(correlator.Calibrate(parseFixture(c.fixture, "$1"), parseFixture(c.fixture, "$2"), binder))
		if len(a.Unexplained) != c.expectedCount {
			t.Errorf("%s: unexplained = %v, expected %d\n%s", name, a.Unexplained, c.expectedCount, formatAnalysis(a))
		}
	}
}

// The list is sorted by its random ids, so the records of earlier runs shift the recorded ones.
func TestCalibrationDoesNotLinkRowsByPosition(t *testing.T) {
	formatRow := func(id string) string { return `{"id":"` + id + `","label":"Edited label","path":"~/` + id + `"}` }
	rows := "«|" + formatRow("7nizf-axvad") + ",»" + formatRow("sfdff-pjna9") + "," + formatRow("vdzwu-yg9px")
	fixture := "GET /config\n200 ¦ {\"directories\":[" + rows + "],\"theme\":\"dark\"}\nPUT /config ¦ {\"directories\":[" + strings.ReplaceAll(rows, `"}`, `","paused":false}`) + "],\"theme\":\"dark\"}\n200"
	a := must(correlator.Calibrate(parseFixture(fixture, "$1"), parseFixture(fixture, "$2"), binder))
	for _, v := range a.Values {
		if v.Row == nil && strings.Contains(v.Source.Path, "item[") {
			t.Errorf("%s is taken by position from %s", v.Name, v.Source.Path)
		}
	}
}
