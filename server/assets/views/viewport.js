// A canvas that is panned and zoomed by mouse, touch and keyboard, for the map and the chart.

import { createChangedUrl, html, updateUrl } from "../lib/dom.js";
import { clamp } from "../lib/format.js";

const KEY_PAN_PIXELS = 60;
const MAX_CLICK_PIXELS = 5;
// Browsers limit how often the URL may change.
const URL_UPDATE_DELAY_MS = 250;

/**
 * `scene` has these methods, in CSS pixels:
 *
 * - `draw(context, width, height)`
 * - `pan(right, down)`, `reset()`, and `zoom(factor, x, y)`, which returns whether the view changed
 * - `findItem(x, y)`, which returns `{ x, y, lines, url }` or null
 * - `formatView()`, which returns the URL's parameter `view`
 */
export function createViewport(scene, { className, label }) {
  const canvas = html.canvas({
    id: className,
    tabindex: 0,
    role: "img",
    "aria-label": `${label}. Arrow keys pan, plus and minus zoom, and 0 resets. The table below has the values.`,
  });
  const tooltip = html.div({ class: "tooltip", hidden: true });
  const cursor = html.div({ class: "cursor", hidden: true });
  const pointers = new Map();
  const pageUrl = createChangedUrl({ view: null });
  let [selectedItem, draggedPixels, frameRequest, urlTimer] = [null, 0, 0, 0];

  function drawScene() {
    const { clientWidth, clientHeight } = canvas;
    if (!clientWidth) return;
    canvas.width = Math.round(clientWidth * devicePixelRatio);
    canvas.height = Math.round(clientHeight * devicePixelRatio);
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    scene.draw(context, clientWidth, clientHeight);
  }

  function changeView(change) {
    change();
    selectItem(null);
    cancelAnimationFrame(frameRequest);
    frameRequest = requestAnimationFrame(drawScene);
    clearTimeout(urlTimer);
    // The canvas stays while the next page loads, and must not change that page's URL.
    const saveView = () =>
      canvas.isConnected && createChangedUrl({ view: null }) === pageUrl && updateUrl({ view: scene.formatView() });
    urlTimer = setTimeout(saveView, URL_UPDATE_DELAY_MS);
  }

  function selectItem(item) {
    selectedItem = item;
    tooltip.hidden = cursor.hidden = !item;
    canvas.style.cursor = item?.url ? "pointer" : "";
    if (!item) return;
    tooltip.replaceChildren(...item.lines.filter(Boolean).map((line) => html.div(line)));
    const left = clamp(item.x - tooltip.offsetWidth / 2, 4, canvas.clientWidth - tooltip.offsetWidth - 4);
    const top = item.y > tooltip.offsetHeight + 16 ? item.y - tooltip.offsetHeight - 12 : item.y + 12;
    Object.assign(tooltip.style, { left: `${left}px`, top: `${top}px` });
    Object.assign(cursor.style, { left: `${item.x}px`, top: `${item.y}px` });
  }

  function movePointer({ pointerId, pointerType, offsetX: x, offsetY: y }) {
    const previous = pointers.get(pointerId);
    if (!previous) return pointerType === "mouse" && selectItem(scene.findItem(x, y));
    pointers.set(pointerId, { x, y });
    draggedPixels += Math.hypot(x - previous.x, y - previous.y);
    if (draggedPixels <= MAX_CLICK_PIXELS) return;
    const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
    if (!other) return changeView(() => scene.pan(x - previous.x, y - previous.y));
    const measureDistance = (point) => Math.max(1, Math.hypot(point.x - other.x, point.y - other.y));
    changeView(() => scene.zoom(measureDistance({ x, y }) / measureDistance(previous), other.x, other.y));
  }

  const zoomAtCenter = (factor) => scene.zoom(factor, canvas.clientWidth / 2, canvas.clientHeight / 2);
  const actions = {
    ArrowLeft: () => scene.pan(KEY_PAN_PIXELS, 0),
    ArrowRight: () => scene.pan(-KEY_PAN_PIXELS, 0),
    ArrowUp: () => scene.pan(0, KEY_PAN_PIXELS),
    ArrowDown: () => scene.pan(0, -KEY_PAN_PIXELS),
    "+": () => zoomAtCenter(2),
    "=": () => zoomAtCenter(2),
    "-": () => zoomAtCenter(0.5),
    0: () => scene.reset(),
  };
  const listeners = {
    pointerdown({ pointerId, offsetX: x, offsetY: y }) {
      canvas.setPointerCapture(pointerId);
      if (!pointers.size) draggedPixels = 0;
      pointers.set(pointerId, { x, y });
    },
    pointermove: movePointer,
    lostpointercapture: ({ pointerId }) => pointers.delete(pointerId),
    pointerleave: ({ pointerType }) => pointerType === "mouse" && selectItem(null),
    click({ offsetX, offsetY }) {
      if (draggedPixels > MAX_CLICK_PIXELS) return;
      // A touch screen has no hover, so the first tap shows the tooltip.
      const item = scene.findItem(offsetX, offsetY);
      if (item?.url && item.url === selectedItem?.url) location.assign(item.url);
      else selectItem(item);
    },
    wheel(event) {
      // At the limit of the zoom, the wheel scrolls the page.
      if (!event.deltaY || !scene.zoom(2 ** clamp(-event.deltaY / 200, -1, 1), event.offsetX, event.offsetY)) return;
      changeView(() => event.preventDefault());
    },
    keydown(event) {
      if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      changeView(actions[event.key]);
    },
  };
  for (const [type, listener] of Object.entries(listeners)) canvas.addEventListener(type, listener, { passive: false });
  new ResizeObserver(drawScene).observe(canvas);

  const createButton = (key, text, description) =>
    html.button({ type: "button", "aria-label": description, onclick: () => changeView(actions[key]) }, text);
  const buttons = [createButton("+", "+", "Zoom in"), createButton("-", "−", "Zoom out"), createButton(0, "Reset")];
  return html.div({ class: `viewport ${className}` }, canvas, cursor, tooltip, html.div({ class: "zoom" }, buttons));
}

/** Returns the `count` numbers of the URL's parameter `view`, or null if it is malformed. */
export function parseView(text, count) {
  const numbers = text?.split("_").map(Number);
  return numbers?.length === count && numbers.every(Number.isFinite) ? numbers : null;
}
