// A person presses keys at random while suggestions, classes and others' answers arrive. Prints what happened how often.

import assert from "node:assert/strict";

import { assignKeys, KEYS } from "./class-keys.js";
import { nextHand } from "./hand.js";
import { step, view } from "./picker-state.js";

const NAMES = ["spam", "not spam", "card_arrival", "2fa", "7", "mortgage", "école", "other"];
const WORDS = [...NAMES, "card arrival", "SPAM", "sp", "abc", "6", "75", "1,5", " "];
const happened = {};
const count = (what) => (happened[what] = (happened[what] ?? 0) + 1);

function generator(seed) {
  const next = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  const one = (list) => list[Math.floor(next() * list.length)];
  return { next, one, some: (list) => list.filter(() => next() < 0.3) };
}

/** What the screen promises for a press, read off the view alone. Undefined if it promises no label. */
function promised(screen, event) {
  const { kind, text, options, place, suggestion, ticks } = screen;
  if (event.type === "enter" && !text.trim()) return kind === "tags" ? ticks.toSorted() : suggestion;
  if (event.type === "enter" && kind === "number") return Number(text.replace(",", "."));
  if (kind === "tags") return undefined;
  if (event.type === "enter") return options[place]?.name;
  if (event.type === "key") return options.find(({ key }) => key === event.key)?.name;
  return event.name;
}

/** The tag that a press toggles, by the view alone. */
const toggled = (screen, event) => promised({ ...screen, kind: "classes", suggestion: undefined }, event);

function run(seed) {
  const random = generator(seed);
  const [kind, isFixed] = [random.one(["classes", "tags", "number"]), random.next() < 0.3];
  const world = { names: random.some(NAMES), keys: [], dealt: [], made: 0, renames: 0 };
  let [hand, unsent, state] = [[], [], null];

  const guess = () =>
    ({ classes: random.one([undefined, ...NAMES]), tags: random.some(NAMES), number: random.one([undefined, 5]) })[
      kind
    ];
  function offer() {
    world.keys = assignKeys(world.keys, world.names, isFixed);
    const classes = world.names.map((name) => ({ name, key: KEYS[world.keys.indexOf(name)] }));
    const labels = kind === "tags" ? { ticks: hand[0]?.guess } : { ticks: [], suggestion: hand[0]?.guess };
    const range = random.one([null, [1, 10]]);
    const next = hand[0] && {
      id: hand[0].id,
      edition: 0,
      kind,
      classes,
      otherNames: random.some(NAMES),
      isFixed,
      range,
      ...labels,
    };
    state = step(state, { type: "offer", offer: next && { ...next, renames: world.renames } }).state;
  }

  const arrivals = {
    suggestion: () => (world.dealt = world.dealt.map(({ id }) => ({ id, guess: guess() }))),
    "another's answer": () => (world.dealt = world.dealt.toSpliced(random.one([0, 0, 1]), 1)),
    class: () => (world.names = [...new Set([...world.names, random.one(NAMES)])]),
    merge: () => (world.names.shift(), world.renames++),
    receipt: () => ((world.dealt = world.dealt.filter(({ id }) => id !== unsent[0]?.item)), unsent.shift()),
  };
  function arrive() {
    const [before, what] = [state && view(state), random.one(Object.keys(arrivals))];
    arrivals[what]();
    while (world.dealt.length < 3) world.dealt.push({ id: world.made++, guess: guess() });
    hand = nextHand(hand, world.dealt, unsent, before?.id);
    hand[0] = { ...hand[0], guess: guess() }; // the picker must not rely on the hand to keep it
    if (hand[0].id === undefined) hand = [];
    offer();
    if (!before) return;
    const after = view(state);
    assert.deepEqual({ ...after, options: after.options.slice(0, before.options.length) }, before);
    assert(after.options.slice(before.options.length).every(({ key }) => key === undefined));
    count(`${what} while ${before.text ? "typing" : "looking"}`);
  }

  function press() {
    const screen = view(state);
    const event = random.one([
      { type: "text", text: random.one(WORDS) },
      { type: "text", text: screen.text.slice(0, -1) },
      { type: "key", key: random.one(KEYS.slice(0, 4)) },
      { type: "move", by: random.one([1, -1]) },
      { type: random.one(["complete", "clear", "name"]) },
      { type: "enter" },
      { type: "enter" },
      ...screen.options.slice(0, 1).map(({ name }) => ({ type: "click", name })),
    ]);
    const next = step(state, event);
    state = next.state;
    if (next.label === undefined) {
      const tag = kind === "tags" && toggled(screen, event);
      const flipped = screen.ticks.includes(tag)
        ? screen.ticks.filter((other) => other !== tag)
        : [...screen.ticks, tag];
      if (event.type !== "clear") assert.deepEqual(view(state).ticks, tag ? flipped : screen.ticks);
      if (kind !== "number") assert.equal(promised(screen, event), undefined);
      return;
    }
    assert.deepEqual([hand[0].id, next.label], [screen.id, promised(screen, event)]);
    assert(!unsent.some(({ item }) => item === screen.id));
    count(`${kind} by ${event.type}`);
    unsent.push({ item: hand.shift().id, action: "label" });
    offer();
  }

  for (let turn = 0; turn < 150; turn++) (state && random.next() < 0.6 ? press : arrive)();
}

for (let seed = 0; seed < 100; seed++) {
  try {
    run(seed * 7919);
  } catch (error) {
    throw new Error(`With seed ${seed}`, { cause: error });
  }
}
console.log(JSON.stringify(happened));
