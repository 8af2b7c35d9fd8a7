// The search for a station.

import { catchApiError } from "../lib/api.js";
import { html } from "../lib/dom.js";
import { createForm, createInput } from "../views/controls.js";
import { createEmptyState } from "../views/messages.js";
import { createResultSection, requestPreview } from "../views/table.js";

export function createStationsPage(dataset, { search, country }) {
  const fields = [
    createInput("Name, id or airport code", "search", search, { type: "search", class: "wide" }),
    createInput("Country", "country", country),
  ];
  return {
    title: "Stations",
    header: [html.h1("Stations"), createForm(fields, { submitLabel: "Search" })],
    async loadBody() {
      const mapLink = html.a({ href: dataset.createPageUrl("day") }, "the page of a day");
      if (!dataset.findTable("stations")) {
        return createEmptyState(
          "This dataset has no list of stations",
          "Choose a row on ",
          mapLink,
          " to see its history.",
        );
      }
      const { parameters, result } = await searchStations(dataset, search?.trim(), country);
      if (!result.rows.length) {
        return createEmptyState("No station matches", "Try fewer words, or choose a station on ", mapLink, ".");
      }
      const createStationUrl = ({ station }) => dataset.createPageUrl("station", { station });
      const links = { station: createStationUrl, name: createStationUrl };
      return createResultSection(dataset, result, {
        title: search ? "Matches" : "All stations",
        operation: "stations",
        parameters,
        links,
      });
    },
  };
}

/** Tries `text` as an id, then as a code, and then as a part of a name. */
async function searchStations(dataset, text, country) {
  const exactConditions = /^\S+$/.test(text ?? "")
    ? [{ station: [text] }, { station: [text.toUpperCase()] }, { code: text }]
    : [];
  for (const condition of exactConditions) {
    const parameters = { ...condition, country };
    const result = await catchApiError(dataset.request("stations", parameters));
    if (result.rows.length) return { parameters, result };
  }
  const parameters = { name: text, country };
  return { parameters, result: await requestPreview(dataset, "stations", parameters) };
}
