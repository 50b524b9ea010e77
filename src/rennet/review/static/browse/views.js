// The views that show many images at once. Each has a `Grid`, and the same actions on its selection.

import { mountBrowse } from "./browse.js";
import { mountJunk } from "./junk.js";
import { mountMap } from "./map.js";

export const views = [
  { name: "browse", title: "Browse", key: "b", mount: mountBrowse },
  { name: "junk", title: "Junk", key: "x", mount: mountJunk },
  { name: "map", title: "Map", key: "g", mount: mountMap },
];
