import { h, setCSSProperties, updateIfChanged } from "./dom.js";

const rowHeight = 28; // --row in the style sheet
const margin = 60; // rows that are kept on each side of the visible ones

/**
 * A list of any length that renders only the rows in view, and fetches others as it scrolls.
 * @template Row
 */
export class VirtualList {
  /** @type {Row[]} */
  rows = [];
  offset = 0;
  total = 0;
  /** Whether it scrolls to new rows while it is at its end. */
  follow = false;
  #window = h("div", "window");
  #extent = h("div", "extent", this.#window);
  /** @type {Promise<void> | undefined} */
  #loading;
  #stale = false;

  /**
   * @param {object} source
   * @param {string} source.label
   * @param {(offset: number, limit: number) => Promise<{rows: Row[], total: number}>} source.fetch
   * @param {(row: Row) => HTMLElement} source.render
   * @param {(row: Row) => number | undefined} source.idOf undefined for a row that cannot be selected
   * @param {(id: number) => void} source.onSelect
   */
  constructor(source) {
    this.source = source;
    this.selected = 0;
    this.element = h("div", { className: "list", tabIndex: 0, role: "listbox", ariaLabel: source.label }, this.#extent);
    this.element.onkeydown = (event) => this.handleKey(event);
    this.element.onscroll = () => this.#loadVisibleRows();
    new ResizeObserver(() => this.#loadVisibleRows()).observe(this.element);
  }

  get #first() {
    return Math.floor(this.element.scrollTop / rowHeight);
  }

  get #visible() {
    return Math.ceil((this.element.clientHeight || innerHeight) / rowHeight);
  }

  #loadVisibleRows() {
    const from = Math.max(0, this.#first - margin / 2);
    const to = Math.min(this.total, this.#first + this.#visible + margin / 2);
    if (from < this.offset || to > this.offset + this.rows.length) this.refresh().catch(() => {}); // the owner's polling reports errors
  }

  /** Fetches the rows in view. Only one fetch runs at a time, and a later call repeats it. */
  refresh() {
    this.#stale = true;
    this.#loading ??= this.#load().finally(() => {
      this.#loading = undefined;
    });
    return this.#loading;
  }

  async #load() {
    while (this.#stale) {
      this.#stale = false;
      const offset = Math.max(0, this.#first - margin);
      const { rows, total } = await this.source.fetch(offset, this.#visible + 2 * margin);
      const atEnd = this.#first + this.#visible >= this.total - 1;
      Object.assign(this, { rows, total, offset });
      this.#render();
      if (this.follow && atEnd) this.element.scrollTop = this.element.scrollHeight;
    }
  }

  #render() {
    setCSSProperties(this.#extent, { rows: this.total, offset: this.offset });
    updateIfChanged(this.#window, this.rows, () =>
      this.rows.map((row) => {
        const id = this.source.idOf(row);
        const element = this.source.render(row);
        // A click would be lost if traffic replaced the row between press and release.
        if (id) Object.assign(element, { role: "option", onpointerdown: () => this.select(id) });
        return element;
      }),
    );
    this.rows.forEach((row, i) => {
      const element = this.#window.children[i];
      if (element?.role) element.ariaSelected = String(this.source.idOf(row) === this.selected);
    });
  }

  /** @param {number} id or 0 for none */
  select(id) {
    if (id === this.selected) return;
    this.selected = id;
    this.#render();
    this.source.onSelect(id);
  }

  /** Scrolls the minimum distance to show a row. @param {number} index */
  scrollToRow(index) {
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = Math.min(index * rowHeight, Math.max(scrollTop, (index + 1) * rowHeight - clientHeight));
  }

  /** @param {KeyboardEvent} event */
  async handleKey(event) {
    const page = this.#visible - 1;
    const distance = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page, End: this.total, Home: -this.total }[
      event.key
    ];
    if (!distance || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const at = this.rows.findIndex((row) => this.source.idOf(row) === this.selected);
    const target = Math.max(0, Math.min(this.total - 1, (at < 0 ? this.#first - 1 : this.offset + at) + distance));
    this.scrollToRow(target);
    if (target < this.offset || target >= this.offset + this.rows.length) await this.refresh();
    // Marks cannot be selected, so take the nearest row beyond, or else before.
    const ids = this.rows.map(this.source.idOf);
    const i = target - this.offset;
    const [after, before] = [ids.slice(i).find(Boolean), ids.slice(0, i + 1).findLast(Boolean)];
    const id = distance > 0 ? (after ?? before) : (before ?? after);
    if (!id) return;
    this.scrollToRow(this.offset + ids.indexOf(id));
    this.select(id);
  }
}
