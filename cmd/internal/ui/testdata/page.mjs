// Helpers that operate the workbench. With SCREENSHOTS set to a directory, they save each screen light, dark and narrow.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { browser, page, timeout } from "./chromium.mjs";

/** @type {string[]} */
const pageErrors = [];
page.on("pageerror", (error) => pageErrors.push(error.message));
page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && pageErrors.push(message.text()));

export const dialog = page.getByRole("dialog");
export const detail = page.getByRole("complementary", { name: "Exchange" });
export const clickButton = (/** @type {string} */ name) => page.getByRole("button", { name, exact: true }).click();
export const selectTab = (/** @type {string} */ name) => page.getByRole("tab", { name, exact: true }).click();
export const clickLink = (/** @type {string} */ name) => page.getByRole("link", { name, exact: true }).click();
export const fillField = (/** @type {string} */ label, /** @type {string} */ text) => page.getByLabel(label, { exact: true }).fill(text);
export const waitForText = (/** @type {string | RegExp} */ text, within = page.locator("body")) => within.getByText(text).first().waitFor();

export const openSession = (/** @type {string} */ name) =>
  page.getByRole("navigation", { name: "Sessions" }).getByTitle(name, { exact: true }).click();

/** @param {string} name */
export async function saveScreenshot(name) {
  const viewport = page.viewportSize();
  if (!process.env.SCREENSHOTS || !viewport) return;
  const capture = (/** @type {string} */ variant) => page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${variant}.png` });
  for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
    await page.emulateMedia({ colorScheme });
    await capture(colorScheme);
  }
  await page.setViewportSize({ ...viewport, width: 720 });
  await capture("narrow");
  await page.setViewportSize(viewport);
}

/** Clicks a dialog's button, and waits for its action. @param {string} name */
export async function confirmDialog(name) {
  await dialog.getByRole("button", { name, exact: true }).click();
  await page.waitForFunction(() => !document.querySelector("dialog") || document.querySelector("dialog .dialog-error [role=alert]"));
  assert.deepEqual(await dialog.getByRole("alert").allInnerTexts(), []);
}

/** @param {string | RegExp} hasText @param {string} name @param {string} side */
export async function openExchange(hasText, name, side) {
  await page.getByRole("option").filter({ hasText }).first().click();
  await detail.getByRole("heading", { name, exact: true }).waitFor();
  await detail.getByRole("tab", { name: side }).click();
}

/** Clicks a button that downloads a file, which must have the text and not the password. @param {string} name @param {string} text */
export async function downloadFile(name, text) {
  const [file] = await Promise.all([page.waitForEvent("download"), clickButton(name)]);
  const buffer = await readFile(await file.path());
  assert.ok(buffer.includes(text) && !buffer.includes("horse"), `${file.suggestedFilename()} lacks ${text}, or has the password`);
  return { name: file.suggestedFilename(), mimeType: "application/octet-stream", buffer };
}

/** A second browser, which iterates over a proxy. @param {string} address */
export async function openProxiedPage(address) {
  const app = await browser.newPage({ ignoreHTTPSErrors: true, proxy: { server: address, bypass: "<-loopback>,*.googleapis.com" } });
  app.setDefaultTimeout(timeout);
  return app;
}

/** @param {string} text @param {string} key */
export async function addMark(text, key) {
  await fillField("Step or note", text);
  await page.keyboard.press(key);
  await waitForText(text, page.getByRole("listbox"));
}

/** Runs the sections in order, and fails on any error of the page. @param {(() => Promise<void>)[]} sections */
export async function runSections(sections) {
  pageErrors.length = 0;
  try {
    for (const section of sections) await section();
    assert.deepEqual(pageErrors, []);
  } catch (cause) {
    await saveScreenshot("failed");
    throw new Error(`Page errors: [${pageErrors}]. The page shows:\n${await page.locator("body").innerText()}`, { cause });
  }
}

/** Opens the current view in another tab. */
export async function openSecondTab() {
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  return tab;
}

/** Replays the open session without think time, and waits for the outcome. @param {string} outcome */
export async function runReplay(outcome = "Passed.") {
  await clickLink("Replay");
  await page.getByLabel("Think time").selectOption("None");
  const [response] = await Promise.all([page.waitForResponse("**/api/replay/start"), clickButton("Run")]);
  const { run } = await response.json();
  await page.waitForResponse(
    async (r) => r.url().endsWith("/api/replay") && (await r.json()).run === run && (await r.json()).state !== "running",
  );
  await waitForText(outcome, page.locator(".outcome"));
}
