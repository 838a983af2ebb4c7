// A task's classes, their keys, and finding one by what is typed.

import { kept } from "./api.js";
import { session } from "./session.js";

const KEYS = [..."1234567890"];
const keysByTask = new Map();

export const tidy = (name) => name.trim().replace(/\s+/g, " ");

/** What spellings of one name share. As on the server, a lone letter keeps its case. */
export const nameKey = (name) => (tidy(name).length === 1 ? tidy(name) : tidy(name).toLowerCase());

/** Those with a key first, in the keyboard's order. A class that was just made counts before the server has it. */
export function classesOf(task) {
  const classes = new Map((session.tasks.get(task)?.classes ?? []).map((entry) => [nameKey(entry.name), entry]));
  for (const { label, task: of } of session.unsent) {
    if (of === task && typeof label === "string" && !classes.has(nameKey(label))) {
      classes.set(nameKey(label), { name: label, count: 1, hint: "" });
    }
  }
  const names = [...classes.values()].map((entry) => entry.name);
  const keys = session.tasks.has(task) ? assignKeys(task, names) : [];
  const place = (entry) => (keys.includes(entry.name) ? keys.indexOf(entry.name) : KEYS.length);
  return [...classes.values()]
    .map((entry) => ({ ...entry, key: KEYS[place(entry)] }))
    .sort((a, b) => place(a) - place(b));
}

/** The name on each key. A class keeps its key whatever happens to the others, since fingers learn them. */
function assignKeys(task, names) {
  const before = keysByTask.get(task) ?? kept.get(`keys ${task}`) ?? [];
  const keys = KEYS.map((key, place) => {
    if (names.includes(key)) return key; // a class named 7 is on the 7
    return names.includes(before[place]) && !KEYS.includes(before[place]) ? before[place] : null;
  });
  const keyless = names.filter((name) => !keys.includes(name));
  const assigned = keys.map((name) => name ?? keyless.shift() ?? null);
  if (assigned.some((name, place) => name !== before[place])) kept.set(`keys ${task}`, assigned);
  keysByTask.set(task, assigned);
  return assigned;
}

/** Notes a rename that the server has made. The class keeps its key, unless it joined another. */
export function noteRename(task, old, name) {
  const known = session.tasks.get(task);
  const joined = known.classes.some((entry) => entry.name !== old && nameKey(entry.name) === nameKey(name));
  if (!joined) {
    keysByTask.set(
      task,
      keysByTask.get(task).map((keyed) => (keyed === old ? name : keyed)),
    );
    kept.set(`keys ${task}`, keysByTask.get(task));
    for (const entry of known.classes) if (entry.name === old) entry.name = name;
  }
  for (const item of session.hand) item.guess = null;
}

/** Best first: the name itself, then names that start so, then names with words that do, then any that hold it. */
export function matching(classes, typed) {
  const plain = (text) =>
    text
      .toLowerCase()
      .replace(/[\s_-]+/g, " ")
      .trim();
  const words = plain(typed).split(" ");
  const rank = ({ name }) => {
    if (nameKey(name) === nameKey(typed)) return 0;
    if (plain(name).startsWith(plain(typed))) return 1;
    if (words.every((word) => ` ${plain(name)}`.includes(` ${word}`))) return 2;
    return words.every((word) => plain(name).includes(word)) ? 3 : Infinity;
  };
  return classes.filter((entry) => rank(entry) < Infinity).sort((a, b) => rank(a) - rank(b));
}
