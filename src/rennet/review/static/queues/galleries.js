// The four queues of cards: what each asks, and its answers.

import { call } from "../shell/api.js";
import { pickClass } from "../shell/dialogs.js";
import { element, name } from "../shell/dom.js";
import { mountQueue } from "./queue.js";

export async function pickMerged(source) {
  const names = (await call("merged_classes")).filter((one) => one !== source);
  return pickClass({ title: element("span", {}, "Merge ", name(source), " into…"), names, allowNew: true });
}

async function pickTwoClasses() {
  const source = await pickClass({ title: "Merge which class?", names: await call("merged_classes") });
  return source && { item: JSON.stringify([source]), text: await pickMerged(source) };
}

// An answer that `asks` gets the card's id, and returns the `text` to send, or nothing if the user
// cancels. One that is `free` needs no card, and returns its `item` too. In a `linked` queue, an
// answer can change other cards.
const QUEUES = [
  {
    name: "filter",
    title: "Filter",
    table: "curation/filter_labels.csv",
    question: "Does this picture belong in the data set?",
    hint: "The filter learns from each answer, so stop when you like.",
    whenEmpty: "No image is waiting for an answer.",
    answers: [{ key: "y", text: "Keep", tone: "keep" }, { key: "n", text: "Drop", tone: "drop" }],
  },
  {
    name: "labels",
    title: "Labels",
    table: "curation/labels.csv",
    question: "Is this image's label right?",
    hint: "The most doubted come first, beside the surest images of each class.",
    whenEmpty: "No label is in doubt. `dvc repro` looks for them if probe.arms in params.yaml has cleansed.",
    answers: [
      { key: "y", text: "Label is right", tone: "keep" },
      { key: "n", text: "Drop", tone: "drop" },
      { key: "m", text: "Move to suggestion" },
      { key: "e", text: "Move to…", asks: async () => ({ text: await pickClass({ title: "Move to…" }) }) },
    ],
  },
  {
    name: "copies",
    title: "Copies",
    table: "curation/copies.csv",
    question: "Are these the same photograph?",
    hint: "The closest calls come first.",
    whenEmpty: "No pair is waiting for an answer.",
    answers: [{ key: "y", text: "Same photograph" }, { key: "n", text: "Different" }],
  },
  {
    name: "merges",
    title: "Merges",
    table: "curation/merges.csv",
    question: "Should this label be merged?",
    hint: "An alias is another name for one thing. A coarsening joins different things of one type.",
    whenEmpty: "No merge is proposed. You can still merge any class into any other.",
    linked: true,
    answers: [
      { key: "y", text: "Accept", tone: "keep" },
      { key: "a", text: "As alias" },
      { key: "c", text: "As coarsening" },
      { key: "n", text: "Reject", tone: "drop" },
      { key: "e", text: "Merge into…", asks: async (id) => ({ text: await pickMerged(JSON.parse(id)[0]) }) },
      { key: "m", text: "Merge two classes…", free: true, asks: pickTwoClasses },
    ],
  },
];

export const galleries = QUEUES.map((queue, place) => ({
  name: queue.name,
  title: queue.title,
  key: String(place + 1),
  mount: (root) => mountQueue(root, queue),
}));
