// The pages, in headless Chromium. Run `cargo build` first, and then `npm test`.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";
import { ArrowTable, parseExactNumber } from "../assets/lib/arrow.js";
import { launchBrowser, startServer, waitUntilDrawn } from "./browser.js";
import {
  AIRPORT,
  BINARY,
  createRepository,
  ENVIRONMENT,
  GRID_CELL_COUNT,
  LONG_STATION,
  MARKUP,
  runCommand,
  VALLEY,
} from "./fixture.js";

const DESKTOP = { width: 1280, height: 800 };
const RUNAWAY_QUERY = "SELECT max(value / 7) FROM generate_series(1, 1000000000000000)";
const PAGE_PATHS = [
  "",
  "table?table=stations",
  "day?table=air_temp&day=2024-07-04",
  "day?table=tmax&day=2024-01-17&compare=2024-01-16",
  "stations?search=made",
  `station?station=${VALLEY}&table=prcp`,
  "station?table=gauges&station=roof",
  "top?table=tmax&ranking=lowest&per_station=true",
  "top?ranking=rainiest",
  "revisions",
  "changes?old=unchecked",
  `sql?query=${encodeURIComponent(`SELECT 'a\x15\x1b[201~\r\x85b' AS text`)}`,
  `sql?query=${encodeURIComponent("-- It's $(false) `false`\nSELECT * FROM corrections")}`,
];

const directory = mkdtempSync(join(tmpdir(), "daybook-pages-"));
const errors = [];
let browser;
let page;
let server;

before(async () => {
  createRepository(directory);
  server = await startServer(BINARY, directory, ["--timeout", "3600", "--concurrency", "2"]);
  browser = await launchBrowser();
  page = await browser.newPage({ viewport: DESKTOP });
  // It only keeps a failing test from hanging.
  page.setDefaultTimeout(120_000);
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("request", (request) => new URL(request.url()).hostname !== "127.0.0.1" && errors.push(request.url()));
  await page.goto(server.url);
  await waitUntilDrawn(page);
});

after(async () => {
  await browser?.close();
  server?.stop();
  rmSync(directory, { recursive: true });
});

afterEach(() => assert.deepEqual(errors.splice(0), []));

/** Runs `action`, and waits until the page that it navigates to is drawn. */
async function navigateBy(action) {
  await page.evaluate(() => performance.clearMarks());
  await action();
  await page.waitForFunction(() => performance.getEntriesByName("page-drawn").length > 0);
  await waitUntilDrawn(page);
}

function openPage(path) {
  return navigateBy(() => page.evaluate((url) => location.assign(url), server.url + path));
}

function getParameter(name) {
  return new URL(page.url()).searchParams.get(name);
}

function readColumn(section, column) {
  return page.locator(`section[aria-label="${section}"] td[data-column="${column}"]`).allTextContents();
}

async function assertText(selector, pattern) {
  assert.match(await page.locator(selector).first().innerText(), pattern);
}

/** Returns the page coordinates of the canvas's pixels that have the colour `rgb`. */
function findPixels(rgb) {
  return page.locator("canvas").evaluate((canvas, rgb) => {
    const { width, height } = canvas;
    const copy = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    copy.drawImage(canvas, 0, 0);
    const [{ data }, { left, top }] = [copy.getImageData(0, 0, width, height), canvas.getBoundingClientRect()];
    const pixels = [];
    for (let index = 0; index < width * height; index++) {
      const isMatch = data[4 * index + 3] === 255 && rgb.every((value, channel) => data[4 * index + channel] === value);
      if (isMatch) pixels.push({ x: left + (index % width), y: top + Math.floor(index / width) });
    }
    return pixels;
  }, rgb);
}

