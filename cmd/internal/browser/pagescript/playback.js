// Finds the target of an action and prepares it for input. The input itself is sent
// through the DevTools protocol, so that the page receives trusted events.

/** @type {Element[]} The result of the latest findCandidates, which the other functions index. */
let candidates = [];

/** @type {WeakSet<EventTarget>} The controls that the page's own scripts have changed. */
const scriptedControls = new WeakSet();
for (const type of ["input", "change"]) {
  addEventListener(type, (event) => event.isTrusted || scriptedControls.add(event.composedPath()[0] ?? window), true);
}

/** @param {number} index */
function getCandidate(index) {
  const element = candidates[index];
  if (!element?.isConnected) throw new Error("the element was removed from the page");
  return element;
}

/** @param {{target: Locators, anyLocator: boolean, includeHidden: boolean}} query */
function findCandidates({ target, anyLocator, includeHidden }) {
  const matches = anyLocator ? matchAny(target) : matchAll(target);
  const visible = matches.filter(isVisible);
  candidates = includeHidden || visible.length === 0 ? matches : visible;
  return candidates.map((element) => {
    // A scenario's own locators have no match count, and no row depth.
    const row = target.matchCount && target.row ? listAncestors(element)[target.rowDepth ?? 0] : findRow(element, candidates);
    return {
      url: location.href,
      name: getName(element) || getText(element),
      row: row ? getText(row, ROW_LIMIT) : "",
      keys: getKeys(element, row),
      visible: isVisible(element),
      scripted: scriptedControls.has(element),
    };
  });
}

/** @param {Point} point */
function getElementAt({ x, y }) {
  let element = document.elementFromPoint(x, y);
  while (element?.shadowRoot) {
    const inner = element.shadowRoot.elementFromPoint(x, y);
    if (!inner || inner === element) break;
    element = inner;
  }
  return element;
}

/**
 * Reports whether a pointer event at point would reach element.
 * @param {Element} element
 * @param {Point} point
 */
function receivesPointer(element, point) {
  const hit = getElementAt(point);
  if (!hit) return false;
  const slots = listAncestors(hit).flatMap((ancestor) => (ancestor.assignedSlot ? listAncestors(ancestor.assignedSlot) : []));
  const isSlottedText = listAncestors(element).includes(hit) && hit.shadowRoot && element.querySelector("slot");
  return Boolean(isSlottedText) || [...listAncestors(hit), ...slots].includes(element) || hit.closest("label")?.control === element;
}

/**
 * Returns a point at which element receives the pointer: the recorded one, if possible.
 * @param {Element} element
 * @param {Locators} target
 */
function findPointerPosition(element, { box, offset }) {
  const { x, y, width, height } = element.getBoundingClientRect();
  const points = [...element.getClientRects()].map((rect) => ({ x: rect.x + rect.width / 2, y: rect.y + rect.height / 2 }));
  if (box?.width && box.height && offset) {
    points.unshift({ x: x + (offset.x * width) / box.width, y: y + (offset.y * height) / box.height });
  }
  return points.find((point) => receivesPointer(element, point));
}

/** @param {Element} element */
function isDisabled(element) {
  return element.matches(":disabled, [aria-disabled=true]");
}

/**
 * Scrolls a candidate into view if necessary, and returns where to click it. For a hidden
 * candidate it returns the position of the nearest visible ancestor, since hovering
 * there may reveal it.
 * @param {{index: number, target: Locators}} query
 */
function locatePointer({ index, target }) {
  const element = getCandidate(index);
  if (!isVisible(element)) {
    const ancestor = listAncestors(element).find(isVisible);
    return { obstacle: "is not visible", hoverPoint: ancestor && findPointerPosition(ancestor, {}) };
  }
  if (isDisabled(element)) return { obstacle: "is disabled" };
  if (window !== top) element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  let point = findPointerPosition(element, target);
  if (!point) {
    element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    point = findPointerPosition(element, target);
  }
  if (point) return { point };
  const { x, y, width, height } = element.getBoundingClientRect();
  const center = { x: x + width / 2, y: y + height / 2 };
  const cover = getElementAt(center);
  return {
    obstacle: cover ? `is covered by ${cover.localName}${formatId(cover) || formatClasses(cover)}` : "is outside the viewport",
    hoverPoint: center,
  };
}

function isPointerInside() {
  return document.querySelector(":hover") !== null;
}

/** @param {number} index */
function getControlState(index) {
  const element = getCandidate(index);
  const isNativePicker = element.matches("input:is([type^=date], [type=time], [type=month], [type=week], [type=color], [type=range])");
  return { value: getFieldValue(element), checked: getToggle(element)?.checked ?? false, isNativePicker, disabled: isDisabled(element) };
}

/** @param {{index: number, selectText: boolean}} query */
function focusCandidate({ index, selectText }) {
  const element = /** @type {HTMLElement} */ (getCandidate(index));
  if (!element.matches(":focus")) element.focus();
  if (!selectText) return;
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) element.select();
  else if (element.isContentEditable) getSelection()?.selectAllChildren(element);
  else throw new Error("the element is not a text field");
}

/** @param {Element} element */
function dispatchChange(element) {
  for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true, composed: type === "input" }));
}

/**
 * Sets a control that takes no text input, such as a date field.
 * @param {{index: number, value: string}} query
 */
function assignValue({ index, value }) {
  const element = /** @type {HTMLInputElement} */ (getCandidate(index));
  element.value = value;
  if (element.value !== value) throw new Error(`the value is not valid for an input of type ${element.type}`);
  dispatchChange(element);
}

/** @param {{index: number, labels: string[]}} query */
function selectOptions({ index, labels }) {
  const select = getCandidate(index);
  if (!(select instanceof HTMLSelectElement)) throw new Error("the element is not a select");
  const options = labels.map((label) => {
    const matches = [...select.options].filter((option) => normalizeText(option.label) === label);
    const ids = matches.map(({ value }) => Number(value));
    if (matches.length === 0) throw new Error(`the select has no option "${label}"`);
    if (matches.length > 1 && ids.some(Number.isNaN) && new Set(matches.map(({ value }) => value)).size > 1) {
      throw new Error(`the select has ${matches.length} options "${label}"`);
    }
    // Of equal options, the newest has the greatest id.
    return matches[Math.max(0, ids.indexOf(Math.max(...ids)))];
  });
  select.focus();
  for (const option of select.options) option.selected = options.includes(option);
  dispatchChange(select);
}

/** Returns what playback waits on before an action. */
function getPageState() {
  const isShort = (/** @type {Animation} */ animation) => Number(animation.effect?.getComputedTiming().endTime) < 5000;
  const isAnimating = document.getAnimations().some((animation) => animation.playState === "running" && isShort(animation));
  return { url: location.href, loaded: document.readyState === "complete", isAnimating, lines: listVisibleLines() };
}

globalThis.reprise = {
  findCandidates,
  getCandidate,
  locatePointer,
  isPointerInside,
  getControlState,
  focusCandidate,
  assignValue,
  selectOptions,
  getPageState,
};
