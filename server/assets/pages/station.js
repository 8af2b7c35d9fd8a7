// A station's history.

import { ApiError, catchApiError } from "../lib/api.js";
import { selectColumn } from "../lib/dataset.js";
import { html } from "../lib/dom.js";
import { formatQuantity, formatTimestamp } from "../lib/format.js";
import { createChart } from "../views/chart.js";
import { createForm, createPeriodInputs, createSelect, createTableSelects } from "../views/controls.js";
import { createEmptyState } from "../views/messages.js";
import { arrangeColumns, createResultSection, createValueLinks, requestPreview } from "../views/table.js";
import { convertSeries, createLayers, isTotal } from "./station_layers.js";

const MAX_PROBED_TABLES = 12;
const CORRECTION_COLUMNS = ["date", "column", "source_value", "corrected_value", "message", "author"];

export async function createStationPage(dataset, parameters) {
  const { station, to, view } = parameters;
  if (!station && (!parameters.table || (await dataset.loadDailyTable(parameters.table)).stationKey)) {
    const searchLink = html.a({ href: dataset.createPageUrl("stations") }, "Search for one");
    return { title: "Station", loadBody: () => createEmptyState("No station is selected", searchLink, ".") };
  }
  // A key of a user's table need not be in the list of stations.
  const [listing, namedTable] = await Promise.all([
    station && catchApiError(dataset.request("stations", { station: [station] })),
    parameters.table && dataset.loadDailyTable(parameters.table),
  ]);
  const details = listing?.rows[0] ?? {};
  const table = namedTable ?? (await dataset.loadDailyTable(await findTable(dataset, station, details)));
  const column = selectColumn(table, parameters.column);
  const isHourly = table.columns.some(({ column }) => column === "hour23");
  const [by, steps] = [parameters.by ?? "day", [isHourly && "hour", "day", "month", "year"].filter(Boolean)];
  if (!steps.includes(by)) {
    throw new ApiError({ kind: { type: "usage" }, message: `by: expected one of ${steps.join(", ")}, not "${by}"` });
  }
  // Decades of hours are more than a page can load.
  const lastDay = [table.last_day, details.last_report].filter(Boolean).toSorted()[0];
  const from = parameters.from ?? (by === "hour" ? (to ?? lastDay)?.slice(0, 4) : undefined);

  const title = details.name ?? station ?? table.table;
  const fields = [
    createTableSelects(dataset, table, column),
    createSelect("By", "by", by, steps),
    createPeriodInputs({ from, to }),
  ];
  const resets = {
    table: ["column", "view", ...(by === "hour" ? ["by"] : [])],
    by: ["view"],
    from: ["view"],
    to: ["view"],
  };
  return {
    title,
    header: [
      html.h1(title),
      html.p({ class: "subtitle" }, describeStation(station, details)),
      createForm(fields, { resets }),
    ],
    defaults: { table: table.table, column: column?.column, from },
    loadBody: () => loadStationBody(dataset, { station, table, column, by, from, to, view }),
  };
}

function describeStation(station, { name, state, country, latitude, longitude, elevation }) {
  const formatAngle = (angle, positive, negative) =>
    `${Math.abs(angle).toFixed(3)}° ${angle < 0 ? negative : positive}`;
  const hasPosition = [latitude, longitude].every(Number.isFinite);
  const parts = [
    name && station,
    [state, country].filter(Boolean).join(", "),
    hasPosition && `${formatAngle(latitude, "N", "S")}, ${formatAngle(longitude, "E", "W")}`,
    Number.isFinite(elevation) && formatQuantity(elevation, "m"),
  ];
  return parts.filter(Boolean).map((part, index) => [index > 0 && " · ", html.span(part)]);
}

/** Returns a table that has a row of `station` on the day of its last report. */
async function findTable(dataset, station, { last_report }) {
  for (const { table } of last_report ? dataset.dailyTables.slice(0, MAX_PROBED_TABLES) : []) {
    const { rows } = await catchApiError(dataset.request("show", { table, day: last_report, station: [station] }));
    if (rows.length) return table;
  }
  return undefined;
}

