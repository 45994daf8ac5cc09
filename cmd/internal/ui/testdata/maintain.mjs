// Baseline, suite, update and calibration. Arguments: DIRECTORY SERVER_URL
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { page, scriptArguments, workbench } from "./chromium.mjs";
import {
  clickButton,
  clickLink,
  confirmDialog,
  downloadFile,
  openSession,
  runReplay,
  runSections,
  saveScreenshot,
  waitForText,
} from "./page.mjs";

const [directory, server] = scriptArguments;
const readFile = (/** @type {string} */ name) => readFileSync(`${directory}/${name}`, "utf8");
const result = page.getByRole("region", { name: "Result" });

async function acceptChange() {
  await page.goto(workbench);
  await openSession("shop");
  await clickLink("Maintain");
  await page.getByLabel("Think time").selectOption("None");
  await clickButton("Make a baseline");
  await waitForText("Baseline: done.");
  assert.match(readFile("shop.baseline.yaml"), /blue/);

  await fetch(`${server}/change`);
  await runReplay("Failed.");
  await clickLink("Maintain");
  await clickButton("Accept the changes");
  await result.getByRole("row", { name: /colour.*blue.*green/ }).waitFor();
  await waitForText("Baseline: done.");
  await saveScreenshot("maintain");
  assert.match(readFile("shop.baseline.yaml"), /green/);
  await runReplay();
}

async function updateScenario() {
  await openSession("newer");
  await clickLink("Maintain");
  await page.getByLabel("Scenario of").selectOption("shop");
  await clickButton("Update the scenario");
  await result.getByRole("row", { name: /Edit moved.*GET \/mug/ }).waitFor();
  await saveScreenshot("update");
  assert.match(readFile("newer.yaml"), /recording: newer.reprise.*x-channel/s);
  assert.match(readFile("shop.yaml"), /recording: shop.reprise/);
}

async function runSuite() {
  for (const name of ["shop", "undecided"]) await page.getByRole("checkbox", { name, exact: true }).check();
  await clickButton("Run the suite");
  await waitForText("Suite: failed. 2 of 3 sessions passed.");
  await result.getByRole("row", { name: /undecided failed.*step 1, POST \/drafts/ }).waitFor();
  await saveScreenshot("suite");
  await downloadFile("Report", "newer");
}

async function calibrate() {
  const previousScenario = "recording: undecided.reprise\n";
  writeFileSync(`${directory}/undecided.yaml`, previousScenario);
  await openSession("undecided");
  await clickLink("Maintain");
  await clickButton("Calibrate");
  await waitForText("Select a session under “Second recording”.");
  await page.getByLabel("Second recording").selectOption("undecided-again");
  await clickButton("Calibrate");
  await saveScreenshot("replace-scenario");
  await confirmDialog("Replace");
  await waitForText("Calibration: done.");
  await saveScreenshot("calibration");
  assert.match(readFile("undecided.yaml"), /recording: undecided.reprise.*extract/s);
  await clickButton("Undo");
  await waitForText("Calibration: undone.");
  assert.equal(readFile("undecided.yaml"), previousScenario);
}

await runSections([acceptChange, updateScenario, runSuite, calibrate]);
