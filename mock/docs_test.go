package mock_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/mocktest"
	"github.com/reprise/reprise/mock/rule"
)

func TestRulesInManual(t *testing.T) {
	manual, err := os.ReadFile("../docs/mocks.md")
	if err != nil {
		t.Fatal(err)
	}
	var mocks []*mocktest.Server
	for _, block := range regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		text := strings.NewReplacer("recording:", "#", ":9100", ":0").Replace(block[1])
		mocks = append(mocks, mocktest.Open(t, writeFile(t, filepath.Join(t.TempDir(), "r.yaml"), text)))
	}
	pay, account := mocks[0].URL(), mocks[1].URL()
	expectContains(t, sendRequest(t, directClient, pay, "POST /orders/7/pay", `{"currency":"EUR","amount":5,"notify":"`+account+`"}`), `202 {"order":"7","receipt":"`)
	expectResponse(t, sendRequest(t, directClient, account, "POST /accounts/1/withdraw", `{"amount":60.5}`), `{"balance":"39.50"}`)
	expectResponse(t, sendRequest(t, directClient, account, "POST /accounts/1/withdraw", `{"amount":100}`), "409 ")
}

// Any input that parses as rules either compiles completely or changes nothing.
func FuzzRules(f *testing.F) {
	examples, _ := filepath.Glob("../examples/mock/*.yaml")
	for _, path := range examples {
		text, _ := os.ReadFile(path)
		f.Add(text)
	}
	f.Add([]byte(`request: {path: "/{a}/*.b/**", body: {as: xml, select: "/a[b='c']/@d", value: {not: {matches: (?P<e>.)}}}, decoded: <body><a/></body>}`))
	s := mocktest.Start(f, mock.Options{Log: func(string) {}})
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := rule.Parse("r", text)
		if err != nil {
			return
		}
		defer s.Reset()
		if ids, err := s.Put(file.Rules...); err == nil && len(s.Rules()) != len(ids) || err != nil && len(s.Rules()) != 0 {
			t.Errorf("%d rules after adding %v: %v", len(s.Rules()), ids, err)
		}
	})
}
