// Map: the images laid out so that look-alikes lie together. A lasso puts its images in the grid.

import { call } from "../shell/api.js";
import { button, setCommands } from "../shell/commands.js";
import { count, element, name } from "../shell/dom.js";
import { remember } from "../shell/router.js";
import { inTurn, report } from "../shell/turns.js";
import { NO_VALUE, RAMP_CSS, classColour, css, rampColour } from "./colours.js";
import { menu, replaceMenus } from "./facets.js";
import { Grid } from "./grid.js";
import { Scatter } from "./scatter.js";
import { selecting } from "./selection.js";
import { pictureOf, shortNumber } from "./tile.js";

const MOST_IN_LEGEND = 60;
const brightAndFaded = (colour) => [colour, colour.with(3, 60)];

export function mountMap(root) {
  const scatter = new Scatter();
  const grid = new Grid({ side: 120, empty: "Draw around some points to see their images, and decide on them." });
  const [colouring, legend] = [element("span"), element("div", { className: "legend" })];
  const counts = element("span", { className: "counts note" }, "Laying out the map. Only the first time is slow…");
  const [tip, withDropped] = [element("div", { className: "tip", hidden: true }), element("input", { type: "checkbox" })];
  let by = "label", colours = [], stays = [], lassoed = new Set(), hovered = -1;

  const isDrawn = (id) => !Number.isNaN(scatter.places[2 * id]) && (stays[id] || withDropped.checked);
  scatter.colourOf = (id) => isDrawn(id) && colours[id]?.[lassoed.size && !lassoed.has(id) ? 1 : 0];
  scatter.onLasso = (ids) => {
    lassoed = new Set(ids);
    grid.show(ids, { selected: ids });
    scatter.draw();
  };
  scatter.onHover = (id, [x, y] = [0, 0]) => {
    if (id === hovered) return;
    [hovered, tip.hidden] = [id, true];
    if (id >= 0) setTimeout(() => id === hovered && showTip(id, x, y).catch(report), 60);
  };

  async function showTip(id, x, y) {
    const [card] = await call("browse_cards", { ids: [id] });
    if (id !== hovered) return;
    tip.replaceChildren(pictureOf(card, 160), name(card.path));
    tip.hidden = false;
    const beside = (at, size, room) => (at + size + 12 > room ? Math.max(0, at - size - 12) : at + 12);
    tip.style.translate = `${beside(x, tip.offsetWidth, scatter.node.clientWidth)}px ${beside(y, tip.offsetHeight, scatter.node.clientHeight)}px`;
  }

  function swatch(background, className = "swatch") {
    const made = element("span", { className });
    made.style.background = background;
    return made;
  }

  /** Each entry of the legend selects its images, which is also how the keyboard reaches them. */
  function byName(names, values) {
    const take = (number) => scatter.onLasso([...values.keys()].filter((id) => values[id] === number && isDrawn(id)));
    const entry = (one, number) => button(element("span", {}, swatch(css(classColour(number))), name(one)), () => take(number));
    legend.replaceChildren(...(names.length > MOST_IN_LEGEND ? ["Point at an image to see its class."] : names.map(entry)));
    return classColour;
  }

  /** The ramp spans all but the outer hundredths, so that one outlier does not flatten it. */
  function byScore(values) {
    const sorted = Float64Array.from(values.filter((value, id) => value !== null && isDrawn(id))).sort();
    const [low, high] = [0.01, 0.99].map((share) => sorted[Math.floor(share * sorted.length)] ?? 0);
    legend.replaceChildren(shortNumber(low), swatch(RAMP_CSS, "ramp"), shortNumber(high));
    return (value) => rampColour((value - low) / (high - low || 1));
  }

  async function colour() {
    const { names, values, sorts, stays: staying } = await call("map_colours", { by });
    stays = staying;
    const colourOf = names ? byName(names, values) : byScore(values);
    const known = new Map();
    colours = values.map((value) => {
      if (!known.has(value)) known.set(value, brightAndFaded(value === null ? NO_VALUE : colourOf(value)));
      return known.get(value);
    });
    const choose = (chosen) => inTurn(() => {
      remember({ colour: (by = chosen) });
      return colour();
    });
    const options = [["label", "Class"], ["fate", "Fate"], ...sorts].map(([value, text]) => [value, `Colour: ${text}`]);
    replaceMenus(colouring, [menu("Colour by", options, by, choose)]);
    counts.textContent = count(values.filter((_, id) => isDrawn(id)).length, "image");
    scatter.draw();
  }

  withDropped.onchange = () => inTurn(colour);
  const { bar, commands } = selecting("map", grid, { changed: () => colour().catch(report) });
  const zoom = (text, ariaLabel, factor) => Object.assign(button(text, () => scatter.zoom(factor), { repeats: true }), { ariaLabel });
  scatter.node.append(tip, element("span", { className: "zooms" }, zoom("+", "Zoom in", 1.5), zoom("−", "Zoom out", 1 / 1.5)));
  const toolbar = element("div", { className: "toolbar" }, colouring, element("label", {}, withDropped, " Dropped too"), counts);
  root.append(
    element("div", { className: "beside" }, toolbar, scatter.node, legend),
    element("div", { className: "beside lassoed" }, element("div", { className: "toolbar" }, bar), grid.node),
  );

  // The layout can take many seconds, so it waits outside the turns, and other tabs still answer.
  let laidOut = false;
  call("map_places").then((bytes) => inTurn(async () => {
    [scatter.places, laidOut] = [new Float32Array(bytes), true];
    await colour();
  }), report);

  async function undone() {
    grid.refresh();
    if (laidOut) await colour();
  }

  return {
    show(params) {
      setCommands(commands);
      by = params.get("colour") ?? "label";
      return undone();
    },
    undone,
  };
}
