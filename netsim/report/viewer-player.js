// Moving through time: the controls, the keys and the page's address.

const ADDRESS_MS = 400; // between changes of the address, since browsers refuse frequent ones

function draw() {
  fillPinned();
  drawMap();
  drawTimeline();
  drawSpectrum();
  if (data.phase) drawSurfaces();
  if (detectors.length) drawSensing();
  fillHeader();
  fillSecondaries();
  fillPrimaries();
  fillMessages();
  fillValues();
}

// What is under a pointer that has not moved may have changed too.
function render() {
  draw();
  if (refreshTip()) draw();
}

function notify(text) {
  $("notice").textContent = text;
  $("notice").hidden = !text;
}

function seek(slot, part = 0) {
  Object.assign(state, { slot: clamp(Math.round(slot), 0, last), part });
  $("slider").value = $("slot").value = run.first + state.slot;
  $("time").textContent = clock(state.slot);
  notify("");
  writeAddress();
  render();
}

let frame = 0;
function setPlaying(playing, slot = playing && state.slot === last ? 0 : state.slot) {
  cancelAnimationFrame(frame);
  state.playing = playing;
  $("play").textContent = playing ? "Pause" : "Play";
  seek(slot);
  if (playing) frame = requestAnimationFrame((now) => advance(now, now));
}

function advance(before, now) {
  // A hidden tab gets no frames, and must not leap ahead when it returns.
  const time = state.slot + state.part + (Math.min(now - before, 500) / 1000) * $("speed").value;
  if (time >= last) return jump(last);
  if (Math.floor(time) !== state.slot) {
    seek(Math.floor(time), time % 1);
  } else {
    state.part = time % 1;
    drawMap();
    drawTimeline();
  }
  frame = requestAnimationFrame((next) => advance(now, next));
}

const jump = (slot) => setPlaying(false, slot);

// Goes to a slot that the user has written, and says so if the page does not have it.
function openSlot(text) {
  const wanted = /^-?\d+$/.test(text) ? Number(text) - run.first : NaN;
  jump(Number.isNaN(wanted) ? state.slot : wanted);
  if (wanted === state.slot) return;
  const missing = Number.isNaN(wanted) ? `"${text}" is not a slot's number.` : `Slot ${text} is not in this page.`;
  notify(`${missing} The page holds slots ${run.first} to ${run.first + last}, and shows slot ${run.first + state.slot}.`);
}

function toViolation(direction) {
  for (let slot = state.slot + direction; slot >= 0 && slot <= last; slot += direction) {
    if (hasViolation(slot) || isBreached(slot)) {
      jump(slot);
      return $("primary").parentNode.scrollTo(0, 0);
    }
  }
  notify(`No ${direction > 0 ? "later" : "earlier"} slot of this page has a violation.`);
}

let addressTimer = 0;
function writeAddress() {
  if (addressTimer) return;
  const user = run.users[state.pinned];
  const hash = `#${new URLSearchParams({ slot: run.first + state.slot, ...(user && { user: user.name }) })}`;
  if (hash === location.hash) return;
  history.replaceState(null, "", new URL(hash, location.href));
  addressTimer = setTimeout(() => {
    addressTimer = 0;
    writeAddress();
  }, ADDRESS_MS);
}

function readAddress(address) {
  const asked = new URLSearchParams(new URL(address).hash.slice(1));
  state.pinned = run.users.findIndex(({ name }) => name === asked.get("user"));
  openSlot(asked.get("slot") ?? String(run.first));
  if (state.pinned >= 0) revealLane(run.users[state.pinned]);
  else if (asked.has("user")) notify(`${$("notice").textContent} The page has no user "${asked.get("user")}".`.trim());
}

