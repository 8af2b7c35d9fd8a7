// Colour scales with discrete bins, and their legends.

import { html } from "../lib/dom.js";
import { formatTickValue, listMultiples, roundUpStep } from "../lib/format.js";

const RAMPS = {
  temperature: ["#2b3a8f", "#3f7fc1", "#8cc5dd", "#f5e58c", "#f7a24b", "#dd4a2e", "#8e0f2b"],
  difference: ["#1c4f9c", "#5b9fd1", "#dcdad2", "#e8845c", "#a5152a"],
  amount: ["#d3cdb9", "#9fd3b4", "#3fb0c2", "#2470b5", "#35308f", "#a3169b"],
  sequential: ["#f2d53c", "#6cc663", "#22988b", "#35608d", "#46186a"],
  highest: ["#f8d568", "#f2913d", "#d43d2a", "#6d0a26"],
  lowest: ["#1b2466", "#2f69b3", "#6db4d9", "#c9e8ee"],
  direction: ["#3f6fc4", "#2fa58a", "#e0b12f", "#d1495b", "#8a56b8"],
};
const MAX_BIN_COUNT = 10;

/**
 * Returns `{ thresholds, colors, unit }`. A value's bin is the number of thresholds at or below it.
 * `emphasis` is "highest" or "lowest" if those values must not be hidden by others.
 */
export function createColorScale(values, unit, { isDifference, ranking } = {}) {
  const sorted = new Float64Array(values).sort();
  const getQuantile = (fraction) => sorted[Math.round(fraction * (sorted.length - 1))];
  const createScale = (ramp, thresholds) => ({ thresholds, unit, colors: sampleRamp(ramp, thresholds.length + 1) });
  // Outliers must not determine the width of the bins.
  const [low, high] =
    getQuantile(0.01) < getQuantile(0.99) ? [getQuantile(0.01), getQuantile(0.99)] : [sorted[0], sorted.at(-1)];
  if (isDifference) {
    const step = roundUpStep((Math.max(-low, high) || 1) / 10);
    return createScale(
      RAMPS.difference,
      [-7, -5, -3, -1, 1, 3, 5, 7].map((factor) => Number((factor * step).toPrecision(12))),
    );
  }
  if (unit === "°") return createScale(RAMPS.direction, listMultiples(45, 315, 45));
  if (sorted[0] === 0 && high > 0 && getQuantile(0.5) < high / 10) {
    // Amounts such as rain are mostly zero, with a long tail.
    const thresholds = [roundUpStep(high)];
    while (thresholds.length < 8) thresholds.unshift(Number(roundUpStep(thresholds[0] / 2.6).toPrecision(1)));
    return { ...createScale(RAMPS.amount, thresholds), emphasis: "highest" };
  }
  const padding = low === high ? Math.abs(high) / 2 || 1 : 0;
  const step = roundUpStep((high - low + 2 * padding) / MAX_BIN_COUNT);
  const thresholds = listMultiples(low - padding + step / 100, high + padding, step);
  const ramp = RAMPS[ranking] ?? (/^°[CF]$/.test(unit) ? RAMPS.temperature : RAMPS.sequential);
  return { ...createScale(ramp, thresholds), emphasis: ranking };
}

export function findBin({ thresholds }, value) {
  let bin = 0;
  while (bin < thresholds.length && thresholds[bin] <= value) bin++;
  return bin;
}

function sampleRamp(ramp, count) {
  const readChannel = (color, offset) => Number.parseInt(color.slice(offset, offset + 2), 16);
  return Array.from({ length: count }, (_, index) => {
    const position = (index / (count - 1)) * (ramp.length - 1);
    const [from, to, weight] = [ramp[Math.floor(position)], ramp[Math.ceil(position)], position % 1];
    const mixChannel = (offset) =>
      Math.round(readChannel(from, offset) * (1 - weight) + readChannel(to, offset) * weight);
    return `rgb(${[1, 3, 5].map(mixChannel).join(" ")})`;
  });
}

export function createColorLegend({ thresholds, colors, unit }, title) {
  const createBin = (background, index) =>
    html.span({ style: { background } }, index > 0 && html.small(formatTickValue(thresholds[index - 1])));
  return html.div(
    { class: "color-legend" },
    html.b(unit ? `${title} (${unit})` : title),
    html.div(colors.map(createBin)),
  );
}
