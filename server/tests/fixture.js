// The repository that the pages are tested on.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

const PROJECT = resolve(import.meta.dirname, "../..");
const MS_PER_DAY = 86_400_000;

export const BINARY = resolve(PROJECT, process.env.CARGO_TARGET_DIR ?? "target", "debug/daybook");
export const ENVIRONMENT = {
  ...process.env,
  PATH: `${dirname(BINARY)}:${process.env.PATH}`,
  DAYBOOK_AUTHOR: "Ada <ada@example.org>",
  DAYBOOK_CACHE_MB: "0",
};
export const MARKUP = `<img src=x onerror="alert(1)">'$(id), b`;
export const VALLEY = "XAC00000002";
export const GRID_CELL_COUNT = 5000;
export const AIRPORT = "99000299999";
/** It warms by exactly 1 °C a decade, and has no rows in 2010. */
export const LONG_STATION = "XAC00000009";

export function runCommand(directory, ...words) {
  return execFileSync(BINARY, words, { cwd: directory, env: ENVIRONMENT, encoding: "utf8", stdio: "pipe" });
}

function formatLongRecord() {
  const lines = [];
  for (let time = Date.UTC(1991, 0); time < Date.UTC(2021, 0); time += MS_PER_DAY) {
    const date = new Date(time);
    const tenths = 100 + date.getUTCMonth() * 10 + date.getUTCFullYear() - 1991;
    const day = date.toISOString().slice(0, 10).replaceAll("-", "");
    if (date.getUTCFullYear() !== 2010) lines.push(`${LONG_STATION},${day},TMAX,${tenths},,,a,\n`);
  }
  return lines.join("");
}

/** Too many cells for circles. The value is 1 in the western half, and 9 in the eastern. */
function formatGrid() {
  const formatCell = (_, cell) =>
    `${cell},2024-01-01,${Math.floor(cell / 100)},${cell % 100},${cell % 100 < 50 ? 1 : 9},100.00${cell % 10}\n`;
  return `cell,date,latitude,longitude,value,pressure\n${Array.from({ length: GRID_CELL_COUNT }, formatCell).join("")}`;
}

/** Every type, and keys that differ only in spaces. Of the keys, `stations` lists only one. */
const SAMPLES = `site,date,level,flag,since,seen,ratio,amount,count,remark
" roof",2024-01-01,100.001,true,2020-01-02,2020-01-02T03:04:05.25Z,1e300,1234567890123456.75,9007199254740993,é😀
A,2024-01-01,100.002,,,2020-01-02T03:04:05Z,,,,
${VALLEY},2024-01-01,100.003,true,,,,12.5,,
roof,2024-01-01,100.009,false,1900-01-01,1960-01-02T03:04:05.000001Z,1e-9,-0.05,-3,plain
`;

export function createRepository(directory) {
  const run = (...words) => runCommand(directory, ...words);
  const key = `"${MARKUP.replaceAll('"', '""')}"`;
  const gauges = [`${key},2024-01-01,1.5`, `${key},2024-02-20,2.5`, "roof,2024-02-20,4.0"];
  writeFileSync(join(directory, "long.csv"), formatLongRecord());
  writeFileSync(join(directory, "gauges.csv"), `site,date,level\n${gauges.join("\n")}\n`);
  const ships = ["Beagle,2024-01-01,10,20,3.5", "Beagle,2024-01-02,11,21,5.0"];
  writeFileSync(join(directory, "ships.csv"), `ship,date,latitude,longitude,swell\n${ships.join("\n")}\n`);
  writeFileSync(join(directory, "garden.csv"), "time,level\n2024-01-01T06:00:00Z,1.5\n2024-01-02T06:00:00Z,2.5\n");
  writeFileSync(join(directory, "grid.csv"), formatGrid());
  writeFileSync(join(directory, "samples.csv"), SAMPLES);
  run("init");
  run("import", "table", "grid", "grid.csv", "--key", "cell", "--date-column", "date");
  run("import", "table", "samples", "samples.csv", "--key", "site", "--date-column", "date");
  run("import", "table", "garden", "garden.csv", "--key", "time", "--date-column", "time");
  run("import", "table", "ships", "ships.csv", "--key", "ship", "--date-column", "date");
  run("import", "ghcn", join(PROJECT, "examples/ghcn"), "long.csv");
  run("import", "isd", join(PROJECT, "examples/isd"));
  run("import", "table", "gauges", "gauges.csv", "--key", "site", "--date-column", "date");
  run("tag", "v1");
  run("branch", "unchecked");
  run("correct", "prcp", "--station", VALLEY, "--day", "2024-01-17", "--set", "value=38.6", "-m", MARKUP);
}
