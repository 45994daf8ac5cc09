package correlator_test

import (
	"strings"
	"testing"
)

// These flows were recorded on an application that had the data of an earlier run.

func TestExistingRowIsNotTakenForACreatedOne(t *testing.T) {
	const (
		old     = `{"id":"aogsc7fix3w9","kind":"basic","label":"Holiday photos"}`
		other   = `«|,{"id":"zq81mvk3d0xt","kind":"basic","label":"Holiday photos"}»`
		created = `{"id":"«c5kaw2yx6fe1|p9rt4bn7hs2k»","kind":"basic","label":"Inbox"}`
	)
	actual, expected, a := replayFixture(t, `
		GET /config
		200 ¦ {"shares":[`+old+other+`]}
		GET /random
		200 ¦ {"random":"«c5kaw2yx6fe1|p9rt4bn7hs2k»"}
		PUT /config ¦ {"shares":[`+old+other+`,`+created+`]}
		200
		GET /events
		200 ¦ {"saved":{"shares":[`+old+other+`,`+created+`]}}
		GET /status?share=aogsc7fix3w9
		200`)
	assertSent(t, actual, expected, a)
}

func TestMergeRemovesAnItemThatAnEarlierRunRecreated(t *testing.T) {
	const fixture = `
		GET /graph
		200 ¦ {"nodes":[{"id":"2fdd2c4294d7c794","name":"Sheet"},{"id":"«f225c634625b17af|ed97c7564e897b74»","name":"Start"}EXTRA]}
		POST /graph ¦ {"nodes":[{"id":"2fdd2c4294d7c794","name":"Sheet"}]}
		200`
	actual, expected, a := replayFixture(t, strings.Replace(fixture, "EXTRA", "", 1))
	assertSent(t, actual, expected, a)
	for name, changed := range map[string]string{
		"two equal items": strings.Replace(fixture, "EXTRA", `«|,{"id":"0a7d64cb34f5caea","name":"Start"}»`, 1),
		"another label":   strings.NewReplacer("EXTRA", "", "Start", "«Start|Stop»").Replace(fixture),
	} {
		if actual, _, _ := replayFixture(t, changed); actual[1] != stopped {
			t.Errorf("%s: sent %s, expected a stop", name, actual[1])
		}
	}
}
