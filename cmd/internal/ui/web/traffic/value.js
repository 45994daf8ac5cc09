// The dialog for a clicked value. Each change is saved in the scenario file.
import { call } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { truncateText } from "../lib/format.js";
import { createCheckbox, createField, createInput, createSelect, createTextArea, openDialog } from "../lib/forms.js";
import { copyToClipboard, createButton, createNotice, createTabList, renderAsync } from "../lib/widgets.js";
import { reportScenarioEdit } from "../views/undo.js";

/** @import { Field, Location, StepRef } from "../api.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Origin } from "./part.js" */
/** @typedef {{content: Child, save: () => Promise<unknown>}} Option */

/** Derives the name of a variable or column from the end of a path. @param {Field} value */
function suggestName({ name, path }) {
  const word = /\[@(?:name|id)='([^']+)'\]\/@(?:value|content)$/.exec(path)?.[1] ?? name;
  return word
    .toLowerCase()
    .replace(/[^\p{L}\d_]+/gu, "_")
    .replace(/^(?=\d)|^$/, "value_");
}

/** @param {StepRef} ref @param {Field} value @returns {Option} */
function createExtractOption(ref, value) {
  const name = createInput(suggestName(value));
  /** @type {Map<Location, HTMLInputElement>} */
  const boxes = new Map();
  const uses = renderAsync(h("div", "stack uses"), async () => {
    const locations = await call("scenario/uses", { ...ref, value: value.value });
    if (locations.length === 0)
      return createNotice("info", "No later request sends this value. You can still extract it, to use in rules and templates.");
    return locations.map((use) => {
      // A short value may recur by chance, so the tester decides.
      const [label, box] = createCheckbox(
        h("span", {}, `#${use.id} ${use.step} `, h("code", {}, use.path.split(" >> ")[0])),
        value.value.length >= 8 || locations.length === 1,
      );
      boxes.set(use, box);
      return label;
    });
  });
  return {
    content: [
      createField("Name", name),
      h("p", "muted", "Each replay reads it from the live response, and sends it in these locations:"),
      uses,
    ],
    save: () =>
      call("scenario/correlate", {
        ...ref,
        name: name.value,
        path: value.path,
        uses: [...boxes].filter(([, box]) => box.checked).map(([use]) => use),
      }),
  };
}

/** @param {StepRef} ref @param {Field} value @returns {Option} */
function createRuleOption(ref, value) {
  const name = createInput(`${value.name} is as expected`);
  const expect = createTextArea(`at(${JSON.stringify(value.path)}) == ${JSON.stringify(value.value)}`, 3);
  const otherwise = createSelect({
    skip: "Fail, and end this iteration",
    continue: "Fail, and continue",
    next: "Fail, and go to the next marked step",
    pause: "Pause and ask me",
    stop: "Fail, and stop this user",
    terminate: "Fail, and end the load test",
  });
  return {
    content: [createField("Name", name), createField("Expect", expect), createField("Otherwise", otherwise)],
    save: () => call("scenario/rule", { ...ref, name: name.value, expect: expect.value, otherwise: otherwise.value }),
  };
}

/** @param {StepRef} ref @param {Field} value @returns {Option} */
function createReplaceOption(ref, value) {
  const template = createInput("", "Text, or a template such as user-{{ uuid() }}");
  const insert = (/** @type {string} */ name) =>
    createButton(name, () => template.setRangeText(`{{ ${name} }}`, template.selectionStart ?? 0, template.selectionEnd ?? 0, "end"), {
      kind: "chip",
    });
  const names = renderAsync(h("div", "row wrap"), async () => {
    const { variables, columns } = await call("scenario", { session: ref.session });
    const known = variables.filter((v) => v.isEnabled && v.source.id <= ref.id).map((v) => v.name);
    return [...columns, ...known.slice(-12), "uuid()", "user", "iteration"].map(insert);
  });
  return {
    content: [createField("Send instead", template), names],
    save: () => call("scenario/set", { ...ref, path: value.path, template: template.value }),
  };
}

/** @param {StepRef} ref @param {Field} value @returns {Option} */
function createDataColumnOption(ref, value) {
  const [table, column] = [createInput(`${suggestName(value)}_data`), createInput(suggestName(value))];
  const lines = createTextArea(`${value.value}\n`, 6);
  const per = createSelect({
    user: "Each user keeps one row",
    iteration: "Each iteration takes the next row",
    unique: "No row is used twice",
  });
  const help = "Each line is one value. To add columns, edit the table under Values.";
  const save = () => {
    const rows = lines.value.split("\n").map((line) => [line.trim()]);
    return call("table/add", { ...ref, path: value.path, table: table.value.trim(), columns: [column.value.trim()], rows, per: per.value });
  };
  return {
    content: [
      h("div", "two-columns", createField("Table", table), createField("Column", column)),
      createField("Values", lines, help),
      createField("Row selection", per),
    ],
    save,
  };
}

/** @param {Origin} origin @param {Field} value */
export function openValueDialog({ from, ...ref }, value) {
  /** @type {Record<string, (ref: StepRef, value: Field) => Option>} */
  const options =
    from === "server"
      ? { "Extract for later requests": createExtractOption, "Check with a rule": createRuleOption }
      : { Replace: createReplaceOption, "Take from a data column": createDataColumnOption };
  const content = h("div", "stack");
  /** @type {Option | undefined} */
  let option;
  const picker = createTabList(
    "segments",
    Object.keys(options).map((name) => [name, name]),
    "",
    (name) => {
      option = options[name]?.(ref, value);
      setChildren(content, option?.content);
    },
  );
  const shown = h(
    "div",
    "selected-value row",
    h("div", "grow", h("code", "value", truncateText(value.value, 400)), h("small", {}, value.path)),
    createButton("Copy the value", () => copyToClipboard(value.value, "the value"), { icon: "copy", kind: "icon-only" }),
  );
  const run = async () => {
    await option?.save();
    reportScenarioEdit(ref.session);
  };
  openDialog(
    from === "server" ? "A value from the server" : "A value that the client sent",
    [shown, picker, content],
    [{ label: "Save to the scenario", run }],
  );
}
