// The timeline and its controls.

const THUMB = 8; // half the width of the slider's thumb, so that the timeline lines up with it
const last = run.slots - 1;
const topSum = largest(totals.secondary, largest(totals.primary)) || 1;
const backdrop = document.createElement("canvas");
const timeX = (slot, w) => THUMB + (slot / Math.max(last, 1)) * (w - 2 * THUMB);

// Drawn once for each size. A column shows the mean of its slots, and a mark if any of them has a violation.
function drawBackdrop() {
  const [g, w, h] = brush($("timeline"));
  const [floor, columns] = [h - 15, clamp(Math.floor(w / 2), 1, run.slots)];
  const edges = Array.from({ length: columns + 1 }, (_, column) => Math.floor((column * run.slots) / columns));
  const curve = (values) =>
    edges.slice(1).map((end, column) => {
      const mean = values.subarray(edges[column], end).reduce((sum, value) => sum + value) / (end - edges[column]);
      return [timeX((edges[column] + end - 1) / 2, w), floor - ((floor - 15) * mean) / topSum];
    });
  const secondary = curve(totals.secondary);
  const shade = g.createLinearGradient(0, 0, 0, floor);
  shade.addColorStop(0, `${ink.secondary}55`);
  shade.addColorStop(1, `${ink.secondary}0a`);
  polyline(g, [[secondary[0][0], floor], ...secondary, [secondary.at(-1)[0], floor]], "transparent");
  g.fillStyle = shade;
  g.fill();
  polyline(g, secondary, ink.secondary, 1.5);
  if (primaries.length) polyline(g, curve(totals.primary), ink.primary, 1.5);
  g.fillStyle = ink.bad;
  secondary.forEach(([x], column) => {
    const any = totals.violations[edges[column + 1] - 1] > (totals.violations[edges[column] - 1] ?? 0);
    if (any) g.fillRect(x - 1, floor - 2, 2, 6);
  });
  const step = roundStep(Math.max(run.slots / (w / 130), 1));
  for (let slot = Math.ceil(run.first / step) * step - run.first; slot <= last; slot += step) {
    const x = timeX(slot, w);
    label(g, clock(slot), x, h - 5, ink.muted, x < 30 ? "left" : x > w - 30 ? "right" : "center");
  }
  label(g, `Sum rates, up to ${withUnit(topSum, "bit/s")}`, THUMB, 6, ink.muted, "left", w);
  if (totals.violations[last]) label(g, "▮ slots with violations", w - THUMB, 6, ink.bad, "right");
  Object.assign(backdrop, { width: g.canvas.width, height: g.canvas.height });
  backdrop.getContext("2d").drawImage(g.canvas, 0, 0);
}

function drawTimeline() {
  const [g, w, h] = brush($("timeline"));
  const x = timeX(Math.min(state.slot + state.part, last), w);
  g.drawImage(backdrop, 0, 0, w, h);
  polyline(g, [[x, 13], [x, h - 13]], ink.text, 1.5);
}

function render() {
  drawMap();
  drawTimeline();
  drawSpectrum();
  if (data.phase) drawSurfaces();
  fillHeader();
  fillSecondaries();
  fillPrimaries();
  fillMessages();
  fillValues();
  $("slider").value = $("slot").value = run.first + state.slot;
  $("time").textContent = clock(state.slot);
}

function seek(slot) {
  Object.assign(state, { slot: clamp(Math.round(slot) || 0, 0, last), part: 0 });
  render();
}

let frame = 0;
function setPlaying(playing) {
  cancelAnimationFrame(frame);
  state.playing = playing;
  $("play").textContent = playing ? "Pause" : "Play";
  seek(playing && state.slot === last ? 0 : state.slot);
  if (playing) frame = requestAnimationFrame((now) => advance(now, now));
}

