// A load test, with live charts.
import { call, download, poll } from "../lib/api.js";
import { h, updateIfChanged } from "../lib/dom.js";
import { formatCount, formatDuration } from "../lib/format.js";
import { createField, createInput, createNumberInput, createSelect, persistValue } from "../lib/forms.js";
import { createButton, createCard, createEmptyState, createNotice, createTable } from "../lib/widgets.js";
import { createChart } from "./chart.js";
import { RunPicker } from "./history.js";
import { createPlanFields } from "./plan.js";

/** @import { LoadView, ReportReport, ReportRow } from "../api.js" */

/** @param {string} label @param {string} value @param {boolean} isError */
const createMetric = (label, value, isError = false) =>
  h("div", isError ? "stat error" : "stat", h("small", {}, label), h("strong", {}, value));

/** @param {ReportReport} report */
function createCharts({ timeline }) {
  const times = timeline.map((p) => p.at_s);
  /** @param {string} name @param {string} tone @param {(point: ReportReport["timeline"][0]) => number} value */
  const line = (name, tone, value) => ({ name, tone, values: timeline.map(value) });
  return [
    createChart("Requests per second", times, formatCount, [
      line("all", "first", (p) => p.steps / p.seconds),
      line("failed", "error", (p) => p.failed / p.seconds),
    ]),
    createChart("Response time", times, formatDuration, [
      line("median", "first", (p) => p.latency.p50_ms),
      line("p95", "second", (p) => p.latency.p95_ms),
    ]),
    createChart("Users", times, formatCount, [line("active", "first", (p) => p.users)]),
  ];
}

/** @param {string} title @param {ReportRow[] | undefined} rows */
function createRowTable(title, rows) {
  const cells = rows?.map(({ name, passed, failed, latency: l }) => [
    name,
    formatCount(passed),
    h("span", failed ? "failure" : "muted", formatCount(failed)),
    ...[l.p50_ms, l.p95_ms, l.p99_ms, l.max_ms].map((ms) => (passed ? formatDuration(ms) : "")),
  ]);
  return cells && createCard(title, "", createTable(["Name", "Passed ", "Failed ", "Median ", "p95 ", "p99 ", "Max "], cells));
}

/** @param {ReportReport} report */
function createReportView(report) {
  const { latency, iterations, failures, thresholds } = report;
  return [
    h(
      "div",
      "stats",
      createMetric(report.messages ? "Requests, messages" : "Requests", formatCount(report.requests + report.messages)),
      createMetric("Per second", formatCount(report.per_second)),
      createMetric("Median", formatDuration(latency.p50_ms)),
      createMetric("p95", formatDuration(latency.p95_ms)),
      createMetric("Iterations", formatCount(iterations.passed + iterations.failed)),
      createMetric("Errors", `${formatCount(report.error_rate * 100)}%`, report.error_rate > 0),
    ),
    h("div", "charts", createCharts(report)),
    thresholds &&
      createCard(
        "Thresholds",
        "",
        createTable(
          ["Threshold", "Measured", "Result"],
          thresholds.map((t) => [t.threshold, t.measured, h("span", t.passed ? "success" : "failure", t.passed ? "met" : "missed")]),
        ),
      ),
    failures &&
      createCard(
        "Failures",
        "",
        createTable(
          ["Step", "Cause", "For example", "Count "],
          failures.map((f) => [f.name, f.cause, h("span", "muted", f.samples?.[0]?.message), formatCount(f.count)]),
        ),
      ),
    createRowTable("Marked steps", report.groups),
    createRowTable("Requests", report.steps),
  ];
}

/** @param {LoadView} view */
function createOutcomeNotice({ state, message, progress, report }) {
  const summary = report ? `${report.load}, against ${report.origins.join(", ")}. ` : "";
  const title = h("strong", {}, `${state.charAt(0).toUpperCase()}${state.slice(1)}. `);
  if (state === "passed") return createNotice("success", title, summary);
  if (state === "failed") return createNotice("error", title, message);
  return (
    state &&
    createNotice(state === "running" ? "info" : "warn", title, summary, state !== "interrupted" && h("progress", { value: progress }))
  );
}

/** @param {string} session @param {AbortSignal} signal */
export function createLoadView(session, signal) {
  const plan = createPlanFields(session, "load");
  const [users, rate] = [persistValue("users", createNumberInput(10)), persistValue("rate", createNumberInput("", "any"))];
  const [seconds, ramp] = [persistValue("seconds", createNumberInput(30)), persistValue("ramp", createNumberInput("", "none"))];
  const iterations = persistValue("iterations", createNumberInput("", "any"));
  const thresholds = persistValue("thresholds", createInput("", "p95 < 300ms, errors < 1%"));
  const resources = persistValue("static", createSelect({ fetch: "Fetch each time", browser: "Cache like a browser", skip: "Skip" }));
  const [controls, banner, results] = [h("div", "row"), h("div", "outcome"), h("div", "panel")];
  const picker = new RunPicker(() => reload());
  const start = async () => {
    const profile = {
      users: Math.round(+users.value),
      rate: +rate.value,
      duration: +seconds.value,
      ramp: +ramp.value,
      iterations: Math.round(+iterations.value),
    };
    await call("load/start", { ...plan.read(), ...profile, thresholds: thresholds.value, static: resources.value });
    picker.run = 0;
    reload();
  };
  /** @param {string} action */
  const control = (action) => () => call("load/control", { session, action }).then(reload);
  /** @param {string} state */
  function renderControls(state) {
    const stop = createButton("Stop", control("stop"), { icon: "stop" });
    if (state === "running") return [stop, createButton("Pause", control("pause"), { icon: "pause", kind: "primary", key: "p" })];
    if (state === "paused") return [stop, createButton("Resume", control("resume"), { icon: "play", kind: "primary", key: "p" })];
    if (state === "finishing") return createButton("Abort", control("abort"), { icon: "stop", kind: "danger" });
    const save =
      state &&
      createButton("Report", () => download("load/report", { session, run: String(picker.run) }, `${session}-load.html`), { icon: "save" });
    return [save, createButton("Start", start, { icon: "play", kind: "primary" })];
  }
  const reload = poll(signal, async () => {
    const view = await call("load", { session, run: picker.run });
    picker.update(view.history);
    const introduction = () =>
      createEmptyState(
        "Run this session as load",
        "Many users replay it at once, each with its own cookies and values. Unless it was recorded on this computer, name the server above.",
      );
    updateIfChanged(controls, view.state, () => renderControls(view.state));
    updateIfChanged(banner, [view.state, view.message, view.progress], () => createOutcomeNotice(view));
    updateIfChanged(results, [view.report], () =>
      view.report ? [view.warnings.map((warning) => createNotice("warn", warning)), createReportView(view.report)] : introduction(),
    );
    return ["running", "paused", "finishing"].includes(view.state) ? 1000 : 2000;
  });
  const numbers = { Users: users, Seconds: seconds, "Ramp-up (s)": ramp, "Starts per second": rate, Iterations: iterations };
  return [
    h(
      "div",
      "toolbar settings joined",
      plan.target,
      plan.thinkTime,
      createField("Images and scripts", resources),
      plan.insecureLabel,
      picker.element,
    ),
    h(
      "div",
      "toolbar settings",
      Object.entries(numbers).map(([label, control]) => createField(label, control, "", "narrow")),
      createField("Thresholds", thresholds, "", "grow"),
      controls,
    ),
    banner,
    results,
  ];
}
