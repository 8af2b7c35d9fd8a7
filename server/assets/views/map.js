// Stations on a map, coloured by value.

import { html } from "../lib/dom.js";
import { clamp } from "../lib/format.js";
import { createColorLegend, createColorScale, findBin } from "./colors.js";
import { createViewport, parseView } from "./viewport.js";
import { projectLatitude } from "./world.js";

const [NORTH, SOUTH] = [projectLatitude(90), projectLatitude(-90)];
const MIN_SPAN_DEGREES = 0.2;
const MIN_FITTED_SPAN_DEGREES = 12;
const PICK_RADIUS_PIXELS = 14;
// Beyond this many visible points, circles would be slow and would hide each other.
const MAX_CIRCLE_COUNT = 4000;
const PASS_COUNT = 16;

/** Projects the rows that have a position and a number. Point `i` is row `rowIndexes[i]`. */
export function createPoints(latitudes, longitudes, rowValues) {
  const [xs, ys, values] = Array.from({ length: 3 }, () => new Float64Array(rowValues.length));
  const rowIndexes = new Uint32Array(rowValues.length);
  let count = 0;
  for (let row = 0; row < latitudes.length; row++) {
    const latitude = latitudes[row];
    const longitude = longitudes[row];
    const hasPosition = Number.isFinite(latitude) && Number.isFinite(longitude) && Math.abs(latitude) <= 90;
    if (!hasPosition || !Number.isFinite(rowValues[row])) continue;
    xs[count] = longitude > 180 ? longitude - 360 : longitude;
    ys[count] = projectLatitude(latitude);
    values[count] = rowValues[row];
    rowIndexes[count++] = row;
  }
  return { count, xs, ys, rowIndexes, values: values.subarray(0, count) };
}

/** `describePoint(rowIndex, value)` returns a point's tooltip `lines` and its `url`. */
export function createMap(world, points, { title, unit, isDifference, ranking, view, describePoint, caption }) {
  const colorScale = createColorScale(points.values, unit, { isDifference, ranking });
  const scene = new MapScene(world, points, colorScale, describePoint, parseView(view, 3));
  return html.figure(
    { class: "card" },
    createViewport(scene, { className: "map", label: `Map of ${title}` }),
    html.figcaption(
      createColorLegend(colorScale, title),
      html.p({ class: "note" }, caption, " Borders: Natural Earth."),
    ),
  );
}

class MapScene {
  constructor(world, points, colorScale, describePoint, view) {
    Object.assign(this, { world, points, describePoint, colors: colorScale.colors, bounds: findBounds(points) });
    Object.assign(this, sortByBin(points, colorScale));
    /** The centre and the width in degrees. Null fits the points. */
    this.view = view;
  }

  #resolveView() {
    const [x, y, requestedSpan] = this.view ?? this.#fitPoints();
    const aspect = this.width / this.height;
    const span = clamp(requestedSpan, MIN_SPAN_DEGREES, Math.max(360, (SOUTH - NORTH) * aspect));
    const clampCenter = (value, limit, extent) =>
      clamp(value, Math.min(0, extent / 2 - limit), Math.max(0, limit - extent / 2));
    return [clampCenter(x, 180, span), clampCenter(y, SOUTH, span / aspect), span];
  }

  #fitPoints() {
    const { west, east, north, south } = this.bounds;
    const aspect = this.width / this.height;
    const span = 1.25 * Math.max(east - west, Math.max(south - north, MIN_FITTED_SPAN_DEGREES) * aspect);
    if (span < 360) return [(west + east) / 2, (north + south) / 2, span];
    // The poles may be cut off, as the projection stretches them most.
    return [0, projectLatitude(20), 360];
  }

  /** Returns the pixels per degree, and the pixel position of the origin. */
  #getTransform() {
    const [x, y, span] = this.#resolveView();
    const scale = this.width / span;
    return { scale, left: this.width / 2 - x * scale, top: this.height / 2 - y * scale };
  }

  draw(context, width, height) {
    Object.assign(this, { width, height });
    const { scale, left, top } = this.#getTransform();
    const [land, borders] = this.world.getPaths(scale * devicePixelRatio);
    context.save();
    context.transform(scale, 0, 0, scale, left, top);
    context.beginPath();
    context.rect(-180, NORTH, 360, SOUTH - NORTH);
    context.clip();
    context.fillStyle = "#fbfaf6";
    context.fill(land, "evenodd");
    // A line of at most one device pixel is drawn much faster than a wider one.
    context.lineWidth = 0.9 / scale / devicePixelRatio;
    context.strokeStyle = "#8fa1b1";
    context.stroke(land);
    context.strokeStyle = "#b4b0a4";
    context.stroke(borders);
    context.restore();

    const markers = this.#listVisibleMarkers(scale, left, top);
    const radius = clamp(Math.sqrt((width * height) / markers.count) / 5, 0.9, 6);
    (markers.count > MAX_CIRCLE_COUNT ? drawSquares : drawCircles)(context, markers, this.colors, radius);
  }

  /** Returns the pixel positions and the bins of the points in view, in drawing order. */
  #listVisibleMarkers(scale, left, top) {
    const { points, order, width, height } = this;
    const [xs, ys, bins] = [Float32Array, Float32Array, Uint8Array].map((TypedArray) => new TypedArray(points.count));
    let count = 0;
    for (let position = 0; position < order.length; position++) {
      const x = points.xs[order[position]] * scale + left;
      const y = points.ys[order[position]] * scale + top;
      if (x < -8 || x > width + 8 || y < -8 || y > height + 8) continue;
      xs[count] = x;
      ys[count] = y;
      bins[count++] = this.bins[order[position]];
    }
    return { count, xs, ys, bins };
  }

  pan(right, down) {
    const [x, y, span] = this.#resolveView();
    this.view = [x - (right * span) / this.width, y - (down * span) / this.width, span];
  }

  zoom(factor, pixelX, pixelY) {
    const [x, y, span] = this.#resolveView();
    this.view = [x, y, span / factor];
    const newSpan = this.#resolveView()[2];
    const shift = (span - newSpan) / this.width;
    this.view = [x + (pixelX - this.width / 2) * shift, y + (pixelY - this.height / 2) * shift, newSpan];
    return newSpan !== span;
  }

  reset() {
    this.view = null;
  }

  formatView() {
    return (
      this.view &&
      this.#resolveView()
        .map((number) => number.toFixed(3))
        .join("_")
    );
  }

  findItem(pixelX, pixelY) {
    const { scale, left, top } = this.#getTransform();
    const [x, y] = [(pixelX - left) / scale, (pixelY - top) / scale];
    const { count, xs, ys, values, rowIndexes } = this.points;
    let [nearest, minSquaredDistance] = [-1, (PICK_RADIUS_PIXELS / scale) ** 2];
    for (let index = 0; index < count; index++) {
      const squaredDistance = (xs[index] - x) ** 2 + (ys[index] - y) ** 2;
      if (squaredDistance < minSquaredDistance) [nearest, minSquaredDistance] = [index, squaredDistance];
    }
    if (nearest < 0) return null;
    const description = this.describePoint(rowIndexes[nearest], values[nearest]);
    return { x: xs[nearest] * scale + left, y: ys[nearest] * scale + top, ...description };
  }
}

