package session

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ActionKind is the type of a browser action.
type ActionKind string

// The kinds of action, with the meaning of [Action.Value] where it has one.
const (
	ActionNavigate     ActionKind = "navigate" // the URL
	ActionBack         ActionKind = "back"
	ActionForward      ActionKind = "forward"
	ActionReload       ActionKind = "reload"
	ActionClick        ActionKind = "click" // "right" or "middle" for those buttons
	ActionDrag         ActionKind = "drag"
	ActionHover        ActionKind = "hover"
	ActionFill         ActionKind = "fill"   // the field's complete text
	ActionPress        ActionKind = "press"  // the key, such as "Enter" or "Control+s"
	ActionSelect       ActionKind = "select" // the labels of the selected options, one per line
	ActionCheck        ActionKind = "check"
	ActionUncheck      ActionKind = "uncheck"
	ActionUpload       ActionKind = "upload"
	ActionAccept       ActionKind = "accept" // the text entered in a prompt dialog
	ActionDismiss      ActionKind = "dismiss"
	ActionAuthenticate ActionKind = "authenticate" // the password for HTTP Basic authentication
	ActionNewTab       ActionKind = "newTab"       // opened by the tester
	ActionPopup        ActionKind = "popup"        // opened by a page
	// ActionWait has no input. A recording ends with one, which stores the final page state.
	ActionWait ActionKind = "wait"
)

// An Action is one input of the tester in the browser. The JSON names are part of the
// storage format.
type Action struct {
	ID   int        `json:"id"` // from 1, in order of capture
	At   time.Time  `json:"at"`
	Kind ActionKind `json:"kind"`
	Tab  int        `json:"tab,omitzero"` // from 0, in order of opening
	// URL is that of the document in which the action occurred; for ActionAuthenticate, the origin.
	URL      string `json:"url,omitzero"`
	InFrame  bool   `json:"inFrame,omitzero"` // the document is that of an iframe
	Viewport Size   `json:"viewport,omitzero"`

	Target     *Element `json:"target,omitzero"`
	DropTarget *Element `json:"dropTarget,omitzero"` // of ActionDrag
	Value      string   `json:"value,omitzero"`
	Secret     bool     `json:"secret,omitzero"`     // Value is a password or another credential
	User       string   `json:"user,omitzero"`       // of ActionAuthenticate
	Message    string   `json:"message,omitzero"`    // of a dialog
	Modifiers  string   `json:"modifiers,omitzero"`  // keys pressed during a click, such as "Control+Shift"
	ClickCount int      `json:"clickCount,omitzero"` // 2 for a double click; 1 for a field that was clicked before ActionFill
	// Synthetic is true if a script of the page dispatched the event.
	Synthetic bool   `json:"synthetic,omitzero"`
	Files     []File `json:"files,omitzero"`

	// NewText lists lines of visible text that appeared in the document since the previous action.
	NewText       []string `json:"newText,omitzero"`
	ConsoleErrors []string `json:"consoleErrors,omitzero"` // logged between this action and the next
	Screenshot    Body     `json:"-"`                      // a JPEG of the viewport
}

// An Element identifies the target of an action with several locators.
type Element struct {
	Role   string `json:"role,omitzero"` // the ARIA role
	Name   string `json:"name,omitzero"` // the accessible name
	Label  string `json:"label,omitzero"`
	TestID string `json:"testId,omitzero"`
	Text   string `json:"text,omitzero"`
	CSS    string `json:"css,omitzero"`

	// MatchCount is the number of elements that all locators matched, and MatchIndex is
	// this element's index among them.
	MatchCount int `json:"matchCount,omitzero"`
	MatchIndex int `json:"matchIndex,omitzero"`
	// Row is the text of the enclosing table row or list item, RowDepth levels up.
	Row      string `json:"row,omitzero"`
	RowDepth int    `json:"rowDepth,omitzero"`
	// Keys are the values of attributes that may contain a record's id, such as href.
	Keys string `json:"keys,omitzero"`
	// Position is "first", "middle" or "last" among the rows whose text was equal except for
	// numbers, or "" if there was no such row.
	Position string `json:"position,omitzero"`

	Box    Rect  `json:"box,omitzero"`    // in the viewport of the element's document
	Offset Point `json:"offset,omitzero"` // of the pointer within Box
}

