// Modal dialogs: a question, a class picker, and an enlarged picture.

import { project } from "./api.js";
import { choices } from "./choices.js";
import { element, name } from "./dom.js";

export let dialogsOpened = 0;

/** Open a dialog, which Escape or a click beside it closes. It is then removed from the page. */
export function openDialog(title, ...nodes) {
  const heading = element("h2", {}, title);
  const dialog = element("dialog", { ariaLabel: heading.textContent }, element("div", { className: "sheet" }, heading, ...nodes));
  // The second click of a double click lands on the dialog that the first one opened.
  dialog.addEventListener("click", (event) => event.detail > 1 && !dialog.dataset.clicked && event.stopImmediatePropagation(), true);
  dialog.addEventListener("click", (event) => {
    dialog.dataset.clicked = "yes";
    if (event.target === dialog) dialog.close();
  }, true);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  dialogsOpened += 1;
  return dialog;
}

const closed = (dialog) => new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue)));

/** A row of buttons that close their dialog. Each is `[text, the dialog's result, tone]`. */
export function closers(...buttons) {
  return element("div", { className: "buttons" }, ...buttons.map(([text, result = "", className = ""]) =>
    element("button", { type: "button", className, onclick: (event) => event.target.closest("dialog").close(result) }, text)));
}

/** Ask a question, and return whether the answer is yes. Enter says yes, unless it is `risky`. */
export async function ask({ title, body = null, yes = "OK", no = "Cancel", tone = "primary", wide = false, risky = false }) {
  const buttons = closers([no], [yes, "yes", tone]);
  const dialog = openDialog(title, element("div", { className: "scroller" }, body), buttons);
  dialog.classList.toggle("wide", wide);
  buttons.children[risky ? 0 : 1].focus();
  return (await closed(dialog)) === "yes";
}

/** Return the chosen name, or null. With `allowNew`, another may be typed, and is then confirmed. */
export async function pickClass({ title, names = project.classes, allowNew = false }) {
  const choose = (value) => dialog.close(value);
  const confirmNew = async (typed) => {
    const body = element("p", {}, "No class is named ", element("strong", {}, name(typed)), ". Is it a new one?");
    if (await ask({ title: "A new class?", body, yes: "Make a new class", no: "Go back", risky: true })) choose(typed);
  };
  const isNew = (typed) => typed && !names.some((one) => one.toLowerCase() === typed.toLowerCase());
  const extra = (typed) => allowNew && isNew(typed) && {
    text: element("span", {}, "New class: ", name(typed)),
    work: () => confirmNew(typed),
  };
  const { input, list } = choices({ names, label: "Type to find a class", choose, extra });
  const dialog = openDialog(title, input, list, closers(["Cancel"]));
  dialog.classList.add("picker");
  return (await closed(dialog)) || null;
}

export function enlarge(src, caption) {
  const picture = element("img", { src, alt: caption, className: "enlarged" });
  openDialog(name(caption), picture, closers(["Close"])).classList.add("wide");
}
