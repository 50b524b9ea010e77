// Junk: the likeliest junk that is left, in clusters of look-alikes, to be decided a cluster at a time.

import { call, imageUrl } from "../shell/api.js";
import { button, setCommands } from "../shell/commands.js";
import { count, element } from "../shell/dom.js";
import { Grid } from "./grid.js";
import { selecting } from "./selection.js";

const ABOUT_ALL = "The likeliest junk comes first, and the order learns from each drop. Shift-click selects a range.";
const ABOUT_CLUSTER = "These look alike, and may be junk. Click any that belong, and drop the rest.";
// A key that comes sooner than this after a cluster opened by itself was meant for the one before.
const MS_TO_SEE = 400;

export function mountJunk(root) {
  const grid = new Grid({ side: 170, empty: "Looking for junk…" });
  const list = element("nav", { className: "clusters", ariaLabel: "Clusters" });
  const about = element("span", { className: "counts" });
  // The first group holds all the undecided images, and each other one a cluster.
  let groups = [], at = 0, seenFrom = 0;

  function open(place) {
    at = Math.max(0, Math.min(place, groups.length - 1));
    const { ids, decided } = groups[at];
    grid.show(ids, { selected: at && !decided ? ids : [] });
    about.textContent = at ? ABOUT_CLUSTER : ABOUT_ALL;
    list.replaceChildren(...groups.map((group, place) => {
      const pictures = element("span", {}, ...group.md5s.map((md5) => element("img", { src: imageUrl(md5, 96), alt: "" })));
      const text = place ? count(group.ids.length, "image") : "All, likeliest first";
      const made = button(pictures, () => open(place), { tone: group.decided ? "decided" : "" });
      made.append(group.decided ? `✓ ${text}` : text);
      return Object.assign(made, { ariaPressed: String(place === at) });
    }));
    list.children[at].scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  async function propose() {
    const { ranked, clusters } = await call("junk_clusters");
    groups = [{ ids: ranked, md5s: [] }, ...clusters];
    grid.note.textContent = "Every image is decided.";
    open(0);
  }

  /** Go on to the next cluster. After the last, propose anew from all that was dropped. */
  async function done() {
    groups[at].decided = true;
    const next = groups.findIndex((group, place) => place > at && !group.decided);
    if (at && next > 0) {
      open(next);
      seenFrom = performance.now() + MS_TO_SEE;
    } else await propose();
  }

  function onceSeen(command) {
    return command.tone ? { ...command, work: (event) => event.timeStamp >= seenFrom && command.work(event) } : command;
  }

  const { bar, commands } = selecting("junk", grid, { done });
  root.append(list, element("div", { className: "beside" }, element("div", { className: "toolbar" }, about, bar), grid.node));
  return {
    async show() {
      setCommands([
        ...commands.map(onceSeen),
        { key: "n", text: "Next cluster", work: () => (at + 1 < groups.length ? open(at + 1) : propose()) },
        { key: "p", text: "Previous cluster", hidden: true, work: () => open(at - 1) },
      ]);
      await propose();
    },
    undone: () => propose(),
  };
}
