// The headline figures, the users' rates and margins, and the slot's messages, metrics and logs.

const MAX_ROWS = 200;
const MARGIN_DB = [-10, 30]; // the ends of a margin's bar; the style sheet marks 0 dB
const KIND_COLOURS = new Map(Object.entries({ report: COOL[0], flight: COOL[4], surface: COOL[1], radio: COOL[3] }));

// Rows are kept from slot to slot. An entry has `cells` (text, or a bar's [start, end] from 0 to 1), a colour and flags.
function fill(table, classes, entries) {
  const shown = entries.slice(0, MAX_ROWS);
  while (table.rows.length > shown.length) table.deleteRow(-1);
  shown.forEach((entry, index) => {
    const row = table.rows[index] ?? newRow(table, classes);
    row.user = entry.user;
    row.className = [entry.bad && "bad", entry.quiet && "quiet", entry.user === state.focus && "focus"].filter(Boolean).join(" ");
    row.style.setProperty("--colour", entry.colour);
    entry.cells.forEach((content, column) => {
      const cell = row.cells[column];
      if (classes[column] === "bar") {
        const [start, end] = content?.map((share) => 100 * clamp(share, 0, 1)) ?? [];
        const place = content ? `left: ${Math.min(start, end)}%; width: ${Math.abs(end - start)}%` : "display: none";
        cell.querySelector("i").style.cssText = place;
      } else if (cell.textContent !== content) {
        cell.textContent = cell.title = content;
      }
    });
  });
}

function newRow(table, classes) {
  const row = table.insertRow();
  for (const name of classes) {
    const cell = row.insertCell();
    if (name === "bar") {
      cell.appendChild(Object.assign(document.createElement("div"), { className: name })).append(document.createElement("i"));
    } else {
      cell.className = name;
    }
  }
  explain(row, () => ({ user: row.user }));
  return row;
}

// Of more rows than fit, the first by `rank` are shown.
function ranked(entries, rank, which) {
  if (entries.length <= MAX_ROWS) return "";
  entries.sort((a, b) => rank(a) - rank(b));
  return ` · ${MAX_ROWS} of ${entries.length} shown, ${which} first`;
}

function fillSecondaries() {
  const [rate, queue, held] = [data.rate.row(state.slot), data.queue?.row(state.slot), new Int32Array(run.users.length)];
  for (const user of data.holder.row(state.slot)) if (user >= 0) held[user]++;
  const entries = secondaries.map((user) => {
    const [idle, i] = [idleState(user, state.slot), user.index];
    const aside = Number.isFinite(queue?.[i]) ? withUnit(queue[i], "bit") : `${held[i]} subch.`;
    const station = data.serving ? [run.stations[stationOf(user, state.slot)].name] : [];
    const cells = [user.name, ...station, idle ? null : [0, rate[i] / topRate], aside, idle || withUnit(rate[i], "bit/s")];
    return { cells, user: i, colour: user.colour, quiet: Boolean(idle) };
  });
  $("secondary-note").textContent = `${queue ? "queue and " : ""}rate${ranked(entries, ({ user }) => -rate[user], "fastest")}`;
  fill($("secondary"), ["name", ...(data.serving ? ["station"] : []), "bar", "aside", ""], entries);
}

const limitNames = new Set(
  primaries.flatMap(({ limits: [interference, sinr] }) => [
    ...(interference === null ? [] : [`≤ ${Number(interference.toFixed(1))} dBm interference`]),
    ...(sinr === null ? [] : [`SINR ≥ ${Number(sinr.toFixed(1))} dB`]),
  ]),
);

