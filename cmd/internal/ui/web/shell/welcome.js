// The start screen.
import { call } from "../lib/api.js";
import { createIcon, h } from "../lib/dom.js";
import { navigate } from "../lib/state.js";
import { createButton } from "../lib/widgets.js";
import { openNewMockDialog } from "../views/mocks.js";
import { openRecordDialog } from "./record.js";
import { openImportPicker } from "./transfer.js";

/** @import { Icon } from "../lib/dom.js" */

/** @param {Icon} name @param {string} title @param {string} text @param {HTMLElement} action */
const createOptionCard = (name, title, text, action) =>
  h("section", "option-card", createIcon(name), h("h3", {}, title), h("p", {}, text), action);

export function createWelcomeView() {
  const demo = async () => navigate((await call("demo")).session);
  return h(
    "div",
    "welcome",
    h("h1", {}, "Use your application once."),
    h("p", "lead", "Reprise records the traffic, and replays it as a regression test, as load, or as a mock of the server."),
    h(
      "div",
      "option-cards",
      createOptionCard(
        "browser",
        "Record a session",
        "Opens a browser that is already set up. Phones and other programs work too.",
        createButton("Start recording", () => openRecordDialog(), { kind: "primary" }),
      ),
      createOptionCard(
        "open",
        "Import a file",
        "A HAR file from a browser or another proxy, or an exported session. You can also drop it on this page.",
        createButton("Choose a file", openImportPicker),
      ),
      createOptionCard(
        "server",
        "Simulate a server",
        "Write rules in a form, or start from an OpenAPI document. No recording is needed.",
        createButton("Create a mock", openNewMockDialog),
      ),
      createOptionCard(
        "play",
        "Look around first",
        "Records a purchase in a small built-in shop, for you to inspect, replay and mock.",
        createButton("Try the demo", demo),
      ),
    ),
  );
}
