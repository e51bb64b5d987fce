// What the users' detectors made of each subchannel, and one detector's latest slots.

// By the values of `data.sensing`. The two errors also have a sign, so that colour is not the only clue.
const OUTCOMES = [
  { name: "not sensed", colour: ink.well },
  { name: "idle", colour: "#1f7d69" },
  { name: "false alarm", colour: "#9d8cff", sign: "!" },
  { name: "missed", colour: ink.bad, sign: "✕" },
  { name: "detected", colour: ink.primary },
];
const UNNOTICED = { name: "in use, not sensed", colour: "#5c4e38" };
const [IDLE, FALSE_ALARM, MISSED, DETECTED] = [1, 2, 3, 4];
const HISTORY = { left: 22, step: 10, row: clamp(Math.floor(96 / run.subchannels), 1, 20) };

const outcomesOf = (user, slot) => data.sensing.row(slot).subarray(user.index * run.subchannels, (user.index + 1) * run.subchannels);
const sensed = data.sensing ? OUTCOMES.map(() => new Float64Array(run.slots)) : [];
const senses = new Uint8Array(run.users.length);
data.sensing?.forEach((outcome, i) => {
  if (!outcome) return;
  const row = Math.floor(i / run.subchannels);
  senses[row % run.users.length] = 1;
  sensed[outcome][Math.floor(row / run.users.length)]++;
});
const sensedSoFar = sensed.map(runningSum);
const detectors = run.users.filter((user) => senses[user.index]);

function drawOutcome(g, outcome, x, y, width, height) {
  const { name, colour, sign } = OUTCOMES[outcome];
  g.fillStyle = colour;
  g.fillRect(x, y, width, height);
  const text = width > 66 && outcome ? name : sign;
  if (text && width > 7 && height > 9) label(g, text, x + width / 2, y + height / 2 + 0.5, outcome === IDLE ? ink.text : ink.page, "center");
}

function aboutSensing(user) {
  const outcomes = outcomesOf(user, state.slot);
  const counts = OUTCOMES.map(({ name }, outcome) => [outcomes.filter((one) => one === outcome).length, name]).slice(1);
  return `sensed: ${counts.filter(([count]) => count).map((pair) => pair.join(" ")).join(", ") || "nothing"}`;
}

const shownDetector = () => (senses[followed()] ? run.users[followed()] : detectors[0]);
const primaryStations = [...run.stations.keys()].filter((station) => run.stations[station].role === "primary");
const isOccupied = (subchannel, slot) => primaryStations.some((station) => sentOn(station, subchannel, slot).length);

// The slots on show end at the present one.
function historySlots() {
  const count = Math.max(Math.floor(($("sensing").clientWidth - HISTORY.left) / HISTORY.step), 1);
  const first = Math.max(state.slot - count + 1, 0);
  return Array.from({ length: state.slot - first + 1 }, (_, column) => first + column);
}

function drawSensing() {
  const [{ left, step, row }, user, slots] = [HISTORY, shownDetector(), historySlots()];
  const [g, w, h] = clearedContext($("sensing"), run.subchannels * row + 16);
  const tall = row - (row > 4);
  slots.forEach((slot, column) =>
    outcomesOf(user, slot).forEach((outcome, subchannel) => {
      const [x, y] = [left + column * step, subchannel * row];
      drawOutcome(g, outcome, x, y, step - 1, tall);
      if (outcome || !isOccupied(subchannel, slot)) return;
      g.fillStyle = UNNOTICED.colour;
      g.fillRect(x, y, step - 1, tall);
    }),
  );
  for (let subchannel = 0; subchannel < run.subchannels; subchannel += labelStep(13, row)) {
    label(g, String(subchannel), left - 5, Math.max((subchannel + 0.5) * row, 5), ink.muted, "right");
  }
  label(g, `${user.name}, slots ${run.first + slots[0]} to ${run.first + state.slot}`, left, h - 7, ink.muted, "left", w - left);
  const share = (outcome, other) => {
    const [count, rest] = [sensedSoFar[outcome][state.slot], sensedSoFar[other][state.slot]];
    return count + rest ? percent(count, count + rest) : "–";
  };
  $("sensing-note").textContent = `so far ${share(DETECTED, MISSED)} detected, ${share(FALSE_ALARM, IDLE)} false alarms`;
}

for (const { name, colour, sign } of [...OUTCOMES.slice(1), UNNOTICED]) {
  const key = $("sensing-key").appendChild(document.createElement("span"));
  key.append(Object.assign(document.createElement("b"), { textContent: sign ?? "", style: `background: ${colour}` }), name);
}

whenPointedAt($("sensing"), (x, y) => {
  const [slot, subchannel] = [historySlots()[Math.floor((x - HISTORY.left) / HISTORY.step)], Math.floor(y / HISTORY.row)];
  const outcome = slot === undefined ? undefined : OUTCOMES[outcomesOf(shownDetector(), slot)[subchannel]];
  if (!outcome) return null;
  const truth = `${isOccupied(subchannel, slot) ? "a" : "no"} primary station was sending`;
  return { text: `slot ${run.first + slot}, subchannel ${subchannel}\n${shownDetector().name}: ${outcome.name}\n${truth}` };
});
