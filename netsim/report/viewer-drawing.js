// Lines, shapes and text on a canvas.

// A cleared context in CSS pixels, as sharp as the screen.
function clearedContext(canvas, height) {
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

// The power of two by which to count things `pitch` pixels apart, if each number needs this much `room`.
const labelStep = (room, pitch) => 2 ** Math.max(0, Math.ceil(Math.log2(room / pitch)));

function shape(g, [x, y], corners, size, colour, turn = 0) {
  g.save();
  g.translate(x, y);
  g.rotate(turn);
  g.beginPath();
  if (corners) corners.forEach(([across, down]) => g.lineTo(across * size, down * size));
  else g.arc(0, 0, size, 0, 2 * Math.PI);
  g.closePath();
  Object.assign(g, { fillStyle: colour, strokeStyle: ink.card, lineWidth: 3 });
  g.stroke();
  g.fill();
  g.restore();
}
const TRIANGLE = [[0, -1.1], [1, 0.7], [-1, 0.7]];
const DIAMOND = [[0, -1.25], [1.25, 0], [0, 1.25], [-1.25, 0]];
const PLUS = [1, -1].flatMap((side) => [[0.4, -1.3], [0.4, -0.4], [1.3, -0.4], [1.3, 0.4], [0.4, 0.4], [0.4, 1.3]].map(([x, y]) => [side * x, side * y]));
const SQUARE = [[-1, -1], [1, -1], [1, 1], [-1, 1]];
const HALF_PLANE = [[1, 0], [0.8, 0.13], [0.3, 0.15], [-0.15, 1], [-0.38, 1], [-0.15, 0.15], [-0.65, 0.12], [-0.85, 0.42], [-1, 0.42], [-0.9, 0]];
const PLANE = [...HALF_PLANE, ...HALF_PLANE.map(([x, y]) => [x, -y]).reverse()];

function ring(g, [x, y], radius, colour, width = 1.5) {
  g.beginPath();
  g.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(g, { strokeStyle: colour, lineWidth: width });
  g.stroke();
}
