package scenario_test

import (
	"os"
	"regexp"
	"testing"
)

func TestManualExamplesCompile(t *testing.T) {
	t.Setenv("SHOP_PASSWORD", "secret")
	t.Setenv("API_KEY", "key")
	manual, _ := os.ReadFile("../../docs/scenarios.md")
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	if len(examples) == 0 {
		t.Fatal("the manual has no examples")
	}
	for _, example := range examples {
		s := mustBind(t, example[1])
		for st := range s.All() {
			if !st.IsReceive() {
				assembleStep(t, s, st)
			}
		}
	}
}
