// Every decision that is saved in `curation/`, each with the other answers that it could have.

import { call, imageUrl } from "../shell/api.js";
import { button, setCommands } from "../shell/commands.js";
import { enlarge, pickClass } from "../shell/dialogs.js";
import { count, element, name, number } from "../shell/dom.js";
import { saved, withCode } from "../shell/messages.js";
import { go, remember } from "../shell/router.js";
import { inTurn } from "../shell/turns.js";
import { callAndConfirm, chip, progressMeter } from "./cards.js";
import { galleries, pickMerged } from "./galleries.js";

const PAGE = 50;
const SEARCH_AFTER_MS = 150;
const PICKERS = { "Move to…": () => pickClass({ title: "Move to…" }), "Merge into…": (row) => pickMerged(row.names[0]) };

function tile(view, title, progress) {
  const meter = element("span", { className: "meter" }, "…");
  progress.then((found) => meter.replaceChildren(...progressMeter(found)), (error) => meter.replaceChildren(...withCode(error.message)));
  return element("a", { href: `#${view}` }, element("strong", {}, title), meter);
}

function mount(root) {
  const tiles = element("div", { className: "overview" });
  const tabs = element("div", { className: "tables" });
  const search = element("input", { type: "search", placeholder: "Search paths and answers", ariaLabel: "Search the decisions", dir: "auto" });
  const errors = element("div", { className: "errors" });
  const list = element("ol", { className: "rows" });
  const more = element("div", { className: "empty" });
  const scroller = element("div", { className: "scroller decisions" }, tiles, element("div", { className: "toolbar" }, tabs, search), errors, list, more);
  root.append(scroller);

  let table = "";
  let rows = [];
  let found = 0;
  let at = 0;
  let typing;

  function select(place, scroll = true) {
    at = Math.max(0, Math.min(place, rows.length - 1));
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    list.children[at]?.setAttribute("aria-current", "true");
    if (scroll) list.children[at]?.scrollIntoView({ block: "nearest" });
  }

  async function change(row, choice) {
    const text = PICKERS[choice] ? await PICKERS[choice](row) : "";
    if (text === null) return;
    try {
      const result = await callAndConfirm("saved_change", { table: row.table, id: row.id, choice, text }, choice === "Delete" ? "Delete the rule" : undefined);
      if (result) saved(choice === "Delete" ? `Deleted from ${row.table}. Undo puts it back.` : `Saved to ${row.table}: ${result.said}.`);
    } finally {
      await reload();
    }
  }

  function rowNode(row, place) {
    const pictures = row.md5s.map((md5, end) => (md5
      ? element("img", { src: imageUrl(md5, 160), alt: row.names[end], loading: "lazy", onclick: () => enlarge(imageUrl(md5, 1280), row.names[end]) })
      : element("span", { className: "unseen", title: "It could reveal a test image, or is not in this run." }, "not shown")));
    const buttons = [
      row.choices.length > 0 && element("span", { className: "note" }, "Change to"),
      ...row.choices.map((choice) => button(choice, () => change(row, choice))),
      row.place !== null && button("Change…", () => go("truth", { image: row.place + 1 })),
      button("Delete decision", () => change(row, "Delete"), { tone: "delete" }),
    ];
    return element(
      "li",
      { onclick: () => select(place, false) },
      element("div", { className: "pictures" }, ...pictures),
      element("div", { className: "about" },
        ...row.names.map((one) => element("p", {}, name(one))),
        element("p", {}, chip(row.answer), " ", element("span", { className: "note" }, row.where))),
      element("div", { className: "buttons" }, ...buttons),
    );
  }

  function drawTables(tables) {
    const all = { name: "", title: "All", count: tables.reduce((sum, one) => sum + one.count, 0) };
    tabs.replaceChildren(...[all, ...tables].map((one) => {
      const made = button(`${one.title} ${number(one.count)}`, () => { table = one.name; return startOver(); }, { repeats: true });
      return Object.assign(made, { ariaPressed: String(one.name === table) });
    }));
    errors.replaceChildren(...tables.filter(({ error }) => error).map(({ error }) => element("p", {}, ...withCode(error))));
  }

  async function load(start, wanted) {
    const page = await call("saved_rows", { table, search: search.value, start, count: wanted });
    [rows, found] = [[...rows.slice(0, start), ...page.rows], page.found];
    if (!start) list.replaceChildren();
    list.append(...page.rows.map((row, place) => rowNode(row, start + place)));
    drawTables(page.tables);
    const none = search.value ? "No decision matches." : "Nothing is decided here yet.";
    more.replaceChildren(rows.length < found ? button(`Show more of ${number(found)}`, loadMore) : found ? count(found, "decision") : none);
    select(at, false);
  }

  const loadMore = () => rows.length < found && load(rows.length, PAGE);

  async function reload() {
    await load(0, Math.max(PAGE, rows.length));
    tiles.replaceChildren(
      ...galleries.map(({ name: gallery, title }) => tile(gallery, title, call("progress", { gallery }))),
      tile("truth", "Test set", call("truth_progress")),
    );
  }

  function startOver() {
    remember(Object.entries({ table, search: search.value }).filter(([, value]) => value));
    at = 0;
    return load(0, PAGE);
  }

  /** A key never acts on a row that is out of sight: it first brings the row into view. */
  function onCurrent(work) {
    const [box, frame] = [list.children[at]?.getBoundingClientRect(), scroller.getBoundingClientRect()];
    if (box) return box.bottom > frame.top && box.top < frame.bottom ? work(rows[at]) : select(at);
  }

  async function step(by) {
    if (at + by >= rows.length) await loadMore();
    select(at + by);
  }

  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => inTurn(() => root.hidden || startOver()), SEARCH_AFTER_MS);
  };
  new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && inTurn(loadMore), { root: scroller }).observe(more);

  const steps = [["arrowdown", "Next", 1], ["j", "Next", 1], ["arrowup", "Previous", -1], ["k", "Previous", -1]];
  return {
    show(params) {
      [table, search.value] = [params.get("table") ?? "", params.get("search") ?? ""];
      setCommands([
        { key: "e", text: "Change", tone: "keyboard-only", work: () => onCurrent(() => list.children[at].querySelector("button").focus()) },
        { key: "d", text: "Delete decision", tone: "keyboard-only", work: () => onCurrent((row) => change(row, "Delete")) },
        { key: "/", text: "Search", tone: "keyboard-only", work: () => search.focus() },
        ...steps.map(([key, text, by]) => ({ key, text, hidden: true, repeats: true, work: () => step(by) })),
      ]);
      return reload();
    },
    undone: reload,
  };
}

export const decisions = { name: "decisions", title: "Decisions", key: "6", mount };
