// The list of a session's exchanges, with its filters and the waterfall.
import { call, Disconnected, poll } from "../lib/api.js";
import { createIcon, h, setChildren, setCSSProperties, updateIfChanged } from "../lib/dom.js";
import { formatCount, formatDuration, formatQuantity, formatSize, getErrorMessage } from "../lib/format.js";
import { createCheckbox, createInput } from "../lib/forms.js";
import { buildLink, navigate, parseLocation } from "../lib/state.js";
import { VirtualList } from "../lib/virtual.js";
import { createButton, createEmptyState, createNotice, createStatusBadge, createTabList, renderAsync, showToast } from "../lib/widgets.js";
import { openSetupDialog } from "../shell/setup.js";
import { createDetailPane, getOutcome } from "./detail.js";
import { createFilmStrip } from "./filmstrip.js";
import { search as currentSearch, highlightMatches } from "./highlight.js";

/** @import { Detail, Row, Rows } from "../api.js" */

/** @type {[string, string][]} */
const kinds = [
  ["", "All"],
  ["page", "Pages"],
  ["api", "API"],
  ["stream", "Streams"],
  ["static", "Resources"],
  ["failed", "Errors"],
];
const columns = {
  id: "#",
  method: "Method",
  state: "Status",
  target: "Request",
  host: "Host",
  type: "Type",
  size: "Size",
  time: "Time",
  waterfall: "Waterfall",
};

/** @param {Row} row @param {Set<number>} open @param {(id: number) => void} toggle */
function renderRow({ exchange: x, step, note, nested, resources, bar, isFailed, isTruncated, hit }, open, toggle) {
  if (!x)
    return h(
      "div",
      `mark ${step ? "step" : "note"}`,
      createIcon(step ? "flag" : "note"),
      h("span", { title: step ?? note ?? "" }, step ?? note),
    );
  const [, host, path, query] = /^\w+:\/\/([^/?]*)([^?]*)(.*)$/s.exec(x.url) ?? [];
  const operation = x.name.split(" ").slice(2).join(" ");
  const expander = h(
    "button",
    { className: "expander", tabIndex: -1, title: formatQuantity(resources, "resource"), ariaExpanded: String(open.has(x.id)) },
    createIcon("right"),
    formatCount(resources),
  );
  expander.onpointerdown = (event) => {
    event.stopPropagation();
    toggle(x.id);
  };
  return h(
    "div",
    `exchange ${x.class} ${nested ? "nested" : ""}`,
    h("span", "id", String(x.id)),
    h("span", `method ${x.method?.toLowerCase()}`, x.kind === "websocket" ? "WS" : (x.method ?? "TCP")),
    h("span", "state", createStatusBadge(x.status, isFailed ? "failed" : x.failure ? "ok" : getOutcome(x))),
    h(
      "span",
      { className: "target", title: x.url },
      h("span", "url", path || host, operation && h("b", {}, ` ${operation}`), h("i", {}, query)),
      isFailed && x.failure !== undefined && !isTruncated && x.status !== undefined && h("span", "tag failure", "failed"),
      isTruncated && h("span", "tag failure", "truncated"),
      x.notes?.some((text) => text.startsWith("rule ")) && h("span", { className: "tag changed", title: x.notes.join("\n") }, "rule"),
      hit && [h("span", "tag", hit.where), h("span", "url excerpt", hit.excerpt)],
      resources > 0 && expander,
    ),
    h("span", "host", host),
    h("span", "type", x.kind === "http" ? (x.response_codec ?? x.request_codec) : x.kind),
    h("span", "size", x.messages ? `${formatCount(x.messages)} msg` : x.response_size > 0 && formatSize(x.response_size)),
    h("span", "time", x.duration_ms > 0 && formatDuration(x.duration_ms)),
    h(
      "span",
      "waterfall",
      setCSSProperties(h("span", x.kind === "http" ? "bar" : "bar stream"), { start: bar.start, wait: bar.firstByte, end: bar.end }),
    ),
  );
}

/** The message list of a stream updates by itself. @param {Detail} detail */
const getDetailKey = ({ isOpen, summary }) => JSON.stringify([isOpen, summary.status, summary.kind === "http" && summary.response_size]);

/** @param {Rows} rows @param {boolean} filtered */
function createEmptyListView(rows, filtered) {
  if (rows.shown > 0 || rows.progress < 1) return undefined;
  if (filtered) return createEmptyState("Nothing matches", "Try fewer words, another kind, or search in headers and bodies too.");
  if (rows.count > 0)
    return createEmptyState("Only noise so far", "Analytics and the browser’s own calls are hidden. Tick “Noise” to see them.");
  const help = createButton("Set-up help", () => openSetupDialog("Firefox"), { icon: "help" });
  if (rows.live) return createEmptyState("Waiting for traffic", "Use your application, and its requests appear here as they pass.", help);
  return createEmptyState("Nothing reached the proxy", "Many clients skip a proxy for localhost. The ready browser does not.", help);
}

/** @param {string} session @param {unknown} error */
function createUnreadableView(session, error) {
  const recover = async () => {
    const found = await call("recover", { session });
    showToast(`Saved ${formatQuantity(found.exchangeCount, "exchange")}.`);
    await navigate(found.session);
  };
  return createEmptyState(
    "This session cannot be read",
    getErrorMessage(error),
    !(error instanceof Disconnected) && createButton("Recover", recover),
  );
}

