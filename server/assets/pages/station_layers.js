// Converts a station's series, normals, trend and corrections to the layers of its chart.

import { clamp, MS_PER_DAY } from "../lib/format.js";

const MAX_TREND_DECIMALS = 6;
const DAYS_PER_YEAR = 365.25;
const MS_PER_DECADE = 10 * DAYS_PER_YEAR * MS_PER_DAY;
const STEPS_PER_YEAR = { hour: 24 * DAYS_PER_YEAR, day: DAYS_PER_YEAR, month: 12, year: 1 };

export function convertSeries(rows, columnName, by) {
  const times = new Float64Array(rows.length + 1);
  const values = new Float64Array(rows.length);
  rows.forEach((row, index) => {
    times[index] = Date.parse(row.time);
    values[index] = Number.isFinite(row[columnName]) ? row[columnName] : Number.NaN;
  });
  times[rows.length] = times[rows.length - 1] + Math.round((DAYS_PER_YEAR * MS_PER_DAY) / STEPS_PER_YEAR[by]);
  return { times, values };
}

/** Whether a month's value is the sum of its days. The unit of its trend is then per month. */
export function isTotal(trend) {
  return trend.columns.some(({ unit }) => unit?.includes("/month"));
}

export function createLayers(series, { normals, trend, corrections }, { column, by }) {
  // Normals and trends are of monthly values, so totals are scaled to the chart's step.
  const factor = isTotal(trend) ? 12 / STEPS_PER_YEAR[by] : 1;
  return {
    normal: by === "year" ? null : createNormalLayer(normals, factor),
    trend: createTrendLayer(series, trend, factor),
    corrections: createCorrectionMarks(series, corrections.rows, by === "day" && column.column),
  };
}

function createNormalLayer({ columns, rows, notes }, factor) {
  const name = columns[columns.findIndex((column) => column.name === "month") + 1]?.name;
  const valuesByMonth = new Map(rows.filter((row) => row[name] !== null).map((row) => [row.month, row[name] * factor]));
  if (!valuesByMonth.size) return null;
  return {
    label: notes[0].replace(/\.$/, ""),
    getValue: (time) => valuesByMonth.get(new Date(time).getUTCMonth() + 1) ?? Number.NaN,
  };
}

/** The slope is the API's. It is fitted to anomalies, so the line is placed through the mean of the values. */
function createTrendLayer({ times, values }, { columns, rows: [fit] }, factor) {
  if (!fit) return null;
  let [timeSum, valueSum, count] = [0, 0, 0];
  values.forEach((value, index) => {
    if (Number.isNaN(value)) return;
    timeSum += (times[index] + times[index + 1]) / 2;
    valueSum += value;
    count++;
  });
  const { unit } = columns.find(({ name }) => name === "change_per_decade");
  // Both have the decimals that give the uncertainty two digits.
  const decimals = clamp(1 - Math.floor(Math.log10(fit.uncertainty || 1)), 0, MAX_TREND_DECIMALS);
  const slope = `${fit.change_per_decade < 0 ? "−" : "+"}${Math.abs(fit.change_per_decade).toFixed(decimals)}`;
  return {
    label: `Trend: ${slope} ± ${fit.uncertainty.toFixed(decimals)} ${unit ?? ""}`,
    getValue: (time) => valueSum / count + (fit.change_per_decade * factor * (time - timeSum / count)) / MS_PER_DECADE,
  };
}

/** Returns a mark for each step with corrections. The source's value is drawn only for `plottedColumn`. */
function createCorrectionMarks({ times }, rows, plottedColumn) {
  const maxDescribedCount = 3;
  const rowsByStep = new Map();
  let index = 0;
  const getTime = ({ date, column }) => Date.parse(date) + (column?.match(/^hour(\d+)$/)?.[1] ?? 0) * (MS_PER_DAY / 24);
  for (const row of rows.filter(({ status }) => status !== "superseded").sort((a, b) => getTime(a) - getTime(b))) {
    while (times[index + 1] <= getTime(row)) index++;
    if (getTime(row) < times[0] || index >= times.length - 1) continue;
    rowsByStep.set(index, [...(rowsByStep.get(index) ?? []), row]);
  }
  return [...rowsByStep].map(([index, stepRows]) => ({
    index,
    sourceValue: findSourceValue(stepRows, plottedColumn),
    lines: [
      ...stepRows.slice(0, maxDescribedCount).flatMap(describeCorrection),
      stepRows.length > maxDescribedCount && `and ${stepRows.length - maxDescribedCount} more`,
    ],
  }));
}

/** The source of a deleted row is listed as `value=18.9 sflag=7`. */
function findSourceValue(rows, column) {
  const deletedCells = rows.find(({ status }) => status === "deleted")?.source_value?.split(" ");
  const deletedValue = deletedCells?.find((cell) => cell.startsWith(`${column}=`))?.split("=")[1];
  return Number.parseFloat(deletedValue ?? rows.find((row) => row.column === column)?.source_value);
}

function describeCorrection({ date, column, source_value, corrected_value, status, author, message }) {
  const change = status === "deleted" ? "deleted" : `${column} corrected to ${corrected_value ?? "no value"}`;
  return [`${date}: ${change}; the source has ${source_value ?? "no value"}`, `${author}: ${message}`];
}
