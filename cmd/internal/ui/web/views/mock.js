// A mock: its rules, sockets and state, and the requests that it received.
import { call, poll } from "../lib/api.js";
import { h, updateIfChanged } from "../lib/dom.js";
import { formatCount, formatTime } from "../lib/format.js";
import { createCheckbox, createField, createInput, openDialog, persistValue } from "../lib/forms.js";
import { refreshOverview } from "../lib/state.js";
import {
  createButton,
  createCard,
  createCopyableText,
  createEmptyState,
  createNotice,
  createStatusBadge,
  createTable,
} from "../lib/widgets.js";
import { openRuleDialog } from "./rule.js";
import { openTryRuleDialog, renderMiss } from "./trial.js";

/** @import { MockView, RequestRow, RuleRow, SocketRow } from "../api.js" */

/** @param {RequestRow[]} requests @param {boolean} isRunning */
function renderJournal(requests, isRunning) {
  if (!requests.length)
    return createEmptyState("", isRunning ? "Send requests to the mock, or try a rule." : "Start the mock to see its requests.");
  const rows = requests.map((r) => [
    h("span", "muted nowrap", formatTime(r.at)),
    h("code", {}, `${r.method} ${r.target}`),
    createStatusBadge(r.status),
    r.miss ? renderMiss(r.miss) : r.responder,
  ]);
  return createTable(["Time", "Request", "Status", "Matched by"], rows);
}

/** @param {MockView["state"]} state */
function renderState(state) {
  if (!state.length) return h("p", "muted padded", "None yet. A rule with a state key stores values between requests.");
  const rows = state.map((s) => [
    h("code", {}, s.key),
    s.values.map((v) => h("div", {}, `${v.name} = `, h("code", {}, v.value))),
    formatCount(s.calls),
  ]);
  return createTable(["Key", "Values", "Calls "], rows);
}

/** @param {string} session @param {SocketRow} [row] an existing socket */
function openSocketDialog(session, row) {
  const name = createInput(row?.name, "host", { disabled: row !== undefined });
  const listen = createInput(row?.socket.listen ?? "127.0.0.1:9100");
  const framing = createInput(row?.socket.framing, "digits:8");
  const [charset, greeting] = [createInput(row?.socket.charset, "UTF-8"), createInput(row?.socket.greeting)];
  function run() {
    const socket = { ...row?.socket, listen: listen.value, framing: framing.value, charset: charset.value, greeting: greeting.value };
    return call("mock/socket", { session, name: name.value.trim(), socket });
  }
  const remove = { label: "Delete", kind: "danger", run: () => call("mock/socket", { session, name: name.value }) };
  const content = [
    h("div", "two-columns", createField("Socket name", name), createField("Address", listen)),
    createField("Framing", framing, "How messages are delimited: length:4, length:2le, digits:8, delimiter:\\n or idle:50ms."),
    h("div", "two-columns", createField("Charset", charset), createField("Greeting", greeting)),
  ];
  return openDialog(row ? "Edit the socket" : "New socket", content, [...(row ? [remove] : []), { label: "Save the socket", run }]);
}

