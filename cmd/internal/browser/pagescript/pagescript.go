// Package pagescript contains the JavaScript that runs in an isolated world of each
// document, and the Go types of the values that it exchanges.
package pagescript

import (
	_ "embed"

	"github.com/reprise/reprise/session"
)

var (
	//go:embed elements.js
	elementsSource string
	//go:embed locators.js
	locatorsSource string
	//go:embed capture.js
	captureSource string
	//go:embed playback.js
	playbackSource string
)

// BuildCaptureScript returns the script that sends a [Message] for each input of the tester.
func BuildCaptureScript() string { return buildScript(captureSource) }

// BuildPlaybackScript returns the script that finds and prepares the targets of actions.
func BuildPlaybackScript() string { return buildScript(playbackSource) }

// buildScript wraps the sources in a function, since the browser can evaluate the script
// twice for one window: a popup's first document reuses the window of about:blank.
func buildScript(entrySource string) string {
	return "(() => {\n\"use strict\";\nif (globalThis.reprise) return;\n" + elementsSource + locatorsSource + entrySource + "})()"
}

// MessageType identifies what a [Message] reports.
type MessageType string

// The types of message. All but ActionMessage and TraverseMessage update the latest action on ElementID.
const (
	ActionMessage   MessageType = "action"
	TextMessage     MessageType = "text"     // further input in the same field
	DropMessage     MessageType = "drop"     // the click became a drag
	ToggleMessage   MessageType = "toggle"   // the click changed a checkbox or radio button
	FileMessage     MessageType = "file"     // the content of a selected file
	TraverseMessage MessageType = "traverse" // a script is navigating through the history
)

// A Message is sent by the capture script.
type Message struct {
	Type      MessageType    `json:"type"`
	Time      int64          `json:"time"`      // in Unix milliseconds
	ElementID int            `json:"elementId"` // unique within the document
	Action    session.Action `json:"action"`
	FileIndex int            `json:"fileIndex"`
	Content   []byte         `json:"content"`
}

// A Query is the argument of findCandidates.
type Query struct {
	Target *session.Element `json:"target"`
	// AnyLocator accepts an element that matches only some of the locators.
	AnyLocator    bool `json:"anyLocator"`
	IncludeHidden bool `json:"includeHidden"`
}

// A Candidate is an element that matches a [Query] if tokens with digits are ignored.
type Candidate struct {
	URL     string `json:"url"` // of its document
	Name    string `json:"name"`
	Row     string `json:"row"`
	Keys    string `json:"keys"`
	Visible bool   `json:"visible"`
	// Scripted is true if a script has dispatched an input or change event on the element.
	Scripted bool `json:"scripted"`
}

// A Command is the argument of the functions that operate on one candidate.
type Command struct {
	Index      int              `json:"index"`
	Target     *session.Element `json:"target,omitzero"`
	SelectText bool             `json:"selectText"`
	Value      string           `json:"value"`
	Labels     []string         `json:"labels"`
}

// A PointerLocation is the result of locatePointer, in the coordinates of the frame.
type PointerLocation struct {
	Point      session.Point  `json:"point"`
	Obstacle   string         `json:"obstacle"`   // why the element cannot be clicked, or ""
	HoverPoint *session.Point `json:"hoverPoint"` // where hovering may remove the obstacle
}

// A ControlState is the result of getControlState.
type ControlState struct {
	Value          string `json:"value"`
	Checked        bool   `json:"checked"`
	Disabled       bool   `json:"disabled"`
	IsNativePicker bool   `json:"isNativePicker"`
}

// A PageState is the result of getPageState.
type PageState struct {
	URL         string   `json:"url"`
	Loaded      bool     `json:"loaded"`
	IsAnimating bool     `json:"isAnimating"`
	Lines       []string `json:"lines"`
}
