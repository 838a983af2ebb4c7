// This tab's items and answers. An answer takes effect here at once, and is kept until the server has it on disk.

import { ifStorable, kept, pool, post } from "./api.js";
import { nextHand } from "./hand.js";
import { itemName, labelText } from "./item.js";
import { startGlance } from "./pace.js";

const FULL_HAND = 3;
const UNREADABLE = [413, 422]; // sending such an answer again would only hold up the rest

export const session = {
  tab: { id: "", who: "", task: null, across: false, find: null, example: "" },
  scope: 0, // changes whenever a reply that is on its way would be out of date
  edition: 0, // changes when the person has done something that the picker must show
  ready: false,
  kind: null,
  kinds: [], // those that would lose no label
  hasVotes: false,
  guidelines: "",
  labelled: 0,
  revision: 0, // of everyone's answers
  renames: [],
  hand: [],
  onShow: null, // the id of the item that the person is looking at
  drafts: new Map(), // by item, the label that was last given here, should the item come back
  isDrawingAudit: false,
  empty: null, // why the hand is
  tasks: new Map(),
  money: null,
  encoded: null, // the share of a large pool, while the rest is being read
  problem: "", // the model's
  notFound: "", // why the class cannot be looked for
  trouble: null, // why the last request failed
  unsent: [],
  sent: 0, // how many answers this tab has made
  refusal: null, // the latest, with how many there have been
  undoable: [],
  redoable: [],
  last: "", // what was done last
  reviewing: false,
};

let changed = () => {};
let wake = () => {};
let isWanted = false;
let lastTime = 0;
const waiting = []; // for the next reply that leaves nothing unsent

const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

export function start(onChange, who) {
  changed = onChange;
  // Taken out while in use, so that a duplicated tab gets an id of its own.
  session.tab.id = ifStorable(() => sessionStorage.getItem("tab")) ?? randomId();
  ifStorable(() => sessionStorage.removeItem("tab"));
  session.tab.who = kept.get("who") ?? who;
  if (session.tab.who) kept.set("who", session.tab.who);
  session.tab.task = pool.tasks.includes(kept.get("task")) ? kept.get("task") : pool.tasks[0];
  session.tab.across = pool.tasks.length > 1 && Boolean(kept.get("across"));
  session.unsent = kept.startingWith("answer ");
  document.addEventListener("visibilitychange", refresh);
  addEventListener("beforeunload", (event) => session.unsent.length && session.trouble && event.preventDefault());
  addEventListener("pagehide", () => {
    if (session.unsent.length) ifStorable(() => sessionStorage.setItem("tab", session.tab.id));
    else post("leave", { tab: session.tab }, { keepalive: true }).catch(() => {});
  });
  keepInStep();
}

export function refresh() {
  isWanted = true;
  wake();
  changed();
}

/** Resolves once the server has every answer. */
export const settled = () => session.unsent.length && new Promise((resolve) => waiting.push(resolve));

/** Call it after the person has changed the classes. Resolves once the page shows them as they are now. */
export async function showOwnChange() {
  session.scope++;
  refresh();
  await new Promise((resolve) => waiting.push(resolve));
  session.edition++;
  refresh();
}

/** Changes what the items are chosen for: the tab's `task`, `across`, `find` or `example`. */
export function chooseScope(changes) {
  Object.assign(session.tab, { find: null, example: "" }, changes);
  kept.set("task", session.tab.task);
  kept.set("across", session.tab.across);
  session.scope++;
  if (!session.money)
    Object.assign(session, { hand: [], empty: "preparing", undoable: [], redoable: [], last: "", notFound: "" });
  refresh();
}

/**
 * Labels items, or with a null label skips them, as one step.
 * `revert` puts the view back if that is undone or refused, and `repeat` gives the same answers again.
 */
export function answer(answers, how, { revert, repeat }) {
  const sent = answers.map(({ item, label, was }) =>
    send(item, label === null ? "skip" : "label", { label, was, ...how }),
  );
  for (const { item, label, renames } of sent) if (label !== null) session.drafts.set(item, { label, renames });
  session.undoable.push({ sent, revert, repeat });
  session.redoable = [];
  const [{ label }] = answers;
  const one = label === null ? "Skipped" : `Labelled “${labelText(label)}”`;
  session.last = answers.length > 1 ? `Confirmed ${answers.length} items` : one;
  startGlance();
  refresh();
}

