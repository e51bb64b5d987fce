// The users' rates, queues and margins, the pinned user's card, and the headline figures.

const MARGIN_DB = [-10, 30]; // the ends of a margin's bar; the style sheet marks 0 dB
const topQueue = data.queue?.reduce((most, bits) => (Number.isFinite(bits) && bits > most ? bits : most), 0) || 1;
$("users").style.setProperty("--name", `${clamp(largest(run.users.map(({ name }) => name.length)), 4, 11) + 1.5}ch`);
const isPinnedUser = (user) => user.index === state.pinned;

function subchannelsHeld() {
  const held = new Int32Array(run.users.length);
  for (const user of data.holder.row(state.slot)) if (user >= 0) held[user]++;
  return held;
}

function aboutUser(user) {
  const [{ slot }, i] = [state, user.index];
  if (user.station < 0) return `${user.name}, a listener\n${idleState(user, slot)}`;
  const [idle, queue, left] = [idleState(user, slot), data.queue?.row(slot)[i], leftStation(user, slot)];
  const report = messagesOf(slot).find((message) => kindOf(message).name === "report" && senderOf(message) === i);
  return [
    `${user.name}, of ${withCarrier(run.stations[stationOf(user, slot)])}`,
    idle || `${bitRate(data.rate.row(slot)[i])} on ${counted(subchannelsHeld()[i], "subchannel")}`,
    user.primary && !idle && `margin ${decibels(data.margin.row(slot)[i])}${isViolated(user, slot) ? ", violated" : ""}`,
    Number.isFinite(queue) && `${withUnit(queue, "bit")} queued`,
    left >= 0 && `just handed over from ${run.stations[left].name}`,
    senses[i] && aboutSensing(user),
    report !== undefined && `report ${fateOf(report)}`,
  ].filter(Boolean).join("\n");
}

function fillPinned() {
  const user = run.users[state.pinned];
  $("pinned").hidden = !user;
  if (!user) return;
  $("pinned-text").textContent = aboutUser(user);
  $("pinned").style.borderColor = user.colour;
}

$("unpin").onclick = () => {
  pin(-1);
  render();
};
$("to-rows").onclick = () => document.querySelector("#panels tr.pinned")?.closest("section").scrollIntoView({ block: "center" });

// Each bar stands just before the number that it shows.
function fillSecondaries() {
  const { slot } = state;
  const [rate, queue, held] = [data.rate.row(slot), data.queue?.row(slot), subchannelsHeld()];
  const order = secondaries.length > MAX_ROWS ? [...secondaries].sort((a, b) => rate[b.index] - rate[a.index]) : secondaries;
  const classes = ["name", ...(data.serving ? ["station"] : []), ...(queue ? ["bar queue"] : []), "aside", "bar", ""];
  const note = fillTable($("secondary"), classes, order, (user) => {
    const [idle, i] = [idleState(user, slot), user.index];
    const queued = Number.isFinite(queue?.[i]);
    const cells = [
      user.name,
      ...(data.serving ? [run.stations[stationOf(user, slot)].name] : []),
      ...(queue ? [queued && queue[i] ? [0, queue[i] / topQueue] : null] : []),
      queued ? withUnit(queue[i], "bit") : `${held[i]} subch.`,
      idle ? null : [0, rate[i] / topRate],
      idle || bitRate(rate[i]),
    ];
    return { cells, user: i, colour: user.colour, flag: idle && "quiet", about: () => aboutUser(user) };
  }, isPinnedUser);
  $("secondary-note").textContent = `${queue ? "queue and " : ""}rate${note && `${note}, fastest first`}`;
}

const limitNames = new Set(
  primaries.flatMap(({ limits: [interference, sinr] }) => [
    ...(interference === null ? [] : [`≤ ${Number(interference.toFixed(1))} dBm interference`]),
    ...(sinr === null ? [] : [`SINR ≥ ${Number(sinr.toFixed(1))} dB`]),
  ]),
);

function fillPrimaries() {
  const { slot } = state;
  const [rate, margin] = [data.rate.row(slot), data.margin.row(slot)];
  const share = (value) => (value - MARGIN_DB[0]) / (MARGIN_DB[1] - MARGIN_DB[0]);
  const depth = (user) => (idleState(user, slot) ? -Number.MAX_VALUE : margin[user.index]);
  const violated = primaries.filter((user) => isViolated(user, slot)).sort((a, b) => depth(a) - depth(b));
  const order = [...violated, ...primaries.filter((user) => !isViolated(user, slot))];
  const note = fillTable($("primary"), ["name", "aside", "bar", ""], order, (user) => {
    const [idle, i, bad] = [idleState(user, slot), user.index, isViolated(user, slot)];
    const bar = idle ? null : [share(0), share(margin[i])];
    const cells = [user.name, idle ? "" : bitRate(rate[i]), bar, (bad ? "✕ " : "") + (idle || decibels(margin[i]))];
    return { cells, user: i, colour: user.colour, flag: bad ? "bad" : idle && "quiet", about: () => aboutUser(user) };
  }, isPinnedUser);
  $("primary-note").textContent = ([...limitNames].join(", ") || "no limit") + note;
  const served = primaries.filter((user) => !idleState(user, slot));
  const worst = served.reduce((least, user) => Math.min(least, margin[user.index]), Infinity);
  const unserved = violated.some((user) => idleState(user, slot));
  $("worst-margin").textContent = unserved ? "unserved" : served.length ? decibels(worst) : "none active";
  $("worst-margin").className = violated.length ? "bad" : "";
}

function fillHeader() {
  const { slot } = state;
  $("sum-rate").textContent = withUnit(totals.secondary[slot], "bit/s");
  $("secrecy-rate").textContent = withUnit(data.secrecy?.[slot] ?? 0, "bit/s");
  $("primary-rate").textContent = withUnit(totals.primary[slot], "bit/s");
  $("violations").textContent = percent(totals.violations[slot], totals.transmissions[slot]);
  $("violations").title = `${totals.violations[slot]} of ${totals.transmissions[slot]} primary transmissions, from slot ${run.first}`;
  $("violations").className = totals.violations[slot] ? "bad" : "";
  $("handovers").textContent = totals.handovers[slot];
  $("energy").textContent = withUnit(totals.energy[slot], "J");
}
