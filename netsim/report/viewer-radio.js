// Who holds each subchannel, and the surfaces' phases.

const LANE_LEFT = 62;
const POWER_RANGE = 300; // tenths of a dB, from a full bar to the shortest
const [FREE, JAMMED] = [-1, -2]; // in place of a holder
const LAYERS = data.holder.shape[3];
const lanes = run.stations.flatMap((station, index) =>
  Array.from({ length: station.layers }, (_, layer) => ({ station, index, layer })),
);
const laneHeight = clamp(Math.floor(140 / lanes.length), 11, 42);
const cellOf = (lane, subchannel) => (lane.index * run.subchannels + subchannel) * LAYERS + lane.layer;
const holderOf = (holder) => (holder === JAMMED ? { name: "jamming", colour: ink.jammer } : run.users[holder]);
const topPower = data.power.reduce((most, power, i) => (data.holder[i] !== FREE && power > most ? power : most), -Infinity);

function drawSpectrum() {
  const [g, w] = brush($("spectrum"), lanes.length * laneHeight + 14);
  const [holder, power, beyond] = [data.holder, data.power, data.beyond].map((array) => array.row(state.slot));
  const width = (w - LANE_LEFT) / run.subchannels;
  const [gap, tall] = [width > 4 ? 1 : 0, laneHeight - (laneHeight > 20 ? 4 : 1)];
  lanes.forEach((lane, row) => {
    const [top, { name, layers }] = [row * laneHeight, lane.station];
    label(g, layers > 1 ? `${name} ${lane.layer}` : name, 0, top + tall / 2, stationInk(lane.index, state.slot), "left", LANE_LEFT - 6);
    let since = 0;
    for (let subchannel = 0; subchannel < run.subchannels; subchannel++) {
      const [cell, x] = [cellOf(lane, subchannel), LANE_LEFT + subchannel * width];
      const user = holderOf(holder[cell]);
      g.fillStyle = "#1b2740";
      g.fillRect(x, top, width - gap, tall);
      if (user) {
        const height = tall * clamp(1 - (topPower - power[cell]) / POWER_RANGE, 0.15, 1);
        g.fillStyle = user.colour;
        g.globalAlpha = state.focus < 0 || state.focus === user.index ? 1 : 0.2;
        g.fillRect(x, top + tall - height, width - gap, height);
        g.globalAlpha = 1;
      }
      // A run of subchannels is named where the name fits, so that colour is not the only clue.
      if (subchannel + 1 === run.subchannels || holder[cellOf(lane, subchannel + 1)] !== holder[cell]) {
        const room = (subchannel + 1 - since) * width;
        if (user && tall > 16) nameTag(g, user.name, x + width - room / 2, top + tall - 9, room);
        since = subchannel + 1;
      }
    }
    if (isOff(lane.index, state.slot)) label(g, "switched off", (LANE_LEFT + w) / 2, top + tall / 2, ink.bad, "center");
    for (let subchannel = 0; subchannel < run.subchannels; subchannel++) {
      if (!beyond[cellOf(lane, subchannel)]) continue;
      const [x, size] = [LANE_LEFT + subchannel * width, Math.min(tall, 12)];
      g.fillStyle = "#b3261a";
      g.fillRect(x, top, Math.max(width - gap, 1), size);
      if (width > 6) cross(g, x + (width - gap) / 2, top + size / 2, 2.2, "#fff");
    }
  });
  for (let subchannel = 0; subchannel < run.subchannels; subchannel += 2 ** Math.max(0, Math.ceil(Math.log2(40 / width)))) {
    label(g, String(subchannel), LANE_LEFT + (subchannel + 0.5) * width, lanes.length * laneHeight + 7, ink.muted, "center");
  }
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

explain($("spectrum"), (x, y) => {
  const lane = lanes[Math.floor(y / laneHeight)];
  const subchannel = Math.floor(((x - LANE_LEFT) / ($("spectrum").clientWidth - LANE_LEFT)) * run.subchannels);
  if (!lane || subchannel < 0 || subchannel >= run.subchannels) return null;
  const cell = cellOf(lane, subchannel);
  const user = holderOf(data.holder.row(state.slot)[cell]);
  const what = user ? `${user.name}, ${(data.power.row(state.slot)[cell] / 10).toFixed(1)} dBm` : "free";
  const warning = data.beyond.row(state.slot)[cell] ? ", beyond its limit" : "";
  return { user: user?.index, text: `${stationName(lane.index, state.slot)}, subchannel ${subchannel}\n${what}${warning}` };
});

// A cyclic scale that runs from dark to light through blue, and back through orange.
const PHASES = Array.from({ length: 256 }, (_, step) => {
  const angle = (step / 128) * Math.PI;
  return `oklab(${0.64 - 0.25 * Math.cos(angle)} ${0.035 * -Math.sin(angle) + 0.02 * Math.cos(angle)} ${-0.12 * Math.sin(angle)})`;
});
const TILE = 112;
const WHEEL = 78;
let tiles = [];
// A surface with two sides gets a tile for each.
const faces = run.surfaces.flatMap(({ name, grid, sides }, surface) =>
  (sides > 1 ? [`${name} front`, `${name} back`] : [name]).map((title, side) => ({ name: title, grid, surface, side })),
);
const boostOf = (surface) => data.boost?.row(state.slot)[surface] ?? 1;

function drawSurfaces() {
  const room = $("surfaces").clientWidth - WHEEL;
  const across = clamp(Math.floor(room / 90), 1, faces.length);
  const pitch = room / across;
  const [g, w] = brush($("surfaces"), Math.ceil(faces.length / across) * (TILE + 16));
  const [phase, amplitude, padded] = [data.phase.row(state.slot), data.amplitude.row(state.slot), data.phase.shape[2]];
  tiles = faces.map(({ name, grid: [rows, columns], surface, side }, tile) => {
    const first = surface * padded + side * rows * columns;
    const size = Math.min((pitch - 10) / columns, TILE / rows, 28);
    const [left, top] = [(tile % across) * pitch, Math.floor(tile / across) * (TILE + 16)];
    const tall = Math.max(size, 8 / rows);
    for (let element = 0; element < rows * columns; element++) {
      const [x, y, i] = [left + (element % columns) * size, top + Math.floor(element / columns) * tall, first + element];
      g.globalAlpha = 0.15 + (0.85 * amplitude[i]) / 255;
      g.fillStyle = PHASES[phase[i]];
      g.fillRect(x, y, size - (size > 5), tall - (size > 5));
      if (size < 9) continue;
      const [angle, reach, middle] = [(phase[i] / 128) * Math.PI, (0.36 * size * amplitude[i]) / 255, (size - 1) / 2];
      const tip = [x + middle + reach * Math.cos(angle), y + middle - reach * Math.sin(angle)];
      polyline(g, [[x + middle, y + middle], tip], Math.cos(angle) > 0.2 ? "#fff" : ink.page, 1.2);
    }
    g.globalAlpha = 1;
    const remark = boostOf(surface) > 1.01 ? `+${(20 * Math.log10(boostOf(surface))).toFixed(1)} dB` : `${rows} × ${columns}`;
    label(g, `${name}, ${remark}`, left, top + rows * tall + 9, ink.muted, "left", pitch - 10);
    return { name, left, top, size, tall, rows, columns, first, surface };
  });
  drawWheel(g, w - WHEEL / 2, TILE / 2);
}

function drawWheel(g, x, y) {
  for (let step = 0; step < 256; step += 4) {
    g.beginPath();
    g.arc(x, y, 17, (-(step + 3) / 128) * Math.PI, (-(step - 3) / 128) * Math.PI);
    Object.assign(g, { strokeStyle: PHASES[step], lineWidth: 9, lineCap: "butt" });
    g.stroke();
  }
  for (const [text, across, down] of [["0", 30, 0], ["π/2", 0, -31], ["π", -30, 0], ["3π/2", 0, 32]]) {
    label(g, text, x + across, y + down, ink.muted, "center");
  }
}

explain($("surfaces"), (x, y) => {
  for (const { name, left, top, size, tall, rows, columns, first, surface } of tiles) {
    const [column, row] = [Math.floor((x - left) / size), Math.floor((y - top) / tall)];
    if (column < 0 || column >= columns || row < 0 || row >= rows) continue;
    const element = row * columns + column;
    const [phase, amplitude] = [data.phase, data.amplitude].map((array) => array.row(state.slot)[first + element]);
    return { text: `${name}, element ${element}\n${Math.round((phase * 360) / 256)}°, amplitude ${((boostOf(surface) * amplitude) / 255).toFixed(2)}` };
  }
  return null;
});
