// The browser actions of a session, as a strip of screenshots above its traffic.
import { call, poll } from "../lib/api.js";
import { createIcon, h, setChildren, setCSSProperties, updateIfChanged } from "../lib/dom.js";
import { formatQuantity } from "../lib/format.js";
import { openDialog } from "../lib/forms.js";
import { createButton, createNotice, createTable } from "../lib/widgets.js";

/** @import { FilmFrame } from "../api.js" */

/**
 * Returns the screenshot with the action's target outlined. It is fetched when it scrolls into view.
 * @param {string} session @param {FilmFrame} frame
 */
function renderScreenshot(session, frame) {
  if (!frame.screenshotSize) return h("div", "screenshot missing", createIcon("browser"));
  const image = h("img", { alt: `The page at “${frame.title}”` });
  const [left = 0, top = 0, width = 0, height = 0] = frame.targetArea;
  const element = h("div", "screenshot", image, width > 0 && setCSSProperties(h("span", "target-area"), { left, top, width, height }));
  const observer = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    image.src = (await call("actions/screenshot", { session, id: frame.id })).dataURL;
  });
  observer.observe(element);
  return element;
}

/** @param {string} session @param {FilmFrame[]} frames @param {number} index */
function openActionDialog(session, frames, index) {
  const content = h("div", "action-detail");
  /** @param {number} next */
  function showFrame(next) {
    const frame = frames[next];
    if (!frame) return;
    index = next;
    const locators = frame.locators.map(({ kind, value }) => [kind, h("code", {}, value)]);
    setChildren(
      heading,
      h("b", {}, `${index + 1}. ${frame.title}`),
      frame.detail && h("code", {}, frame.detail),
      h("span", "address", frame.url),
    );
    setChildren(
      content,
      frame.consoleErrors.map((text) => createNotice("error", text)),
      renderScreenshot(session, frame),
      locators.length > 0 && createTable(["Locator", "Value"], locators),
    );
  }
  const heading = h("div", "row grow action-heading");
  const controls = h(
    "div",
    "row",
    heading,
    createButton("Previous", () => showFrame(index - 1)),
    createButton("Next", () => showFrame(index + 1)),
  );
  showFrame(index);
  openDialog("Browser actions", [controls, content], [], "wide");
}

/**
 * Returns the strip, which is hidden for a session without actions, and a function that
 * highlights the action that caused an exchange.
 * @param {string} session @param {AbortSignal} signal @param {(exchangeId: number) => void} showExchange
 */
export function createFilmStrip(session, signal, showExchange) {
  const element = h("ol", { className: "filmstrip", ariaLabel: "Browser actions", hidden: true });
  /** @type {FilmFrame[]} */
  let frames = [];
  /** @param {number} index */
  function highlightFrame(index) {
    for (const [i, item] of [...element.children].entries()) item.ariaCurrent = i === index ? "step" : null;
    element.children[index]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
  /** @param {FilmFrame} frame @param {number} index */
  function renderFrame(frame, index) {
    const errorCount = frame.failedCount + frame.consoleErrors.length;
    const selectFrame = () => {
      if (frame.firstExchange) showExchange(frame.firstExchange);
      highlightFrame(index);
    };
    const enlarge = () => openActionDialog(session, frames, index);
    return [
      h("button", { className: "thumbnail", title: "Enlarge", onclick: enlarge }, renderScreenshot(session, frame)),
      h(
        "button",
        { className: "caption", title: `${frame.title} ${frame.detail}`, onclick: selectFrame },
        h("b", {}, `${index + 1}. ${frame.title}`),
        h(
          "small",
          {},
          errorCount > 0 && h("em", {}, formatQuantity(errorCount, "error")),
          frame.requestCount > 0 ? formatQuantity(frame.requestCount, "request") : frame.detail,
        ),
      ),
    ];
  }
  poll(signal, async () => {
    const strip = await call("actions", { session });
    const isAtEnd = element.scrollLeft + element.clientWidth >= element.scrollWidth - 1 && frames.length > 0;
    frames = strip.frames;
    element.hidden = frames.length === 0;
    for (const [index, frame] of frames.entries()) {
      updateIfChanged(element.children[index] ?? element.appendChild(h("li")), frame, () => renderFrame(frame, index));
    }
    if (isAtEnd && !strip.isComplete) element.scrollLeft = element.scrollWidth;
    return strip.isComplete ? 60_000 : 700;
  });
  /** @param {number} id */
  const highlightExchange = (id) => highlightFrame(frames.findLastIndex((frame) => frame.firstExchange > 0 && frame.firstExchange <= id));
  return { element, highlightExchange };
}
