// The page's entry point. `shell/` has what all views share, and each other folder has views.

import { views as browsing } from "./browse/views.js";
import { decisions } from "./queues/decisions.js";
import { galleries } from "./queues/galleries.js";
import { truth } from "./queues/truth.js";
import { start } from "./shell/router.js";

start([...browsing, ...galleries, truth, decisions]);
