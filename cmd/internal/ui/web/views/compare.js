// Two sessions, step by step.
import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { formatQuantity, truncateText } from "../lib/format.js";
import { createCheckbox, createField, createSelect, openDialog, persistValue } from "../lib/forms.js";
import { state } from "../lib/state.js";
import { appendInPages, createButton, createEmptyState, createNotice, createTable, renderAsync } from "../lib/widgets.js";
import { createSideBySideView } from "../traffic/code.js";

/** @import { ComparedStep } from "../api.js" */

/** @param {string | undefined} value @param {string} kind */
const createValueView = (value, kind) =>
  value === undefined ? h("span", "muted", "absent") : h("code", kind, truncateText(value, 300) || "(empty)");

/** @param {string} session @param {string} other @param {ComparedStep} step */
function createStepView(session, other, { name, a, b, same, changes, more }) {
  const open = async () => {
    const [left, right] = await Promise.all([call("exchange", { session, id: a }), call("exchange", { session: other, id: b })]);
    openDialog(name, createSideBySideView([session, left.response], [other, right.response]), [], "wide");
  };
  const [kind, label] = same
    ? ["", "same"]
    : !b
      ? ["before", `only in ${session}`]
      : !a
        ? ["after", `only in ${other}`]
        : ["changed", "differs"];
  const ids = h(
    "span",
    "muted",
    [a, b]
      .filter(Boolean)
      .map((id) => `#${id}`)
      .join(" · "),
  );
  return h(
    "section",
    "card compared",
    h(
      "header",
      {},
      h("span", `tag ${kind}`, label),
      h("code", "grow", name),
      ids,
      a > 0 && b > 0 && createButton("Side by side", open, { kind: "subtle" }),
    ),
    changes.length > 0 &&
      createTable(
        ["Where", session, other],
        changes.map((c) => [h("code", "muted", c.path), createValueView(c.a, "before"), createValueView(c.b, "after")]),
      ),
    more > 0 && h("p", "muted padded", `And ${more} more.`),
  );
}

/** @param {string} session */
export function createCompareView(session) {
  const others = state.overview.sessions.map((file) => file.name).filter((name) => name !== session);
  if (others.length === 0)
    return createEmptyState(
      "Nothing to compare with",
      "Record the same steps once more, after a change or on another server, and see here what differs.",
    );
  const other = persistValue(
    `compare ${session}`,
    createSelect({ "": "Choose a session", ...Object.fromEntries(others.map((name) => [name, name])) }, ""),
  );
  const [strict, exact] = createCheckbox("Also ids, tokens, times and headers");
  const [everything, all] = createCheckbox("Show the steps that agree");
  const results = h("div", "panel");
  const compare = () =>
    renderAsync(results, async () => {
      if (!other.value)
        return createEmptyState(
          "Compare two runs",
          "Steps are paired by name, and rows by their key. Volatile values, such as ids and times, are ignored.",
        );
      const steps = await call("compare", { session, other: other.value, exact: exact.checked });
      const differing = steps.filter((step) => !step.same);
      const ignoredCount = steps.reduce((sum, step) => sum + step.ignored, 0);
      const listed = all.checked ? steps : differing;
      const list = h("div", "stack");
      return [
        differing.length
          ? createNotice("warn", `Steps that differ: ${differing.length} of ${steps.length}.`)
          : createNotice("success", `The sessions agree in all ${formatQuantity(steps.length, "step")}.`),
        ignoredCount > 0 && h("p", "muted", `Ignored: ${formatQuantity(ignoredCount, "difference")} in ids, tokens and times.`),
        list,
        appendInPages(list, listed, (step) => createStepView(session, other.value, step)),
      ];
    });
  other.onchange = exact.onchange = all.onchange = compare;
  return [h("div", "toolbar settings", createField("Compare with", other), strict, everything), compare()];
}
