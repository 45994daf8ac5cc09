// Edits one rule of a mock, in a form or as YAML.
import { call } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { createField, createInput, createSelect, createTextArea, openDialog } from "../lib/forms.js";
import { buildLink } from "../lib/state.js";
import { createButton } from "../lib/widgets.js";

/** @import { Draft, RuleForm } from "../api.js" */
/** @typedef {{element: HTMLElement, read: () => Draft}} Editor */

/** A text area grows to this many rows to show its initial value. */
const maxFittedRows = 8;
const requestKinds = { json: "JSON", xml: "XML", form: "Form fields" };
const bodyKinds = { json: "JSON", xml: "XML", text: "Text or HTML", encode: "Decoded XML", base64: "Base64", file: "File name" };
/** @type {Record<string, string>} */
const bodyExamples = {
  json: '{"id": "{{ id }}"}',
  xml: "<query><id>{{ id }}</id></query>",
  form: "user: ada\nid: {{ id }}",
};
const faults = {
  "": "None",
  reset: "Reset the connection",
  close: "Close without a response",
  hang: "Never respond",
  cut: "Truncate the body",
  garbage: "Send invalid bytes",
};
const dynamicValues = {
  "": "Insert…",
  "{{ uuid() }}": "UUID",
  "{{ random(1, 100) }}": "Random number",
  "{{ like('AA000000') }}": "Random code",
  "{{ now() }}": "Current time",
  "{{ date() }}": "Current date",
  "{{ unixMilli() }}": "Unix milliseconds",
  "{{ phone('CN') }}": "Phone number",
  "{{ idCard('CN') }}": "ID card number",
  "{{ at('request/query/name') }}": "Query parameter",
  "{{ at('request/body//name') }}": "Request body field",
  "{{ state.calls }}": "Request count of the state key",
  "{{ client }}": "Client address",
};

