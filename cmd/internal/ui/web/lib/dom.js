// Builds elements. Text only ever becomes text nodes, so nothing captured is parsed as markup.

/** @typedef {Node | string | false | undefined | Child[]} Child */

/** @param {Child[]} children @returns {(Node | string)[]} */
const flattenChildren = (children) => children.flatMap((c) => (Array.isArray(c) ? flattenChildren(c) : c ? [c] : []));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties a class, or the element's properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), typeof properties === "string" ? { className: properties } : properties);
  for (const child of flattenChildren(children)) element.append(child);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function setChildren(element, ...children) {
  element.replaceChildren();
  for (const child of flattenChildren(children)) element.append(child);
}

/** @type {WeakMap<Element, string>} */
const renderedKeys = new WeakMap();

/**
 * Renders an element only if its data has changed, so that polling preserves focus and selections.
 * @param {Element} element @param {unknown} data @param {() => Child} render
 */
export function updateIfChanged(element, data, render) {
  const key = JSON.stringify(data);
  if (renderedKeys.get(element) === key) return;
  renderedKeys.set(element, key);
  setChildren(element, render());
}

/**
 * Sets custom properties, which the content policy allows where it forbids style attributes.
 * @template {HTMLElement} E @param {E} element @param {Record<string, number | string>} values
 */
export function setCSSProperties(element, values) {
  for (const [name, value] of Object.entries(values)) element.style.setProperty(`--${name}`, String(value));
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
export function createSVGElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

const icons = {
  record: "M8 3.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9z",
  play: "M5 3.5v9l7.5-4.5z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  stop: "M4 4h8v8H4z",
  step: "M4 3.5v9l6-4.5zM12.5 3.5v9",
  flag: "M4 14V2.5h8l-2 3 2 3H4",
  note: "M3 3h10v7.5H7.5L5 13v-2.5H3z",
  up: "M8 13V3M4 7l4-4 4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  right: "M6 4l4 4-4 4",
  close: "M4 4l8 8M12 4l-8 8",
  check: "M3 8.5l3.5 3.5L13 4.5",
  minus: "M4 8h8",
  plus: "M8 3v10M3 8h10",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3",
  copy: "M6 6h7v7H6zM10 6V3H3v7h3",
  edit: "M3 13l.5-3L11 2.5 13.5 5 6 12.5z",
  trash: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9",
  save: "M8 2.5v8M5 7.5l3 3 3-3M3 13.5h10",
  open: "M8 10.5v-8M5 5.5l3-3 3 3M3 13.5h10",
  server: "M2.5 3h11v4h-11zM2.5 9h11v4h-11zM5 5h.1M5 11h.1",
  browser: "M2 3h12v10H2zM2 6h12",
  theme: "M13 9.5A5.5 5.5 0 0 1 6.5 3A5.5 5.5 0 1 0 13 9.5z",
  keys: "M1.5 4h13v8h-13zM5 9.5h6M4.5 6.5h.1M7 6.5h.1M9.5 6.5h.1M12 6.5h.1",
  help: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM6.3 6.5a1.7 1.7 0 1 1 2.5 1.5c-.6.3-.8.6-.8 1.2M8 11.2v.1",
};

/** @typedef {keyof typeof icons} Icon */

/** @param {Icon} name */
export const createIcon = (name) =>
  createSVGElement(
    "svg",
    { class: `icon i-${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" },
    createSVGElement("path", { d: icons[name] }),
  );
