// Tasks that keep a test up to date: baseline, calibration, update and suite.
import { call, download, poll } from "../lib/api.js";
import { h, updateIfChanged } from "../lib/dom.js";
import { createCheckbox, createField, createSelect, openDialog } from "../lib/forms.js";
import { state } from "../lib/state.js";
import { createButton, createCard, createNotice, createPagedTable, runAndReport } from "../lib/widgets.js";
import { RunPicker } from "./history.js";
import { createPlanFields } from "./plan.js";
import { undoEdit } from "./undo.js";

/** @import { TaskView } from "../api.js" */
/** @import { Child } from "../lib/dom.js" */

/** @type {Record<string, string>} */
const taskTitles = { baseline: "Baseline", calibrate: "Calibration", update: "Update", suite: "Suite" };
/** @type {Record<string, "info" | "success" | "error">} */
const stateTones = { running: "info", passed: "success", done: "success", failed: "error" };

/** @param {string} title @param {string} description @param {Child[]} controls */
const createTaskCard = (title, description, ...controls) =>
  createCard(title, "", h("div", "stack task", h("p", "muted", description), controls));

/** @param {string} session @param {TaskView} view @param {() => void} reload */
function createResultView(session, view, reload) {
  const { run, columns, rows } = view;
  if (view.state === "") return undefined;
  const actions = [
    h("span", "grow"),
    view.state === "running" && createButton("Stop", () => call("task/stop", { session, run }).then(reload), { icon: "stop" }),
    view.hasReport && createButton("Report", () => download("task/report", { session, run: String(run) }, "suite.html"), { icon: "save" }),
    view.canUndo && createButton("Undo", () => undoEdit(session).then(reload)),
  ];
  const title = (/** @type {string} */ label) => h("strong", {}, `${taskTitles[view.task]}: ${label}. `);
  if (view.isUndone) return createCard("Result", actions, createNotice("warn", title("undone"), "The file is as it was before."));
  /** @param {string} text @param {number} column */
  const renderCell = (text, column) => (columns[column] === "Result" ? h("span", text === "passed" ? "success" : "failure", text) : text);
  return createCard(
    "Result",
    actions,
    createNotice(stateTones[view.state] ?? "warn", title(view.state === "review" ? "needs your review" : view.state), view.summary),
    view.notes.map((note) => h("p", "muted padded", note)),
    rows.length > 0 && [view.caption && h("p", "padded", view.caption), createPagedTable(columns, rows, (row) => row.map(renderCell))],
  );
}

/** @param {string} session @param {AbortSignal} signal */
export function createMaintainView(session, signal) {
  const plan = createPlanFields(session, "replay");
  const picker = new RunPicker(() => reload());
  const [baselineAction, result] = [h("div", "row"), h("div", "task-result")];
  let hasScenario = false;
  /** @param {string} task @param {string[]} others */
  async function startTask(task, others = []) {
    await call("task/start", { ...plan.read(), task, others });
    picker.run = 0;
    reload();
    result.scrollIntoView({ block: "nearest" });
  }
  /** Asks first if the task would replace the scenario. @param {string} task @param {HTMLSelectElement} source */
  async function startScenarioTask(task, source) {
    if (!source.value) throw new Error(`Select a session under “${source.ariaLabel}”.`);
    const run = () => startTask(task, source.value === session ? [] : [source.value]);
    if (!hasScenario || (task === "update" && source.value === session)) return run();
    const warning = h("p", {}, "The edits and rules that it has now are removed. Undo restores them until the workbench stops.");
    openDialog(`Replace ${session}.yaml?`, warning, [{ label: "Replace", kind: "danger", run }]);
  }
  const otherNames = state.overview.sessions.map((file) => file.name).filter((name) => name !== session);
  const createSessionSelect = () =>
    createSelect({ "": "Choose a session", ...Object.fromEntries(otherNames.map((name) => [name, name])) }, "");
  const [secondRecording, previousScenario] = [createSessionSelect(), createSessionSelect()];
  const ownScenario = new Option("This session, recorded again", session);
  previousScenario.append(ownScenario);
  runAndReport(async () => {
    const { frames } = await call("actions", { session });
    if (frames.length > 0) secondRecording.add(new Option("Repeat the browser actions", session, true, !secondRecording.value), 1);
  });
  const suiteBoxes = otherNames.map((name) => ({ name, parts: createCheckbox(name) }));
  const readSuite = () => suiteBoxes.filter(({ parts }) => parts[1].checked).map(({ name }) => name);

  const cards = [
    createTaskCard(
      "Baseline",
      "Replays three times against a build that you trust. Later replays check every value that was stable. After an intended change, accept it here.",
      baselineAction,
    ),
    createTaskCard(
      "Calibrate",
      "Compares two recordings of this flow to prove which values are dynamic, and writes the scenario.",
      createField("Second recording", secondRecording),
      h(
        "div",
        "row",
        createButton("Calibrate", () => startScenarioTask("calibrate", secondRecording)),
      ),
    ),
    createTaskCard(
      "Update",
      "Moves the edits, rules and data of an earlier scenario to this recording.",
      createField("Scenario of", previousScenario),
      h(
        "div",
        "row",
        createButton("Update the scenario", () => startScenarioTask("update", previousScenario)),
      ),
    ),
    createTaskCard(
      "Suite",
      "Replays this session and the selected ones, once each.",
      h(
        "div",
        "row wrap",
        suiteBoxes.map(({ parts }) => parts[0]),
      ),
      h(
        "div",
        "row",
        createButton("Run the suite", () => startTask("suite", readSuite()), { icon: "play" }),
      ),
    ),
  ];
  const reload = poll(signal, async () => {
    const view = await call("task", { session, run: picker.run });
    picker.update(view.history);
    hasScenario = view.hasScenario;
    ownScenario.hidden = !hasScenario;
    updateIfChanged(baselineAction, view.hasBaseline, () =>
      createButton(view.hasBaseline ? "Accept the changes" : "Make a baseline", () => startTask("baseline")),
    );
    updateIfChanged(result, view, () => createResultView(session, view, reload));
    return view.state === "running" ? 200 : 2000;
  });
  return [
    h("div", "toolbar settings", plan.target, plan.thinkTime, plan.insecureLabel, picker.element),
    h("div", "panel", h("div", "tasks", cards), result),
  ];
}
