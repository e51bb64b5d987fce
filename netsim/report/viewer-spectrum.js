// Who holds each subchannel: a lane for each station and layer, then one for each detector.

const POWER_RANGE = 300; // tenths of a dB, from a full bar to the shortest
const [FREE, JAMMED] = [-1, -2]; // in place of a holder
const LAYERS = data.holder.shape[3];
const MOST_LAYER_LANES = 12; // beyond it, a station's layers stand side by side in one lane
const AXIS = run.subchannels > 1 ? 14 : 0;
const packed = run.stations.reduce((sum, station) => sum + station.layers, 0) > MOST_LAYER_LANES;
const lanes = [
  ...run.stations.flatMap(({ layers }, station) =>
    packed || layers === 1 ? [{ station }] : Array.from({ length: layers }, (_, layer) => ({ station, layer })),
  ),
  ...detectors.map((detector) => ({ detector })),
];
const JAMMING = { name: "jamming", colour: ink.jammer };
const holderOf = (holder) => (holder === JAMMED ? JAMMING : run.users[holder]);

// Each role has its own scale, or a mast would flatten the bars of every handset.
const topPower = { primary: -Infinity, secondary: -Infinity, jammer: -Infinity };
data.holder.forEach((holder, i) => {
  if (holder === FREE) return;
  const { role } = run.stations[Math.floor(i / (run.subchannels * LAYERS)) % run.stations.length];
  topPower[role] = Math.max(topPower[role], data.power[i]);
});

// A station's transmissions on a subchannel.
function sentOn(station, subchannel, slot = state.slot) {
  const [first, sent] = [((slot * run.stations.length + station) * run.subchannels + subchannel) * LAYERS, []];
  for (let layer = 0; layer < LAYERS; layer++) {
    const [user, power, beyond] = [holderOf(data.holder[first + layer]), data.power[first + layer], data.beyond[first + layer]];
    if (user) sent.push({ station, layer, user, power, beyond });
  }
  return sent;
}

const inLane = (lane, subchannel) => sentOn(lane.station, subchannel).filter(({ layer }) => layer === (lane.layer ?? layer));

function laneName({ station, layer, detector }) {
  if (detector) return `${detector.name} senses`;
  return withCarrier(run.stations[station]) + (layer === undefined ? "" : `, layer ${layer}`);
}

// Many lanes of few subchannels run in columns.
function layOutLanes() {
  const [g, w] = [$("spectrum").getContext("2d"), $("spectrum").clientWidth];
  g.font = `11px ${theme.fontFamily}`;
  const left = Math.min(largest(lanes.map((lane) => g.measureText(laneName(lane)).width)) + 8, w / 3.5);
  const columns = run.subchannels > 4 ? 1 : clamp(Math.floor(w / (left + 110)), 1, Math.ceil(lanes.length / 6));
  const [rows, pitch] = [Math.ceil(lanes.length / columns), (w + 10) / columns];
  const height = clamp(Math.floor(150 / rows), 12, 42);
  lanes.forEach((lane, i) => Object.assign(lane, { x: Math.floor(i / rows) * pitch + left, y: (i % rows) * height }));
  return { left, rows, height, width: (pitch - 10 - left) / run.subchannels };
}
let laneSize = null;

function drawSpectrum() {
  const { left, rows, height, width } = (laneSize ??= layOutLanes());
  const [g] = clearedContext($("spectrum"), rows * height + AXIS);
  const tall = height - (height > 20 ? 4 : 1);
  for (const lane of lanes) {
    label(g, laneName(lane), lane.x - left, lane.y + tall / 2, lane.detector?.colour ?? stationInk(lane.station, state.slot), "left", left - 6);
    if (!lane.detector) drawLane(g, lane, width, tall);
    else outcomesOf(lane.detector, state.slot).forEach((outcome, i) => drawOutcome(g, outcome, lane.x + i * width, lane.y, width - (width > 4), tall));
    if (lane.y || !AXIS) continue;
    for (let subchannel = 0; subchannel < run.subchannels; subchannel += labelStep(24, width)) {
      label(g, String(subchannel), lane.x + (subchannel + 0.5) * width, rows * height + 7, ink.muted, "center");
    }
  }
}

