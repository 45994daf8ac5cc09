// Shows and edits the data tables of a scenario.
import { call } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { formatQuantity } from "../lib/format.js";
import { createInput, openDialog } from "../lib/forms.js";
import { createButton, createNotice, createTable } from "../lib/widgets.js";
import { reportScenarioEdit } from "./undo.js";

/** @import { DataTable } from "../api.js" */

/** @param {string} session @param {DataTable} data */
function openTableDialog(session, data) {
  const title = `Table ${data.name}`;
  if (!data.isEditable) {
    const shown = data.rows.length < data.rowCount ? `The first ${data.rows.length} rows are shown. ` : "";
    openDialog(
      title,
      [createNotice("info", `${shown}To change this table, edit ${data.file} in a spreadsheet.`), createTable(data.columns, data.rows)],
      [],
      "wide",
    );
    return;
  }
  // Row 0 has the column names.
  const cells = [data.columns, ...data.rows].map((row) => [...row]);
  const grid = h("div", "stack data-grid");
  /** @param {() => unknown} change */
  const withRender = (change) => () => {
    change();
    grid.dispatchEvent(new Event("input", { bubbles: true }));
    renderGrid();
  };
  /** @param {string[]} row @param {number} rowIndex */
  function renderRow(row, rowIndex) {
    const inputs = row.map((value, index) => {
      const ariaLabel = rowIndex === 0 ? `Name of column ${index + 1}` : `Row ${rowIndex}, column ${index + 1}`;
      const cell = createInput(value, "", { className: "grow", ariaLabel });
      cell.oninput = () => row.splice(index, 1, cell.value);
      return cell;
    });
    const addColumn = withRender(() => cells.map((each) => each.push("")));
    const deleteRow = withRender(() => cells.splice(rowIndex, 1));
    const action =
      rowIndex === 0
        ? createButton("Add a column", addColumn, { icon: "plus", kind: "icon-only" })
        : createButton(`Delete row ${rowIndex}`, deleteRow, { icon: "trash", kind: "icon-only" });
    return h("div", "row", inputs, action);
  }
  function renderGrid() {
    const addRow = withRender(() => cells.push(cells[0]?.map(() => "") ?? []));
    setChildren(grid, cells.map(renderRow), h("div", "row", createButton("Add a row", addRow, { icon: "plus" })));
  }
  renderGrid();
  const run = async () => {
    await call("table/save", { session, table: data.name, columns: cells[0] ?? [], rows: cells.slice(1) });
    reportScenarioEdit(session);
  };
  openDialog(title, grid, [{ label: "Save the table", run }]);
}

/** @param {string} session @param {DataTable} data */
export const createTableView = (session, data) =>
  h(
    "article",
    "variable",
    h(
      "header",
      "row",
      h("strong", {}, data.name),
      h("span", "muted grow", `${formatQuantity(data.rowCount, "row")} of ${data.columns.join(", ")}, in ${data.file}`),
      createButton(data.isEditable ? "Edit the table" : "View the table", () => openTableDialog(session, data)),
    ),
  );
