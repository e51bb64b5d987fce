// Names on the map. Each takes a free place beside its mark, the most important first, or is left out.

const LINE = 13;
const GRAIN = 3; // the pixels to a side of a cell that is either free or taken
const SIDES = [[0, -1], [0, 1], [1, 0], [-1, 0], [1, -1], [-1, -1], [1, 1], [-1, 1]];
const lastPlace = new Map(); // tried first, so that a name does not hop about as its mark moves

function freeSpace(w, h) {
  const across = Math.ceil(w / GRAIN) + 1;
  const taken = new Uint8Array(across * (Math.ceil(h / GRAIN) + 1));
  function rows([x, y, width, height]) {
    const [left, right] = [x, x + width].map((edge) => Math.floor(clamp(edge, 0, w) / GRAIN));
    const [top, bottom] = [y, y + height].map((edge) => Math.floor(clamp(edge, 0, h) / GRAIN));
    return Array.from({ length: bottom - top + 1 }, (_, row) => taken.subarray((top + row) * across + left, (top + row) * across + right + 1));
  }
  const fits = ([x, y, width, height]) => x >= 2 && y >= 2 && x + width <= w - 2 && y + height <= h - 2;
  return { take: (box) => rows(box).forEach((row) => row.fill(1)), isFree: (box) => fits(box) && !rows(box).some((row) => row.includes(1)) };
}

// A mark has `x`, `y`, a `radius`, its name's `lines`, a `colour` and a `rank`, of which 0 comes first.
// A name goes above if it can, unless the mark asks for `below`. One of rank 0 goes further off if it must, on a line.
function drawNames(g, w, h, marks, lowestRank) {
  const plan = freeSpace(w, h);
  for (const cover of $("map-card").querySelectorAll(".over")) plan.take([cover.offsetLeft, cover.offsetTop, cover.offsetWidth, cover.offsetHeight]);
  plan.take([10, h - 32, 120, 24]); // the scale
  for (const { x, y, radius } of marks) if (radius) plan.take([x - radius, y - radius, 2 * radius, 2 * radius]);
  for (const { x, y, radius, lines, colour, rank, below } of marks.filter((mark) => mark.rank <= lowestRank).sort((a, b) => a.rank - b.rank)) {
    const [width, height] = [Math.min(largest(lines.map((line) => g.measureText(line).width)), 150) + 2, lines.length * LINE - 1];
    const places = (rank ? [0] : [0, 14, 30, 50, 80]).flatMap((extra) =>
      SIDES.map(([across, side]) => {
        const [reach, down] = [radius + GRAIN + extra, below ? -side : side];
        const box = [x + across * (reach + width / 2) - width / 2, y + down * (reach + height / 2) - height / 2, width, height];
        return { box, extra, end: [x + across * reach, y + down * reach], start: [x + across * radius, y + down * radius] };
      }),
    );
    const place = [places[lastPlace.get(lines[0])], ...places].find((one) => one && plan.isFree(one.box));
    if (!place) continue;
    lastPlace.set(lines[0], places.indexOf(place) % SIDES.length);
    plan.take(place.box);
    if (place.extra) polyline(g, [place.start, place.end], colour);
    g.fillStyle = `${ink.card}b8`;
    g.fillRect(...place.box);
    lines.forEach((line, row) => label(g, line, place.box[0] + 1, place.box[1] + (row + 0.5) * LINE, row ? ink.muted : colour, "left", 150));
  }
}
