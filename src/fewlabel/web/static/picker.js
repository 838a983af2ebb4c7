// Giving a label: a key or a click for a class, a typed name, ticked tags, or a number.

import { classesOf, closest, matching, nameKey, presentLabel, tidy } from "./classes.js";
import { byId } from "./dom.js";
import { drawFirstRun, isUnsettled } from "./kinds.js";
import { drawOptions } from "./options.js";
import { GLANCE_MILLISECONDS, ifMeant, isMeant } from "./pace.js";
import { session, undo } from "./session.js";

const NUMBER = /^[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?$/i;
const UNCLEAR_COMMA = /^[-+]?[1-9]\d{0,2},\d{3}$/;

const field = byId("field");
let target = null; // {item, marked, pick, confirm}
let options = [];
let highlighted = -1; // the option that Enter takes
let complaint = "";
let question = ""; // a first label that could be a class or a number
let ticks = null; // {names, renames}, once the person has changed them
let suggestedAt = -Infinity;
let run = null; // digits that were taken for keys, and may yet turn out to start a name
let strayAt = -Infinity; // when a letter last had no item to go to

const isNumber = () => session.kind === "number";
const isTags = () => session.kind === "tags";
const isFixed = () => session.tasks.get(target.item.task)?.fixed;
const isPrintable = (event) => [...event.key].length === 1;
export const isTyping = () => field.value !== "";

field.oninput = () => (field.value ? type(field.value) : clear());
byId("submit").onclick = ifMeant(enter);

/** Points the picker at an item, or with null hides it. `marked` is the label that the item has now. */
export function aim(next) {
  if (next?.item.id !== target?.item.id) {
    if (isTyping()) strayAt = performance.now(); // the rest of that word is not for this item
    [field.value, highlighted, complaint, question, ticks] = ["", -1, "", "", null];
    byId("options").scrollTop = 0;
  }
  const suggestion = JSON.stringify(next?.item.guess?.label);
  if (suggestion !== target?.suggestion) suggestedAt = performance.now();
  const appears = next && !target;
  target = next && { ...next, suggestion };
  byId("picker").hidden = !target;
  if (target) draw();
  const isFocusFree = !document.querySelector("dialog[open], #words:focus");
  if (appears && isNumber() && isFocusFree) field.focus({ preventScroll: true });
}

/** True if the key only goes on with typing that the item on show is not the aim of. */
export function continuesTyping(event) {
  if (!isPrintable(event) && event.key !== "Enter") return false;
  if (run && event.timeStamp - run.at < GLANCE_MILLISECONDS) return continueRun(event);
  run = null;
  if (event.timeStamp - strayAt >= GLANCE_MILLISECONDS && (target || !/[\p{L}\p{N}]/u.test(event.key))) return false;
  strayAt = event.timeStamp;
  return true;
}

function continueRun(event) {
  const isEnter = event.key === "Enter";
  if (isTags() && (isEnter || /\d/.test(event.key))) return false; // ticking may be as quick as it likes
  const isRepeated = [...run.text].every((digit) => digit === event.key);
  if (isRepeated || (isEnter && run.text.length === 1 && run.isPlain)) {
    Object.assign(run, { at: event.timeStamp, text: isEnter || event.repeat ? run.text : run.text + event.key });
    return true;
  }
  const { text, item, takeBack } = run;
  run = null;
  takeBack();
  if (target?.item.id === item) type(isEnter ? text : text + event.key);
  else strayAt = event.timeStamp;
  return true;
}

/** True if the key was the picker's. */
export function pickerKey(event) {
  if (!target) return false;
  const inField = event.target === field;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const keyed = !inField && !isTyping() && options.find((option) => option.key === event.key);
  if (keyed && event.repeat) return true;
  if (keyed && (isTags() || isMeant(event))) pressKey(keyed, event);
  else if (event.key === "Enter") {
    const isSuggestionSeen = ticks || event.timeStamp - suggestedAt >= GLANCE_MILLISECONDS;
    if (isTyping() || (isMeant(event) && isSuggestionSeen)) enter();
  } else if (event.key === "Tab" && !event.shiftKey && inField && completion()) type(completion());
  else if (isTyping() && step && options.length) {
    highlighted = (Math.max(highlighted, step < 0 ? 0 : -1) + step + options.length) % options.length;
    draw();
    byId(`option-${highlighted}`).scrollIntoView({ block: "nearest" });
  } else if (event.key === "Escape") clear();
  else if (!inField && event.key === "/") field.focus();
  else {
    if (/^\S$/u.test(event.key) || event.key === "Dead") field.focus(); // and the letter lands there
    return false;
  }
  return true;
}

function pressKey({ name, key }, event) {
  const before = ticks;
  const takeBack = isTags() ? () => (ticks = before) : undo;
  const isPlain = isFixed() || name === key; // so Enter after it cannot mean a new class of that name
  run = { item: target.item.id, takeBack, isPlain, ...run, text: (run?.text ?? "") + key, at: event.timeStamp };
  choose(name, { wait: isFixed() ? 0 : GLANCE_MILLISECONDS });
}

function type(text) {
  if (field.value !== text) field.value = text;
  field.focus();
  [complaint, question] = ["", ""];
  const found = optionsFor(tidy(text));
  // With a list, the start of a name is enough if it fits no other. Its middle is not: "spam" is in "not spam".
  const isPlain = isFixed() && found.length === 1 && nameKey(found[0].name).startsWith(nameKey(text));
  highlighted = isPlain ? 0 : found.findIndex(({ name }) => nameKey(name) === nameKey(text));
  draw();
}

function clear() {
  [field.value, highlighted, complaint, question] = ["", -1, "", ""];
  if (!isNumber()) field.blur(); // so that digits are keys again
  if (target) draw();
}

/** The name that Tab puts in the field, unless it is there already. */
function completion() {
  const typed = tidy(field.value);
  if (!typed || isNumber()) return null;
  const known = options.filter(({ isNew }) => !isNew);
  const best = known.includes(options[highlighted]) ? options[highlighted] : known[0];
  const name = (best ?? closest(classesOf(target.item.task), typed))?.name;
  return name === typed ? null : name;
}

function ticked() {
  const { item, marked } = target;
  const { names, renames } = ticks ?? { names: marked ?? item.guess?.label ?? [], renames: session.renames.length };
  return presentLabel([names].flat(), item.task, renames);
}

function tick(name, isOn) {
  const others = ticked().filter((other) => nameKey(other) !== nameKey(name));
  ticks = { names: (isOn ?? others.length === ticked().length) ? [...others, name] : others };
  ticks.renames = session.renames.length;
  clear();
}

function choose(name, how) {
  if (isTags()) return tick(name, isTyping() || undefined);
  pick(name, how);
}

function pick(label, how) {
  session.kind ??= "classes";
  clear();
  ticks = null;
  target.pick(label, how);
}

function enter() {
  const typed = tidy(field.value);
  if (!typed) return isTags() ? pick(ticked().sort(), { confirms: !ticks }) : target.confirm?.();
  if (isNumber()) return enterNumber(typed);
  if (NUMBER.test(typed) && isUnsettled()) question = typed;
  else if (options[highlighted]) return choose(options[highlighted].name);
  else complaint = `There is no class “${typed}”, and the class list allows no others.`;
  draw();
}

function enterNumber(typed) {
  const number = Number(typed.replace(",", "."));
  const isReadable = NUMBER.test(typed) && Number.isFinite(number);
  if (isReadable && !UNCLEAR_COMMA.test(typed)) return pick(number);
  complaint = isReadable
    ? "That comma could be a decimal or a thousands mark. Write it like 1234.5."
    : "Type a number, like 1234.5.";
  draw();
}

/** What was typed comes first, as a new class if it can be one. */
function optionsFor(typed) {
  if (isNumber()) return [];
  const classes = classesOf(target.item.task, isTags() ? ticked() : []);
  if (!typed) return classes;
  const isNew = !isFixed() && !classes.some(({ name }) => nameKey(name) === nameKey(typed));
  return [...(isNew ? [{ name: typed, isNew }] : []), ...matching(classes, typed)];
}

function draw() {
  const typed = tidy(field.value);
  const chosen = options[highlighted]?.name;
  options = optionsFor(typed);
  // The list can change while a person types, and the highlight must stay on its name.
  if (highlighted >= 0 && chosen && typed === field.dataset.typed) {
    highlighted = options.findIndex(({ name }) => nameKey(name) === nameKey(chosen));
  }
  field.dataset.typed = typed;
  drawOptions({
    ...target,
    options,
    typed,
    highlighted,
    complaint,
    completion: completion(),
    isFixed: isFixed(),
    ticked: isTags() ? ticked() : null,
    onclick: (name) => (event) => (isTags() || isTyping() || isMeant(event)) && choose(name),
  });
  drawFirstRun(question, (isAnswer) => (isAnswer && isTyping() ? enter() : field.focus()));
}
