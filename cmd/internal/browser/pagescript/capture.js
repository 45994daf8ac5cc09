// Reports the tester's input to the recorder. No listener changes or cancels an event.

const FILE_SIZE_LIMIT = 32 << 20;
const NEW_LINE_LIMIT = 400;
const DOUBLE_CLICK_MS = 400;
const DRAG_DISTANCE = 8;

const INTERACTIVE_SELECTOR =
  "a, button, input, select, textarea, summary, label, [onclick], [role=button], [role=link], [role=tab], [role=option], [role^=menuitem], [role=checkbox], [role=radio], [role=switch], [role=treeitem], [role=gridcell]";

/** Matches the keys that only edit a field's text or move its caret. */
const EDITING_KEY =
  /^(Shift\+)?(.|Space)$|(^|\+)(Backspace|Delete|Insert|Home|End|ArrowLeft|ArrowRight)$|^(Control|Meta)\+(Shift\+)?[acvxyz]$/iu;
const IGNORED_KEY = /^(Shift|Control|Alt|AltGraph|Meta|CapsLock|NumLock|Dead|Process|Unidentified|F5|F11|F12)$/;

/** @type {WeakMap<Element, number>} */
const elementIds = new WeakMap();
/** @type {WeakMap<Element, string>} */
const reportedValues = new WeakMap();
/** @type {WeakSet<Element>} */
const secretFields = new WeakSet();
let lastElementId = 0;
let previousLines = new Set();
let hasInsertedLineBreak = false;
/** @type {{element: Element, target: Locators} | null} */
let currentField = null;
/** @type {{element: Element, point: Point, time: number, count: number} | null} */
let lastPointerDown = null;
let isPointerDown = false;

/** @param {object} message the fields of Go's pagescript.Message */
function sendMessage(message) {
  globalThis.sendToRecorder(JSON.stringify(message));
}

/** @param {Element} element */
function getElementId(element) {
  if (!elementIds.has(element)) elementIds.set(element, ++lastElementId);
  return elementIds.get(element);
}

/** @param {string[]} lines */
function selectNewLines(lines) {
  const added = lines.filter((line) => !previousLines.has(line));
  added.splice(NEW_LINE_LIMIT / 2, Math.max(0, added.length - NEW_LINE_LIMIT));
  return added.map((line) => normalizeText(line));
}

/** Returns the page state without changing the baseline for new text. */
function describePage(lines = listVisibleLines()) {
  return { url: location.href, viewport: { width: innerWidth, height: innerHeight }, newText: selectNewLines(lines) };
}

/**
 * @param {string} kind
 * @param {Element | null} element
 * @param {object} fields of session.Action
 * @param {Point} [pointer]
 */
function buildAction(kind, element, fields, pointer) {
  const time = Date.now();
  const lines = listVisibleLines();
  const action = { kind, ...describePage(lines), target: element ? describeElement(element, pointer) : undefined, ...fields };
  previousLines = new Set(lines);
  currentField = null;
  return { type: "action", time, elementId: element ? getElementId(element) : 0, action };
}

/** @param {Event} event */
function getEventTarget(event) {
  const path = event.composedPath();
  // A change event does not leave its shadow root.
  for (const node of path) if (node instanceof ShadowRoot) listenForChanges(node);
  return /** @type {Element | undefined} */ (path.find((node) => node instanceof Element));
}

/** @param {Element} element */
function getEditingHost(element) {
  return listAncestors(element).findLast((ancestor) => ancestor instanceof HTMLElement && ancestor.isContentEditable) ?? element;
}

/**
 * Returns the control that element is a part of, such as the button around an icon.
 * @param {Element} element
 */
function findControl(element) {
  if (isTextField(element)) return getEditingHost(element);
  const ancestors = listAncestors(element).slice(0, 7);
  const icon = element.closest("svg");
  const isIcon = icon && icon.getBoundingClientRect().width < 64;
  return ancestors.find((ancestor) => ancestor.matches(INTERACTIVE_SELECTOR)) ?? (isIcon ? icon : element);
}

/** @param {MouseEvent | KeyboardEvent} event */
function listModifiers(event) {
  return ["Control", "Alt", "Meta", "Shift"].filter((name) => event.getModifierState(name));
}

