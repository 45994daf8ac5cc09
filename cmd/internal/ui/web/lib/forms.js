// Inputs and dialogs.
import { h, setChildren } from "./dom.js";
import { getErrorMessage } from "./format.js";
import { createButton, createNotice } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/** @param {string} value @param {string} placeholder @param {Partial<HTMLInputElement>} more */
export const createInput = (value = "", placeholder = "", more = {}) =>
  h("input", { value, placeholder, spellcheck: false, autocomplete: "off", ...more });

/** @param {number | ""} value @param {string} placeholder */
export const createNumberInput = (value, placeholder = "") =>
  createInput(String(value), placeholder, { type: "number", min: "0", step: "any" });

/** @param {string} value @param {number} rows @param {string} placeholder */
export const createTextArea = (value, rows, placeholder = "") => h("textarea", { value, rows, placeholder, spellcheck: false });

/** @param {Record<string, string>} labels by value @param {string} [selectedValue] */
export const createSelect = (labels, selectedValue) =>
  h(
    "select",
    {},
    Object.entries(labels).map(([value, label]) => h("option", { value, selected: value === selectedValue }, label)),
  );

/** @param {string} label @param {HTMLElement} control @param {Child} [help] @param {string} kind */
export function createField(label, control, help, kind = "") {
  control.ariaLabel = label;
  return h("label", `field ${kind}`, h("span", {}, label), control, help && h("small", {}, help));
}

/** @param {Child} label @param {boolean} checked @returns {[HTMLElement, HTMLInputElement]} */
export function createCheckbox(label, checked = false) {
  const box = h("input", { type: "checkbox", checked });
  return [h("label", "check", box, label), box];
}

/**
 * Keeps an input's value while the tab is open, also after its view is closed.
 * @template {HTMLInputElement | HTMLSelectElement} E @param {string} key @param {E} control
 */
export function persistValue(key, control) {
  control.value = sessionStorage.getItem(key) ?? control.value;
  control.addEventListener("input", () => sessionStorage.setItem(key, control.value));
  return control;
}

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {() => Promise<unknown>} run
 * @property {boolean} [keepsOpen]
 * @property {string} [kind]
 */

/**
 * Opens a dialog. Enter runs the last action. If one fails, the dialog shows the error and keeps its input.
 * Esc and Close ask before they discard typed input.
 * @param {string} title @param {Child} content @param {Action[]} actions @param {string} kind
 */
export function openDialog(title, content, actions = [], kind = "") {
  const errorArea = h("div", "dialog-error");
  /** @param {Action} action */
  const runAction = async (action) => {
    setChildren(errorArea);
    try {
      await action.run();
      if (!action.keepsOpen) element.close();
    } catch (error) {
      setChildren(errorArea, createNotice("error", getErrorMessage(error)));
    }
  };
  let hasTypedInput = false;
  function focusFirstField() {
    const first = body.querySelector("input, textarea");
    if (first instanceof HTMLElement) first.focus();
  }
  function requestClose() {
    if (!hasTypedInput || actions.length === 0) return element.close();
    const keepEditing = createButton("Keep editing", () => {
      setChildren(errorArea);
      focusFirstField();
    });
    const discard = createButton("Discard", () => element.close(), { kind: "danger" });
    setChildren(errorArea, createNotice("warn", h("div", "row", h("span", "grow", "Discard your changes?"), keepEditing, discard)));
    keepEditing.focus();
  }
  const buttons = actions.map((a) =>
    createButton(a.label, () => runAction(a), { kind: a.kind ?? (a === actions.at(-1) ? "primary" : "") }),
  );
  const body = h("div", "content", content);
  /** @type {HTMLDialogElement} */
  const element = h(
    "dialog",
    { className: kind, ariaLabel: title, onclose: () => element.remove() },
    h("header", {}, h("h2", {}, title), createButton("Close", requestClose, { icon: "close", kind: "icon-only" })),
    body,
    errorArea,
    actions.length > 0 &&
      h(
        "footer",
        {},
        createButton("Cancel", () => element.close(), { kind: "subtle" }),
        buttons,
      ),
  );
  element.oninput = ({ target }) => {
    hasTypedInput ||= !(target instanceof Element && target.matches("select, [type=checkbox]"));
  };
  // Esc arrives as a cancel event while no control of the dialog has the focus.
  element.oncancel = (event) => {
    event.preventDefault();
    requestClose();
  };
  element.onkeydown = (event) => {
    if (event.key === "Escape" && !event.isComposing) {
      event.preventDefault();
      requestClose();
    }
    if (event.key !== "Enter" || event.isComposing) return;
    if (event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey) {
      event.preventDefault();
      buttons.at(-1)?.click();
    }
  };
  document.body.append(element);
  element.showModal();
  focusFirstField();
  return element;
}
