// Coastlines and borders, in the Miller projection: x is degrees east, and y grows southwards.

import { ApiError } from "../lib/api.js";

const RADIANS_PER_DEGREE = Math.PI / 180;

let worldRequest = null;

export function projectLatitude(latitude) {
  return (-1.25 * Math.asinh(Math.tan(0.8 * latitude * RADIANS_PER_DEGREE))) / RADIANS_PER_DEGREE;
}

export function loadWorld() {
  worldRequest ??= fetch("assets/world.svg")
    .then((response) => response.text())
    .then((svg) => new World(svg))
    .catch(() => {
      worldRequest = null;
      throw new ApiError({ kind: { type: "network" }, message: "the server did not send the map's outline" });
    });
  return worldRequest;
}

class World {
  #degreesPerUnit;
  #outlines;
  #pathsByTolerance = new Map();

  constructor(svg) {
    this.#degreesPerUnit = Number(svg.match(/scale\(([\d.]+)\)/)[1]);
    this.#outlines = ["land", "borders"].map((className) => parseLines(svg, className));
  }

  /** Returns the paths of the land and of the borders, without details of less than a pixel. */
  getPaths(pixelsPerDegree) {
    const tolerance = 2 ** Math.max(0, Math.floor(-Math.log2(pixelsPerDegree * this.#degreesPerUnit) + 0.5));
    if (!this.#pathsByTolerance.has(tolerance)) {
      const paths = this.#outlines.map((lines) => createPath(lines, this.#degreesPerUnit, tolerance));
      this.#pathsByTolerance.set(tolerance, paths);
    }
    return this.#pathsByTolerance.get(tolerance);
  }
}

/** Returns the integers of each line of a path: an absolute point, and then relative steps. */
function parseLines(svg, className) {
  const lines = svg.match(`class="${className}" d="M([^"]*)"`)[1].split("M");
  return lines.map(parseIntegers);
}

/** A regular expression would allocate a string for each of its many numbers. */
function parseIntegers(text) {
  const integers = [];
  for (let index = 0, sign = 1, magnitude = -1; index <= text.length; index++) {
    const digit = index < text.length ? text.charCodeAt(index) - 48 : -1;
    if (digit >= 0 && digit <= 9) {
      magnitude = Math.max(0, magnitude) * 10 + digit;
      continue;
    }
    if (magnitude >= 0) integers.push(sign * magnitude);
    sign = text[index] === "-" ? -1 : 1;
    magnitude = -1;
  }
  return integers;
}

/** Omits each point that is less than `tolerance` units from the previous one, except a line's last. */
function createPath(lines, degreesPerUnit, tolerance) {
  const path = new Path2D();
  for (const numbers of lines) {
    let east = numbers[0];
    let south = numbers[1];
    path.moveTo(east * degreesPerUnit, projectLatitude(-south * degreesPerUnit));
    for (let index = 2, eastStep = 0, southStep = 0; index < numbers.length; index += 2) {
      eastStep += numbers[index];
      southStep += numbers[index + 1];
      if (eastStep * eastStep + southStep * southStep < tolerance * tolerance && index + 2 < numbers.length) continue;
      east += eastStep;
      south += southStep;
      eastStep = southStep = 0;
      path.lineTo(east * degreesPerUnit, projectLatitude(-south * degreesPerUnit));
    }
  }
  return path;
}
