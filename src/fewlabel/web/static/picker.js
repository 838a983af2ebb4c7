// Giving a label: a key or a click for a class, type-ahead, a new class, or a number.

import { classesOf, matching, nameKey, tidy } from "./classes.js";
import { byId, h, percent, redraw, rounded, setText } from "./dom.js";
import { refresh, session } from "./session.js";

const NUMBER = /^[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?$/i;
const UNCLEAR_COMMA = /^[-+]?[1-9]\d{0,2},\d{3}$/;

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
    complaint = isReadable ? "That comma could be a decimal or a thousands mark. Write it like 1234.5." : "Type a number, like 1234.5.";
  } else if (typed && options.length) return pick(options[highlighted].name);
  draw();
}

function draw() {
  const { item, marked } = target;
  const task = session.tasks.get(item.task);
  const classes = isNumber() ? [] : classesOf(item.task);
  const typed = tidy(field.value);
  const isNew = typed && !isNumber() && !task?.fixed && !classes.some(({ name }) => nameKey(name) === nameKey(typed));
  options = typed ? matching(classes, typed) : guessFirst(classes, item.guess);
  if (isNew) options.push({ name: typed, isNew });
  highlighted = Math.min(highlighted, Math.max(options.length - 1, 0));

  const prompt = isNumber() ? "Type a number" : task?.fixed ? "Type to find a class" : classes.length ? "Type to find or add a class" : "Type the name of its class";
  Object.assign(field, { placeholder: prompt, ariaLabel: prompt, role: isNumber() ? null : "combobox" });
  Object.assign(field, { ariaInvalid: Boolean(complaint), ariaExpanded: isNumber() ? null : options.length > 0 });
  field.setAttribute("aria-controls", "options");
  field.setAttribute("aria-activedescendant", typed && options.length ? `option-${highlighted}` : "");
  byId("submit").hidden = !isNumber();

  const shown = options.map(({ name, key, hint, isNew }, place) => {
    const guess = !typed && item.guess?.label === name ? item.guess : null;
    return { name, hint, isNew, guess, key: typed ? null : key, chosen: typed ? place === highlighted : name === marked };
  });
  redraw(byId("options"), [shown, Boolean(typed)], () => shown.map((option, place) => optionButton(option, place, typed)));
  redraw(byId("first-run"), [session.kind, firstKind], () => !session.kind && firstRun());
  const estimate = isNumber() && item.guess && `The model expects ${rounded(item.guess.label)} ± ${rounded(item.guess.spread, 2)}.`;
  const noMatch = typed && !isNumber() && !options.length && `No class matches “${typed}”, and the class list allows no others.`;
  setText(byId("field-note"), complaint || noMatch || estimate || "");
  byId("field-note").className = complaint || noMatch ? "error" : "muted";
}

/** A suggested class that has no key would be lost among the many, so it follows those that have one. */
function guessFirst(classes, guess) {
  const rank = (entry) => (entry.key ? 0 : entry.name === guess?.label ? 1 : 2);
  return classes.sort((a, b) => rank(a) - rank(b));
}

function optionButton({ name, hint, isNew, guess, key, chosen }, place, typed) {
  return h(
    guess ? "button.option.suggested" : "button.option",
    { id: `option-${place}`, role: "option", "aria-selected": chosen, tabIndex: -1, title: hint || name, onclick: () => pick(name) },
    key && h("kbd", {}, key),
    isNew && h("span.muted", {}, "New class"),
    h("span.name", { dir: "auto" }, name),
    guess && h("span.share", {}, percent(guess.confidence)),
    (guess || (typed && chosen)) && h("kbd.enter", { "aria-label": "Enter" }, "↵"),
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
    h("div", {}, h("h2", {}, "Give your first label"), h("p", {}, "The model learns from each answer, and picks the items that teach it most.")),
    h("div.switch", { role: "group", "aria-label": "The labels are" }, choice("classes", "Classes"), choice("number", "Numbers")),
  );
}
