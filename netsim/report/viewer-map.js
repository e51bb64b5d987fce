// The network from above: users, their links, stations and UAVs.

const RANK = { vital: 0, violated: 1, place: 2, primary: 3, served: 4, other: 5 }; // of names, where not all fit
const ROOM_A_NAME = 5000; // square pixels; with less, only the users and stations that matter most are named
const SHORT_TRAIL = 6; // slots, where whole walks would tangle
const MANY = 24; // users or violations, beyond which their marks are smaller
const crowded = run.users.length > MANY;
const fleet = run.uavs.length > 2;
let marks = [];

function uavAt(uav, slot, part = 0) {
  const [x, y, z, vx, vy, vz, power] = data.flight.row(slot).subarray(FLIGHT * uav);
  const seconds = part * run.slotSeconds;
  return { x: x + vx * seconds, y: y + vy * seconds, z, heading: Math.atan2(vy, vx), speed: Math.hypot(vx, vy, vz), power };
}

// At most about `most` slots from `first` to `last`, the same ones from frame to frame.
function samples(first, last, most) {
  const step = Math.ceil((first > 0 ? last - first + 1 : run.slots) / most);
  const start = Math.ceil(Math.max(first, 0) / step) * step;
  return [...Array.from({ length: Math.ceil((last - start) / step) }, (_, index) => start + index * step), last];
}

const userSpot = (user, slot) => at(...userAt(user, slot));

function drawMap() {
  const [g, w, h] = clearedContext($("map"));
  aim(w, h);
  const uavs = run.uavs.map((_, uav) => uavAt(uav, state.slot, state.part));
  for (const { index } of portables) run.stations[index].place = stationAt(index, state.slot);
  const places = run.stations.map(({ place, uav }) => place ?? [uavs[uav].x, uavs[uav].y]);
  marks = [];
  drawGround(g, w, h);
  drawBuildings(g);
  drawZones(g);
  drawWalks(g);
  uavs.forEach((_, index) => drawFlight(g, index));
  drawLinks(g, places);
  drawStations(g);
  drawUsers(g, places);
  uavs.forEach((uav, index) => drawUav(g, uav, index));
  marks = marks.filter(({ x, y, reach = 0 }) => x > -reach && x < w + reach && y > -reach && y < h + reach);
  const most = (w * h) / ROOM_A_NAME;
  const lowest = Object.values(RANK).findLast((rank) => marks.filter((mark) => mark.rank <= rank).length <= most) ?? RANK.vital;
  drawNames(g, w, h, marks, lowest);
}

const dimmed = (user) => (followed() < 0 || followed() === user.index || state.pinned === user.index ? 1 : 0.3);

function drawWalks(g) {
  const first = run.users.length > 12 ? state.slot - SHORT_TRAIL : 0;
  const [past, whole] = [samples(first, state.slot, clamp(4000 / run.users.length, 2, 300)), samples(0, state.slot, 300)];
  for (const user of run.users) {
    g.globalAlpha = 0.5 * dimmed(user);
    polyline(g, (user.index === followed() ? whole : past).map((slot) => userSpot(user, slot)), user.colour);
  }
  g.globalAlpha = 0.4;
  for (const { index } of portables) {
    polyline(g, past.map((slot) => (isOff(index, slot) ? [NaN, NaN] : at(...stationAt(index, slot)))), ink.muted);
  }
  g.globalAlpha = 1;
}

// The station that a user has just left, or -1.
const leftStation = (user, slot) => (slot > 0 && data.handover?.row(slot)[user.index] ? stationOf(user, slot - 1) : -1);

