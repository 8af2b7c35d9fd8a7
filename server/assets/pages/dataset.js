// The dataset: its tables and span, and how to cite and clone it.

import { getServerUrl, quoteWord } from "../lib/command.js";
import { html } from "../lib/dom.js";
import { formatCount, formatInteger, formatSize, formatTimestamp } from "../lib/format.js";
import { createCopyableText } from "../views/controls.js";
import { arrangeColumns, createResultSection } from "../views/table.js";

export function createDatasetPage(dataset) {
  const title = "Dataset";
  const { first_day, head_day, days, rows, tables, size, partial } = dataset.status;
  const createFact = (label, value) => html.div(html.dt(label), html.dd(value));
  return {
    title,
    header: [
      html.h1(title),
      partial && html.p({ class: "warning" }, `This partial clone has only ${partial}.`),
      html.dl(
        { class: "facts" },
        first_day && createFact(formatCount(days, "day"), [html.span(first_day), " to ", html.span(head_day)]),
        createFact(`Rows in ${formatCount(tables.length, "table")}`, formatInteger(rows)),
        dataset.findTable("stations") && createFact("Stations", formatInteger(dataset.findTable("stations").rows)),
        createFact("Size", formatSize(size)),
      ),
    ],
    loadBody: () => loadDatasetBody(dataset),
  };
}

async function loadDatasetBody(dataset) {
  const [{ rows: revisions }, citation] = await Promise.all([
    dataset.request("revisions", { limit: 1 }),
    dataset.request("cite"),
  ]);
  const createTableUrl = ({ table, kind, last_day }) =>
    dataset.createPageUrl(kind === "daily" && last_day ? "day" : "table", { table });
  const rows = [...new Set([...dataset.dailyTables, ...dataset.tables.rows])];
  return [
    createResultSection(dataset, arrangeColumns({ ...dataset.tables, rows }, { first: ["table", "description"] }), {
      title: "Tables",
      operation: "tables",
      links: { table: createTableUrl },
    }),
    citation.sources.length > 0 && createSourcesSection(citation),
    html.div(
      { class: "columns" },
      createCitationSection(dataset, revisions[0], citation),
      createAccessSection(dataset),
    ),
  ];
}

function createSourcesSection({ sources }) {
  const describeSource = ({ name, title, doi, accessed }) =>
    html.p(
      html.b(name),
      `: ${title}. Imported ${accessed}. `,
      html.a({ href: `https://doi.org/${doi}` }, `doi.org/${doi}`),
    );
  return html.section({ class: "card", "aria-label": "Sources" }, html.h2("Sources"), sources.map(describeSource));
}

function createCitationSection(dataset, { time, author, message }, citation) {
  const pageUrl = new URL(dataset.createPageUrl(""), location).href;
  return html.section(
    { class: "card" },
    html.h2("Cite"),
    html.p(
      html.a({ href: dataset.createPageUrl("changes") }, message.split("\n")[0]),
      `, by ${author}, ${formatTimestamp(time)} UTC. The address of every page includes this revision, and so always gives the same data.`,
    ),
    createCopyableText(`${citation.text}\n${pageUrl}`, "the citation"),
  );
}

function createAccessSection(dataset) {
  const { table, last_day } = dataset.dailyTables[0] ?? dataset.tables.rows[0] ?? {};
  const apiUrl = new URL(dataset.createApiUrl("show", { table, day: last_day, format: "csv" }), location).href;
  return html.section(
    { class: "card" },
    html.h2("Get the data"),
    html.p("Clone the repository with all its revisions:"),
    createCopyableText(`daybook clone ${quoteWord(getServerUrl())} dataset`, "the clone command"),
    html.p("Or read from the ", html.a({ href: "api" }, "HTTP API"), " in R, pandas or DuckDB:"),
    createCopyableText(apiUrl, "the API address"),
  );
}
