// A control with data-key is clicked or focused by that key.
import { h } from "../lib/dom.js";
import { openDialog } from "../lib/forms.js";

const shortcuts = [
  ["r", "Record"],
  ["i", "Import a file"],
  ["m", "Mark a step or add a note, while recording"],
  ["1 … 8", "Go to a tab"],
  ["/", "Search"],
  ["↓ ↑ j k", "Next and previous exchange"],
  ["→ ←", "Expand and collapse a page’s resources"],
  ["c", "Copy as curl"],
  ["e", "Edit and send again"],
  ["o", "Turn the exchange into a mock rule"],
  ["u", "Undo a scenario edit, under Values"],
  ["p", "Run, pause or resume"],
  ["Esc", "Close, or leave a field"],
  ["Ctrl Enter", "Confirm a dialog"],
  ["t", "Light or dark"],
];

export function openKeysDialog() {
  const rows = shortcuts.map(([keys = "", description]) => [
    h(
      "dt",
      {},
      keys.split(" ").map((key) => (key === "…" ? key : h("kbd", {}, key))),
    ),
    h("dd", {}, description),
  ]);
  openDialog("Keyboard shortcuts", h("dl", "shortcuts", rows));
}

export function listenForKeys() {
  addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || document.querySelector("dialog[open]")) return;
    if (target instanceof HTMLElement && target.matches("input:not([type=checkbox]), textarea, select")) {
      if (key === "Escape") target.blur();
      return;
    }
    const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (!(control instanceof HTMLElement)) return;
    event.preventDefault();
    if (control instanceof HTMLInputElement) control.focus();
    else control.click();
  });
}
