package engine

import (
	"fmt"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/replay/internal/compile"
)

// jobPollState is the state of the [compile.JobPoll] that a user is executing.
type jobPollState struct {
	jobPollStart time.Time
	isJobPending bool
}

// pollUntilComplete repeats the final read of a job poll until the job is complete or the step times out.
func (u *User) pollUntilComplete(step *compile.Step) {
	for u.jobPollStart = time.Now(); u.flow == proceed; {
		u.isJobPending = false
		u.runRequestStep(step)
		if !u.isJobPending {
			return
		}
		u.sleepUntil(time.Now().Add(step.JobPoll.Interval))
	}
}

// reportPendingJob reports the step and returns true if the final read finds the job still pending.
func (u *User) reportPendingJob(step *compile.Step, result *Result, live *codecs.Entity) bool {
	if step.AcceptsResponse(u.codecs, live) || !step.JobPoll.IsPending(u.codecs, live) {
		return false
	}
	elapsed := time.Since(u.jobPollStart)
	if elapsed < step.Timeout {
		u.isJobPending, result.Note = true, "not finished yet"
		u.reportStep(step, result)
		return true
	}
	f := u.newFailure(step, CodeJobNotFinished, fmt.Sprintf("the response did not reach its recorded final state within %v", elapsed.Round(time.Second/10)))
	f.RecordedEntity, f.LiveEntity = codecs.ResponseOf(step.Recorded), cloneEntity(live)
	f.Recorded, f.Live = u.summarizeResponse(f.RecordedEntity), u.summarizeResponse(live)
	u.failStep(step, *result, f)
	return true
}

func (u *User) summarizeResponse(response *codecs.Entity) string {
	decoded := *response
	decoded.Decoded, _ = u.codecs.Decode(response) // the summary falls back to the bytes
	return fmt.Sprint(response.Status, " ", u.summarizeMessage(&decoded))
}
