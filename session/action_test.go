package session_test

import (
	"testing"

	"github.com/reprise/reprise/session"
)

func TestElementWithoutTextIsNamedInWords(t *testing.T) {
	for expected, element := range map[string]session.Element{
		"the close button":      {Role: "button", CSS: "#dialog button#close"},
		"the save button":       {Role: "button", CSS: "button.save-button"},
		"the content field":     {Role: "textbox", CSS: `textarea[name="content"]`},
		"the context menu link": {CSS: "a.context-menu.muted:has(.svg.kebab)"},
		"the icon trash button": {Role: "button", CSS: "button:has(.icon.icon-trash)"},
		"the flow node":         {CSS: "rect.flow_node"},
		"the checkbox":          {Role: "checkbox", CSS: "input[type=checkbox]"},
		"the div element":       {CSS: ".list div"},
		"the element":           {},
	} {
		if title := element.Title(); title != expected {
			t.Errorf("title of %q = %q, expected %q", element.CSS, title, expected)
		}
	}
}
