// Exports the milliseconds of each screen for the sessions "bulk" and "again". Arguments: OPENAPI_FILE SERVER_URL
import { page, scriptArguments, workbench } from "./chromium.mjs";
import { clickButton, clickLink, confirmDialog, dialog, fillField, openSession, runSections, selectTab } from "./page.mjs";

const [openAPIFile = "", server = ""] = scriptArguments;
/** @type {Record<string, number>} */
const measurements = {};

/**
 * Measures from the last input event of action until an element with a text is painted. Accessible
 * names are not used, since computing them takes longer than the page does.
 * @param {string} name @param {() => Promise<unknown>} action @param {string} selector @param {string} text
 */
async function measureScreen(name, action, selector, text = "") {
  await page.evaluate(() => {
    const markInput = (/** @type {Event} */ event) => performance.mark("input", { startTime: event.timeStamp });
    performance.mark("input");
    for (const type of ["pointerdown", "change"]) addEventListener(type, markInput, { capture: true, once: true });
  });
  const painted = page.evaluate(
    async ({ selector, text }) => {
      const waitForFrame = () => new Promise(requestAnimationFrame);
      const isShown = () => [...document.querySelectorAll(selector)].some((element) => element.textContent.includes(text));
      const deadline = performance.now() + 300_000;
      while (!isShown()) if (/** @type {number} */ (await waitForFrame()) > deadline) throw new Error(`timeout for ${selector}`);
      await waitForFrame();
      await waitForFrame();
      return performance.now() - (performance.getEntriesByName("input").at(-1)?.startTime ?? 0);
    },
    { selector, text },
  );
  await action();
  measurements[`ms/${name}`] = await painted;
}

async function measureSession() {
  await page.goto(workbench);
  await measureScreen("traffic", () => openSession("bulk"), ".window", "/items");
  await measureScreen("response", () => page.locator(".window .exchange").first().click(), ".detail .code", "Report");
  await measureScreen("mock-this", () => page.locator("[data-key=o]").click(), ".rule-form");
  await page.keyboard.press("Escape");
  await measureScreen("export", () => clickButton("Export"), "dialog h3", "Replaced");
  await page.keyboard.press("Escape");
  await measureScreen("values", () => clickLink("Values"), ".variable");
  await measureScreen("values-edit", () => page.locator("[role=switch]").first().click(), ".variable.off");
  await clickButton("Undo");
  await page.locator(".variable.off").waitFor({ state: "detached" });
  await clickLink("Replay");
  await page.getByLabel("Think time").selectOption("None");
  await measureScreen("replay", () => clickButton("Run"), ".outcome", "Passed.");
  await measureScreen("replay-step", () => page.locator(".result-row").first().click(), ".side-by-side");
  await clickLink("Compare");
  await measureScreen("compare", () => page.getByLabel("Compare with").selectOption("again"), ".panel .notice");
}

async function measureMaintenance() {
  await clickLink("Maintain");
  await measureScreen("baseline", () => clickButton("Make a baseline"), ".notice", "Baseline: done");
  await page.getByLabel("Second recording").selectOption("again");
  await measureScreen("calibrate", () => clickButton("Calibrate"), ".notice", "Calibration: done");
  await clickLink("Traffic");
  await measureScreen("values-saved", () => clickLink("Values"), ".variable");
  await openSession("again");
  await clickLink("Maintain");
  await page.getByLabel("Scenario of").selectOption("bulk");
  await measureScreen("update", () => clickButton("Update the scenario"), ".notice:not(.info)", "Update: ");
  await measureScreen("suite", () => clickButton("Run the suite"), ".notice", "Suite: passed");
}

async function measureBreakpoint() {
  await clickButton("Record");
  await selectTab("No proxy setting");
  await fillField("Listen on", "127.0.0.1:0");
  await dialog.getByLabel("Server", { exact: true }).fill(server);
  await confirmDialog("Start recording");
  const address = await page.locator(".recording code").innerText();
  await clickLink("Rules");
  await fillField("Rules as YAML", "- break: response");
  await clickButton("Apply");
  await page.getByText("1 in effect").waitFor();
  /** @type {Promise<Response> | undefined} */
  let response;
  const sendRequest = async () => {
    response = fetch(`http://${address}/items`);
  };
  await measureScreen("breakpoint", sendRequest, "[aria-label='Held response']");
  await page.getByText("Continue", { exact: true }).click();
  await (await response)?.text();
  await clickButton("Stop");
}

async function measureMock() {
  await clickButton("New mock");
  await fillField("Name", "api");
  await dialog.getByLabel("OpenAPI 3 document").setInputFiles(openAPIFile);
  await measureScreen("openapi", () => clickButton("Create the mock"), ".rules", "/resource0");
  await fillField("Listen on", "127.0.0.1:0");
  await measureScreen("mock-move", () => page.locator("[aria-label='Move down']").first().click(), ".rules tr:nth-child(2)", "/resource0");
  await measureScreen("mock-try", () => page.locator("[aria-label='Try the rule']").first().click(), "dialog");
}

await runSections([measureSession, measureMaintenance, measureBreakpoint, measureMock]);
export default measurements;
