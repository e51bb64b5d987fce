// The slot's messages. A message is its place in `data.kind` and its like.

const KIND_COLOURS = new Map(Object.entries({ report: COOL[0], flight: COOL[4], surface: COOL[1], radio: COOL[3] }));
for (const kind of run.kinds) {
  kind.own = kind.from === "plug-ins";
  kind.relayed = !kind.own && kind.name.startsWith("relayed ");
  kind.colour = kind.own ? WARM[1] : kind.relayed ? ink.muted : (KIND_COLOURS.get(kind.name) ?? COOL[2]);
}
$("messages").classList.toggle("long-kinds", run.kinds.some(({ name }) => name.length > 8));

const kindOf = (message) => run.kinds[data.kind[message]];
const isLost = (message) => Number.isNaN(data.delay[message]);
const senderOf = (message) => (kindOf(message).from === "users" ? data.sender[message] : undefined);

// One scale for the whole page, so that a bar's length can be compared between slots.
const longestTrip = data.delay.reduce((most, delay, i) => Math.max(most, data.sent[i] + (delay || 0)), run.slotSeconds);
const anyDelay = data.delay.some((delay) => delay > 0);

function fateOf(message) {
  if (isLost(message)) return "lost";
  const [delay, late] = [data.delay[message], data.late[message]];
  return `arrives ${delay ? `after ${withUnit(delay, "s")}` : "at once"}${late ? `, and acts ${counted(late, "slot")} late` : ""}`;
}

// The first of these that holds gives a message its place. Relayed ones only repeat the rest, so they come last.
const MESSAGE_ORDER = [
  (message) => isLost(message) && kindOf(message).name === "report",
  isLost,
  (message) => kindOf(message).own,
  (message) => data.late[message] && !kindOf(message).relayed,
  (message) => !kindOf(message).relayed,
  () => true,
];

function describeMessage(message) {
  const [{ name, from, senders, receivers, colour }, lost, late] = [kindOf(message), isLost(message), data.late[message] > 0];
  const [sender, receiver] = [senders.at(data.sender[message]), receivers.at(data.receiver[message])];
  const route = `${from === "controllers" ? sender.split(",")[0] : sender} → ${receiver}`; // its options would hide the receiver
  const bar = [data.sent[message] / longestTrip, (data.sent[message] + (data.delay[message] || 0)) / longestTrip];
  const cells = [name, route, anyDelay ? bar : "", lost ? "✕ lost" : (late ? "late " : "") + withUnit(data.delay[message], "s")];
  return { cells, colour, user: senderOf(message), flag: lost ? "bad" : late && "late", about: () => `${name}, ${sender} → ${receiver}\n${fateOf(message)}` };
}

function fillMessages() {
  const sent = messagesOf(state.slot).filter((message) => kindOf(message).name !== "slot");
  const groups = MESSAGE_ORDER.map(() => []);
  for (const message of sent) groups[MESSAGE_ORDER.findIndex((holds) => holds(message))].push(message);
  const classes = ["name", "", anyDelay ? "bar" : "empty", ""];
  const note = fillTable($("messages"), classes, groups.flat(), describeMessage, (message) => senderOf(message) === state.pinned);
  const [late, relayed] = [sent.filter((message) => data.late[message]), sent.filter((message) => kindOf(message).relayed)];
  const counts = [`${sent.length} sent`, relayed.length && `${relayed.length} of them relayed`, `${sent.filter(isLost).length} lost`, late.length && `${late.length} late`];
  $("messages-note").textContent = counts.filter(Boolean).join(", ") + note;
}
