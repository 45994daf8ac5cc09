package scenario_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"

	"github.com/reprise/reprise/replay/scenario"
)

func mustEdit(t *testing.T, src string) *scenario.Editor {
	t.Helper()
	e, err := scenario.Edit([]byte(src))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestEditorPreservesUnmodifiedFile(t *testing.T) {
	_, written := generateScenario(t)
	if actual := string(mustEdit(t, written).Bytes()); actual != written {
		t.Errorf("actual\n%s\nexpected\n%s", actual, written)
	}
	manual, _ := os.ReadFile("testdata/version1.yaml")
	again := string(mustEdit(t, string(manual)).Bytes())
	if actual, expected := describeSteps(mustBind(t, again)), describeSteps(mustBind(t, string(manual))); actual != expected {
		t.Errorf("actual\n%s\nexpected\n%s", actual, expected)
	}
	for _, comment := range regexp.MustCompile(`(?m)(^|\n\n)? *# .*$`).FindAllString(string(manual), -1) {
		if !strings.Contains(again, comment) {
			t.Errorf("%q is lost in\n%s", comment, again)
		}
	}
}

func TestEdits(t *testing.T) {
	e := mustEdit(t, `# Mine.
recording: shop
steps:
- exchange: 1   # the form
  extract:
    # from the page
    csrf: response/body//@value
    other: response/status

- {static: [2, 3, 4], think: 0}  # pictures
- exchange: 6
  let: {sum: "{{ md5(csrf) }}"}
  set:
    request/body/csrf: "{{ csrf }}"
    request/header/x-sum: "{{ sum }}"
    request/body/user: csrf # not a variable
# The end.
`)
	for _, err := range []error{
		e.Extract(scenario.StepID{Exchange: 3}, scenario.Extract{Name: "tag", Paths: []string{"response/header/etag"}, Evidence: "added\nmanually"}),
		e.AddData("account", &scenario.Data{CSV: "accounts.csv", Per: scenario.Unique}),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	e.Set(scenario.StepID{Exchange: 6}, "request/body/user", "{{ account.email }}")
	e.Set(scenario.StepID{Exchange: 8, Message: 1}, "message/text", "a\nb\n")
	e.AddRule(scenario.StepID{Exchange: 6}, &scenario.Rule{Expect: "tag != other", Otherwise: scenario.Next})
	e.SetSkip(scenario.StepID{Exchange: 4}, false, true)
	const expected = `# Mine.
recording: shop
data:
  account: {csv: accounts.csv, per: unique}
steps:
  - exchange: 1  # the form
    extract:
      # from the page
      csrf: response/body//@value
      other: response/status

  - {static: [2], think: 0}  # pictures
  - exchange: 3
    think: 0
    extract:
      tag: response/header/etag  # added manually
  - exchange: 4
    think: 0
    skip: true
  - exchange: 6
    let: {sum: "{{ md5(csrf) }}"}
    set:
      request/body/csrf: "{{ csrf }}"
      request/header/x-sum: "{{ sum }}"
      request/body/user: "{{ account.email }}"  # not a variable
    rules:
      - {expect: tag != other, otherwise: next}
changes:
  - exchange: 8
    send: 1
    set:
      message/text: |
        a
        b
# The end.
`
	if actual := string(e.Bytes()); actual != expected {
		t.Errorf("actual\n%s", actual)
	}
}

func TestAnyTextRoundTrips(t *testing.T) {
	texts := rapid.StringMatching(`([a1 :#'"\\\n\t\-\[\]{},&*!|>%@?~.é\x00\r]|null|true|<<|---){1,8}`)
	testenv.CheckProperty(t, func(t *rapid.T) {
		for range 20 {
			key, value := texts.Draw(t, "key"), texts.Draw(t, "value")
			src, _ := (&scenario.Scenario{Recording: "a", Steps: []*scenario.Step{
				{Exchange: 1, Name: value}, {Exchange: 1, Set: scenario.Pairs{{Key: key, Value: value, Evidence: value}}},
			}}).Marshal()
			s, err := scenario.Parse("x.yaml", src)
			if err != nil || s.Steps[0].Name != value || s.Steps[1].Set[0].Key != key || s.Steps[1].Set[0].Value != value {
				t.Fatalf("%q: %q is written as\n%s\n%v", key, value, src, err)
			}
		}
	})
}
