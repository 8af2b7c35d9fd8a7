// A zoomable time series, with its gaps, normals, trend and corrections.

import { html } from "../lib/dom.js";
import { clamp, formatDay, formatTickValue, listMultiples, MS_PER_DAY, roundUpStep } from "../lib/format.js";
import { createViewport, parseView } from "./viewport.js";

const MARGIN = { left: 52, right: 12, top: 46, bottom: 26 };
const COLORS = { series: "#2f86bd", gap: "#e6e9ed", normal: "#1d2733", trend: "#d55e00", correction: "#b5179e" };
const MS_PER_MONTH = 30.437 * MS_PER_DAY;
const MIN_NORMAL_PIXELS_PER_MONTH = 2;
const MIN_TICK_PIXELS = 85;
const MIN_VISIBLE_STEPS = 5;
const CORRECTION_PICK_PIXELS = 10;

/**
 * `series` has `times`, in milliseconds and with the end of the last step appended, and `values`,
 * with NaN for gaps. `layers` has the optional `normal` and `trend`, each with a `label` and
 * `getValue(time)`, and `corrections`, each with an `index`, a `sourceValue` and tooltip `lines`.
 */
export function createChart(series, layers, { title, unit, hasBars, view, describeStep }) {
  const scene = new ChartScene(series, layers, { unit, hasBars, describeStep }, parseView(view, 2));
  const createKey = (name, label) => label && html.span(html.i({ class: name, style: { color: COLORS[name] } }), label);
  return html.figure(
    { class: "card" },
    createViewport(scene, { className: "chart", label: `Chart of ${title}` }),
    html.figcaption(
      { class: "chart-legend" },
      createKey("series", title),
      createKey("gap", series.values.includes(Number.NaN) && "No value"),
      createKey("normal", layers.normal?.label),
      createKey("trend", layers.trend?.label),
      createKey("correction", layers.corrections.length > 0 && "Correction (ring: the source's value)"),
    ),
  );
}

class ChartScene {
  constructor({ times, values }, layers, options, view) {
    Object.assign(this, { times, values, layers, ...options });
    this.reset();
    if (view) this.#setRange(view[0] * MS_PER_DAY, (view[1] - view[0]) * MS_PER_DAY);
  }