/**
 * Returns each point's bin, and the points' drawing `order`. Each pass draws a share of every bin,
 * so that no colour covers the others where points overlap. With an emphasis there is one pass,
 * which ends with those values.
 */
function sortByBin({ count, values }, colorScale) {
  const { colors, emphasis } = colorScale;
  const passCount = emphasis ? 1 : PASS_COUNT;
  const groups = Array.from({ length: passCount * colors.length }, () => []);
  const bins = new Uint8Array(count);
  for (let index = 0; index < count; index++) {
    bins[index] = findBin(colorScale, values[index]);
    groups[(index % passCount) * colors.length + bins[index]].push(index);
  }
  if (emphasis === "lowest") groups.reverse();
  return { bins, order: [].concat(...groups) };
}

function findBounds({ count, xs, ys }) {
  let [west, east, north, south] = [Infinity, -Infinity, Infinity, -Infinity];
  for (let index = 0; index < count; index++) {
    west = Math.min(west, xs[index]);
    east = Math.max(east, xs[index]);
    north = Math.min(north, ys[index]);
    south = Math.max(south, ys[index]);
  }
  return { west, east, north, south };
}

function drawCircles(context, { count, xs, ys, bins }, colors, radius) {
  context.strokeStyle = "rgb(29 39 51 / 0.55)";
  context.lineWidth = 0.7;
  for (let index = 0; index < count; index++) {
    context.fillStyle = colors[bins[index]];
    context.beginPath();
    context.arc(xs[index], ys[index], radius, 0, 2 * Math.PI);
    context.fill();
    if (radius > 2.5) context.stroke();
  }
}

/** Sets the pixels of an image, which is several times as fast as a `fillRect` for each marker. */
function drawSquares(context, { count, xs, ys, bins }, colors, radius) {
  const { width, height } = context.canvas;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const palette = new Uint32Array(new Uint8Array(colors.flatMap((color) => [...color.match(/\d+/g), 255])).buffer);
  const pixelRatio = devicePixelRatio;
  const size = Math.max(1, Math.round(2 * radius * pixelRatio));
  for (let index = 0; index < count; index++) {
    const left = Math.round(xs[index] * pixelRatio - size / 2);
    const top = Math.round(ys[index] * pixelRatio - size / 2);
    const right = Math.min(width, left + size);
    for (let y = Math.max(0, top); y < top + size && y < height; y++) {
      for (let x = Math.max(0, left); x < right; x++) pixels[y * width + x] = palette[bins[index]];
    }
  }
  const layer = new OffscreenCanvas(width, height);
  layer.getContext("2d").putImageData(image, 0, 0);
  context.drawImage(layer, 0, 0, width / pixelRatio, height / pixelRatio);
}
