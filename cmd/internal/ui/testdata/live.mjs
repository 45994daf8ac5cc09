// The screen is current and true. Arguments: SERVER_URL
// The session "terminal" is a paused recording of another process.
import assert from "node:assert/strict";
import { page, scriptArguments, workbench } from "./chromium.mjs";
import {
  clickButton,
  clickLink,
  confirmDialog,
  detail,
  dialog,
  fillField,
  openExchange,
  openSecondTab,
  openSession,
  runReplay,
  runSections,
  saveScreenshot,
  selectTab,
  waitForText,
} from "./page.mjs";

const server = scriptArguments[0] ?? "";
const exchanges = page.getByRole("listbox", { name: "Exchanges" });

async function showTerminalPause() {
  await page.goto(workbench);
  await openSession("terminal");
  await waitForText("Paused", page.locator(".recording"));
}

/** Sends text, and waits for the echo. @param {WebSocket} socket @param {string} text */
const exchangeMessage = (socket, text) =>
  new Promise((resolve) => {
    socket.addEventListener("message", resolve, { once: true });
    socket.send(text);
  });

/** @param {string} url @returns {Promise<WebSocket>} */
const openSocket = (url) =>
  new Promise((resolve) => {
    const socket = new WebSocket(url);
    socket.onopen = () => resolve(socket);
  });

async function followRecording() {
  await clickButton("Record");
  await selectTab("No proxy setting");
  await fillField("Name", "live");
  await fillField("Server", server);
  await fillField("Listen on", "127.0.0.1:0");
  await confirmDialog("Start recording");
  const address = await page.locator(".recording code").innerText();

  const slow = fetch(`http://${address}/slow`).then((response) => response.text());
  await openExchange("/slow", "GET /slow", "Response");
  await waitForText("has not responded yet", detail);
  await fetch(`${server}/release`);
  await slow;
  await waitForText("finally", detail);

  const socket = await openSocket(`ws://${address}/chat`);
  await exchangeMessage(socket, "first");
  await openExchange("/chat", "WS /chat", "Messages");
  await waitForText("first", detail);
  await exchangeMessage(socket, "second");
  await waitForText("second", detail);

  await clickButton("Pause");
  await waitForText("Paused", page.locator(".recording"));
  await exchangeMessage(socket, "private");
  const lateSocket = await openSocket(`ws://${address}/late`);
  await clickButton("Resume");
  await waitForText("Recording", page.locator(".recording"));
  await exchangeMessage(lateSocket, "resumed");
  await waitForText("/late", exchanges);

  const browserHeaders = { "User-Agent": "Mozilla/5.0 Chrome/140.0" };
  await fetch(`http://${address}/page`, { headers: { ...browserHeaders, Accept: "text/html", "Sec-Fetch-Dest": "document" } });
  await fetch(`http://${address}/missing.png`, { headers: { ...browserHeaders, "Sec-Fetch-Dest": "image" } });
  await assert.rejects(fetch(`http://${address}/truncated`).then((response) => response.text()));
  await waitForText("truncated", exchanges.locator(".tag"));
  await waitForText("/missing.png", exchanges);
  await clickButton("Stop");
  await page.getByLabel("Step or note").waitFor({ state: "hidden" });
  for (const each of [socket, lateSocket]) each.close();
  await saveScreenshot("errors");
  await selectTab("Errors");
  await waitForText(/^2 shown/);
  await selectTab("All");
}

async function search() {
  await page.getByLabel("In bodies").check();
  await fillField("Search", "private");
  await waitForText("Nothing matches");
  await fillField("Search", "FINALLY");
  await waitForText("response body", exchanges);
  await exchanges.getByRole("option").click();
  await page.waitForFunction(() =>
    [...(CSS.highlights.get("search") ?? [])].some((range) => range.startContainer.parentElement?.closest(".code")),
  );
  await saveScreenshot("search");
  await page.setViewportSize({ width: 720, height: 860 });
  await saveScreenshot("narrow-traffic");
}

async function stepThroughReplay() {
  await openSession("shop");
  await runReplay();
  await page.getByRole("option").filter({ hasText: "GET /items" }).click();
  await waitForText("live-a", page.getByRole("region", { name: "Live" }));
  await waitForText("item-a", page.getByRole("region", { name: "Recorded" }));
  await saveScreenshot("narrow-replay");

  const secondTab = await openSecondTab();
  await secondTab.getByText("Passed.").waitFor();
  await page.getByLabel("Think time").selectOption("As recorded");
  await clickButton("Step by step");
  await secondTab.getByText("after 0 of").waitFor();
  assert.equal(await secondTab.getByRole("listbox", { name: "Steps" }).getByRole("option").count(), 0);
  await page.getByRole("button", { name: "Next step" }).click({ clickCount: 2 }); // the second falls in think time
  await waitForText("Passed.");
  await secondTab.close();
}

async function fitNarrowWindow() {
  // The text of each tab appears once its data has loaded.
  const textByTab = {
    Traffic: "/orders",
    Values: "3 values",
    Load: "Run this session",
    Mock: "No rules",
    Compare: "Compare two runs",
    Maintain: "Make a baseline",
    Rules: "Nothing is held",
  };
  for (const [tab, text] of Object.entries(textByTab)) {
    await clickLink(tab);
    await waitForText(text, page.locator("main"));
    const overflowing = await page.evaluate(() =>
      [...document.querySelectorAll("button, a, input, select")]
        .filter((e) => !e.closest(".sessions") && e.getBoundingClientRect().right > innerWidth)
        .map((e) => e.outerHTML),
    );
    assert.deepEqual(overflowing, [], tab);
    await saveScreenshot(`narrow-${tab.toLowerCase()}-tab`);
  }
}

async function showPhonePassword() {
  await clickButton("Record");
  await selectTab("Phone");
  await fillField("Listen on", "127.0.0.1:0");
  const credentials = await page.getByLabel("User and password").inputValue();
  await dialog.getByRole("button", { name: "Start recording" }).click();
  await page.getByRole("dialog", { name: "Set-up help" }).waitFor();
  await page.reload();
  await waitForText(credentials, page.locator(".recording"));
  await saveScreenshot("narrow-phone");
  await clickButton("Stop");
}

await runSections([showTerminalPause, followRecording, search, stepThroughReplay, fitNarrowWindow, showPhonePassword]);
