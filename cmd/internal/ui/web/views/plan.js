// The settings that a replay and a load test share.
import { createCheckbox, createField, createInput, createSelect, persistValue } from "../lib/forms.js";

/** @param {string} session @param {string} purpose separates the stored think time of each view */
export function createPlanFields(session, purpose) {
  const targets = persistValue(`targets ${session}`, createInput("", "As recorded, or https://staging.example"));
  const think = persistValue(`think ${purpose}`, createSelect({ "": "As recorded", "0.5x": "Half as long", "0s": "None" }));
  const [insecureLabel, insecure] = createCheckbox("Accept any certificate");
  targets.title = "Replaces the main origin. For others, write OLD=NEW, separated by spaces.";
  return {
    target: createField("Server", targets, "", "grow"),
    thinkTime: createField("Think time", think),
    insecureLabel,
    read: () => ({ session, targets: targets.value, think: think.value, insecure: insecure.checked }),
  };
}
