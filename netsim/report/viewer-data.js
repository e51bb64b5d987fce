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
// `hovered` and `pinned` are users, and `plotted` is the metric or log on the timeline.
const state = { slot: 0, part: 0, playing: false, hovered: -1, pinned: -1, plotted: null };
const followed = () => (state.hovered < 0 ? state.pinned : state.hovered);
const theme = getComputedStyle(document.body);
const ink = Object.fromEntries(
  ["page", "card", "line", "text", "muted", "secondary", "primary", "listener", "jammer", "good", "bad", "well"].map((name) => [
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
const FLEET = ["#8fd0ff", "#7ee0b8", "#d2b3ff", "#f5a9d0", "#c8e88a", "#e6edf7"];
run.uavs.forEach((uav, index) => (uav.colour = run.uavs.length > 1 ? FLEET[index % FLEET.length] : ink.text));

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

const bitRate = (value) => (value > 0 && value < 1 ? "< 1 bit/s" : withUnit(value, "bit/s"));
const percent = (part, whole) => `${Number(((100 * part) / (whole || 1)).toPrecision(3))}%`;
const counted = (count, what) => `${count} ${what}${count === 1 ? "" : "s"}`;
const clock = (slot) => `${Number(((run.first + slot) * run.slotSeconds).toPrecision(10))} s`;
const decibels = (value) => (value === Infinity ? "clear" : `${isBeyond(value) ? "−" : "+"}${Math.abs(value).toFixed(1)} dB`);
const isBeyond = (margin) => margin < -run.toleranceDb;

const isOff = (station, slot) => data.stationOn?.row(slot)[station] === 0;
const stationName = (station, slot) => run.stations[station].name + (isOff(station, slot) ? " (off)" : "");

function stationInk(station, slot) {
  const { role, uav } = run.stations[station];
  if (isOff(station, slot)) return ink.muted;
  return role === "secondary" ? (run.uavs[uav]?.colour ?? ink.text) : ink[role];
}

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

// A station or a surface, with the UAV that carries it.
const withCarrier = (node) => (node.uav < 0 ? node.name : `${node.name} on ${run.uavs[node.uav].name}`);

// The places in `data.kind` and its like of the messages sent in a slot.
function messagesOf(slot) {
  const count = data.messageCount[slot];
  return Array.from({ length: count }, (_, i) => totals.messages[slot] - count + i);
}

const isBreached = (slot) => [data.noFly, data.tooClose].some((seconds) => seconds?.row(slot).some((part) => part > 0));
const hasViolation = (slot) => data.violations?.[2 * slot] > 0;
