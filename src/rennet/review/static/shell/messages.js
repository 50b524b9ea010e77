// The status line.

import { $, element } from "./dom.js";

/** Text as nodes, with what stands between backticks set as code. */
export function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? element("code", {}, part) : part));
}

export function say(text, className = "") {
  $("status").replaceChildren(...withCode(text));
  $("status").className = className;
}

export const complain = (text) => say(text, "error");

/** How many times this page has changed `curation/`. A view compares it, to see if it is stale. */
export let saves = 0;

/** Say what was saved or undone, and tell the page that `curation/` has changed. */
export function saved(text) {
  saves += 1;
  say(text);
  document.dispatchEvent(new Event("saved"));
}
