// The SQL console.

import { html } from "../lib/dom.js";
import { createForm } from "../views/controls.js";
import { createEmptyState } from "../views/messages.js";
import { createResultSection, requestPreview } from "../views/table.js";

export function createSqlPage(dataset, { query }) {
  const submitOnControlEnter = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
  };
  const editor = html.textarea(
    { id: "field-query", name: "query", rows: 6, spellcheck: "false", onkeydown: submitOnControlEnter },
    query,
  );
  const help = [
    "A table's name means its latest day. ",
    html.code("history_TABLE"),
    " has every day, ",
    html.code("hourly_TABLE"),
    " every hour, and ",
    html.code("TABLE AS OF '2001-09-11'"),
    " one day.",
  ];
  return {
    title: "SQL",
    header: [
      html.h1("SQL"),
      html.p({ class: "subtitle" }, help),
      createForm(html.label({ class: "editor" }, html.span("Query (Ctrl+Enter runs it)"), editor), {
        submitLabel: "Run",
      }),
    ],
    async loadBody() {
      if (!query) return createEmptyState("Type a query, or try one of these", createExamples(dataset));
      const result = await requestPreview(dataset, "sql", { query });
      return createResultSection(dataset, result, {
        title: "Result",
        operation: "sql",
        parameters: { query },
        emptyText: "The query gave no rows.",
      });
    },
  };
}

function createExamples(dataset) {
  const [{ table, last_day } = {}] = dataset.dailyTables;
  const quoteName = (name) => (/^[a-z_][a-z0-9_]*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`);
  const queries = [
    "SHOW TABLES",
    table && `SELECT * FROM ${quoteName(table)} AS OF '${last_day}' LIMIT 100`,
    table &&
      `SELECT year(commit_date) AS year, count(*) AS row_count FROM ${quoteName(`history_${table}`)} GROUP BY 1 ORDER BY 1`,
    "SELECT * FROM corrections",
  ];
  const createLink = (query) => html.a({ href: dataset.createPageUrl("sql", { query }) }, html.code(query));
  return html.span({ class: "examples" }, queries.filter(Boolean).map(createLink));
}
