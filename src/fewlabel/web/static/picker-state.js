// The picker as a state machine. It knows of no page, server or clock, so the same keys always give the same label.
//
// It opens on an offer, which it keeps until the person has answered or moves on:
//   id, edition   a new id is another item; a new edition follows the person's own rename, undo or change of kind
//   kind          "classes", "tags" or "number"
//   classes       [{name, key, hint}], and `otherNames`, which only complete what is typed
//   isFixed       whether a class list allows no others
//   suggestion    the label that Enter gives while nothing is typed, if any
//   ticks         the tags that start ticked
//   range         [least, most] of the numbers so far, if there are enough
//   isKindOpen    whether a typed number could be a class or a number
//   renames       how many renames these names know of

import { closest, isNearName, isSameName, matching, nameKey, tidy } from "./names.js";

const NUMBER = /^[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?$/i;
const UNCLEAR_COMMA = /^[-+]?[1-9]\d{0,2},\d{3}$/;
const EMPTY_FIELD = { text: "", isNaming: false, place: -1, complaint: "", question: null };

/** The next state, which is null with no item. If the person has confirmed a label, also that `label`. */
export function step(state, event) {
  if (event.type === "offer") return { state: offered(state, event.offer) };
  return state ? EVENTS[event.type](state, event) : { state };
}

/** All that a person sees of the picker. `place` is the option that Enter takes. */
export function view(state) {
  const { offer, text, place, ticks, complaint, question } = state;
  const isTyping = state.isNaming || text !== "";
  const options = optionsOf(state).map((option) => ({ ...option, key: isTyping ? undefined : option.key }));
  const suggestion = tidy(text) ? undefined : offer.suggestion;
  return {
    id: offer.id,
    kind: offer.kind,
    text,
    options,
    place,
    suggestion,
    ticks,
    complaint,
    question,
    completion: completion(state),
  };
}

const EVENTS = {
  text: (state, { text }) => ({ state: typed(state, text) }),

  /** From here on, digits are part of a name. */
  name: (state) => ({ state: { ...state, isNaming: true } }),

  key(state, { key }) {
    const option = view(state).options.find((option) => option.key === key);
    return option ? choose(state, option.name) : { state };
  },

  click: (state, { name }) => choose(state, name),

  move(state, { by }) {
    const count = tidy(state.text) ? optionsOf(state).length : 0;
    const place = (Math.max(state.place, by < 0 ? 0 : -1) + by + count) % count;
    return { state: count ? { ...state, place } : state };
  },

  complete: (state) => ({ state: typed(state, completion(state) ?? state.text) }),

  /** The field first, and then the ticks. */
  clear(state) {
    const ticks = state.text || state.isNaming ? state.ticks : [];
    return {
      state: { ...state, ...EMPTY_FIELD, ticks, isTouched: state.isTouched || ticks.length < state.ticks.length },
    };
  },

  enter(state) {
    const [{ offer }, text] = [state, tidy(state.text)];
    if (!text && offer.kind === "tags") return confirmed(state.ticks.toSorted());
    if (!text) return offer.suggestion === undefined ? { state } : confirmed(offer.suggestion);
    if (offer.kind === "number") return enterNumber(state, text.normalize("NFKC"));
    if (offer.isKindOpen && NUMBER.test(text)) return { state: { ...state, question: "kind" } };
    const option = optionsOf(state)[state.place];
    return option
      ? choose(state, option.name)
      : refused(state, `There is no class “${text}”, and the class list allows no others.`);
  },
};

const confirmed = (label) => ({ state: null, label });
const refused = (state, complaint) => ({ state: { ...state, complaint } });

function offered(state, offer) {
  if (!offer) return null;
  if (offer.id !== state?.offer.id) return opened(offer);
  if (offer.edition !== state.offer.edition) return state.text ? typed(opened(offer), state.text) : opened(offer);
  // Of all that arrives meanwhile, only others' new classes are let in: at the end and without a key, so nothing moves.
  const isQuiet = !state.text && offer.renames === state.offer.renames && offer.kind === state.offer.kind;
  const names = offer.classes.map(({ name }) => name);
  return isQuiet ? { ...state, offer: withClasses(state.offer, names) } : state;
}

const opened = (offer) => ({
  ...EMPTY_FIELD,
  offer: withClasses(offer, offer.ticks),
  ticks: offer.ticks,
  isTouched: false,
});

function withClasses(offer, names) {
  const known = new Set(offer.classes.map(({ name }) => nameKey(name)));
  const added = names.filter((name) => !known.has(nameKey(name)));
  return { ...offer, classes: [...offer.classes, ...added.map((name) => ({ name }))] };
}

function typed(before, text) {
  const state = { ...before, ...EMPTY_FIELD, text, isTouched: true };
  const [first, second] = tidy(text) ? optionsOf(state) : [];
  // With a list, the start of a name is enough if it fits no other. Its middle is not: "spam" is in "not spam".
  const isPlain = first && (isNearName(first.name, text) || (!second && nameKey(first.name).startsWith(nameKey(text))));
  return { ...state, place: isPlain ? 0 : -1 };
}

function choose(state, name) {
  if (state.offer.kind !== "tags") return confirmed(name);
  const others = state.ticks.filter((tag) => !isSameName(tag, name));
  const ticks = others.length < state.ticks.length ? others : [...others, name];
  return { state: { ...EMPTY_FIELD, offer: withClasses(state.offer, [name]), ticks, isTouched: true } };
}

function enterNumber(state, text) {
  const number = Number(text.replace(",", "."));
  if (!NUMBER.test(text) || !Number.isFinite(number)) return refused(state, "Type a number, like 1234.5.");
  if (UNCLEAR_COMMA.test(text))
    return refused(state, "That comma could be a decimal or a thousands mark. Write it like 1234.5.");
  if (isFarOutside(number, state.offer.range) && !state.question) return { state: { ...state, question: "far" } };
  return confirmed(number);
}

/** Further from the range than it is wide, as a slip of a digit or of the unit would be. */
function isFarOutside(number, range) {
  if (!range) return false;
  const [least, most] = range;
  const width = most - least || Math.abs(most) || 1;
  return number < least - width || number > most + width;
}

function candidates({ classes, otherNames }) {
  return withClasses({ classes }, otherNames).classes;
}

/** What is typed comes first as a new class, if it can be one, unless a known name is as good as the same. */
function optionsOf({ offer, text }) {
  if (offer.kind === "number") return [];
  if (!tidy(text)) return offer.classes;
  const found = matching(candidates(offer), tidy(text));
  if (offer.isFixed || found.some(({ name }) => isSameName(name, text))) return found;
  const near = found.filter(({ name }) => isNearName(name, text)).length;
  return found.toSpliced(near, 0, { name: tidy(text), isNew: true });
}

/** The name that Tab puts in the field, unless it is there already. */
function completion(state) {
  const text = tidy(state.text);
  if (!text || state.offer.kind === "number") return null;
  const options = optionsOf(state);
  const best = [options[state.place], ...options].find((option) => option && !option.isNew);
  const name = (best ?? closest(candidates(state.offer), text))?.name ?? text;
  return name === text ? null : name;
}
