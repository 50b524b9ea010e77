// A search box over a list of names, which ignores case and accents.

import { count, element, isSecondClick, name } from "./dom.js";

const MOST_SHOWN = 200;
// Letters that Unicode does not decompose.
const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", "’": "'" };
let lists = 0;

export function folded(text) {
  const bare = text.toLowerCase().normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return bare.replace(/[ßæœøłđı’]/g, (letter) => PLAIN[letter]).replace(/[\s_-]+/g, " ").trim();
}

/** The names that hold every typed word: the name itself first, and then those that start so. */
export function matching(names, typed) {
  const wanted = folded(typed);
  const rank = (one) => [one === typed.trim(), folded(one) === wanted, folded(one).startsWith(wanted), true].indexOf(true);
  const found = names.filter((one) => wanted.split(" ").every((word) => folded(one).includes(word)));
  return found.sort((a, b) => rank(a) - rank(b));
}

/**
 * Return an `input`, its `list` and a function to `reset` them. A click or Enter calls `choose`.
 *
 * Nothing is highlighted until the user types or moves, so Enter alone chooses nothing. `extra` may
 * return one more option for the typed text. `onHighlight` is told which name Enter would choose.
 */
export function choices({ names, label, choose, extra = () => null, onHighlight = () => {} }) {
  const list = element("ul", { className: "choices", role: "listbox", id: `choices-${++lists}`, ariaLabel: label, tabIndex: -1 });
  const input = element("input", {
    type: "text", role: "combobox", ariaLabel: label, ariaExpanded: "true", placeholder: label,
    autocomplete: "off", autocapitalize: "off", spellcheck: false, dir: "auto",
  });
  input.setAttribute("aria-controls", list.id);
  let options = [];
  let at = -1;

  function highlight(place) {
    list.children[at]?.removeAttribute("aria-selected");
    at = Math.min(place, options.length - 1);
    list.children[at]?.setAttribute("aria-selected", "true");
    list.children[at]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", list.children[at]?.id ?? "");
    onHighlight(options[at]?.value);
  }

  function draw() {
    const found = matching(names, input.value);
    options = found.slice(0, MOST_SHOWN).map((value) => ({ value, text: name(value), work: () => choose(value) }));
    options.push(...[extra(input.value.trim())].filter(Boolean));
    list.replaceChildren(...options.map(({ text, work }, place) =>
      element("li", { role: "option", id: `${list.id}-${place}`, onclick: (event) => isSecondClick(event) || work() }, text)));
    const note = (text) => list.append(element("li", { className: "note", role: "presentation" }, text));
    if (!options.length) note("No class has such a name.");
    if (found.length > MOST_SHOWN) note(`Type to search ${count(found.length - MOST_SHOWN, "more class", "more classes")}.`);
    list.scrollTop = 0;
    highlight(input.value.trim() ? 0 : -1);
  }

  input.oninput = draw;
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (step) highlight(Math.max(0, at + step));
    else if (!event.repeat) options[at]?.work();
  };
  draw();
  return { input, list, reset() { input.value = ""; draw(); } };
}
