// Tables that are filled again in each slot, and the one of the user's own metrics and logs.

const MAX_ROWS = 200;

// `items` come in the order of showing, and `describe` gives one's row: its `cells` (text, or a bar's [start, end]
// from 0 to 1), a `colour`, a `flag`, and what `whenPointedAt` asks for. Returns a note if not all are shown.
function fillTable(table, classes, items, describe, isPinned = () => false) {
  const shown = items.filter((item, index) => index < MAX_ROWS || isPinned(item));
  const pinned = shown.filter(isPinned);
  while (table.rows.length > shown.length) table.deleteRow(-1);
  shown.forEach((item, index) => {
    const [row, entry, place] = [table.rows[index] ?? newRow(table, classes), describe(item), pinned.indexOf(item)];
    row.entry = entry;
    row.className = [entry.flag, entry.user === state.hovered && "focus", place >= 0 && "pinned"].filter(Boolean).join(" ");
    row.style.cssText = `--colour: ${entry.colour}` + (place < 0 ? "" : `; --above: ${place}; --below: ${pinned.length - 1 - place}`);
    entry.cells.forEach((content, column) => {
      const cell = row.cells[column];
      if (classes[column].startsWith("bar")) {
        const [start, end] = content?.map((share) => 100 * clamp(share, 0, 1)) ?? [];
        cell.querySelector("i").style.cssText = content ? `left: ${Math.min(start, end)}%; width: ${Math.abs(end - start)}%` : "display: none";
      } else if (cell.textContent !== content) {
        cell.textContent = content;
      }
    });
  });
  return shown.length < items.length ? ` · ${shown.length} of ${items.length}` : "";
}

function newRow(table, classes) {
  const row = table.insertRow();
  for (const name of classes) {
    const cell = row.insertCell();
    if (name.startsWith("bar")) {
      cell.appendChild(Object.assign(document.createElement("div"), { className: name })).append(document.createElement("i"));
    } else {
      cell.className = name;
    }
  }
  return row;
}

for (const table of document.querySelectorAll("table")) {
  whenPointedAt(table, () => {
    const entry = document.elementFromPoint(pointer.x, pointer.y)?.closest("tr")?.entry;
    return entry && { ...entry, text: entry.about?.() };
  });
}

const valueRows = run.values.flatMap(({ name, entries, size, unit }) => {
  const logged = name.startsWith("log/");
  const colour = logged ? WARM[1] : COOL[1];
  const shown = (value) => (Number.isNaN(value) ? (logged ? "not logged" : "NaN") : `${inDigits(value)} ${unit}`.trim());
  const rows = entries.map((entry, i) => ({ name: entry, colour, shown, at: (slot) => data[name][slot * entries.length + i] }));
  return size > rows.length ? [...rows, { name, colour, more: size - rows.length }] : rows;
});

function fillValues() {
  const note = fillTable($("values"), ["name", ""], valueRows, (row) => {
    const { name, colour, more } = row;
    if (more) return { cells: [name, `and ${more} more`], colour, flag: "quiet" };
    const value = row.at(state.slot);
    const choose = () => plot(row === state.plotted ? null : row);
    return { cells: [name, row.shown(value)], colour, flag: Number.isNaN(value) && "quiet", choose };
  }, (row) => row === state.plotted);
  $("values-note").textContent = `choose one to see it over time${note}`;
}

function inDigits(value) {
  const long = Math.abs(value) >= 1000 && Math.abs(value) < 1e12;
  return long ? Math.round(value).toLocaleString("en-US") : String(Number(value.toPrecision(4)));
}