function drawLane(g, lane, width, tall) {
  const [gap, top, stretches] = [width > 4 ? 1 : 0, lane.y, []];
  for (let subchannel = 0; subchannel < run.subchannels; subchannel++) {
    const sent = inLane(lane, subchannel);
    g.fillStyle = ink.well;
    g.fillRect(lane.x + subchannel * width, top, width - gap, tall);
    sent.forEach(({ user, power, beyond }, place) => {
      const share = width / sent.length;
      const [x, wide] = [lane.x + subchannel * width + place * share, share - (share > 4)];
      const height = tall * clamp(1 - (topPower[run.stations[lane.station].role] - power) / POWER_RANGE, 0.15, 1);
      Object.assign(g, { fillStyle: user.colour, globalAlpha: dimmed(user) });
      g.fillRect(x, top + tall - height, wide, height);
      Object.assign(g, { fillStyle: "#b3261a", globalAlpha: 1 });
      if (beyond) g.fillRect(x, top, Math.max(wide, 1), Math.min(tall, 12));
      if (beyond && share > 6) cross(g, x + wide / 2, top + Math.min(tall, 12) / 2, 2.2, "#fff");
      const before = stretches.at(-1);
      if (before?.user === user && x - before.end < 0.01) before.end = x + share;
      else stretches.push({ user, start: x, end: x + share });
    });
  }
  // A run of subchannels is named where the name fits, so that colour is not the only clue.
  if (tall > 16) for (const { user, start, end } of stretches) nameTag(g, user.name, (start + end) / 2, top + tall - 9, end - start);
  if (isOff(lane.station, state.slot)) label(g, "switched off", lane.x + (run.subchannels * width) / 2, top + tall / 2, ink.bad, "center");
}

function nameTag(g, name, x, y, room) {
  const width = g.measureText(name).width + 8;
  if (width > room) return;
  g.fillStyle = `${ink.page}d0`;
  g.beginPath();
  g.roundRect(x - width / 2, y - 7, width, 14, 4);
  g.fill();
  label(g, name, x, y + 0.5, ink.text, "center", room);
}

function revealLane(user) {
  const [lane, box] = [lanes.find(({ station }) => station === stationOf(user, state.slot)), $("spectrum").parentNode];
  if (lane && laneSize) box.scrollTop = clamp(box.scrollTop, lane.y + laneSize.height - box.clientHeight, lane.y);
}

// Everyone on a subchannel: the one pointed at, those beyond a limit, and then the rest from the strongest down.
function aboutSubchannel(subchannel, pointed) {
  const isPointed = ({ station, layer }) => station === pointed?.station && layer === pointed.layer;
  const sent = run.stations.flatMap((_, station) => sentOn(station, subchannel));
  sent.sort((a, b) => isPointed(b) - isPointed(a) || b.beyond - a.beyond || b.power - a.power);
  const lines = sent.map((one) => {
    const level = `${(one.power / 10).toFixed(1)} dBm${one.beyond ? ", beyond its limit" : ""}`;
    return `${isPointed(one) ? "▸ " : ""}${run.stations[one.station].name}${one.user.role ? " →" : ""} ${one.user.name}, ${level}`;
  });
  const heard = detectors.map((user) => [user, outcomesOf(user, state.slot)[subchannel]]).filter(([, outcome]) => outcome);
  const title = `Subchannel ${subchannel}: ${sent.length ? counted(sent.length, "transmission") : "free"}`;
  return [title, ...lines, ...heard.map(([user, outcome]) => `${user.name} senses: ${OUTCOMES[outcome].name}`)].join("\n");
}

whenPointedAt($("spectrum"), (x, y) => {
  const { width, height } = laneSize;
  const lane = lanes.find((one) => x >= one.x && x < one.x + width * run.subchannels && y >= one.y && y < one.y + height);
  if (!lane) return null;
  const place = (x - lane.x) / width;
  const sent = lane.detector ? [] : inLane(lane, Math.floor(place));
  const pointed = sent[Math.floor((place % 1) * sent.length)];
  return { user: (lane.detector ?? pointed?.user)?.index, text: aboutSubchannel(Math.floor(place), pointed) };
});
