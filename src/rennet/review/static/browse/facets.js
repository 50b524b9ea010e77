// The menus that narrow the grid. The usual ones always show, and the others once they are chosen.

import { element, number } from "../shell/dom.js";
import { inWords } from "./tile.js";

const USUAL = ["label", "fate", "reason", "flag"];
const CODED = ["fate", "reason", "flag", "decision"];

/** A menu of `options`, each a value and its text. Using it by mouse gives the keys back to the grid. */
export function menu(label, options, value, choose) {
  const select = element("select", { ariaLabel: label }, ...options.map(([value, text]) => element("option", { value }, text)));
  let byMouse = false;
  select.value = value;
  select.onpointerdown = () => (byMouse = true);
  select.onkeydown = () => (byMouse = false);
  select.onchange = () => {
    if (byMouse) select.blur();
    choose(select.value);
  };
  return select;
}

/** Replace the menus in `node`, and keep the keyboard's focus on the one that had it. */
export function replaceMenus(node, menus) {
  const focused = node.contains(document.activeElement) && document.activeElement.ariaLabel;
  node.replaceChildren(...menus);
  menus.find((one) => one.ariaLabel === focused)?.focus();
}

/** Return a `node`, and a function to `draw` the facets in it. `choose` gets a name and a value. */
export function facetMenus(choose) {
  const node = element("span", { className: "facets" });
  const opened = new Set(USUAL);

  function draw(facets, where) {
    const isOpen = ({ name }) => opened.has(name) || name in where;
    const menus = facets.filter(isOpen).map(({ name, title, values }) => {
      const chosen = where[name] ?? "";
      const unlisted = chosen && !values.some(([value]) => value === chosen) ? [[chosen, name === "scene" ? "One scene" : chosen]] : [];
      const options = values.map(([value, text, images]) => [value, `${CODED.includes(name) ? inWords(text) : text} (${number(images)})`]);
      const select = menu(title, [["", `${title}: any`], ...unlisted, ...options], chosen, (value) => choose(name, value));
      select.classList.toggle("chosen", chosen !== "");
      return select;
    });
    const others = facets.filter((facet) => !isOpen(facet)).map(({ name, title }) => [name, title]);
    const open = (name) => {
      opened.add(name);
      draw(facets, where);
    };
    if (others.length) menus.push(menu("More filters", [["", "More filters"], ...others], "", open));
    replaceMenus(node, menus);
  }

  return { node, draw };
}
