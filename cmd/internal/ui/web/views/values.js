// Each dynamic value from its source to its uses, beside the scenario file.
import { call } from "../lib/api.js";
import { createIcon, h, setChildren } from "../lib/dom.js";
import { formatQuantity, getErrorMessage, truncateText } from "../lib/format.js";
import { createField, createInput, createTextArea, openDialog } from "../lib/forms.js";
import { buildLink } from "../lib/state.js";
import { appendInPages, createButton, createCard, createEmptyState, createNotice, renderAsync, showToast } from "../lib/widgets.js";
import { createCodeView } from "../traffic/code.js";
import { createTableView } from "./table.js";
import { reportScenarioEdit, scenarioEvents, undoEdit } from "./undo.js";

/** @import { Location, ScenarioView, Variable } from "../api.js" */
/** @import { CodeLine } from "../traffic/syntax.js" */

const maxShownUses = 4;
const cardsPerPage = 50;
/** The number of values above which the filter is shown. */
const minFilteredCount = 8;

/** @param {string} session @param {Location} location @param {string} text */
const createLocationView = (session, location, text) =>
  h(
    "a",
    { className: "location", href: buildLink(session, "traffic", location.id), title: text },
    h("span", {}, h("span", "muted", `#${location.id}${location.message ? `.${location.message}` : ""} `), location.step),
    h("code", {}, text),
  );

/** @param {string} session @param {Variable} value @param {() => void} reload */
function createValueView(session, value, reload) {
  const toggle = h("input", { type: "checkbox", role: "switch", checked: value.isEnabled, ariaLabel: value.name });
  toggle.onchange = () =>
    call("scenario/switch", { session, name: value.name, isEnabled: toggle.checked }).then(
      () => reportScenarioEdit(session),
      (error) => {
        showToast(getErrorMessage(error), "error");
        reload();
      },
    );
  const renderUse = (/** @type {Location} */ use) => createLocationView(session, use, use.path);
  const [uses, rest] = [value.uses.slice(0, maxShownUses).map(renderUse), value.uses.slice(maxShownUses)];
  const restList = h("div", "stack");
  const ontoggle = () => restList.childElementCount === 0 && restList.after(appendInPages(restList, rest, renderUse));
  return h(
    "article",
    value.isEnabled ? "variable" : "variable off",
    h(
      "header",
      "row",
      toggle,
      h("strong", {}, value.name),
      value.optional && h("span", "tag", "optional"),
      h("code", "muted grow", truncateText(value.recorded, 200)),
    ),
    h(
      "div",
      "flow",
      createLocationView(session, value.source, value.source.path || `generated as ${value.source.template}`),
      createIcon("right"),
      h(
        "div",
        "stack",
        uses.length ? uses : h("span", "muted", "Not sent itself; rules and other values may read it."),
        rest.length > 0 && h("details", { ontoggle }, h("summary", {}, `${rest.length} more`), restList),
      ),
    ),
    h("small", {}, value.isEnabled ? value.evidence : "Disabled: the recorded value is sent."),
  );
}

/** @param {string} line @returns {CodeLine["tokens"]} */
function tokenizeYAML(line) {
  const [, indent = "", key = "", value = "", comment = ""] = /^(\s*(?:- )?)([\w/@-]+:(?= |$))?(.*?)((?:^|\s)# .*)?$/.exec(line) ?? [
    "",
    line,
  ];
  return [
    ["muted", indent],
    ["name", key],
    [value.includes("{{") ? "string" : "", value],
    ["muted", comment],
  ];
}

/** A line is tokenized only if it is shown. @param {string} text @returns {CodeLine[]} */
const tokenizeYAMLLines = (text) =>
  text.split("\n").map((line) => ({
    depth: 0,
    get tokens() {
      return tokenizeYAML(line);
    },
  }));

/** @param {string} session @param {ScenarioView} view */
function createFileView(session, view) {
  const edit = () => {
    const text = createTextArea(view.text, 30);
    text.setSelectionRange(0, 0); // the focus would scroll to the end
    const run = () => call("scenario/save", { session, text: text.value, base: view.text }).then(() => reportScenarioEdit(session));
    openDialog(`Edit ${view.file}`, createField("Scenario", text), [{ label: "Save", run }], "wide");
  };
  const aside = [
    h("span", "muted grow", !view.exists && "written with your first change"),
    view.undoCount > 0 && createButton("Undo", () => undoEdit(session), { key: "u" }),
    createButton("Edit", edit, { icon: "edit" }),
  ];
  return createCard(view.file, aside, createCodeView(tokenizeYAMLLines(view.text), { kind: "hex" }));
}

/** @param {string} session @param {AbortSignal} signal */
export function createValuesView(session, signal) {
  const element = h("div", "values");
  const filter = createInput("", "Filter by name, step or path", { type: "search", ariaLabel: "Filter the values" });
  filter.dataset.key = "/";

  /** @param {Variable[]} variables @param {number} shownCount the number of cards to render at least */
  function renderVariables(variables, shownCount) {
    if (variables.length === 0) {
      return createEmptyState(
        "No dynamic values",
        "Nothing in this session changes from run to run. To add one, click a value in a response under Traffic.",
      );
    }
    const cards = h("div");
    function renderCards() {
      const text = filter.value.trim().toLowerCase();
      const isMatch = (/** @type {Variable} */ { name, source, uses }) =>
        [name, ...[source, ...uses].flatMap(({ step, path }) => [step, path])].some((each) => each.toLowerCase().includes(text));
      const [list, matches] = [h("div", "stack"), text ? variables.filter(isMatch) : variables];
      const footer = appendInPages(list, matches, (value) => createValueView(session, value, reload), Math.max(cardsPerPage, shownCount));
      setChildren(cards, list, matches.length > 0 ? footer : createEmptyState("Nothing matches", ""));
    }
    filter.oninput = renderCards;
    renderCards();
    const count = formatQuantity(variables.length, "value");
    return [
      h(
        "p",
        "muted",
        `${count} that a replay extracts from the live server or generates. To add one, click it in a response under Traffic.`,
      ),
      (variables.length > minFilteredCount || filter.value !== "") && filter,
      cards,
    ];
  }
  function reload() {
    const scrollTop = element.querySelector(".variables")?.scrollTop ?? 0;
    const shownCount = element.querySelectorAll("[role=switch]").length;
    renderAsync(element, async () => {
      const view = await call("scenario", { session });
      const list = h(
        "div",
        "variables",
        view.tables.length > 0 && [
          h("h3", {}, "Data tables"),
          view.tables.map((data) => createTableView(session, data)),
          h("h3", {}, "Values"),
        ],
        view.error ? createNotice("error", view.error) : renderVariables(view.variables, shownCount),
      );
      requestAnimationFrame(() => list.scrollTo(0, scrollTop));
      return [list, createFileView(session, view)];
    });
  }
  scenarioEvents.addEventListener("change", reload, { signal });
  reload();
  return element;
}