/** Returns the draggable divider between the list and the details. @param {HTMLElement} split */
function createDivider(split) {
  const handle = h("div", { className: "divider", onpointerdown: (event) => handle.setPointerCapture(event.pointerId) });
  handle.onpointermove = (event) => {
    if (!handle.hasPointerCapture(event.pointerId)) return;
    const { right, width } = split.getBoundingClientRect();
    setCSSProperties(document.body, { detail: `${Math.min(75, Math.max(25, ((right - event.clientX) / width) * 100))}%` });
  };
  return handle;
}

/** @param {string} session @param {AbortSignal} signal */
export function createTrafficView(session, signal) {
  const search = createInput("", "Filter: orders 200 -png", { type: "search", ariaLabel: "Search" });
  const noiseCount = h("span", "count");
  const [deepBox, deep] = createCheckbox("In bodies");
  const [noiseBox, noise] = createCheckbox(["Noise", noiseCount]);
  const [summary, notes, overlay, detail] = [
    h("footer", "summary"),
    h("div"),
    h("div", "overlay"),
    h("aside", { className: "detail", ariaLabel: "Exchange" }),
  ];
  /** @type {Set<number>} */
  const open = new Set();
  let openDetailKey = ""; // empty unless the selected exchange is being recorded
  let linked = parseLocation().id;
  let [only, pollDelay, needsScroll] = ["", 0, linked > 0];

  /** @param {number} offset @param {number} limit */
  async function fetch(offset, limit) {
    const rows = await call("rows", {
      session,
      offset,
      limit,
      only,
      query: search.value,
      deep: deep.checked,
      noise: noise.checked,
      open: [...open],
      find: linked,
    });
    const filtered = Boolean(search.value || only);
    pollDelay = rows.progress < 1 ? 0 : rows.live ? 400 : 5000;
    list.follow = rows.live && !list.selected;
    noiseCount.textContent = formatCount(rows.noise);
    const counts = `${rows.shown === rows.count ? "" : `${formatCount(rows.shown)} shown of `}${formatQuantity(rows.count, "exchange")}`;
    setChildren(summary, counts, rows.progress < 1 && h("progress", { value: rows.progress }));
    updateIfChanged(notes, rows.notes, () => rows.notes.length > 0 && createNotice("info", rows.notes.join(" ")));
    updateIfChanged(overlay, [rows.shown, rows.count, rows.live, rows.progress, filtered], () => createEmptyListView(rows, filtered));
    if (needsScroll && rows.found >= 0) {
      needsScroll = false;
      requestAnimationFrame(() => list.scrollToRow(rows.found + 3));
    }
    return rows;
  }
  /** @param {number} id */
  function toggle(id) {
    if (!open.delete(id)) open.add(id);
    reload();
  }
  /** @param {number} id */
  function onSelect(id) {
    history.replaceState(null, "", buildLink(session, "traffic", id));
    split.classList.toggle("open", id > 0);
    filmStrip.highlightExchange(id);
    openDetailKey = "";
    renderAsync(detail, async () => id > 0 && renderDetail(await call("exchange", { session, id })));
  }
  /** @param {Detail} exchange */
  function renderDetail(exchange) {
    if (exchange.summary.id === list.selected) openDetailKey = exchange.isOpen ? getDetailKey(exchange) : "";
    const hit = list.rows.find((row) => row.exchange?.id === exchange.summary.id)?.hit;
    return createDetailPane(session, exchange, () => list.select(0), hit?.where ?? "");
  }
  /** Renders the selected exchange again if it is being recorded and has changed. */
  async function refreshDetail() {
    if (openDetailKey === "") return;
    const exchange = await call("exchange", { session, id: list.selected });
    if (exchange.summary.id === list.selected && getDetailKey(exchange) !== openDetailKey)
      renderAsync(detail, async () => renderDetail(exchange));
  }
  /** @type {VirtualList<Row>} */
  const list = new VirtualList({
    label: "Exchanges",
    fetch,
    onSelect,
    idOf: (row) => row.exchange?.id,
    render: (row) => renderRow(row, open, toggle),
  });
  const reload = poll(signal, async () => {
    await list.refresh().catch((error) => {
      pollDelay = 5000;
      updateIfChanged(overlay, getErrorMessage(error), () => createUnreadableView(session, error));
    });
    await refreshDetail();
    return pollDelay;
  });
  const refilter = () => {
    currentSearch.text = deep.checked || !/^-| /.test(search.value.trim()) ? search.value.trim().toLowerCase() : "";
    list.element.scrollTop = 0;
    reload();
  };
  search.dataset.key = "/";
  search.oninput = deep.onchange = noise.onchange = refilter;
  search.onkeydown = (event) => {
    if (event.key === "ArrowDown" || event.key === "Enter") list.element.focus();
  };
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    if (event.target !== document.body && event.target !== list.element) return;
    if (event.key === (open.has(list.selected) ? "ArrowLeft" : "ArrowRight")) toggle(list.selected);
    else if (!event.defaultPrevented) list.handleKey(event);
  };
  addEventListener("keydown", onKey, { signal });

  const filters = createTabList("segments", kinds, "", (kind) => {
    if (kind === only) return;
    only = kind;
    refilter();
  });
  const heading = h(
    "div",
    "exchange heading",
    Object.entries(columns).map(([kind, label]) => h("span", kind, label)),
  );
  const split = h("div", "split", h("div", "exchanges", heading, list.element, overlay, summary));
  split.append(createDivider(split), detail);
  highlightMatches(split, detail, signal);
  const filmStrip = createFilmStrip(session, signal, (id) => {
    [linked, needsScroll] = [id, true];
    list.select(id);
    reload();
  });
  if (linked) list.select(linked);
  return [
    h("div", "toolbar", h("span", "searchbox", createIcon("search"), search), deepBox, h("span", "separator"), filters, noiseBox),
    notes,
    filmStrip.element,
    split,
  ];
}
