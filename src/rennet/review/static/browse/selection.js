// The commands that act on a grid's selection, and the bar that counts it.

import { call } from "../shell/api.js";
import { button } from "../shell/commands.js";
import { element, number } from "../shell/dom.js";
import { complain } from "../shell/messages.js";
import { go } from "../shell/router.js";
import { inTurn } from "../shell/turns.js";
import { openDetail } from "./detail.js";
import { gridKeys } from "./grid.js";
import { decisionCommands } from "./saving.js";

// A search by example takes this many of the selection. Their MD5s go into the page's address.
const MOST_EXAMPLES = 50;

/**
 * Return the `bar` and the `commands` for the `grid` of a `view`.
 *
 * `changed` is called after each step that is saved, and `done` after one on the whole selection.
 */
export function selecting(view, grid, { changed = () => {}, done = () => {} } = {}) {
  /** With no selection, a key acts on the image under the cursor, if that can be seen. */
  function targets(event) {
    const underCursor = event.type === "keydown" && grid.cursorInView && grid.node.matches(".by-keys");
    const ids = grid.selected.size || !underCursor ? grid.selection : [grid.ids[grid.cursor]];
    if (!ids.length) complain("Select some images first: click one, or shift-click for a range.");
    return ids;
  }

  function refresh() {
    grid.refresh();
    changed();
  }

  async function onTargets(save, event) {
    const [ids, wasSelection] = [targets(event), grid.selected.size > 0];
    if (!ids.length || !(await save(ids))) return;
    grid.select([]);
    grid.anchor = 0;
    refresh();
    if (wasSelection) await done();
    else grid.step({ images: 1 });
  }

  async function findSimilar(event) {
    const cards = await call("browse_cards", { ids: targets(event).slice(0, MOST_EXAMPLES) });
    const like = cards.map(({ md5 }) => md5).filter(Boolean).join(",");
    if (like) await go("browse", { like });
  }

  function fillRange() {
    const selected = (id) => grid.selected.has(id);
    const first = grid.selected.size > 1 ? grid.ids.findIndex(selected) : 0;
    grid.select(grid.ids.slice(first, grid.ids.findLastIndex(selected) + 1));
  }

  const inBar = [
    { key: "s", text: "Find similar", work: findSimilar },
    { key: "r", text: "Range", title: "Select all between the first and the last selected", work: fillRange },
    { key: "escape", text: "None", work: () => grid.select([]) },
    { key: "a", text: "All", work: () => grid.select(grid.ids) },
  ];
  const counter = element("strong", { className: "selected" });
  const buttons = inBar.map(({ key, text, title = "", work }) => Object.assign(button(text, work, { key }), { title }));
  grid.onChange = () => {
    counter.textContent = grid.selected.size ? `${number(grid.selected.size)} selected` : "";
    for (const one of buttons.slice(0, -1)) one.disabled = !grid.selected.size;
  };
  grid.onChange();
  grid.onOpen = (place) => void inTurn(() => openDetail(view, grid, place, refresh));
  const byKeyOnly = [
    ...inBar,
    { key: "ctrl+a", text: "All", work: () => grid.select(grid.ids) },
    { key: "enter", text: "Enlarge", work: () => grid.ids.length && grid.onOpen(Math.max(0, grid.cursor)) },
    { key: "+", text: "Larger pictures", work: () => grid.resize(4 / 3) },
    { key: "-", text: "Smaller pictures", work: () => grid.resize(3 / 4) },
  ];
  return {
    bar: element("span", { className: "selection" }, counter, ...buttons),
    commands: [...decisionCommands(view, onTargets), ...byKeyOnly.map((command) => ({ ...command, hidden: true })), ...gridKeys(grid)],
  };
}
