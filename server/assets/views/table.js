// A result as a sortable, paged table, with its downloads and its command.

import { formatCommand } from "../lib/command.js";
import { html, isPlainListItem } from "../lib/dom.js";
import { abbreviateId, formatCount, formatInteger, formatTimestamp, isDate } from "../lib/format.js";
import { createCopyableText } from "./controls.js";
import { createNotes } from "./messages.js";

const ROWS_PER_PAGE = 20;
const MAX_DECIMALS = 4;
/** The rows that a page loads of a result of unknown size. Downloads have all. */
const MAX_LOADED_ROWS = 5000;

/** Requests the first rows of a result. */
export async function requestPreview(dataset, operation, parameters) {
  const result = await dataset.request(operation, { ...parameters, max_rows: MAX_LOADED_ROWS + 1 });
  return { ...result, rows: result.rows.slice(0, MAX_LOADED_ROWS), isTruncated: result.rows.length > MAX_LOADED_ROWS };
}

/**
 * Creates a section for `result`, which is the response to `operation` with `parameters`.
 *
 * `links` maps a column to a function from a row to a URL. `emptyText` replaces an empty table.
 */
export function createResultSection(dataset, result, { title, operation, parameters = {}, links, emptyText, summary }) {
  const createDownloadLink = (format, label) =>
    html.a(
      { class: "button", href: dataset.createApiUrl(operation, { ...parameters, format }), download: true },
      label,
    );
  return html.section(
    { class: "card", "aria-label": title },
    html.div(
      { class: "card-header" },
      html.h2(title),
      html.span({ class: "actions" }, createDownloadLink("csv", "CSV"), createDownloadLink("parquet", "Parquet")),
    ),
    summary,
    result.rows.length ? createTable(dataset, result, links) : html.p({ class: "empty" }, emptyText ?? "No rows."),
    createNotes(result),
    parameters.station?.some((key) => !isPlainListItem(key))
      ? html.p(
          { class: "note" },
          "A command cannot select a key with a comma or outer spaces. Use the downloads, or SQL.",
        )
      : createCopyableText(formatCommand(operation, parameters, dataset.revision), "the command"),
  );
}

/** Moves the columns `first` to the front, where a phone shows them, and hides those in `omitted`. */
export function arrangeColumns(result, { first = [], omitted = [] }) {
  const getRank = ({ name }) => first.toReversed().indexOf(name);
  const columns = result.columns.filter(({ name }) => !omitted.includes(name));
  return { ...result, columns: columns.toSorted((a, b) => getRank(b) - getRank(a)) };
}

/** Returns the `links` of a result whose rows are values of `table`, or of the table that each names. */
export function createValueLinks(dataset, { table, column, key = "station" } = {}) {
  const isDaily = (row) => dataset.findTable(table ?? row.table)?.kind === "daily";
  const createStationUrl = (row) =>
    isDaily(row) &&
    key in row &&
    dataset.createPageUrl("station", { station: String(row[key]), table: table ?? row.table, column });
  const createDayUrl = (row) =>
    isDaily(row) && dataset.createPageUrl("day", { table: table ?? row.table, day: row.date, column });
  return { [key]: createStationUrl, name: createStationUrl, date: createDayUrl };
}

