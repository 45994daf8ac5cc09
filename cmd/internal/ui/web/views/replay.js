// A single replay: its steps as they run, each with its recorded and live response.
import { call, download, poll } from "../lib/api.js";
import { createIcon, h, setChildren, updateIfChanged } from "../lib/dom.js";
import { formatDuration, formatQuantity } from "../lib/format.js";
import { createCheckbox } from "../lib/forms.js";
import { buildLink } from "../lib/state.js";
import {
  createButton,
  createCopyableText,
  createEmptyState,
  createNotice,
  createPagedTable,
  createStatusBadge,
  renderAsync,
} from "../lib/widgets.js";
import { createSideBySideView } from "../traffic/code.js";
import { createPartView } from "../traffic/part.js";
import { RunPicker } from "./history.js";
import { createPlanFields } from "./plan.js";
import { reportScenarioEdit } from "./undo.js";

/** @import { EngineValue, Question, ReplayStepSummary, ReplayView, RunRef } from "../api.js" */
/** @import { Child } from "../lib/dom.js" */

/** @param {string} title @param {EngineValue[] | undefined} values */
const createValueTable = (title, values) =>
  values &&
  createPagedTable([title, "Value", "From"], values, (value) => [value.name, h("code", {}, value.text), h("span", "muted", value.source)]);

/** The value on which a replay waits, with a button for each answer. @param {RunRef} ref @param {Question} question @param {() => void} reload */
function createQuestionView(ref, { id, failure }, reload) {
  const { step, message, candidates = [], choices = [] } = failure;
  const answerButtons = choices.map(({ label }, choice) =>
    createButton(label, async () => {
      await call("replay/answer", { ...ref, question: id, choice }).finally(reload);
      reportScenarioEdit(ref.session);
    }),
  );
  return h(
    "section",
    { className: "question stack", ariaLabel: "Question" },
    h("p", {}, h("strong", {}, step), ` is ${message}.`),
    candidates.length > 0 &&
      h(
        "ul",
        "muted",
        candidates.map((text) => h("li", {}, text)),
      ),
    h("div", "row wrap", answerButtons),
    h("small", {}, "Your answer is saved in the scenario, and the replay continues from this step. No write is sent twice."),
  );
}

/** @param {NonNullable<ReplayStepSummary["failure"]>} failure */
function createFailureDetails({ path, reason, value, source, candidates = [], accept }) {
  /** @param {string} label @param {Child} content */
  const entry = (label, content) => (content ? [h("dt", {}, label), h("dd", {}, content)] : []);
  const entries = [
    entry("At", path && h("code", {}, path)),
    entry("Why", reason),
    entry(`Source of ${value}`, source && h("code", {}, source)),
    ...candidates.map((text) => entry("Candidate", text)),
    entry("To accept it", accept && [createCopyableText(accept), h("small", {}, "Add this to the scenario, under Values.")]),
  ].flat();
  return entries.length > 0 && h("dl", "failure-details padded", entries);
}

/** @param {RunRef} ref @param {ReplayStepSummary} step @param {number} index */
async function renderStep(ref, step, index) {
  const { failure, exchange = 0 } = step;
  const { request, recorded, live } = await call("replay/step", { ...ref, index });
  const recordedLink = exchange > 0 && h("a", { href: buildLink(ref.session, "traffic", exchange) }, `Recorded as #${exchange}`);
  const passedText = step.compared ? `Passed. Compared with the recording: ${step.compared}.` : "Passed.";
  return [
    h("header", "row padded", h("h2", "grow", step.name), recordedLink),
    failure
      ? createNotice("error", failure.message)
      : h("p", "muted padded", step.note ?? (step.outcome === "passed" ? passedText : step.outcome)),
    failure && createFailureDetails(failure),
    (recorded || live) &&
      createSideBySideView(["Recorded", recorded], ["Live", live], failure ? ["expected", "actual"] : ["neutral", "neutral"]),
    createValueTable("Sent", failure?.carried),
    createValueTable("Extracted or generated", step.values),
    request && h("details", "fields", h("summary", {}, "What was sent: ", h("code", {}, request.start)), createPartView(request)),
  ];
}

/** @param {ReplayView} view @param {ReplayStepSummary[]} steps */
function createOutcomeNotice({ state, message, stepCount, origins, ms, excluded }, steps) {
  const progress = `${steps.length} of ${formatQuantity(stepCount, "step")}`;
  const against = ` against ${origins.join(", ")}`;
  const failedCount = steps.filter((step) => step.failure).length;
  const exclusions = excluded.length > 0 && h("small", {}, `Excluded: ${excluded.map((e) => `${e.origin} (${e.why})`).join(", ")}`);
  const title = (/** @type {string} */ text) => h("strong", {}, text);
  switch (state) {
    case "":
      return undefined;
    case "passed":
      return createNotice(
        "success",
        title("Passed. "),
        `${formatQuantity(steps.length, "step")} in ${formatDuration(ms)}${against}.`,
        exclusions,
      );
    case "failed":
      return createNotice("error", title("Failed. "), failedCount > 1 && `${failedCount} steps; the first is `, message, exclusions);
    case "paused":
      return createNotice("warn", title("Paused "), `after ${progress}. `, message);
    case "waiting":
      return createNotice("warn", title("Waiting for your answer "), `after ${progress}.`);
    case "running":
      return createNotice("info", title("Running: "), progress + against);
    default:
      return createNotice("warn", title("Stopped "), `after ${progress}.`);
  }
}

