package engine

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/session"
)

// A client may put a hash of its request into the query, as a cache key. A replay cannot compute
// it, but a server that checks it redirects to the same URL with the right hash.

// findCorrectedTarget returns the target to which live redirects if that is such a correction, or "".
func findCorrectedTarget(step *compile.Step, live *codecs.Entity) string {
	recorded := step.Recorded
	if live.Status != http.StatusTemporaryRedirect && live.Status != http.StatusPermanentRedirect || !session.IsSafe(live.Method) ||
		recorded.Response == nil || recorded.Response.Status == live.Status || step.Channel != nil {
		return ""
	}
	sent, err := url.Parse(live.Origin + live.Target)
	if err != nil {
		return ""
	}
	location, err := sent.Parse(live.Header.Get("Location"))
	if err != nil || location.Scheme != sent.Scheme || location.Host != sent.Host || location.Path != sent.Path {
		return ""
	}
	_, recordedQuery, _ := strings.Cut(recorded.Request.Target, "?")
	recordedFields, sentFields, newFields := strings.Split(recordedQuery, "&"), strings.Split(sent.RawQuery, "&"), strings.Split(location.RawQuery, "&")
	removed, added := subtractFields(sentFields, newFields), subtractFields(newFields, sentFields)
	if len(removed) != 1 || len(added) != 1 {
		return ""
	}
	oldName, oldValue, _ := strings.Cut(removed[0], "=")
	// A value that differs from the recording has a source, unless it is random, so it is no such hash.
	if !slices.Contains(recordedFields, removed[0]) && !slices.Contains(step.RandomParameters, oldName) {
		return ""
	}
	newName, newValue, _ := strings.Cut(added[0], "=")
	if oldName != newName || valueclass.IsRecordIDName(oldName) || valueclass.IsNumber(oldValue) || !valueclass.Varies(oldValue) && !valueclass.Varies(newValue) {
		return ""
	}
	return location.RequestURI()
}

func subtractFields(fields, others []string) []string {
	return slices.DeleteFunc(slices.Clone(fields), func(field string) bool { return slices.Contains(others, field) })
}

// applyCorrectedTarget replaces the target of a rendered request that is sent again after a correction.
func (u *User) applyCorrectedTarget(step *compile.Step, buffers *requestBuffers) {
	if target, isCorrected := u.correctedTargets[step]; isCorrected {
		delete(u.correctedTargets, step)
		buffers.wire = bytes.Replace(buffers.wire, buffers.rendered.Target(), []byte(target), 1)
	}
}