export function leaveNote(item, note) {
  send(item, "note", { note });
  session.last = "Noted";
  refresh();
}

export function undo() {
  const done = session.undoable.pop();
  if (!done) return;
  for (const sent of done.sent) enqueue({ ...sent, action: "undo", label: null, was: null });
  done.revert(false);
  session.redoable.push(done);
  session.last = done.sent.length > 1 ? `Undid ${done.sent.length} labels` : "Undone";
  session.edition++;
  refresh();
}

export function redo() {
  const earlier = session.redoable.slice(0, -1);
  session.edition++;
  session.redoable.at(-1)?.repeat();
  session.redoable = earlier;
  refresh();
}

export function refuse(title, message) {
  session.refusal = { title, message, count: (session.refusal?.count ?? 0) + 1 };
}

function send(item, action, how) {
  const { id, task, seen } = item;
  return enqueue({ action, item: id, task, seen, about: itemName(item), renames: session.renames.length, ...how });
}

function enqueue(answer) {
  lastTime = Math.max(Date.now(), lastTime + 1); // keys sort in the order of the answers
  const sent = { ...answer, key: `${lastTime}-${randomId()}`, tab: session.tab.id, who: session.tab.who };
  session.unsent.push(sent);
  session.sent++;
  kept.set(`answer ${sent.key}`, sent);
  return sent;
}

function forget(answer) {
  session.unsent = session.unsent.filter((other) => other !== answer);
  kept.remove(`answer ${answer.key}`);
}

async function keepInStep() {
  for (;;) {
    isWanted = false;
    const { scope } = session;
    if (!document.hidden || session.unsent.length || !session.ready) await exchange();
    if (!session.unsent.length && scope === session.scope) waiting.splice(0).forEach((resolve) => resolve());
    changed();
    if (session.trouble || !(isWanted || session.unsent.length)) {
      const isShort = session.hand.length ? session.hand.length < FULL_HAND : session.empty === "preparing";
      await new Promise((resolve) => setTimeout((wake = resolve), isShort && !session.trouble ? 250 : 1000));
    }
  }
}

async function exchange() {
  const [[answer], tab, scope] = [session.unsent, { ...session.tab }, session.scope];
  try {
    const body = { tab, answer, reviewing: session.reviewing };
    const reply = await post("sync", body, { signal: AbortSignal.timeout(15_000) });
    session.trouble = null;
    if (answer) acknowledge(answer, reply.refused);
    if (scope === session.scope) accept(reply);
  } catch (failure) {
    if (answer && UNREADABLE.includes(failure.status)) acknowledge(answer, failure.message);
    else session.trouble = failure;
  }
}

function acknowledge(answer, refused) {
  forget(answer);
  if (!refused) return;
  const what = answer.action === "label" ? `The label “${labelText(answer.label)}”` : `The ${answer.action}`;
  refuse(`${what} of “${answer.about ?? answer.item}” was not saved.`, refused);
  session.last = "";
  session.redoable = [];
  const done = session.undoable.find(({ sent }) => sent.includes(answer));
  if (!done) return;
  done.sent = done.sent.filter((sent) => sent !== answer);
  session.undoable = session.undoable.filter(({ sent }) => sent.length);
  done.revert(true, answer.item);
}

function accept({ hand: dealt, tasks, kind, refused, ...state }) {
  const hasNewNames = state.renames.length !== session.renames.length || (kind ?? session.kind) !== session.kind;
  const hand = nextHand(session.hand, dealt, session.unsent, session.onShow);
  if (hasNewNames) session.tasks.clear();
  for (const task of tasks) session.tasks.set(task.name, task);
  // An item that stayed as it was has its suggestion under the old names.
  for (const item of hand) if (hasNewNames && !dealt.includes(item)) item.guess = null;
  Object.assign(session, state, { hand, kind: kind ?? session.kind, ready: true });
}
