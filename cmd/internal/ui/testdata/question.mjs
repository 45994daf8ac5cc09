// Answers a correlation question. Arguments: DIRECTORY
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { page, scriptArguments, workbench } from "./chromium.mjs";
import { clickButton, clickLink, openSecondTab, openSession, runReplay, runSections, saveScreenshot, waitForText } from "./page.mjs";

const scenarioPath = `${scriptArguments[0]}/draft.yaml`;
const outcome = page.locator(".outcome");

async function stopAtQuestion() {
  await page.goto(workbench);
  await openSession("draft");
  await runReplay("Waiting for your answer");
  await waitForText("is now 58", page.getByRole("region", { name: "Question" }));
  await saveScreenshot("question");
  await clickButton("Stop");
  await waitForText("Stopped after 1 of 2", outcome);
  assert.equal(await page.getByRole("region", { name: "Question" }).count(), 0);
  assert.ok(!existsSync(scenarioPath));
}

async function answerInSecondTab() {
  await runReplay("Waiting for your answer");
  const secondTab = await openSecondTab();
  await secondTab.getByRole("button", { name: /link it/ }).click();
  for (const tab of [secondTab, page]) {
    await tab.getByText("Passed. 2 steps").waitFor();
    assert.equal(await tab.getByRole("region", { name: "Question" }).count(), 0);
  }
  await secondTab.close();
  assert.match(readFileSync(scenarioPath, "utf8"), /request\/body\/font: .*\{\{ nr \}\}/);
  await runReplay();
}

async function undoAndDeclareConstant() {
  await clickLink("Values");
  await clickButton("Undo");
  await waitForText("The edit is undone.");
  await runReplay("Waiting for your answer");
  await page.getByRole("button", { name: /declare it constant/ }).click();
  await waitForText("Passed.", outcome);
  assert.match(readFileSync(scenarioPath, "utf8"), /constant/);
}

await runSections([stopAtQuestion, answerInSecondTab, undoAndDeclareConstant]);
