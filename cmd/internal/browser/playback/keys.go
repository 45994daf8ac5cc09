package playback

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chromedp/cdproto/input"
)

// The bits of the DevTools protocol's modifiers field.
const (
	altBit int64 = 1 << iota
	controlBit
	metaBit
	shiftBit
)

var modifierBits = map[string]int64{"Alt": altBit, "Control": controlBit, "Meta": metaBit, "Shift": shiftBit}

// virtualKeyCodes are the values of KeyboardEvent.keyCode for named keys and US punctuation.
var virtualKeyCodes = map[string]int64{
	"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "Space": 32, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36,
	"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Insert": 45, "Delete": 46, "ContextMenu": 93,
	";": 186, "=": 187, "+": 187, ",": 188, "-": 189, ".": 190, "/": 191, "?": 191, "`": 192, "[": 219, `\`: 220, "]": 221, "'": 222,
}

// macEditingCommands must be sent explicitly, since on macOS the menu bar handles their shortcuts.
var macEditingCommands = map[string]string{"a": "selectAll", "c": "copy", "v": "paste", "x": "cut", "z": "undo"}

// cutModifiers parses the leading names of a combination such as "Control+Shift+a".
func cutModifiers(combination string) (bits int64, rest string) {
	for {
		name, after, _ := strings.Cut(combination, "+")
		if modifierBits[name] == 0 {
			return bits, combination
		}
		bits, combination = bits|modifierBits[name], after
	}
}

// parseKey returns the key-down event of a combination such as "Control+Enter".
func parseKey(combination string) (event input.DispatchKeyEventParams, err error) {
	modifiers, key := cutModifiers(combination)
	event = input.DispatchKeyEventParams{Type: "keyDown", Modifiers: modifiers, Key: key, Code: key, WindowsVirtualKeyCode: virtualKeyCodes[key]}
	character, size := utf8.DecodeRuneInString(key)
	functionNumber, _ := strconv.Atoi(strings.TrimPrefix(key, "F"))
	switch upper := unicode.ToUpper(character); {
	case key == "Enter":
		event.Text = "\r"
	case key == "Space" || key == " ":
		event.Key, event.Code, event.Text, event.WindowsVirtualKeyCode = " ", "Space", " ", virtualKeyCodes["Space"]
	case size == len(key) && size > 0:
		event.Code, event.Text = "", key
		if upper >= 'A' && upper <= 'Z' {
			event.Code, event.WindowsVirtualKeyCode = "Key"+string(upper), int64(upper)
		} else if upper >= '0' && upper <= '9' {
			event.Code, event.WindowsVirtualKeyCode = "Digit"+key, int64(upper)
		}
	case character == 'F' && functionNumber >= 1 && functionNumber <= 24:
		event.WindowsVirtualKeyCode = 111 + int64(functionNumber)
	case event.WindowsVirtualKeyCode == 0:
		return event, fmt.Errorf("invalid key %q: expected a character or a key name, such as Enter or Control+s", combination)
	}
	if modifiers&^shiftBit != 0 {
		event.Text = ""
	}
	if event.Text == "" {
		event.Type = "rawKeyDown"
	}
	if command := macEditingCommands[key]; command != "" && modifiers == metaBit {
		event.Commands = []string{command}
	}
	return event, nil
}
