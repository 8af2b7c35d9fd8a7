// Leaderboards: a table's highest or lowest values, and the rainiest days.

import { selectColumn } from "../lib/dataset.js";
import { html } from "../lib/dom.js";
import { formatCount, formatQuantity } from "../lib/format.js";
import {
  createCheckbox,
  createForm,
  createInput,
  createPeriodInputs,
  createSelect,
  createTableSelects,
} from "../views/controls.js";
import { createMap, createPoints } from "../views/map.js";
import { createEmptyState } from "../views/messages.js";
import { arrangeColumns, createResultSection, createValueLinks, requestPreview } from "../views/table.js";
import { loadWorld } from "../views/world.js";

export async function createTopPage(dataset, parameters) {
  const { ranking = "highest", limit = "100", from, to, country, view } = parameters;
  const [isRain, lowest] = [ranking === "rainiest", ranking === "lowest"];
  const table = await dataset.loadDailyTable(isRain ? "prcp" : parameters.table);
  const column = isRain
    ? undefined
    : selectColumn(table, parameters.column, ["total", lowest ? "min" : "max", "value"]);
  const title = isRain ? "The rainiest days" : `The ${lowest ? "lowest" : "highest"} values of ${table.table}`;
  const rankings = [
    ["highest", "Highest"],
    ["lowest", "Lowest"],
    dataset.findTable("prcp") && ["rainiest", "Rainiest days"],
  ];
  const per_station = parameters.per_station === "true";
  const fields = [
    createSelect("Ranking", "ranking", ranking, rankings.filter(Boolean)),
    !isRain && createTableSelects(dataset, table, column),
    createPeriodInputs({ from, to }),
    createInput("Country", "country", country, { class: "narrow" }),
    createSelect("Rows", "limit", limit, [...new Set(["10", "100", "500", limit])]),
    !isRain && createCheckbox("One per station", "per_station", per_station),
  ];
  const filters = { limit, from, to, country };
  const [operation, request] = isRain
    ? ["rainiest", filters]
    : ["top", { table: table.table, column: column?.column, lowest, per_station, ...filters }];
  return {
    title,
    header: [
      html.h1(title),
      createForm(fields, { resets: { table: ["column", "view"], ranking: ["column", "view"], country: ["view"] } }),
    ],
    defaults: isRain ? {} : { table: table.table, column: column?.column },
    async loadBody() {
      const [result, world] = await Promise.all([requestPreview(dataset, operation, request), loadWorld()]);
      if (!result.rows.length) return createEmptyState("No values match", "Widen the period, or remove the country.");
      const links = createValueLinks(dataset, { table: table.table, column: column?.column, key: table.stationKey });
      const omitted = result.columns
        .map(({ name }) => name)
        .filter((name) => result.rows.every((row) => row[name] === null));
      return [
        createRankingMap(world, result, {
          title: table.table,
          ranking: lowest ? "lowest" : "highest",
          view,
          createUrl: links[table.stationKey],
        }),
        createResultSection(
          dataset,
          arrangeColumns(result, { first: ["rank", findValueColumn(result).name, "name", "date"], omitted }),
          { title: "Leaderboard", operation, parameters: request, links },
        ),
      ];
    },
  };
}

function findValueColumn({ columns }) {
  return columns[columns.findIndex(({ name }) => name === "date") + 1];
}

/** Draws each position's best row, if any has a position. */
function createRankingMap(world, { columns, rows }, { title, ranking, view, createUrl }) {
  const { name, unit } = findValueColumn({ columns });
  const bestRows = [...new Map(rows.toReversed().map((row) => [`${row.latitude} ${row.longitude}`, row])).values()];
  const points = createPoints(...["latitude", "longitude", name].map((column) => bestRows.map((row) => row[column])));
  const describePoint = (rowIndex, value) => {
    const row = bestRows[rowIndex];
    const lines = [`${row.rank}. ${row.name ?? row.station}`, `${formatQuantity(value, unit)} on ${row.date}`];
    return { url: createUrl?.(row), lines };
  };
  const caption = `${formatCount(points.count, "station")}, each with its best rank.`;
  return points.count > 0 && createMap(world, points, { title, unit, ranking, view, describePoint, caption });
}