function fillPrimaries() {
  const [rate, margin] = [data.rate.row(state.slot), data.margin.row(state.slot)];
  const share = (value) => (value - MARGIN_DB[0]) / (MARGIN_DB[1] - MARGIN_DB[0]);
  const entries = primaries.map((user) => {
    const [idle, i, bad] = [idleState(user, state.slot), user.index, isViolated(user, state.slot)];
    const bar = idle ? null : [share(0), share(margin[i])];
    const cells = [user.name, bar, idle ? "" : withUnit(rate[i], "bit/s"), (bad ? "✕ " : "") + (idle || decibels(margin[i]))];
    return { cells, user: i, colour: user.colour, bad, quiet: Boolean(idle) && !bad, idle };
  });
  const served = entries.filter((entry) => !entry.idle);
  const worst = served.reduce((least, { user }) => Math.min(least, margin[user]), Infinity);
  const unserved = entries.some((entry) => entry.idle === "unserved");
  $("worst-margin").textContent = unserved ? "unserved" : served.length ? decibels(worst) : "none active";
  $("worst-margin").className = entries.some((entry) => entry.bad) ? "bad" : "";
  $("primary-note").textContent = ([...limitNames].join(", ") || "no limit") + ranked(entries, ({ bad }) => -bad, "violated");
  fill($("primary"), ["name", "bar", "aside", ""], entries);
}

// One scale for the whole page, so that a bar's length can be compared between slots.
const longestTrip = data.delay.reduce((most, delay, i) => Math.max(most, data.sent[i] + (delay || 0)), run.slotSeconds);

function fillMessages() {
  const end = totals.messages[state.slot];
  const entries = [];
  for (let i = end - data.messageCount[state.slot]; i < end; i++) {
    const [kind, [senders, receivers], lost] = [run.kinds[data.kind[i]], run.parties[data.kind[i]], Number.isNaN(data.delay[i])];
    if (kind === "slot") continue;
    const bar = [data.sent[i] / longestTrip, (data.sent[i] + (data.delay[i] || 0)) / longestTrip];
    const route = `${senders.at(data.sender[i])} → ${receivers.at(data.receiver[i])}`;
    const cells = [kind, route, bar, lost ? "✕ lost" : withUnit(data.delay[i], "s")];
    const [colour, user] = [KIND_COLOURS.get(kind) ?? WARM[1], kind === "report" ? data.sender[i] : undefined];
    entries.push({ cells, colour, bad: lost, user, own: !KIND_COLOURS.has(kind) });
  }
  entries.sort((a, b) => b.own - a.own); // or the many reports would push them out of sight
  const lost = entries.filter((entry) => entry.bad).length;
  $("messages-note").textContent = `${entries.length} sent, ${lost} lost${ranked(entries, ({ bad }) => -bad, "lost")}`;
  fill($("messages"), ["name", "", "bar", ""], entries);
}

function fillValues() {
  const entries = run.values.flatMap(({ name, entries, size, unit }) => {
    const [row, logged] = [data[name].row(state.slot), name.startsWith("log/")];
    const colour = logged ? WARM[1] : COOL[1];
    const rows = entries.map((entry, i) => {
      const quiet = Number.isNaN(row[i]);
      return { cells: [entry, quiet ? (logged ? "not logged" : "NaN") : `${inDigits(row[i])} ${unit}`.trim()], colour, quiet };
    });
    return size > rows.length ? [...rows, { cells: [name, `and ${size - rows.length} more`], colour, quiet: true }] : rows;
  });
  $("values-note").textContent = `in this slot${ranked(entries, () => 0, "metrics")}`;
  fill($("values"), ["name", ""], entries);
}

function inDigits(value) {
  const long = Math.abs(value) >= 1000 && Math.abs(value) < 1e12;
  return long ? Math.round(value).toLocaleString("en-US") : String(Number(value.toPrecision(4)));
}

function fillHeader() {
  const { slot } = state;
  const share = totals.violations[slot] / (totals.transmissions[slot] || 1);
  $("sum-rate").textContent = withUnit(totals.secondary[slot], "bit/s");
  $("secrecy-rate").textContent = withUnit(data.secrecy?.[slot] ?? 0, "bit/s");
  $("primary-rate").textContent = withUnit(totals.primary[slot], "bit/s");
  $("violations").textContent = `${Number((100 * share).toPrecision(3))}%`;
  $("violations").title = `${totals.violations[slot]} of ${totals.transmissions[slot]} primary transmissions, from slot ${run.first}`;
  $("violations").className = share ? "bad" : "";
  $("handovers").textContent = totals.handovers[slot];
  $("energy").textContent = withUnit(totals.energy[slot], "J");
}
