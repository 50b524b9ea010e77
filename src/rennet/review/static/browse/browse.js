// Browse: every image, narrowed by facets, and ordered by a search or a score.
//
// All of that is in the page's address: `q`, `like`, `sort` and `rising` give the order, and any
// other name is a facet's.

import { call, imageUrl } from "../shell/api.js";
import { button, setCommands } from "../shell/commands.js";
import { count, element, number } from "../shell/dom.js";
import { say, withCode } from "../shell/messages.js";
import { go } from "../shell/router.js";
import { inTurn, report } from "../shell/turns.js";
import { facetMenus, menu, replaceMenus } from "./facets.js";
import { Grid } from "./grid.js";
import { selecting } from "./selection.js";

// Loading the text tower slows the server for some seconds. So it waits until the search box is
// used, or until the user has done nothing for this long.
const IDLE_MS = 8000;

export function mountBrowse(root) {
  const grid = new Grid({ empty: "Loading…" });
  let state = {}, address = null, counted = 0, warming = null, idle;

  const change = (changes) => inTurn(() =>
    go("browse", Object.fromEntries(Object.entries({ ...state, ...changes }).filter(([, value]) => value))));
  const unordered = { q: "", like: "", sort: "", rising: "" };
  const warm = () => (warming ??= call("browse_warm").catch(() => {}));

  const input = element("input", { type: "search", placeholder: "Search, such as: a bottle", ariaLabel: "Search by text", dir: "auto", onfocus: warm });
  input.oninput = () => !input.value && state.q && change(unordered);
  const form = element("form", { role: "search" }, input);
  form.onsubmit = (event) => {
    event.preventDefault();
    grid.node.focus();
    change({ ...unordered, q: input.value.trim() });
  };
  const facets = facetMenus((name, value) => change({ [name]: value }));
  const [sorting, examples] = [element("span", { className: "sorting" }), element("span", { className: "like" })];
  const counts = element("span", { className: "counts" });
  const toggle = button("Filters", () => (toggle.ariaPressed = String(root.classList.toggle("filtering"))), { tone: "narrow-only" });
  const { bar, commands } = selecting("browse", grid, { changed: drawFacets });
  root.append(
    element("div", { className: "toolbar" }, form, toggle, examples, facets.node, sorting),
    element("div", { className: "toolbar second" }, counts, bar),
    grid.node,
  );

  function whereOf() {
    return Object.fromEntries(Object.entries(state).filter(([name]) => !(name in unordered)));
  }

  function drawOrder(sorts) {
    const first = state.q || state.like ? "Best match first" : "Sort by path";
    const select = menu("Sort by", [["", first], ...sorts], state.sort ?? "", (sort) => change({ ...unordered, sort }));
    const flip = button(state.rising ? "Lowest first" : "Highest first", () => void change({ rising: state.rising ? "" : "yes" }));
    replaceMenus(sorting, state.sort ? [select, flip] : [select]);
    const pictures = (state.like?.split(",") ?? []).slice(0, 3).map((md5) => element("img", { src: imageUrl(md5, 96), alt: "" }));
    const clear = button(element("span", {}, "Like ", ...pictures, " ✕"), () => void change(unordered));
    examples.replaceChildren(...(state.like ? [Object.assign(clear, { ariaLabel: "Clear the search by example" })] : []));
  }

  /** The counts come after the pictures, and hold nothing up. */
  function drawFacets() {
    const [asked, where] = [++counted, whereOf()];
    call("browse_facets", { where }).then(({ facets: found, sorts, shown, hidden, pending }) => {
      if (asked !== counted) return;
      facets.draw(found, where);
      drawOrder(sorts);
      const why = "Test images, and those that share a scene with one, are never shown here.";
      counts.replaceChildren(
        element("strong", {}, grid.ids.length < shown ? `${number(grid.ids.length)} of ${count(shown, "image")}` : count(shown, "image")),
        element("span", { className: "note", title: why }, ` · ${number(hidden)} hidden for the test set`),
        ...(pending ? [element("span", { className: "note" }, ...withCode(` · ${count(pending, "change")} for the next \`dvc repro\``))] : []),
      );
    }, report);
  }

  async function list() {
    const order = { text: state.q ?? "", like: state.like?.split(",") ?? [], sort: state.sort ?? "" };
    const slow = setTimeout(() => say(order.text ? "Loading the text encoder. Later searches are quick." : "Loading…"), 600);
    let ids = [];
    try {
      ids = new Int32Array(await call("browse_ids", { where: whereOf(), order, rising: Boolean(state.rising) }));
      say("");
    } finally {
      clearTimeout(slow);
      grid.note.textContent = "No image matches.";
      grid.show(ids, { order });
      drawFacets();
    }
  }

  function warmWhenIdle() {
    clearTimeout(idle);
    if (!warming) idle = setTimeout(() => root.offsetParent && warm(), IDLE_MS);
  }

  for (const event of ["keydown", "pointerdown", "scroll"]) document.addEventListener(event, warmWhenIdle, true);
  return {
    async show(params) {
      setCommands([...commands, { key: "/", text: "Search by text", hidden: true, work: () => input.select() }]);
      if (String(params) === address) return this.undone();
      [state, address] = [Object.fromEntries(params), null];
      input.value = state.q ?? "";
      await list();
      address = String(params);
      warmWhenIdle();
    },
    undone() {
      grid.refresh();
      drawFacets();
    },
  };
}
