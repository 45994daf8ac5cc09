// Selects one of a session's earlier runs.
import { h, updateIfChanged } from "../lib/dom.js";
import { formatTime } from "../lib/format.js";
import { createField, createSelect } from "../lib/forms.js";

/** @import { RunSummary } from "../api.js" */

export class RunPicker {
  /** The selected run, or 0 to follow the latest. */
  run = 0;
  element = h("div");

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
  }

  /** @param {RunSummary[]} history newest first */
  update(history) {
    if (!history.some((summary) => summary.run === this.run)) this.run = 0;
    this.element.hidden = history.length < 2;
    updateIfChanged(this.element, [history, this.run], () => {
      const labels = history.map((summary, index) => [
        `run ${index === 0 ? 0 : summary.run}`,
        `${formatTime(summary.started)}, ${summary.state}`,
      ]);
      const control = createSelect(Object.fromEntries(labels), `run ${this.run}`);
      control.onchange = () => {
        this.run = Number(control.value.slice("run ".length));
        this.onChange();
      };
      return createField("History", control);
    });
  }
}
