// Prints the median milliseconds from navigation to a drawn page, with an empty HTTP cache.
//
//   node bench/page_times.js URL REPEATS

import { setTimeout } from "node:timers/promises";
import { launchBrowser } from "../server/tests/browser.js";

// A new window loads Chromium's own address bar, which occupies a core for most of a second.
const WINDOW_STARTUP_MS = 1500;

const [url, repeats] = process.argv.slice(2);
const browser = await launchBrowser();
const times = [];
try {
  for (let run = 0; run <= Number(repeats); run++) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    await setTimeout(WINDOW_STARTUP_MS);
    await page.goto(url);
    // Polling for the end would take CPU time from the page.
    await page.evaluate(() =>
      new Promise((resolve) => new PerformanceObserver(resolve).observe({ type: "mark", buffered: true })).then(
        () => {},
      ),
    );
    if ((await page.locator("canvas").count()) !== 1) throw new Error(await page.locator("main").innerText());
    times.push(await page.evaluate(() => performance.getEntriesByName("page-drawn")[0].startTime));
    await page.close();
  }
} finally {
  await browser.close();
}
// The first run warms up the browser and the server.
const sortedTimes = times.slice(1).sort((a, b) => a - b);
console.log(sortedTimes[sortedTimes.length >> 1]);
