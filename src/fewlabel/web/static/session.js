// This tab's items and answers. An answer takes effect here at once, and is kept until the server has it on disk.

import { ifStorable, kept, pool, post } from "./api.js";

const FULL_HAND = 3;
const UNREADABLE = [413, 422]; // sending such an answer again would only hold up the rest

export const session = {
  seat: { id: "", who: "", task: null },
  ready: false,
  kind: null,
  hand: [],
  empty: null, // why the hand is
  tasks: new Map(),
  money: null,
  problem: "", // the model's
  trouble: null, // why the last request failed
  unsent: [],
  refusals: [],
  undoable: [],
  last: "", // what was done last
  reviewing: false,
};

let changed = () => {};
let wake = () => {};
let isWanted = false;
let lastTime = 0;
const waiting = [];

const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

export function start(onChange) {
  changed = onChange;
  // Taken out while in use, so that a duplicated tab gets a seat of its own.
  session.seat.id = ifStorable(() => sessionStorage.getItem("seat")) ?? randomId();
  ifStorable(() => sessionStorage.removeItem("seat"));
  session.seat.who = kept.get("who") ?? pool.who;
  session.seat.task = pool.tasks.includes(kept.get("task")) ? kept.get("task") : pool.tasks[0];
  session.unsent = kept.startingWith("answer ");
  document.addEventListener("visibilitychange", refresh);
  addEventListener("beforeunload", (event) => session.unsent.length && session.trouble && event.preventDefault());
  addEventListener("pagehide", () => {
    if (session.unsent.length) ifStorable(() => sessionStorage.setItem("seat", session.seat.id));
    else post("leave", { seat: session.seat }, { keepalive: true }).catch(() => {});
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

export function chooseTask(task) {
  session.seat.task = task;
  kept.set("task", task);
  if (!session.money) Object.assign(session, { hand: [], empty: "preparing", undoable: [], last: "" });
  refresh();
}

/** Labels an item, or with a null label skips it. `revert` puts the view back if that is undone or refused. */
export function answer(item, label, source, revert) {
  const { key } = send(item, label === null ? "skip" : "label", label, source);
  session.undoable.push({ key, item, source, revert });
  session.last = label === null ? "Skipped" : `Labelled “${label}”`;
  refresh();
}

export function undo() {
  const done = session.undoable.pop();
  if (!done) return;
  send(done.item, "undo", null, done.source);
  done.revert();
  session.last = "Undone";
  refresh();
}

function send(item, action, label, source) {
  lastTime = Math.max(Date.now(), lastTime + 1); // keys sort in the order of the answers
  const { id: seat, who } = session.seat;
  const { id, task, seen } = item;
  const sent = { key: `${lastTime}-${randomId()}`, seat, who, action, item: id, task, seen, label, source };
  session.unsent.push(sent);
  kept.set(`answer ${sent.key}`, sent);
  return sent;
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
  const [answer] = session.unsent;
  const seat = { ...session.seat };
  try {
    const body = { seat, answer, reviewing: session.reviewing };
    const reply = await post("sync", body, { signal: AbortSignal.timeout(15_000) });
    session.trouble = null;
    if (answer) acknowledge(answer, reply.refused);
    if (reply.money || seat.task === session.seat.task) accept(reply);
  } catch (failure) {
    if (answer && UNREADABLE.includes(failure.status)) acknowledge(answer, failure.message);
    else session.trouble = failure;
  }
}

function acknowledge(answer, refused) {
  session.unsent.shift();
  kept.remove(`answer ${answer.key}`);
  if (!refused) return;
  session.refusals.push({ answer, message: refused });
  session.last = "";
  const place = session.undoable.findIndex((done) => done.key === answer.key);
  if (place >= 0) session.undoable.splice(place, 1)[0].revert();
}

function accept({ hand, tasks, kind, empty, money, problem }) {
  const unsent = new Map(session.unsent.map((answer) => [answer.item, answer.action]));
  const dealt = new Map(
    hand.filter((item) => (unsent.get(item.id) ?? "undo") === "undo").map((item) => [item.id, item]),
  );
  const stay = session.hand.filter((item) => dealt.get(item.id)?.seen === item.seen || unsent.get(item.id) === "undo");
  // The suggestion on show must not change under a finger that is about to accept it.
  const updated = stay.map((item, place) => (place === 0 && item.guess ? item : (dealt.get(item.id) ?? item)));
  for (const item of stay) dealt.delete(item.id);
  for (const task of tasks) session.tasks.set(task.name, task);
  Object.assign(session, { hand: [...updated, ...dealt.values()], kind: kind ?? session.kind, empty, money, problem });
  session.ready = true;
}