async function loadStationBody(dataset, selection) {
  const { station, table, column, by, from, to } = selection;
  const scope = { table: table.table, station: station && [station] };
  const period = { from, to };
  const sampling = { ...scope, column: by === "hour" ? null : column?.column };
  const requests = {
    series: { ...sampling, by, ...period },
    normals: sampling,
    trend: { ...sampling, ...period },
    corrections: { ...scope, ...period },
    history: { ...scope, ...period },
  };
  // Each may fail alone: directions have no trend, and text has no series.
  const loadResult = (operation) => catchApiError(dataset.request(operation, requests[operation]));
  const [series, normals, trend, corrections] = await Promise.all(
    ["series", "normals", "trend", "corrections"].map(loadResult),
  );
  const createSection = (title, operation, result, options) =>
    createResultSection(dataset, result, { title, operation, parameters: requests[operation], ...options });
  const createDayUrl = (day) => dataset.createPageUrl("day", { table: table.table, day, column: column?.column });

  const corrected = corrections.error
    ? html.p({ class: "warning" }, `The corrections cannot be shown: ${corrections.error.message}`)
    : corrections.rows.length > 0 &&
      createSection(
        "Corrections",
        "corrections",
        arrangeColumns(corrections, { first: CORRECTION_COLUMNS, omitted: ["table", table.stationKey] }),
        {
          links: createValueLinks(dataset),
        },
      );
  const valueColumn = series.columns[series.columns.findIndex(({ name }) => name === "time") + 1];
  const isOneSeries = new Set(series.rows.map(({ time }) => time)).size === series.rows.length;
  if (series.error || !isOneSeries) {
    const history = await requestPreview(dataset, "history", requests.history);
    const reason = series.error?.message ?? "this key has several rows a day";
    const links = { commit_date: (row) => createDayUrl(row.commit_date) };
    return [
      html.p({ class: "warning" }, `There is no chart: ${reason}`),
      corrected,
      createSection("Rows", "history", history, { links }),
    ];
  }
  if (!series.rows.some((row) => row[valueColumn.name] !== null)) {
    const advice = `Choose another table or period${by === "day" ? "" : ", or days: a month or a year needs most of its days"}.`;
    return [createEmptyState(`${table.table} has no values for this selection`, advice), corrected];
  }

  const points = convertSeries(series.rows, valueColumn.name, by);
  const describeStep = (index) => {
    const { time, [valueColumn.name]: value } = series.rows[index];
    const label = by === "hour" ? `${formatTimestamp(time)} UTC` : time.slice(0, { day: 10, month: 7, year: 4 }[by]);
    return { lines: [label, Number.isFinite(value) ? formatQuantity(value, valueColumn.unit) : "No value"] };
  };
  const chart = createChart(points, createLayers(points, { normals, trend, corrections }, selection), {
    title: `${table.table}${by === "hour" || column.column === "value" ? "" : ` ${column.column}`} by ${by}`,
    unit: valueColumn.unit,
    hasBars: isTotal(trend),
    view: selection.view,
    describeStep,
  });
  const createStatistics = (title, operation, result, hasValues) => {
    if (result.error)
      return html.section({ class: "card" }, html.h2(title), html.p({ class: "empty" }, result.error.message));
    const src = dataset.createApiUrl(operation, { ...requests[operation], format: "svg" });
    const summary =
      hasValues && html.img({ src, alt: `Plot of the ${title.toLowerCase()}`, class: "plot", loading: "lazy" });
    const displayed = {
      ...arrangeColumns(result, { omitted: ["station", "name", "latitude", "longitude"] }),
      rows: hasValues ? result.rows : [],
    };
    return createSection(title, operation, displayed, {
      summary,
      emptyText: "The record is too short or has too many gaps.",
    });
  };
  const createDetails = () => [
    corrected,
    html.div(
      { class: "columns" },
      createStatistics(
        "Normals",
        "normals",
        normals,
        normals.rows.some((row) => row[valueColumn.name] !== null),
      ),
      createStatistics("Trend", "trend", trend, trend.rows.length > 0),
    ),
    createSection("Values", "series", series, {
      links: { time: ({ time }) => ["hour", "day"].includes(by) && createDayUrl(time.slice(0, 10)) },
    }),
  ];
  return [chart, createDetails];
}
