// The network from above. The wheel zooms, a drag pans and a double click fits it again.

const portables = run.stations.map((station, index) => ({ ...station, index })).filter((station) => station.portable);
const stationAt = (index, slot) => data.stationPlace.row(slot).subarray(2 * index, 2 * index + 2);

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

const fitted = () => ({ x: (bounds.left + bounds.right) / 2, y: (bounds.low + bounds.high) / 2, zoom: 1 });
let camera = fitted();
let pixelsPerMetre = 1;
let marks = [];

function uavAt(uav, slot, part = 0) {
  const [x, y, z, vx, vy, vz, power] = data.flight.row(slot).subarray(FLIGHT * uav);
  const seconds = part * run.slotSeconds;
  return { x: x + vx * seconds, y: y + vy * seconds, z, heading: Math.atan2(vy, vx), speed: Math.hypot(vx, vy, vz), power };
}

// At most about `most` slots from 0 to `last`, the same ones from frame to frame.
function samples(last, most) {
  const step = Math.ceil(run.slots / most);
  return [...Array.from({ length: Math.ceil(last / step) }, (_, index) => index * step), last];
}

function shape(g, [x, y], corners, size, colour, turn = 0) {
  g.save();
  g.translate(x, y);
  g.rotate(turn);
  g.beginPath();
  if (corners) corners.forEach(([across, down]) => g.lineTo(across * size, down * size));
  else g.arc(0, 0, size, 0, 2 * Math.PI);
  g.closePath();
  Object.assign(g, { fillStyle: colour, strokeStyle: ink.card, lineWidth: 3 });
  g.stroke();
  g.fill();
  g.restore();
}
const TRIANGLE = [[0, -1.1], [1, 0.7], [-1, 0.7]];
const DIAMOND = [[0, -1.25], [1.25, 0], [0, 1.25], [-1.25, 0]];
const PLUS = [1, -1].flatMap((side) => [[0.4, -1.3], [0.4, -0.4], [1.3, -0.4], [1.3, 0.4], [0.4, 0.4], [0.4, 1.3]].map(([x, y]) => [side * x, side * y]));
const SQUARE = [[-1, -1], [1, -1], [1, 1], [-1, 1]];
const HALF_PLANE = [[1, 0], [0.8, 0.13], [0.3, 0.15], [-0.15, 1], [-0.38, 1], [-0.15, 0.15], [-0.65, 0.12], [-0.85, 0.42], [-1, 0.42], [-0.9, 0]];
const PLANE = [...HALF_PLANE, ...HALF_PLANE.map(([x, y]) => [x, -y]).reverse()];

function ring(g, [x, y], radius, colour, width = 1.5) {
  g.beginPath();
  g.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(g, { strokeStyle: colour, lineWidth: width });
  g.stroke();
}

function drawMap() {
  const [g, w, h] = brush($("map"));
  const span = (low, high) => Math.max(high - low, 10);
  const fit = Math.min((w - 80) / span(bounds.left, bounds.right), (h - 76) / span(bounds.low, bounds.high));
  pixelsPerMetre = camera.zoom * Math.max(fit, 1e-9);
  const at = (x, y) => [w / 2 + (x - camera.x) * pixelsPerMetre, h / 2 + 6 - (y - camera.y) * pixelsPerMetre];
  const uavs = run.uavs.map((_, uav) => uavAt(uav, state.slot, state.part));
  for (const { index } of portables) run.stations[index].place = stationAt(index, state.slot);
  const spot = (node) => (node.place ? at(...node.place) : at(uavs[node.uav].x, uavs[node.uav].y));
  marks = [];
  drawGround(g, w, h, at);
  drawBuildings(g, at);
  drawZones(g, at);
  drawStationWalks(g, at);
  drawUsers(g, at, spot);
  for (const [index, node] of [...run.stations, ...run.surfaces].entries()) {
    if (!node.place) continue;
    const [[x, y], name] = [spot(node), node.grid ? node.name : stationName(index, state.slot)];
    if (node.grid) shape(g, [x, y], SQUARE, 5, ink.good);
    else shape(g, [x, y], TRIANGLE, node.portable ? 5 : 8, stationInk(index, state.slot), node.role === "jammer" ? Math.PI : 0);
    if (isOff(index, state.slot)) cross(g, x, y, 8, ink.bad);
    if (run.stations.length <= 8 || camera.zoom > 1.8) label(g, name, x, y + 16, ink.text, "center");
    marks.push({ x, y, text: name });
  }
  uavs.forEach((uav, index) => drawUav(g, w, at, uav, index));
}

