// The frame around one session: its tabs and its own actions.
import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { createCheckbox, openDialog } from "../lib/forms.js";
import { buildLink, navigate, state } from "../lib/state.js";
import { createButton, createEmptyState, createNotice } from "../lib/widgets.js";
import { createTrafficView } from "../traffic/list.js";
import { createCompareView } from "../views/compare.js";
import { createLoadView } from "../views/load.js";
import { createMaintainView } from "../views/maintain.js";
import { createMockView } from "../views/mock.js";
import { createReplayView } from "../views/replay.js";
import { createTrafficRulesView } from "../views/trafficrules.js";
import { createValuesView } from "../views/values.js";
import { createRecordingBar } from "./recording.js";
import { openExportDialog } from "./transfer.js";

const views = {
  Traffic: createTrafficView,
  Values: createValuesView,
  Replay: createReplayView,
  Load: createLoadView,
  Mock: createMockView,
  Compare: createCompareView,
  Maintain: createMaintainView,
  Rules: createTrafficRulesView,
};

/** @param {string} session */
async function openRemoveDialog(session) {
  const { files, stopsRuns } = await call("remove/preview", { session });
  const boxes = files.map((file, index) => {
    const [label, box] = createCheckbox(h("code", {}, file), true);
    box.disabled = index === 0; // the recording
    return { file, label, box };
  });
  const run = async () => {
    await call("remove", { session, files: boxes.filter(({ box }) => box.checked).map(({ file }) => file) });
    await navigate("");
  };
  const content = [
    h("p", {}, "These files are deleted permanently:"),
    boxes.map(({ label }) => label),
    stopsRuns && createNotice("warn", "Its running replay, load test or task is stopped."),
  ];
  openDialog(`Delete ${session}?`, content, [{ label: "Delete", kind: "danger", run }]);
}

/** @param {string} session @param {string} tab @param {AbortSignal} signal */
export function createSessionView(session, tab, signal) {
  if (!state.overview.sessions.some((file) => file.name === session)) {
    return createEmptyState(`There is no session named ${session}`, "It may have been moved or deleted. Select another in the sidebar.");
  }
  const view = Object.entries(views).find(([label]) => label.toLowerCase() === tab)?.[1] ?? createTrafficView;
  const tabs = Object.entries(views).map(([label, each], i) => {
    const a = h("a", { href: buildLink(session, label.toLowerCase()), ariaCurrent: each === view ? "page" : null }, label);
    a.dataset.key = String(i + 1);
    return a;
  });
  return [
    h(
      "header",
      "top",
      h("h1", { title: session }, session),
      h("nav", { className: "tabs", ariaLabel: "Views" }, tabs),
      h("span", "grow"),
      createButton("Export", () => openExportDialog(session), { icon: "save", kind: "subtle" }),
      createButton("Delete the session", () => openRemoveDialog(session), { icon: "trash", kind: "icon-only" }),
    ),
    createRecordingBar(session, signal),
    view(session, signal),
  ];
}
