// Joins the picker's state machine to the page: it makes the offers, and turns keys and clicks into events.

import { classesOf, presentLabel } from "./classes.js";
import { byId } from "./dom.js";
import { drawFirstRun, isKindOpen } from "./kinds.js";
import { drawOptions } from "./options.js";
import { interruptTyping, isMeant, startGlance } from "./pace.js";
import { step, view } from "./picker-state.js";
import { session } from "./session.js";

const field = byId("field");
let target = null; // {item, pick}, and perhaps `marked`, the label that it has, and `guess`, the model's
let state = null;

export const hasItem = () => state !== null;

/** True if the key belongs to the text in the field. */
export const isTyping = (event) => Boolean(state?.text || (state?.isNaming && event.key.length === 1));

field.oninput = () => dispatch({ type: "text", text: field.value });
field.onpointerdown = () => state.text || dispatch({ type: "name" });
byId("submit").onclick = (click) => dispatch({ type: "enter" }, click);
byId("clear-ticks").onclick = () => dispatch({ type: "clear" });

/** Points the picker at an item, or with null hides it. */
export function aim(next) {
  const before = state;
  target = next;
  state = step(state, { type: "offer", offer: target && offerFor(target) }).state;
  const isAnotherItem = state?.offer.id !== before?.offer.id;
  if (isAnotherItem && before?.text) interruptTyping();
  draw();
  if (!isAnotherItem) return;
  byId("options").scrollTop = 0;
  focusField();
}

function offerFor({ item, marked, guess, suggestion }) {
  const task = session.tasks.get(item.task);
  const kind = ["tags", "number"].includes(session.kind) ? session.kind : "classes";
  const id = `${document.body.dataset.view} ${item.id}`;
  const own = state?.offer.id === id && state.isTouched && { label: state.ticks, renames: state.offer.renames };
  const draft = own || (!marked && session.drafts.get(item.id));
  const ticks = draft ? presentLabel(draft.label, item.task, draft.renames) : (marked ?? suggestion);
  return {
    id,
    edition: session.edition,
    kind,
    classes: classesOf(item.task),
    otherNames: task?.guessedNames ?? [],
    isFixed: Boolean(task?.fixed),
    suggestion: kind === "tags" ? undefined : suggestion,
    guess,
    ticks: kind === "tags" && Array.isArray(ticks) ? ticks : [],
    range: rangeOf(item.task),
    isKindOpen: isKindOpen(),
    renames: session.renames.length,
  };
}

/** With the numbers that the server has yet to count. */
function rangeOf(task) {
  const range = session.tasks.get(task)?.range;
  const unsent = session.unsent.filter((answer) => answer.task === task && typeof answer.label === "number");
  const numbers = range && [...range, ...unsent.map(({ label }) => label)];
  return range && [Math.min(...numbers), Math.max(...numbers)];
}

/** The ticks on show, if the person has changed them. */
export const ownTicks = () => (state?.offer.kind === "tags" && state.isTouched ? state.ticks.toSorted() : undefined);

/** An input method only composes in a field that has the focus. On a phone, that would raise the keyboard. */
export function focusField() {
  const isWanted = state && (state.offer.kind === "number" || matchMedia("(hover: hover)").matches);
  if (isWanted && document.activeElement === document.body) field.focus({ preventScroll: true });
}

/** `press` is the browser's event. One that is not meant confirms nothing, unless the person has worked on this item. */
function dispatch(event, press) {
  if (!state || press?.repeat) return;
  const [before, next] = [state, step(state, event)];
  const isAnswer = next.label !== undefined;
  const isConsidered = before.isTouched && !before.question;
  if (isAnswer && press && !isConsidered && !isMeant(press)) return;
  state = next.state;
  if (isAnswer) {
    session.kind ??= "classes";
    return target.pick(next.label, { renames: before.offer.renames });
  }
  draw();
  if (event.type === "move") byId(`option-${state.place}`)?.scrollIntoView({ block: "nearest" });
  if (event.type !== "enter" || !state.text) return focusField();
  field.select(); // it was not taken, so what is typed next replaces it
  if (state.question) startGlance();
  if (state.question === "kind") byId("first-run").querySelector("[data-key=number]").focus();
}

/** True if the key was the picker's. Any other that prints goes on to the field. */
export function pickerKey(press) {
  if (!state) return false;
  const event = eventOf(press, view(state));
  if (event) dispatch(event, event.type === "move" ? undefined : press);
  if (event?.type === "name" || (!event && /^(\S|Dead)$/u.test(press.key))) field.focus();
  return Boolean(event);
}

function eventOf({ key, shiftKey, target }, { text, options, completion }) {
  if (key === "Enter") return { type: "enter" };
  if (key === "Escape") return { type: "clear" };
  if (key === "Tab" && !shiftKey && target === field && completion) return { type: "complete" };
  if (key === "/" && !text && !state.isNaming) return { type: "name" };
  if (key === "ArrowDown" && text) return { type: "move", by: 1 };
  if (key === "ArrowUp" && text) return { type: "move", by: -1 };
  return options.some((option) => option.key === key) ? { type: "key", key } : null;
}

function draw() {
  byId("picker").hidden = !state;
  const text = state?.text ?? "";
  if (field.value !== text) field.value = text; // setting it always would end a composition
  if (!state) return;
  drawOptions(view(state), state.offer, target.marked, (name) => (click) => dispatch({ type: "click", name }, click));
  const typed = state.question === "kind" ? state.text.trim() : "";
  drawFirstRun(typed, () => (typed ? dispatch({ type: "enter" }) : field.focus()));
}
