// Calls to the workbench's server.
/** @import { Routes } from "../api.js" */

/** The server cannot be reached, or rejects the token. */
export class Disconnected extends Error {}

/** Removes the token from the address, where history and screenshots would keep it. */
export async function authenticate() {
  const [, kind, secret] = /^#(token|ticket)=(\w+)$/.exec(location.hash) ?? [];
  if (!secret) return;
  history.replaceState(null, "", "/");
  localStorage.token = kind === "token" ? secret : await readText(await post("/enter", null, secret));
}

/** @param {Response} response @returns {Promise<string>} */
async function readText(response) {
  /** @type {{text: string}} */
  const { text } = await response.json();
  return text;
}

/** @param {string} url @param {BodyInit | null} body @param {string} secret */
async function post(url, body, secret = localStorage.token) {
  const response = await fetch(url, { method: "POST", body, headers: { Authorization: `Bearer ${secret}` } }).catch(() => {
    throw new Disconnected("The workbench does not respond. Start “reprise ui” again.");
  });
  if (response.ok) return response;
  const message = await readText(response);
  throw response.status === 401 ? new Disconnected(`This page is not authorized: ${message}.`) : new Error(message);
}

/**
 * @template {keyof Routes} Name
 * @param {Name} name
 * @param {Partial<Routes[Name]["in"]>} input
 * @returns {Promise<Routes[Name]["out"]>}
 */
export async function call(name, input = {}) {
  const response = await post(`/api/${name}`, JSON.stringify(input));
  return replaceNulls(await response.json());
}

/** Go writes an empty list as null, and nothing else. This is several times faster than a reviver. @template T @param {T} value @returns {T} */
function replaceNulls(value) {
  if (typeof value === "object") for (const key in value) value[key] = replaceNulls(value[key]);
  return value ?? /** @type {T} */ ([]);
}

/** @param {string} session @param {File} file @returns {Promise<string>} the name of the new session */
export async function uploadSession(session, file) {
  return readText(await post(`/api/import?${new URLSearchParams({ session })}`, file));
}

/** @param {string} route @param {Record<string, string>} query @param {string | null} body */
export async function fetchBlob(route, query, body = null) {
  return (await post(`/api/${route}?${new URLSearchParams(query)}`, body)).blob();
}

/** Saves the response of a route as a file. @param {string} route @param {Record<string, string>} query @param {string} filename @param {string | null} body */
export async function download(route, query, filename, body = null) {
  const href = URL.createObjectURL(await fetchBlob(route, query, body));
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Runs task repeatedly until signal aborts. task returns the delay before its next run, and the
 * returned function ends that delay early.
 * @param {AbortSignal} signal @param {() => Promise<number>} task
 */
export function poll(signal, task) {
  let wake = () => {};
  (async () => {
    while (!signal.aborted) {
      const woken = new Promise((resolve) => {
        wake = () => resolve(undefined);
      });
      // The shell reports a lost connection; a view only retries.
      const delay = await task().catch(() => 2000);
      await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, delay))]);
    }
  })();
  return () => wake();
}