/** @param {string} session @param {AbortSignal} signal */
export function createMockView(session, signal) {
  const listen = persistValue("mock listen", createInput("127.0.0.1:9090"));
  const [latencyLabel, latency] = createCheckbox("Recorded latency");
  const [looseLabel, loose] = createCheckbox("Respond to near misses");
  const [passThroughLabel, passThrough] = createCheckbox("Forward misses to the real server");
  const [controls, banner] = [h("div", "row"), h("div", "outcome")];
  const [rules, sockets, requests, state] = [h("div", "rules"), h("div"), h("div"), h("div")];
  let isRunning = false;
  const refresh = () => refreshOverview().then(reload);
  async function start() {
    await call("mock/start", {
      session,
      listen: listen.value,
      latency: latency.checked,
      loose: loose.checked,
      passThrough: passThrough.checked,
    });
    isRunning = true;
    await refresh();
  }
  /** @param {string} original the YAML of the rule, or "" for a new one @param {number} index */
  async function editRule(original, index = 0) {
    (await openRuleDialog(session, await call("mock/convert", { yaml: original }), { index, original })).addEventListener("close", reload);
  }
  /** @param {string} yaml */
  async function tryRule(yaml) {
    if (!isRunning) await start();
    const { form } = await call("mock/convert", { yaml });
    if (form) openTryRuleDialog(session, form);
  }
  const editSocket = (/** @type {SocketRow | undefined} */ row) => openSocketDialog(session, row).addEventListener("close", reload);

  /** @param {RuleRow} rule @param {number} index @param {RuleRow[]} all */
  function renderRule({ name, request, condition, response, hits, yaml }, index, all) {
    const reference = { session, index, original: yaml };
    const run = () => call("mock/remove", reference).then(reload);
    const remove = () => openDialog("Delete this rule?", h("code", {}, request), [{ label: "Delete", kind: "danger", run }]);
    /** @param {string} label @param {"up" | "down"} icon @param {number} to */
    const createMoveButton = (label, icon, to) =>
      Object.assign(
        createButton(label, () => call("mock/move", { ...reference, to }).then(reload), { icon, kind: "icon-only" }),
        { disabled: !all[to] },
      );
    return [
      [
        name && name !== request && h("div", {}, name),
        h("code", {}, request),
        condition && h("small", { className: "condition", title: condition }, condition),
      ],
      Number(response) ? createStatusBadge(Number(response)) : response,
      formatCount(hits),
      h(
        "span",
        "row end",
        createMoveButton("Move up", "up", index - 1),
        createMoveButton("Move down", "down", index + 1),
        createButton("Try the rule", () => tryRule(yaml), { icon: "play", kind: "icon-only" }),
        createButton("Edit the rule", () => editRule(yaml, index), { icon: "edit", kind: "icon-only" }),
        createButton("Delete the rule", remove, { icon: "trash", kind: "icon-only" }),
      ),
    ];
  }
  /** @param {SocketRow} row */
  const renderSocket = (row) => [
    row.name,
    h("code", {}, row.address || row.socket.listen),
    [row.socket.framing, row.socket.charset].filter(Boolean).join(", "),
    h(
      "span",
      "row end",
      createButton("Edit the socket", () => editSocket(row), { icon: "edit", kind: "icon-only" }),
    ),
  ];
  const reload = poll(signal, async () => {
    const view = await call("mock", { session });
    isRunning = view.url !== "";
    for (const control of [listen, latency, loose, passThrough]) control.disabled = isRunning;
    latencyLabel.hidden = looseLabel.hidden = !view.hasRecording;
    if (view.settings) {
      listen.value = view.settings.listen;
      [latency.checked, loose.checked, passThrough.checked] = [view.settings.latency, view.settings.loose, view.settings.passThrough];
    }
    updateIfChanged(controls, isRunning, () =>
      isRunning
        ? [
            createButton("Reset", () => call("mock/reset", { session }).then(reload)),
            createButton("Stop", () => call("mock/stop").then(refresh), { icon: "stop", kind: "danger" }),
          ]
        : createButton("Start the mock", start, { icon: "play", kind: "primary", key: "p" }),
    );
    const origins = view.origins.length ? `, for ${view.origins.join(", ")}` : "";
    updateIfChanged(banner, [view.url, view.loadError], () => [
      isRunning &&
        createNotice("success", h("strong", {}, "Running "), "at ", createCopyableText(view.url), ` as a server and as a proxy${origins}.`),
      view.loadError && createNotice("error", view.loadError),
    ]);
    const hint = view.hasRecording
      ? "The recording handles every request. Add a rule to override it, or select an exchange under Traffic and press “Mock this”."
      : "Press “New rule” to describe a request and its response.";
    updateIfChanged(rules, view.rules, () =>
      view.rules.length
        ? createTable(["Request", "Response", "Hits ", ""], view.rules.map(renderRule))
        : createEmptyState("No rules", hint),
    );
    updateIfChanged(sockets, view.sockets, () =>
      view.sockets.length
        ? createTable(["Name", "Address", "Format", ""], view.sockets.map(renderSocket))
        : h("p", "muted padded", "None. A socket serves a TCP protocol other than HTTP."),
    );
    updateIfChanged(requests, [view.requests, isRunning], () => renderJournal(view.requests, isRunning));
    updateIfChanged(state, view.state, () => renderState(view.state));
    return isRunning ? 600 : 3000;
  });
  const ruleActions = [
    h("span", "muted grow", "The first match responds."),
    createButton("New rule", () => editRule(""), { icon: "plus" }),
  ];
  const socketActions = [h("span", "grow"), createButton("New socket", () => editSocket(undefined), { icon: "plus" })];
  return [
    h("div", "toolbar settings", createField("Listen on", listen), latencyLabel, looseLabel, passThroughLabel, h("span", "grow"), controls),
    banner,
    h(
      "div",
      "panel",
      h(
        "div",
        "two-columns mock",
        h(
          "div",
          "stack",
          createCard("Rules", ruleActions, rules),
          createCard("Sockets", socketActions, sockets),
          createCard("State", "", state),
        ),
        createCard("Requests", "", requests),
      ),
    ),
  ];
}