// A Point is a position in CSS pixels.
type Point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// A Size is a width and a height in CSS pixels.
type Size struct {
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

// A Rect is a rectangle by its top left corner and its size.
type Rect struct {
	Point
	Size
}

// A File is one that the tester selected for upload.
type File struct {
	Name     string `json:"name"`
	Content  Body   `json:"-"`
	TooLarge bool   `json:"tooLarge,omitzero"` // Content was not captured
}

// Clone returns a copy that shares only body data with a.
func (a *Action) Clone() *Action {
	clone := *a
	for _, element := range []**Element{&clone.Target, &clone.DropTarget} {
		if *element != nil {
			*element = new(**element)
		}
	}
	clone.Files, clone.NewText, clone.ConsoleErrors = slices.Clone(a.Files), slices.Clone(a.NewText), slices.Clone(a.ConsoleErrors)
	return &clone
}

// ListStrings returns pointers to every string of a that originated from the tester or the page.
func (a *Action) ListStrings() []*string {
	all := []*string{&a.URL, &a.Value, &a.User, &a.Message}
	for _, e := range []*Element{a.Target, a.DropTarget} {
		if e != nil {
			all = append(all, &e.Name, &e.Label, &e.TestID, &e.Text, &e.CSS, &e.Row, &e.Keys)
		}
	}
	for i := range a.Files {
		all = append(all, &a.Files[i].Name)
	}
	for _, lines := range [][]string{a.NewText, a.ConsoleErrors} {
		for i := range lines {
			all = append(all, &lines[i])
		}
	}
	return all
}

// ListBodies returns pointers to the screenshot and to the content of each file.
func (a *Action) ListBodies() []*Body {
	bodies := []*Body{&a.Screenshot}
	for i := range a.Files {
		bodies = append(bodies, &a.Files[i].Content)
	}
	return bodies
}

// Title names the action, such as "Click Sign in". It contains no entered text and no
// URL query, so that it can name a step.
func (a *Action) Title() string {
	target := a.Target.Title()
	switch a.Kind {
	case ActionNavigate:
		address, _, _ := strings.Cut(a.Value, "?")
		address, _, _ = strings.Cut(address, "#")
		if parts := strings.SplitN(address, "/", 4); len(parts) == 4 {
			return "Open /" + parts[3]
		}
		return "Open /"
	case ActionBack, ActionForward:
		return "Go " + string(a.Kind)
	case ActionClick:
		if a.Value != "" {
			return capitalize(a.Value) + "-click " + target
		} else if a.ClickCount > 1 {
			return "Double-click " + target
		}
	case ActionDrag:
		return "Drag " + target + " to " + a.DropTarget.Title()
	case ActionPress:
		if a.Target == nil {
			return "Press " + a.Value
		}
		return "Press " + a.Value + " in " + target
	case ActionUpload:
		return "Choose a file"
	case ActionAccept, ActionDismiss:
		target = "the dialog"
	case ActionReload:
		target = "the page"
	case ActionAuthenticate:
		return "Enter HTTP credentials"
	case ActionNewTab:
		return "Open tab " + strconv.Itoa(a.Tab+1)
	case ActionPopup:
		return "Switch to the new tab"
	case ActionWait:
		if a.Target == nil {
			return "Result"
		}
		return "Wait for " + target
	}
	return capitalize(string(a.Kind)) + " " + target
}

// FormatDetail returns what the title omits: the URL, the entered text, the file names, the
// dialog's message, or the row of an element that every row has. A secret is masked.
func (a *Action) FormatDetail() string {
	value := a.Value
	if a.Secret {
		value = "••••••••"
	}
	switch a.Kind {
	case ActionNavigate, ActionFill, ActionSelect:
		return value
	case ActionAuthenticate:
		return a.User + " / " + value
	case ActionAccept, ActionDismiss:
		return strings.TrimSpace(a.Message + " " + value)
	}
	if a.Target != nil && a.Target.MatchCount > 1 && a.Target.RowDepth > 0 && a.Target.Row != "" {
		return "in row: " + (&Element{Text: a.Target.Row}).Title()
	}
	var names []string
	for _, file := range a.Files {
		names = append(names, file.Name)
	}
	return strings.Join(names, ", ")
}

// GetTargetArea returns the target's box in percent of the screenshot, or nil if it is unknown.
func (a *Action) GetTargetArea() *Rect {
	if a.Target == nil || a.InFrame || a.Target.Box.Width == 0 || a.Viewport.Width == 0 || a.Viewport.Height == 0 {
		return nil
	}
	box, scaleX, scaleY := a.Target.Box, 100/a.Viewport.Width, 100/a.Viewport.Height
	return &Rect{Point{box.X * scaleX, box.Y * scaleY}, Size{box.Width * scaleX, box.Height * scaleY}}
}

func capitalize(word string) string {
	end := min(1, len(word))
	return strings.ToUpper(word[:end]) + word[end:]
}

// Title returns the element's most readable locator, truncated to 50 characters.
func (e *Element) Title() string {
	if e == nil {
		return "the page"
	}
	title := []rune(cmp.Or(strings.TrimRight(cmp.Or(e.Name, e.Label, e.Text), ":* "), e.TestID, e.describeSelector()))
	if len(title) > 50 {
		return string(title[:49]) + "…"
	}
	return string(title)
}

// selectorPattern matches the tag of a compound selector, and its id, name attribute or first class.
var selectorPattern = regexp.MustCompile(`^([\w-]*)(?:\[type=\w+\])?(?:(?:[#.]|\[name="|.*?:has\(.*\.)([\w-]+))?`)

// describeSelector names an element that has no text, such as "the close button" for button#close.
func (e *Element) describeSelector() string {
	match := selectorPattern.FindStringSubmatch(e.CSS[strings.LastIndexByte(e.CSS, ' ')+1:])
	tag, words := match[1], strings.FieldsFunc(match[2], func(r rune) bool { return r == '-' || r == '_' })
	noun := cmp.Or(e.Role, map[string]string{"a": "link", "input": "field", "textarea": "field", "svg": "icon", "i": "icon", "img": "image"}[tag])
	if noun == "textbox" {
		noun = "field"
	}
	if len(words) == 0 {
		noun = cmp.Or(noun, strings.TrimSpace(tag+" element"))
	}
	if noun != "" && !slices.Contains(words, noun) {
		words = append(words, noun)
	}
	return "the " + strings.Join(words, " ")
}