function drawLinks(g, places) {
  const { slot } = state;
  const [rate, usedCopies] = [data.rate.row(slot), new Map()];
  function link(station, user, colour, width) {
    const place = nearestCopy(places[station], userAt(user, slot));
    if (place !== places[station]) usedCopies.set(`${station} ${place}`, [station, at(...place)]);
    polyline(g, [at(...place), userSpot(user, slot)], colour, width);
  }
  for (const user of run.users) {
    const [idle, station, left] = [idleState(user, slot), stationOf(user, slot), leftStation(user, slot)];
    if (!idle) {
      g.globalAlpha = (user.primary ? 0.45 : 0.8) * dimmed(user);
      link(station, user, user.colour, 0.8 + (crowded ? 2 : 5) * Math.sqrt(rate[user.index] / topRate));
    } else if (idle === "handing over" || (data.serving && idle === "unserved")) {
      g.globalAlpha = idle === "handing over" || followed() === user.index ? 0.9 : 0.2 * dimmed(user);
      link(station, user, stationInk(station, slot));
    }
    if (left < 0) continue;
    g.globalAlpha = 0.9 * dimmed(user);
    g.setLineDash([2, 5]);
    link(left, user, stationInk(left, slot), 1.3);
    g.setLineDash([]);
  }
  g.globalAlpha = 1;
  for (const [station, [x, y]] of usedCopies.values()) {
    const name = `copy of ${run.stations[station].name}`;
    shape(g, [x, y], TRIANGLE, 5, ink.muted);
    marks.push({ x, y, radius: 5, below: true, lines: [name], colour: ink.muted, rank: RANK.other, about: () => `${name}\nwith wraparound, it is nearer to these users` });
  }
}

function drawStations(g) {
  const { slot } = state;
  for (const [index, node] of [...run.stations, ...run.surfaces].entries()) {
    if (!node.place) continue;
    const [[x, y], name] = [at(...node.place), node.grid ? node.name : stationName(index, slot)];
    const [radius, colour] = [node.grid || node.portable ? 5 : 8, node.grid ? ink.good : stationInk(index, slot)];
    shape(g, [x, y], node.grid ? SQUARE : TRIANGLE, radius, colour, node.role === "jammer" ? Math.PI : 0);
    if (isOff(index, slot)) cross(g, x, y, 8, ink.bad);
    const about = () => `${name}\n${node.grid ? "a surface" : aboutStation(index)}`;
    marks.push({ x, y, radius, below: true, lines: [name], colour, rank: node.portable ? RANK.other : RANK.place, about });
  }
}

function aboutStation(station) {
  if (run.stations[station].role === "jammer") return "a jammer";
  const own = run.users.filter((user) => stationOf(user, state.slot) === station && idleState(user, state.slot) !== "absent");
  const rate = own.reduce((sum, user) => sum + data.rate.row(state.slot)[user.index], 0);
  return `${counted(own.length, "user")}, ${bitRate(rate)}`;
}

function drawUsers(g, places) {
  const { slot } = state;
  const manyViolated = primaries.filter((user) => isViolated(user, slot)).length > MANY;
  for (const user of run.users) {
    const [[x, y], idle, violated] = [userSpot(user, slot), idleState(user, slot), isViolated(user, slot)];
    if (idle === "absent") continue;
    const [size, handed, pinned] = [crowded ? 3.5 : 5, data.handover?.row(slot)[user.index], user.index === state.pinned];
    g.globalAlpha = Math.max(dimmed(user) * (idle === "idle" || idle === "off" ? 0.5 : 1), 0.3);
    shape(g, [x, y], { primary: DIAMOND, listener: PLUS }[user.role], size, user.colour);
    g.globalAlpha = 1;
    if (handed) ring(g, [x, y], 9, ink.text);
    if (violated) ring(g, [x, y], manyViolated ? 6 : 10, ink.bad, manyViolated ? 1 : 2);
    if (pinned) ring(g, [x, y], 13, user.colour, 2.5);
    if (pinned) $("pinned").classList.toggle("raised", y > screen.y * 1.3); // or its card would cover it
    const usual = (violated && !manyViolated) || handed ? RANK.violated : user.role !== "secondary" ? RANK.primary : idle ? RANK.other : RANK.served;
    const [rank, radius] = [pinned || user.index === state.hovered ? RANK.vital : usual, pinned ? 14 : violated || handed ? 10 : size];
    const below = !idle && at(...nearestCopy(places[stationOf(user, slot)], userAt(user, slot)))[1] < y; // away from its link
    marks.push({ x, y, radius, below, user: user.index, lines: [user.name], colour: user.colour, rank, about: () => aboutUser(user) });
  }
}

