// Names come from the user's files, so they only ever enter the page as text nodes.

export const $ = (id) => document.getElementById(id);

/** Make an element. Children that are null, undefined or false are skipped. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child != null && child !== false));
  return made;
}

/** A user's text, isolated so that a right-to-left name can't reorder the words around it. */
export const name = (text) => element("bdi", {}, text);

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;

const DOUBLE_TAP = { ms: 250, pixels: 24 };
let lastClick = null;

/** Whether this is the second click of a double click. Call it once for each click. */
export function isSecondClick(event) {
  if (!event.detail) return false; // It came from the keyboard.
  const earlier = lastClick;
  lastClick = event;
  // Not every browser counts the taps of a double tap.
  const isNear = earlier && Math.hypot(event.x - earlier.x, event.y - earlier.y) < DOUBLE_TAP.pixels;
  return event.detail > 1 || (isNear && event.timeStamp - earlier.timeStamp < DOUBLE_TAP.ms);
}
