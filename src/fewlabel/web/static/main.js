// The frame around the views: which one shows, and the keys.

import { historyView, searchView } from "./answer-views.js";
import { kept, loadPool, pool, post } from "./api.js";
import { drawBanners } from "./banners.js";
import { openName, openNote, openZoom } from "./dialogs.js";
import { byId, h, notice, redraw, setText } from "./dom.js";
import { doubtsView } from "./doubts-view.js";
import { hasImage, taskName } from "./item.js";
import { labelView } from "./label-view.js";
import { ifMeant, isStray } from "./pace.js";
import { aim, focusField, hasItem, isTyping, pickerKey } from "./picker.js";
import { resultsView } from "./results-view.js";
import { reviewView } from "./review-view.js";
import { chooseScope, redo, refresh, session, start, undo } from "./session.js";
import { drawSidebar } from "./sidebar.js";
import { openWhy } from "./why.js";

const VIEWS = {
  label: labelView,
  review: reviewView,
  doubts: doubtsView,
  results: resultsView,
  search: searchView,
  history: historyView,
};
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
  byId("redo").hidden = !session.redoable.length;
  byId("why").hidden = !target || target.item.isCheck;
  byId("note").hidden = !target;
  byId("zoom").hidden = !target || !hasImage(target.item);
  setText(byId("undo-key"), view.isGrid ? "Ctrl Z" : "←");
  setText(byId("last"), session.last);
  drawSidebar();
  drawBanners();
}

/** Windows reports AltGr, with which many keyboards type brackets, as Ctrl and Alt. */
const isShortcut = (event) => event.metaKey || (event.ctrlKey && !event.altKey);

function command(event) {
  const names = Object.keys(VIEWS);
  const show = (step) => (location.hash = names.at((names.indexOf(viewName()) + step) % names.length));
  const once = (action) => () => event.repeat || action();
  const press = (id) => !byId(id).hidden && once(() => byId(id).click());
  const skip = view.target()?.skip;
  if (isShortcut(event)) return { z: once(event.shiftKey ? redo : undo), y: once(redo) }[event.key.toLowerCase()];
  return {
    Enter: event.shiftKey && view.shiftEnter && ifMeant(() => view.shiftEnter()),
    ArrowRight: view.isGrid ? () => view.move(1) : skip && ifMeant(skip),
    ArrowLeft: view.isGrid ? () => view.move(-1) : once(undo),
    ArrowDown: view.move && (() => view.moveByLine(1)),
    ArrowUp: view.move && (() => view.moveByLine(-1)),
    PageDown: view.turn && (() => view.turn(1)),
    PageUp: view.turn && (() => view.turn(-1)),
    " ": press("zoom"),
    "!": press("why") || (() => {}), // on a check it must not start a name
    ";": press("note"),
    "[": () => show(-1),
    "]": () => show(1),
    "?": () => byId("open-help").click(),
  }[event.key];
}

function onKey(event) {
  const isComposing = event.isComposing || event.keyCode === 229; // Safari has ended it before its last Enter
  if (document.querySelector("dialog[open]") || isComposing) return;
  if (event.key === "Escape" && event.target.matches("a, button, select, summary, #words, #target input")) {
    event.target.blur();
    return focusField();
  }
  const isText = /^\S$/u.test(event.key); // which a closed list would take for the start of another choice
  const isPress = ["Enter", " "].includes(event.key) && event.target.matches("a, button, summary");
  const isControls = event.target.matches("select") ? !isText : isPress;
  const isBrowsers = event.altKey && event.key.startsWith("Arrow");
  if (isControls || isBrowsers || event.target.matches("#words, #target input")) return;
  if (isText && event.target.matches("select")) event.target.blur();
  const action = !isTyping(event) && command(event);
  if (action) action(event);
  if (action || (!isShortcut(event) && (isStray(event, hasItem()) || pickerKey(event)))) event.preventDefault();
}

/** A control that kept the focus after a click would take the keys that are meant for the item. */
function releaseFocusAfterPointer() {
  let isPointer = false;
  const release = (controls) => (event) => isPointer && event.target.closest(controls)?.blur();
  addEventListener("pointerdown", () => (isPointer = true), true);
  addEventListener("keydown", () => (isPointer = false), true);
  addEventListener("click", release("a, button, summary"), true);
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
  const who = await post("name", { known: kept.get("who") }).catch(() => "");
  document.title = `${pool.name} · fewlabel`;
  setText(byId("pool-name"), pool.name);
  for (const task of pool.tasks) byId("task").append(h("option", {}, taskName(task)));
  byId("task").append(h("option", {}, "All tasks"));
  byId("task").onchange = (event) => {
    const task = pool.tasks[event.target.selectedIndex];
    chooseScope(task === undefined ? { across: true } : { task, across: false });
    view.open();
  };
  byId("undo").onclick = undo;
  byId("redo").onclick = redo;
  byId("zoom").onclick = () => openZoom(view.target().item);
  byId("why").onclick = () => openWhy(view.target().item);
  byId("note").onclick = () => openNote(view.target().item);
  byId("skip").onclick = ifMeant(() => view.target().skip());
  addEventListener("keydown", onKey);
  addEventListener("hashchange", openView);
  addEventListener("close", focusField, true);
  releaseFocusAfterPointer();
  start(draw, who);
  openView();
  if (!session.tab.who) openName();
}

begin();
