package engine

import (
	"net/http"
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/session"
)

// A request that the server rejected for outdated authentication or an outdated hash was not
// processed, so it is sent once more. Its response may arrive while the user waits for anything else,
// so the step is queued, and retried between two steps.

// retryState contains the steps that are sent a second time.
type retryState struct {
	retryQueue   []*compile.Step
	retryingStep *compile.Step // is not queued again
	needsRenewal bool          // the session has expired
	// correctedTargets contains the targets with which queued steps are sent.
	correctedTargets map[*compile.Step]string
}

// queueRetry reports the step and returns true if live requires a retry.
func (u *User) queueRetry(step *compile.Step, result *Result, live *codecs.Entity) bool {
	needsNewNonce := u.plan.Digest != nil && live.Status == http.StatusUnauthorized && u.storeDigestChallenge(step, live, result.Start)
	switch correctedTarget := findCorrectedTarget(step, live); {
	case step == u.retryingStep || step.IgnoresFailure || step.Await != nil || step.Recorded.Kind == session.GRPC:
		return false
	case needsNewNonce && (step.Recorded.Response == nil || step.Recorded.Response.Status != live.Status):
		result.Note = "Digest challenge; the request is sent again"
	case correctedTarget != "":
		if u.correctedTargets == nil {
			u.correctedTargets = map[*compile.Step]string{}
		}
		result.Note, u.correctedTargets[step] = "the server corrected a hash in the query; the request is sent again", correctedTarget
	case u.isSessionExpired(step, live):
		result.Note, u.needsRenewal = "session expired; the request is sent again after a new login", true
	default:
		return false
	}
	result.Outcome, u.retryQueue = Abandoned, append(u.retryQueue, step)
	u.reportStep(step, result)
	return true
}

// awaitPendingRequests waits for the background requests whose responses are required.
func (u *User) awaitPendingRequests() {
	u.waitUntil(streams.Never, func() bool {
		return !slices.ContainsFunc(u.calls, func(c *call) bool { return c.step.Channel == nil && !c.step.IsHeld && !c.step.IgnoresFailure })
	})
}

// retryQueuedSteps sends the queued steps again, one at a time.
func (u *User) retryQueuedSteps() {
	if len(u.retryQueue) == 0 {
		return
	}
	u.awaitPendingRequests() // they are likely to be rejected too
	queue, needsRenewal := u.retryQueue, u.needsRenewal
	u.retryQueue, u.needsRenewal = nil, false
	if needsRenewal && u.flow == proceed {
		u.renewSession()
	}
	for _, step := range queue {
		if u.flow != proceed {
			break
		}
		u.retryingStep = step
		u.dispatchStep(step, false)
		switch c := u.findCall(step); {
		case c == nil || step.IsHeld:
		case c.stream != nil:
			u.awaitStream(c, compile.StreamOpened)
		default:
			u.awaitCall(c)
		}
		u.retryingStep = nil
	}
}
