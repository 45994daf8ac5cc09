package ui

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"slices"

	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// A filmFrame is one browser action in the film strip.
type filmFrame struct {
	ID             int           `json:"id"`
	Title          string        `json:"title"`
	Detail         string        `json:"detail"`
	URL            string        `json:"url"`
	Locators       []locatorView `json:"locators"`
	ConsoleErrors  []string      `json:"consoleErrors"`
	ScreenshotSize int64         `json:"screenshotSize"`
	// TargetArea is the target's left, top, width and height in percent of the screenshot, or empty.
	TargetArea []float64 `json:"targetArea"`
	// FirstExchange is the ID of the first exchange that began before the next action, or 0.
	FirstExchange int `json:"firstExchange"`
	RequestCount  int `json:"requestCount"`
	FailedCount   int `json:"failedCount"`
}

type locatorView struct {
	Kind  string `json:"kind"`
	Value string `json:"value"`
}

type filmStrip struct {
	Frames []filmFrame `json:"frames"`
	// IsComplete is false while the session is recorded or indexed.
	IsComplete bool `json:"isComplete"`
}

func (s *Server) listActions(_ context.Context, in sessionRef) (out filmStrip, err error) {
	x, err := s.openIndex(in.Session)
	if err != nil {
		return out, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	out.IsComplete = !x.Live() && len(x.entries) == x.Info().Count
	actions, err := x.Actions(storage.Headers)
	if err != nil {
		return out, err
	}
	slices.SortStableFunc(actions, func(a, b *session.Action) int { return a.At.Compare(b.At) })
	entries := x.entries
	for i, a := range actions {
		frame := newFilmFrame(a)
		for ; len(entries) > 0 && (i+1 == len(actions) || entries[0].start.Before(actions[i+1].At)); entries = entries[1:] {
			e := &entries[0]
			if e.class == namer.Noise {
				continue
			}
			if frame.RequestCount++; frame.FirstExchange == 0 {
				frame.FirstExchange = e.id
			}
			if e.isFailed && e.class != namer.Static {
				frame.FailedCount++
			}
		}
		out.Frames = append(out.Frames, frame)
	}
	return out, nil
}

func newFilmFrame(a *session.Action) filmFrame {
	frame := filmFrame{ID: a.ID, Title: a.Title(), Detail: a.FormatDetail(), URL: a.URL, ConsoleErrors: a.ConsoleErrors, ScreenshotSize: a.Screenshot.Size}
	if area := a.GetTargetArea(); area != nil {
		frame.TargetArea = []float64{area.X, area.Y, area.Width, area.Height}
	}
	if e := a.Target; e != nil {
		all := []locatorView{{"role", e.Role}, {"name", e.Name}, {"label", e.Label}, {"testId", e.TestID}, {"text", e.Text}, {"css", e.CSS}, {"row", e.Row}}
		frame.Locators = slices.DeleteFunc(all, func(locator locatorView) bool { return locator.Value == "" })
	}
	return frame
}

type actionRef struct {
	sessionRef
	ID int `json:"id"`
}

type screenshot struct {
	DataURL string `json:"dataURL"`
}

func (s *Server) getScreenshot(_ context.Context, in actionRef) (screenshot, error) {
	x, err := s.openIndex(in.Session)
	if err != nil {
		return screenshot{}, err
	}
	actions, err := x.Actions(storage.Headers)
	if err != nil {
		return screenshot{}, err
	}
	i := slices.IndexFunc(actions, func(a *session.Action) bool { return a.ID == in.ID })
	if i < 0 {
		return screenshot{}, fmt.Errorf("%s has no action %d", in.Session, in.ID)
	}
	stored, err := actions[i].Screenshot.Open()
	if err != nil {
		return screenshot{}, err
	}
	defer stored.Close()
	data, err := io.ReadAll(stored)
	return screenshot{"data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(data)}, err
}
