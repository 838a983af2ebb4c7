// One item at a time.

import { pool, post } from "./api.js";
import { openFind } from "./dialogs.js";
import { byId, h, notice, redraw } from "./dom.js";
import { itemContent, labelText, preload, taskName } from "./item.js";
import { isGlancing, startGlance } from "./pace.js";
import { answer, chooseScope, refresh, session } from "./session.js";

const DOWNLOAD = ["Download the results", () => byId("open-downloads").click()];
// If the request fails, the banner says why and the button is still there.
const TAKE_OVER = ["Label them here instead", () => post("take-over", { tab: session.tab }).then(refresh, refresh)];

// By the reason why the hand is empty: a mood, a title, a text and what can be done about it.
const EMPTY = {
  batch: [
    "idle",
    "The next items are in a batch file",
    "Labelling goes on here once that file is recorded.",
    TAKE_OVER,
  ],
  preparing: [
    "busy",
    "Choosing what to ask",
    "The model is looking through the items. This takes longest the first time.",
  ],
  held: [
    "idle",
    "The rest are with others",
    "They are open on another page, and come back here within ten minutes of its closing.",
  ],
  done: [
    "done",
    "Nothing is left to label",
    "Every item is labelled or skipped, or is a copy of one that is.",
    DOWNLOAD,
  ],
  spent: [
    "done",
    "The campaign is complete",
    "Its money is spent, or would gain too little. Whoever runs it can now train its model, or have it go on.",
    DOWNLOAD,
  ],
};

let isFirstCard = true; // no press can have been meant for an item before it

function give(item, label, how = {}) {
  const others = () => session.hand.filter(({ id }) => id !== item.id);
  // A refusal may come when the person has turned to the next item, which must then stay.
  const revert = (isRefused) =>
    (session.hand = others().toSpliced(isRefused && !isGlancing() ? 1 : 0, 0, { ...item, guess: null }));
  session.hand = others();
  answer([{ item, label }], { ...how, source: "page" }, { revert, repeat: () => give(item, label, how) });
}

const current = () => (session.isDrawingAudit ? undefined : session.hand[0]);

function toolbar() {
  const { find } = session.tab;
  if (find === null) return h("button.quiet", { "data-key": "find", onclick: openFind }, "Find a class…");
  return [
    session.notFound
      ? h("span.error", {}, `${session.notFound} Until then, items come at random.`)
      : h("span", {}, "Showing the items most like ", h("b", {}, find)),
    h("button", { "data-key": "find", onclick: () => chooseScope({}) }, "Stop finding"),
  ];
}

function emptyStage() {
  if (session.isDrawingAudit)
    return ["busy", "Drawing items at random", "Your answers to them will test the model, and stand for the pool."];
  if (session.trouble) return ["failed", "Waiting for the server", "Labelling goes on here as soon as it is back."];
  if (session.problem && session.empty === "preparing") return ["failed", "The model has stopped", session.problem];
  return EMPTY[session.empty ?? "preparing"];
}

export const labelView = {
  open() {},

  close() {
    session.onShow = null;
  },

  target() {
    const item = current();
    if (!item) return null;
    // Enter ends a typed number, and a second one must not record the model's estimate.
    const suggestion = session.kind === "number" ? undefined : item.guess?.label;
    return {
      item,
      guess: item.guess,
      suggestion,
      pick: (label, how) => give(item, label, how),
      skip: () => give(item, null),
    };
  },

  draw() {
    const item = current();
    session.onShow = item?.id;
    preload(session.hand);
    const canFind = session.ready && session.kind !== "number" && !session.money;
    redraw(byId("toolbar"), [canFind, session.tab.find, session.notFound], () => canFind && toolbar());
    if (item) return redraw(byId("stage"), ["item", item.id, item.seen, item.isCheck], () => card(item));
    const [mood, title, text, action] = emptyStage();
    redraw(byId("stage"), [title, text], () =>
      notice(mood, title, text, action && h("button.primary", { onclick: action[1] }, action[0])),
    );
  },
};

function card(item) {
  if (!isFirstCard) startGlance();
  isFirstCard = false;
  return h(
    "article.item.card",
    { "data-id": item.id, "aria-label": "The item to label" },
    h(
      "div.about",
      {},
      item.task !== null && h("span.tag", {}, taskName(item.task)),
      item.isCheck && h("span.tag", {}, "A check, so no suggestion"),
      item.sources.map(({ name, label }) => h("span.source", {}, `${name}: `, h("b", {}, labelText(label)))),
      pool.hasIds && h("span.id", {}, item.id),
    ),
    itemContent(item),
  );
}
