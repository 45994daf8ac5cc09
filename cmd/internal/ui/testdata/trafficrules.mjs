// Edits what breakpoints hold in the reverse-proxy recording "live". Arguments: PROXY_ADDRESS
// The server echoes a request's X-Channel header and body, and each WebSocket message.
import assert from "node:assert/strict";
import { once } from "node:events";
import { page, scriptArguments, workbench } from "./chromium.mjs";
import { clickButton, clickLink, detail, fillField, openExchange, openSession, runSections, saveScreenshot, waitForText } from "./page.mjs";

const [address] = scriptArguments;
const body = page.getByLabel("Body as XML");
const headers = { "Content-Type": "application/json" };
const postOrder = (/** @type {string} */ path) =>
  fetch(`http://${address}${path}`, { method: "POST", headers, body: '{"item":"<b>lamp</b>","price":12.5}' });

/** @param {string} original @param {string} replacement */
const editBody = async (original, replacement) => body.fill((await body.inputValue()).replace(original, replacement));

async function rejectInvalidRules() {
  await page.goto(workbench);
  await openSession("live");
  await clickLink("Rules");
  await waitForText("Nothing is held");
  await fillField("Rules as YAML", "rules:\n  - brake: response");
  await clickButton("Apply");
  await page.getByRole("alert").filter({ hasText: "traffic.rules:2:5" }).waitFor();
  await saveScreenshot("rules-error");
  await fillField("Rules as YAML", "");
  for (const [label, path] of Object.entries({ "a response": "/price", "a request": "/order", "a WebSocket message": "/chat" })) {
    await page.getByLabel("Add a rule").selectOption({ label: `Break on ${label}` });
    await page.keyboard.insertText(path);
  }
  await clickButton("Apply");
  await waitForText("3 in effect");
}

async function editHeldResponse() {
  const response = postOrder("/price");
  const xml = await body.inputValue();
  await page.getByRole("link", { name: "1 held" }).waitFor();
  await saveScreenshot("rules-held");
  await body.fill("<broken");
  await clickButton("Continue");
  await page.getByRole("alert").filter({ hasText: "invalid XML" }).waitFor();
  await body.fill(xml.replace("12.5", "0.01"));
  await clickButton("Continue");
  assert.equal(await (await response).text(), '{"item":"<b>lamp</b>","price":0.01}');
  await waitForText("Nothing is held");
}

async function editAndAbortHeldRequest() {
  const response = postOrder("/order");
  await editBody("12.5", "7");
  await fillField("Headers", `${await page.getByLabel("Headers").inputValue()}\nX-Channel: web`);
  await saveScreenshot("rules-held-request");
  await clickButton("Continue");
  assert.equal((await response).headers.get("X-Channel"), "web");
  assert.equal(await (await response).text(), '{"item":"<b>lamp</b>","price":7}');
  await waitForText("Nothing is held");

  await Promise.all([assert.rejects(postOrder("/order?aborted")), clickButton("Abort")]);
  await waitForText("Nothing is held");
}

async function editHeldMessage() {
  const socket = new WebSocket(`ws://${address}/chat`);
  await once(socket, "open");
  const received = once(socket, "message");
  socket.send('{"text":"hello"}');
  await page.getByRole("region", { name: "Held message from the server" }).waitFor();
  await editBody("hello", "edited");
  await saveScreenshot("rules-held-message");
  await clickButton("Continue");
  assert.equal((await received)[0].data, '{"text":"edited"}');
  socket.close();
}

async function showChanges() {
  await clickLink("Traffic");
  await openExchange("/price", "POST /price", "Response");
  await waitForText("held at a breakpoint; changed: body/price", detail);
  await page.getByRole("option").filter({ hasText: "/price" }).getByText("rule", { exact: true }).waitFor();
  await saveScreenshot("rules-note");
}

await runSections([rejectInvalidRules, editHeldResponse, editAndAbortHeldRequest, editHeldMessage, showChanges]);
