// Starts the server and Chromium, for the tests and the benchmark.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

/** Resolves to the server's `url`, and a function that stops it. */
export async function startServer(binary, repository, options = []) {
  const server = spawn(binary, ["-C", repository, "serve", "--port", "0", ...options], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  const [line] = await once(createInterface(server.stderr), "line");
  const url = line.match(/http:\S+$/)?.[0];
  if (!url) throw new Error(`daybook serve did not start: ${line}`);
  return { url, stop: () => server.kill() };
}

/** Launches the system's Chromium, which can then reach no host but loopback. */
export function launchBrowser() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
}

export function waitUntilDrawn(page) {
  return page.waitForSelector("main[aria-busy=false]");
}
