package replay

import (
	"context"
	"testing"

	"github.com/reprise/reprise/replay/scenario"
)

// replayWithAnswer replays f once, and answers each question with the choice at choiceIndex.
func replayWithAnswer(t *testing.T, f *fixture, options Options, choiceIndex int) (summary *Summary, questionCount int) {
	t.Helper()
	options.Interactive = true
	summary, err := f.compilePlan(t, options).Once(t.Context(), Hooks{Ask: func(_ context.Context, question *Failure) *scenario.Scenario {
		questionCount++
		return compileScenario(t, f, question.Choices[choiceIndex].Changes, options).Scenario()
	}})
	if err != nil {
		t.Fatal(err)
	}
	return summary, questionCount
}

func TestAnswerContinuesFromTheUndecidedStep(t *testing.T) {
	var f fixture
	f.appendExchange("POST /tickets", "200\n\n"+`{"nr":7}`)
	f.appendExchange("POST /assign\n\n"+`{"ziel":7}`, "200\n\n{}")
	f.appendExchange("POST /done", "200\n\n{}")
	for choiceIndex, expected := range []string{`POST /assign {"ziel":12}`, `POST /assign {"ziel":7}`} {
		options, log := startWriteServer(t, map[string]string{"POST /tickets": `{"nr":12}`})
		summary, questionCount := replayWithAnswer(t, &f, options, choiceIndex)
		if !summary.Passed || questionCount != 1 || len(summary.Steps) != 3 {
			t.Errorf("choice %d: %d questions, summary %+v", choiceIndex, questionCount, summary)
		}
		log.expectWrites(t, "POST /tickets", expected, "POST /done")
	}
}

func TestAnswerRepeatsTheReadThatSentTheUndecidedValue(t *testing.T) {
	var f fixture
	f.appendExchange("POST /tickets", "200\n\n"+`{"nr":7}`)
	f.appendExchange("GET /view?id=7", "200\n\n"+`{"editId":"k3Jx9QpLm2Vb7Tz4"}`)
	f.appendExchange("POST /save\n\n"+`{"editId":"k3Jx9QpLm2Vb7Tz4"}`, "200\n\n{}")
	responses := map[string]string{
		"POST /tickets": `{"nr":12}`, "GET /view?id=7": `{"editId":"Seven5Yc1Hd6Fg0s"}`, "GET /view?id=12": `{"editId":"TwelveYc1Hd6Fg0s"}`,
	}
	for choiceIndex, expected := range []string{"TwelveYc1Hd6Fg0s", "Seven5Yc1Hd6Fg0s"} {
		options, log := startWriteServer(t, responses)
		summary, questionCount := replayWithAnswer(t, &f, options, choiceIndex)
		// The read was sent with the link as a guess, so only the second choice repeats it.
		if !summary.Passed || questionCount != 1 || summary.Requests != 3+choiceIndex {
			t.Errorf("choice %d: %d questions, summary %+v", choiceIndex, questionCount, summary)
		}
		log.expectWrites(t, "POST /tickets", `POST /save {"editId":"`+expected+`"}`)
	}
}

func TestLinkedValueIsValidatedAsSent(t *testing.T) {
	var f fixture
	f.appendExchange("POST /tickets", "200\n\n"+`{"nr":7}`)
	f.appendExchange("POST /assign\n\n"+`{"ziel":7}`, "200\n\n"+`{"ziel":7}`)
	for response, isPassExpected := range map[string]bool{`{"ziel":12}`: true, `{"ziel":7}`: false} {
		options, _ := startWriteServer(t, map[string]string{"POST /tickets": `{"nr":12}`, "POST /assign": response})
		if summary, questionCount := replayWithAnswer(t, &f, options, 0); summary.Passed != isPassExpected || questionCount != 1 {
			t.Errorf("response %s: %d questions, passed = %v, failure %v", response, questionCount, summary.Passed, summary.Failure)
		}
	}
}
