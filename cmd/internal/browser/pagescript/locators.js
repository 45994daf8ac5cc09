// Builds the locators of an element, and finds the elements that locators match.

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {Point & {width: number, height: number}} Rect
 * @typedef {object} Locators The fields of Go's session.Element.
 * @property {string} [role]
 * @property {string} [name]
 * @property {string} [label]
 * @property {string} [testId]
 * @property {string} [text]
 * @property {string} [css]
 * @property {number} [matchCount]
 * @property {number} [matchIndex]
 * @property {string} [row]
 * @property {number} [rowDepth]
 * @property {string} [keys]
 * @property {string} [position]
 * @property {Rect} [box]
 * @property {Point} [offset]
 */

const ROW_SELECTOR = "tr, li, article, [role=row], [role=listitem]";

/** Matches the class names that reflect an element's state and not its identity. */
const STATE_CLASS =
  /active|focus|hover|select(ed|ing)|highlight|open|disabled|dirty|touched|valid|empty|show|visible|current|expanded|collapse|pristine|checked|loading|changed|error|^(in|on|ng-.*)$/i;

/** @param {string | null} token */
function isStableToken(token) {
  return /^[A-Za-z_][A-Za-z_-]*$/.test(token ?? "");
}

/** @param {Element} element */
function formatClasses(element) {
  const classes = [...element.classList].filter((name) => isStableToken(name) && !STATE_CLASS.test(name));
  return classes
    .slice(0, 3)
    .map((name) => `.${name}`)
    .join("");
}

/** @param {Element} element */
function formatId(element) {
  const id = element.getAttribute("id");
  return isStableToken(id) ? `#${id}` : "";
}

/**
 * Returns a selector for element alone. It contains no digits, which may be a record's id.
 * @param {Element} element
 * @param {boolean} hasName
 */
