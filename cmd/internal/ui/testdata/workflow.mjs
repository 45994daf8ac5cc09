// The main workflow of the workbench, in Chromium. Arguments: SHOP_URL
import assert from "node:assert/strict";
import { page, scriptArguments, workbench } from "./chromium.mjs";
import {
  addMark,
  clickButton,
  clickLink,
  confirmDialog,
  detail,
  dialog,
  downloadFile,
  fillField,
  openExchange,
  openProxiedPage,
  runSections,
  saveScreenshot,
  selectTab,
  waitForText,
} from "./page.mjs";

const shop = scriptArguments[0] ?? "";
async function record() {
  await page.goto(workbench);
  await waitForText("Use your application once.");
  assert.ok(!page.url().includes("token"), "the token stays in the address");
  await saveScreenshot("welcome");
  await clickButton("Set-up help");
  await saveScreenshot("setup");
  await page.keyboard.press("Escape");
  await dialog.waitFor({ state: "detached" });
  await page.keyboard.press("r");
  await saveScreenshot("record");
  await selectTab("Other program");
  await fillField("Listen on", "127.0.0.1:0");
  await fillField("Name", "../out");
  await dialog.getByRole("button", { name: "Start recording" }).click();
  await waitForText("invalid name");
  await fillField("Name", "checkout");
  await confirmDialog("Start recording");
  await page.keyboard.type("print");
  assert.equal(await page.getByLabel("Step or note").inputValue(), "print", "typing after Start triggers shortcuts");
  await waitForText("Waiting for traffic");
  await saveScreenshot("waiting");

  const app = await openProxiedPage(await page.locator(".recording code").innerText());
  await addMark("sign in", "Enter");
  await app.goto(shop);
  await app.fill("[name=user]", "ada");
  await app.fill("[name=password]", "correct horse");
  await app.click("button");
  const token = await app.getAttribute("[name=api-token]", "content");
  /** @param {string} path @param {object} json @returns {Promise<{id: number, pay_code: string}>} */
  const post = (path, json) =>
    app.evaluate(
      async ({ path, json, token }) => {
        const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json", "Idempotency-Key": crypto.randomUUID() };
        return (await fetch(path, { method: "POST", headers, body: JSON.stringify(json) })).json();
      },
      { path, json, token },
    );
  await addMark("buy a mug", "Enter");
  const order = await post("/api/orders", { product_id: 2, gift: "no" });
  await post(`/api/orders/${order.id}/pay`, { pay_code: order.pay_code });
  await addMark("<b>no receipt</b> was shown", "Shift+Enter");

  await clickButton("Pause");
  await waitForText("Paused");
  await app.goto(`${shop}/?unrecorded`);
  await clickButton("Resume");
  await waitForText("Recording", page.locator(".recording"));
  await app.goto(`${shop}/reviews`);
  await app.waitForSelector("text=echo: hello");
  await waitForText("/chat", page.getByRole("listbox"));
  await saveScreenshot("recording");
  await app.close();
  await clickButton("Stop");
  await page.getByLabel("Step or note").waitFor({ state: "hidden" });
  assert.equal(await page.getByText("unrecorded").count(), 0);
}

async function inspectTraffic() {
  await openExchange("/reviews", "GET /reviews", "Response");
  for (const view of ["Raw", "Hex", "Decoded"]) {
    await selectTab(view);
    await waitForText(view === "Hex" ? "000010" : "document.title", detail);
  }
  await page.getByRole("listbox").focus();
  await page.keyboard.press("ArrowRight");
  await openExchange("/star.svg", "GET /star.svg", "Response");
  await selectTab("Image");
  await detail.getByRole("img", { name: "The body" }).waitFor();
  assert.equal(await page.title(), "checkout · Reprise", "captured script has run");

  await openExchange("/chat", "WS /chat", "Messages");
  await detail.getByRole("option").filter({ hasText: "echo" }).click();
  await selectTab("Decoded");
  await waitForText("echo: hello", detail.locator(".code"));
  await saveScreenshot("messages");

  await fillField("Search", "pay_code");
  await waitForText("Nothing matches");
  await page.getByLabel("In bodies").check();
  await waitForText(/^2 shown/);
  await openExchange("/api/orders", "POST /api/orders", "Response");
  await fillField("Search", "");
  await waitForText("/reviews", page.getByRole("listbox"));
  await selectTab("Formatted");
  await waitForText('"pay_code"', detail);
  await saveScreenshot("inspect");
  await selectTab("Decoded");
  await clickButton("Copy as curl");
  await waitForText("Copied the command");
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^curl .*product_id/s);
}