  #setRange(start, requestedSpan) {
    const [first, last] = [this.times[0], this.times.at(-1)];
    const span = clamp(requestedSpan, MIN_VISIBLE_STEPS * (this.times[1] - first), last - first);
    this.start = clamp(start, first, last - span);
    this.span = span;
  }

  #toX(time) {
    return MARGIN.left + ((time - this.start) / this.span) * this.plotWidth;
  }

  #toTime(x) {
    return this.start + ((x - MARGIN.left) / this.plotWidth) * this.span;
  }

  #toY(value) {
    return MARGIN.top + ((this.high - value) / (this.high - this.low)) * this.plotHeight;
  }

  #getStepX(index) {
    return this.#toX((this.times[index] + this.times[index + 1]) / 2);
  }

  /** Returns the index of the step that contains `time`, or of the nearest one. */
  #findStep(time) {
    let [low, high] = [0, this.values.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.times[middle] <= time) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  draw(context, width, height) {
    this.plotWidth = width - MARGIN.left - MARGIN.right;
    this.plotHeight = height - MARGIN.top - MARGIN.bottom;
    const [first, last] = [this.#findStep(this.start), this.#findStep(this.start + this.span)];
    this.visibleCorrections = this.layers.corrections.filter(({ index }) => index >= first && index <= last);
    this.#fitValues(first, last);
    this.#drawGaps(context, first, last);
    this.#drawAxes(context);
    context.beginPath();
    context.rect(MARGIN.left, MARGIN.top - 8, this.plotWidth, this.plotHeight + 16);
    context.clip();
    this.#drawSeries(context, Math.max(0, first - 1), Math.min(this.values.length - 1, last + 1));
    this.#drawLayers(context);
    this.#drawCorrections(context);
  }

  #fitValues(first, last) {
    let [low, high] = this.hasBars ? [0, 0] : [Infinity, -Infinity];
    const includeValue = (value) => {
      if (value < low) low = value;
      if (value > high) high = value;
    };
    this.values.subarray(first, last + 1).forEach(includeValue);
    for (const { sourceValue } of this.visibleCorrections) includeValue(sourceValue);
    for (const time of this.#listNormalMonths()) includeValue(this.layers.normal.getValue(time));
    if (low > high) [low, high] = [0, 1];
    const padding = (high - low) * 0.05 || Math.abs(high) * 0.1 || 1;
    [this.low, this.high] = [this.hasBars && low === 0 ? 0 : low - padding, high + padding];
  }

  /** Returns the start of each visible month, or none if the normals would hide the series. */
  #listNormalMonths() {
    const isLegible = (this.plotWidth * MS_PER_MONTH) / this.span >= MIN_NORMAL_PIXELS_PER_MONTH;
    return this.layers.normal && isLegible
      ? listMonths(this.start - 31 * MS_PER_DAY, this.start + this.span + 31 * MS_PER_DAY, 1)
      : [];
  }

  #drawGaps(context, first, last) {
    context.fillStyle = COLORS.gap;
    for (let index = first; index <= last; index++) {
      if (!Number.isNaN(this.values[index])) continue;
      const left = Math.max(MARGIN.left, this.#toX(this.times[index]));
      while (index < last && Number.isNaN(this.values[index + 1])) index++;
      const right = Math.min(MARGIN.left + this.plotWidth, this.#toX(this.times[index + 1]));
      context.fillRect(left, MARGIN.top, Math.max(0.5, right - left), this.plotHeight);
    }
  }

  #drawAxes(context) {
    Object.assign(context, { font: "12px system-ui, sans-serif", textAlign: "right", textBaseline: "middle" });
    const drawTick = (label, labelPosition, gridLine) => {
      context.fillStyle = "rgb(29 39 51 / 0.09)";
      context.fillRect(...gridLine);
      context.fillStyle = "#556270";
      context.fillText(label, ...labelPosition);
    };
    for (const value of listMultiples(this.low, this.high, roundUpStep((this.high - this.low) / 8))) {
      const y = Math.round(this.#toY(value));
      drawTick(formatTickValue(value), [MARGIN.left - 8, y], [MARGIN.left, y, this.plotWidth, 1]);
    }
    context.fillText(this.unit ?? "", MARGIN.left - 8, MARGIN.top - 20);
    context.textAlign = "center";
    for (const [time, label] of listTimeTicks(this.start, this.span, this.plotWidth / MIN_TICK_PIXELS)) {
      const x = Math.round(this.#toX(time));
      const labelX = Math.min(
        x,
        MARGIN.left + this.plotWidth + MARGIN.right - context.measureText(label).width / 2 - 2,
      );
      drawTick(label, [labelX, MARGIN.top + this.plotHeight + 15], [x, MARGIN.top, 1, this.plotHeight]);
    }
  }

  #drawSeries(context, first, last) {
    const stepPixels = this.#toX(this.times[first + 1]) - this.#toX(this.times[first]);
    context.fillStyle = context.strokeStyle = COLORS.series;
    if (stepPixels < 0.5) return this.#drawPixelRanges(context, first, last);
    const line = new Path2D();
    for (let index = first; index <= last; index++) {
      const [x, y] = [this.#getStepX(index), this.#toY(this.values[index])];
      if (Number.isNaN(y)) continue;
      if (this.hasBars) {
        const barWidth = Math.max(1, stepPixels * 0.8);
        context.fillRect(x - barWidth / 2, y, barWidth, this.#toY(0) - y);
        continue;
      }
      const [hasPrevious, hasNext] = [index - 1, index + 1].map((other) => Number.isFinite(this.values[other]));
      line[hasPrevious ? "lineTo" : "moveTo"](x, y);
      if (stepPixels > 8 || !(hasPrevious || hasNext)) drawCircle(context, x, y, stepPixels > 8 ? 2.5 : 1.2, "fill");
    }
    Object.assign(context, { lineWidth: stepPixels > 3 ? 1.5 : 1, lineJoin: "round" });
    context.stroke(line);
  }

  /** Draws each pixel column's lowest to highest value, so that no extreme is lost. */
  #drawPixelRanges(context, first, last) {
    for (let index = first; index <= last;) {
      const x = Math.floor(this.#getStepX(index));
      let [low, high] = [Infinity, -Infinity];
      // The previous value joins the columns.
      for (let other = Math.max(0, index - 1); other <= last && this.#getStepX(other) < x + 1; index = ++other) {
        if (this.values[other] < low) low = this.values[other];
        if (this.values[other] > high) high = this.values[other];
      }
      if (low > high) continue;
      const top = this.#toY(high);
      context.fillRect(x, top, 1, Math.max(1, this.#toY(this.hasBars ? Math.min(0, low) : low) - top));
    }
  }

  #drawLayers(context) {
    const { normal, trend } = this.layers;
    const months = this.#listNormalMonths();
    context.beginPath();
    for (const [index, time] of months.slice(0, -1).entries()) {
      const y = this.#toY(normal.getValue(time));
      context[index && !Number.isNaN(normal.getValue(months[index - 1])) ? "lineTo" : "moveTo"](this.#toX(time), y);
      context.lineTo(this.#toX(months[index + 1]), y);
    }
    Object.assign(context, { strokeStyle: COLORS.normal, lineWidth: months.length > 120 ? 0.6 : 1.3 });
    context.stroke();
    if (normal && !months.length) {
      Object.assign(context, { fillStyle: "#556270", textAlign: "left" });
      context.fillText("Zoom in to see the normals", MARGIN.left + 6, MARGIN.top);
    }
    if (!trend) return;
    context.beginPath();
    for (const time of [this.start, this.start + this.span])
      context.lineTo(this.#toX(time), this.#toY(trend.getValue(time)));
    Object.assign(context, { strokeStyle: COLORS.trend, lineWidth: 2 });
    context.stroke();
  }

  /** A deleted value is marked at the source's value, or else on the axis. */
  #locateCorrection({ index, sourceValue }) {
    return {
      x: this.#getStepX(index),
      y: this.#toY([this.values[index], sourceValue, this.low].find(Number.isFinite)),
    };
  }

  #drawCorrections(context) {
    Object.assign(context, { strokeStyle: COLORS.correction, fillStyle: COLORS.correction, lineWidth: 1.5 });
    for (const correction of this.visibleCorrections) {
      const { x, y } = this.#locateCorrection(correction);
      if (Number.isFinite(correction.sourceValue)) {
        const sourceY = this.#toY(correction.sourceValue);
        context.fillRect(x - 0.5, y, 1, sourceY - y);
        drawCircle(context, x, sourceY, 4.5, "stroke");
      }
      if (!Number.isFinite(correction.sourceValue) || Number.isFinite(this.values[correction.index]))
        drawCircle(context, x, y, 4.5, "fill");
    }
  }

  pan(right) {
    this.#setRange(this.start - (right / this.plotWidth) * this.span, this.span);
  }

  zoom(factor, x) {
    const [anchor, { start, span }] = [this.#toTime(x), this];
    this.#setRange(start, span / factor);
    this.#setRange(anchor - ((anchor - start) * this.span) / span, this.span);
    return this.span !== span;
  }

  reset() {
    this.#setRange(-Infinity, Infinity);
  }

  /** The first and the last visible time, in days since 1970. */
  formatView() {
    const isWhole = this.span === this.times.at(-1) - this.times[0];
    return isWhole
      ? null
      : [this.start, this.start + this.span].map((time) => (time / MS_PER_DAY).toFixed(2)).join("_");
  }

  findItem(x, y) {
    if (x < MARGIN.left || y < MARGIN.top - CORRECTION_PICK_PIXELS) return null;
    const measureDistance = (correction) => Math.abs(this.#getStepX(correction.index) - x);
    const [nearest] = this.visibleCorrections
      .filter((correction) => measureDistance(correction) < CORRECTION_PICK_PIXELS)
      .sort((a, b) => measureDistance(a) - measureDistance(b));
    const index = nearest?.index ?? this.#findStep(this.#toTime(x));
    const { lines, url } = this.describeStep(index);
    const position = this.#locateCorrection(nearest ?? { index });
    return { ...position, url, lines: [...lines, ...(nearest?.lines ?? [])] };
  }
}

function drawCircle(context, x, y, radius, method) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context[method]();
}

/** Returns the start of every `step`th month from `start` to `end`. */
function listMonths(start, end, step) {
  const [first, last] = [start, end]
    .map((time) => new Date(time))
    .map((date) => date.getUTCFullYear() * 12 + date.getUTCMonth());
  const toTime = (month) => new Date(0).setUTCFullYear(Math.floor(month / 12), month % 12);
  return listMultiples(first, last, step)
    .map(toTime)
    .filter((time) => time >= start);
}

/** Returns at most `maxCount` pairs of a time and its label. */
function listTimeTicks(start, span, maxCount) {
  const minDays = span / MS_PER_DAY / maxCount;
  if (minDays > 14) {
    const step = [1, 2, 3, 6].find((months) => months * 30 >= minDays) ?? 12 * roundUpStep(Math.max(1, minDays / 365));
    return listMonths(start, start + span, step).map((time) => [time, formatDay(time).slice(0, step < 12 ? 7 : 4)]);
  }
  const step = [1 / 24, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 7, 14].find((days) => days >= minDays) * MS_PER_DAY;
  const formatTick = (time) => (time % MS_PER_DAY ? new Date(time).toISOString().slice(11, 16) : formatDay(time));
  return listMultiples(start, start + span, step).map((time) => [time, formatTick(time)]);
}
