// How to point each kind of client at the proxy.
import { call, download } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { openDialog } from "../lib/forms.js";
import { state } from "../lib/state.js";
import { createButton, createCopyableText, createTabList, showToast } from "../lib/widgets.js";

/** @import { Child } from "../lib/dom.js" */

/** @param {boolean} undo */
async function setTrust(undo) {
  const stores = await call("record/trust", { undo });
  showToast(stores.length ? `${undo ? "Removed from" : "Trusted in"}: ${stores.join(", ")}.` : "Nothing had to change.");
}

/** @returns {Record<string, Child[]>} */
function listGuides() {
  const { recording, proxyCredentials: credentials } = state.overview;
  const address = recording?.addresses[0] ?? "127.0.0.1:8080";
  const reachable = recording?.source === "device";
  const certificate = () => createButton("Download the certificate", () => download("certificate", {}, "reprise-ca.pem"), { icon: "save" });
  const begin = (/** @type {string} */ source) => !recording && `Press Record and choose “${source}”.`;
  const proxy = () => (reachable ? createCopyableText(address) : "the address that the recording shows");
  const phone = !reachable && "Press Record and choose “Phone”. The phone must be on the same network as this computer.";
  const page = () => (reachable ? createCopyableText(`http://${address}/`) : "that same address");
  const signIn = () => credentials && ["When it asks for a user and password, give ", createCopyableText(credentials)];
  return {
    iPhone: [
      phone,
      ["In Settings, Wi-Fi, tap your network, then Configure Proxy, Manual. Enter ", proxy(), reachable ? "" : "."],
      signIn(),
      ["In Safari, open ", page(), " and tap ca.crt. Install the profile under Settings, General, VPN & Device Management."],
      "Switch it on under Settings, General, About, Certificate Trust Settings.",
      "When you have finished, switch the proxy off and remove the profile.",
    ],
    Android: [
      phone,
      ["In Settings, Wi-Fi, edit the network and set Proxy to Manual. Enter ", proxy(), reachable ? "" : "."],
      signIn(),
      ["In Chrome, open ", page(), " and tap ca.crt. Install it under Settings, Security, Encryption & credentials, CA certificate."],
      "Chrome then trusts it. An app does only if its build allows user certificates, as debug builds can.",
      "When you have finished, switch the proxy off and remove the certificate.",
    ],
    Firefox: [
      begin("Other program"),
      [
        "In Settings, Network Settings, choose the manual proxy, tick “Also use this proxy for HTTPS” and enter ",
        createCopyableText(address),
      ],
      [
        "Under Privacy & Security, View Certificates, Authorities, import the certificate and trust it for websites.",
        h("div", "row", certificate()),
      ],
      [
        "For an application on this computer, switch on ",
        createCopyableText("network.proxy.allow_hijacking_localhost"),
        " in about:config.",
      ],
    ],
    "This computer": [
      [
        "Trust the certificate, once. Your system may ask for your password. Whoever has its key can read your traffic, so remove it when you no longer test.",
        h(
          "div",
          "row",
          createButton("Trust it", () => setTrust(false)),
          createButton("Remove it", () => setTrust(true)),
          certificate(),
        ),
      ],
      "Press Record and choose “This computer”. It works on macOS, Windows and GNOME.",
      "Stopping restores your proxy settings, and so does a crash.",
    ],
    Terminal: [
      begin("Other program"),
      ["Save the certificate.", h("div", "row", certificate())],
      [
        "Most programs read ",
        createCopyableText(`HTTPS_PROXY=http://${address}`),
        " and ",
        createCopyableText("SSL_CERT_FILE=reprise-ca.pem"),
      ],
      ["With curl: ", createCopyableText(`curl -x ${address} --cacert reprise-ca.pem URL`)],
    ],
  };
}

export function openSetupDialog(initialGuide = "") {
  const all = listGuides();
  const steps = h("ol", "guide");
  const picker = createTabList(
    "segments",
    Object.keys(all).map((name) => [name, name]),
    initialGuide,
    (name) => {
      setChildren(
        steps,
        all[name]?.map((step) => step && h("li", {}, step)),
      );
    },
  );
  openDialog("Set-up help", [picker, steps]);
}