function buildOwnSelector(element, hasName) {
  const tag = CSS.escape(element.localName);
  if (formatId(element)) return tag + formatId(element);
  const name = element.getAttribute("name");
  const type = element.matches("input[type=file], input[type=checkbox], input[type=radio]") ? `[type=${element.getAttribute("type")}]` : "";
  if (name && /^[^\d\s"\\]+$/.test(name)) return `${tag}[name="${name}"]${type}`;
  const selector = tag + type + formatClasses(element);
  if (hasName || isTextField(element)) return selector;
  const directory = element.getAttribute("href")?.match(/^\/[A-Za-z_/-]*\//)?.[0];
  const icon = element.querySelectorAll("*").length < 8 ? [...element.querySelectorAll("[class]")].map(formatClasses).find(Boolean) : "";
  return selector + (directory ? `[href^="${directory}"]` : "") + (icon ? `:has(${icon})` : "");
}

/**
 * Returns one predicate for each locator other than css, the most specific first.
 * @param {Locators} locators
 */
function listPredicates({ role, name, label, testId, text }) {
  /** @type {(expected: string, getActual: (element: Element) => string) => (element: Element) => boolean} */
  const equals = (expected, getActual) => {
    const folded = foldText(normalizeText(expected));
    return (element) => foldText(getActual(element)) === folded;
  };
  /** @type {((element: Element) => boolean)[]} */
  const predicates = [];
  if (testId) predicates.push(equals(testId, getTestId));
  if (name) {
    const hasName = equals(name, getName);
    predicates.push((element) => (!role || getRole(element) === role) && hasName(element));
  }
  if (label) predicates.push(equals(label, getLabel));
  if (text) predicates.push(equals(text, (element) => (element.childElementCount > 20 ? "" : getText(element))));
  return predicates;
}

/** @param {Element[]} elements */
function keepInnermost(elements) {
  return elements.filter((element, i) => !element.contains(elements[i + 1] ?? null));
}

/**
 * Returns the elements that match every locator.
 * @param {Locators} locators
 */
function matchAll(locators) {
  const predicates = listPredicates(locators);
  const matches = queryAll(locators.css || "*").filter(
    (element) => (!locators.role || getRole(element) === locators.role) && predicates.every((predicate) => predicate(element)),
  );
  return locators.text ? keepInnermost(matches) : matches;
}

/**
 * Returns the elements that match the most specific locator that matches any, for a page
 * whose markup has changed. A selector alone counts only if it ends in an id or a name.
 * @param {Locators} locators
 */
function matchAny(locators) {
  const elements = queryAll("*").filter(isVisible);
  for (const predicate of listPredicates(locators)) {
    const matches = keepInnermost(elements.filter(predicate));
    if (matches.length > 0) return matches;
  }
  const ownSelector = locators.css?.split(" ").at(-1) ?? "";
  return /#|\[name=/.test(ownSelector) ? queryAll(ownSelector) : [];
}

/**
 * Returns the list item that separates element from the other matches, or else the
 * enclosing table row or list item.
 * @param {Element} element
 * @param {Element[]} matches
 */
function findRow(element, matches) {
  const containsMatch = new Set();
  for (const match of matches) {
    for (let node = match === element ? null : match; node && !containsMatch.has(node); node = getParent(node)) containsMatch.add(node);
  }
  const ancestors = listAncestors(element);
  const repeated = ancestors.find((ancestor) => {
    if (formatId(ancestor) && !ancestor.matches(ROW_SELECTOR)) return false;
    const isSimilar = (/** @type {Element} */ sibling) =>
      sibling.localName === ancestor.localName && (ancestor.matches(ROW_SELECTOR) || sibling.classList[0] === ancestor.classList[0]);
    return [...(ancestor.parentNode?.children ?? [])].some(
      (sibling) => sibling !== ancestor && containsMatch.has(sibling) && isSimilar(sibling),
    );
  });
  return repeated ?? ancestors.slice(0, 6).find((ancestor) => ancestor.matches(ROW_SELECTOR));
}

/**
 * Returns the attribute values of element and row that may contain a record's id.
 * @param {Element} element
 * @param {Element} [row]
 */
function getKeys(element, row) {
  const sources = new Set([element, row, row?.querySelector("a[href]")]);
  const attributes = [...sources].flatMap((source) => [...(source?.attributes ?? [])]);
  const keys = attributes.filter(
    ({ name, ownerElement }) => /^(href|id|data-.*(id|key|pk))$/.test(name) || (name === "value" && !isTextField(ownerElement ?? element)),
  );
  return normalizeText(keys.map(({ value }) => value.replace(location.origin, "")).join(" "), ROW_LIMIT);
}

/**
 * Prefixes the selector with those ancestors that exclude other matches, and with the
 * nearest id. It skips the row, whose classes often depend on its position.
 * @param {Element} element
 * @param {string} ownSelector
 * @param {Element[]} matches
 * @param {Element} [row]
 */
function scopeSelector(element, ownSelector, matches, row) {
  let css = ownSelector;
  let hasId = css.includes("#");
  for (let ancestor = element.parentElement; ancestor && ancestor !== document.body; ancestor = ancestor.parentElement) {
    const scope = formatId(ancestor) || formatClasses(ancestor);
    if (!scope || ancestor === row) continue;
    const remaining = matches.filter((match) => match.matches(`${scope} ${css}`));
    if (remaining.length < matches.length || (!hasId && scope.startsWith("#"))) {
      css = `${scope} ${css}`;
      matches = remaining;
      hasId ||= scope.startsWith("#");
    }
  }
  return { css, matches };
}

/**
 * Returns the position of row among the rows with equal text, or "" if there is no other.
 * @param {Element} row
 * @param {(Element | undefined)[]} rows
 */
function getPosition(row, rows) {
  const getFoldedText = (/** @type {Element} */ element) => foldText(normalizeText(element.textContent, ROW_LIMIT));
  const text = getFoldedText(row);
  const hasEqualRow = (/** @type {(Element | undefined)[]} */ others) =>
    others.some((other) => other && other !== row && getFoldedText(other) === text);
  const index = Math.max(0, rows.indexOf(row));
  const hasEarlier = hasEqualRow(rows.slice(0, index));
  if (hasEqualRow(rows.slice(index))) return hasEarlier ? "middle" : "first";
  return hasEarlier ? "last" : "";
}

/**
 * @param {Element} element
 * @param {Point} [pointer] in viewport coordinates
 * @returns {Locators}
 */
function describeElement(element, pointer) {
  const name = getName(element);
  const text = name || element.querySelectorAll("*").length > 20 ? "" : getText(element, NAME_LIMIT + 1);
  const identity = {
    role: getRole(element),
    name,
    label: getLabel(element),
    testId: getTestId(element),
    text: text.length > NAME_LIMIT ? "" : text,
  };
  const ownSelector = buildOwnSelector(element, Boolean(name || identity.text));
  const isHidden = !isVisible(element);
  const unscoped = matchAll({ ...identity, css: ownSelector }).filter((match) => isHidden || isVisible(match));
  const { css, matches } = scopeSelector(element, ownSelector, unscoped, findRow(element, unscoped));
  const row = findRow(element, matches);
  const rowDepth = row ? listAncestors(element).indexOf(row) : 0;
  const { x, y, width, height } = element.getBoundingClientRect();
  return {
    ...identity,
    css,
    matchCount: matches.length,
    matchIndex: Math.max(0, matches.indexOf(element)),
    row: row ? getText(row, ROW_LIMIT) : "",
    rowDepth,
    keys: getKeys(element, row),
    position: row
      ? getPosition(
          row,
          matches.map((match) => listAncestors(match)[rowDepth]),
        )
      : "",
    box: { x, y, width, height },
    offset: pointer ? { x: pointer.x - x, y: pointer.y - y } : { x: width / 2, y: height / 2 },
  };
}