export function createTable(dataset, { columns, rows, isTruncated }, links = {}) {
  const createRevisionUrl = ({ revision }) => isId(revision) && dataset.createPageUrl("changes", { at: revision });
  const urlFactories = new Map(Object.entries({ revision: createRevisionUrl, ...links }));
  const state = { rows, offset: 0, sortColumn: null, isDescending: false, filter: "" };
  const body = html.tbody();
  const position = html.span({ "aria-live": "polite" });
  const createPagerButton = (label, step) =>
    html.button({ type: "button", onclick: () => renderRows(state.offset + step) }, label);
  const [previous, next] = [createPagerButton("Previous", -ROWS_PER_PAGE), createPagerButton("Next", ROWS_PER_PAGE)];

  function renderRows(offset) {
    const pageRows = state.rows.slice(offset, offset + ROWS_PER_PAGE);
    const cellFactories = columns.map((column) => createCellFactory(column, pageRows, urlFactories.get(column.name)));
    body.replaceChildren(...pageRows.map((row) => html.tr(cellFactories.map((createCell) => createCell(row)))));
    const [first, last] = [offset + 1, offset + pageRows.length].map(formatInteger);
    const total = `${isTruncated ? "the first " : ""}${formatCount(state.rows.length, "row")}`;
    position.textContent = pageRows.length ? `${first}–${last} of ${total}` : "No row matches the filter";
    previous.disabled = offset === 0;
    next.disabled = offset + ROWS_PER_PAGE >= state.rows.length;
    state.offset = offset;
  }

  function applyChanges(changes) {
    const { filter, sortColumn, isDescending } = Object.assign(state, changes);
    state.rows = rows.filter((row) => !filter || Object.values(row).join(" ").toLowerCase().includes(filter));
    // A decimal with more digits than a double holds is a string.
    const getSortKey = ({ [sortColumn?.name]: value }) =>
      sortColumn.is_numeric && typeof value === "string" ? Number(value) : value;
    if (sortColumn) state.rows.sort((a, b) => compareValues(getSortKey(a), getSortKey(b), isDescending));
    headings.forEach((heading, index) => {
      heading.ariaSort = columns[index] === sortColumn ? (isDescending ? "descending" : "ascending") : null;
    });
    renderRows(0);
  }

  const headings = columns.map((column) => {
    const sortRows = () =>
      applyChanges({
        sortColumn: column,
        isDescending: state.sortColumn === column ? !state.isDescending : column.is_numeric,
      });
    const button = html.button(
      { type: "button", onclick: sortRows },
      html.span(column.name),
      column.unit && html.small(column.unit),
    );
    return html.th({ scope: "col", class: column.is_numeric && "number" }, button);
  });
  const filterInput = html.input({
    type: "search",
    placeholder: "Filter rows",
    "aria-label": "Filter rows",
    oninput: ({ target }) => applyChanges({ filter: target.value.trim().toLowerCase() }),
  });
  renderRows(0);
  return [
    html.div({ class: "scroller", tabindex: 0 }, html.table(html.thead(html.tr(headings)), body)),
    rows.length > ROWS_PER_PAGE &&
      html.div({ class: "pager" }, filterInput, position, html.span({ class: "actions" }, previous, next)),
    isTruncated &&
      html.p({ class: "warning" }, "Sorting and filtering apply to these rows only. Download the result for all."),
  ];
}

/** NULL sorts last in both directions. */
function compareValues(a, b, isDescending) {
  if (a === null || b === null) return (a === null) - (b === null);
  return ((a > b) - (a < b)) * (isDescending ? -1 : 1);
}

function isId(value) {
  return /^[0-9a-f]{64}$/.test(value);
}

/** Numbers get as many decimals as any of `rows` needs, so that they align. */
function createCellFactory({ name, is_numeric }, rows, createUrl) {
  const countDecimals = (row) => (typeof row[name] === "number" ? (String(row[name]).split(".")[1]?.length ?? 0) : 0);
  const decimals = Math.min(MAX_DECIMALS, Math.max(0, ...rows.map(countDecimals)));
  return (row) => {
    const value = row[name] ?? null;
    if (value === null) return html.td();
    const text = formatCell(value, decimals);
    const href = createUrl?.(row);
    const isCode = isId(value) || isDate(String(value).slice(0, 10));
    const className = is_numeric ? "number" : isId(value) ? "id" : !isCode && text.length > 36 && "long";
    const title = typeof value !== "object" && text !== String(value) && String(value);
    return html.td({ class: className, title, "data-column": name }, href ? html.a({ href }, text) : text);
  };
}

function formatCell(value, decimals) {
  if (typeof value === "number") {
    return value !== 0 && Math.abs(value) < 10 ** -MAX_DECIMALS ? value.toExponential(2) : value.toFixed(decimals);
  }
  if (typeof value === "object")
    return JSON.stringify(value, (_, item) => (typeof item === "bigint" ? String(item) : item));
  if (/^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(value)) return `${formatTimestamp(value)} UTC`;
  return isId(value) ? abbreviateId(value) : String(value);
}