test("each page cites its revision, fits a phone, and shows the commands of its downloads", async () => {
  const revision = JSON.parse(runCommand(directory, "revisions", "-r", "json"))[0].revision;
  await page.setViewportSize({ width: 360, height: 740 });
  for (const path of PAGE_PATHS) {
    await openPage(path);
    assert.equal(getParameter("at"), revision, path);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, path);
    const sections = await page.locator("section:has(a[download])").all();
    assert.notEqual(sections.length, 0, path);
    for (const section of sections) {
      const download = (name) =>
        section
          .getByRole("link", { name, exact: true })
          .evaluate(({ href }) => href)
          .then(fetch);
      const command = await section.locator(".copyable code").textContent();
      assert.doesNotMatch(command, /(?![\t\n])\p{Cc}/u);
      const output = execFileSync("sh", ["-c", `${command} -r csv`], {
        env: ENVIRONMENT,
        encoding: "utf8",
        stdio: "pipe",
      });
      assert.equal(await (await download("CSV")).text(), output, command);
      assert.match(await (await download("Parquet")).text(), /^PAR1/);
    }
  }
  await page.setViewportSize(DESKTOP);
});

test("the dataset's page names its sources, and its clone command works", async () => {
  await openPage("");
  await assertText('section[aria-label="Sources"]', /GHCN-Daily.*doi.org\/10.7289\/V5D21VHZ/s);
  const command = await page.getByText("daybook clone").textContent();
  runCommand(directory, ...command.split(" ").slice(1));
  assert.equal(runCommand(directory, "-C", "dataset", "revisions"), runCommand(directory, "revisions"));
});

test("a map shows each station in its legend's colour, and a click opens the station", async () => {
  await openPage("day?table=prcp&day=2024-01-17&at=v1");
  const background = await page
    .locator(".color-legend span")
    .last()
    .evaluate(({ style }) => style.background);
  const pixels = await findPixels(background.match(/\d+/g).map(Number));
  const { x, y } = pixels[pixels.length >> 1];
  await page.mouse.move(x, y);
  await assertText(".tooltip", new RegExp(`${VALLEY}\n386 mm`));
  await navigateBy(() => page.mouse.click(x, y));
  assert.deepEqual(["station", "table"].map(getParameter), [VALLEY, "prcp"]);
});

test("the keyboard zooms the map and steps through days, and the back button returns", async () => {
  await openPage("day?table=tmax&day=2024-01-17");
  await page.locator("canvas").press("+");
  await page.waitForURL(/view=/);
  const view = getParameter("view");
  await page.getByLabel("Next day").focus();
  for (const day of ["2024-01-18", "2024-01-19"]) {
    await navigateBy(() => page.keyboard.press("Enter"));
    assert.deepEqual(["day", "view"].map(getParameter), [day, view]);
  }
  await navigateBy(() => page.goBack());
  await assertText("h1", /18 January 2024/);
  const rows = JSON.parse(runCommand(directory, "show", "tmax", "2024-01-18", "-r", "json"));
  await page.getByRole("button", { name: /^value/ }).click();
  const expected = rows.map(({ value }) => value).sort((a, b) => b - a);
  assert.deepEqual((await readColumn("Rows", "value")).map(Number), expected);

  await navigateBy(() => page.getByLabel("Compare with").fill("2024-01-17"));
  await assertText(".color-legend", /^Change of/);
  assert.deepEqual(
    (await readColumn("Differences", "to_value")).map(Number).sort((a, b) => b - a),
    expected,
  );
});

test("a control keeps the focus while its page loads slowly", async () => {
  await openPage("day?table=tmax&day=2024-01-17");
  const loadingShown = Promise.withResolvers();
  await page.route(/api\/status/, (route) => loadingShown.promise.then(() => route.continue()));
  await navigateBy(async () => {
    await page.getByLabel("Next day").press("Enter");
    await page.getByRole("button", { name: "Cancel" }).waitFor();
    loadingShown.resolve();
  });
  await page.unrouteAll();
  assert.equal(await page.evaluate(() => document.activeElement.id), "next-day");
});

test("a station is found by name or id, and its chart marks a correction", async () => {
  await openPage("stations");
  for (const text of [VALLEY.toLowerCase(), "valley"]) {
    await page.getByLabel("Name, id").fill(text);
    await navigateBy(() => page.keyboard.press("Enter"));
    assert.deepEqual(await readColumn("Matches", "station"), [VALLEY]);
  }
  await navigateBy(() => page.getByRole("link", { name: VALLEY }).click());
  await navigateBy(() => page.locator("#field-table").selectOption("prcp"));
  const [{ x, y }] = await findPixels([0xb5, 0x17, 0x9e]);
  await page.mouse.move(x, y);
  await assertText(".tooltip", /corrected to 38.6; the source has 386.0\nAda <ada@example.org>: <img/);
  assert.deepEqual(await readColumn("Corrections", "message"), [MARKUP]);
});

