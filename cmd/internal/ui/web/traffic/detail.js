// One exchange in full.
import { call } from "../lib/api.js";
import { h, setChildren, setCSSProperties } from "../lib/dom.js";
import { formatCount, formatDuration, formatTime } from "../lib/format.js";
import { copyToClipboard, createButton, createEmptyState, createNotice, createStatusBadge, createTabList } from "../lib/widgets.js";
import { openRuleDialog } from "../views/rule.js";
import { createMessagesPane } from "./messages.js";
import { createPartView } from "./part.js";
import { openRequestDialog } from "./request.js";

/** @import { Detail, InspectSummary } from "../api.js" */
/** @import { Child } from "../lib/dom.js" */

/** Returns the label of an exchange that has no status. @param {InspectSummary} x */
export const getOutcome = (x) => (x.failure ? "failed" : x.duration_ms ? "ok" : "open");

let lastTab = "Response";

/** @param {Detail} detail */
function createTimingView({ summary, sent, firstByte }) {
  const end = summary.duration_ms || firstByte || 1;
  /** @type {[string, number, number][]} */
  const phases = [
    ["Sending", 0, sent],
    ["Waiting", sent, firstByte],
    ["Receiving", firstByte, end],
  ];
  const bars = phases.map(([name, from, to]) => [
    h("dt", {}, name),
    h(
      "dd",
      "waterfall",
      setCSSProperties(h("span", "bar"), { start: from / end, wait: (name === "Waiting" ? to : from) / end, end: to / end }),
    ),
    h("dd", "numeric", formatDuration(Math.max(0, to - from))),
  ]);
  return h(
    "div",
    "padded stack",
    h("dl", "phases", bars),
    h("p", "muted", `Started at ${formatTime(summary.start)} and took ${formatDuration(summary.duration_ms)}.`),
  );
}

/** @param {string} session @param {Detail} detail @param {() => void} close @param {string} matchLocation of a search, such as "message 3" */
export function createDetailPane(session, detail, close, matchLocation) {
  const { summary: x, request, response } = detail;
  const ref = { session, id: x.id };
  const stream = x.kind !== "http";
  const [matchPart = "", matchedMessage] = matchLocation.split(" ");
  const matchTab = { request: "Request", url: "Request", response: "Response" }[matchPart];
  const messageCount = h("span", "count", formatCount(x.messages ?? 0));
  const showMessageCount = (/** @type {number} */ count) => setChildren(messageCount, formatCount(count));
  /** @type {Record<string, (() => Child) | false | undefined>} */
  const tabs = {
    Messages: stream && (() => createMessagesPane(ref, Number(matchedMessage) || 0, showMessageCount)),
    Request: request && (() => createPartView(request, { ...ref, message: 0, from: "client" })),
    Response: response
      ? () => createPartView(response, { ...ref, message: 0, from: "server" })
      : request && (() => createEmptyState("No response", x.failure ?? "The server has not responded yet.")),
    Timing: () => createTimingView(detail),
  };
  const content = h("div", "pane");
  const names = Object.keys(tabs).filter((name) => tabs[name]);
  const picker = createTabList(
    "tabs",
    names.map((name) => [name, [name, name === "Messages" && messageCount]]),
    matchTab ?? (stream ? "" : lastTab),
    (name) => {
      if (!stream) lastTab = name;
      setChildren(content, (tabs[name] || undefined)?.());
    },
  );
  const actions = request && [
    createButton("Copy as curl", async () => copyToClipboard((await call("curl", ref)).text, "the command, with its cookies and tokens"), {
      icon: "copy",
      key: "c",
    }),
    !stream &&
      createButton("Edit and send", () => openRequestDialog({ ...ref, message: 0 }, `Edit and send ${x.name}`, request.codec), {
        icon: "edit",
        key: "e",
      }),
    !stream &&
      response &&
      createButton("Mock this", async () => openRuleDialog(session, await call("mock/draft", ref)), { icon: "server", key: "o" }),
  ];
  return [
    h(
      "header",
      "stack",
      h(
        "div",
        "row",
        createStatusBadge(x.status, getOutcome(x)),
        h("h2", { className: "grow", title: x.name }, x.name),
        createButton("Close", close, { icon: "close", kind: "icon-only", key: "Escape" }),
      ),
      h("p", "address", x.url),
      h("div", "row wrap", actions, h("span", "grow"), h("span", "muted", x.proto)),
    ),
    x.failure && createNotice(detail.isFailed ? "error" : "info", x.failure),
    x.notes?.map((note) => createNotice("warn", note)),
    picker,
    content,
  ];
}
