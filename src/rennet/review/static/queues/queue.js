// A queue of cards. One is current, an answer decides it, and the next undecided one becomes current.
//
// The current card is always in view: scrolling away from it picks another. After the last card
// comes an end panel, on which an answer does nothing.

import { call, imageUrl } from "../shell/api.js";
import { button, setCommands } from "../shell/commands.js";
import { enlarge } from "../shell/dialogs.js";
import { count, element } from "../shell/dom.js";
import { saved, saves, say, withCode } from "../shell/messages.js";
import { inTurn, report } from "../shell/turns.js";
import { callAndConfirm, makeCard, progressMeter, showAnswer } from "./cards.js";

// More cards are fetched when this few are left after the current one.
const LOOK_AHEAD = 4;
// The share of a card that must be in view for it to stay current.
const IN_VIEW = 0.7;

export function mountQueue(root, queue) {
  const gallery = queue.name;
  const meter = element("p", { className: "meter" });
  const end = element("div", { className: "end", hidden: true });
  const list = element("div", { className: `cards scroller ${gallery}` }, end);
  const heading = element("p", { className: "question" }, element("strong", {}, queue.question), " ", element("span", {}, queue.hint));
  root.append(element("div", { className: "toolbar" }, heading, meter), list);

  let cards = [];
  let at = 0; // At `cards.length`, the end panel is current.
  let ended = false;
  let loading = null;
  let savesSeen = -1;
  let drawnAtEnd = null;
  let scrolledTo = 0;
  const nodes = () => [...cards.map(({ node }) => node), ...(ended ? [end] : [])];

  function insert(item, place) {
    const card = makeCard(item);
    card.node.onclick = (event) => inTurn(async () => {
      const wasCurrent = card === cards[at];
      await moveTo(cards.indexOf(card));
      if (wasCurrent && event.target.dataset.md5) enlargePicture(event.target);
    });
    list.insertBefore(card.node, cards[place]?.node ?? end);
    cards.splice(place, 0, card);
  }

  function loadMore() {
    loading ??= call("items", { gallery, shown: cards.map(({ id }) => id) })
      .then((items) => {
        for (const item of items) if (placeOf(item.id) < 0) insert(item, cards.length);
        ended = !items.length;
        drawEnd();
      })
      .finally(() => { loading = null; });
    return loading;
  }

  function lookAhead() {
    const scrolledToEnd = list.scrollTop > 0 && list.scrollHeight - list.scrollTop < 1.5 * list.clientHeight;
    if (!ended && (cards.length - at <= LOOK_AHEAD || scrolledToEnd)) loadMore().catch(report);
  }

  const placeOf = (id) => cards.findIndex((card) => card.id === id);

  function drawEnd() {
    const skipped = cards.filter(({ decided }) => !decided).length;
    const next = "Run `dvc repro` to apply your decisions.";
    end.hidden = !ended;
    end.replaceChildren(
      element("h2", {}, skipped ? "End of the queue" : "Done"),
      element("p", {}, ...withCode(skipped ? `${count(skipped, "card is", "cards are")} not decided.` : cards.length ? next : queue.whenEmpty)),
      skipped ? button("Go to the first", () => moveToUndecided(0)) : "",
    );
  }

  function select(place) {
    at = Math.max(0, Math.min(place, nodes().length - 1));
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    nodes()[at]?.setAttribute("aria-current", "true");
    if (drawnAtEnd !== !cards[at]) drawCommands();
    lookAhead();
  }

  async function moveTo(place) {
    while (place >= cards.length && !ended) await loadMore();
    select(place);
    revealCurrent();
  }

  function revealCurrent() {
    nodes()[at]?.scrollIntoView({ block: "nearest" });
    scrolledTo = list.scrollTop;
  }

  async function moveToUndecided(from) {
    const next = () => cards.findIndex(({ decided }, place) => place >= from && !decided);
    while (next() < 0 && !ended) await loadMore();
    await moveTo(next() < 0 ? cards.length : next());
  }

  function shareInView(node) {
    const [box, frame] = [node.getBoundingClientRect(), list.getBoundingClientRect()];
    return (Math.min(box.bottom, frame.bottom) - Math.max(box.top, frame.top)) / Math.min(box.height, frame.height);
  }

  function followScrolling() {
    const all = nodes();
    if (root.hidden || list.scrollTop === scrolledTo) return;
    scrolledTo = list.scrollTop;
    if (!all[at] || shareInView(all[at]) >= IN_VIEW) return;
    const shares = all.map((node) => Math.round(100 * shareInView(node)));
    const most = shares.reduce((a, b) => Math.max(a, b));
    if (most > shares[at]) select(shares.indexOf(most));
  }

  /** Bring these cards up to date. One that is gone leaves, and one that is new comes in at `at`. */
  async function refresh(ids) {
    const items = new Map((await call("cards", { gallery, ids })).map((item) => [item.id, item]));
    for (const id of new Set(ids)) {
      const [place, item] = [placeOf(id), items.get(id)];
      if (item && place >= 0) showAnswer(cards[place], item.decided);
      else if (item) insert(item, Math.min(at, cards.length));
      else if (place >= 0) {
        cards.splice(place, 1)[0].node.remove();
        at -= place < at;
      }
    }
    // An answer may also bring up cards that were not there before.
    if (queue.linked && ended) await loadMore();
    drawEnd();
  }

  async function drawProgress() {
    meter.replaceChildren(...progressMeter(await call("progress", { gallery })));
  }

  async function decide({ key, asks, free }) {
    followScrolling();
    const card = cards[at];
    if (!card && !free) return;
    const chosen = asks ? await asks(card?.id) : {};
    if (asks && !chosen?.text) return;
    const result = await callAndConfirm("decide", { gallery, item: card?.id, key, ...chosen });
    if (!result) return;
    saved(`Saved to ${queue.table}. The next \`dvc repro\` uses it.`);
    savesSeen = saves;
    if (queue.linked) await refresh([...cards.map(({ id }) => id), result.card]);
    else showAnswer(card, result.decided);
    drawEnd();
    await (free ? moveTo(placeOf(result.card)) : moveToUndecided(placeOf(result.card)));
    drawProgress().catch(report);
  }

  function enlargePicture(picture) {
    if (picture) enlarge(imageUrl(picture.dataset.md5, 1280), picture.alt);
  }

  function drawCommands() {
    if (root.hidden) return;
    drawnAtEnd = !cards[at];
    const across = () => getComputedStyle(list).gridTemplateColumns.split(" ").length;
    const step = (key, text, by, hidden = true) => ({ key, text, hidden, repeats: true, work: () => moveTo(at + by()) });
    setCommands([
      ...queue.answers.map((answer) => ({ ...answer, disabled: drawnAtEnd && !answer.free, work: () => decide(answer) })),
      { ...step("arrowleft", "Back", () => -1, false), tone: "keyboard-only" },
      { ...step("arrowright", "Skip", () => 1, false), tone: "keyboard-only" },
      step("k", "Back", () => -1),
      step("j", "Skip", () => 1),
      step("arrowup", "Up", () => -across()),
      step("arrowdown", "Down", across),
      { key: "z", text: "Enlarge", hidden: true, work: () => enlargePicture(cards[at]?.node.querySelector("img")) },
    ]);
  }

  // In turn, so that a scroll can't change the card while an answer is being saved.
  list.onscroll = () => inTurn(() => { followScrolling(); lookAhead(); });
  new ResizeObserver(() => inTurn(() => {
    followScrolling();
    if (!root.hidden && nodes()[at] && shareInView(nodes()[at]) < IN_VIEW) revealCurrent();
  })).observe(list);

  return {
    async show() {
      if (cards.length && savesSeen !== saves) await refresh(cards.map(({ id }) => id));
      if (savesSeen !== saves) ended = false; // A decision that was deleted elsewhere has a card again.
      savesSeen = saves;
      await moveTo(at);
      drawCommands();
      say("");
      drawProgress().catch(report);
    },
    async undone({ item }) {
      await refresh(queue.linked ? [...cards.map(({ id }) => id), item] : [item]);
      await moveTo(placeOf(item) < 0 ? at : placeOf(item));
      await drawProgress();
    },
  };
}
