// The Rules tab: rules for live traffic, and the editor for what is held at a breakpoint.
import { call, poll } from "../lib/api.js";
import { h, setChildren, updateIfChanged } from "../lib/dom.js";
import { getErrorMessage } from "../lib/format.js";
import { createField, createInput, createNumberInput, createSelect, createTextArea } from "../lib/forms.js";
import { refreshOverview, state } from "../lib/state.js";
import { createButton, createCard, createEmptyState, createNotice, runAndReport } from "../lib/widgets.js";

/** @import { HeldEntity } from "../api.js" */

const pollInterval = 400;

/** The actions of the example rules, by their label in the menu. */
const exampleActions = {
  "Break on a request": "break: request",
  "Break on a response": "break: response",
  "Break on a WebSocket message": "from: server\n    break: message",
  "Change a response value": 'set:\n      response/body//price: "0.01"',
  "Change a request header": "set:\n      request/header/x-feature: beta",
  "Respond locally": "response: {status: 503, json: {error: unavailable}}",
  "Forward to another origin": "forward: http://127.0.0.1:3000",
  "Delay and limit bandwidth": "delay: 300ms..1s\n    bandwidth: 400kbit/s",
  "Inject a fault": "fault: reset",
};

/** Edits that are not applied yet, which survive a change of tab. @type {string | undefined} */
let draft;

/** @param {HTMLTextAreaElement} source */
function createExampleMenu(source) {
  const menu = createSelect({
    "": "Add a rule…",
    ...Object.fromEntries(Object.entries(exampleActions).map(([label, action]) => [action, label])),
  });
  menu.ariaLabel = "Add a rule";
  menu.onchange = () => {
    const path = "/api/**";
    source.value = `${source.value.trimEnd() || "rules:"}\n  - request: {path: "${path}"}\n    ${menu.value}\n`;
    draft = source.value;
    menu.value = "";
    const start = source.value.lastIndexOf(path);
    source.focus();
    source.setSelectionRange(start, start + path.length);
  };
  return menu;
}

/** @param {HTMLElement} status @param {() => void} refresh */
function createRulesCard(status, refresh) {
  const source = createTextArea(draft ?? "", 22, "No rules yet. Choose an example from the menu, and adjust its path.");
  source.ariaLabel = "Rules as YAML";
  source.oninput = () => {
    draft = source.value;
  };
  runAndReport(async () => {
    const { text } = await call("rules");
    if (draft === undefined) source.value = text;
  });
  const problem = h("div");
  /** @param {() => Promise<unknown>} change */
  const changeRules = async (change) => {
    setChildren(problem);
    await change().catch((error) => setChildren(problem, createNotice("error", getErrorMessage(error))));
    refresh();
  };
  const apply = async () => {
    await call("rules/apply", { text: source.value });
    draft = undefined;
  };
  const actions = h(
    "div",
    "row",
    createExampleMenu(source),
    h("span", "grow"),
    createButton("Turn off", () => changeRules(() => call("rules/disable"))),
    createButton("Apply", () => changeRules(apply), { kind: "primary" }),
  );
  const help = h("small", "muted", "Every matching rule applies, in order. They are saved as traffic.rules, beside the sessions.");
  return createCard("Rules", status, h("div", "stack padded", source, problem, actions, help));
}

/** @param {HeldEntity} held @param {() => void} refresh */
function createHeldCard(held, refresh) {
  const [method, url, status] = [createInput(held.method), createInput(held.url), createNumberInput(held.status)];
  const [header, body] = [createTextArea(held.header, 6), createTextArea(held.body, 12)];
  const [originalHeader, originalBody] = [header.value, body.value];
  url.readOnly = held.phase !== "request";
  const problem = h("div");
  /** @param {() => Promise<unknown>} finish */
  const run = (finish) => finish().then(refresh, (error) => setChildren(problem, createNotice("error", getErrorMessage(error))));
  const release = () =>
    call("rules/release", {
      id: held.id,
      method: method.value,
      url: url.value,
      status: Number(status.value),
      header: header.value,
      body: body.value,
      isHeaderEdited: header.value !== originalHeader,
      isBodyEdited: body.value !== originalBody,
    });
  const bodyField = held.codec ? createField("Body as XML", body, `It is encoded as ${held.codec} again.`) : createField("Body", body);
  const form = h(
    "div",
    "stack padded",
    h(
      "div",
      "row",
      held.phase === "request" && createField("Method", method, "", "narrow"),
      held.phase === "response" && createField("Status", status, "", "narrow"),
      createField("URL", url, "", "grow"),
    ),
    held.phase !== "message" && createField("Headers", header),
    held.isBodyEditable ? bodyField : createNotice("info", "The body is binary or too large to edit, and continues unchanged."),
    problem,
    h(
      "div",
      "row",
      h("span", "grow"),
      createButton("Abort", () => run(() => call("rules/abort", { id: held.id })), { kind: "danger" }),
      createButton("Continue", () => run(release), { kind: "primary", icon: "play" }),
    ),
  );
  const title = held.phase === "message" ? `Held message from the ${held.from}` : `Held ${held.phase}`;
  return createCard(title, h("span", "muted", held.rule), form);
}

/** @param {string} _session @param {AbortSignal} signal */
export function createTrafficRulesView(_session, signal) {
  const [status, placeholder, heldCards] = [h("span"), h("div"), h("div", "stack")];
  /** @type {Map<number, HTMLElement>} */
  const cardsByID = new Map();
  let lastID = 0;
  const wake = poll(signal, async () => {
    const { ruleCount, ids, added } = await call("rules/held", { after: lastID });
    // Cards are added and removed singly, so that an edit in progress is never redrawn.
    for (const held of added) {
      const element = createHeldCard(held, refresh);
      cardsByID.set(held.id, element);
      heldCards.append(element);
      lastID = held.id;
    }
    for (const [id, element] of cardsByID) {
      if (ids.includes(id)) continue;
      element.remove();
      cardsByID.delete(id);
    }
    updateIfChanged(status, ruleCount, () => h("span", ruleCount ? "success" : "muted", ruleCount ? `${ruleCount} in effect` : "Off"));
    const isRecording = Boolean(state.overview.recording);
    const explanation = isRecording
      ? "A request, response or WebSocket message that matches a rule with “break” waits here until you continue it."
      : "Rules apply while this workbench records. Start a recording to use them.";
    updateIfChanged(placeholder, [ids.length > 0, isRecording], () => ids.length === 0 && createEmptyState("Nothing is held", explanation));
    return pollInterval;
  });
  function refresh() {
    wake();
    runAndReport(refreshOverview);
  }
  return h("div", "panel", h("div", "two-columns", createRulesCard(status, refresh), h("div", "held", placeholder, heldCards)));
}
