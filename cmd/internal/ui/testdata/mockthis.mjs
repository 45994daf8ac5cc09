// Turns each exchange of the session "portal" into a rule. Arguments: DIRECTORY
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { page, scriptArguments, workbench } from "./chromium.mjs";
import {
  clickButton,
  clickLink,
  confirmDialog,
  dialog,
  fillField,
  openExchange,
  openSession,
  runSections,
  saveScreenshot,
  waitForText,
} from "./page.mjs";

const rulePath = `${scriptArguments[0]}/portal.mock.yaml`;
const rules = page.getByRole("region", { name: "Rules" });
const readHits = () => rules.locator("td.numeric").allInnerTexts();

/** @param {string} path @param {RegExp} expectedRequestBody what the form must show */
async function mockExchange(path, expectedRequestBody) {
  await clickLink("Traffic");
  await openExchange(path, `POST ${path}`, "Response");
  await clickButton("Mock this");
  assert.match(await dialog.getByLabel("Request body contains").inputValue(), expectedRequestBody);
  await saveScreenshot(`mock-this-${path.slice(1)}`);
  await confirmDialog("Save the rule");
  await rules.getByText(`POST ${path}`).first().waitFor();
}

async function mockExchanges() {
  await page.goto(workbench);
  await openSession("portal");
  await mockExchange("/soap", /GetRate/);
  await mockExchange("/rpc", /balance/);
  await mockExchange("/login", /^loginForm:user: ada$/m);
}

async function respondAsRecorded() {
  await fillField("Listen on", "127.0.0.1:0");
  await clickButton("Start the mock");
  const mockURL = await page.locator(".outcome code").innerText();
  /** @param {string} target @param {string} type @param {string} body */
  const post = (target, type, body) =>
    fetch(mockURL + target, { method: "POST", headers: { "Content-Type": type }, body, redirect: "manual" });

  const login = await post("/login?_=1800000099999", "application/x-www-form-urlencoded", "loginForm%3Auser=ada");
  assert.equal(login.status, 302);
  assert.match(login.headers.get("Set-Cookie") ?? "", /^sid=/);
  assert.equal(new URL(login.headers.get("Location") ?? "", mockURL).href, `${mockURL}/home`);
  for (const id of [71, 72]) {
    const reply = await post("/rpc", "application/json", JSON.stringify({ jsonrpc: "2.0", id, method: "balance" }));
    assert.deepEqual(await reply.json(), { jsonrpc: "2.0", id, result: 12.5 });
  }
  await rules.getByRole("cell", { name: "2", exact: true }).waitFor();
  assert.deepEqual(await readHits(), ["1", "2", "0"], "the rules, not the recording, must respond");

  await rules.getByRole("button", { name: "Move down" }).first().click();
  await rules.getByRole("row").nth(1).getByText("POST /rpc").first().waitFor();
  assert.deepEqual(await readHits(), ["2", "1", "0"], "hits must stay with their rules");
}

async function keepFileOnRefusal() {
  const original = `# reviewed by the team\n${readFileSync(rulePath, "utf8")}`;
  writeFileSync(rulePath, original);
  await rules.getByRole("button", { name: "Edit the rule" }).first().click();
  await fillField("Condition", "1 +");
  await clickButton("Save the rule");
  await dialog.getByRole("alert").waitFor();
  await saveScreenshot("mock-refused");
  assert.equal(readFileSync(rulePath, "utf8"), original);
  await fillField("Condition", "");
  await fillField("Status", "503");
  await confirmDialog("Save the rule");
  await waitForText("503", rules);
  assert.match(readFileSync(rulePath, "utf8"), /^# reviewed by the team\n.*status: 503/s);
}

await runSections([mockExchanges, respondAsRecorded, keepFileOnRefusal]);
