// Highlights the search text without changing the elements that contain it.

/** The text of the current search in bodies, in lower case, or "". */
export const search = { text: "" };

const maxMatches = 500;

/** @param {Element} root */
function findMatches(root) {
  /** @type {Range[]} */
  const ranges = [];
  const pattern = new RegExp(search.text.replace(/[^\w\s]/g, "\\$&"), "gi");
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  for (let node = walker.nextNode(); node && search.text && ranges.length < maxMatches; node = walker.nextNode()) {
    if (!node.parentElement?.closest(".code, .fields dl, .url, .address")) continue;
    for (const match of node.textContent?.matchAll(pattern) ?? []) {
      const range = new Range();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      ranges.push(range);
    }
  }
  return ranges;
}

/**
 * Keeps the matches below root highlighted, and scrolls to the first one whenever detail changes.
 * @param {Element} root @param {Element} detail @param {AbortSignal} signal
 */
export function highlightMatches(root, detail, signal) {
  const observer = new MutationObserver((mutations) => {
    const ranges = findMatches(root);
    CSS.highlights.set("search", new Highlight(...ranges));
    if (!mutations.some((mutation) => detail.contains(mutation.target))) return;
    const first = ranges.find((range) => detail.querySelector(".pane")?.contains(range.startContainer))?.startContainer.parentElement;
    first?.closest("details")?.setAttribute("open", "");
    first?.scrollIntoView({ block: "nearest" });
  });
  observer.observe(root, { childList: true, subtree: true });
  signal.addEventListener("abort", () => {
    observer.disconnect();
    search.text = "";
  });
}
