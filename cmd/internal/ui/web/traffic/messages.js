// The messages of a stream.
import { call } from "../lib/api.js";
import { createIcon, h } from "../lib/dom.js";
import { formatDuration, formatSize } from "../lib/format.js";
import { VirtualList } from "../lib/virtual.js";
import { createButton, createEmptyState, renderAsync } from "../lib/widgets.js";
import { createPartView } from "./part.js";
import { openRequestDialog } from "./request.js";

/** @import { ExchangeRef, MessageRow } from "../api.js" */

/** @param {MessageRow} m */
const renderRow = (m) =>
  h(
    "div",
    `message ${m.from}`,
    h("span", "id", String(m.seq)),
    h("span", { className: "direction", title: `From the ${m.from}` }, createIcon(m.from === "client" ? "up" : "down")),
    h("span", "url", h("b", {}, m.name), h("i", {}, ` ${m.preview}`)),
    h("span", "size", formatSize(m.size)),
    h("span", "time", `+${formatDuration(m.after)}`),
  );

/** @param {ExchangeRef} ref @param {number} initialMessage 0 for none @param {(count: number) => void} onCount */
export function createMessagesPane(ref, initialMessage, onCount) {
  const content = h("div", "pane", createEmptyState("", "Select a message to see it decoded."));
  /** @param {number} message */
  const onSelect = (message) => {
    const from = list.rows.find((m) => m.seq === message)?.from ?? "server";
    renderAsync(content, async () => {
      const part = await call("message", { ...ref, message });
      const edit =
        from === "client" &&
        part.codec &&
        h(
          "div",
          "padded",
          createButton("Edit for the replay", () => openRequestDialog({ ...ref, message }, `Edit message ${message}`, part.codec), {
            icon: "edit",
          }),
        );
      return [createPartView(part, { ...ref, message, from }), edit];
    });
  };
  let timer = 0;
  /** @param {number} offset @param {number} limit */
  async function fetch(offset, limit) {
    const page = await call("messages", { ...ref, offset, limit });
    list.follow = page.live && !list.selected;
    clearTimeout(timer);
    if (page.live) timer = setTimeout(() => pane.isConnected && list.refresh().catch(() => {}), 700);
    onCount(page.total);
    return page;
  }
  /** @type {VirtualList<MessageRow>} */
  const list = new VirtualList({ label: "Messages", fetch, onSelect, idOf: (m) => m.seq, render: renderRow });
  const pane = h("div", "timeline");
  return renderAsync(pane, async () => {
    await list.refresh();
    list.select(initialMessage);
    return [list.element, content];
  });
}