test("a station is found by its airport code", async () => {
  await openPage("stations?search=xaap");
  assert.deepEqual(await readColumn("Matches", "station"), [AIRPORT]);
});

test("a long record has its gap, normals and trend, and zooms with the wheel", async () => {
  await openPage(`station?station=${LONG_STATION}`);
  await assertText(".chart-legend", /No value\s+Normals of 1991–2020\s+Trend: \+1\.0+ ±/);
  assert.equal((await readColumn("Normals", "month")).length, 12);
  const gap = await findPixels([0xe6, 0xe9, 0xed]);
  const { x, y } = gap[gap.length >> 1];
  await page.mouse.move(x, y);
  await assertText(".tooltip", /^2010-.*\nNo value/);
  await page.mouse.wheel(0, -200);
  await page.waitForURL(/view=/);
  const [first, last] = getParameter("view").split("_").map(Number);
  assert.equal(Math.round((last - first) / 365.25), 15);
  for (const plot of await page.locator("img.plot").all()) await plot.scrollIntoViewIfNeeded();
  await page.waitForFunction(
    () => [...document.querySelectorAll("img.plot")].filter((it) => it.naturalWidth).length === 2,
  );
});

test("an hourly table is charted by hour", async () => {
  await openPage(`station?station=${AIRPORT}`);
  assert.equal(getParameter("table"), "air_temp");
  await navigateBy(() =>
    page
      .locator("#field-from")
      .fill("2024-07")
      .then(() => page.locator("#field-by").selectOption("hour")),
  );
  assert.deepEqual((await readColumn("Values", "time")).slice(0, 2), [
    "2024-07-01 00:00:00 UTC",
    "2024-07-01 01:00:00 UTC",
  ]);
  assert.notEqual((await findPixels([0x2f, 0x86, 0xbd])).length, 0);
});

test("directions and computed tables have a map and a chart", async () => {
  const tables = JSON.parse(runCommand(directory, "tables", "-r", "json")).map(({ table }) => table);
  for (const table of ["relative_humidity", "wind_direction"]) {
    assert.ok(tables.includes(table), table);
    for (const path of [`day?table=${table}`, `station?table=${table}&station=${AIRPORT}`]) {
      await openPage(path);
      assert.equal(await page.locator("main canvas").count(), 1, await page.locator("main").innerText());
    }
  }
});

test("a table without coordinates has rows and charts, and its text stays text", async () => {
  await openPage("day?table=gauges");
  await assertText(".page-body", /There is no map/);
  assert.deepEqual(await readColumn("Rows", "site"), [MARKUP, "roof"]);
  await navigateBy(() => page.getByLabel("Previous day").click());
  assert.equal(getParameter("day"), "2024-01-01");
  await navigateBy(() => page.getByRole("link", { name: MARKUP }).click());
  assert.equal(await page.locator("h1").textContent(), MARKUP);
  assert.equal(await page.locator("main canvas").count(), 1);
  assert.equal(await page.locator("main img").count(), 0);
});

test("a table with its own coordinates is mapped, and so are its differences", async () => {
  for (const [query, pattern] of [
    ["", /^Beagle\n5$/],
    ["&compare=2024-01-01", /^Beagle\n\+1.5\nfrom 3.5 to 5$/],
  ]) {
    await openPage(`day?table=ships${query}`);
    await page.locator("canvas").hover();
    await assertText(".tooltip", pattern);
  }
});

test("a table without a station is charted as one record", async () => {
  await openPage("day?table=garden");
  await navigateBy(() => page.getByRole("link", { name: "Chart all days" }).click());
  assert.equal(await page.locator("main canvas").count(), 1);
  assert.deepEqual(await readColumn("Values", "garden"), ["1.5", "2.5"]);
});

