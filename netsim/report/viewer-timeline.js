// The timeline: the sum rates or one of the user's own values, and marks at the slots in which something happened.

const THUMB = 8; // half the width of the slider's thumb, so that the timeline lines up with it
const last = run.slots - 1;
const topSum = largest(totals.secondary, largest(totals.primary)) || 1;
const backdrop = document.createElement("canvas");
const timeX = (slot, w) => THUMB + (slot / Math.max(last, 1)) * (w - 2 * THUMB);
const EVENTS = [
  { name: "violations", colour: ink.bad, happens: hasViolation },
  { name: "airspace breaches", colour: ink.jammer, happens: isBreached },
  { name: "handovers", colour: ink.muted, happens: (slot) => data.handover?.row(slot).includes(1) ?? false },
]
  .map((event) => ({ ...event, slots: bySlot(event.happens) }))
  .filter(({ slots }) => slots.includes(1));

// Drawn once for each size. A column shows the mean of its slots, and a mark if any of them has an event.
function drawBackdrop() {
  const [g, w, h] = clearedContext($("timeline"));
  const [floor, columns] = [h - 14 - 4 * EVENTS.length, clamp(Math.floor(w / 2), 1, run.slots)];
  const edges = Array.from({ length: columns + 1 }, (_, column) => Math.floor((column * run.slots) / columns));
  const byColumn = (values) =>
    edges.slice(1).map((end, column) => [timeX((edges[column] + end - 1) / 2, w), values.subarray(edges[column], end).filter(Number.isFinite)]);
  const curve = (values, low, high) =>
    byColumn(values).map(([x, part]) => {
      const mean = part.reduce((sum, value) => sum + value / part.length, 0);
      return [part.length ? x : NaN, floor - (floor - 15) * (high > low ? (mean - low) / (high - low) : 0.5)];
    });
  const title = state.plotted ? drawValue(g, curve) : drawRates(g, curve, floor);
  let right = w - THUMB;
  EVENTS.forEach(({ name, colour, slots }, row) => {
    g.fillStyle = colour;
    for (const [x, part] of byColumn(slots)) if (part.includes(1)) g.fillRect(x - 1.5, floor + 2 + 4 * row, 3, 4);
    label(g, `▮ ${name}`, right, 6, colour, "right");
    right -= g.measureText(`▮ ${name}`).width + 10;
  });
  label(g, title, THUMB, 6, state.plotted?.colour, "left", right - THUMB);
  const step = roundStep(Math.max(run.slots / (w / 150), 1));
  for (let slot = Math.ceil(run.first / step) * step - run.first; slot <= last; slot += step) {
    const x = timeX(slot, w);
    label(g, clock(slot), x, h - 5, ink.muted, x < 20 ? "left" : x > w - 20 ? "right" : "center");
  }
  Object.assign(backdrop, { width: g.canvas.width, height: g.canvas.height });
  backdrop.getContext("2d").drawImage(g.canvas, 0, 0);
}

function drawRates(g, curve, floor) {
  const secondary = curve(totals.secondary, 0, topSum);
  const shade = g.createLinearGradient(0, 0, 0, floor);
  shade.addColorStop(0, `${ink.secondary}55`);
  shade.addColorStop(1, `${ink.secondary}0a`);
  polyline(g, [[secondary[0][0], floor], ...secondary, [secondary.at(-1)[0], floor]], "transparent");
  g.fillStyle = shade;
  g.fill();
  polyline(g, secondary, ink.secondary, 1.5);
  if (primaries.length) polyline(g, curve(totals.primary, 0, topSum), ink.primary, 1.5);
  return `Sum rates, up to ${bitRate(topSum)}`;
}

function drawValue(g, curve) {
  const { name, colour, shown, at: valueAt } = state.plotted;
  const values = bySlot(valueAt);
  const finite = values.filter(Number.isFinite);
  if (!finite.length) return `${name} has no finite value`;
  const [low, high] = [Math.min, Math.max].map((pick) => finite.reduce((a, b) => pick(a, b)));
  const points = curve(values, low, high);
  polyline(g, points, colour, 1.5);
  g.fillStyle = colour;
  for (const [x, y] of points) g.fillRect(x - 1.5, y - 1.5, 3, 3); // a value between two gaps has no line
  return `${name}, from ${shown(low)} to ${shown(high)}`;
}

function plot(value) {
  state.plotted = value;
  drawBackdrop();
}

function drawTimeline() {
  const [g, w, h] = clearedContext($("timeline"));
  const x = timeX(Math.min(state.slot + state.part, last), w);
  g.drawImage(backdrop, 0, 0, w, h);
  polyline(g, [[x, 13], [x, h - 13]], ink.text, 1.5);
}
