// One item at a time.

import { byId, h, notice, redraw } from "./dom.js";
import { itemContent, preload } from "./item.js";
import { answer, session } from "./session.js";

const EMPTY = {
  preparing: ["busy", "Choosing what to ask", "The model is looking through the items. This takes longest the first time."],
  held: ["idle", "The rest are with others", "They are open on another page or in a batch file, and come back here if nobody answers them."],
  done: ["done", "Nothing is left to label", "Every item is labelled or skipped, or is a copy of one that is."],
  spent: ["done", "The campaign is complete", "The money left buys no more labels."],
};

function give(label) {
  const item = session.hand.shift();
  answer(item, label, "page", () => (session.hand = [item, ...session.hand.filter(({ id }) => id !== item.id)]));
}

function emptyStage() {
  if (session.trouble) return ["failed", "Waiting for the server", "Labelling goes on here as soon as it is back."];
  if (session.problem && session.empty === "preparing") return ["failed", "The model has stopped", session.problem];
  return EMPTY[session.empty ?? "preparing"];
}

export const labelView = {
  open() {},

  target() {
    const [item] = session.hand;
    if (!item) return null;
    // Enter ends a typed number, and a second one must not record the model's estimate.
    const confirm = item.guess?.confidence ? () => give(item.guess.label) : null;
    return { item, pick: give, confirm, skip: () => give(null) };
  },

  draw() {
    const [item] = session.hand;
    preload(session.hand);
    redraw(byId("toolbar"), null, () => null);
    if (item) return redraw(byId("stage"), ["item", item.id], () => card(item));
    const [mood, ...text] = emptyStage();
    const download = h("button.primary", { onclick: () => byId("open-downloads").click() }, "Download the results");
    redraw(byId("stage"), text, () => notice(mood, ...text, mood === "done" && download));
  },
};

function card(item) {
  return h(
    "article.item.card",
    { "data-id": item.id, "aria-label": "The item to label" },
    h(
      "div.about",
      {},
      item.task !== null && h("span.tag", {}, item.task),
      item.audit && h("span.tag", {}, "Accuracy check, so no suggestion"),
      h("span.id", {}, item.id),
    ),
    itemContent(item),
  );
}
