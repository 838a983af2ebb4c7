// How the picker looks: its field, its classes and the note below them.

import { amount, byId, h, percent, redraw, setText } from "./dom.js";
import { guessText } from "./item.js";
import { isSameName } from "./names.js";

const IN_SIGHT = 6; // classes, on any screen

/** `marked` is the label that the item has now. */
export function drawOptions(view, offer, marked, onclick) {
  const { kind, options, place, ticks, suggestion, completion } = view;
  const [isTyped, isTag] = [view.text.trim() !== "", kind === "tags"];
  const guess = kind === "classes" && suggestion !== undefined && offer.guess;
  const shown = (view.question === "kind" ? [] : options).map(({ name, key, hint, isNew }, at) => {
    const isTicked = ticks.some((tag) => isSameName(tag, name));
    if (!isTyped)
      return {
        name,
        hint,
        key,
        guess: name === suggestion && guess,
        chosen: isTag ? isTicked : name === marked,
        isTag,
      };
    const by = at === place ? "↵" : name === completion && "Tab";
    return { name, hint, prefix: isNew ? "New" : isTicked && "Untick", chosen: at === place, by };
  });
  const list = byId("options");
  list.ariaMultiSelectable = isTag;
  redraw(list, shown, () => shown.map((option, at) => optionButton(option, onclick, at)));
  // Enter takes the suggestion, so it must be in sight even if the list is too long or lacks it.
  const isBeside = guess && (shown.length > IN_SIGHT || !shown.some((option) => option.guess));
  const beside = isBeside && { name: suggestion, guess };
  redraw(byId("suggestion"), beside, () => beside && optionButton(beside, onclick));
  drawField(view, offer);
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

function prompt({ kind, isFixed, classes }) {
  const noun = kind === "tags" ? "tag" : "class";
  if (kind === "number") return "Type a number";
  if (isFixed) return `Type to find a ${noun}`;
  return classes.length ? `Find or add a ${noun}` : `Type the name of ${kind === "tags" ? "a" : "its"} ${noun}`;
}

function drawField(view, offer) {
  const { kind, text, options, place, complaint, ticks } = view;
  const [field, placeholder, isNumber] = [byId("field"), prompt(offer), kind === "number"];
  Object.assign(field, { placeholder, ariaLabel: placeholder, ariaInvalid: Boolean(complaint) });
  Object.assign(field, { role: isNumber ? null : "combobox", ariaExpanded: isNumber ? null : options.length > 0 });
  field.setAttribute("aria-activedescendant", place >= 0 ? `option-${place}` : "");
  byId("submit").hidden = !isNumber && (kind !== "tags" || text !== "");
  byId("clear-ticks").hidden = !ticks.length || text !== "";
  setText(byId("submit-text"), isNumber ? "Save" : ticks.length ? "Confirm" : "No tag");
  const [style, words] = note(view, offer);
  setText(byId("field-note"), words);
  byId("field-note").className = style;
}

/** Its style and its words. */
function note({ kind, text, options, complaint, question, completion, ticks }, { guess, range }) {
  const typed = text.trim();
  if (question === "far") {
    const [least, most] = range.map(amount);
    return ["error", `Is ${typed} right? The labels so far run from ${least} to ${most}. Enter again saves it.`];
  }
  const isUnknown = typed && kind !== "number" && !options.length;
  const error = complaint || (isUnknown ? `No class matches “${typed}”, and the class list allows no others.` : "");
  const isUnlisted = !options.some(({ name }) => name === completion);
  const hint = completion && (error || isUnlisted) ? `Did you mean “${completion}”? Tab completes it.` : "";
  if (error || hint) return [error ? "error" : "muted", `${error} ${hint}`.trim()];
  if (kind === "number" && guess) return ["muted", `The model expects ${guessText(guess)}.`];
  return ["ticks", ticks.length ? `Ticked: ${ticks.join(", ")}.` : ""]; // some may be out of sight
}

function optionButton({ name, hint, prefix, isTag, guess, key, chosen, by }, onclick, place) {
  const inList = place === undefined ? {} : { id: `option-${place}`, role: "option", "aria-selected": chosen };
  const press = guess ? "↵" : by;
  return h(
    guess ? "button.option.suggested" : "button.option",
    { ...inList, tabIndex: -1, title: hint || name, onclick: onclick(name) },
    key && h("kbd", {}, key),
    prefix && h("span.muted", {}, prefix),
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