/** @param {RuleForm} form @param {string[]} sockets @returns {Editor} */
function createFormEditor(form, sockets) {
  const edited = { ...form };
  /** @param {keyof RuleForm} key @param {string} label @param {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} control */
  function bind(key, label, control, kind = "") {
    control.value = form[key];
    if (control instanceof HTMLTextAreaElement)
      control.rows = Math.max(control.rows, Math.min(maxFittedRows, form[key].split("\n").length));
    control.oninput = () => {
      edited[key] = control.value;
      updateVisibility();
    };
    return createField(label, control, "", kind);
  }
  const [requestBody, headers, body] = [createTextArea("", 3), createTextArea("", 2, "Cache-Control: no-store"), createTextArea("", 8)];
  const [bodyKind, inserter] = [createSelect(bodyKinds), createSelect(dynamicValues)];
  // Without a Content-Type header, the mock sends the one for the body's format.
  bodyKind.onchange = () => {
    if (["json", "xml", "text"].includes(bodyKind.value))
      edited.headers = headers.value = headers.value.replace(/^content-type:.*\n?/gim, "");
  };
  inserter.onchange = () => {
    body.setRangeText(inserter.value, body.selectionStart, body.selectionEnd, "end");
    [edited.body, inserter.value] = [body.value, ""];
    body.focus();
  };
  const httpRequest = h(
    "div",
    "stack",
    h(
      "div",
      "row",
      bind("method", "Method", createInput("", "any"), "narrow"),
      bind("path", "Path", createInput("", "/orders/{id}"), "grow"),
    ),
    h(
      "div",
      "two-columns",
      bind("query", "Query", createTextArea("", 2, "page: 2")),
      bind("requestHeaders", "Request headers", createTextArea("", 2, "Accept: application/json")),
    ),
  );
  const httpResponse = [bind("status", "Status", createInput("", "200"), "narrow"), bind("headers", "Headers", headers)];
  const pending = h(
    "div",
    "row top-aligned",
    bind("pendingStatus", "Earlier status", createInput("", "200"), "narrow"),
    bind("pendingBody", "Earlier body", createTextArea("", 2, "The response to the earlier requests"), "grow"),
  );
  function updateVisibility() {
    for (const element of [httpRequest, ...httpResponse]) element.hidden = edited.socket !== "" && !(edited.method || edited.path);
    pending.hidden = edited.succeedsOn === "";
    requestBody.placeholder = bodyExamples[edited.requestKind] ?? "";
    body.placeholder = bodyExamples[edited.kind] ?? "";
  }
  const protocols = {
    "": "HTTP",
    ...Object.fromEntries([...sockets, form.socket].filter(Boolean).map((name) => [name, `Socket ${name}`])),
  };
  const request = h(
    "div",
    "stack",
    h("h3", {}, "Request"),
    h("div", "two-columns", bind("name", "Rule name", createInput()), bind("socket", "Protocol", createSelect(protocols))),
    httpRequest,
    h(
      "div",
      "two-columns",
      bind("requestKind", "Request format", createSelect(requestKinds)),
      bind("requestCharset", "Request charset", createInput("", "as declared, or as the response")),
    ),
    bind("requestBody", "Request body contains", requestBody),
    bind("when", "Condition", createInput("", 'at("request/body/amount") > 100')),
    h("h3", {}, "State"),
    h(
      "div",
      "two-columns",
      bind("stateKey", "State key", createInput("", "order {{ id }}")),
      bind("stateWhen", "State condition", createInput("", "state.calls < 3")),
      bind("stateStart", "Initial values", createTextArea("", 2, "balance: 100.00")),
      bind("stateSet", "Set values", createTextArea("", 2, "balance: {{ state.balance - 10 }}")),
    ),
  );
  const response = h(
    "div",
    "stack",
    h("h3", {}, "Response"),
    h(
      "div",
      "row",
      httpResponse[0],
      bind("delay", "Delay", createInput("", "100ms..2s"), "narrow"),
      bind("fault", "Fault", createSelect(faults), "grow"),
    ),
    httpResponse[1],
    h(
      "div",
      "row",
      bind("kind", "Body format", bodyKind, "grow"),
      bind("charset", "Charset", createInput("", "UTF-8"), "narrow"),
      createField("Dynamic value", inserter, "", "grow"),
    ),
    bind("body", "Body", body),
    bind(
      "succeedsOn",
      "Succeeds on request",
      createInput("", "the first; 3 responds differently to the first two", { type: "number", min: "2" }),
    ),
    pending,
    bind(
      "other",
      "Other settings, as YAML",
      createTextArea("", form.other ? 6 : 2, "- callback: {after: 2s, url: 'http://localhost:3000/paid'}"),
    ),
  );
  updateVisibility();
  return { element: h("div", "two-columns rule-form", request, response), read: () => ({ yaml: "", form: edited }) };
}

/** @param {string} yaml @returns {Editor} */
function createYAMLEditor(yaml) {
  const text = createTextArea(yaml, 26);
  return { element: createField("Rule as YAML", text), read: () => ({ yaml: text.value }) };
}

/** @param {string} session @param {Draft} draft @param {{index?: number, original?: string}} edited identifies an existing rule */
export async function openRuleDialog(session, draft, edited = {}) {
  const sockets = (await call("mock", { session })).sockets.map((socket) => socket.name);
  const content = h("div");
  /** @param {Draft} draft @param {boolean} asForm */
  function showEditor({ yaml, form }, asForm) {
    const editor = asForm && form ? createFormEditor(form, sockets) : createYAMLEditor(yaml);
    const switchEditor = async () => {
      current = showEditor(await call("mock/convert", editor.read()), !asForm);
    };
    setChildren(
      content,
      createButton(asForm ? "Edit as YAML" : "Edit in the form", switchEditor, { kind: "subtle corner" }),
      editor.element,
    );
    return editor;
  }
  let current = showEditor(draft, true);
  const run = async () => {
    await call("mock/save", { session, ...edited, ...current.read() });
    location.hash = buildLink(session, "mock");
  };
  return openDialog(edited.original ? "Edit the rule" : "New rule", content, [{ label: "Save the rule", run }], "wide");
}