function drawGround(g, w, h, at) {
  const step = roundStep(110 / pixelsPerMetre);
  const [pixels, [x0, y0]] = [step * pixelsPerMetre, at(0, 0)];
  g.globalAlpha = 0.5;
  for (let x = x0 % pixels; x < w; x += pixels) polyline(g, [[x, 0], [x, h]], ink.line);
  for (let y = y0 % pixels; y < h; y += pixels) polyline(g, [[0, y], [w, y]], ink.line);
  for (const line of run.outlines) polyline(g, line.map((point) => at(...point)), ink.muted);
  for (const area of run.areas) {
    const [[left, top], [right, bottom]] = [at(area.x[0], area.y[1]), at(area.x[1], area.y[0])];
    g.fillStyle = g.strokeStyle = ink[area.role];
    g.globalAlpha = 0.06;
    g.fillRect(left, top, right - left, bottom - top);
    g.globalAlpha = 0.22;
    g.strokeRect(left, top, right - left, bottom - top);
  }
  g.globalAlpha = 1;
  polyline(g, [[14, h - 17], [14, h - 13], [14 + pixels, h - 13], [14 + pixels, h - 17]], ink.muted);
  label(g, step < 1 ? `${Number(step.toPrecision(1))} m` : withUnit(step, "m"), 14 + pixels / 2, h - 23, ink.muted, "center");
}

function drawBuildings(g, at) {
  for (const walls of run.buildings) {
    g.globalAlpha = 0.6;
    polyline(g, walls.map((corner) => at(...corner)), ink.muted);
    Object.assign(g, { fillStyle: ink.muted, globalAlpha: 0.16 });
    if (String(walls[0]) === String(walls.at(-1))) g.fill();
  }
  g.globalAlpha = 1;
}

function drawStationWalks(g, at) {
  const past = samples(state.slot, Math.max(2, Math.min(300, 4000 / portables.length)));
  g.globalAlpha = 0.4;
  for (const { index } of portables) {
    polyline(g, past.map((when) => (isOff(index, when) ? [NaN, NaN] : at(...stationAt(index, when)))), ink.muted);
  }
  g.globalAlpha = 1;
}

function drawZones(g, at) {
  for (const { name, centre, radius } of run.zones) {
    const [x, y] = at(...centre);
    ring(g, [x, y], radius * pixelsPerMetre, ink.bad, 1);
    Object.assign(g, { fillStyle: ink.bad, globalAlpha: 0.12 });
    g.fill();
    g.globalAlpha = 1;
    if (radius * pixelsPerMetre > 16) label(g, name, x, y, ink.bad, "center");
    marks.push({ x, y, text: `${name}, a no-fly zone\n${withUnit(radius, "m")} in radius` });
  }
}

// A UAV's ring is half the least separation, so two that overlap at one height are too close.
function drawBreaches(g, [x, y], index) {
  const [inside, close] = [data.noFly?.row(state.slot)[index] > 0, data.tooClose?.row(state.slot)[0] > 0];
  if (data.tooClose) ring(g, [x, y], (run.separation / 2) * pixelsPerMetre, close ? ink.bad : ink.muted, 1);
  if (inside) ring(g, [x, y], 18, ink.bad, 2);
  return inside ? "\nin a no-fly zone" : "";
}

