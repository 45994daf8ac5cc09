package compile

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/session"
)

// A JobPoll is a series of reads with which the client polled an asynchronous job. The live job
// has another duration, so an intermediate read may find it complete, and the final read is
// repeated while it is pending.
type JobPoll struct {
	Intermediate []*Step
	Final        *Step
	Interval     time.Duration

	finalDocument *codecs.Document // the recorded response of Final, or nil
}

// IsFinalJobPoll reports whether the step is repeated until a job is complete.
func (s *Step) IsFinalJobPoll() bool { return s.JobPoll != nil && s == s.JobPoll.Final }

// findJobPolls finds reads of one URL whose response changed without a write between them, and
// reads that follow a 202 response.
func (c *compiler) findJobPolls() {
	var followsAccepted bool
	var phase Phase
	seriesByKey := map[string][]*Step{}
	flushSeries := func() {
		for _, reads := range seriesByKey {
			c.addJobPoll(reads, followsAccepted)
		}
		clear(seriesByKey)
	}
	for _, step := range c.sequence {
		x := step.Recorded
		if step.Phase != phase {
			flushSeries()
			phase = step.Phase
		}
		switch {
		case step.Kind == Send && step.Template != nil || step.isUnsafeRequest() && !step.IgnoresFailure:
			flushSeries()
			followsAccepted = x.Response != nil && x.Response.Status == http.StatusAccepted
		case step.Check == nil || step.Channel != nil || step.Static || step.Await != nil || step.Control != Control{}:
		case session.IsSafe(x.Request.Method) && !streams.IsAccessDenied(x.Response.Status):
			key := fmt.Sprintln(streams.GetRequestKey(x), step.CookieJar, x.Request.Header.Get("Authorization"))
			seriesByKey[key] = append(seriesByKey[key], step)
		}
	}
	flushSeries()
}

func (c *compiler) addJobPoll(reads []*Step, followsAccepted bool) {
	// A 304 repeats the previous response.
	modified := slices.DeleteFunc(slices.Clone(reads), func(s *Step) bool { return s.Recorded.Response.Status == http.StatusNotModified })
	if len(modified) == 0 {
		return
	}
	last := len(modified) - 1
	for last > 0 && modified[last].AcceptsResponse(c.codecs, codecs.ResponseOf(modified[last-1].Recorded)) {
		last--
	}
	if last == 0 && !followsAccepted {
		return
	}
	index := slices.Index(reads, modified[last])
	poll := &JobPoll{Intermediate: reads[:index], Final: reads[index], Interval: 250 * time.Millisecond}
	poll.finalDocument, _ = c.codecs.Decode(codecs.ResponseOf(poll.Final.Recorded)) // only the status counts if it does not decode
	if index > 0 {
		poll.Interval = min(max(poll.Final.StartedAt.Sub(reads[index-1].StartedAt), 50*time.Millisecond), MaxPause)
	}
	for _, step := range reads[:index+1] {
		step.JobPoll, step.NeedsBody = poll, true
	}
}

// AcceptsResponse reports whether response passes the step's check and contains its required values.
func (s *Step) AcceptsResponse(context *codecs.Context, response *codecs.Entity) bool {
	return s.Check.Validate(context, response, nil) == nil && CanExtractAll(s.Extractions, lang.NewSubject(context, response))
}

// IsPending reports whether a live response that Final does not accept may still change: it is a
// 202, matches an intermediate recorded response, or is another state of the final document.
func (p *JobPoll) IsPending(context *codecs.Context, live *codecs.Entity) bool {
	if live.Status == http.StatusAccepted || slices.ContainsFunc(p.Intermediate, func(s *Step) bool {
		return s.Recorded.Response.Status != http.StatusNotModified && s.Check.Validate(context, live, nil) == nil
	}) {
		return true
	}
	if live.Status/100 != 2 {
		return false
	}
	document, err := context.Decode(live)
	return err == nil && document.Codec != "html" && streams.SharesField(document, p.finalDocument)
}

// AcceptsIntermediateStatus reports whether live is valid for an intermediate read although it
// differs from that read's recorded response.
func (p *JobPoll) AcceptsIntermediateStatus(step *Step, context *codecs.Context, live *codecs.Entity) bool {
	return step != p.Final && (p.Final.Check.Validate(context, live, nil) == nil || p.IsPending(context, live))
}
