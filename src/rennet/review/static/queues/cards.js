// A card, and the parts that the queues and the list of decisions share.

import { call, imageUrl } from "../shell/api.js";
import { ask } from "../shell/dialogs.js";
import { element, name, number } from "../shell/dom.js";

/** A line with users' names in it, each isolated so that a right-to-left one keeps its place. */
export const isolated = (line) => line.split(/( · | → |, or |: )/).map((part, at) => (at % 2 ? part : name(part)));

export const chip = ({ said, tone }) => element("span", { className: `chip ${tone}` }, ...isolated(said));

function strips({ title, strips: rows }) {
  return element("div", { className: "strips" }, ...rows.map(({ caption, md5s }) => {
    const pictures = md5s.map((md5) => {
      const picture = element("img", { src: imageUrl(md5, md5s.length > 1 ? 256 : 448), alt: caption || title });
      picture.dataset.md5 = md5;
      return picture;
    });
    return element("figure", {}, caption ? element("figcaption", {}, ...isolated(caption)) : null, element("div", {}, ...pictures));
  }));
}

export function makeCard(item) {
  const node = element(
    "article",
    {},
    element("header", {}, element("h2", {}, ...isolated(item.title)), element("p", { className: "decided" })),
    strips(item),
    element("p", { className: "note" }, ...isolated(item.note)),
  );
  return showAnswer({ id: item.id, node }, item.decided);
}

export function showAnswer(card, decided) {
  card.decided = decided;
  card.node.querySelector(".decided").replaceChildren(...(decided ? [chip(decided)] : []));
  card.node.dataset.tone = decided ? decided.tone || "plain" : "";
  return card;
}

/** Make a call that saves. If it only warns, ask the user, and return null unless they go on. */
export async function callAndConfirm(callName, body, yes = "Drop this copy") {
  const result = await call(callName, body);
  if (!result.warning) return result;
  const { title, note } = result.warning;
  const shown = element("div", { className: "warning" }, strips(result.warning), element("p", {}, note));
  const sure = await ask({ title, body: shown, yes, tone: "drop", risky: true });
  return sure ? call(callName, { ...body, sure }) : null;
}

export function progressMeter({ decided, remaining }) {
  const bar = element("progress", { max: decided + remaining || 1, value: remaining ? decided : decided || 1, ariaHidden: "true" });
  const rest = remaining ? `${number(remaining)} left` : "done";
  return [element("span", {}, `${number(decided)} decided · ${rest}`), bar];
}