test("revisions lead to their cells, and branches to their differences", async () => {
  const readChange = () => Promise.all(["station", "from", "to"].map((column) => readColumn("Cells", column)));
  await openPage("revisions");
  await navigateBy(() => page.getByRole("link", { name: MARKUP }).click());
  assert.deepEqual(await readChange(), [[VALLEY], ["386.0"], ["38.6"]]);
  await openPage("revisions");
  await navigateBy(() => page.getByRole("link", { name: "Compare" }).click());
  assert.deepEqual(await readChange(), [[VALLEY], ["38.6"], ["386.0"]]);
});

test("an old revision's page keeps its rows, and links to the latest", async () => {
  await openPage("top?ranking=rainiest&at=v1");
  assert.equal((await readColumn("Leaderboard", "value"))[0], "386.0");
  await navigateBy(() => page.reload());
  assert.equal((await readColumn("Leaderboard", "value"))[0], "386.0");
  await navigateBy(() => page.getByRole("link", { name: "Go to the latest" }).click());
  assert.notEqual((await readColumn("Leaderboard", "value"))[0], "386.0");
});

test("the Arrow reader gives the values of the format JSON", async () => {
  const reviveNumber = (_, value, { source }) =>
    typeof value === "number" && !source.includes("e") ? parseExactNumber(source) : value;
  for (const request of [
    "show?table=samples&day=2024-01-01",
    "show?table=stations",
    "show?table=air_temp&day=2024-07-04",
    "diff?table=tmax&old=2024-01-16&new=2024-01-17",
    // This has several batches.
    "history?table=tmax",
  ]) {
    const fetchFormat = (format) => fetch(`${server.url}api/${request}&${format}`);
    const table = new ArrowTable(await (await fetchFormat("format=arrow")).arrayBuffer());
    const { columns, rows } = JSON.parse(await (await fetchFormat("metadata=true")).text(), reviveNumber);
    assert.notEqual(rows.length, 0, request);
    assert.deepEqual([table.columns, table.toRows()], [columns, rows], request);
  }
});

test("long numbers keep their digits, and a legend's labels differ", async () => {
  await openPage("day?table=samples&column=level");
  assert.deepEqual(await readColumn("Rows", "amount"), ["1234567890123456.75", "12.50", "-0.05"]);
  assert.deepEqual(await readColumn("Rows", "count"), ["9007199254740993", "-3"]);
  await openPage(`sql?query=${encodeURIComponent("SELECT CAST('1234567890123456.75' AS DECIMAL(19, 2)) AS n")}`);
  assert.deepEqual(await readColumn("Result", "n"), ["1234567890123456.75"]);
  await openPage("day?table=grid&column=pressure");
  assert.deepEqual((await page.locator(".color-legend small").allTextContents()).slice(0, 2), ["100.001", "100.002"]);
});

test("a map finds a listed station among unlisted keys", async () => {
  await openPage("day?table=samples&column=level");
  await assertText("figcaption .note", /^1 station\. Left out .*: 3\./);
  await page.locator("canvas").hover();
  await assertText(".tooltip", new RegExp(`\n${VALLEY}\n100`));
});

test("a dense map has every point when it is marked as drawn", async () => {
  await page.addInitScript(() => {
    const mark = performance.mark.bind(performance);
    performance.mark = (name) => {
      globalThis.imageAtMark = document.querySelector("figure:has(.color-legend) canvas")?.toDataURL();
      return mark(name);
    };
  });
  await page.goto(`${server.url}day?table=grid&column=value`);
  await waitUntilDrawn(page);
  assert.ok(await page.locator("canvas").evaluate((canvas) => canvas.toDataURL() === globalThis.imageAtMark));
  const colors = await page
    .locator(".color-legend span")
    .evaluateAll((bins) => bins.map(({ style }) => style.background));
  const [west, east] = await Promise.all(
    [colors[0], colors.at(-1)].map((color) => findPixels(color.match(/\d+/g).map(Number))),
  );
  // Each point is a square with sides of 5 pixels.
  assert.deepEqual([west.length, east.length], Array(2).fill((25 * GRID_CELL_COUNT) / 2));
  assert.ok(west.at(-1).x < east[0].x);
});

