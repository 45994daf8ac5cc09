// Builds the page, and shows the view that the URL selects.
import { authenticate, poll } from "./lib/api.js";
import { h, setChildren, updateIfChanged } from "./lib/dom.js";
import { getErrorMessage } from "./lib/format.js";
import { parseLocation, refreshOverview, state } from "./lib/state.js";
import { createEmptyState, createNotice } from "./lib/widgets.js";
import { listenForKeys } from "./shell/keys.js";
import { createSessionView } from "./shell/session.js";
import { createSidebar } from "./shell/sidebar.js";
import { acceptDrops } from "./shell/transfer.js";
import { createWelcomeView } from "./shell/welcome.js";
import { createStandaloneMockView } from "./views/mocks.js";

const pageLifetime = new AbortController().signal;
const banner = h("div", "banner");
const mainArea = h("main");
let viewLifetime = new AbortController();

function showView() {
  viewLifetime.abort();
  viewLifetime = new AbortController();
  const { session, tab } = parseLocation();
  document.title = session ? `${session} · Reprise` : "Reprise";
  if (state.overview.mocks.includes(session)) setChildren(mainArea, createStandaloneMockView(session, viewLifetime.signal));
  else setChildren(mainArea, session ? createSessionView(session, tab, viewLifetime.signal) : createWelcomeView());
}

async function startPage() {
  await authenticate();
  await refreshOverview();
  setChildren(document.body, createSidebar(pageLifetime), h("div", "content-area", banner, mainArea));
  addEventListener("hashchange", () => (location.hash.startsWith("#t") ? location.reload() : showView()));
  showView();
  listenForKeys();
  acceptDrops();
  poll(pageLifetime, async () => {
    const errorMessage = await refreshOverview().then(() => state.overview.recordingError, getErrorMessage);
    updateIfChanged(banner, errorMessage, () => errorMessage && createNotice("error", errorMessage));
    return state.overview.recording ? 1000 : 2500;
  });
}

document.documentElement.dataset.theme = localStorage.theme ?? "";
startPage().catch((error) => {
  setChildren(document.body, createEmptyState("The workbench is locked", getErrorMessage(error)));
  addEventListener("hashchange", () => location.reload());
});
