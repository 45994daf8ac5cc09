// Nothing is lost, and nothing private is kept. Arguments: DIRECTORY UNTRUSTED_SERVER_URL
import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { page, scriptArguments, workbench } from "./chromium.mjs";
import {
  clickButton,
  clickLink,
  confirmDialog,
  detail,
  dialog,
  downloadFile,
  fillField,
  openExchange,
  openSession,
  runReplay,
  runSections,
  saveScreenshot,
  selectTab,
  waitForText,
} from "./page.mjs";

const [directory = "", untrustedServer = ""] = scriptArguments;
const listFiles = () => readdirSync(directory).sort();

async function readLongBody() {
  await page.goto(workbench);
  await openSession("large");
  await openExchange("/long", "GET /long", "Response");
  await clickButton("Copy the body");
  await waitForText("Copied the body");
  assert.equal(await page.evaluate(async () => (await navigator.clipboard.readText()).length), 3_000_000);
  await selectTab("Raw");
  assert.equal(await detail.getByText("second page").count(), 0);
  await detail.getByRole("button", { name: /Show more of .* characters/ }).click();
  await waitForText("second page", detail);
}

async function keepTypedInput() {
  await clickButton("Edit and send");
  await fillField("Headers", "X-Note: typed");
  await page.keyboard.press("Escape");
  await waitForText("Discard your changes?");
  await saveScreenshot("discard");
  await page.keyboard.press("Escape");
  await clickButton("Keep editing");
  assert.equal(await page.getByLabel("Headers").inputValue(), "X-Note: typed");
  await page.keyboard.press("Escape");
  await clickButton("Discard");
  await dialog.waitFor({ state: "detached" });
}

async function exportAndImport() {
  await openSession("shop");
  await clickButton("Export");
  await page.getByLabel("Format").selectOption("reprise.txt");
  await clickButton("Hide 1 High St");
  await waitForText("REPRISE_SECRET_ADDRESS", dialog);
  const text = await downloadFile("Download", "REPRISE_SECRET_ADDRESS");
  assert.ok(!text.buffer.includes("High St"));
  await dialog.waitFor({ state: "detached" });

  const makeFile = (/** @type {string} */ name, /** @type {Buffer} */ buffer) => ({ name, mimeType: "application/octet-stream", buffer });
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), clickButton("Import")]);
  await chooser.setFiles([
    makeFile("broken.har", Buffer.from('{"log":')),
    makeFile("copy.reprise", readFileSync(`${directory}/shop.reprise`)),
    text,
  ]);
  await waitForText("broken.har", dialog);
  await saveScreenshot("import-errors");
  await page.keyboard.press("Escape");
  assert.deepEqual(listFiles(), ["copy.reprise", "large.reprise", "shop-2.reprise", "shop.reprise"]);
}

async function interruptImport() {
  const filesBefore = listFiles();
  const { origin } = new URL(workbench);
  const headers = { Authorization: `Bearer ${await page.evaluate(() => localStorage.token)}`, Origin: origin };
  const upload = request(`${origin}/api/import?session=partial`, { method: "POST", headers });
  await new Promise((resolve) => upload.write('{"log":{"entries":[', resolve));
  upload.socket?.end(); // the body is incomplete, and the response can still be read
  await new Promise((resolve) => upload.on("error", resolve).on("response", resolve));
  upload.destroy();
  assert.deepEqual(listFiles(), filesBefore);
}

async function keepRunHistory() {
  await openSession("shop");
  await runReplay();
  await fillField("Server", untrustedServer);
  await runReplay("tick “Accept any certificate”");
  await openSession("copy");
  await runReplay();
  await openSession("shop");
  await clickLink("Replay");
  await waitForText("Failed.");
  await page.getByLabel("History").selectOption({ index: 1 });
  await waitForText("Passed.");
  await downloadFile("Report", "/orders");
}

async function deleteOwnFilesOnly() {
  writeFileSync(`${directory}/copy.yaml`, "recording: shop.reprise\n");
  await openSession("copy");
  await clickLink("Load");
  await fillField("Users", "1");
  await fillField("Seconds", "60");
  await clickButton("Start");
  await waitForText("Running.");
  await clickButton("Delete the session");
  await waitForText("load test or task is stopped", dialog);
  assert.deepEqual(await dialog.locator("code").allInnerTexts(), ["copy.reprise"]);
  await saveScreenshot("delete");
  await confirmDialog("Delete");
  assert.deepEqual(listFiles(), ["copy.yaml", "large.reprise", "shop-2.reprise", "shop.reprise"]);
}

async function deleteOwnTable() {
  writeFileSync(`${directory}/shop.yaml`, "recording: shop.reprise\ndata: {users: {csv: shop.users.csv}}\n");
  writeFileSync(`${directory}/shop.users.csv`, "user,password\nada,secret\n");
  await openSession("shop");
  await clickButton("Delete the session");
  await waitForText("shop.users.csv", dialog);
  await confirmDialog("Delete");
  assert.deepEqual(listFiles(), ["copy.yaml", "large.reprise", "shop-2.reprise"]);
}

await runSections([readLongBody, keepTypedInput, exportAndImport, interruptImport, keepRunHistory, deleteOwnFilesOnly, deleteOwnTable]);
