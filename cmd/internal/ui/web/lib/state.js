// The page's location, and the server's status.
import { call } from "./api.js";

/** @import { Overview } from "../api.js" */

/** @type {{overview: Overview}} */
export const state = { overview: { sessions: [], pausedSessions: [], recordingError: "", proxyCredentials: "", mocks: [], mocking: "" } };

const changes = new EventTarget();

export async function refreshOverview() {
  state.overview = await call("overview");
  changes.dispatchEvent(new Event("change"));
}

/** Calls listener now and after each refresh. @param {AbortSignal} signal @param {() => void} listener */
export function subscribe(signal, listener) {
  changes.addEventListener("change", listener, { signal });
  listener();
}

/** @param {string} session @param {string} tab @param {number} [id] an exchange */
export const buildLink = (session, tab = "traffic", id) => `#/${encodeURIComponent(session)}/${tab}${id ? `/${id}` : ""}`;

export function parseLocation() {
  const [, session = "", tab = "traffic", id = ""] = location.hash.split("/");
  return { session: decodeURIComponent(session), tab, id: Number(id) };
}

/** Navigates to a session that may be new. @param {string} session @param {string} [tab] */
export async function navigate(session, tab) {
  await refreshOverview();
  // Unlike an assignment to location.hash, this has rendered the view when it returns.
  history.pushState(null, "", session ? buildLink(session, tab) : "#");
  dispatchEvent(new HashChangeEvent("hashchange"));
}
