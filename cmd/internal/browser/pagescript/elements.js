// Reads the properties of an element that locators compare: role, name, label and text.

const NAME_LIMIT = 100;
const ROW_LIMIT = 300;
const TEST_ID_ATTRIBUTES = ["data-testid", "data-test-id", "data-test", "data-cy", "data-qa"];

/** @type {Record<string, string>} */
const TAG_ROLES = {
  button: "button",
  summary: "button",
  textarea: "textbox",
  select: "combobox",
  option: "option",
  h1: "heading",
  h2: "heading",
  h3: "heading",
  h4: "heading",
};

/** @type {Record<string, string>} */
const INPUT_ROLES = {
  button: "button",
  submit: "button",
  reset: "button",
  image: "button",
  checkbox: "checkbox",
  radio: "radio",
  range: "slider",
  number: "spinbutton",
  search: "searchbox",
  file: "",
  hidden: "",
};

/** The ARIA roles that take their name from the element's content. */
const CONTENT_NAMED_ROLE = /^(button|link|heading|option|tab|treeitem|switch|checkbox|radio|menuitem\w*|\w*cell|\w+header)$/;

/**
 * Collapses white space, removes icon font glyphs and truncates to limit.
 * @param {string | null | undefined} text
 */
function normalizeText(text, limit = NAME_LIMIT) {
  return (text ?? "")
    .slice(0, limit * 20)
    .replace(/[\s\u200b\p{Co}]+/gu, " ")
    .trim()
    .slice(0, limit)
    .trimEnd();
}

/**
 * Replaces each token that contains a digit, since ids and counts vary between runs.
 * @param {string} text
 */
function foldText(text) {
  return text.toLowerCase().replace(/[\w-]+/g, (token) => (/\d/.test(token) ? "#" : token));
}

/**
 * Returns the parent, which for the children of a shadow root is its host.
 * @param {Element} element
 */
function getParent(element) {
  const parent = element.parentNode;
  return parent instanceof ShadowRoot ? parent.host : element.parentElement;
}

/**
 * Returns element followed by its ancestors.
 * @param {Element} element
 */
function listAncestors(element) {
  const ancestors = [element];
  for (let parent = getParent(element); parent; parent = getParent(parent)) ancestors.push(parent);
  return ancestors;
}

/**
 * Returns the document and its open shadow roots.
 * @returns {(Document | ShadowRoot)[]}
 */
function listRoots() {
  /** @type {(Document | ShadowRoot)[]} */
  const roots = [document];
  for (const root of roots) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
    for (let node = walker.nextNode(); node; node = walker.nextNode()) {
      const shadowRoot = /** @type {Element} */ (node).shadowRoot;
      if (shadowRoot) roots.push(shadowRoot);
    }
  }
  return roots;
}

/** @param {string} selector */
function queryAll(selector) {
  return listRoots().flatMap((root) => [...root.querySelectorAll(selector)]);
}

/** @param {Element} element */
function isVisible(element) {
  if (!element.checkVisibility({ visibilityProperty: true })) return false;
  const { width, height } = element.getBoundingClientRect();
  return width > 0 && height > 0;
}

/** @param {Element} element */
function isTextField(element) {
  if (element instanceof HTMLInputElement) return !/^(button|submit|reset|image|checkbox|radio|file|hidden)$/.test(element.type);
  return element instanceof HTMLTextAreaElement || (element instanceof HTMLElement && element.isContentEditable);
}

/** @param {Element} element */
function getFieldValue(element) {
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) return element.value;
  return element instanceof HTMLElement ? element.innerText.replace(/\n$/, "") : "";
}

/**
 * Returns the checkbox or radio button that a click on element toggles.
 * @param {Element} element
 */
function getToggle(element) {
  const control = element instanceof HTMLInputElement ? element : element.closest("label")?.control;
  return control instanceof HTMLInputElement && /^(checkbox|radio)$/.test(control.type) ? control : null;
}

/** @param {Element} element */
function getRole(element) {
  const role = element.getAttribute("role")?.trim().split(" ")[0];
  if (role) return role === "none" || role === "presentation" ? "" : role;
  if (element instanceof HTMLInputElement) return INPUT_ROLES[element.type] ?? "textbox";
  if (element.localName === "a") return element.hasAttribute("href") ? "link" : "";
  return TAG_ROLES[element.localName] ?? (element.hasAttribute("contenteditable") && isTextField(element) ? "textbox" : "");
}

/**
 * Returns the visible text of an element other than a form control.
 * @param {Element} element
 */
function getText(element, limit = NAME_LIMIT) {
  if (isTextField(element) || element instanceof HTMLSelectElement) return "";
  const text = element instanceof HTMLElement ? element.innerText : element.textContent;
  const slotted = text ? [] : [...element.querySelectorAll("slot")].flatMap((slot) => slot.assignedNodes({ flatten: true }));
  return normalizeText(text || slotted.map((node) => node.textContent).join(" "), limit);
}

/** @param {Element} element */
function getLabel(element) {
  // Reading labels traverses the whole document.
  if (!element.id && !element.closest("label")) return "";
  const label = /** @type {HTMLInputElement} */ (element).labels?.[0];
  if (!label) return "";
  const copy = /** @type {Element} */ (label.cloneNode(true));
  for (const control of copy.querySelectorAll("select, textarea, script, style")) control.remove();
  return normalizeText(copy.textContent);
}

/** @param {Element} element */
function getTestId(element) {
  return TEST_ID_ATTRIBUTES.map((name) => element.getAttribute(name)).find(Boolean) ?? "";
}

/**
 * Computes the accessible name, by the main rules of the W3C algorithm.
 * @param {Element} element
 */
function getName(element) {
  const root = /** @type {Document} */ (element.getRootNode());
  const labelIds = element.getAttribute("aria-labelledby")?.split(" ") ?? [];
  const isInputButton = element instanceof HTMLInputElement && getRole(element) === "button";
  const explicitName =
    normalizeText(labelIds.map((id) => root.getElementById?.(id)?.textContent ?? "").join(" ")) ||
    normalizeText(element.getAttribute("aria-label")) ||
    getLabel(element) ||
    normalizeText(isInputButton ? element.value : element.getAttribute("alt"));
  if (explicitName) return explicitName;
  const isContentNamed = CONTENT_NAMED_ROLE.test(getRole(element));
  const icon = isContentNamed ? element.querySelector("img[alt], [aria-label], [title]") : null;
  return (
    (isContentNamed && getText(element)) ||
    normalizeText(element.getAttribute("title") || element.getAttribute("placeholder")) ||
    normalizeText(icon?.getAttribute("alt") || icon?.getAttribute("aria-label") || icon?.getAttribute("title"))
  );
}

/** Returns the distinct lines of the document's visible text. */
function listVisibleLines() {
  const lines = (document.body?.innerText ?? "").split(/[\n\t]/);
  return [...new Set(lines.map((line) => line.trim()))].filter(Boolean);
}
