// Shows lines of code, alone or next to others.
import { h, setCSSProperties } from "../lib/dom.js";
import { formatQuantity } from "../lib/format.js";
import { createButton, createEmptyState } from "../lib/widgets.js";
import { search } from "./highlight.js";
import { splitTextLines, tokenizeXMLLines } from "./syntax.js";

/** @import { Field, Part } from "../api.js" */
/** @import { CodeLine, Token } from "./syntax.js" */

const linesPerPage = 500;
const charactersPerPage = 50_000;

/** Appends text to element, with a button for the rest of a long text. @param {HTMLElement} element @param {string} text */
function appendText(element, text) {
  element.append(text.slice(0, charactersPerPage));
  const rest = text.slice(charactersPerPage);
  if (rest === "") return;
  const more = createButton(`Show more of ${formatQuantity(rest.length, "character")}`, () => {
    more.remove();
    appendText(element, rest);
  });
  more.addEventListener("click", (event) => event.stopPropagation());
  element.append(more);
}

/** A value that opens on a click, unless that click ended a selection. @param {Token} token @param {(field: Field) => void} [open] */
export function createTokenView([kind, text, field], open) {
  const element = h("span", kind);
  appendText(element, text);
  if (!field || !open) return element;
  return Object.assign(element, {
    className: `${kind} selectable`,
    role: "button",
    tabIndex: 0,
    onclick: () => getSelection()?.isCollapsed !== false && open(field),
    onkeyup: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && open(field),
  });
}

/** @param {CodeLine[]} lines @param {{open?: ((field: Field) => void) | undefined, marked?: Set<CodeLine>, kind?: string}} options */
export function createCodeView(lines, { open, marked = new Set(), kind = "" } = {}) {
  const element = h("div", `code ${kind}`);
  let shown = 0;
  /** @param {number} upTo */
  function renderLines(upTo) {
    for (const line of lines.slice(shown, upTo)) {
      element.append(
        setCSSProperties(
          h(
            "div",
            marked.has(line) ? "line marked" : "line",
            line.tokens.map((token) => createTokenView(token, open)),
          ),
          { depth: Math.min(line.depth, 24) },
        ),
      );
    }
    shown = upTo;
    if (shown >= lines.length) return;
    const more = createButton(`Show more of ${formatQuantity(lines.length, "line")}`, () => {
      more.remove();
      renderLines(shown * 3);
    });
    element.append(more);
  }
  const isMatch = (/** @type {CodeLine} */ line) => search.text && line.tokens.some(([, text]) => text.toLowerCase().includes(search.text));
  renderLines(lines.findIndex((line) => marked.has(line) || isMatch(line)) + linesPerPage);
  return element;
}

/** @param {Part} part @returns {CodeLine[]} */
function getComparableLines(part) {
  const headers = part.header.filter((field) => /^(location|content-type)$/i.test(field.name));
  /** @type {Token[][]} */
  const headerLines = [
    [["value", part.start]],
    ...headers.map(
      (field) =>
        /** @type {Token[]} */ ([
          ["key", `${field.name}: `],
          ["", field.value],
        ]),
    ),
    [],
  ];
  return [
    ...(part.start ? headerLines : []).map((tokens) => ({ depth: 0, tokens })),
    ...(part.lines.length ? tokenizeXMLLines(part.lines) : splitTextLines(part.text)),
  ];
}

/** Returns the lines that occur more often in lines than in others. @param {CodeLine[]} lines @param {CodeLine[]} others */
function findUnmatchedLines(lines, others) {
  const key = (/** @type {CodeLine} */ line) => line.tokens.map((token) => token[1]).join("");
  const pool = Map.groupBy(others, key);
  return new Set(lines.filter((line) => !pool.get(key(line))?.pop()));
}

/** Two responses, with the lines that differ marked. @param {[string, Part | undefined]} left @param {[string, Part | undefined]} right */
export function createSideBySideView(left, right, [leftKind, rightKind] = ["before", "after"]) {
  const [a, b] = [left[1] && getComparableLines(left[1]), right[1] && getComparableLines(right[1])];
  /** @param {string} title @param {CodeLine[] | undefined} lines @param {CodeLine[] | undefined} others @param {string} kind */
  function renderSide(title, lines, others, kind) {
    const code = lines
      ? createCodeView(lines, { marked: findUnmatchedLines(lines, others ?? lines), kind })
      : createEmptyState("Nothing", "There is no response on this side.");
    requestAnimationFrame(() => {
      const first = code.querySelector(".marked");
      if (first instanceof HTMLElement) code.scrollTop = first.offsetTop - 80;
    });
    return h("section", { ariaLabel: title }, h("h3", {}, title), code);
  }
  return h("div", "side-by-side", renderSide(left[0], a, b, leftKind), renderSide(right[0], b, a, rightKind));
}