function describe() {
  const stop = run.finished ? "ended early, after" : "unfinished: recorded up to";
  const facts = [
    `seed ${run.seed}, episode ${run.episode}`,
    run.slots < run.done ? `slots ${run.first} to ${run.first + last} of ${run.done}` : `${run.slots} slots`,
    `${withUnit(run.slotSeconds, "s")} a slot`,
    ...(run.done < run.planned ? [`${stop} ${run.done} of ${run.planned} slots`] : []),
    ...(run.failed ? ["mission not completed"] : []),
    ...[[data.noFly, "in no-fly zones"], [data.tooClose, "too close"]]
      .filter(([seconds]) => seconds)
      .map(([seconds, what]) => `${withUnit(seconds.reduce((sum, part) => sum + part, 0), "s")} ${what}`),
  ];
  document.title = `${run.scenario} under ${run.controller} · netsim`;
  $("scenario").textContent = run.scenario;
  $("controller").textContent = run.controller;
  $("oracle").hidden = !run.oracle;
  $("facts").textContent = $("facts").title = facts.join(" · ");
  const parts = {
    primary: primaries.length,
    listener: listeners.length,
    jammer: run.stations.some(({ role }) => role === "jammer"),
    handover: data.serving,
    flight: data.flight,
    surface: data.phase,
    sensing: detectors.length,
    limit: primaries.length || data.noFly || data.tooClose,
    zone: run.zones.length,
    values: run.values.length,
  };
  for (const [part, present] of Object.entries(parts)) {
    for (const element of document.querySelectorAll(`.if-${part}`)) element.hidden = !present;
  }
}

let typing = false; // in the slot's field, whose arrow keys then move the caret
function pressKey(event) {
  const stride = event.shiftKey ? 10 : 1;
  const moves = {
    arrowleft: () => jump(state.slot - stride),
    arrowright: () => jump(state.slot + stride),
    home: () => jump(0),
    end: () => jump(last),
  };
  const always = {
    " ": event.target.matches("button") ? null : () => setPlaying(!state.playing),
    n: () => toViolation(1),
    p: () => toViolation(-1),
    escape: () => {
      pin(-1);
      seek(state.slot, state.part);
      $("slot").blur();
    },
  };
  const action = { ...(typing ? {} : moves), ...always }[event.key.toLowerCase()];
  if (event.key === "Enter") $("slot").blur();
  if (!action || event.altKey || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  action();
}

function connect() {
  for (const input of [$("slider"), $("slot")]) Object.assign(input, { min: run.first, max: run.first + last });
  const speeds = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000].filter((speed) => speed <= Math.max(run.slots, 10));
  $("speed").append(...speeds.map((speed) => new Option(`${counted(speed, "slot")}/s`, speed)));
  $("speed").value = speeds.find((speed) => speed >= Math.max(5, run.slots / 60)) ?? speeds.at(-1);
  $("play").onclick = () => setPlaying(!state.playing);
  $("back").onclick = () => jump(state.slot - 1);
  $("forward").onclick = () => jump(state.slot + 1);
  $("previous-violation").onclick = () => toViolation(-1);
  $("next-violation").onclick = () => toViolation(1);
  $("slider").oninput = () => seek($("slider").value - run.first);
  $("slot").onfocus = () => {
    setPlaying(false);
    typing = true;
  };
  $("slot").oninput = () => (typing = true);
  $("slot").onblur = () => (typing = false);
  $("slot").onchange = () => {
    typing = false;
    openSlot($("slot").value);
  };
  $("timeline").onpointerdown = $("timeline").onpointermove = (event) => {
    if (event.type === "pointerdown") $("timeline").setPointerCapture(event.pointerId);
    if ($("timeline").hasPointerCapture(event.pointerId)) seek(((event.offsetX - THUMB) / ($("timeline").clientWidth - 2 * THUMB)) * last);
  };
  $("notice").onclick = () => notify("");
  // A clicked button would keep the focus, and so the space bar. One that the Tab key reached does keep it.
  document.onclick = (event) => event.detail && event.target.closest("button")?.blur();
  document.onkeydown = pressKey;
  window.onhashchange = (event) => readAddress(event.newURL);
  window.onresize = () => {
    laneSize = null;
    drawBackdrop();
    render();
  };
}

describe();
connect();
drawBackdrop();
readAddress(location.href);
window.onresize(); // the panels have their heights only once they are filled
document.body.dataset.ready = "true";
