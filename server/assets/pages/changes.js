// What one revision changed, or what two differ in.

import { requestOperation } from "../lib/api.js";
import { createChangedUrl, html } from "../lib/dom.js";
import { abbreviateId, formatTimestamp } from "../lib/format.js";
import { createForm, createInput, createPeriodInputs, createSelect } from "../views/controls.js";
import { createEmptyState } from "../views/messages.js";
import { arrangeColumns, createResultSection, createValueLinks, requestPreview } from "../views/table.js";

export async function createChangesPage(dataset, { old: oldName, table, station, from, to }) {
  const [{ rows: revisions }, branches, tags, oldStatus] = await Promise.all([
    dataset.request("revisions", { limit: 50 }),
    dataset.request("branches"),
    dataset.request("tags"),
    oldName && requestOperation("status", { at: oldName }),
  ]);
  const old = oldStatus?.revision;
  const [{ message, author, time }] = revisions;
  const [subject, ...description] = message.split("\n");
  const title = old ? `Changes from ${abbreviateId(old)} to ${abbreviateId(dataset.revision)}` : subject;

  const labelsById = new Map(
    revisions.map((row) => [row.revision, `${abbreviateId(row.revision)} ${row.message.split("\n")[0].slice(0, 60)}`]),
  );
  for (const { tag, revision } of tags.rows) labelsById.set(revision, `${abbreviateId(revision)} tag ${tag}`);
  for (const [branch, revision] of Object.entries(branches))
    labelsById.set(revision, `${abbreviateId(revision)} branch ${branch}`);
  if (old && !labelsById.has(old)) labelsById.set(old, abbreviateId(old));
  const tableNames = new Set([...dataset.status.tables, table].filter(Boolean));
  const fields = [
    createSelect("Old revision", "old", old, [["", "The one before"], ...labelsById]),
    createSelect("New revision", "at", dataset.revision, [...labelsById]),
    createSelect("Table", "table", table, [["", "All"], ...tableNames]),
    createInput("Station", "station", station, { class: "narrow" }),
    createPeriodInputs({ from, to }),
  ];
  const revisionPair = old ? { revision: old, other: dataset.revision } : {};
  return {
    title,
    header: [
      html.h1(title),
      !old && html.p({ class: "subtitle" }, `${author} · ${formatTimestamp(time)} UTC`),
      !old && description.length > 0 && html.p({ class: "message" }, description.join("\n").trim()),
      createForm(fields, { submitLabel: "Compare" }),
    ],
    defaults: { old },
    loadBody: () =>
      loadChangesBody(dataset, { ...revisionPair, tables: table && [table], station: station && [station], from, to }),
  };
}

async function loadChangesBody(dataset, parameters) {
  const statParameters = { ...parameters, stat: true };
  const [statistics, cells] = await Promise.all([
    dataset.request("changes", statParameters),
    requestPreview(dataset, "changes", { ...parameters, for_display: true }),
  ]);
  if (!cells.rows.length)
    return createEmptyState("No changes", "No cell differs here. Remove a filter, or choose other revisions.");
  const createFilterUrl = ({ table }) => createChangedUrl({ table });
  const summary = createResultSection(dataset, arrangeColumns(statistics, { first: ["table", "count"] }), {
    title: "Summary",
    operation: "changes",
    parameters: statParameters,
    links: { table: createFilterUrl },
  });
  const details = createResultSection(
    dataset,
    arrangeColumns(cells, { first: ["date", "from", "to", "unit", "table", "column"] }),
    {
      title: "Cells",
      operation: "changes",
      parameters,
      links: createValueLinks(dataset),
    },
  );
  details.classList.add("changes");
  return cells.isTruncated ? [summary, details] : [details, summary];
}
