// Names come from the user's files, so they only ever enter the page as text nodes.

const LOOK_AHEAD = 4;
const $ = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(key, text, onclick) {
  return element("button", { onclick }, element("kbd", {}, key), text);
}

async function call(name, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body) })
    .catch(() => { throw new Error("Not saved: the server has stopped. Run `rennet review` again."); });
  if (!response.ok) throw new Error(await response.text());
  const { result, error, new_run: isNewRun } = await response.json();
  if (error) throw Object.assign(new Error(error), { isNewRun });
  return result;
}

function say(text, isError = false) {
  $("status").textContent = text;
  $("status").className = isError ? "error" : "";
}

// Keys are handled strictly in order, however fast they come. One that was pressed while one run
// was shown never acts on the cards of another.
let queue = Promise.resolve();
let galleries, gallery;

function inTurn(work) {
  const meant = galleries?.[0].run;
  queue = queue
    .then(() => (meant ?? galleries?.[0].run) === galleries?.[0].run && work())
    .catch(async (error) => {
      if (error.isNewRun) await showLastRun();
      throw error;
    })
    .catch((error) => say(error.message, true));
}

// Returns whether the last run is another than the one that was shown.
async function showLastRun() {
  const described = await call("describe");
  if (described[0].run === gallery?.run) return false;
  galleries = described.map((one) => ({ ...one, cards: [], at: 0 }));
  await show(galleries.find((one) => one.name === gallery?.name) ?? galleries[0]);
  return true;
}

function makeCard(own, item) {
  const strips = item.strips.map(({ caption, md5s }) => {
    const pictures = md5s.map((md5) => element("img", { src: `images/${md5}`, alt: caption || item.title }));
    return element("figure", {}, element("figcaption", {}, caption), element("div", {}, ...pictures));
  });
  const decision = element("p", { className: "decided" }, item.decided);
  const node = element(
    "article",
    { onclick: () => inTurn(() => move(own.cards.indexOf(card) - own.at)) },
    element("h2", {}, item.title),
    element("p", { className: "note" }, item.note),
    element("div", { className: "strips" }, ...strips),
    decision,
  );
  const card = { id: item.id, node, decision, earlier: [] };
  return card;
}

function loadMore(own) {
  own.loading ??= call("items", { gallery: own.name, run: own.run, shown: own.cards.map(({ id }) => id) })
    .then((items) => {
      const cards = items.map((item) => makeCard(own, item));
      own.cards.push(...cards);
      own.ended = !cards.length;
      if (own === gallery) $("cards").append(...cards.map((card) => card.node));
    })
    .finally(() => { own.loading = null; });
  return own.loading;
}

async function move(by) {
  const wanted = gallery.at + by;
  if (wanted >= gallery.cards.length && !gallery.ended) await loadMore(gallery);
  if (!gallery.cards.length) return $("cards").replaceChildren(element("p", {}, gallery.when_empty));
  gallery.cards[gallery.at].node.ariaCurrent = null;
  gallery.at = Math.max(0, Math.min(wanted, gallery.cards.length - 1));
  const { node } = gallery.cards[gallery.at];
  node.ariaCurrent = "true";
  node.scrollIntoView({ block: "nearest" });
  if (gallery.cards.length - gallery.at <= LOOK_AHEAD && !gallery.ended) {
    loadMore(gallery).catch((error) => inTurn(() => Promise.reject(error)));
  }
}

function across() {
  return getComputedStyle($("cards")).gridTemplateColumns.split(" ").length;
}

function ask(prompt) {
  $("prompt").textContent = prompt;
  $("names").replaceChildren(...gallery.names.map((value) => element("option", { value })));
  $("typed").value = $("asking").returnValue = "";
  $("asking").showModal();
  return new Promise((resolve) => {
    $("asking").onclose = () => resolve($("asking").returnValue ? $("typed").value : null);
  });
}

async function decide({ key, asks }) {
  const card = gallery.cards[gallery.at];
  const text = card && (asks ? await ask(asks) : "");
  if (typeof text !== "string") return;
  const { name, run } = gallery;
  const { decided } = await call("decide", { gallery: name, run, item: card.id, key, text });
  card.earlier.push(card.decision.textContent);
  card.decision.textContent = decided;
  say(`Saved to ${gallery.table}. The next \`dvc repro\` uses it.`);
  await move(1);
}

async function undo() {
  const undone = await call("undo");
  await show(galleries.find((one) => one.name === undone.gallery));
  const at = gallery.cards.findIndex((card) => card.id === undone.item);
  if (at >= 0) {
    gallery.cards[at].decision.textContent = gallery.cards[at].earlier.pop() ?? "";
    await move(at - gallery.at);
  }
  say(`Undone in ${gallery.table}.`);
}

function commands() {
  return [
    ...gallery.actions.map((action) => [action.key, action.says, () => decide(action)]),
    ["u", "Undo", undo],
    ["←", "Back", () => move(-1)],
    ["→", "Skip", () => move(1)],
  ];
}

async function show(next) {
  gallery = next;
  $("tabs").replaceChildren(...galleries.map((one, i) =>
    Object.assign(button(`${i + 1}`, one.title, () => inTurn(() => show(one))), { ariaCurrent: one === next })));
  $("actions").replaceChildren(...commands().map(([key, text, work]) => button(key, text, () => inTurn(work))));
  $("question").textContent = gallery.question;
  $("cards").className = gallery.name;
  $("cards").replaceChildren(...gallery.cards.map((card) => card.node));
  say("No test image is shown.");
  await move(0);
}

function press(key) {
  const steps = { arrowright: 1, j: 1, arrowleft: -1, k: -1, arrowdown: across(), arrowup: -across() };
  if (key in steps) return move(steps[key]);
  if (/^\d$/.test(key) && galleries[key - 1]) return show(galleries[key - 1]);
  return commands().find(([own]) => own === key)?.[2]();
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isArrow = key.startsWith("arrow");
  if ($("asking").open || event.ctrlKey || event.metaKey || event.altKey) return;
  // A held key may move on, but never decides more than once.
  if (!isArrow && (event.repeat || !/^\w$/.test(key))) return;
  event.preventDefault();
  inTurn(() => press(key));
});

window.addEventListener("focus", () => inTurn(async () => {
  if (await showLastRun()) say("There is a new run. These are its cards.");
}));

inTurn(showLastRun);
