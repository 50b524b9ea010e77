// The tabs, and which view is shown. The address's hash names it, so a reload keeps it.
//
// A view has a `name`, a `title`, a `key` and `mount(root)`. That is called once for each run, and
// returns `show(params)`, and optionally `hide()` and `undone(step)`.

import { call, project } from "./api.js";
import { allCommands, keyCap, setCommands, setShellCommands } from "./commands.js";
import { closers, openDialog } from "./dialogs.js";
import { $, element } from "./dom.js";
import { saved, say } from "./messages.js";
import { inTurn, onNewRun } from "./turns.js";

let views, current;
const mounted = new Map();
const lastParams = new Map();

function hashOf(name, params) {
  const query = String(new URLSearchParams(params));
  return query ? `#${name}?${query}` : `#${name}`;
}

/** Show a view. With no `params`, it gets those that it last had. Call it in a turn. */
export async function go(name, params = lastParams.get(name)) {
  if (location.hash !== hashOf(name, params)) history.pushState(null, "", hashOf(name, params));
  await showAddress();
}

/** Write the current view's state into the address. */
export function remember(params) {
  lastParams.set(current.name, params);
  history.replaceState(null, "", hashOf(current.name, params));
}

async function showAddress() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const view = views.find((one) => one.name === name) ?? views[0];
  if (view !== current) {
    mounted.get(current)?.hide?.();
    setCommands([]);
    say("");
  }
  current = view;
  lastParams.set(view.name, query);
  document.title = `${view.title} · ${project.name} · Rennet`;
  for (const tab of $("tabs").children) tab.ariaCurrent = tab.id === `tab-${view.name}` ? "page" : null;
  $(`tab-${view.name}`).scrollIntoView({ block: "nearest", inline: "center" });
  for (const root of $("views").children) root.hidden = root.id !== `view-${view.name}`;
  if (!mounted.has(view)) {
    const root = element("section", { id: `view-${view.name}`, className: "view", ariaLabel: view.title });
    $("views").append(root);
    mounted.set(view, view.mount(root));
  }
  await mounted.get(view).show(new URLSearchParams(query));
}

/** Start afresh if there is a newer run than the one shown, and return whether there is. */
async function showLastRun() {
  const described = await call("describe");
  if (described.run === project.run) return false;
  Object.assign(project, described);
  $("project").textContent = project.name;
  mounted.get(current)?.hide?.();
  mounted.clear();
  $("views").replaceChildren();
  current = null;
  await showAddress();
  return true;
}

async function undo() {
  const step = await call("undo");
  if (current.name !== step.view) await go(step.view);
  await mounted.get(current).undone?.(step);
  saved(`Undone: ${step.said}`);
}

function help() {
  const commands = allCommands().filter(({ key }) => key);
  const rows = [...new Set(commands.map(({ text }) => text))].flatMap((text) => [
    element("dt", {}, ...commands.filter((one) => one.text === text).map(({ key }) => keyCap(key))),
    element("dd", {}, text),
  ]);
  openDialog("Keys", element("dl", { className: "keys scroller" }, ...rows), closers(["Close"]));
}

function tab({ name, title, key }) {
  const onclick = (event) => {
    event.preventDefault();
    if (event.detail) event.currentTarget.blur();
    inTurn(() => go(name));
  };
  return element("a", { id: `tab-${name}`, href: `#${name}`, onclick }, key && keyCap(key), title);
}

export function start(all) {
  views = all;
  $("tabs").append(...views.map(tab));
  setShellCommands([
    { key: "u", text: "Undo", work: undo },
    { key: "ctrl+z", text: "Undo", hidden: true, inEmptyField: true, work: undo },
    { key: "?", text: "Keys", tone: "keyboard-only", work: help },
    ...views.map(({ name, title, key }) => ({ key, text: `Go to ${title}`, hidden: true, work: () => go(name) })),
  ]);
  onNewRun(showLastRun);
  const lookForNewRun = () => inTurn(async () => {
    const earlier = project.run;
    if ((await showLastRun()) && earlier) say("There is a new run, and the page now shows it.");
  });
  window.addEventListener("hashchange", () => inTurn(showAddress));
  window.addEventListener("focus", lookForNewRun);
  document.addEventListener("visibilitychange", () => document.hidden || lookForNewRun());
  lookForNewRun();
}
