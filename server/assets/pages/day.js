// One day of a table, or the differences between two days, as a map and as rows.

import { selectColumn } from "../lib/dataset.js";
import { html, navigateWith } from "../lib/dom.js";
import {
  clamp,
  formatCount,
  formatDay,
  formatInteger,
  formatLongDay,
  formatQuantity,
  isDate,
  MS_PER_DAY,
} from "../lib/format.js";
import { createForm, createInput, createTableSelects } from "../views/controls.js";
import { createMap, createPoints } from "../views/map.js";
import { createDayLinks, createEmptyState } from "../views/messages.js";
import { arrangeColumns, createResultSection, createValueLinks } from "../views/table.js";
import { loadWorld } from "../views/world.js";

const NEARBY_DAY_COUNT = 31;
const POSITION_COLUMNS = ["latitude", "longitude"];

export async function createDayPage(dataset, parameters) {
  const mapData = Promise.all([loadWorld(), dataset.loadStations()]);
  // It is awaited only if the table exists.
  mapData.catch(() => {});
  const table = await dataset.loadDailyTable(parameters.table);
  const column = selectColumn(table, parameters.column);
  const latestDay = [table.last_day, dataset.status.latest_day].filter(Boolean).toSorted()[0];
  const { day = latestDay ?? "latest", compare, view } = parameters;
  const selection = { table, column, day, compare, view };
  // The server reads the rows while the header is created.
  const request = requestDay(dataset, selection);
  const title = `${table.table} on ${formatLongDay(day)}${compare ? `, minus ${formatLongDay(compare)}` : ""}`;

  const createStepButton = (id, label, text, direction, isDisabled) => {
    const stepDay = () =>
      findAdjacentDay(dataset, table, day, direction).then(
        (adjacentDay) => navigateWith({ day: adjacentDay ?? day }),
        // Rendering the page again shows the error.
        (error) => error.name !== "AbortError" && navigateWith({}),
      );
    return html.button(
      { id, type: "button", "aria-label": label, disabled: isDisabled || !isDate(day), onclick: stepDay },
      text,
    );
  };
  const fields = [
    createTableSelects(dataset, table, column),
    html.div(
      { class: "stepper" },
      createStepButton("previous-day", "Previous day", "←", -1, day <= table.first_day),
      createInput("Day", "day", day, { type: "date" }),
      createStepButton("next-day", "Next day", "→", 1, day >= latestDay),
    ),
    createInput("Compare with", "compare", compare, { type: "date" }),
  ];
  return {
    title,
    header: [
      html.h1(title),
      table.description && html.p({ class: "subtitle" }, table.description),
      createForm(fields, { resets: { table: ["column"] } }),
    ],
    defaults: { table: table.table, day, column: column?.column },
    loadBody: () => loadDayBody(dataset, request, mapData, selection),
  };
}

/** Returns the nearest day before or after `day` on which `table` has rows. */
async function findAdjacentDay(dataset, table, day, direction) {
  const [firstTime, lastTime] = [table.first_day, table.last_day].map(Date.parse);
  const start = Date.parse(day) + direction * MS_PER_DAY;
  if (direction > 0 ? start > lastTime : start < firstTime) return null;
  for (const dayCount of [NEARBY_DAY_COUNT, Infinity]) {
    const times = [start, start + direction * dayCount * MS_PER_DAY].map((time) => clamp(time, firstTime, lastTime));
    const [from, to] = times.map(formatDay).toSorted();
    const spans = await dataset.request("partition_history", { table: table.table, from, to, partition_rows: 0 });
    if (spans.length) return spans.at(direction > 0 ? 0 : -1)[0];
  }
  return null;
}

/** Returns the `operation`, its `parameters` and a promise of its `response`. */
function requestDay(dataset, { table, column, day, compare }) {
  const positionColumns = listPositionColumns(table);
  const [operation, parameters] = compare
    ? [
        "diff",
        {
          old: compare,
          new: day,
          table: table.table,
          columns: column && [...new Set([column.column, ...positionColumns])],
        },
      ]
    : ["show", { table: table.table, day }];
  const response = dataset.requestArrowTable(operation, parameters);
  // It is not awaited if another navigation starts first.
  response.catch(() => {});
  return { operation, parameters, response };
}

function listPositionColumns({ columns }) {
  return columns.map(({ column }) => column).filter((name) => POSITION_COLUMNS.includes(name));
}

