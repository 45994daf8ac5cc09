// The browser that all test scripts share, and the arguments of the current script.
import { createRequire } from "node:module";

/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(import.meta.url)("playwright-core");

/** The URL of the workbench under test. */
export let workbench = "";
/** The arguments after that URL. @type {string[]} */
export let scriptArguments = [];

/** @param {string[]} args */
export function setArguments(args) {
  [workbench = "", ...scriptArguments] = args;
}

/** Milliseconds for any one step. */
export const timeout = Number(process.env.BROWSER_TIMEOUT ?? 120_000);
// Painting in software costs time per pixel.
const viewport = process.env.SCREENSHOTS ? { width: 1400, height: 860 } : { width: 1000, height: 700 };

// No outside name resolves and the browser itself has no proxy, so its own calls go nowhere.
const args = ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
export const browser = await chromium.launch({ executablePath: process.argv[2] ?? "", args });
const context = await browser.newContext({ viewport, locale: "en-US", permissions: ["clipboard-read", "clipboard-write"] });
context.setDefaultTimeout(timeout);
export const page = await context.newPage();

/** Closes the pages that a script has opened, and leaves its workbench. */
export async function resetBrowser() {
  for (const other of browser.contexts()) if (other !== context) await other.close();
  for (const other of context.pages()) if (other !== page) await other.close();
  await page.goto("about:blank");
  await page.setViewportSize(viewport);
}
