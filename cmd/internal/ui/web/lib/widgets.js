// Components that the views share.
import { createIcon, h, setChildren } from "./dom.js";
import { formatCount, getErrorMessage } from "./format.js";

/** @import { Child, Icon } from "./dom.js" */

const toasts = h("div", { className: "toasts", role: "status", popover: "manual" });

/** @param {string} text @param {"" | "error"} tone @param {HTMLElement} [action] */
export function showToast(text, tone = "", action = undefined) {
  const element = h("div", { className: `toast ${tone}`, onclick: () => element.remove() }, text, action);
  setChildren(toasts, element);
  // Showing it again raises it above an open dialog.
  document.body.append(toasts);
  toasts.showPopover();
  setTimeout(() => element.remove(), (action ? 8000 : 2500) + text.length * 50);
}

/** Runs a task and shows its failure. @param {() => unknown} task */
export async function runAndReport(task) {
  try {
    await task();
  } catch (error) {
    showToast(getErrorMessage(error), "error");
  }
}

/**
 * A button ignores clicks while its action runs, unless it is repeatable. With the class "icon-only" its label is only a tooltip.
 * @param {string} label @param {() => unknown} action @param {{icon?: Icon, kind?: string, key?: string, isRepeatable?: boolean}} options
 */
export function createButton(label, action, { icon: name, kind = "", key, isRepeatable = false } = {}) {
  const isIconOnly = kind.includes("icon-only");
  const title = key ? `${label} (${key})` : isIconOnly ? label : "";
  const element = h(
    "button",
    { type: "button", className: `button ${kind}`, title, ariaLabel: label },
    name && createIcon(name),
    !isIconOnly && label,
  );
  if (key) element.dataset.key = key;
  element.onclick = async () => {
    if (element.ariaBusy) return;
    if (!isRepeatable) element.ariaBusy = "true";
    await runAndReport(action);
    element.ariaBusy = null;
  };
  return element;
}

/** @param {string} text @param {string} what */
export async function copyToClipboard(text, what) {
  await navigator.clipboard.writeText(text);
  showToast(`Copied ${what}.`);
}

/** @param {string} text */
export const createCopyableText = (text) =>
  h(
    "span",
    "copyable",
    h("code", {}, text),
    createButton(`Copy ${text}`, () => copyToClipboard(text, text), { icon: "copy", kind: "icon-only" }),
  );

/**
 * A row of tabs, of which one is selected. It calls onSelect immediately with the initial one.
 * @template {string} Key
 * @param {string} kind @param {[Key, Child][]} tabs @param {string} initialKey @param {(key: Key) => void} onSelect
 */
export function createTabList(kind, tabs, initialKey, onSelect) {
  const buttons = tabs.map(([key, label]) =>
    h("button", { type: "button", role: "tab", value: key, onclick: () => selectTab(key) }, label),
  );
  /** @param {Key} key */
  function selectTab(key) {
    for (const b of buttons) b.ariaSelected = String(b.value === key);
    onSelect(key);
  }
  const first = tabs.find(([key]) => key === initialKey) ?? tabs[0];
  if (first) selectTab(first[0]);
  return h("div", { className: kind, role: "tablist" }, buttons);
}

/** @param {string} title @param {Child} text @param {Child[]} actions */
export const createEmptyState = (title, text, ...actions) =>
  h("div", "empty", h("h3", {}, title), h("p", {}, text), h("div", "row", actions));

/** @param {"info" | "success" | "warn" | "error"} tone @param {Child[]} text */
export const createNotice = (tone, ...text) => h("div", { className: `notice ${tone}`, role: tone === "error" ? "alert" : "note" }, text);

/** @param {number | undefined} status @param {string} otherwise */
export const createStatusBadge = (status, otherwise = "") =>
  h("span", `status s${status ? Math.floor(status / 100) : otherwise}`, status ? String(status) : otherwise);

/** @param {string} title @param {Child} aside @param {Child[]} content */
export const createCard = (title, aside, ...content) =>
  h("section", { className: "card", ariaLabel: title }, h("header", {}, h("h3", {}, title), aside), content);

const itemsPerPage = 100;

/**
 * Renders the first items into container, and returns a button that renders more.
 * @template Item @param {HTMLElement} container @param {Item[]} items @param {(item: Item, index: number) => Node} render @param {number} count
 */
export function appendInPages(container, items, render, count = itemsPerPage) {
  let shownCount = 0;
  const footer = h("div", "padded");
  function appendPage() {
    container.append(...items.slice(shownCount, count).map((item, index) => render(item, shownCount + index)));
    [shownCount, count] = [count, count * 3];
    footer.hidden = shownCount >= items.length;
    setChildren(footer, !footer.hidden && createButton(`Show more of ${formatCount(items.length)}`, appendPage));
  }
  appendPage();
  return footer;
}

/** A table of any length. Headings that end in a space are those of numeric columns. @template Item @param {string[]} headings @param {Item[]} items @param {(item: Item, index: number) => Child[]} renderCells @param {number} count */
export function createPagedTable(headings, items, renderCells, count = itemsPerPage) {
  const getClass = (/** @type {number} */ column) => (headings[column]?.endsWith(" ") ? "numeric" : "");
  const body = h("tbody");
  const footer = appendInPages(
    body,
    items,
    (item, index) =>
      h(
        "tr",
        {},
        renderCells(item, index).map((cell, column) => h("td", getClass(column), cell)),
      ),
    count,
  );
  return [
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          headings.map((text, column) => h("th", getClass(column), text)),
        ),
      ),
      body,
    ),
    footer,
  ];
}

/** @param {string[]} headings @param {Child[][]} rows */
export const createTable = (headings, rows) => createPagedTable(headings, rows, (row) => row, rows.length);

/** @type {WeakMap<Element, object>} */
const latest = new WeakMap();

/**
 * Renders the result of task, or its error, into element. Only the latest task renders.
 * @template {HTMLElement} E @param {E} element @param {() => Promise<Child>} task
 */
export function renderAsync(element, task) {
  latest.set(element, task);
  element.ariaBusy = "true";
  task()
    .catch((error) => createNotice("error", getErrorMessage(error)))
    .then((content) => {
      if (latest.get(element) !== task) return;
      element.ariaBusy = null;
      setChildren(element, content);
    });
  return element;
}
