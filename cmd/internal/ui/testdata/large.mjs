// Exports the milliseconds to the first rows of the session "large", the processor time that
// Chromium spent on them, and the milliseconds of a jump to the last row.
import { browser, page, workbench } from "./chromium.mjs";

/** Resolves with the page's clock once a row with that text is painted. @param {string} text */
const shown = (text) =>
  page.evaluate(async (text) => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.querySelector(".window")?.textContent?.includes(text)) await frame();
    await frame();
    return performance.now();
  }, text);

const system = await browser.newBrowserCDPSession();
const processes = async () => (await system.send("SystemInfo.getProcessInfo")).processInfo;

await page.goto(workbench);
await page.getByRole("link", { name: "large" }).waitFor();
await page.goto("about:blank");
const used = new Map((await processes()).map((p) => [p.id, p.cpuTime]));
await page.goto(workbench.replace(/#.*/, "#/large/traffic"), { waitUntil: "commit" });
const first = await shown("/products/0");
const cpu = (await processes()).reduce((sum, p) => sum + p.cpuTime - (used.get(p.id) ?? 0), 0);
await page.locator(".summary progress").waitFor({ state: "detached" });
const before = await page.getByRole("listbox").evaluate((list) => {
  list.scrollTop = list.scrollHeight;
  return performance.now();
});
export default { "ms/screen": first, "browser-cpu-ms/screen": cpu * 1000, "ms/jump": (await shown("/api/stock/99998")) - before };
