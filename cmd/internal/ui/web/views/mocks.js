// Mocks that have no recording: their list, their creation and their page.
import { call } from "../lib/api.js";
import { h, updateIfChanged } from "../lib/dom.js";
import { createField, createInput, openDialog } from "../lib/forms.js";
import { buildLink, navigate, parseLocation, state, subscribe } from "../lib/state.js";
import { createButton } from "../lib/widgets.js";
import { createMockView } from "./mock.js";

export function openNewMockDialog() {
  const name = createInput("", "bank");
  const file = createInput("", "", { type: "file", accept: ".yaml,.yml,.json" });
  async function run() {
    const session = name.value.trim();
    await call("mock/create", { session, openapi: await file.files?.[0]?.text() });
    await navigate(session, "mock");
  }
  const help = "Optional. Each operation becomes a rule that responds with its example.";
  openDialog("New mock", [createField("Name", name), createField("OpenAPI 3 document", file, help)], [{ label: "Create the mock", run }]);
}

/** The sidebar's list. @param {AbortSignal} signal */
export function createMockList(signal) {
  const list = h("nav", { className: "sessions mocks", ariaLabel: "Mocks" });
  function render() {
    const { mocks, mocking } = state.overview;
    const current = parseLocation().session;
    updateIfChanged(list, [mocks, mocking, current], () =>
      mocks.map((name) =>
        h(
          "a",
          { href: buildLink(name, "mock"), title: name, ariaCurrent: name === current ? "page" : null },
          h("span", "name", name),
          name === mocking && h("span", "tag mock", "running"),
        ),
      ),
    );
  }
  subscribe(signal, render);
  addEventListener("hashchange", render, { signal });
  return [
    h("div", "row mocks-heading", h("h3", "grow", "Mocks"), createButton("New mock", openNewMockDialog, { icon: "plus", kind: "subtle" })),
    list,
  ];
}

/** @param {string} session @param {AbortSignal} signal */
export function createStandaloneMockView(session, signal) {
  const run = () => call("mock/delete", { session }).then(() => navigate(""));
  const confirmDeletion = () =>
    openDialog(`Delete ${session}?`, h("p", {}, "Its rule file is deleted permanently."), [{ label: "Delete", kind: "danger", run }]);
  return [
    h(
      "header",
      "top",
      h("h1", { title: session }, session),
      h("span", "muted grow", `${session}.mock.yaml`),
      createButton("Delete the mock", confirmDeletion, { icon: "trash", kind: "icon-only" }),
    ),
    createMockView(session, signal),
  ];
}
