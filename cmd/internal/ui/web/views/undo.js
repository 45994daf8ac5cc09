// Undo for scenario edits.
import { call } from "../lib/api.js";
import { createButton, showToast } from "../lib/widgets.js";

/** Dispatches "change" after an edit or an undo, so that views of the scenario reload. */
export const scenarioEvents = new EventTarget();

/** @param {string} session */
export async function undoEdit(session) {
  await call("scenario/undo", { session });
  scenarioEvents.dispatchEvent(new Event("change"));
  showToast("The edit is undone.");
}

/** @param {string} session */
export function reportScenarioEdit(session) {
  scenarioEvents.dispatchEvent(new Event("change"));
  const undoButton = createButton("Undo this edit", () => undoEdit(session));
  showToast(`Saved to ${session}.yaml.`, "", undoButton);
  // Another view may make a later edit, which is then the one that is undone.
  addEventListener("hashchange", () => undoButton.remove(), { once: true });
}