async function loadDayBody(dataset, { operation, parameters, response }, mapData, selection) {
  const { table, column, day, compare } = selection;
  const [{ table: result, warnings }, [world, stations]] = await Promise.all([response, mapData]);
  if (!result.rowCount) {
    if (compare)
      return createEmptyState("No differences", "Both days have the same values. Choose another day or table.");
    const findDay = (direction) => isDate(day) && findAdjacentDay(dataset, table, day, direction);
    return createEmptyState(
      `${table.table} has no rows on this day`,
      createDayLinks(await Promise.all([-1, 1].map(findDay)), day),
    );
  }
  const key = table.stationKey;
  const links = key ? createValueLinks(dataset, { table: table.table, column: column?.column, key }) : {};
  const stationIndexes = key && stations ? findIndexes(result.getValues(key), stations.ids) : [];
  const readPositions = (name) => {
    const hasOwnPositions = listPositionColumns(table).length === POSITION_COLUMNS.length;
    if (hasOwnPositions) return result.getNumbers(compare ? `to_${name}` : name);
    const angles = stations?.table.getNumbers(name);
    return new Float64Array(stationIndexes).map((index) => (index < 0 ? Number.NaN : angles[index]));
  };
  const [latitudes, longitudes] = POSITION_COLUMNS.map(readPositions);
  const points = column && createPoints(latitudes, longitudes, readValues(result, selection));
  let rows = null;
  const getRows = () => {
    rows ??= createNamedRows(result, stationIndexes, stations?.table.getValues("name"));
    return rows;
  };
  const createRowSection = () => {
    const hasAddedNames = !result.getValues("name") && getRows().some(({ name }) => name);
    const columns = hasAddedNames ? [{ name: "name" }, ...result.columns] : result.columns;
    const valueColumns = column ? ["", "from_", "to_"].map((prefix) => prefix + column.column) : [];
    const first = [...(hasAddedNames ? ["name"] : table.keys), ...valueColumns];
    const displayed = arrangeColumns({ columns, rows: getRows(), notes: [], warnings }, { first });
    const title = compare ? "Differences" : "Rows";
    return createResultSection(dataset, displayed, { title, operation, parameters, links });
  };
  return [
    createDayMap(world, points, { rowCount: result.rowCount, getRows }, selection, links[key]),
    table.keys.length === 1 &&
      !key &&
      html.p(html.a({ href: dataset.createPageUrl("station", { table: table.table }) }, "Chart all days")),
    createRowSection,
  ];
}

/** Returns the index of each of `keys` in `ids`, or -1. A number matches its digits. */
function findIndexes(keys, ids) {
  const indexes = new Int32Array(keys.length);
  let indexesById = null;
  // Both are in key order, so a merge finds all but unlisted keys, several times as fast as a map.
  for (let row = 0, index = 0; row < keys.length; row++) {
    while (index < ids.length && ids[index] !== keys[row] && ids[index] < keys[row]) index++;
    if (ids[index] === keys[row]) indexes[row] = index;
    else {
      indexesById ??= new Map(ids.map((id, position) => [String(id), position]));
      indexes[row] = indexesById.get(String(keys[row])) ?? -1;
    }
  }
  return indexes;
}

/** A table's own column `name` takes precedence over `stationNames`. */
function createNamedRows(result, stationIndexes, stationNames) {
  const rows = result.toRows();
  if (!stationNames || result.getValues("name")) return rows;
  stationIndexes.forEach((stationIndex, rowIndex) => {
    rows[rowIndex].name = stationNames[stationIndex] ?? null;
  });
  return rows;
}

function createDayMap(world, points, { rowCount, getRows }, { table, column, compare, view }, createStationUrl) {
  if (!points?.count) {
    const advice =
      "Positions are the columns latitude and longitude, of this table or of the table stations. For NOAA's data, import the list of stations.";
    return html.p({ class: "note" }, `There is no map, as no row has both a number and a position. ${advice}`);
  }
  const formatSide = (row, side) => `${side} ${formatQuantity(row[`${side}_${column.column}`])}`;
  const describePoint = (rowIndex, value) => {
    const row = getRows()[rowIndex];
    const lines = [
      row.name,
      table.keys.map((name) => row[name]).join(", "),
      formatQuantity(value, column.unit, { hasSign: Boolean(compare) }),
      compare && `${formatSide(row, "from")} ${formatSide(row, "to")}`,
    ];
    return { url: createStationUrl?.(row), lines };
  };
  const omittedCount = rowCount - points.count;
  const caption = [
    `${formatCount(points.count, table.keys.length > 1 ? "row" : "station")}${compare ? " whose value differs" : ""}.`,
    omittedCount > 0 && ` Left out for lack of a position or a value: ${formatInteger(omittedCount)}.`,
  ];
  const title = `${compare ? "Change of " : ""}${table.table}${column.column === "value" ? "" : ` ${column.column}`}`;
  return createMap(world, points, {
    title,
    unit: column.unit,
    isDifference: Boolean(compare),
    view,
    describePoint,
    caption,
  });
}

function readValues(result, { column: { column, unit }, compare }) {
  if (!compare) return result.getNumbers(column);
  const oldValues = result.getNumbers(`from_${column}`);
  return result.getNumbers(`to_${column}`).map((value, index) => {
    const difference = value - oldValues[index];
    // A direction turns by the smaller angle.
    return unit === "°" ? ((difference + 540) % 360) - 180 : Number(difference.toFixed(9));
  });
}
