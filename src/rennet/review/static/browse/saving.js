// Saving one step on some images. Each function returns whether anything was saved.

import { call } from "../shell/api.js";
import { ask, pickClass } from "../shell/dialogs.js";
import { count, element } from "../shell/dom.js";
import { complain, saved, withCode } from "../shell/messages.js";
import { previewRule } from "./rule.js";

async function save(name, body) {
  let answer = await call(name, body);
  if (answer.warning) {
    const question = { title: `${answer.said}?`, body: element("p", {}, ...withCode(answer.warning)) };
    if (!(await ask({ ...question, yes: "Save anyway", tone: "drop", risky: true }))) return false;
    answer = await call(name, { ...body, anyway: true });
  }
  const remarks = answer.remarks.join(" ");
  if (answer.saved) saved(`Saved: ${answer.said}. ${remarks}`.trim());
  else complain(`Nothing was saved. ${remarks || "That is already so."}`);
  return answer.saved;
}

export const decide = (view, action, ids) => save("browse_decide", { view, action, ids });

async function move(view, ids) {
  const label = await pickClass({ title: `Move ${count(ids.length, "image")} to` });
  return label !== null && save("browse_decide", { view, action: "move", ids, label });
}

async function dropLike(view, ids) {
  const rule = await previewRule(ids);
  return rule !== null && save("rule_save", { view, ids, ...rule });
}

/** The four decisions, as commands. Each one's work is `on(save)`, where `save` takes the ids. */
export function decisionCommands(view, on) {
  return [
    { key: "d", text: "Drop", tone: "drop", save: (ids) => decide(view, "drop", ids) },
    { key: "l", text: "Drop like these…", tone: "drop", save: (ids) => dropLike(view, ids) },
    { key: "k", text: "Keep", tone: "keep", save: (ids) => decide(view, "keep", ids) },
    { key: "m", text: "Move to…", save: (ids) => move(view, ids) },
  ].map(({ save, ...command }) => ({ ...command, work: (event) => on(save, event) }));
}
