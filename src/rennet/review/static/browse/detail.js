// One image, enlarged, with its history and its nearest neighbours.

import { call } from "../shell/api.js";
import { button } from "../shell/commands.js";
import { openDialog } from "../shell/dialogs.js";
import { $, element, name } from "../shell/dom.js";
import { complain, say, withCode } from "../shell/messages.js";
import { go } from "../shell/router.js";
import { inTurn, report } from "../shell/turns.js";
import { bindKeys } from "./dialog-keys.js";
import { decide, decisionCommands } from "./saving.js";
import { inWords, pictureOf, shortNumber, stateChip } from "./tile.js";

/** Open the image at `place` in `grid`. `changed` is called after each decision that is saved. */
export async function openDetail(view, grid, place, changed) {
  if (document.querySelector("dialog.detail")) return;
  const part = (tag, className) => element(tag, { className });
  const [figure, facts, history] = [part("figure", ""), part("p", "facts"), part("ul", "history")];
  const [neighbours, outcome, buttons] = [part("div", "neighbours"), part("p", "outcome"), part("div", "buttons")];
  const beside = element("div", {}, facts, element("h3", {}, "History"), history, element("h3", {}, "Nearest images"), neighbours);
  const dialog = openDialog("An image", element("div", { className: "about scroller" }, figure, beside), outcome, buttons);
  dialog.classList.add("wide", "detail");
  dialog.tabIndex = -1;
  let card, commands = [];

  async function onThis(save) {
    say("");
    const wasSaved = await save([card.id]).catch((error) => (error.isNewRun ? Promise.reject(error) : complain(error.message)));
    if (wasSaved) changed();
    await show(card.id);
    outcome.replaceChildren(...$("status").cloneNode(true).childNodes); // The dialog covers it.
  }

  async function step(by) {
    grid.moveTo(place + by);
    place = grid.cursor;
    await show(grid.ids[place]);
  }

  function leaveFor(params) {
    dialog.close();
    return go("browse", params);
  }

  const commandsFor = ({ md5, scene, reason, pending }) => [
    { key: "arrowleft", text: "Previous", repeats: true, disabled: place === 0, work: () => step(-1) },
    { key: "arrowright", text: "Next", repeats: true, disabled: place === grid.ids.length - 1, work: () => step(1) },
    ...decisionCommands(view, onThis).map((command) => ({ ...command, text: command.text.replace("these", "this") })),
    reason === "duplicate" && !pending && { key: "n", text: "Not a copy", work: () => onThis((ids) => decide(view, "separate", ids)) },
    md5 && { key: "s", text: "Find similar", work: () => leaveFor({ like: md5 }) },
    md5 && { key: "c", text: "Its scene", work: () => leaveFor({ scene }) },
    { key: "escape", text: "Close", work: () => dialog.close() },
  ].filter(Boolean);

  function neighbour(near) {
    const caption = element("span", { className: "caption" }, name(near.label), element("span", { className: "value" }, shortNumber(near.value)));
    const onclick = () => inTurn(() => show(near.id));
    return element("button", { type: "button", title: near.path, className: near.stays ? "" : "gone", onclick }, pictureOf(near, 160), caption);
  }

  async function show(id) {
    const [shown] = await call("browse_cards", { ids: [id] });
    if (card?.id !== id) {
      figure.replaceChildren(pictureOf(shown, 1280));
      for (const stale of [history, neighbours, outcome]) stale.replaceChildren();
    }
    card = shown;
    dialog.querySelector("h2").replaceChildren(name((dialog.ariaLabel = card.path)));
    const flags = (card.flags ?? []).map((flag) => element("span", { className: "chip warn" }, inWords(flag)));
    const chips = [element("strong", {}, name(card.label ?? "No label")), element("span", { className: "chip" }, card.fate), stateChip(card), ...flags];
    facts.replaceChildren(...chips.filter(Boolean));
    commands = commandsFor(card);
    buttons.replaceChildren(...commands.map((command) => button(command.text, command.work, command)));
    dialog.focus();
    const fill = (node, asked, draw) => call(asked, { id }).then((all) => card === shown && node.replaceChildren(...all.map(draw)), report);
    fill(history, "browse_history", (line) => element("li", {}, ...withCode(line)));
    fill(neighbours, "browse_neighbours", neighbour);
  }

  // A click on one of the buttons takes the focus out of the dialog, and with it the keys.
  dialog.addEventListener("click", () => dialog.open && dialog.focus());
  bindKeys(dialog, () => commands, (command, event) => inTurn(() => dialog.open && command.work(event)));
  grid.cursor = place;
  await show(grid.ids[place]);
}
