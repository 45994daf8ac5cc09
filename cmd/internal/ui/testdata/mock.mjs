// Builds mocks in an empty directory. Arguments: OPENAPI_FILE
import assert from "node:assert/strict";
import { page, scriptArguments, workbench } from "./chromium.mjs";
import { clickButton, confirmDialog, dialog, runSections, saveScreenshot } from "./page.mjs";

const rules = page.getByRole("region", { name: "Rules" });
const getControl = (/** @type {string} */ label) => dialog.getByLabel(label, { exact: true });

/** @param {Record<string, string>} values by label */
async function fillDialog(values) {
  for (const [label, text] of Object.entries(values)) await getControl(label).fill(text);
}

/** @param {string} expected */
async function sendTrial(expected) {
  await dialog.locator("button[aria-label=Send]:not([aria-busy])").waitFor();
  await Promise.all([page.waitForResponse(/mock\/try/), clickButton("Send")]);
  await dialog.getByRole("region", { name: "Response" }).getByText(expected).waitFor();
}

async function createSocketRule() {
  await page.goto(workbench);
  await clickButton("New mock");
  await fillDialog({ Name: "bank" });
  await saveScreenshot("mock-new-mock");
  await confirmDialog("Create the mock");

  await clickButton("New socket");
  await fillDialog({ "Socket name": "host", Address: "127.0.0.1:0", Framing: "digits:8", Charset: "GBK" });
  await saveScreenshot("mock-socket");
  await confirmDialog("Save the socket");
  await clickButton("New rule");
  await getControl("Protocol").selectOption("host");
  await getControl("Body format").selectOption("xml");
  await fillDialog({ "Rule name": "ping".repeat(40), Body: "<pong>在线</pong>" });
  await confirmDialog("Save the rule");
}

async function createStatefulRule() {
  await clickButton("New rule");
  await fillDialog({ "Rule name": "transfer", Method: "post", Path: "/gateway", Headers: "Content-Type: application/json" });
  await getControl("Request format").selectOption("xml");
  await getControl("Body format").selectOption("xml");
  assert.equal(await getControl("Headers").inputValue(), "");
  await fillDialog({
    "Request body contains": "<query><function>查询转账</function><id>{{ id }}</id></query>",
    "State key": "transfer {{ id }}",
    Charset: "GBK",
    "Succeeds on request": "3",
    "Earlier body": "<result>处理中</result>",
    Body: "<result>成功 {{ id }} </result>",
  });
  await getControl("Body").evaluate((/** @type {HTMLTextAreaElement} */ body) => body.setSelectionRange(20, 20));
  await getControl("Dynamic value").selectOption({ label: "Request count of the state key" });
  await saveScreenshot("mock-rule");
  await confirmDialog("Save the rule");
}

async function tryRules() {
  await page.getByLabel("Listen on").fill("127.0.0.1:0");
  await page.getByLabel("Forward misses to the real server").check();
  await rules.getByRole("row", { name: "(pending)" }).getByRole("button", { name: "Try the rule" }).click();
  for (const expected of ["处理中", "处理中", "成功 1 3"]) await sendTrial(expected);
  await saveScreenshot("mock-trial");
  await fillDialog({ Body: "<query><function>其他</function></query>" });
  await sendTrial("Near miss");
  await clickButton("Cancel");
  const socketRule = rules.getByRole("row", { name: "socket host" });
  await socketRule.getByRole("button", { name: "Try the rule" }).click();
  await fillDialog({ "Message to host": "<ping/>" });
  await sendTrial("在线");
  await clickButton("Cancel");
  await socketRule.getByRole("button", { name: "Move up" }).click();
  await rules.getByRole("row").nth(2).getByText("socket host").waitFor();

  await page.reload();
  await socketRule.getByRole("cell", { name: "1", exact: true }).waitFor();
  assert.ok(await page.getByLabel("Forward misses to the real server").isChecked());
  const [cardBox, buttonBox] = [await rules.boundingBox(), await socketRule.getByRole("button", { name: "Delete the rule" }).boundingBox()];
  assert.ok(cardBox && buttonBox && buttonBox.x + buttonBox.width <= cardBox.x + cardBox.width, "a long name hides the buttons");
  await saveScreenshot("mock-mock");
  await clickButton("Stop");
}

async function importOpenAPI() {
  await clickButton("New mock");
  await fillDialog({ Name: "accounts" });
  await getControl("OpenAPI 3 document").setInputFiles(scriptArguments[0] ?? "");
  await confirmDialog("Create the mock");
  await rules.getByText("POST /v1/accounts").waitFor();
  assert.deepEqual(await page.getByRole("navigation", { name: "Mocks" }).getByRole("link").allInnerTexts(), ["accounts", "bank"]);
  await saveScreenshot("mock-openapi");
}

await runSections([createSocketRule, createStatefulRule, tryRules, importOpenAPI]);