/** @param {PointerEvent} event */
function capturePointerDown(event) {
  const target = getEventTarget(event);
  if (!event.isTrusted || !target || event.button > 2) return;
  const isScrollbar = target.clientWidth > 0 && target.scrollHeight > target.clientHeight && event.offsetX > target.clientWidth;
  const element = findControl(target);
  // These open a native popup, whose result arrives as a change event.
  if (isScrollbar || element.matches("select, option, input[type=file], input[type=color], input[type=range]")) return;
  const point = { x: event.clientX, y: event.clientY };
  const previous = lastPointerDown;
  const isRepeat = previous && event.timeStamp - previous.time < DOUBLE_CLICK_MS && getDistance(previous.point, point) < 4;
  lastPointerDown = { element, point, time: event.timeStamp, count: isRepeat ? previous.count + 1 : 1 };
  isPointerDown = true;
  const fields = {
    value: ["", "middle", "right"][event.button],
    modifiers: listModifiers(event).join("+"),
    clickCount: lastPointerDown.count,
  };
  sendMessage(buildAction("click", element, fields, point));
}

/** @type {(a: Point, b: Point) => number} */
const getDistance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** @param {MouseEvent} event a pointerup or drop event */
function captureDrag(event) {
  const point = { x: event.clientX, y: event.clientY };
  const source = isPointerDown ? lastPointerDown : null;
  isPointerDown = false;
  if (!event.isTrusted || !source || getDistance(source.point, point) < DRAG_DISTANCE) return;
  const isTextSelection = isTextField(source.element) || getSelection()?.isCollapsed === false;
  // The dragged element may follow the pointer.
  const dropTarget = document
    .elementsFromPoint(point.x, point.y)
    .find((element) => element === source.element || !source.element.contains(element));
  if (isTextSelection || !dropTarget) return;
  const isCanvas =
    dropTarget !== source.element || source.element instanceof HTMLCanvasElement || source.element.clientWidth > innerWidth / 3;
  const below = isCanvas ? dropTarget : document.elementsFromPoint(point.x, point.y).find((element) => !source.element.contains(element));
  sendMessage({
    type: "drop",
    elementId: getElementId(source.element),
    action: { dropTarget: describeElement(below ?? dropTarget, point) },
  });
}

/** @param {KeyboardEvent} event */
function captureKey(event) {
  const element = getEventTarget(event);
  if (!event.isTrusted || !element || event.isComposing || IGNORED_KEY.test(event.key)) return;
  lastPointerDown = null;
  const key = [...listModifiers(event), event.key === " " ? "Space" : event.key].join("+");
  const isMultiline = isTextField(element) && !(element instanceof HTMLInputElement);
  // AltGr and Option type characters too, which must not be recorded outside of the field's value.
  const isCharacter = [...event.key].length === 1 && (event.altKey || event.getModifierState("AltGraph"));
  if (isTextField(element) && (isCharacter || EDITING_KEY.test(key))) return;
  // A canvas or a closed shadow root may contain a password field.
  if ([...event.key].length === 1 && !event.ctrlKey && !event.metaKey && /^canvas$|-/.test(element.localName)) return;
  if (element.matches("select, input[type=checkbox], input[type=radio], input[type=range]") && !/Tab|Escape/.test(key)) return;
  const field = currentField;
  const message = buildAction("press", element === document.body ? null : element, { value: key });
  if (!isMultiline || !/^(Shift\+)?Enter$/.test(key)) return sendMessage(message);
  // Enter either inserts a line break, which is part of the text, or submits the field.
  currentField = field;
  hasInsertedLineBreak = false;
  setTimeout(() => hasInsertedLineBreak || sendMessage(message));
}

/** @param {InputEvent} event */
function captureBeforeInput(event) {
  const element = getEventTarget(event);
  if (!element) return;
  hasInsertedLineBreak ||= /^insert(LineBreak|Paragraph)$/.test(event.inputType);
  // An editor that empties its hidden textarea after each input needs one action per input.
  if (!getFieldValue(element)) currentField = null;
  // A rich text editor cancels this event and updates its content itself.
  setTimeout(() => event.defaultPrevented && captureText(element, false));
}

/**
 * A field remains secret after a "show password" button has changed its type.
 * @param {Element} element
 */
function isSecretField(element) {
  const isMasked = getComputedStyle(element).getPropertyValue("-webkit-text-security") !== "none";
  if (
    isMasked ||
    element.matches("[type=password]") ||
    /password|one-time-code|cc-(number|csc)/.test(element.getAttribute("autocomplete") ?? "")
  ) {
    secretFields.add(element);
  }
  return secretFields.has(element);
}

/**
 * @param {Element} element
 * @param {boolean} synthetic
 */
