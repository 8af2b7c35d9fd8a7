// The revisions, branches and tags.

import { formatCommand } from "../lib/command.js";
import { html } from "../lib/dom.js";
import { createCopyableText } from "../views/controls.js";
import { arrangeColumns, createResultSection, createTable, requestPreview } from "../views/table.js";

export function createRevisionsPage(dataset) {
  return {
    title: "Revisions",
    header: [
      html.h1("Revisions"),
      html.p(
        { class: "subtitle" },
        "Each import, correction or merge is a revision. Choose one to see what it changed, or to compare it with another.",
      ),
    ],
    loadBody: () => loadRevisionsBody(dataset),
  };
}

async function loadRevisionsBody(dataset) {
  const [revisions, branches, tags] = await Promise.all([
    requestPreview(dataset, "revisions", {}),
    dataset.request("branches"),
    dataset.request("tags"),
  ]);
  const createChangesUrl = ({ revision }) => dataset.createPageUrl("changes", { at: revision });
  const createHistoryUrl = ({ revision }) => dataset.createPageUrl("revisions", { at: revision });
  const branchTable = {
    columns: ["branch", "revision", "differences"].map((name) => ({ name })),
    rows: Object.entries(branches).map(([branch, revision]) => ({
      branch,
      revision,
      differences: revision === dataset.revision ? null : "Compare",
    })),
  };
  const createComparisonUrl = ({ revision }) =>
    dataset.createPageUrl("changes", { old: dataset.revision, at: revision });
  const tagColumns = tags.columns.filter(({ name }) => ["tag", "revision", "time"].includes(name));
  return [
    createResultSection(dataset, arrangeColumns(revisions, { first: ["message", "time", "author"] }), {
      title: "History",
      operation: "revisions",
      links: { message: createChangesUrl },
    }),
    html.div(
      { class: "columns" },
      html.section(
        { class: "card", "aria-label": "Branches" },
        html.h2("Branches"),
        createTable(dataset, branchTable, { branch: createHistoryUrl, differences: createComparisonUrl }),
        createCopyableText(formatCommand("branches", {}), "the command"),
      ),
      createResultSection(
        dataset,
        { ...tags, columns: tagColumns },
        {
          title: "Tags",
          operation: "tags",
          links: { tag: createHistoryUrl },
          emptyText: "No revision has a tag. The command daybook tag gives one a name.",
        },
      ),
    ),
  ];
}
