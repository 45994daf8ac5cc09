// Edits a request or client message, to send it now or to keep the edit for every replay.
import { call } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { formatDuration, truncateText } from "../lib/format.js";
import { createCheckbox, createField, createInput, createTextArea, openDialog } from "../lib/forms.js";
import { createButton, createEmptyState, createNotice, createStatusBadge } from "../lib/widgets.js";
import { reportScenarioEdit } from "../views/undo.js";
import { createPartView } from "./part.js";

/** @import { RequestForm, StepRef } from "../api.js" */

/** @param {StepRef} ref @param {string} title @param {string} codec */
export async function openRequestDialog(ref, title, codec) {
  const { recorded, edited, dynamicPaths } = await call("request", ref);
  const isMessage = ref.message > 0;
  const [method, url] = [createInput(), createInput()];
  const [headers, xml] = [createTextArea("", recorded.hasXML ? 7 : 20), createTextArea("", isMessage ? 18 : 12)];
  /** @param {RequestForm} form */
  const showForm = (form) => {
    [method.value, url.value, headers.value, xml.value] = [form.method, form.url, form.headers, form.xml];
  };
  const readForm = () => ({
    ...ref,
    method: method.value,
    url: url.value,
    headers: headers.value,
    xml: xml.value,
    hasXML: recorded.hasXML,
  });
  showForm(edited);

  const [insecureLabel, insecure] = createCheckbox("Accept any certificate");
  const responsePane = h(
    "section",
    { className: "response-pane", ariaLabel: "Response" },
    createEmptyState("Not sent yet", "It is sent to the real server, with the cookies and tokens that you see."),
  );
  const send = async () => {
    setChildren(responsePane);
    const { summary, response } = await call("request/send", { ...readForm(), insecure: insecure.checked });
    setChildren(
      responsePane,
      h("div", "row padded", createStatusBadge(summary.status), h("span", "muted", formatDuration(summary.duration_ms))),
      response && createPartView(response),
    );
    responsePane.scrollIntoView({ block: "nearest" }); // in a narrow window it is below the form
  };
  const keep = {
    label: "Keep for replays",
    run: () => call("request/keep", readForm()).then(() => reportScenarioEdit(ref.session)),
  };
  const hasEdits = JSON.stringify(recorded) !== JSON.stringify(edited);
  const resetButton = createButton("Reset to the recording", () => showForm(recorded));
  const form = h(
    "div",
    "stack",
    hasEdits && createNotice("info", h("div", "row", h("span", "grow", "This includes the edits that you kept."), resetButton)),
    !isMessage && [
      h("div", "row", createField("Method", method, "", "narrow"), createField("URL", url, "", "grow")),
      createField("Headers", headers),
    ],
    recorded.hasXML && createField("Body as XML", xml, `It is encoded as ${codec}. Clear it to send no body.`),
    dynamicPaths.length > 0 && h("small", {}, `Replays set these unless you change them: ${truncateText(dynamicPaths.join(", "), 400)}`),
    !isMessage && insecureLabel,
  );
  if (isMessage) openDialog(title, form, [keep]);
  else openDialog(title, h("div", "two-columns", form, responsePane), [keep, { label: "Send", run: send, keepsOpen: true }], "wide");
}
