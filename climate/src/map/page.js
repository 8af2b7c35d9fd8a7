"use strict";
const getById = (id) => document.getElementById(id);
const map = getById("map");
const details = getById("details");
const markers = [...map.querySelectorAll(".marker")];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const getPosition = (marker) => [Number(marker.dataset.x), Number(marker.dataset.y)];

// The view is its center and width, in degrees; y grows southwards.
let view = { x: 0, y: 0, width: 360 };
let selectedMarker = null;
let drag = null;
// The latest event of each pointer that is down. Two of them pinch.
const pointers = new Map();

const getAspectRatio = () => map.clientWidth / map.clientHeight;
const getPixelSize = () => view.width / map.clientWidth;

function setView(x, y, width) {
  width = clamp(width, 2, 360);
  x = clamp(x, -180 + width / 2, 180 - width / 2);
  const height = width / getAspectRatio();
  const maxY = Math.max(90 - height / 2, 0);
  y = clamp(y, -maxY, maxY);
  view = { x, y, width };
  map.setAttribute("viewBox", `${x - width / 2} ${y - height / 2} ${width} ${height}`);
  map.classList.toggle("zoomed", width < 360);
  map.style.setProperty("--pixel", getPixelSize());
  showDetails(selectedMarker);
}

function fitViewToMarkers() {
  if (!markers.length) return setView(0, 0, 360);
  const [[west, east], [north, south]] = [0, 1].map((axis) => {
    const values = markers.map((marker) => getPosition(marker)[axis]).sort((a, b) => a - b);
    return [values[0], values.at(-1)];
  });
  const width = 1.3 * Math.max(east - west, getAspectRatio() * (south - north), 30);
  setView((west + east) / 2, (north + south) / 2, width);
}

function showDetails(marker) {
  map.querySelector(".shown")?.classList.remove("shown");
  details.hidden = true;
  if (!marker) return;
  const [x, y] = getPosition(marker);
  const [right, down] = [(x - view.x) / getPixelSize(), (y - view.y) / getPixelSize()];
  if (Math.abs(right) > map.clientWidth / 2 || Math.abs(down) > map.clientHeight / 2) return;
  marker.classList.add("shown");
  details.textContent = marker.getAttribute("aria-label");
  details.hidden = false;
  // Open the tooltip towards the center, so that it stays inside the map.
  const getTooltipOffset = (offset, size) => (offset > 0 ? offset - size - 12 : offset + 12);
  const left = map.clientWidth / 2 + getTooltipOffset(right, details.offsetWidth);
  details.style.left = `${clamp(left, 0, map.clientWidth - details.offsetWidth)}px`;
  details.style.top = `${map.clientHeight / 2 + getTooltipOffset(down, details.offsetHeight)}px`;
}

function zoomAt(event, factor) {
  const box = map.getBoundingClientRect();
  const width = clamp(view.width * factor, 2, 360);
  const shift = (view.width - width) / box.width;
  const right = event.clientX - (box.left + box.right) / 2;
  const down = event.clientY - (box.top + box.bottom) / 2;
  setView(view.x + right * shift, view.y + down * shift, width);
}

function pinch(event) {
  const other = [...pointers.values()].find(({ pointerId }) => pointerId !== event.pointerId);
  const getDistance = ({ clientX, clientY }) => Math.hypot(clientX - other.clientX, clientY - other.clientY) || 1;
  zoomAt(other, getDistance(pointers.get(event.pointerId)) / getDistance(event));
  pointers.set(event.pointerId, event);
}

function selectRow(event) {
  const row = event.target.closest("tr[data-marker]");
  if (!row) return;
  selectedMarker = getById(row.dataset.marker);
  setView(...getPosition(selectedMarker), Math.min(view.width, 40));
  map.scrollIntoView({ block: "nearest" });
}

map.addEventListener("pointerover", (event) => showDetails(event.target.closest(".marker") ?? selectedMarker));
map.addEventListener("pointerleave", () => showDetails(selectedMarker));
map.addEventListener("pointerdown", (event) => {
  selectedMarker = event.target.closest(".marker");
  showDetails(selectedMarker);
  pointers.set(event.pointerId, event);
  drag = pointers.size === 1 ? { left: event.clientX, top: event.clientY, ...view } : null;
});
window.addEventListener("pointermove", (event) => {
  if (pointers.size === 2 && pointers.has(event.pointerId)) pinch(event);
  if (!drag) return;
  const [right, down] = [event.clientX - drag.left, event.clientY - drag.top];
  setView(drag.x - right * getPixelSize(), drag.y - down * getPixelSize(), view.width);
});
for (const end of ["pointerup", "pointercancel"]) {
  window.addEventListener(end, (event) => {
    pointers.delete(event.pointerId);
    drag = null;
  });
}
map.addEventListener("dblclick", (event) => zoomAt(event, 0.5));
map.addEventListener("wheel", (event) => {
  // With the whole world in view, scrolling down scrolls the page instead.
  if (event.deltaY > 0 && view.width === 360) return;
  event.preventDefault();
  zoomAt(event, event.deltaY > 0 ? 1.25 : 0.8);
});
getById("zoom-in").addEventListener("click", () => setView(view.x, view.y, view.width / 2));
getById("zoom-out").addEventListener("click", () => setView(view.x, view.y, view.width * 2));
getById("zoom-world").addEventListener("click", () => setView(0, 0, 360));
document.addEventListener("click", selectRow);
document.addEventListener("keydown", (event) => event.key === "Enter" && selectRow(event));
window.addEventListener("resize", () => setView(view.x, view.y, view.width));
fitViewToMarkers();
