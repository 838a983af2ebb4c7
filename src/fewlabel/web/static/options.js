// How the picker looks: its field, its classes and the note below them.

import { nameKey } from "./classes.js";
import { byId, h, percent, redraw, setText } from "./dom.js";
import { guessText } from "./item.js";
import { session } from "./session.js";

const IN_SIGHT = 6; // classes, on any screen

export function drawOptions(state) {
  const { item, marked, options, typed, highlighted, ticked, completion, onclick } = state;
  const guess = typed || ticked || session.kind === "number" ? null : item.guess;
  const isOn = (name) => (ticked ? ticked.some((tag) => nameKey(tag) === nameKey(name)) : name === marked);
  const shown = options.map(({ name, key, hint, isNew }, place) =>
    typed
      ? { name, hint, isNew, chosen: place === highlighted, by: place === highlighted ? "↵" : name === completion && "Tab" }
      : { name, hint, key, guess: guess?.label === name && guess, chosen: isOn(name), isTag: Boolean(ticked) },
  );
  const list = byId("options");
  list.ariaMultiSelectable = Boolean(ticked);
  redraw(list, shown, () => shown.map((option, place) => optionButton(option, onclick, place)));
  // Enter takes the suggestion, so it must be in sight even if the list is too long or lacks it.
  const isBeside = guess && (shown.length > IN_SIGHT || !shown.some((option) => option.guess));
  const beside = isBeside && { name: guess.label, guess };
  redraw(byId("suggestion"), beside, () => beside && optionButton(beside, onclick));
  drawField(state);
  drawMore();
}

/** Says how many classes are below the list's edge, since a phone shows no scroll bar. */
function drawMore() {
  const list = byId("options");
  const edge = list.getBoundingClientRect().bottom + 1;
  const hidden = [...list.children].filter((option) => option.getBoundingClientRect().bottom > edge).length;
  setText(byId("more-options"), hidden ? `${hidden} more ↓` : "");
}

byId("options").onscroll = drawMore;
addEventListener("resize", drawMore);
byId("more-options").onclick = () => byId("options").scrollBy(0, 0.8 * byId("options").clientHeight);

function prompt({ isFixed, ticked, options }) {
  const noun = ticked ? "tag" : "class";
  if (session.kind === "number") return "Type a number";
  if (isFixed) return `Type to find a ${noun}`;
  return options.length ? `Find or add a ${noun}` : `Type the name of ${ticked ? "a" : "its"} ${noun}`;
}

function drawField(state) {
  const { item, options, typed, highlighted, complaint, completion, ticked } = state;
  const [field, placeholder, isNumber] = [byId("field"), prompt(state), session.kind === "number"];
  Object.assign(field, { placeholder, ariaLabel: placeholder, ariaInvalid: Boolean(complaint) });
  Object.assign(field, { role: isNumber ? null : "combobox", ariaExpanded: isNumber ? null : options.length > 0 });
  field.setAttribute("aria-activedescendant", highlighted >= 0 ? `option-${highlighted}` : "");
  byId("submit").hidden = !isNumber && !(ticked && !typed);
  setText(byId("submit-text"), ticked ? (ticked.length ? "Confirm" : "No tag") : "Save");

  const isUnknown = typed && !isNumber && !options.length;
  const error = complaint || (isUnknown ? `No class matches “${typed}”, and the class list allows no others.` : "");
  const isUnlisted = completion && !options.some(({ name }) => name === completion);
  const hint = completion && (error || isUnlisted) && `Did you mean “${completion}”? Tab completes it.`;
  const estimate = isNumber && item.guess && `The model expects ${guessText(item.guess)}.`;
  const ticks = ticked?.length > 0 && `Ticked: ${ticked.join(", ")}.`; // some may be out of sight
  setText(byId("field-note"), [error, hint].filter(Boolean).join(" ") || estimate || ticks || "");
  byId("field-note").className = error ? "error" : "muted";
}

function optionButton({ name, hint, isNew, isTag, guess, key, chosen, by }, onclick, place) {
  const inList = place === undefined ? {} : { id: `option-${place}`, role: "option", "aria-selected": chosen };
  const press = guess ? "↵" : by;
  return h(
    guess ? "button.option.suggested" : "button.option",
    { ...inList, tabIndex: -1, title: hint || name, onclick: onclick(name) },
    key && h("kbd", {}, key),
    isNew && h("span.muted", {}, "New"),
    h(
      "span.name",
      { dir: "auto" },
      name.split(/(?<=_)/).map((part) => [part, h("wbr")]),
    ),
    guess && h("span.share", {}, percent(guess.confidence)),
    isTag && h("span.tick", { "aria-hidden": true }),
    press && (press === "Tab" ? h("kbd", {}, press) : h("kbd.enter", { "aria-label": "Enter" }, press)),
  );
}
