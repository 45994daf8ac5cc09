// An edit is what the server receives. Arguments: DIRECTORY SERVER_URL
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { page, scriptArguments, workbench } from "./chromium.mjs";
import {
  clickButton,
  clickLink,
  confirmDialog,
  detail,
  dialog,
  fillField,
  openExchange,
  runReplay,
  runSections,
  saveScreenshot,
  selectTab,
  waitForText,
} from "./page.mjs";

const [directory, server] = scriptArguments;
const getLastOrder = async () => (await fetch(`${server}/last?path=/orders`)).text();
const readScenario = () => readFileSync(`${directory}/shop.yaml`, "utf8");
const xml = page.getByLabel("Body as XML");

async function openOrder() {
  await clickLink("Traffic");
  await openExchange("/orders", "POST /orders", "Request");
}

async function openEditor() {
  await openOrder();
  await clickButton("Edit and send");
  await xml.waitFor();
}

async function editTypesListsAndHeaders() {
  await page.goto(workbench);
  await page.getByRole("link", { name: "shop" }).click();
  await openEditor();
  const added = '<discount type="number">10</discount><gift type="null"/><address>';
  await xml.fill((await xml.inputValue()).replace(/<item>.*?<\/item>/s, "").replace("<address>", added));
  await fillField("URL", `${server}/orders?mode=fast`);
  await fillField("Headers", "Content-Type: application/json\nX-Channel: web");
  await confirmDialog("Keep for replays");
  await runReplay();
  const items = '"items":[{"id":"live-b7Kq92xLm4"},{"id":"live-c3Zt81wPn6"}]';
  assert.equal(await getLastOrder(), `POST /orders?mode=fast [web] {${items},"discount":10,"gift":null,"address":"1 High St"}`);
}

async function editAgain() {
  await openEditor();
  assert.match(await xml.inputValue(), /discount/);
  await saveScreenshot("edit-again");
  await xml.fill("");
  await confirmDialog("Keep for replays");
  await runReplay();
  assert.equal(await getLastOrder(), "POST /orders?mode=fast [web] ");

  await openEditor();
  await clickButton("Reset to the recording");
  await confirmDialog("Keep for replays");
  assert.doesNotMatch(readScenario(), /changes/);
  await runReplay();
  assert.match(await getLastOrder(), /^POST \/orders\?mode=slow \[\] \{"items":\[\{"id":"live-a/);
}

async function editData() {
  await openOrder();
  await detail.getByRole("button", { name: "1 High St" }).click();
  await selectTab("Take from a data column");
  await fillField("Column", "住所");
  await fillField("Values", "2 Low Road\nFlat 3, Mill Lane\n4 Park Row");
  await confirmDialog("Save to the scenario");
  await runReplay();
  assert.match(await getLastOrder(), /"address":"2 Low Road"/);

  await clickLink("Values");
  await waitForText("3 rows of 住所");
  await clickButton("Edit the table");
  await saveScreenshot("table");
  await clickButton("Delete row 1");
  await confirmDialog("Save the table");
  await runReplay();
  assert.match(await getLastOrder(), /"address":"Flat 3, Mill Lane"/);
}

async function disableAndUndo() {
  const before = readScenario();
  await clickLink("Values");
  const toggle = page.getByRole("switch").first();
  await toggle.uncheck();
  await waitForText("Disabled: the");
  await toggle.check();
  await page.getByText("Disabled: the").waitFor({ state: "detached" });
  assert.equal(readScenario(), before);
  for (const text of ["Disabled: the", "2 rows of", "3 rows of", "dynamic value"]) {
    await Promise.all([page.waitForResponse("**/api/scenario"), clickButton("Undo")]);
    if (text !== "dynamic value") await waitForText(text);
  }
  assert.ok(!existsSync(`${directory}/shop.address_data.csv`));
  assert.equal(await dialog.count(), 0);
}

await runSections([editTypesListsAndHeaders, editAgain, editData, disableAndUndo]);
