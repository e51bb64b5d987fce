// Pointing, clicking and tapping: the tooltip, and the user who is followed through the panels.

const TIP_LINE = 16;
const TIP_COLUMN = 180;
const SLIP = 5; // how far a pointer may move in a click
let pointer = null; // { element, find, x, y, touch }, in the window's pixels
let pressed = null;

// `find(x, y, touch)` gives what is at that point of the element, or nothing: its `text`, its `user`, and
// `choose` if a click does something other than pin that user.
function whenPointedAt(element, find) {
  function point(event) {
    pointer = { element, find, x: event.clientX, y: event.clientY, touch: event.pointerType === "touch" };
  }
  element.addEventListener("pointermove", (event) => {
    if (event.pointerType === "touch") return;
    if (event.buttons) pointer = null;
    else point(event);
    if (refreshTip()) draw();
  });
  element.addEventListener("pointerleave", (event) => event.pointerType === "touch" || dropTip());
  element.addEventListener("pointerup", (event) => {
    if (!pressed || event.button || Math.hypot(event.clientX - pressed.x, event.clientY - pressed.y) > SLIP * (1 + pressed.touch)) return;
    point(event);
    const found = pointedAt();
    if (found?.choose) found.choose();
    else if (found?.user >= 0) pin(found.user === state.pinned ? -1 : found.user);
    render();
  });
}

function pointedAt() {
  const box = pointer?.element.getBoundingClientRect();
  return pointer?.find(pointer.x - box.left, pointer.y - box.top, pointer.touch);
}

// Asks again what is under the pointer, and returns whether that is another user.
function refreshTip() {
  const [found, before] = [pointedAt(), state.hovered];
  state.hovered = pointer?.touch ? -1 : (found?.user ?? -1);
  $("tip").hidden = !found?.text;
  if (found?.text) showTip(found.text.split("\n"));
  return state.hovered !== before;
}

// A long list runs in columns, and is cut only if the window cannot hold it.
function showTip([title, ...lines]) {
  const [tip, { clientWidth, clientHeight }] = [$("tip"), document.documentElement];
  const [across, down] = [Math.max(Math.floor(clientWidth / TIP_COLUMN), 1), Math.max(Math.floor(clientHeight / TIP_LINE) - 4, 1)];
  if (lines.length > across * down) lines.splice(across * down - 1, Infinity, `and ${lines.length - across * down + 1} more`);
  const columns = clamp(Math.ceil(lines.length / Math.min(down, 20)), 1, across);
  tip.style.pointerEvents = pointer.touch ? "auto" : "none"; // a tap closes it, and must not reach what it covers
  tip.firstChild.textContent = `${title}\n`;
  tip.lastChild.textContent = lines.join("\n");
  tip.lastChild.style.columnCount = columns;
  const [width, height] = [tip.offsetWidth, tip.offsetHeight];
  const above = pointer.touch ? pointer.y - height > 28 : pointer.y + 22 + height > clientHeight; // a finger hides what is below it
  tip.style.left = `${Math.max(Math.min(pointer.x + 14, clientWidth - width - 6), 4)}px`;
  tip.style.top = `${Math.max(Math.min(above ? pointer.y - height - 22 : pointer.y + 16, clientHeight - height - 4), 4)}px`;
}

function dropTip() {
  pointer = null;
  if (refreshTip()) draw();
}

// The tables keep a pinned user's rows in view by themselves.
function pin(user) {
  state.pinned = user;
  if (user >= 0) revealLane(run.users[user]);
  writeAddress();
}

document.addEventListener("pointerdown", (event) => {
  pressed = event.isPrimary ? { x: event.clientX, y: event.clientY, touch: event.pointerType === "touch" } : null;
  if (pointer?.touch && !event.target.closest("footer")) dropTip(); // a tapped tooltip stays while the slot is changed
});
document.addEventListener("scroll", () => pointer?.touch && dropTip());
