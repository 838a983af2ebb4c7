// The frame around the views: which one shows, the keys, and whether the answers are saved.

import { historyView, searchView } from "./answer-views.js";
import { loadPool, pool } from "./api.js";
import { openName } from "./dialogs.js";
import { byId, counted, h, notice, redraw, setText } from "./dom.js";
import { labelView } from "./label-view.js";
import { ifMeant } from "./pace.js";
import { aim, continuesTyping, isTyping, pickerKey } from "./picker.js";
import { reviewView } from "./review-view.js";
import { chooseScope, refresh, session, start, undo } from "./session.js";
import { drawSidebar } from "./sidebar.js";

const VIEWS = { label: labelView, review: reviewView, search: searchView, history: historyView };
let view = labelView;

const viewName = () => (Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "label");

function openView() {
  view.close?.();
  view = VIEWS[viewName()];
  session.reviewing = view === reviewView;
  document.body.dataset.view = viewName();
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#${viewName()}` ? "page" : null;
  if (document.activeElement.matches("nav a")) document.activeElement.blur(); // or it would take every Enter
  view.open();
  refresh();
}

function draw() {
  const isLed = session.money && view === labelView; // the campaign chooses the task
  const { across } = session.tab;
  if ((isLed || (across && view === labelView)) && session.hand.length) session.tab.task = session.hand[0].task;
  byId("task").hidden = pool.tasks.length < 2 || isLed || !session.ready;
  byId("task").selectedIndex = across && view !== reviewView ? pool.tasks.length : pool.tasks.indexOf(session.tab.task);
  setText(byId("open-name"), session.tab.who || "Your name");
  view.draw();
  const target = view.target();
  aim(target);
  byId("skip").disabled = !target?.skip;
  byId("undo").disabled = !session.undoable.length;
  setText(byId("last"), session.last);
  drawSidebar();
  drawSaving();
}

function drawSaving() {
  const { trouble, unsent, refusal } = session;
  const state = trouble
    ? unsent.length
      ? "Not saved"
      : "Offline"
    : unsent.length
      ? "Saving"
      : session.ready
        ? "Saved"
        : "";
  setText(byId("saved"), state);
  byId("saved").dataset.state = state;
  const promise = unsent.length
    ? `This browser keeps ${counted(unsent.length, "unsaved answer")}, and goes on trying.`
    : "Trying again.";
  redraw(
    byId("trouble"),
    trouble && [trouble.message, promise],
    () => trouble && h("p.banner", {}, h("span", {}, h("b", {}, trouble.message), " ", promise)),
  );
  redraw(byId("refusals"), refusal, () => refusal && refusalBanner(refusal));
}

function refusalBanner({ title, message, count }) {
  const dismiss = () => {
    session.refusal = null;
    refresh();
  };
  const others = count > 1 && ` Nor ${count > 2 ? "were" : "was"} ${counted(count - 1, "earlier change")}.`;
  return h(
    "p.banner",
    {},
    h("span", {}, h("b", {}, title, others), " ", message),
    h("button", { onclick: dismiss }, "Dismiss"),
  );
}

function command(event) {
  const names = Object.keys(VIEWS);
  const show = (step) => (location.hash = names.at((names.indexOf(viewName()) + step) % names.length));
  const once = (action) => () => event.repeat || action();
  const skip = view.target()?.skip;
  if (event.ctrlKey || event.metaKey) return event.key === "z" && !event.shiftKey && once(undo);
  return {
    Enter: event.shiftKey && view.confirmScreenful && ifMeant(() => view.confirmScreenful()),
    ArrowRight: skip && ifMeant(skip),
    ArrowLeft: once(undo),
    ArrowDown: view.move && (() => view.move(1)),
    ArrowUp: view.move && (() => view.move(-1)),
    PageDown: view.turn && (() => view.turn(1)),
    PageUp: view.turn && (() => view.turn(-1)),
    "[": () => show(-1),
    "]": () => show(1),
    "?": () => byId("open-help").click(),
  }[event.key];
}

function onKey(event) {
  if (document.querySelector("dialog[open]") || event.isComposing) return;
  if (event.key === "Escape" && event.target.matches("a, button, select, #words")) return event.target.blur();
  const isText = /^\S$/u.test(event.key); // which a closed list would take for the start of another choice
  const isControls = event.target.matches("select") ? !isText : event.key === "Enter" && event.target.matches("a, button");
  const isBrowsers = event.altKey && event.key.startsWith("Arrow");
  if (isControls || isBrowsers || event.target.matches("#words")) return;
  if (isText && event.target.matches("select")) event.target.blur();
  const isPlain = !event.ctrlKey && !event.metaKey;
  const action = !isTyping() && command(event);
  if (!action && isPlain && continuesTyping(event)) return event.preventDefault();
  if (action) action(event);
  if (action || (isPlain && pickerKey(event))) event.preventDefault();
}

/** A control that kept the focus after a click would take the keys that are meant for the item. */
function releaseFocusAfterPointer() {
  let isPointer = false;
  const release = (controls) => (event) => isPointer && event.target.closest(controls)?.blur();
  addEventListener("pointerdown", () => (isPointer = true), true);
  addEventListener("keydown", () => (isPointer = false), true);
  addEventListener("click", release("a, button"), true);
  addEventListener("change", release("select"), true);
}

async function begin() {
  redraw(byId("stage"), "opening", () => notice("busy", "Opening the pool", ""));
  while (!pool.key) {
    await loadPool().catch(({ message }) => {
      redraw(byId("stage"), message, () => notice("failed", "Cannot open the pool", `${message} Trying again.`));
      return new Promise((resolve) => setTimeout(resolve, 1000));
    });
  }
  document.title = `${pool.name} · fewlabel`;
  setText(byId("pool-name"), pool.name);
  for (const task of pool.tasks) byId("task").append(h("option", {}, task));
  byId("task").append(h("option", {}, "All tasks"));
  byId("task").onchange = (event) => {
    const task = pool.tasks[event.target.selectedIndex];
    chooseScope(task === undefined ? { across: true } : { task, across: false });
    view.open();
  };
  byId("undo").onclick = undo;
  byId("skip").onclick = ifMeant(() => view.target().skip());
  addEventListener("keydown", onKey);
  addEventListener("hashchange", openView);
  releaseFocusAfterPointer();
  start(draw);
  openView();
  if (!session.tab.who) openName();
}

begin();
