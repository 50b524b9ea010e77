// A grid of any number of images. Only the rows near the screen exist, and their cards are fetched
// as they come into view.

import { call } from "../shell/api.js";
import { element } from "../shell/dom.js";
import { report } from "../shell/turns.js";
import { fillTile } from "./tile.js";

const CAPTION = 22;
const SPARE_ROWS = 2;
// Firefox allows no taller element. A longer grid scrolls faster than its scroll bar moves.
const TALLEST = 16e6;
const MOST_CARDS = 20_000;

export class Grid {
  ids = [];
  selected = new Set();
  /** The place that the keyboard is at, or -1. A range starts at the `anchor`. */
  cursor = -1;
  anchor = 0;
  onChange = () => {};
  onOpen = () => {};
  #cards = new Map();
  #tiles = new Map();
  #order = null;
  #version = 0;
  #fetching = false;
  #shape = { columns: 1, width: 0, height: 1, stretch: 1 };
  #sheet = element("div", { className: "tiles" });

  constructor({ side = 150, empty = "" } = {}) {
    this.side = side;
    this.note = element("p", { className: "empty" }, empty);
    this.node = element("div", { className: "grid scroller", role: "listbox", ariaLabel: "Images", ariaMultiSelectable: "true", tabIndex: 0 }, this.note, this.#sheet);
    this.node.addEventListener("scroll", () => this.#draw(), { passive: true });
    this.#sheet.onclick = (event) => {
      const place = this.#placeOf(event);
      if (place < 0) return;
      this.node.focus({ preventScroll: true });
      this.node.classList.remove("by-keys");
      if (event.target.closest(".zoom")) this.onOpen(place);
      else this.press(place, event.shiftKey);
    };
    this.#sheet.ondblclick = (event) => this.#placeOf(event) >= 0 && !event.target.closest(".zoom") && this.onOpen(this.#placeOf(event));
    new ResizeObserver(() => this.#measure()).observe(this.node);
  }

  /** Show these ids from the top. Their cards carry their scores in `order`, if it is given. */
  show(ids, { order = null, selected = [] } = {}) {
    Object.assign(this, { ids, cursor: -1, anchor: 0 });
    this.#order = order;
    this.#forgetCards();
    this.#clearTiles();
    this.note.hidden = ids.length > 0;
    this.node.scrollTop = 0;
    this.#measure();
    this.select(selected);
  }

  /** Fetch the cards again, as after a decision. No image changes its place. */
  refresh() {
    this.#forgetCards();
    this.#draw();
  }

  select(ids) {
    this.selected = new Set(ids);
    this.#mark();
    this.onChange();
  }

  /** The selected ids, in the grid's order. */
  get selection() {
    return this.selected.size ? Array.from(this.ids.filter((id) => this.selected.has(id))) : [];
  }

  /** Toggle the image at `place`. With `range`, give all from the anchor to it the anchor's state. */
  press(place, range = false) {
    const [from, to] = [range ? this.anchor : place, place].sort((a, b) => a - b);
    const anchored = this.selected.has(this.ids[range ? this.anchor : place]);
    const selects = range ? anchored || !this.selected.size : !anchored;
    for (let at = from; at <= to; at++) this.selected[selects ? "add" : "delete"](this.ids[at]);
    this.cursor = place;
    if (!range) this.anchor = place;
    this.#mark();
    this.onChange();
  }

  /** Move the cursor by images, rows or screens. One that is off the screen first comes back to it. */
  step({ images = 0, rows = 0, screens = 0 }, extend = false) {
    const { columns, height } = this.#shape;
    const jumps = !Number.isFinite(images);
    if (!this.cursorInView && !jumps) return this.moveTo(Math.ceil(this.#top / height - 0.5) * columns);
    const from = Math.max(0, this.cursor);
    this.moveTo(from + images + columns * (rows + screens * Math.max(1, Math.floor(this.node.clientHeight / height))));
    if (!extend || this.cursor < 0) return;
    const [low, high] = [from, this.cursor].sort((a, b) => a - b);
    this.select([...this.selected, ...this.ids.slice(low, high + 1)]);
  }

  moveTo(place) {
    if (!this.ids.length) return;
    const { columns, height, stretch } = this.#shape;
    this.cursor = Math.max(0, Math.min(place, this.ids.length - 1));
    const y = Math.floor(this.cursor / columns) * height;
    const top = Math.min(y, Math.max(this.#top, y + height - this.node.clientHeight));
    if (top !== this.#top) this.node.scrollTop = top / stretch;
    this.node.classList.add("by-keys");
    this.#draw();
  }

  get cursorInView() {
    const { columns, height } = this.#shape;
    const middle = (Math.floor(this.cursor / columns) + 0.5) * height - this.#top;
    return this.cursor >= 0 && middle >= 0 && middle <= this.node.clientHeight;
  }

  resize(factor) {
    this.side = Math.max(80, Math.min(440, this.side * factor));
    this.#clearTiles();
    this.#measure();
  }

  get #top() {
    return this.node.scrollTop * this.#shape.stretch;
  }

  #placeOf = (event) => Number(event.target.closest(".tile")?.dataset.place ?? -1);

  #forgetCards() {
    this.#version++;
    this.#cards.clear();
  }

  #clearTiles(keeps = () => false) {
    for (const [place, tile] of this.#tiles) {
      if (keeps(place)) continue;
      tile.querySelector("img")?.removeAttribute("src"); // This cancels its request.
      tile.remove();
      this.#tiles.delete(place);
    }
  }

  #measure() {
    const room = this.#sheet.clientWidth;
    if (!room) return;
    const first = (this.#top / this.#shape.height) * this.#shape.columns;
    const columns = Math.max(1, Math.round(room / (room < 640 ? 0.8 * this.side : this.side)));
    const width = Math.floor(room / columns);
    const height = width + CAPTION;
    const [whole, screen] = [Math.ceil(this.ids.length / columns) * height, this.node.clientHeight];
    const stretch = whole > TALLEST ? (whole - screen) / (TALLEST - screen) : 1;
    const reflows = width !== this.#shape.width;
    this.#shape = { columns, width, height, stretch };
    this.#sheet.style.height = `${Math.min(whole, TALLEST)}px`;
    this.#sheet.style.setProperty("--tile", `${width}px`);
    if (reflows) this.node.scrollTop = ((first / columns) * height) / stretch;
    this.#draw();
  }

  #draw() {
    const { columns, width, height } = this.#shape;
    if (!width || !this.node.clientHeight) return;
    const [top, shift] = [this.#top, this.node.scrollTop - this.#top];
    const from = Math.max(0, Math.floor(top / height) - SPARE_ROWS) * columns;
    const to = Math.min(this.ids.length, (Math.ceil((top + this.node.clientHeight) / height) + SPARE_ROWS) * columns);
    this.#clearTiles((place) => place >= from && place < to);
    const missing = [];
    for (let place = from; place < to; place++) {
      const tile = this.#tiles.get(place) ?? this.#newTile(place);
      tile.style.translate = `${(place % columns) * width}px ${Math.floor(place / columns) * height + shift}px`;
      const card = this.#cards.get(this.ids[place]);
      if (!card) missing.push(this.ids[place]);
      else if (tile.card !== card) fillTile(tile, (tile.card = card), Math.ceil(0.9 * width * Math.min(devicePixelRatio, 2)));
    }
    this.#mark();
    if (missing.length) this.#fetch(missing);
  }

  #newTile(place) {
    const tile = element("div", { className: "tile", role: "option", ariaPosInSet: place + 1, ariaSetSize: this.ids.length });
    tile.dataset.place = place;
    this.#tiles.set(place, tile);
    return this.#sheet.appendChild(tile);
  }

  #mark() {
    for (const [place, tile] of this.#tiles) {
      tile.ariaSelected = String(this.selected.has(this.ids[place]));
      tile.classList.toggle("cursor", place === this.cursor);
    }
    this.node.ariaActiveDescendantElement = this.#tiles.get(this.cursor) ?? null;
  }

  /** One request at a time, so that the rows which a fast scroll passes are never fetched. */
  async #fetch(ids) {
    if (this.#fetching) return;
    const version = this.#version;
    this.#fetching = true;
    const cards = await call("browse_cards", { ids, order: this.#order }).catch((error) => void report(error));
    this.#fetching = false;
    if (!cards) return;
    if (this.#cards.size > MOST_CARDS) this.#cards.clear();
    if (version === this.#version) for (const card of cards) this.#cards.set(card.id, card);
    this.#draw();
  }
}

/** The keys that move in a grid and select in it. If `extending`, so does Shift with a move. */
export function gridKeys(grid, { extending = true } = {}) {
  const moves = {
    arrowleft: ["Previous image", { images: -1 }], arrowright: ["Next image", { images: 1 }],
    arrowup: ["Row above", { rows: -1 }], arrowdown: ["Row below", { rows: 1 }],
    pageup: ["Screen above", { screens: -1 }], pagedown: ["Screen below", { screens: 1 }],
    home: ["First image", { images: -Infinity }], end: ["Last image", { images: Infinity }],
  };
  const atCursor = (work) => (event) => (grid.cursorInView ? work(grid.cursor, event) : grid.step({}));
  return [
    ...Object.entries(moves).map(([key, [text, by]]) => ({ key, text, repeats: true, work: (event) => grid.step(by, extending && event.shiftKey) })),
    { key: " ", text: "Select. With Shift, up to here", work: atCursor((place, event) => grid.press(place, event.shiftKey)) },
  ].map((command) => ({ ...command, hidden: true }));
}
