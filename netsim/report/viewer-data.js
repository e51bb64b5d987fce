// The run's data, and what every panel shares. Names reach the page only through textContent and fillText.

const $ = (id) => document.getElementById(id);
const run = JSON.parse($("data").textContent);
$("data").remove();

async function unpack({ type, shape, bytes }) {
  const Type = { uint8: Uint8Array, int16: Int16Array, int32: Int32Array, float32: Float32Array, float64: Float64Array }[type];
  const text = atob(bytes);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const width = Type.BYTES_PER_ELEMENT;
  const count = planes.length / width;
  const merged = new Uint8Array(planes.length);
  for (let plane = 0; plane < width; plane++) {
    for (let i = 0; i < count; i++) merged[i * width + plane] = planes[plane * count + i];
  }
  const values = new Type(merged.buffer);
  const size = count / shape[0];
  return Object.assign(values, { shape, row: (slot) => values.subarray(slot * size, (slot + 1) * size) });
}

const data = {};
for (const [name, array] of Object.entries(run.arrays)) data[name] = await unpack(array);
delete run.arrays;

// `slot` counts from the first one in the page, and `part` is how much of it has been played.
const state = { slot: 0, part: 0, playing: false, focus: -1 };
const theme = getComputedStyle(document.body);
const ink = Object.fromEntries(
  ["page", "card", "line", "text", "muted", "secondary", "primary", "listener", "jammer", "good", "bad"].map((name) => [
    name,
    theme.getPropertyValue(`--${name}`),
  ]),
);
const COOL = ["#56b4e9", "#2fd0a2", "#e08fc0", "#9d8cff", "#d9e6f5", "#3f83e8", "#a5dc6e", "#5fe0e6"];
const WARM = ["#f0b03f", "#f7dc8a", "#d98a2b", "#c9b458"];

for (const [index, user] of run.users.entries()) Object.assign(user, { index, primary: user.role === "primary" });
const primaries = run.users.filter((user) => user.primary);
const secondaries = run.users.filter((user) => user.role === "secondary");
const listeners = run.users.filter((user) => user.role === "listener");
listeners.forEach((user) => (user.colour = ink.listener));
primaries.forEach((user, rank) => (user.colour = WARM[rank % WARM.length]));
secondaries.forEach((user, rank) => (user.colour = COOL[rank % COOL.length]));

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const largest = (values, start = 0) => values.reduce((most, value) => (value > most ? value : most), start);

function bySlot(measure) {
  return Float64Array.from({ length: run.slots }, (_, slot) => measure(slot));
}

function runningSum(values) {
  let sum = 0;
  return Float64Array.from(values, (value) => (sum += value));
}

function sumRate(users) {
  return bySlot((slot) => users.reduce((sum, user) => sum + data.rate[slot * run.users.length + user.index], 0));
}

const FLIGHT = 7; // a UAV's numbers: position, velocity and power
const totals = {
  secondary: sumRate(secondaries),
  primary: sumRate(primaries),
  violations: runningSum(bySlot((slot) => data.violations?.[2 * slot] ?? 0)),
  transmissions: runningSum(bySlot((slot) => data.violations?.[2 * slot + 1] ?? 0)),
  energy: runningSum(
    bySlot((slot) => run.uavs.reduce((sum, _, uav) => sum + data.flight.row(slot)[FLIGHT * uav + 6] * run.slotSeconds, 0)),
  ),
  handovers: runningSum(bySlot((slot) => data.handover?.row(slot).reduce((sum, changed) => sum + changed, 0) ?? 0)),
  messages: runningSum(data.messageCount),
};
const topRate = largest(data.rate) || 1;

function withUnit(value, unit) {
  const rounded = Number(value.toPrecision(3));
  const power = rounded ? clamp(Math.floor(Math.log10(Math.abs(rounded)) / 3), unit === "s" ? -3 : 0, unit === "s" ? 0 : 4) : 0;
  return `${Number((rounded / 1000 ** power).toPrecision(3))} ${["n", "µ", "m", "", "k", "M", "G", "T"][power + 3]}${unit}`;
}

