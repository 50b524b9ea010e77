// "Drop like these": show what else would leave, and let the user set how far that reaches.

import { call, imageUrl } from "../shell/api.js";
import { closers, openDialog } from "../shell/dialogs.js";
import { count, element } from "../shell/dom.js";
import { bindKeys } from "./dialog-keys.js";
import { Grid, gridKeys } from "./grid.js";

const STEP = 0.001;

/** Return the rule's `least` likeness and the ids that are `spared`, or null if it is cancelled. */
export async function previewRule(examples) {
  const found = await call("rule_preview", { ids: examples });
  const highest = Math.min(1, Math.max(found.likeness[0] ?? 0, found.hidden[0] ?? 0, found.least) + STEP);
  const grid = new Grid({ side: 125, empty: "No other image that can be shown is like these." });
  const spared = new Set();
  let least;

  const reached = () => found.ids.filter((_, place) => found.likeness[place] >= least);
  // The slider holds minus the likeness, so that more images leave towards its right.
  const slider = element("input", { type: "range", min: -highest.toFixed(3), max: -found.lowest, step: STEP, ariaLabel: "How far the rule reaches" });
  const summary = element("p", { className: "summary", role: "status" });
  const buttons = closers(["Cancel"], ["", "yes", "drop"]);

  function reach(likeness) {
    slider.value = -likeness;
    least = Number((-slider.value).toFixed(3));
    grid.select(reached().filter((id) => !spared.has(id)));
    const hidden = found.hidden.filter((value) => value >= least).length;
    summary.replaceChildren(
      element("strong", {}, `${count(grid.selected.size, "more image")} would leave`),
      `, marked below, with a likeness of ${least.toFixed(3)} or more. `,
      hidden ? `So would ${count(hidden, "hidden image")}, in or near the test set.` : "No hidden image would.",
    );
    buttons.lastChild.textContent = `Drop ${count(examples.length + grid.selected.size + hidden, "image")}`;
  }

  // A marked image is spared. Any other, or any with Shift, becomes the last one to leave.
  grid.press = (place, asLast) => {
    const id = grid.ids[place];
    grid.cursor = place;
    if (!asLast && grid.selected.has(id)) spared.add(id);
    else if (asLast || !spared.delete(id) || found.likeness[place] < least) least = found.likeness[place];
    reach(least);
  };
  slider.oninput = () => reach(-slider.value);
  const dialog = openDialog(
    `Drop ${count(examples.length, "image")}, and those like ${examples.length > 1 ? "them" : "it"}`,
    element("div", { className: "rule-examples" }, ...found.examples.map((md5) => element("img", { src: imageUrl(md5, 96), alt: "An example" }))),
    element("label", { className: "reach" }, "Fewer", slider, "More"),
    summary,
    element("p", { className: "note" }, "Click a marked image to keep it, or an unmarked one to reach that far. The rule also drops such images when they are added later."),
    grid.node,
    buttons,
  );
  dialog.classList.add("wide", "rule");
  const keys = [
    ...gridKeys(grid, { extending: false }),
    { key: "+", repeats: true, work: () => reach(found.likeness[reached().length] ?? least) },
    { key: "-", repeats: true, work: () => reach((found.likeness[reached().length - 1] ?? highest) + STEP) },
    { key: "enter", work: () => dialog.close("yes") },
  ];
  bindKeys(dialog, () => keys);
  grid.show(found.ids);
  reach(found.least);
  grid.node.focus();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  return dialog.returnValue === "yes" ? { least, spared: reached().filter((id) => spared.has(id)) } : null;
}
