// Actions run strictly in order, however fast they come. One that was asked for while one run was
// shown never acts on another.

import { project } from "./api.js";
import { complain } from "./messages.js";

let last = Promise.resolve();
let showNewRun;

export function onNewRun(handler) {
  showNewRun = handler;
}

export function inTurn(work) {
  const meant = project.run;
  last = last
    .then(() => (!meant || meant === project.run) && work())
    .catch(async (error) => {
      if (error.isNewRun) await showNewRun();
      throw error;
    })
    .catch((error) => complain(error.message));
  return last;
}

/** Handle the error of work that ran outside a turn. */
export const report = (error) => inTurn(() => Promise.reject(error));
