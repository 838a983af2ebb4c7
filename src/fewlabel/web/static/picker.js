// Giving a label: a key or a click for a class, type-ahead, a new class, or a number.

import { classesOf, matching, nameKey, tidy } from "./classes.js";
import { byId, h, percent, redraw, setText } from "./dom.js";
import { guessText } from "./item.js";
import { refresh, session } from "./session.js";

const NUMBER = /^[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?$/i;
const UNCLEAR_COMMA = /^[-+]?[1-9]\d{0,2},\d{3}$/;
const IN_SIGHT = 6; // classes, on any screen

const field = byId("field");
let target = null; // {item, marked, pick}
let options = [];
let highlighted = 0;
let complaint = "";
let firstKind = "classes"; // until the first label settles it

const isNumber = () => (session.kind ?? firstKind) === "number";
export const isTyping = () => field.value !== "";

field.oninput = () => {
  [highlighted, complaint] = [0, ""];
  draw();
};
byId("submit").onclick = submit;

/** Points the picker at an item, or with null hides it. `marked` is the class that the item has now. */
export function aim(next) {
  if (next?.item.id !== target?.item.id) {
    [field.value, highlighted, complaint] = ["", 0, ""];
    byId("options").scrollTop = 0;
  }
  const appears = next && !target;
  target = next;
  byId("picker").hidden = !target;
  if (target) draw();
  if (appears && isNumber() && !document.querySelector("dialog[open]")) field.focus({ preventScroll: true });
}

/** True if the key was the picker's. */
export function pickerKey(event) {
  if (!target) return false;
  const inField = event.target === field;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const keyed = !inField && !isTyping() && options.find((option) => option.key === event.key);
  if (keyed) {
    if (!event.repeat) pick(keyed.name);
  } else if (isTyping() && event.key === "Enter") submit();
  else if (isTyping() && step && options.length) {
    highlighted = (highlighted + step + options.length) % options.length;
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

function clear() {
  [field.value, highlighted, complaint] = ["", 0, ""];
  if (!isNumber()) field.blur(); // so that digits are keys again
  draw();
}

function pick(label) {
  session.kind ??= typeof label === "number" ? "number" : "classes";
  clear();
  target.pick(label);
}

function submit() {
  const typed = tidy(field.value);
  const number = Number(typed.replace(",", "."));
  const isReadable = NUMBER.test(typed) && Number.isFinite(number);
  if (isNumber() || (!session.kind && isReadable && !Number.isInteger(number))) {
    if (isReadable && !UNCLEAR_COMMA.test(typed)) return pick(number);
    complaint = isReadable
      ? "That comma could be a decimal or a thousands mark. Write it like 1234.5."
      : "Type a number, like 1234.5.";
  } else if (typed && options.length) return pick(options[highlighted].name);
  draw();
}

function draw() {
  const { item, marked } = target;
  const isFixed = session.tasks.get(item.task)?.fixed;
  const classes = isNumber() ? [] : classesOf(item.task);
  const typed = tidy(field.value);
  const isNew = typed && !isNumber() && !isFixed && !classes.some(({ name }) => nameKey(name) === nameKey(typed));
  options = typed ? matching(classes, typed) : classes;
  if (isNew) options.push({ name: typed, isNew });
  highlighted = Math.min(highlighted, Math.max(options.length - 1, 0));

  const guess = typed || isNumber() ? null : item.guess;
  const shown = options.map(({ name, key, hint, isNew }, place) =>
    typed
      ? { name, hint, isNew, isTyped: true, chosen: place === highlighted }
      : { name, hint, key, guess: guess?.label === name && guess, chosen: name === marked },
  );
  redraw(byId("options"), shown, () => shown.map(optionButton));
  // Enter takes the suggestion, so it must be in sight even if the list is too long or lacks it.
  const isBeside = guess && (shown.length > IN_SIGHT || !shown.some((option) => option.guess));
  redraw(byId("suggestion"), isBeside && guess, () => isBeside && optionButton({ name: guess.label, guess }));
  redraw(byId("first-run"), [session.kind, firstKind], () => !session.kind && firstRun());
  drawField(prompt(isFixed, classes), typed, item.guess);
}

function prompt(isFixed, classes) {
  if (isNumber()) return "Type a number";
  if (isFixed) return "Type to find a class";
  return classes.length ? "Type to find or add a class" : "Type the name of its class";
}

function drawField(placeholder, typed, guess) {
  Object.assign(field, { placeholder, ariaLabel: placeholder, ariaInvalid: Boolean(complaint) });
  Object.assign(field, { role: isNumber() ? null : "combobox", ariaExpanded: isNumber() ? null : options.length > 0 });
  field.setAttribute("aria-activedescendant", typed && options.length ? `option-${highlighted}` : "");
  byId("submit").hidden = !isNumber();
  const isUnknown = typed && !isNumber() && !options.length;
  const error = isUnknown ? `No class matches “${typed}”, and the class list allows no others.` : complaint;
  const estimate = isNumber() && guess ? `The model expects ${guessText(guess)}.` : "";
  setText(byId("field-note"), error || estimate);
  byId("field-note").className = error ? "error" : "muted";
}

function optionButton({ name, hint, isNew, guess, key, chosen, isTyped }, place) {
  const inList = place === undefined ? {} : { id: `option-${place}`, role: "option", "aria-selected": chosen };
  return h(
    guess ? "button.option.suggested" : "button.option",
    { ...inList, tabIndex: -1, title: hint || name, onclick: () => pick(name) },
    key && h("kbd", {}, key),
    isNew && h("span.muted", {}, "New class"),
    h(
      "span.name",
      { dir: "auto" },
      name.split(/(?<=_)/).map((part) => [part, h("wbr")]),
    ),
    guess && h("span.share", {}, percent(guess.confidence)),
    (guess || (isTyped && chosen)) && h("kbd.enter", { "aria-label": "Enter" }, "↵"),
  );
}

function firstRun() {
  const choice = (kind, text) => {
    const choose = () => {
      firstKind = kind;
      refresh();
      field.focus();
    };
    return h("button", { "aria-pressed": firstKind === kind, onclick: choose }, text);
  };
  return h(
    "div.welcome",
    {},
    h(
      "div",
      {},
      h("h2", {}, "Give your first label"),
      h("p", {}, "The model learns from each answer, and picks the items that teach it most."),
    ),
    h(
      "div.switch",
      { role: "group", "aria-label": "The labels are" },
      choice("classes", "Classes"),
      choice("number", "Numbers"),
    ),
  );
}