function advance(before, now) {
  // A hidden tab gets no frames, and must not leap ahead when it returns.
  const time = state.slot + state.part + (Math.min(now - before, 500) / 1000) * $("speed").value;
  const slot = Math.min(Math.floor(time), last);
  const moved = slot !== state.slot;
  Object.assign(state, { slot, part: time % 1 });
  if (slot === last) return setPlaying(false);
  if (moved) render();
  else [drawMap, drawTimeline].forEach((draw) => draw());
  frame = requestAnimationFrame((next) => advance(now, next));
}

function jump(slot) {
  setPlaying(false);
  seek(slot);
}

function describe() {
  const stop = run.finished ? "ended early, after" : "unfinished: recorded up to";
  const facts = [
    `seed ${run.seed}, episode ${run.episode}`,
    run.slots < run.done ? `slots ${run.first} to ${run.first + last} of ${run.done}` : `${run.slots} slots`,
    `${withUnit(run.slotSeconds, "s")} a slot`,
    ...(run.done < run.planned ? [`${stop} ${run.done} of ${run.planned} slots`] : []),
    ...(run.failed ? ["mission not completed"] : []),
    ...[[data.noFly, "in no-fly zones"], [data.tooClose, "too close"]]
      .filter(([seconds]) => seconds)
      .map(([seconds, what]) => `${withUnit(seconds.reduce((sum, part) => sum + part, 0), "s")} ${what}`),
  ];
  document.title = `${run.scenario} under ${run.controller} · netsim`;
  $("scenario").textContent = run.scenario;
  $("controller").textContent = run.controller;
  $("oracle").hidden = !run.oracle;
  $("facts").textContent = $("facts").title = facts.join(" · ");
  const parts = {
    primary: primaries.length,
    listener: listeners.length,
    jammer: run.stations.some(({ role }) => role === "jammer"),
    handover: data.serving,
    flight: data.flight,
    surface: data.phase,
    values: run.values.length,
  };
  for (const [part, present] of Object.entries(parts)) {
    for (const element of document.querySelectorAll(`.if-${part}`)) element.hidden = !present;
  }
}

function connect() {
  for (const input of [$("slider"), $("slot")]) Object.assign(input, { min: run.first, max: run.first + last });
  const speeds = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000].filter((speed) => speed <= Math.max(run.slots, 10));
  $("speed").append(...speeds.map((speed) => new Option(`${speed} slot${speed > 1 ? "s" : ""}/s`, speed)));
  $("speed").value = speeds.find((speed) => speed >= Math.max(5, run.slots / 60)) ?? speeds.at(-1);
  $("play").onclick = () => setPlaying(!state.playing);
  $("back").onclick = () => jump(state.slot - 1);
  $("forward").onclick = () => jump(state.slot + 1);
  $("slider").oninput = () => seek($("slider").value - run.first);
  $("slot").onfocus = () => setPlaying(false);
  $("slot").onchange = () => seek($("slot").value - run.first);
  $("timeline").onpointerdown = $("timeline").onpointermove = (event) => {
    if (event.buttons) seek(((event.offsetX - THUMB) / ($("timeline").clientWidth - 2 * THUMB)) * last);
  };
  document.onkeydown = (event) => {
    const stride = event.shiftKey ? 10 : 1;
    const target = { ArrowLeft: state.slot - stride, ArrowRight: state.slot + stride, Home: 0, End: last }[event.key];
    const toggles = event.key === " " && !event.target.matches("button");
    if (event.target.matches("#slot, select") || event.altKey || event.metaKey || (target === undefined && !toggles)) return;
    event.preventDefault();
    if (toggles) setPlaying(!state.playing);
    else jump(target);
  };
  window.onhashchange = () => jump(location.hash.match(/^#slot=(\d+)$/)?.[1] - run.first);
  window.onresize = () => [drawBackdrop, render].forEach((draw) => draw());
}

describe();
connect();
drawBackdrop();
window.onhashchange();
document.body.dataset.ready = "true";