function captureText(element, synthetic) {
  const value = getFieldValue(element);
  const fields = { value, secret: isSecretField(element), synthetic };
  if (currentField?.element === element) {
    sendMessage({
      type: "text",
      time: Date.now(),
      elementId: getElementId(element),
      action: { kind: "fill", target: currentField.target, ...fields },
    });
  } else if (!synthetic || reportedValues.get(element) !== value) {
    const message = buildAction("fill", element, fields);
    currentField = { element, target: /** @type {Locators} */ (message.action.target) };
    sendMessage(message);
  }
  reportedValues.set(element, value);
}

/** @param {HTMLInputElement} input */
function captureFiles(input) {
  const files = [...(input.files ?? [])];
  const message = buildAction("upload", input, { files: files.map(({ name, size }) => ({ name, tooLarge: size > FILE_SIZE_LIMIT })) });
  sendMessage(message);
  for (const [fileIndex, file] of files.entries()) {
    if (file.size > FILE_SIZE_LIMIT) continue;
    const reader = new FileReader();
    reader.onload = () => {
      const dataURL = String(reader.result);
      sendMessage({
        type: "file",
        elementId: message.elementId,
        fileIndex,
        content: file.size ? dataURL.slice(dataURL.indexOf(",") + 1) : "",
      });
    };
    reader.readAsDataURL(file);
  }
}

/** @type {{element: Element, state: string, time: number} | null} */
let lastChange = null;

/**
 * Reports whether an input or change event repeats the one before it.
 * @param {Element} element
 * @param {string} state
 */
function isDuplicateChange(element, state) {
  const isDuplicate = lastChange?.element === element && lastChange.state === state && performance.now() - lastChange.time < 1000;
  lastChange = { element, state, time: performance.now() };
  return isDuplicate;
}

/** @param {Event} event an input or change event */
function captureChange(event) {
  const element = getEventTarget(event);
  if (!element) return;
  // Password managers and test tools dispatch untrusted events too, but not from a script of the page.
  const synthetic = !event.isTrusted && /\b(https?|blob|webpack[\w-]*):/.test(new Error().stack ?? "");
  if (element instanceof HTMLInputElement && element.type === "file") {
    const names = [...(element.files ?? [])].map(({ name }) => name).join("/");
    if (names && !synthetic && !isDuplicateChange(element, names)) captureFiles(element);
  } else if (synthetic && !isVisible(element)) {
    // A widget updates its hidden control; the clicks on the widget are recorded.
  } else if (element instanceof HTMLSelectElement) {
    const value = [...element.selectedOptions].map(({ label }) => normalizeText(label)).join("\n");
    if (!isDuplicateChange(element, value)) sendMessage(buildAction("select", element, { value, synthetic }));
  } else if (element instanceof HTMLInputElement && getToggle(element)) {
    const kind = element.checked ? "check" : "uncheck";
    if (isDuplicateChange(element, kind)) return;
    const clicked = event.isTrusted ? lastPointerDown?.element : undefined;
    if (clicked && getToggle(clicked) === element) sendMessage({ type: "toggle", elementId: getElementId(clicked), action: { kind } });
    else if (isVisible(element)) sendMessage(buildAction(kind, element, { synthetic }));
  } else if (
    isTextField(element) &&
    (event.type === "input" || (!event.isTrusted && reportedValues.get(element) !== getFieldValue(element)))
  ) {
    captureText(getEditingHost(element), synthetic);
  }
}

/** @param {EventTarget} target a window, a shadow root, or a file input that is not in the document */
function listenForChanges(target) {
  for (const type of ["input", "change"]) target.addEventListener(type, captureChange, { capture: true, passive: true });
}

/** @param {Event} event */
function captureFocus(event) {
  const element = getEventTarget(event);
  if (element && isTextField(element)) isSecretField(element);
}

function addListeners() {
  const options = { capture: true, passive: true };
  addEventListener("pointerdown", capturePointerDown, options);
  addEventListener("pointerup", captureDrag, options);
  addEventListener("drop", captureDrag, options);
  addEventListener("keydown", captureKey, options);
  addEventListener("beforeinput", captureBeforeInput, options);
  addEventListener("focusin", captureFocus, options);
  listenForChanges(window);
}

addListeners();
// document.open() removes every listener. Adding one twice has no effect.
new MutationObserver(addListeners).observe(document, { childList: true });

// history.back() in a script is a result of the previous action, not an action.
globalThis.navigation?.addEventListener("navigate", (event) => {
  if (event.navigationType === "traverse" && !event.userInitiated) sendMessage({ type: "traverse" });
});

globalThis.reprise = { describePage: () => describePage(), listenForChanges };
