// Starts a recording.
import { call } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { createCheckbox, createField, createInput, openDialog, persistValue } from "../lib/forms.js";
import { navigate, state } from "../lib/state.js";
import { createTabList } from "../lib/widgets.js";
import { focusStepInput } from "./recording.js";
import { openSetupDialog } from "./setup.js";

function findUnusedName() {
  let n = 1;
  while (state.overview.sessions.some((file) => file.name === `session-${n}`)) n++;
  return `session-${n}`;
}

export function openRecordDialog() {
  const name = createInput(findUnusedName());
  const page = persistValue("record page", createInput("", "https://shop.example"));
  const server = persistValue("record server", createInput("", "https://api.shop.example"));
  const local = persistValue("record listen", createInput("127.0.0.1:8080"));
  const reverse = persistValue("record listen", createInput("127.0.0.1:8080"));
  const open = createInput("0.0.0.0:8080");
  const credentials = createInput(`tester:${crypto.randomUUID().slice(-10)}`);
  const include = createInput("", "*.shop.example");
  const [insecureLabel, insecure] = createCheckbox("Accept any certificate from servers, as test systems often need");
  const sources = {
    browser: {
      label: "Ready browser",
      text: "Opens Chrome, Chromium or Edge in a fresh profile that trusts Reprise. Nothing is installed.",
      fields: [createField("First page", page)],
      call: () => ({ url: page.value }),
    },
    system: {
      label: "This computer",
      text: "Makes Reprise the system’s proxy, and restores the setting when you stop. For HTTPS, trust its certificate once: see Set-up help.",
      fields: [],
      call: () => ({}),
    },
    device: {
      label: "Phone",
      text: "Lets other devices on your network use the proxy. The steps for iOS and Android follow.",
      fields: [
        createField("Listen on", open),
        createField("User and password", credentials, "If you leave this empty, anyone on the network can use the proxy."),
      ],
      call: () => ({ listen: open.value, credentials: credentials.value }),
    },
    manual: {
      label: "Other program",
      text: "You point Firefox, curl or any other client at the proxy.",
      fields: [createField("Listen on", local)],
      call: () => ({ listen: local.value }),
    },
    reverse: {
      label: "No proxy setting",
      text: "Reprise is a reverse proxy for one server, and the client connects to Reprise instead.",
      fields: [createField("Server", server, "http, https, tcp or tls"), createField("Listen on", reverse)],
      call: () => ({ url: server.value, listen: reverse.value }),
    },
  };
  /** @type {keyof typeof sources} */
  let source = "browser";
  const details = h("div", "stack source");
  const keys = /** @type {(keyof typeof sources)[]} */ (Object.keys(sources));
  const picker = createTabList(
    "segments",
    keys.map((key) => [key, sources[key].label]),
    sessionStorage.source,
    (key) => {
      sessionStorage.source = source = key;
      setChildren(details, h("p", "muted", sources[key].text), sources[key].fields);
    },
  );
  let isStarted = false;
  const run = async () => {
    const session = name.value.trim();
    await call("record/start", { session, source, include: include.value, insecure: insecure.checked, ...sources[source].call() });
    await navigate(session);
    isStarted = true;
  };
  const more = h(
    "details",
    {},
    h("summary", {}, "More"),
    h("div", "stack", createField("Record only these hosts", include), insecureLabel),
  );
  const element = openDialog("Record a session", [createField("Name", name), picker, details, more], [{ label: "Start recording", run }]);
  // Closing restores the focus to the Record button, where typing would trigger shortcuts.
  element.addEventListener("close", () => {
    if (!isStarted) return;
    focusStepInput();
    if (source === "device") openSetupDialog("iPhone");
  });
  name.select();
}