// A fleet's whole paths would hide its users, so each UAV then shows only its latest stretch.
function drawFlight(g, index) {
  const { name, destination, colour } = run.uavs[index];
  const place = (slot, part) => {
    const { x, y } = uavAt(index, slot, part);
    return at(x, y);
  };
  const path = (first, last) => samples(first, last, 600).map((slot) => place(slot));
  if (!fleet) {
    g.setLineDash([1, 5]);
    polyline(g, [...path(0, run.slots - 1), place(run.slots - 1, 1)], ink.muted, 1.3);
    g.setLineDash([]);
    shape(g, place(0), null, 3, colour);
  }
  const first = fleet ? state.slot - Math.max(Math.ceil(run.slots / 8), SHORT_TRAIL) : 0;
  polyline(g, [...path(first, state.slot), place(state.slot, state.part)], colour, 1.8);
  if (!destination) return;
  const [x, y] = at(...destination);
  const title = run.uavs.length > 1 ? `${name}'s destination` : "destination";
  [2, 7].forEach((radius) => ring(g, [x, y], radius, colour));
  marks.push({ x, y, radius: 7, below: true, lines: [title], colour: ink.muted, rank: RANK.place, about: () => title });
}

// The trace says only how long some pair was too close, so the pair is found from the slot's straight flights.
function isTooClose(index) {
  if (!(data.tooClose?.row(state.slot)[0] > 0)) return false;
  const flight = data.flight.row(state.slot);
  const dot = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);
  function gap(a, b) {
    const [apart, closing] = [0, 3].map((first) => [0, 1, 2].map((axis) => flight[FLIGHT * a + first + axis] - flight[FLIGHT * b + first + axis]));
    const when = clamp(-dot(apart, closing) / (dot(closing, closing) || 1), 0, run.slotSeconds);
    return Math.hypot(...apart.map((value, axis) => value + when * closing[axis]));
  }
  const gaps = run.uavs.map((_, a) => Math.min(...run.uavs.map((_, b) => (a === b ? Infinity : gap(a, b)))));
  return gaps[index] <= Math.max(run.separation, Math.min(...gaps));
}

function drawUav(g, uav, index) {
  const [{ name, colour }, [x, y], radius] = [run.uavs[index], at(uav.x, uav.y), fleet ? 11 : 13];
  const glow = g.createRadialGradient(x, y, 0, x, y, 2.4 * radius);
  glow.addColorStop(0, `${ink.secondary}55`);
  glow.addColorStop(1, `${ink.secondary}00`);
  g.fillStyle = glow;
  g.fillRect(x - 34, y - 34, 68, 68);
  shape(g, [x, y], PLANE, radius, colour, -uav.heading);
  const [inside, close] = [data.noFly?.row(state.slot)[index] > 0, isTooClose(index)];
  // Half the least separation, so two rings that overlap at one height are too close.
  if (data.tooClose) ring(g, [x, y], (run.separation / 2) * screen.pixelsPerMetre, close ? ink.bad : ink.muted, 1);
  if (inside) ring(g, [x, y], radius + 4, ink.bad, 2);
  const stations = [...run.stations.keys()].filter((station) => run.stations[station].uav === index);
  const surfaces = run.surfaces.filter((surface) => surface.uav === index).map((surface) => surface.name);
  const load = [...stations.map((station) => stationName(station, state.slot)), ...surfaces];
  const flying = `${uav.speed.toFixed(1)} m/s · ${withUnit(uav.power, "W")}`;
  const breaches = [inside && "in a no-fly zone", close && "too close to another UAV"].filter(Boolean);
  const lines = [load.length ? `${name} with ${load.join(", ")}` : name, ...(fleet ? [] : [flying]), ...breaches];
  const carried = () => [
    ...stations.map((station) => `carries ${stationName(station, state.slot)}: ${aboutStation(station)}`),
    ...surfaces.map((surface) => `carries ${surface}, a surface`),
  ];
  const about = () => [`${name}, ${uav.z.toFixed(0)} m up`, flying, ...carried(), ...breaches].join("\n");
  marks.push({ x, y, radius, lines, colour: breaches.length ? ink.bad : colour, rank: RANK.vital, about });
}

whenPointedAt($("map"), (x, y, touch) => {
  const distance = (mark) => Math.hypot(mark.x - x, mark.y - y);
  const near = marks.filter((mark) => !mark.reach && distance(mark) < (touch ? 24 : 14)).sort((a, b) => distance(a) - distance(b));
  const mark = near[0] ?? marks.find((zone) => distance(zone) < zone.reach);
  if (!mark) return { choose: () => pin(-1) };
  return { user: mark.user, text: mark.user === state.pinned || (touch && mark.user >= 0) ? "" : mark.about() }; // a pinned user has a card
});
