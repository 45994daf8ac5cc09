package devtools

import (
	"context"
	json "encoding/json/v2"
	"errors"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/runtime"

	"github.com/reprise/reprise/session"
)

// A Frame is the isolated world of one document. A navigation replaces it with another Frame.
type Frame struct {
	ID        cdp.FrameID
	Session   *Session
	ContextID runtime.ExecutionContextID
	uniqueID  string
}

// IsMain reports whether the frame is the top-level one of its tab.
func (f *Frame) IsMain() bool { return f.Session.Tab.IsMainFrame(f.ID) }

func (c *Client) addFrame(s *Session, e runtime.EventExecutionContextCreated) {
	var data struct {
		FrameID cdp.FrameID `json:"frameId"`
	}
	if e.Context.Name != worldName || json.Unmarshal(e.Context.AuxData, &data) != nil {
		return
	}
	c.removeFrames(func(f *Frame) bool { return f.ID == data.FrameID })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frames = append(c.frames, &Frame{ID: data.FrameID, Session: s, ContextID: e.Context.ID, uniqueID: e.Context.UniqueID})
}

func (c *Client) removeFrames(matches func(*Frame) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frames = slices.DeleteFunc(c.frames, matches)
}

// ListFrames returns the current frames for which matches is true.
func (c *Client) ListFrames(matches func(*Frame) bool) []*Frame {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.frames), func(f *Frame) bool { return !matches(f) })
}

// FindFrame returns the first current frame for which matches is true, or nil.
func (c *Client) FindFrame(matches func(*Frame) bool) *Frame {
	if frames := c.ListFrames(matches); len(frames) > 0 {
		return frames[0]
	}
	return nil
}

// GetMainFrame returns the tab's top-level frame, or nil during a navigation.
func (c *Client) GetMainFrame(t *Tab) *Frame {
	return c.FindFrame(func(f *Frame) bool { return t.IsMainFrame(f.ID) })
}

// A ScriptError is an exception that the injected script threw.
type ScriptError struct{ Message string }

func (e *ScriptError) Error() string { return e.Message }

func (f *Frame) callFunction(ctx context.Context, function string, byValue bool, argument any) (*runtime.RemoteObject, error) {
	encoded, err := json.Marshal(argument, jsonOptions)
	if err != nil {
		return nil, err
	}
	reply, err := Call(ctx, f.Session, runtime.CallFunctionOn, runtime.CallFunctionOnParams{
		FunctionDeclaration: "(argument) => reprise." + function + "(argument)", Arguments: []*runtime.CallArgument{{Value: encoded}},
		UniqueContextID: f.uniqueID, ReturnByValue: &byValue,
	})
	if err == nil && reply.ExceptionDetails != nil {
		firstLine, _, _ := strings.Cut(DescribeException(reply.ExceptionDetails), "\n")
		return nil, &ScriptError{strings.TrimPrefix(firstLine, "Error: ")}
	}
	return reply.Result, err
}

// DescribeException returns the message of an exception, followed by its stack trace.
func DescribeException(e *runtime.ExceptionDetails) string {
	if e.Exception == nil {
		return e.Text
	}
	return DescribeValue(e.Exception)
}

// DescribeValue returns a JavaScript value as the console would print it.
func DescribeValue(value *runtime.RemoteObject) string {
	var text string
	if value.Description != "" {
		return value.Description
	} else if json.Unmarshal(value.Value, &text, jsonOptions) == nil {
		return text
	}
	return string(value.Value)
}

// Invoke calls the injected script's reprise.FUNCTION with one argument, and decodes the result.
func Invoke[R any](ctx context.Context, f *Frame, function string, argument any) (result R, err error) {
	object, err := f.callFunction(ctx, function, true, argument)
	if err == nil && len(object.Value) > 0 {
		err = json.Unmarshal(object.Value, &result, jsonOptions)
	}
	return result, err
}

// InvokeForObject is [Invoke] for a function that returns a DOM node.
func (f *Frame) InvokeForObject(ctx context.Context, function string, argument any) (runtime.RemoteObjectID, error) {
	object, err := f.callFunction(ctx, function, false, argument)
	if err != nil {
		return "", err
	}
	return object.ObjectID, nil
}

// InvokeWithNode calls reprise.FUNCTION with a DOM node, which need not be in the document.
func (f *Frame) InvokeWithNode(ctx context.Context, function string, node cdp.BackendNodeID) error {
	resolved, err := Call(ctx, f.Session, dom.ResolveNode, dom.ResolveNodeParams{BackendNodeID: node, ExecutionContextID: f.ContextID})
	if err == nil {
		_, err = Call(ctx, f.Session, runtime.CallFunctionOn, runtime.CallFunctionOnParams{
			FunctionDeclaration: "function () { reprise." + function + "(this) }", ObjectID: resolved.Object.ObjectID,
		})
	}
	return err
}

// GetOffset returns the position of the frame's viewport within that of its tab.
func (f *Frame) GetOffset(ctx context.Context) (offset session.Point, err error) {
	// A box is relative to the topmost frame of its process, so there is one term per process.
	for s, id := f.Session, f.ID; !s.Tab.IsMainFrame(id); id = s.rootID {
		if id == s.rootID {
			s = s.parent
		}
		owner, err := Call(ctx, s, dom.GetFrameOwner, dom.GetFrameOwnerParams{FrameID: id})
		if err != nil {
			return offset, err
		}
		box, err := Call(ctx, s, dom.GetBoxModel, dom.GetBoxModelParams{BackendNodeID: owner.BackendNodeID})
		if err != nil {
			return offset, err
		}
		if len(box.Model.Content) < 2 {
			return offset, errors.New("the iframe has no content box")
		}
		offset.X, offset.Y = offset.X+box.Model.Content[0], offset.Y+box.Model.Content[1]
	}
	return offset, nil
}
