// Renders the page that the URL names.
//
// A page is a function of the dataset and the URL's parameters. It returns its `title`, the
// `header` with its controls, the `defaults` that it chose, and `loadBody`. The header stays if the
// body is slow or fails. A part of the body may be a function, which creates it after the rest is drawn.

import { cancelRequests } from "./lib/api.js";
import { openDataset } from "./lib/dataset.js";
import { html, readUrlParameters, updateUrl } from "./lib/dom.js";
import { abbreviateId } from "./lib/format.js";
import { createChangesPage } from "./pages/changes.js";
import { createDatasetPage } from "./pages/dataset.js";
import { createDayPage } from "./pages/day.js";
import { createRevisionsPage } from "./pages/revisions.js";
import { createSqlPage } from "./pages/sql.js";
import { createStationPage } from "./pages/station.js";
import { createStationsPage } from "./pages/stations.js";
import { createTablePage } from "./pages/table.js";
import { createTopPage } from "./pages/top.js";
import { createEmptyState, createErrorState, createLoadingState } from "./views/messages.js";
import { loadWorld } from "./views/world.js";

const ROUTES = new Map([
  ["", { createPage: createDatasetPage, label: "Dataset" }],
  ["table", { createPage: createTablePage, parent: "" }],
  ["day", { createPage: createDayPage, label: "Days", hasMap: true }],
  ["stations", { createPage: createStationsPage, label: "Stations" }],
  ["station", { createPage: createStationPage, parent: "stations" }],
  ["top", { createPage: createTopPage, label: "Leaderboards", hasMap: true }],
  ["revisions", { createPage: createRevisionsPage, label: "Revisions" }],
  ["changes", { createPage: createChangesPage, parent: "revisions" }],
  ["sql", { createPage: createSqlPage, label: "SQL" }],
]);
// The previous page stays this long, so that stepping through days does not flicker.
const LOADING_DELAY_MS = 400;

const main = document.querySelector("main");
const basePath = new URL(".", location).pathname;
let displayedRoute = null;
/** The focused control that the displayed page lacks, as the loading page does. */
let absentFocusId = "";

function getRouteName(url) {
  return url.pathname.startsWith(basePath) ? url.pathname.slice(basePath.length) : null;
}

/** `dataset` is null if the revision is not open. */
function renderNavigation(dataset, routeName) {
  if (!dataset) return document.querySelector("#revision").replaceChildren();
  const currentName = ROUTES.get(routeName).parent ?? routeName;
  const links = [...ROUTES]
    .filter(([, route]) => route.label)
    .map(([name, { label }]) =>
      html.a({ href: dataset.createPageUrl(name), "aria-current": name === currentName && "page" }, label),
    );
  document.querySelector("nav").replaceChildren(...links);
  const revisionLink = html.a({ href: dataset.createPageUrl("changes") }, html.code(abbreviateId(dataset.revision)));
  const latestUrl = dataset.createPageUrl(routeName, { ...readUrlParameters(), at: "HEAD", old: null });
  const latestLink = !dataset.isLatest && html.a({ href: latestUrl, class: "outdated" }, "Go to the latest");
  const label = dataset.revision && html.span("Revision ", revisionLink, latestLink);
  document.querySelector("#revision").replaceChildren(label ?? "");
}

/** Keeps the focus on the same control within a page, and moves it to the top of a new page. */
function displayPage(routeName, { title, header }, body) {
  const focusedId = document.activeElement?.id || absentFocusId;
  absentFocusId = "";
  document.title = `${title} · Daybook`;
  main.replaceChildren(html.div({ class: "page-header" }, header ?? html.h1(title)), body);
  if (displayedRoute === routeName) {
    const control = focusedId && document.getElementById(focusedId);
    if (control) control.focus({ preventScroll: true });
    else absentFocusId = focusedId;
  } else if (displayedRoute !== null) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  displayedRoute = routeName;
}

function createNodes(content) {
  const parts = [content].flat().map((part) => (typeof part === "function" ? part() : part));
  return parts.flat(Infinity).filter(Boolean);
}

function createEmptyPage() {
  const advice = ["Import some files with ", html.code("daybook import"), ", and then reload this page."];
  return { title: "This repository is empty", loadBody: () => createEmptyState("It has no revision yet", advice) };
}

async function renderRoute() {
  const signal = cancelRequests();
  const routeName = getRouteName(location);
  const parameters = readUrlParameters();
  const body = html.div({ class: "page-body" });
  let dataset = null;
  let page = { title: "Loading" };
  let displayedPage = null;
  const display = (content) => {
    if (signal.aborted) return;
    body.replaceChildren(...createNodes(content));
    if (displayedPage === page) return;
    renderNavigation(dataset, routeName);
    displayPage(routeName, page, body);
    displayedPage = page;
  };
  const cancelLoading = () => {
    display(createEmptyState("Cancelled", "Change the request, or reload the page to run it again."));
    cancelRequests();
    main.ariaBusy = "false";
  };

  main.ariaBusy = "true";
  const timer = setTimeout(() => display(createLoadingState(cancelLoading)), LOADING_DELAY_MS);
  // Within a page, a body that is shorter for one frame would lose the scroll position.
  const canDefer = displayedRoute !== routeName;
  const isDeferred = (part) => canDefer && typeof part === "function";
  let deferredParts = [];
  try {
    // The page reports a failure, when it awaits the same promise.
    if (ROUTES.get(routeName).hasMap) loadWorld().catch(() => {});
    dataset = await openDataset(parameters.at);
    signal.throwIfAborted();
    page = dataset.revision ? await ROUTES.get(routeName).createPage(dataset, parameters) : createEmptyPage();
    signal.throwIfAborted();
    updateUrl({ ...page.defaults, at: dataset.revision });
    if (displayedPage) display(createLoadingState(cancelLoading));
    const parts = [await page.loadBody()].flat();
    display(parts.filter((part) => !isDeferred(part)));
    deferredParts = parts.filter(isDeferred);
  } catch (error) {
    if (signal.aborted) return;
    if (!page.loadBody) page = { title: "This page cannot be shown" };
    display(createErrorState(error, dataset));
  } finally {
    clearTimeout(timer);
  }
  // Canvases are drawn in the next frame, once they have a size.
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  if (signal.aborted) return;
  performance.mark("page-drawn");
  body.append(...createNodes(deferredParts));
  main.ariaBusy = "false";
}

// A browser without the Navigation API loads each page anew.
globalThis.navigation?.addEventListener("navigate", (event) => {
  const isUrlUpdate = event.navigationType === "replace" && event.destination.sameDocument;
  const isPage = ROUTES.has(getRouteName(new URL(event.destination.url)));
  if (event.canIntercept && isPage && !isUrlUpdate && !event.hashChange && event.navigationType !== "reload") {
    event.intercept({ handler: renderRoute, focusReset: "manual", scroll: "manual" });
  }
});
renderRoute();