const clock = (slot) => `${Number(((run.first + slot) * run.slotSeconds).toPrecision(10))} s`;
const decibels = (value) => (value === Infinity ? "clear" : `${isBeyond(value) ? "−" : "+"}${Math.abs(value).toFixed(1)} dB`);
const isBeyond = (margin) => margin < -run.toleranceDb;

const isOff = (station, slot) => data.stationOn?.row(slot)[station] === 0;
const stationName = (station, slot) => run.stations[station].name + (isOff(station, slot) ? " (off)" : "");
const stationInk = (station, slot) => (isOff(station, slot) ? ink.muted : run.stations[station].role === "secondary" ? ink.text : ink[run.stations[station].role]);

const stationOf = (user, slot) => data.serving?.row(slot)[user.index] ?? user.station;

// What a user is doing, if it is not being served.
function idleState(user, slot) {
  if (Number.isNaN(data.place.row(slot)[2 * user.index])) return "absent";
  if (data.userOn?.row(slot)[user.index] === 0) return "off";
  if (user.role === "listener") return "listening";
  if (data.interrupted?.row(slot)[user.index]) return "handing over";
  if (!data.active.row(slot)[user.index]) return "idle";
  if (isOff(stationOf(user, slot), slot)) return "station off";
  return Number.isNaN(data.margin.row(slot)[user.index]) ? "unserved" : "";
}

function isViolated(user, slot) {
  return user.primary && (isBeyond(data.margin.row(slot)[user.index]) || idleState(user, slot) === "unserved");
}

// A cleared context in CSS pixels, as sharp as the screen.
function brush(canvas, height) {
  if (height) canvas.style.height = `${height}px`;
  const [w, h] = [canvas.clientWidth, canvas.clientHeight];
  const [across, down] = [Math.round(w * devicePixelRatio), Math.round(h * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const g = canvas.getContext("2d");
  g.reset();
  g.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(g, { font: `11px ${theme.fontFamily}`, textBaseline: "middle", lineJoin: "round", lineCap: "round" });
  return [g, w, h];
}

function label(g, text, x, y, colour = ink.muted, align = "left", room = 140) {
  let shown = text;
  for (let length = text.length - 1; length > 0 && g.measureText(shown).width > room; length--) {
    shown = `${text.slice(0, length)}…`;
  }
  Object.assign(g, { fillStyle: colour, textAlign: align });
  g.fillText(shown, x, y);
}

// Points that are NaN leave a gap.
function polyline(g, points, colour, width = 1) {
  g.beginPath();
  let joined = false;
  for (const [x, y] of points) {
    if (joined) g.lineTo(x, y);
    else g.moveTo(x, y);
    joined = !Number.isNaN(x);
  }
  Object.assign(g, { strokeStyle: colour, lineWidth: width });
  g.stroke();
}

function cross(g, x, y, size, colour) {
  polyline(g, [[x - size, y - size], [x + size, y + size], [NaN, NaN], [x - size, y + size], [x + size, y - size]], colour, 1.6);
}

// The 1, 2 or 5 times a power of ten that is nearest below.
function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([5, 2].find((digit) => digit * power <= value) ?? 1);
}

// `find(x, y)` gives { text, user } for what is under the pointer, or nothing.
function explain(element, find) {
  function show(event, found) {
    $("tip").hidden = !found?.text;
    $("tip").textContent = found?.text ?? "";
    $("tip").style.left = `${Math.min(event.clientX + 14, innerWidth - $("tip").offsetWidth - 6)}px`;
    $("tip").style.top = `${event.clientY + 16}px`;
    if (state.focus !== (found?.user ?? -1)) {
      state.focus = found?.user ?? -1;
      render();
    }
  }
  element.addEventListener("pointermove", (event) => show(event, find(event.offsetX, event.offsetY)));
  element.addEventListener("pointerleave", (event) => show(event));
}
