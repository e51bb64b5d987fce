// The surfaces' phases.

// A cyclic scale that runs from dark to light through blue, and back through orange.
const PHASES = Array.from({ length: 256 }, (_, step) => {
  const angle = (step / 128) * Math.PI;
  return `oklab(${0.64 - 0.25 * Math.cos(angle)} ${0.035 * -Math.sin(angle) + 0.02 * Math.cos(angle)} ${-0.12 * Math.sin(angle)})`;
});
const TILE = 112;
const WHEEL = 78;
let tiles = [];
// A surface with two sides gets a tile for each.
const faces = run.surfaces.flatMap(({ name, grid, sides, uav }, surface) =>
  (sides > 1 ? [`${name} front`, `${name} back`] : [name]).map((title, side) => ({ name: withCarrier({ name: title, uav }), grid, surface, side })),
);
const boostOf = (surface) => data.boost?.row(state.slot)[surface] ?? 1;

function drawSurfaces() {
  const room = $("surfaces").clientWidth - WHEEL;
  const across = clamp(Math.floor(room / 90), 1, faces.length);
  const pitch = room / across;
  const [g, w] = clearedContext($("surfaces"), Math.ceil(faces.length / across) * (TILE + 16));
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

whenPointedAt($("surfaces"), (x, y) => {
  for (const { name, left, top, size, tall, rows, columns, first, surface } of tiles) {
    const [column, row] = [Math.floor((x - left) / size), Math.floor((y - top) / tall)];
    if (column < 0 || column >= columns || row < 0 || row >= rows) continue;
    const element = row * columns + column;
    const [phase, amplitude] = [data.phase, data.amplitude].map((array) => array.row(state.slot)[first + element]);
    return { text: `${name}, element ${element}\n${Math.round((phase * 360) / 256)}°, amplitude ${((boostOf(surface) * amplitude) / 255).toFixed(2)}` };
  }
  return null;
});
