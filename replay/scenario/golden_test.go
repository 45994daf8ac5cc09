package scenario_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// TestGeneratedScenarios compares the output of 'reprise script' with testdata/golden. After
// an intended change, run the test with -update and review the diff.
func TestGeneratedScenarios(t *testing.T) {
	const token, cursor = "Zk3vQ9xLm2Pq7RtY8wNb4HcJ", "c2VjcmV0LWN1cnNvcjo5OTE3"
	for name, rec := range map[string]*session.Session{
		"browser": newShopSession(),
		"rest": buildFlow(
			`POST /projects {"name":"Apollo"} -> {"id":4711,"name":"Apollo"}`,
			`GET /projects?limit=1 -> {"items":[{"id":4711,"name":"Apollo"}],"next":"`+cursor+`"}`,
			`GET /projects?limit=1&after=`+cursor+` -> {"items":[]}`,
			`PATCH /projects/4711 {"name":"Artemis"} -> {"id":4711,"name":"Artemis"}`,
			`DELETE /projects/4711`),
		"rpc": buildFlow(
			`POST /rpc {"action":"open"} -> {"ticket":"`+token+`"}`,
			`POST /rpc {"action":"close","ticket":"`+token+`"} -> {"closed":true}`),
		"redacted": buildFlow(
			`POST /login {"user":"ann","password":"REPRISE_SECRET_PASSWORD"} -> {"token":"`+token+`"}`,
			`GET /me?token=`+token+` -> {"user":"ann"}`),
	} {
		s, err := scenario.FromSession(rec, binder)
		if err != nil {
			t.Fatal(err)
		}
		actual, _ := s.Marshal()
		path := filepath.Join("testdata", "golden", name+".yaml")
		if flag.Lookup("update").Value.String() == "true" {
			os.WriteFile(path, actual, 0o644)
		}
		if expected, _ := os.ReadFile(path); string(actual) != strings.ReplaceAll(string(expected), "\r\n", "\n") {
			t.Errorf("%s differs; run go test ./replay/scenario -update and review the diff. The scenario is now:\n%s", path, actual)
		}
		if _, err := bindScenario(string(actual), rec); err != nil {
			t.Errorf("%s does not bind: %v", name, err)
		}
	}
}
