// A task's classes, their keys, and finding one by what is typed.

import { kept } from "./api.js";
import { session } from "./session.js";

const KEYS = [..."1234567890"];
const keysByTask = new Map(); // {names, renames}

export const tidy = (name) => name.trim().replace(/\s+/g, " ");

/** What spellings of one name share. As on the server, a lone letter keeps its case. */
export const nameKey = (name) => (tidy(name).length === 1 ? tidy(name) : tidy(name).toLowerCase());

/** A label under its classes' present names, if it is from when there had been `since` renames. */
export function presentLabel(label, task, since) {
  if (Array.isArray(label)) return [...new Set(label.map((name) => presentLabel(name, task, since)))];
  const applies = (rename, name) => (rename.tasks?.includes(task) ?? true) && nameKey(rename.old) === nameKey(name);
  const renames = typeof label === "string" ? session.renames.slice(since).filter(Boolean) : [];
  return renames.reduce((name, rename) => (applies(rename, name) ? rename.new : name), label);
}

/** Those with a key first, in the keyboard's order. `more`, and a class that was just made, count as well. */
export function classesOf(task, more = []) {
  const known = session.tasks.get(task);
  const classes = new Map((known?.classes ?? []).map((entry) => [nameKey(entry.name), entry]));
  const add = (name, entry) => classes.has(nameKey(name)) || classes.set(nameKey(name), { name, hint: "", ...entry });
  for (const { label, task: of, renames } of session.unsent) {
    const names = of === task ? [presentLabel(label, task, renames)].flat() : [];
    for (const name of names) if (typeof name === "string") add(name, { count: 1 });
  }
  for (const name of known?.borrowed ?? []) add(name, { count: 0, isBorrowed: true });
  const byClaim = [...classes.values()];
  if (byClaim.length > KEYS.length) byClaim.sort((a, b) => b.count - a.count); // free keys go to the commonest
  const names = byClaim.map((entry) => entry.name);
  const keys = known ? assignKeys(task, names, known.fixed) : [];
  for (const name of more) add(name, { count: 0 });
  const place = (entry) => (keys.includes(entry.name) ? keys.indexOf(entry.name) : KEYS.length);
  return [...classes.values()]
    .map((entry) => ({ ...entry, key: KEYS[place(entry)] }))
    .sort((a, b) => place(a) - place(b));
}

/** The name on each key. A digit that starts a name gives no other class, since it may be the start of typing. */
function assignKeys(task, names, isFixed) {
  const before = earlierKeys(task, names);
  const takesNumbers = !isFixed && names.some((name) => /^-?[\d.,]+$/.test(name)); // any digit may start a new one
  const starting = (key) => names.filter((name) => name.startsWith(key));
  const isFree = (key) => !takesNumbers && !starting(key).length;
  const own = KEYS.map((key) => {
    const [name, other] = starting(key);
    return name && !other && (name === key || isFixed) ? name : null;
  });
  const canMove = (name) => names.includes(name) && !own.includes(name);
  const keys = KEYS.map((key, place) => own[place] ?? (isFree(key) && canMove(before[place]) ? before[place] : null));
  const keyless = names.filter((name) => !keys.includes(name));
  const assigned = keys.map((name, place) => name ?? (isFree(KEYS[place]) ? keyless.shift() : null) ?? null);
  const record = { names: assigned, renames: session.renames.length };
  if (JSON.stringify(record) !== JSON.stringify(keysByTask.get(task))) kept.set(`class keys ${task}`, record);
  keysByTask.set(task, record);
  return assigned;
}

/** A class keeps its key whatever happens to the others, and when it is renamed, since fingers learn them. */
function earlierKeys(task, names) {
  const before = keysByTask.get(task) ?? kept.get(`class keys ${task}`) ?? { names: [], renames: 0 };
  const present = before.names.map((name) => presentLabel(name, task, before.renames));
  const owner = (name) => (before.names.includes(name) && present[before.names.indexOf(name)] === name ? before.names : present);
  return present.map((name, place) => (names.includes(name) && owner(name).indexOf(name) === place ? name : null));
}

/** The class that `typed` is most likely a slip for, if any. */
export function closest(classes, typed) {
  const slips = ({ name }) => editDistance(name.toLowerCase(), typed.toLowerCase());
  const allowed = Math.min(Math.floor(typed.length / 3), 3);
  const near = classes.filter((entry) => Math.abs(entry.name.length - typed.length) <= allowed);
  return near.filter((entry) => slips(entry) <= allowed).sort((a, b) => slips(a) - slips(b))[0];
}

/** Two letters that have changed places are one slip. */
function editDistance(a, b) {
  const rows = [Array.from({ length: b.length + 1 }, (_, j) => j)];
  for (let i = 1; i <= a.length; i++) {
    rows[i] = [i];
    for (let j = 1; j <= b.length; j++) {
      const swap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? rows[i - 2][j - 2] + 1 : Infinity;
      rows[i][j] = Math.min(rows[i - 1][j] + 1, rows[i][j - 1] + 1, rows[i - 1][j - 1] + (a[i - 1] !== b[j - 1]), swap);
    }
  }
  return rows[a.length][b.length];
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
    if (!plain(typed)) return Infinity;
    if (plain(name).startsWith(plain(typed))) return 1;
    if (words.every((word) => ` ${plain(name)}`.includes(` ${word}`))) return 2;
    return words.every((word) => plain(name).includes(word)) ? 3 : Infinity;
  };
  return classes.filter((entry) => rank(entry) < Infinity).sort((a, b) => rank(a) - rank(b));
}
