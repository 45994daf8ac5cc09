// Converts bodies into lines of coloured tokens.
/** @import { Field, Line } from "../api.js" */

/** @typedef {[kind: string, text: string, field?: Field]} Token a field makes it a value that can be clicked */
/** @typedef {{depth: number, tokens: Token[]}} CodeLine */

/** The decoded tree, as XML. @param {Line[]} nodes */
export function tokenizeXMLLines(nodes) {
  /** @type {CodeLine[]} */
  const lines = [];
  /** @type {string[]} */
  const open = [];
  /** @param {string} name @returns {Token[]} */
  const end = (name) => [
    ["muted", "</"],
    ["name", name],
    ["muted", ">"],
  ];
  /** @param {number} depth */
  const closeTo = (depth) => {
    for (const [i, name] of [...open.splice(depth).entries()].reverse()) lines.push({ depth: depth + i, tokens: end(name) });
  };
  for (const node of nodes) {
    closeTo(node.depth);
    /** @type {Token[]} */
    const tokens = node.path
      ? [
          ["muted", "<"],
          ["name", node.name],
        ]
      : [["", node.value.trim()]];
    for (const attr of node.attrs)
      tokens.push(
        ["key", ` ${attr.name}`],
        ["muted", '="'],
        ["string", attr.value.replace(/[\r\n\t]/g, (c) => `&#${c.charCodeAt(0)};`), attr],
        ["muted", '"'],
      );
    if (node.parent) {
      tokens.push(["muted", ">"]);
      open.push(node.name);
    } else if (node.path && node.value) tokens.push(["muted", ">"], ["value", node.value, node], ...end(node.name));
    else if (node.path) tokens.push(["muted", "/>"]);
    lines.push({ depth: node.depth, tokens });
  }
  closeTo(0);
  return lines;
}

/** Indents JSON without parsing it, so that every number keeps its digits. @param {string} text */
export function tokenizeJSONLines(text) {
  /** @type {CodeLine} */
  let line = { depth: 0, tokens: [] };
  const lines = [line];
  /** @param {number} change */
  const next = (change) => {
    line = { depth: Math.max(0, line.depth + change), tokens: [] };
    lines.push(line);
  };
  for (const [token, string, colon] of text.matchAll(/("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],"]+/g)) {
    if (token === "}" || token === "]") next(-1);
    if (string && colon) line.tokens.push(["name", string], ["muted", ": "]);
    else line.tokens.push([string ? "string" : /^[-\w]/.test(token) ? "number" : "muted", token]);
    if (token === "{" || token === "[") next(1);
    else if (token === ",") next(0);
  }
  return lines;
}

/** Text as it is. @param {string} text @returns {CodeLine[]} */
export const splitTextLines = (text) => text.split(/\r?\n/).map((line) => ({ depth: 0, tokens: [["", line]] }));

/** @param {string} base64 @returns {CodeLine[]} */
export function formatHexLines(base64) {
  const bytes = atob(base64);
  const hex = (/** @type {number} */ n, /** @type {number} */ width) => n.toString(16).padStart(width, "0");
  return Array.from({ length: Math.ceil(bytes.length / 16) }, (_, i) => ({
    depth: 0,
    /** Made only for the lines that are shown. @returns {Token[]} */
    get tokens() {
      const row = bytes.slice(i * 16, i * 16 + 16);
      const digits = [...row]
        .map((c) => hex(c.charCodeAt(0), 2))
        .join("")
        .replace(/..../g, "$& ");
      return [
        ["muted", `${hex(i * 16, 6)}  `],
        ["", digits.padEnd(41)],
        ["string", row.replace(/[^ -~]/g, "·")],
      ];
    },
  }));
}
