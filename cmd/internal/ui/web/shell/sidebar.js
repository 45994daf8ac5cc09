// The list of sessions.
import { h, updateIfChanged } from "../lib/dom.js";
import { formatDate, formatQuantity } from "../lib/format.js";
import { buildLink, parseLocation, state, subscribe } from "../lib/state.js";
import { createButton } from "../lib/widgets.js";
import { createMockList } from "../views/mocks.js";
import { openKeysDialog } from "./keys.js";
import { openRecordDialog } from "./record.js";
import { openSetupDialog } from "./setup.js";
import { openImportPicker } from "./transfer.js";

/** @import { InspectFile } from "../api.js" */

function switchTheme() {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.theme = dark ? "light" : "dark";
}

/** @param {InspectFile} file */
function createSessionLink(file) {
  const tag =
    file.state === "finished"
      ? state.overview.mocking === file.name && "mock"
      : state.overview.pausedSessions.includes(file.name)
        ? "paused"
        : file.state;
  return h(
    "a",
    { href: buildLink(file.name), title: file.name, ariaCurrent: parseLocation().session === file.name ? "page" : null },
    h("span", "name", file.name),
    tag && h("span", `tag ${tag}`, tag),
    h("small", {}, formatQuantity(file.exchanges, "exchange"), file.started && ` · ${formatDate(file.started)}`),
  );
}

/** @param {AbortSignal} signal */
export function createSidebar(signal) {
  const list = h("nav", { className: "sessions", ariaLabel: "Sessions" });
  const render = () => {
    const { sessions, mocking, pausedSessions } = state.overview;
    updateIfChanged(list, [sessions, mocking, pausedSessions, parseLocation().session], () =>
      sessions.length ? sessions.map(createSessionLink) : h("p", "muted", "None yet."),
    );
  };
  subscribe(signal, render);
  addEventListener("hashchange", render, { signal });
  return h(
    "aside",
    "sidebar",
    h("a", { className: "brand", href: "#" }, h("img", { src: "logo.svg", alt: "" }), "Reprise"),
    h(
      "div",
      "row",
      createButton("Record", () => openRecordDialog(), { icon: "record", kind: "primary grow", key: "r" }),
      createButton("Import", openImportPicker, { icon: "open", key: "i" }),
    ),
    h("h3", {}, "Sessions"),
    list,
    createMockList(signal),
    h(
      "footer",
      "row",
      createButton("Set-up help", () => openSetupDialog(), { icon: "help", kind: "subtle" }),
      h("span", "grow"),
      createButton("Keyboard shortcuts", openKeysDialog, { icon: "keys", kind: "icon-only", key: "?" }),
      createButton("Light or dark", switchTheme, { icon: "theme", kind: "icon-only", key: "t" }),
    ),
  );
}
