// A reference table, which has no days.

import { createResultSection, requestPreview } from "../views/table.js";

export function createTablePage(dataset, { table = "stations" }) {
  const parameters = { table };
  const links = table === "stations" ? { station: ({ station }) => dataset.createPageUrl("station", { station }) } : {};
  return {
    title: table,
    defaults: parameters,
    async loadBody() {
      const [rows, columns] = await Promise.all([
        requestPreview(dataset, "show", parameters),
        dataset.request("tables", parameters),
      ]);
      return [
        createResultSection(dataset, rows, { title: "Rows", operation: "show", parameters, links }),
        createResultSection(dataset, columns, { title: "Columns", operation: "tables", parameters }),
      ];
    },
  };
}
