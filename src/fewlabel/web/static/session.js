// This tab's items and answers. An answer takes effect here at once, and is kept until the server has it on disk.

import { ifStorable, kept, pool, post } from "./api.js";
import { itemName, labelText } from "./item.js";
import { startGlance } from "./pace.js";

const FULL_HAND = 3;
const UNREADABLE = [413, 422]; // sending such an answer again would only hold up the rest

export const session = {
  tab: { id: "", who: "", task: null, across: false, find: null, example: "" },
  scope: 0, // changes whenever a reply that is on its way would be out of date
  ready: false,
  kind: null,
  kinds: [], // those that would lose no label
  labelled: 0,
  revision: 0, // of everyone's answers
  renames: [],
  hand: [],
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
  last: "", // what was done last
  reviewing: false,
};

let changed = () => {};
let wake = () => {};
let isWanted = false;
let lastTime = 0;
const waiting = [];
const heldUntil = new WeakMap(); // for answers that further typing may yet take back

const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

export function start(onChange) {
  changed = onChange;
  // Taken out while in use, so that a duplicated tab gets an id of its own.
  session.tab.id = ifStorable(() => sessionStorage.getItem("tab")) ?? randomId();
  ifStorable(() => sessionStorage.removeItem("tab"));
  session.tab.who = kept.get("who") ?? pool.who;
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

/** Changes what the items are chosen for: the tab's `task`, `across`, `find` or `example`. */
export function chooseScope(changes) {
  Object.assign(session.tab, { find: null, example: "" }, changes);
  kept.set("task", session.tab.task);
  kept.set("across", session.tab.across);
  session.scope++;
  if (!session.money) Object.assign(session, { hand: [], empty: "preparing", undoable: [], last: "", notFound: "" });
  refresh();
}

/**
 * Labels items, or with a null label skips them, as one step. `revert` puts the view back if that is undone or refused.
 * For `wait` milliseconds the answers are not sent, and undoing them leaves no trace.
 */
export function answer(answers, { wait = 0, ...how }, revert) {
  const sent = answers.map(({ item, label, was }) => send(item, label === null ? "skip" : "label", { label, was, ...how }));
  for (const one of sent) if (wait) heldUntil.set(one, performance.now() + wait);
  session.undoable.push({ sent, revert });
  const [{ label }] = answers;
  const one = label === null ? "Skipped" : `Labelled “${labelText(label)}”`;
  session.last = answers.length > 1 ? `Confirmed ${answers.length} items` : one;
  startGlance();
  refresh();
}

export function undo() {
  const done = session.undoable.pop();
  if (!done) return;
  for (const sent of done.sent) {
    if (heldUntil.has(sent)) forget(sent);
    else enqueue({ ...sent, action: "undo", label: null, was: null });
  }
  done.revert(false);
  session.last = "Undone";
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
    if (!document.hidden || session.unsent.length || !session.ready) await exchange();
    if (!session.unsent.length) waiting.splice(0).forEach((resolve) => resolve());
    changed();
    if (session.trouble || !(isWanted || session.unsent.length)) {
      const isShort = session.hand.length ? session.hand.length < FULL_HAND : session.empty === "preparing";
      await new Promise((resolve) => setTimeout((wake = resolve), isShort && !session.trouble ? 250 : 1000));
    }
  }
}

async function exchange() {
  const held = heldUntil.get(session.unsent[0] ?? {});
  if (held) await new Promise((resolve) => setTimeout(resolve, held - performance.now()));
  const [[answer], tab, scope] = [session.unsent, { ...session.tab }, session.scope];
  if (answer) heldUntil.delete(answer);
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
  const done = session.undoable.find(({ sent }) => sent.includes(answer));
  if (!done) return;
  done.sent = done.sent.filter((sent) => sent !== answer);
  session.undoable = session.undoable.filter(({ sent }) => sent.length);
  done.revert(true);
}

function accept({ hand, tasks, kind, refused, ...state }) {
  const hasNewNames = state.renames.length !== session.renames.length || (kind ?? session.kind) !== session.kind;
  const unsent = new Map(session.unsent.map((answer) => [answer.item, answer.action]));
  const dealt = new Map(
    hand.filter((item) => (unsent.get(item.id) ?? "undo") === "undo").map((item) => [item.id, item]),
  );
  const stay = session.hand.filter((item) => dealt.get(item.id)?.seen === item.seen || unsent.get(item.id) === "undo");
  // The suggestion on show must not change under a finger that is about to accept it.
  const updated = stay.map((item, place) =>
    place === 0 && item.guess && !hasNewNames ? item : (dealt.get(item.id) ?? { ...item, guess: null }),
  );
  for (const item of stay) dealt.delete(item.id);
  if (hasNewNames) session.tasks.clear();
  for (const task of tasks) session.tasks.set(task.name, task);
  Object.assign(session, state, { hand: [...updated, ...dealt.values()], kind: kind ?? session.kind });
  session.ready = true;
}
