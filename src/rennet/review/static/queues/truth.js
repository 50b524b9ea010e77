// Check the test set: one image at a time, with nothing in view that hints at its class.

import { call, imageUrl } from "../shell/api.js";
import { choices } from "../shell/choices.js";
import { button, setCommands } from "../shell/commands.js";
import { closers, enlarge, openDialog } from "../shell/dialogs.js";
import { count, element, name, number } from "../shell/dom.js";
import { saved, withCode } from "../shell/messages.js";
import { remember } from "../shell/router.js";
import { inTurn, report } from "../shell/turns.js";
import { chip, progressMeter } from "./cards.js";
import { funnel } from "./funnel.js";

const NO_CLASS = "None of the classes";
const CANT_TELL = "Can't tell";
const PRELOADED = 2;

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const testImageUrl = (md5) => `test-images/${md5}?side=1280`;

async function showEstimate() {
  const found = await call("truth_estimate");
  const interval = found.low === found.high ? "exact" : `95% interval ${percent(found.low)} to ${percent(found.high)}`;
  openDialog(
    `True accuracy of ${found.model}`,
    element("p", { className: "estimate" }, element("strong", {}, percent(found.value)), ` ${interval}`),
    element("p", {}, `That is on these ${count(found.images, "test image")}, from ${count(found.answers, "answer")}. `,
      `On more images from the same source, the interval is ${percent(found.population_low)} to ${percent(found.population_high)}.`),
    element("p", { className: "note" }, ...withCode("Don't change an answer because of this figure. `dvc repro` puts it in the report.")),
    closers(["Close"]),
  );
}

function mount(root) {
  const meter = element("p", { className: "meter" });
  const stage = element("div", { className: "stage" });
  const examples = element("figure", { className: "examples" });
  const picker = element("div", { className: "answering" });
  const interval = element("div", { className: "interval" });
  const hint = "Its label and the predictions are hidden, so that they can't sway you. Stop when you like.";
  const heading = element("p", { className: "question" }, element("strong", {}, "What does this test image show?"), " ", element("span", {}, hint));
  root.append(element("div", { className: "toolbar" }, heading, meter), element("div", { className: "truth" }, stage, picker, examples, interval));

  let queue, search;
  let at = 0; // At `queue.md5s.length`, the end is shown.
  let asked = 0;

  function firstOpen() {
    let place = 0;
    while (place in queue.said) place += 1;
    return place;
  }

  function showExamples(className) {
    const md5s = Object.hasOwn(queue.examples, className) ? queue.examples[className] : [];
    examples.replaceChildren(
      element("figcaption", {}, ...(md5s.length ? ["Examples of ", name(className)] : ["Type a class to see examples of it."])),
      element("div", {}, ...md5s.map((md5) => element("img", { src: imageUrl(md5, 256), alt: className }))),
    );
  }

  function draw() {
    const [md5, total, decided] = [queue.md5s[at], queue.md5s.length, Object.keys(queue.said).length];
    meter.replaceChildren(...progressMeter({ decided, remaining: total - decided }));
    picker.hidden = examples.hidden = !md5;
    if (md5) {
      const title = `Test image ${number(at + 1)} of ${number(total)}`;
      const said = queue.said[at] === queue.cant_tell ? CANT_TELL : queue.said[at];
      stage.replaceChildren(
        element("header", {}, element("h2", {}, title), said ? chip({ said: `You said: ${said}`, tone: "" }) : null),
        element("img", { src: testImageUrl(md5), alt: title, onclick: () => enlarge(testImageUrl(md5), title) }),
      );
      for (const next of queue.md5s.slice(at + 1, at + 1 + PRELOADED)) new Image().src = testImageUrl(next);
      if (matchMedia("(pointer: fine)").matches) search.input.focus({ preventScroll: true });
    } else {
      const next = withCode("Every test image has an answer. Run `dvc repro` to put the true accuracy in the report.");
      stage.replaceChildren(element("div", { className: "end" }, element("h2", {}, "Done"), element("p", {}, ...next)));
    }
    // A skipped image widens the interval, so the way forward stops at the first that has no answer.
    const step = (key, text, by, disabled) => ({ key, text, disabled, repeats: true, inEmptyField: true, work: () => { at += by; draw(); } });
    setCommands([
      { key: "0", text: NO_CLASS, disabled: !md5, work: () => answer(queue.no_class) },
      { key: "-", text: CANT_TELL, disabled: !md5, work: () => answer(queue.cant_tell) },
      step("arrowleft", "Back", -1, at === 0),
      step("arrowright", "Next", 1, !(at in queue.said)),
      { key: "/", text: "Type a class", hidden: true, work: () => search.input.focus() },
    ]);
  }

  /** This can take a while on a large data set, so it runs outside the turns. */
  async function drawInterval() {
    const mine = ++asked;
    const margins = await call("truth_margins");
    if (mine !== asked) return;
    const last = margins.at(-1);
    const width = last && `±${(100 * last.margin).toFixed(1)} points`;
    interval.replaceChildren(
      element("h3", {}, "95% interval of the true accuracy"),
      last ? element("p", { className: "margin" }, element("strong", {}, width), ` after ${count(last.answers, "answer")}`) : "",
      last ? funnel(margins) : "",
      element("p", { className: "note" }, `It moves every ${queue.round} answers, so that it doesn't tell you what the model said of one image.`),
      last ? button("Show the estimate", showEstimate) : "",
    );
  }

  async function answer(text) {
    if (!queue.md5s[at]) return;
    await call("truth_answer", { md5: queue.md5s[at], answer: text });
    queue.said[at] = text;
    at = firstOpen();
    draw();
    saved(text === queue.cant_tell ? "Saved. An image with no answer widens the interval." : "Saved to curation/truth.csv.");
    drawInterval().catch(report);
  }

  async function load(placeOf) {
    queue = await call("truth_queue");
    const special = new Map([[NO_CLASS, queue.no_class], [CANT_TELL, queue.cant_tell]]);
    const choose = (text) => {
      search.reset();
      inTurn(() => answer(special.get(text) ?? text));
    };
    search ??= choices({ names: [...queue.names, ...special.keys()], label: "Type its class, then Enter", choose, onHighlight: showExamples });
    // The field keeps the focus, so it lets through the page's keys that no class needs.
    search.input.passedKeys = [..."0123456-?"].filter((key) => !queue.names.some((one) => one.split(" ").some((word) => word.startsWith(key))));
    const keys = element("p", { className: "note keyboard-only" }, "Ctrl+Z undoes. Esc leaves the field.");
    if (!picker.children.length) picker.append(search.input, search.list, keys);
    at = queue.md5s[placeOf()] ? placeOf() : firstOpen();
    draw();
    if (!interval.children.length) interval.append(element("p", { className: "note" }, "Working out the interval…"));
    drawInterval().catch(report);
  }

  return {
    show(params) {
      remember({}); // The next visit starts at the first image that has no answer.
      return load(() => params.get("image") - 1);
    },
    hide: () => search?.input.blur(),
    undone: ({ item }) => load(() => queue.md5s.indexOf(item)),
  };
}

export const truth = { name: "truth", title: "Test set", key: "5", mount };