test("a key with an outer space has its own values", async () => {
  await openPage("day?table=samples&column=level");
  await navigateBy(() => page.locator('td[data-column="site"] a').first().click());
  assert.deepEqual(await readColumn("Values", "samples"), ["100.001"]);
  await assertText('section[aria-label="Values"]', /A command cannot select/);
});

test("a page that is left changes neither the content nor the URL of the next", async () => {
  const { promise: heldRoute, resolve } = Promise.withResolvers();
  // A fake clock cannot be uninstalled, so this test has its own page.
  await using ownPage = await browser.newPage();
  await ownPage.clock.install();
  await ownPage.goto(`${server.url}day?table=tmax&day=2024-01-16`);
  await waitUntilDrawn(ownPage);
  await ownPage.clock.pauseAt(Date.now() + 3_600_000);
  await ownPage.route(/api\/show.*day=2024-01-17/, resolve, { times: 1 });
  await ownPage.locator("canvas").press("+");
  await ownPage.evaluate(() => location.assign("day?table=tmax&day=2024-01-17"));
  const route = await heldRoute;
  // The zoom is saved after 250 ms, and the old page is removed after 400 ms.
  await ownPage.clock.runFor(300);
  assert.equal(await ownPage.evaluate(() => new URLSearchParams(location.search).get("view")), null);
  await ownPage.evaluate(() => location.assign("day?table=tmax&day=2024-01-18"));
  await ownPage.clock.resume();
  await waitUntilDrawn(ownPage);
  await route.continue();
  assert.match(await ownPage.locator("h1").innerText(), /18 January 2024/);
  const rows = JSON.parse(runCommand(directory, "show", "tmax", "2024-01-18", "-r", "json"));
  assert.deepEqual(
    (await ownPage.locator('td[data-column="value"]').allTextContents()).map(Number),
    rows.map(({ value }) => value),
  );
});

test("an unknown revision does not keep the label of the previous one", async () => {
  await openPage("revisions");
  await openPage("revisions?at=nowhere");
  assert.equal(await page.locator("#revision").textContent(), "");
});

test("the SQL console runs, reports and cancels queries", async () => {
  const submitQuery = (query) =>
    page
      .getByLabel("Query")
      .fill(query)
      .then(() => page.keyboard.press("Control+Enter"));
  await openPage("sql");
  await navigateBy(() => submitQuery("SELECT nothing FROM tmax"));
  await assertText("[role=alert]", /nothing[\s\S]*Correct the query/);
  await submitQuery(RUNAWAY_QUERY);
  await page.getByRole("button", { name: "Cancel" }).click();
  await assertText("[role=status]", /^Cancelled/);
  // The server runs one query at a time, so this also shows that the last one has ended.
  await navigateBy(() => submitQuery("SELECT 9007199254740993 + value AS n FROM generate_series(0, 9999)"));
  assert.equal((await readColumn("Result", "n"))[0], "9007199254740993");
  await page.getByRole("button", { name: "Next" }).click();
  await assertText(".pager", /21–40 of the first 5,000 rows/);
});

test("empty and error states say what to do", async () => {
  for (const [path, pattern] of [
    ["day?table=tmax&day=2022-01-01", /Go to 31 December 2020/],
    ["day?table=gauges&day=2024-01-17", /no rows on this day[\s\S]*Go to 1 January 2024[\s\S]*Go to 20 February 2024/],
    ["day?table=tmx", /tmax[\s\S]*the list of tables/],
    ["day?at=nowhere", /nowhere[\s\S]*Open the latest revision/],
    ["station?station=XAC00000077", /Search for the station/],
    [`station?station=${VALLEY}&by=season`, /expected one of day, month, year/],
    ["stations?search=nowhere", /Try fewer words/],
    ["changes?table=tmax", /Remove a filter/],
    ["top?table=tmax&to=1900", /Widen the period/],
  ]) {
    await openPage(path);
    await assertText(".state", pattern);
  }
  runCommand(directory, "init", "empty");
  const emptyServer = await startServer(BINARY, join(directory, "empty"));
  try {
    await page.goto(emptyServer.url);
    await waitUntilDrawn(page);
    await assertText(".state", /daybook import/);
  } finally {
    emptyServer.stop();
  }
});
