// Runs test scripts in one browser: node runner.mjs CHROMIUM
// Each input line is {script, args}. Each output line is {result}, the script's default export, or {error}.
import { createInterface } from "node:readline";
import { inspect } from "node:util";
import { browser, resetBrowser, setArguments } from "./chromium.mjs";

let runCount = 0;
for await (const line of createInterface({ input: process.stdin })) {
  const { script, args } = JSON.parse(line);
  setArguments(args);
  // The query makes Node.js evaluate a script again.
  const reply = await import(`./${script}?${runCount++}`).then(
    (module) => ({ result: module.default }),
    (error) => ({ error: inspect(error) }),
  );
  await resetBrowser();
  console.log(JSON.stringify(reply));
}
await browser.close();