function drawUsers(g, at, spot) {
  const { slot, focus } = state;
  const count = run.users.length;
  const place = (user, when) => at(data.place[2 * (when * count + user.index)], data.place[2 * (when * count + user.index) + 1]);
  const past = samples(slot, Math.max(2, Math.min(300, 4000 / count)));
  const rate = data.rate.row(slot);
  const dimmed = (user) => (focus < 0 || focus === user.index ? 1 : 0.25);
  for (const user of run.users) {
    g.globalAlpha = 0.5 * dimmed(user);
    polyline(g, past.map((when) => place(user, when)), user.colour);
    if (idleState(user, slot) === "handing over" || (data.serving && idleState(user, slot) === "unserved")) {
      g.setLineDash([2, 5]);
      polyline(g, [spot(run.stations[stationOf(user, slot)]), place(user, slot)], user.colour);
      g.setLineDash([]);
    } else if (!idleState(user, slot)) {
      g.globalAlpha = (user.primary ? 0.45 : 0.8) * dimmed(user);
      const width = 0.8 + (count > 24 ? 2 : 5) * Math.sqrt(rate[user.index] / topRate);
      polyline(g, [spot(run.stations[stationOf(user, slot)]), place(user, slot)], user.colour, width);
    }
  }
  const named = [];
  for (const user of run.users) {
    const [[x, y], idle] = [place(user, slot), idleState(user, slot)];
    if (idle === "absent") continue;
    g.globalAlpha = dimmed(user) * (idle === "idle" || idle === "off" ? 0.4 : 1);
    shape(g, [x, y], { primary: DIAMOND, listener: PLUS }[user.role], count > 24 ? 3.5 : 5, user.colour);
    if (data.handover?.row(slot)[user.index]) ring(g, [x, y], 9, ink.text);
    if (isViolated(user, slot)) ring(g, [x, y], 11, ink.bad, 2);
    const free = () => named.every(([a, b]) => Math.abs(a - x) > 42 || Math.abs(b - y) > 12);
    if (focus === user.index || (count / camera.zoom ** 2 <= 24 && named.length < 60 && free())) {
      const side = !idle && spot(run.stations[stationOf(user, slot)])[1] < y ? 1 : -1; // away from its link
      label(g, user.name, x, y + side * (isViolated(user, slot) ? 19 : 14), user.colour, "center");
      named.push([x, y]);
    }
    const doing = idle || withUnit(rate[user.index], "bit/s");
    const whose = user.station < 0 ? "a listener" : `of ${run.stations[stationOf(user, slot)].name}`;
    marks.push({ x, y, user: user.index, text: `${user.name}, ${whose}\n${doing}` });
  }
  g.globalAlpha = 1;
}

function drawUav(g, w, at, uav, index) {
  const { name, destination } = run.uavs[index];
  const place = (slot, part) => {
    const { x, y } = uavAt(index, slot, part);
    return at(x, y);
  };
  const [x, y] = at(uav.x, uav.y);
  const path = (last) => samples(last, 600).map((slot) => place(slot));
  g.setLineDash([1, 5]);
  polyline(g, [...path(run.slots - 1), place(run.slots - 1, 1)], ink.muted, 1.3);
  g.setLineDash([]);
  polyline(g, [...path(state.slot), [x, y]], ink.text, 1.8);
  shape(g, place(0), null, 3, ink.text);
  if (destination) {
    const [goalX, goalY] = at(...destination);
    [2, 7].forEach((radius) => ring(g, [goalX, goalY], radius, ink.text));
    label(g, "destination", goalX, goalY + 17, ink.muted, "center");
  }
  const glow = g.createRadialGradient(x, y, 0, x, y, 34);
  glow.addColorStop(0, `${ink.secondary}66`);
  glow.addColorStop(1, `${ink.secondary}00`);
  g.fillStyle = glow;
  g.fillRect(x - 34, y - 34, 68, 68);
  shape(g, [x, y], PLANE, 13, "#fff", -uav.heading);
  const text = `${uav.speed.toFixed(1)} m/s · ${withUnit(uav.power, "W")}`;
  const [side, align] = x > w - 130 ? [-20, "right"] : [20, "left"];
  const top = side * Math.sin(2 * uav.heading) < 0 ? y - 21 : y + 8; // clear of the path
  label(g, name, x + side, top, ink.text, align);
  label(g, text, x + side, top + 13, ink.muted, align);
  const breach = drawBreaches(g, [x, y], index);
  marks.push({ x, y, text: `${name}, ${uav.z.toFixed(0)} m up\n${text}${breach}` });
}

explain($("map"), (x, y) => {
  const distance = (mark) => Math.hypot(mark.x - x, mark.y - y);
  return marks.filter((mark) => distance(mark) < 14).sort((a, b) => distance(a) - distance(b))[0];
});
$("map").addEventListener("wheel", (event) => {
  event.preventDefault();
  const zoom = clamp(camera.zoom * Math.exp(-event.deltaY / 500), 0.5, 2000);
  const shift = (1 - camera.zoom / zoom) / pixelsPerMetre; // so that the point under the pointer stays there
  camera.x += (event.offsetX - $("map").clientWidth / 2) * shift;
  camera.y -= (event.offsetY - $("map").clientHeight / 2 - 6) * shift;
  camera.zoom = zoom;
  drawMap();
});
$("map").addEventListener("pointermove", (event) => {
  if (!event.buttons) return;
  camera.x -= event.movementX / pixelsPerMetre;
  camera.y += event.movementY / pixelsPerMetre;
  drawMap();
});
$("map").addEventListener("dblclick", () => {
  camera = fitted();
  drawMap();
});
