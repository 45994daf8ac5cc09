// A request, response or message: its fields, and its body in each view.
import { download, fetchBlob } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { formatSize } from "../lib/format.js";
import { copyToClipboard, createButton, createNotice, createTabList } from "../lib/widgets.js";
import { createCodeView, createTokenView } from "./code.js";
import { formatHexLines, splitTextLines, tokenizeJSONLines, tokenizeXMLLines } from "./syntax.js";
import { openValueDialog } from "./value.js";

/** @import { Field, Part, StepRef } from "../api.js" */
/** @typedef {StepRef & {from: string}} Origin the location of a part in a session */
/** @typedef {((field: Field) => void) | undefined} Opener */

/** The sections that the tester has expanded or collapsed, for every exchange. @type {Map<string, boolean>} */
const expandedSections = new Map();
let lastView = "";

/** @param {string} title @param {Field[]} fields @param {boolean} isOpenByDefault @param {Opener} open */
function createSection(title, fields, isOpenByDefault, open) {
  if (fields.length === 0) return undefined;
  const rows = fields.map((field) => [h("dt", {}, field.name), h("dd", {}, createTokenView(["", field.value, field], open))]);
  const summary = h(
    "summary",
    { onclick: () => expandedSections.set(title, !element.open) },
    title,
    h("span", "count", String(fields.length)),
  );
  const element = h("details", { className: "fields", open: expandedSections.get(title) ?? isOpenByDefault }, summary, h("dl", {}, rows));
  return element;
}

/** @param {Origin} origin */
const getBodyQuery = ({ session, id, message, from }) => ({ session, from, id: String(id), message: String(message) });

/** @param {Part} part @param {Origin | undefined} origin @param {Opener} open */
function createBodyView(part, origin, open) {
  const { bytes = "", text, lines, media } = part;
  /** @type {Record<string, (() => HTMLElement) | false>} */
  const views = {
    // In an img, even SVG runs no script and loads nothing.
    Image:
      /^image\/[\w.+-]+$/.test(media) &&
      !part.partial &&
      (() => h("div", "picture", h("img", { src: `data:${media};base64,${bytes}`, alt: "The body" }))),
    Decoded: lines.length > 0 && (() => createCodeView(tokenizeXMLLines(lines), { open })),
    Formatted: part.codec === "json" && text !== "" && (() => createCodeView(tokenizeJSONLines(text))),
    Raw: text !== "" && (() => createCodeView(splitTextLines(text))),
    Hex: () => createCodeView(formatHexLines(bytes), { kind: "hex" }),
  };
  const content = h("div");
  const names = Object.keys(views).filter((name) => views[name]);
  const picker = createTabList(
    "segments",
    names.map((name) => [name, name]),
    (!views.Image && lastView) || (part.codec === "script" ? "Raw" : ""),
    (name) => setChildren(content, (views[name] || undefined)?.()),
  );
  picker.onclick = ({ target }) => {
    if (target instanceof HTMLButtonElement) lastView = target.value;
  };
  const copyBody = async () => {
    const completeText = part.partial && origin ? await (await fetchBlob("body", getBodyQuery(origin))).text() : text;
    await copyToClipboard(completeText, "the body");
  };
  return [
    h(
      "div",
      "bodybar",
      picker,
      h("span", "muted grow", [part.codec || media, formatSize(part.size)].filter(Boolean).join(" · ")),
      text && (origin || !part.partial) && createButton("Copy the body", copyBody, { icon: "copy", kind: "icon-only" }),
      origin &&
        createButton(
          "Download the body",
          () => download("body", getBodyQuery(origin), `${origin.session}-${origin.id}-${origin.from}.bin`),
          {
            icon: "save",
            kind: "icon-only",
          },
        ),
    ),
    part.warning && createNotice("warn", part.warning),
    part.partial && createNotice("info", "It is large, so only its beginning is shown. Copy and Download take all of it."),
    content,
  ];
}

/** Values can be clicked if the part has an origin. @param {Part} part @param {Origin} [origin] */
export function createPartView(part, origin) {
  /** @type {Opener} */
  const open = origin && ((field) => openValueDialog(origin, field));
  const bodiless = part.size === 0;
  return [
    createSection("Path", part.segments, false, open),
    createSection("Query", part.query, true, open),
    createSection("Headers", part.header, bodiless, open),
    createSection("Cookies", part.cookies, bodiless, open),
    createSection("Trailers", part.trailer, true, open),
    bodiless ? h("p", "muted padded", "No body.") : createBodyView(part, origin, open),
  ];
}
