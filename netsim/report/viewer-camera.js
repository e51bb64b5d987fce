// Which part of the ground the map shows. One finger scrolls the page, so it takes two to move the map.

const ZOOMS = [0.5, 2000];
const SLACK = 60; // pixels by which the network can be dragged past its edge

const portables = run.stations.map((station, index) => ({ ...station, index })).filter((station) => station.portable);
const stationAt = (index, slot) => data.stationPlace.row(slot).subarray(2 * index, 2 * index + 2);

// With wraparound the network repeats on six sides, and a link comes from its station's nearest copy.
const copies = (run.wrapPeriod.some(Boolean) ? [0, 1, 2, 3, 4, 5] : []).map((side) => {
  const [reach, angle] = [Math.hypot(...run.wrapPeriod), Math.atan2(run.wrapPeriod[1], run.wrapPeriod[0]) + (side * Math.PI) / 3];
  return [reach * Math.cos(angle), reach * Math.sin(angle)];
});
const userAt = (user, slot) => data.place.row(slot).subarray(2 * user.index, 2 * user.index + 2);

// It is `place` itself if no copy is nearer.
function nearestCopy(place, [x, y]) {
  const distance = (point) => Math.hypot(point[0] - x, point[1] - y);
  return copies.map(([east, north]) => [place[0] + east, place[1] + north]).reduce((best, copy) => (distance(copy) < distance(best) ? copy : best), place);
}

const bounds = { left: Infinity, right: -Infinity, low: Infinity, high: -Infinity };
function include(x, y) {
  if (x < bounds.left) bounds.left = x;
  if (x > bounds.right) bounds.right = x;
  if (y < bounds.low) bounds.low = y;
  if (y > bounds.high) bounds.high = y;
}
for (let i = 0; i < data.place.length; i += 2) include(data.place[i], data.place[i + 1]);
for (let i = 0; i < (data.flight?.length ?? 0); i += FLIGHT) include(data.flight[i], data.flight[i + 1]);
for (const { index } of portables) for (let slot = 0; slot < run.slots; slot++) include(...stationAt(index, slot));
for (const point of run.outlines.flat()) include(...point);
for (const { x, y } of run.areas) [0, 1].forEach((corner) => include(x[corner], y[corner]));
for (const { centre: [x, y], radius } of run.zones) [-radius, radius].forEach((side) => include(x + side, y + side));
for (const node of [...run.stations, ...run.surfaces, ...run.uavs]) include(...(node.place ?? node.destination ?? []));
for (const user of copies.length ? run.users : []) {
  const place = run.stations[stationOf(user, 0)]?.place;
  if (place) include(...nearestCopy(place, userAt(user, 0)));
}

const middle = { x: (bounds.left + bounds.right) / 2, y: (bounds.low + bounds.high) / 2 };
const span = { x: Math.max(bounds.right - bounds.left, 10), y: Math.max(bounds.high - bounds.low, 10) };
const camera = { ...middle, zoom: 1 };
const screen = { x: 0, y: 0, pixelsPerMetre: 1 }; // where the camera's point is drawn

function aim(w, h) {
  const fit = Math.max(Math.min((w - 70) / span.x, (h - 84) / span.y), 1e-9);
  Object.assign(screen, { x: w / 2, y: h / 2 + 6, pixelsPerMetre: camera.zoom * fit });
}

const at = (x, y) => [screen.x + (x - camera.x) * screen.pixelsPerMetre, screen.y - (y - camera.y) * screen.pixelsPerMetre];

// Zooms by `factor`, and brings what was drawn at the point `from` to the point `to`.
function moveCamera(factor, from = screen, to = from) {
  const zoom = clamp(camera.zoom * factor, ...ZOOMS);
  const [before, after] = [screen.pixelsPerMetre, (screen.pixelsPerMetre * zoom) / camera.zoom];
  for (const [axis, sign] of [["x", 1], ["y", -1]]) {
    const shift = (from[axis] - screen[axis]) / before - (to[axis] - screen[axis]) / after;
    const reach = (span[axis] / 2) * Math.max(1 - 1 / zoom, 0) + SLACK / after;
    camera[axis] = clamp(camera[axis] + sign * shift, middle[axis] - reach, middle[axis] + reach);
  }
  camera.zoom = zoom;
  drawMap();
  if (refreshTip()) draw();
}

function refit() {
  Object.assign(camera, middle, { zoom: 1 });
  render();
}

function onMap({ clientX, clientY }) {
  const box = $("map").getBoundingClientRect();
  return { x: clientX - box.left, y: clientY - box.top };
}

let grip = null; // the mouse, or the middle of two fingers and how far `apart` they are
function hold(next) {
  if (grip && next) moveCamera(next.apart / grip.apart || 1, grip, next);
  grip = next;
}

function pinch(event) {
  if (event.type !== "touchmove") grip = null;
  if (event.targetTouches.length < 2) return;
  if (event.cancelable) event.preventDefault();
  const [a, b] = [...event.targetTouches].map(onMap);
  hold({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, apart: Math.max(Math.hypot(a.x - b.x, a.y - b.y), 1) });
}

function drag(event) {
  if (event.pointerType === "touch") return;
  if (event.type === "pointerdown") $("map").setPointerCapture(event.pointerId);
  hold(event.buttons ? onMap(event) : null);
}

for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"]) $("map").addEventListener(type, pinch, { passive: false });
for (const type of ["pointerdown", "pointermove", "pointerup"]) $("map").addEventListener(type, drag);
$("map").addEventListener("wheel", (event) => {
  event.preventDefault();
  moveCamera(Math.exp(-event.deltaY / 500), onMap(event));
});
$("map").ondblclick = $("refit").onclick = refit;
$("zoom-in").onclick = () => moveCamera(1.6);
$("zoom-out").onclick = () => moveCamera(1 / 1.6);