/** @param {string} session @param {AbortSignal} signal */
export function createReplayView(session, signal) {
  const plan = createPlanFields(session, "replay");
  const [keepGoingLabel, keepGoing] = createCheckbox("Continue after a failure");
  const [controls, banner, questionArea, detail] = [h("div", "row"), h("div", "outcome"), h("div"), h("div", "pane")];
  const list = h("div", { className: "steps", role: "listbox", ariaLabel: "Steps" });
  const results = h("div", "results", list, detail);
  const introduction = createEmptyState(
    "Replay this session",
    "Reprise sends what you sent, with new tokens and ids, and compares each response with the recorded one. It changes data on the server, as you did.",
  );
  const picker = new RunPicker(() => reload());
  /** The run that is shown, and its steps. @type {{run: number, steps: ReplayStepSummary[]}} */
  let shown = { run: 0, steps: [] };

  /** @param {ReplayStepSummary} step */
  function addStep(step) {
    const { run, steps } = shown;
    if (step.group && step.group !== steps.at(-1)?.group) list.append(h("div", "mark step", createIcon("flag"), step.group));
    const index = steps.length;
    const selectStep = () => {
      list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
      row.ariaSelected = "true";
      renderAsync(detail, () => renderStep({ session, run }, step, index));
    };
    const row = h(
      "button",
      { className: `result-row ${step.outcome}`, role: "option", onclick: selectStep },
      createIcon(step.outcome === "passed" ? "check" : step.failure ? "close" : "minus"),
      step.kind !== "request" && h("span", "direction", createIcon(step.kind === "send" ? "up" : "down")),
      h("span", "url", step.name),
      createStatusBadge(step.status),
      h("span", "time", formatDuration(step.ms)),
    );
    list.append(row);
    if (step.failure && !steps.some((earlier) => earlier.failure)) selectStep();
    steps.push(step);
  }
  /** @param {boolean} paused */
  async function startReplay(paused) {
    await call("replay/start", { ...plan.read(), keepGoing: keepGoing.checked, paused });
    picker.run = 0;
    reload();
  }
  /** @param {ReplayView} view */
  function renderControls({ state, run }) {
    const control = (/** @type {string} */ action) => () => call("replay/control", { session, run, action }).then(reload);
    const stop = createButton("Stop", control("stop"), { icon: "stop" });
    if (state === "waiting") return stop;
    if (state === "running") return [stop, createButton("Pause", control("pause"), { icon: "pause", kind: "primary", key: "p" })];
    if (state === "paused") {
      const nextStep = createButton("Next step", control("step"), { icon: "step", isRepeatable: true });
      return [stop, nextStep, createButton("Resume", control("resume"), { icon: "play", kind: "primary", key: "p" })];
    }
    const saveReport = () => download("replay/report", { session, run: String(run) }, `${session}-replay.html`);
    return [
      state && createButton("Report", saveReport, { icon: "save" }),
      createButton("Step by step", () => startReplay(true), { icon: "step" }),
      createButton("Run", () => startReplay(false), { icon: "play", kind: "primary", key: "p" }),
    ];
  }
  const reload = poll(signal, async () => {
    const view = await call("replay", { session, run: picker.run, knownRun: shown.run, knownSteps: shown.steps.length });
    if (view.run !== shown.run) {
      shown = { run: view.run, steps: [] };
      setChildren(list);
      renderAsync(detail, async () => createEmptyState("", "Select a step to see its recorded and live response."));
    }
    const isAtEnd = list.scrollTop + list.clientHeight >= list.scrollHeight - 30;
    view.steps.forEach(addStep);
    if (isAtEnd) list.scrollTop = list.scrollHeight;
    [introduction.hidden, results.hidden] = [view.state !== "", view.state === ""];
    picker.update(view.history);
    updateIfChanged(controls, [view.state, view.run], () => renderControls(view));
    updateIfChanged(banner, [view.run, view.state, view.message, shown.steps.length], () => createOutcomeNotice(view, shown.steps));
    const { run, question } = view;
    updateIfChanged(questionArea, [run, question?.id], () => question && createQuestionView({ session, run }, question, reload));
    return ["running", "paused", "waiting"].includes(view.state) ? 250 : 2000;
  });
  results.hidden = introduction.hidden = true;
  const toolbar = h("div", "toolbar settings", plan.target, plan.thinkTime, keepGoingLabel, plan.insecureLabel, picker.element, controls);
  return [toolbar, banner, questionArea, introduction, results];
}
