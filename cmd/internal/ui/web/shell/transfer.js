// Import and export.
import { call, download, uploadSession } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { formatQuantity, getErrorMessage, truncateText } from "../lib/format.js";
import { createCheckbox, createField, createSelect, createTextArea, openDialog } from "../lib/forms.js";
import { navigate } from "../lib/state.js";
import { createButton, createNotice, createTable, renderAsync, runAndReport, showToast } from "../lib/widgets.js";

/** @import { ExportPreview } from "../api.js" */

/** Imports every file, and then lists those that failed. @param {File[]} files */
async function importFiles(files) {
  const [imported, failures] = [/** @type {string[]} */ ([]), /** @type {HTMLElement[]} */ ([])];
  for (const file of files) {
    showToast(`Importing ${file.name}…`);
    try {
      imported.push(await uploadSession(file.name.replace(/(\.reprise)?\.[^.]*$/, "").replace(/^\.|[:\\]/g, "-"), file));
    } catch (error) {
      failures.push(createNotice("error", h("strong", {}, file.name), `: ${getErrorMessage(error)}`));
    }
  }
  showToast(imported.length > 0 ? `Imported as ${imported.join(", ")}.` : "Nothing was imported.");
  if (failures.length > 0) openDialog(`${formatQuantity(failures.length, "file")} could not be imported`, failures);
  const last = imported.at(-1);
  if (last) await navigate(last);
}

export function openImportPicker() {
  const onchange = () => runAndReport(() => importFiles([...(picker.files ?? [])]));
  const picker = h("input", { type: "file", accept: ".har,.json,.zip,.reprise,.txt", multiple: true, onchange });
  picker.click();
}

export function acceptDrops() {
  addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => {
    const files = [...(event.dataTransfer?.files ?? [])];
    if (files.length === 0) return;
    event.preventDefault();
    runAndReport(() => importFiles(files));
  });
}

const maxTypedValues = 300;

/** @param {ExportPreview} preview @param {(value: string) => void} hideValue */
function createPreviewView({ replacements, typedValues, exclusions }, hideValue) {
  const formatExchange = (/** @type {number} */ id) => (id ? `#${id}` : "");
  /** @param {string} title @param {number} count @param {HTMLElement[]} content */
  const section = (title, count, content) =>
    h("section", { ariaLabel: title }, h("h3", {}, title, h("span", "count", String(count))), count > 0 && h("div", "listing", content));
  const replacedRows = replacements.map((r) => [
    formatExchange(r.exchange),
    r.count > 1 ? `${r.field} (${r.count} values)` : r.field,
    h("span", "muted", r.reason),
    h("code", {}, r.variable),
  ]);
  const typedRows = typedValues.slice(0, maxTypedValues).map((typed) => {
    const hide = createButton("Hide", () => hideValue(typed.value), { kind: "chip" });
    hide.ariaLabel = `Hide ${typed.value}`;
    return [formatExchange(typed.exchange), typed.field, h("code", {}, truncateText(typed.value, 80)), hide];
  });
  const excludedRows = exclusions.map((exclusion) => [formatExchange(exclusion.exchange), exclusion.cause]);
  return [
    section("Replaced", replacements.length, createTable(["Exchange", "Field", "Why", "To replay, set"], replacedRows)),
    section("Typed values that remain", typedValues.length, createTable(["Exchange", "Field", "Value", " "], typedRows)),
    typedValues.length > maxTypedValues && h("small", {}, `The first ${maxTypedValues} are listed.`),
    exclusions.length > 0 &&
      section("Excluded, because it cannot be searched", exclusions.length, createTable(["Exchange", "Why"], excludedRows)),
  ];
}

/** @param {string} session */
export function openExportDialog(session) {
  const format = createSelect({
    html: "A report of the session, for a bug report (.html)",
    har: "An HTTP Archive, for browsers and other tools (.har)",
    "reprise.txt": "Text, for version control (.reprise.txt)",
    reprise: "A session, for a colleague to replay or mock (.reprise)",
  });
  const [keepSecretsLabel, keepSecrets] = createCheckbox("Keep passwords, tokens and cookies");
  const [keepScreenshotsLabel, keepScreenshots] = createCheckbox("Keep screenshots, which cannot be redacted");
  const further = createTextArea("", 2, "One per line");
  /** Values that were hidden with a button, which may contain line breaks. @type {string[]} */
  const hiddenValues = [];
  const preview = h("div", "stack");
  const redaction = h("div", "stack", preview, createField("Further values to hide", further), keepScreenshotsLabel);
  const warning = createNotice("warn", "The export will contain passwords, tokens and cookies as they were sent.");
  const readHidden = () => [...hiddenValues, ...further.value.split("\n").map((line) => line.trim())];
  let oversizedCount = 0;
  function updatePreview() {
    renderAsync(preview, async () => {
      const result = await call("export/preview", { session, hide: readHidden() });
      keepScreenshotsLabel.hidden = result.screenshotCount === 0;
      oversizedCount = result.oversizedCount;
      return createPreviewView(result, (value) => {
        hiddenValues.push(value);
        updatePreview();
      });
    });
  }
  // Updating on change would move the buttons between the press and the release of a click.
  let timer = 0;
  further.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(updatePreview, 400);
  };
  keepSecrets.onchange = () => {
    [redaction.hidden, warning.hidden] = [keepSecrets.checked, !keepSecrets.checked];
  };
  warning.hidden = keepScreenshotsLabel.hidden = true;
  updatePreview();
  const run = async () => {
    const options = { session, format: format.value, keepSecrets: keepSecrets.checked, keepScreenshots: keepScreenshots.checked };
    await download("export", {}, `${session}.${format.value}`, JSON.stringify({ ...options, hide: readHidden() }));
    if (format.value === "har" && oversizedCount > 0) showToast(`Bodies that are too large for a HAR file: ${oversizedCount}.`);
  };
  openDialog(
    `Export ${session}`,
    [createField("Format", format), keepSecretsLabel, warning, redaction],
    [{ label: "Download", run }],
    "medium",
  );
}
