// The bar that controls a running recording, and takes marks and notes.
import { call } from "../lib/api.js";
import { h, updateIfChanged } from "../lib/dom.js";
import { createInput } from "../lib/forms.js";
import { buildLink, refreshOverview, state, subscribe } from "../lib/state.js";
import { createButton, createCopyableText, createNotice } from "../lib/widgets.js";

/** @import { RecordingStatus } from "../api.js" */

/** @param {RecordingStatus} recording */
function renderControls({ paused, browser, source }) {
  const pause = () => call("record/pause", { paused: !paused }).then(refreshOverview);
  return [
    !browser &&
      source !== "reverse" &&
      source !== "device" &&
      createButton("Open browser", () => call("record/browser").then(refreshOverview), { icon: "browser" }),
    createButton(paused ? "Resume" : "Pause", pause, { icon: paused ? "play" : "pause" }),
    createButton("Stop", () => call("record/stop").then(refreshOverview), { icon: "stop", kind: "danger" }),
  ];
}

export function focusStepInput() {
  const stepInput = document.querySelector("[data-key=m]");
  if (stepInput instanceof HTMLElement) stepInput.focus();
}

/** @param {string} session @param {AbortSignal} signal */
export function createRecordingBar(session, signal) {
  const text = createInput("", "What do you do next? For example: log in", { className: "grow", ariaLabel: "Step or note" });
  text.dataset.key = "m";
  /** @param {boolean} note */
  const mark = async (note) => {
    const typed = text.value;
    await call("mark", { session, text: typed, note });
    if (text.value === typed) text.value = "";
  };
  const step = createButton("Mark step", () => mark(false), { icon: "flag" });
  const note = createButton("Add note", () => mark(true), { icon: "note" });
  text.onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) (event.shiftKey ? note : step).click();
  };
  const [status, actions, hints] = [h("div", "row"), h("div", "row"), h("div")];
  const bar = h("div", {}, h("div", "toolbar recording", status, text, step, note, h("span", "separator"), actions), hints);
  subscribe(signal, () => {
    const { recording, sessions, pausedSessions, proxyCredentials } = state.overview;
    // A recording that was started in a terminal takes marks too, but is stopped there.
    const own = recording?.session === session ? recording : undefined;
    const fileState = sessions.find((file) => file.name === session)?.state;
    const isPaused = own ? own.paused : pausedSessions.includes(session);
    bar.hidden = !own && fileState !== "recording";
    updateIfChanged(status, [isPaused, own?.addresses, own?.ruleCount, own?.heldCount], () => [
      h("strong", `indicator ${isPaused ? "paused" : "on"}`, isPaused ? "Paused" : "Recording"),
      own ? own.addresses.slice(0, 2).map(createCopyableText) : h("span", "muted", "in a terminal"),
      own && proxyCredentials && createCopyableText(proxyCredentials),
      own &&
        own.ruleCount + own.heldCount > 0 &&
        h("a", { href: buildLink(session, "rules") }, own.heldCount ? `${own.heldCount} held` : "Rules are on"),
    ]);
    updateIfChanged(actions, [own?.paused, own?.browser], () => own && renderControls(own));
    updateIfChanged(hints, [own?.hints], () => own?.hints.map((hint) => createNotice("warn", hint)));
  });
  return bar;
}