async function edit() {
  await clickButton("Edit and send");
  const xml = page.getByLabel("Body as XML");
  await xml.fill((await xml.inputValue()).replace(">2<", ">99<"));
  await clickButton("Send");
  await waitForText("no product 99", dialog);
  await saveScreenshot("resend");
  await xml.fill((await xml.inputValue()).replace(">99<", ">2<").replace(">no<", ">for &lt;Ada&gt;<"));
  await confirmDialog("Keep for replays");

  await detail.getByRole("button", { name: "open", exact: true }).click();
  await waitForText("No later request sends this value");
  await selectTab("Check with a rule");
  await saveScreenshot("value");
  await confirmDialog("Save to the scenario");

  await openExchange("/login", "POST /login", "Request");
  await detail.getByRole("button", { name: "ada", exact: true }).click();
  await selectTab("Take from a data column");
  await saveScreenshot("data");
  await confirmDialog("Save to the scenario");

  await clickLink("Values");
  await waitForText("{{ user_data.user }}");
  await page.getByRole("switch", { name: "pay_code" }).uncheck();
  await waitForText("Disabled:");
  await saveScreenshot("values");
}

async function replay() {
  await clickLink("Replay");
  await waitForText("Replay this session");
  await page.getByLabel("Think time").selectOption("None");
  await saveScreenshot("replay-empty");
  await clickButton("Run");
  await waitForText("Failed.");
  await waitForText("with that code", page.getByRole("region", { name: "Live" }));
  await waitForText("paid", page.getByRole("region", { name: "Recorded" }));
  await saveScreenshot("mismatch");

  // The disabled value is correlated manually.
  await clickLink("Traffic");
  await openExchange(/\/api\/orders(?!\/)/, "POST /api/orders", "Response");
  await detail.getByRole("button", { name: /^[A-Z2-7]{26}$/ }).click();
  await waitForText("request/body/pay_code", dialog);
  await fillField("Name", "code");
  await saveScreenshot("extract");
  await confirmDialog("Save to the scenario");

  await clickLink("Replay");
  await clickButton("Step by step");
  await waitForText("after 0 of");
  await clickButton("Next step");
  await waitForText("after 1 of");
  await clickButton("Resume");
  await waitForText("Passed.");
  await page.getByRole("option").filter({ hasText: "POST /api/orders" }).first().click();
  await waitForText("Extracted or generated");
  await saveScreenshot("passed");
  await downloadFile("Report", "/api/orders");

  await clickLink("Load");
  await waitForText("Run this session as load");
  await page.getByLabel("Think time").selectOption("None");
  await fillField("Users", "2");
  await fillField("Seconds", "300");
  await fillField("Iterations", "6");
  await fillField("Thresholds", "errors < 1%");
  await clickButton("Start");
  await waitForText("Passed.");
  await page.getByRole("img", { name: "Response time" }).waitFor();
  await saveScreenshot("load");
  await downloadFile("Report", "buy a mug");
}

async function mock() {
  await clickLink("Traffic");
  await openExchange("/reviews", "GET /reviews", "Response");
  await clickButton("Mock this");
  await fillField("Status", "503");
  await fillField("Body", "Closed after {{ state.calls }} call");
  await fillField("State key", "reviews");
  await fillField("Query", "page: 2");
  await saveScreenshot("rule");
  await clickButton("Edit as YAML");
  assert.match(await page.getByLabel("Rule as YAML").inputValue(), /status: 503/);
  await confirmDialog("Save the rule");
  await fillField("Listen on", "127.0.0.1:0");
  await clickButton("Start the mock");
  const app = await openProxiedPage(await page.locator(".outcome code").innerText());
  await app.goto(`${shop}/reviews?page=2`);
  assert.equal(await app.innerText("body"), "Closed after 1 call");
  await app.goto(shop);
  await app.waitForSelector("[name=password]");
  await app.goto(`${shop}/reviews?page=3`);
  await waitForText("Near miss");
  await page.getByRole("region", { name: "Rules" }).getByRole("cell", { name: "1", exact: true }).waitFor();
  await waitForText("reviews", page.getByRole("region", { name: "State" }));
  await saveScreenshot("mock");
  await clickButton("Stop");
  await waitForText("Start the mock");
}

async function transfer() {
  await clickButton("Export");
  await page.getByLabel("Format").selectOption("har");
  await waitForText("REPRISE_SECRET_PASSWORD", dialog);
  await saveScreenshot("export");
  const file = await downloadFile("Download", "/api/orders");
  await dialog.waitFor({ state: "detached" });
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), clickButton("Import")]);
  await chooser.setFiles(file);
  await page.getByRole("heading", { name: "checkout-2" }).waitFor();
  await waitForText("/api/orders", page.getByRole("listbox"));

  await clickLink("Reprise");
  await clickButton("Try the demo");
  await waitForText("order a mug", page.getByRole("listbox"));
  await clickLink("Compare");
  await page.getByLabel("Compare with").selectOption("checkout");
  await waitForText("only in checkout");
  await waitForText("request/body/gift");
  await saveScreenshot("compare");
  await clickButton("Delete the session");
  await confirmDialog("Delete");
  await waitForText("Use your application once.");
}

await runSections([record, inspectTraffic, edit, replay, mock, transfer]);
