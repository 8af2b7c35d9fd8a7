// Empty, loading and error states, and the notes of a result.

import { ApiError } from "../lib/api.js";
import { createChangedUrl, html } from "../lib/dom.js";
import { formatLongDay } from "../lib/format.js";

const ADVICE_BY_ERROR_TYPE = {
  cancelled: "Narrow the request, or run its command in a terminal, where the server's limits do not apply.",
  corrupted: "The repository's owner can restore it with daybook repair.",
  network: "Check that daybook serve is still running, and reload. A large result may have exceeded its limits.",
  not_fetched: "This server has a partial clone. Choose another table or day, or open the original repository.",
  query: "Correct the query, and run it again.",
};

export function createEmptyState(heading, ...advice) {
  return html.div({ class: "state", role: "status" }, html.h2(heading), html.p(advice));
}

export function createLoadingState(onCancel) {
  return html.div(
    { class: "state loading", role: "status" },
    html.h2("Loading…"),
    html.p("A long period or a remote repository can take a while."),
    html.button({ type: "button", onclick: onCancel }, "Cancel"),
  );
}

/** `dataset` is null if the revision could not be opened. */
export function createErrorState(error, dataset) {
  if (!(error instanceof ApiError)) reportError(error);
  const message = error.message.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
  return html.div(
    { class: "state error", role: "alert" },
    html.p({ class: "message" }, message),
    html.p(createAdvice(error, dataset)),
  );
}

function createAdvice({ kind, hint }, dataset) {
  const advice = ADVICE_BY_ERROR_TYPE[kind?.type];
  if (advice) return advice;
  if (!dataset) return html.a({ href: "./" }, "Open the latest revision");
  if (kind?.type === "no_commit") return createDayLinks([kind.before, kind.after], kind.day);
  if (kind?.kind === "station") return html.a({ href: dataset.createPageUrl("stations") }, "Search for the station");
  if (hint === "import_days") return ["Add some with ", html.code("daybook import"), "."];
  return ["Change the request, or start from ", html.a({ href: dataset.createPageUrl("") }, "the list of tables"), "."];
}

/** Returns links that replace `missingDay` in the URL with each of `days`. */
export function createDayLinks(days, missingDay) {
  const name = new URLSearchParams(location.search).get("compare") === missingDay ? "compare" : "day";
  const createLink = (day) =>
    html.a({ class: "button", href: createChangedUrl({ [name]: day }) }, `Go to ${formatLongDay(day)}`);
  return html.span({ class: "actions" }, days.filter(Boolean).map(createLink));
}

export function createNotes({ notes, warnings }) {
  return [
    warnings.map((warning) => html.p({ class: "warning" }, warning)),
    notes.length > 0 && html.p({ class: "note" }, notes.join(" ")),
  ];
}
