// The keys, and the footer's buttons for them.
//
// A command has a `key`, a `text` and its `work`. It may have a `tone` (keep, drop or primary), and
// be `disabled`, or `hidden` from the footer. Unless it `repeats`, a held key or a double click runs
// it once. With `inEmptyField`, its key also works in a text field that has no text. So do
// the keys that the field lists as `passedKeys`.

import { dialogsOpened } from "./dialogs.js";
import { $, element, isSecondClick } from "./dom.js";
import { inTurn } from "./turns.js";

const KEY_NAMES = { arrowleft: "←", arrowright: "→", arrowup: "↑", arrowdown: "↓", escape: "Esc", enter: "Enter", " ": "Space" };
const TYPING = "textarea, select, input:not([type=checkbox], [type=radio], [type=range])";

let ofView = [];
let ofShell = [];

export const allCommands = () => [...ofView, ...ofShell];

export function keyCap(key) {
  const names = key.split(/\+(?=.)/).map((part) => KEY_NAMES[part] ?? part);
  return element("kbd", { ariaHidden: "true" }, names.join("+"));
}

export function button(text, work, { key, tone = "", repeats = false, disabled = false } = {}) {
  const onclick = (event) => {
    if (event.detail) event.currentTarget.blur(); // Or Enter would press it again.
    if (repeats || !isSecondClick(event)) inTurn(() => work(event));
  };
  return element("button", { type: "button", className: tone, disabled, onclick }, key ? keyCap(key) : null, text);
}

export function setCommands(commands) {
  ofView = commands;
  const shown = allCommands().filter(({ hidden }) => !hidden);
  $("actions").replaceChildren(...shown.map((command) => button(command.text, command.work, command)));
}

export function setShellCommands(commands) {
  ofShell = commands;
}

function commandFor(event) {
  const key = event.key.toLowerCase();
  const control = event.ctrlKey || event.metaKey ? "ctrl+" : "";
  const withKey = (wanted) => allCommands().find((command) => command.key === wanted);
  return (event.shiftKey && withKey(`${control}shift+${key}`)) || withKey(control + key);
}

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.altKey || !event.key || document.querySelector("dialog[open]")) return;
  if (event.target.matches?.(TYPING)) {
    if (event.key === "Escape") {
      event.preventDefault(); // It leaves the field, and keeps the search that is in it.
      return event.target.blur();
    }
    const passes = commandFor(event)?.inEmptyField || event.target.passedKeys?.includes(event.key);
    if (event.target.value || !passes) return;
  }
  if (event.target.matches?.("button, a, summary, input") && ["Enter", " "].includes(event.key)) return;
  if (commandFor(event)) event.preventDefault();
  const dialogsBefore = dialogsOpened;
  // Look the key up in its turn, since an earlier key may change the view.
  inTurn(() => {
    if (dialogsOpened !== dialogsBefore) return; // It was typed ahead, and meant for the dialog.
    const command = commandFor(event);
    if (command && !command.disabled && (command.repeats || !event.repeat)) return command.work(event);
  });
});
