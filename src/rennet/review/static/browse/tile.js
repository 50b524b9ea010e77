// How one image's card is drawn.

import { imageUrl } from "../shell/api.js";
import { element, name } from "../shell/dom.js";

export const inWords = (code) => code.replaceAll("_", " ");

export const shortNumber = (value) =>
  Math.abs(value) >= 100 ? Math.round(value).toLocaleString("en") : value.toFixed(Number.isInteger(value) ? 0 : 2);

/** What a chip says of the card, and its tone. A decision that awaits the next run comes first. */
function stateOf({ decision, pending, stays, fate, reason, true_label: label }) {
  if (pending && decision === "move") return [`will move to ${label}`, ""];
  if (pending && decision === "copy") return [`will drop: ${label} has it`, "drop"];
  if (pending && !stays) return [decision === "like" ? "will drop: rule" : "will drop", "drop"];
  if (pending) return [fate === "dropped" || reason === "cleansed" ? "will come back" : "will move back", "keep"];
  if (fate === "dropped" || reason === "cleansed") return [inWords(reason), "warn"];
  if (decision) return [decision === "move" ? "moved here" : "kept", "keep"];
  return null;
}

export function stateChip(card) {
  const state = stateOf(card);
  return state && element("span", { className: `chip state ${state[1]}` }, name(state[0]));
}

export function pictureOf(card, side) {
  if (!card.md5) return element("span", { className: "picture note" }, name(card.path));
  return element("img", { className: "picture", src: imageUrl(card.md5, side), alt: "", draggable: false, decoding: "async" });
}

/** Draw `card` into `tile`. A picture that is already there stays, so that it does not flicker. */
export function fillTile(tile, card, side) {
  const picture = tile.querySelector(".picture") ?? pictureOf(card, side);
  const value = card.value == null ? null : element("span", { className: "value" }, shortNumber(card.value));
  const caption = element("span", { className: "caption" }, name(card.label ?? "no label"), value);
  const zoom = element("button", { type: "button", className: "zoom", tabIndex: -1, title: "Enlarge", ariaLabel: `Enlarge ${card.path}` }, "⤢");
  tile.replaceChildren(...[picture, caption, stateChip(card), zoom].filter(Boolean));
  tile.classList.toggle("gone", !card.stays);
  tile.title = tile.ariaLabel = tile.dataset.path = card.path;
}
