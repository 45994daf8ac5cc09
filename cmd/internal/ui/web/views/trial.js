// Sends a request to a running mock, and shows the response.
import { call } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { createField, createInput, createTextArea, openDialog } from "../lib/forms.js";
import { createNotice, createStatusBadge } from "../lib/widgets.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { MockMiss, RuleForm } from "../api.js" */

/** @param {MockMiss} miss @returns {Child} */
export function renderMiss({ nearest, field, expected, actual, also }) {
  if (!nearest) return h("span", "failure", "No similar rule or exchange");
  const values = (expected || actual) && [
    ": expected ",
    h("code", {}, expected || "nothing"),
    ", got ",
    h("code", {}, actual || "nothing"),
  ];
  const difference = field && h("small", {}, "differs in ", h("code", {}, field), values);
  return [h("div", {}, h("span", "failure", "Near miss "), nearest, difference), also && renderMiss(also)];
}

/** Replaces the variables of a request pattern by a sample value. @param {string} pattern */
const fillVariables = (pattern) => pattern.replace(/\{\{.*?\}\}/g, "1");

/** Converts "name: value" lines to a query string. @param {string} lines */
function encodeLines(lines) {
  const pairs = [...fillVariables(lines).matchAll(/^(.*?): (.*)$/gm)].map(([, name = "", value = ""]) => [name, value]);
  return new URLSearchParams(pairs).toString();
}

/** @type {Record<string, string>} */
const mediaTypes = { json: "application/json", xml: "application/xml", form: "application/x-www-form-urlencoded" };

/** Opens the dialog with a request that the rule in form matches. @param {string} session @param {RuleForm} form */
export function openTryRuleDialog(session, form) {
  const query = encodeLines(form.query);
  const contentType =
    form.requestBody && !/^content-type:/im.test(form.requestHeaders) && `Content-Type: ${mediaTypes[form.requestKind]}\n`;
  const method = createInput(form.method || (form.requestBody ? "POST" : "GET"));
  const target = createInput(`${form.path.replace(/\{+[^{}]*\}+|\*+/g, "1") || "/"}${query && `?${query}`}`);
  const headers = createTextArea(`${contentType || ""}${fillVariables(form.requestHeaders)}`, 3);
  const body = createTextArea(form.requestKind === "form" ? encodeLines(form.requestBody) : fillVariables(form.requestBody), 8);
  const charset = createInput(form.requestCharset || form.charset, "UTF-8");
  const output = h(
    "section",
    { className: "stack trial-result", ariaLabel: "Response" },
    h("p", "muted", "Send the request to see the response."),
  );
  async function send() {
    const request = { method: method.value, target: target.value, headers: headers.value, body: body.value, charset: charset.value };
    const result = await call("mock/try", { session, socket: form.socket, ...request });
    setChildren(
      output,
      h(
        "div",
        "row",
        result.status > 0 && createStatusBadge(result.status),
        h("div", {}, result.miss ? renderMiss(result.miss) : result.responder),
      ),
      result.failure && createNotice("error", result.failure),
      result.headers && h("pre", "muted", result.headers.trim()),
      result.body && h("pre", {}, result.body),
    );
    output.scrollIntoView({ block: "nearest" }); // in a narrow window it is below the form
  }
  const isHTTP = form.socket === "";
  const request = h(
    "div",
    "stack",
    h(
      "div",
      "row",
      isHTTP && [createField("Method", method, "", "narrow"), createField("Target", target, "", "grow")],
      createField("Charset", charset, "", "narrow"),
    ),
    isHTTP && createField("Headers", headers),
    createField(isHTTP ? "Body" : `Message to ${form.socket}`, body),
  );
  return openDialog("Try a request", h("div", "two-columns", request, output), [{ label: "Send", run: send, keepsOpen: true }], "wide");
}
