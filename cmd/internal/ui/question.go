package ui

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/scenario"
)

// A question is an undecided value on which a replay waits.
type question struct {
	ID      int            `json:"id"` // from 1, within its run
	Failure replay.Failure `json:"failure"`

	answers chan *scenario.Scenario // has capacity for the one answer
}

// awaitAnswer publishes a question, and returns the revised scenario, or nil if ctx is done first.
func (r *replayRun) awaitAnswer(ctx context.Context, failure *replay.Failure) *scenario.Scenario {
	r.questionCount++
	q := &question{r.questionCount, *failure, make(chan *scenario.Scenario, 1)}
	r.question.Store(q)
	defer r.question.Store(nil)
	select {
	case revised := <-q.answers:
		return revised
	case <-ctx.Done():
		return nil
	}
}

type answerCall struct {
	runRef
	Question int `json:"question"`
	Choice   int `json:"choice"` // an index in the question's choices
}

// answerQuestion saves a choice in the scenario, and continues the replay. If the choice cannot be
// saved, the replay keeps waiting.
func (s *Server) answerQuestion(_ context.Context, in answerCall) (noContent, error) {
	r, err := s.replays.findRun(in.runRef)
	if err != nil {
		return noContent{}, err
	}
	// The transaction serializes the answers of several pages.
	return s.runTransaction(in.Session, func(tx *transaction, file *scenarioFile) error {
		q := r.question.Load()
		if q == nil || q.ID != in.Question {
			return errors.New("the replay no longer waits for this answer")
		}
		if in.Choice < 0 || in.Choice >= len(q.Failure.Choices) {
			return fmt.Errorf("invalid choice %d: the question has %d choices", in.Choice, len(q.Failure.Choices))
		}
		err := file.applyChange(tx, func(editor *scenario.Editor, _ *scenarioFile) error {
			return editor.AddChanges(q.Failure.Choices[in.Choice].Changes)
		})
		if err != nil {
			return err
		}
		revised, err := scenario.Open(file.path, s.options.Binder)
		if err == nil {
			r.question.Store(nil)
			q.answers <- revised
		}
		return err
	})
}
