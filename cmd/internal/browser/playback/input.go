package playback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/input"

	"github.com/reprise/reprise/cmd/internal/browser/devtools"
	"github.com/reprise/reprise/cmd/internal/browser/pagescript"
	"github.com/reprise/reprise/session"
)

// dragStepCount is the number of pointer moves in a drag. Libraries start a drag only after a few.
const dragStepCount = 10

// An element is a candidate in a live document. It is valid until the next search in that document.
type element struct {
	pagescript.Candidate
	frame *devtools.Frame
	index int
}

func (e *element) getTab() *devtools.Tab { return e.frame.Session.Tab }

func (e *element) runCommand(ctx context.Context, function string, command pagescript.Command) error {
	command.Index = e.index
	_, err := devtools.Invoke[struct{}](ctx, e.frame, function, command)
	return err
}

func (e *element) getState(ctx context.Context) (pagescript.ControlState, error) {
	return devtools.Invoke[pagescript.ControlState](ctx, e.frame, "getControlState", e.index)
}

// locatePointer returns where in the tab the element receives a click. If it does not, the
// pointer is moved to where hovering may reveal it.
func (e *element) locatePointer(ctx context.Context, target *session.Element) (session.Point, error) {
	location, err := devtools.Invoke[pagescript.PointerLocation](ctx, e.frame, "locatePointer", pagescript.Command{Index: e.index, Target: target})
	if err != nil {
		return session.Point{}, err
	}
	offset, err := e.frame.GetOffset(ctx)
	if err != nil {
		return session.Point{}, err
	}
	point := *cmp.Or(location.HoverPoint, &location.Point)
	point.X, point.Y = point.X+offset.X, point.Y+offset.Y
	if location.Obstacle == "" || location.HoverPoint != nil {
		err = movePointer(ctx, e.getTab(), point)
	}
	// For a moment after a frame in another process has loaded, the browser still routes input to its parent.
	if err == nil && location.Obstacle == "" && e.frame.Session != e.getTab().Session {
		var isInside bool
		if isInside, err = devtools.Invoke[bool](ctx, e.frame, "isPointerInside", struct{}{}); !isInside {
			location.Obstacle = "is in a frame that the pointer does not reach"
		}
	}
	if err == nil && location.Obstacle != "" {
		err = &actionError{CodeNotActionable, "the element " + formatLocators(target) + " " + location.Obstacle}
	}
	return point, err
}

// ignoreDetached treats a closed tab as success, since the input may be what closed it.
func ignoreDetached(err error) error {
	if errors.Is(err, devtools.ErrDetached) {
		return nil
	}
	return err
}

func dispatchMouseEvent(ctx context.Context, tab *devtools.Tab, event input.DispatchMouseEventParams) error {
	_, err := devtools.Call(ctx, tab.Session, input.DispatchMouseEvent, event)
	return err
}

func movePointer(ctx context.Context, tab *devtools.Tab, to session.Point) error {
	return dispatchMouseEvent(ctx, tab, input.DispatchMouseEventParams{Type: "mouseMoved", X: to.X, Y: to.Y})
}

func clickAt(ctx context.Context, tab *devtools.Tab, point session.Point, a *session.Action) error {
	event := input.DispatchMouseEventParams{X: point.X, Y: point.Y, Button: "left"}
	event.Modifiers, _ = cutModifiers(a.Modifiers)
	buttons := int64(1)
	if a.Kind == session.ActionClick && a.Value != "" {
		event.Button, buttons = input.MouseButton(a.Value), map[string]int64{"right": 2, "middle": 4}[a.Value]
	}
	for count := range int64(max(a.ClickCount, 1)) {
		event.Type, event.Buttons, event.ClickCount = "mousePressed", buttons, count+1
		if err := dispatchMouseEvent(ctx, tab, event); err != nil {
			return err
		}
		event.Type, event.Buttons = "mouseReleased", 0
		if err := dispatchMouseEvent(ctx, tab, event); err != nil {
			return err
		}
	}
	return nil
}

func dragBetween(ctx context.Context, tab *devtools.Tab, from, to session.Point) error {
	events := []input.DispatchMouseEventParams{{Type: "mouseMoved", X: from.X, Y: from.Y}, {Type: "mousePressed", X: from.X, Y: from.Y, Button: "left", Buttons: 1, ClickCount: 1}}
	for step := range dragStepCount + 1 {
		share := min(float64(step+1)/dragStepCount, 1)
		events = append(events, input.DispatchMouseEventParams{Type: "mouseMoved", X: from.X + share*(to.X-from.X), Y: from.Y + share*(to.Y-from.Y), Button: "left", Buttons: 1})
	}
	for _, event := range append(events, input.DispatchMouseEventParams{Type: "mouseReleased", X: to.X, Y: to.Y, Button: "left", ClickCount: 1}) {
		if err := dispatchMouseEvent(ctx, tab, event); err != nil {
			return err
		}
	}
	return nil
}

func pressKey(ctx context.Context, tab *devtools.Tab, combination string) error {
	event, err := parseKey(combination)
	if err != nil {
		return err
	}
	if _, err := devtools.Call(ctx, tab.Session, input.DispatchKeyEvent, event); err != nil {
		return err
	}
	event.Type, event.Text, event.Commands = "keyUp", "", nil
	_, err = devtools.Call(ctx, tab.Session, input.DispatchKeyEvent, event)
	return err
}

// enterText replaces the field's content. It ends with a key event, on which many pages
// validate a field or request suggestions.
func (e *element) enterText(ctx context.Context, text string, state pagescript.ControlState) error {
	if state.IsNativePicker {
		return e.runCommand(ctx, "assignValue", pagescript.Command{Value: text})
	}
	if err := e.runCommand(ctx, "focusCandidate", pagescript.Command{SelectText: true}); err != nil {
		return err
	}
	if text == "" {
		return pressKey(ctx, e.getTab(), "Delete")
	}
	// A code editor would auto-complete a bracket or a quote that arrives as a key.
	lastKey := "End"
	if last, size := utf8.DecodeLastRuneInString(text); unicode.IsLetter(last) || unicode.IsDigit(last) {
		text, lastKey = text[:len(text)-size], string(last)
	}
	if text != "" {
		if _, err := devtools.Call(ctx, e.getTab().Session, input.InsertText, input.InsertTextParams{Text: text}); err != nil {
			return err
		}
	}
	return pressKey(ctx, e.getTab(), lastKey)
}

// writeFiles writes the recorded files into a new subdirectory of directory, and returns their paths.
func writeFiles(directory string, files []session.File) (paths []string, err error) {
	for _, file := range files {
		if file.TooLarge {
			return nil, fmt.Errorf("the file %q exceeded the capture limit of 32 MiB; record again with a smaller file", file.Name)
		}
		name := filepath.Base(strings.ReplaceAll(file.Name, `\`, "/"))
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("invalid file name %q in the recording", file.Name)
		}
		subdirectory, err := os.MkdirTemp(directory, "upload")
		if err != nil {
			return nil, err
		}
		paths = append(paths, filepath.Join(subdirectory, name))
		if err := os.WriteFile(paths[len(paths)-1], file.Content.Data, 0o600); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func (e *element) setFiles(ctx context.Context, paths []string) error {
	object, err := e.frame.InvokeForObject(ctx, "getCandidate", e.index)
	if err == nil {
		_, err = devtools.Call(ctx, e.frame.Session, dom.SetFileInputFiles, dom.SetFileInputFilesParams{Files: paths, ObjectID: object})
	}
	return err
}
