// What lies under the network on the map: the grid, areas, cells, buildings and no-fly zones.

function drawGround(g, w, h) {
  const step = roundStep(110 / screen.pixelsPerMetre);
  const [pixels, [x0, y0]] = [step * screen.pixelsPerMetre, at(0, 0)];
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

function drawBuildings(g) {
  for (const walls of run.buildings) {
    g.globalAlpha = 0.6;
    polyline(g, walls.map((corner) => at(...corner)), ink.muted);
    Object.assign(g, { fillStyle: ink.muted, globalAlpha: 0.16 });
    if (String(walls[0]) === String(walls.at(-1))) g.fill();
  }
  g.globalAlpha = 1;
}

function drawZones(g) {
  for (const { name, centre, radius } of run.zones) {
    const [[x, y], pixels] = [at(...centre), radius * screen.pixelsPerMetre];
    g.setLineDash([5, 4]);
    ring(g, [x, y], pixels, ink.bad, 1);
    g.setLineDash([]);
    g.fillStyle = `${ink.bad}1f`;
    g.fill();
    const about = () => `${name}, a no-fly zone\n${withUnit(radius, "m")} in radius`;
    marks.push({ x, y, radius: 0, reach: pixels, lines: [name], colour: ink.bad, rank: RANK.place, about });
  }
}
