// A task's classes, under their present names and with their keys.

import { kept } from "./api.js";
import { KEYS, assignKeys, numberKeys } from "./class-keys.js";
import { isSameName, nameKey } from "./names.js";
import { session } from "./session.js";

const RETIRED = "?"; // holds a key, and is never a class's name
const keysByTask = new Map(); // {names, renames}

/** Those in force in a task, without the first `since`. */
const renamesOf = (task, since) =>
  session.renames.slice(since).filter((rename) => rename && (rename.tasks?.includes(task) ?? true));

const renamed = (name, renames) =>
  renames.reduce((name, rename) => (isSameName(rename.old, name) ? rename.new : name), name);

/** A label under its classes' present names, if it is from when there had been `since` renames. */
export function presentLabel(label, task, since) {
  if (Array.isArray(label)) return [...new Set(label.map((name) => presentLabel(name, task, since)))];
  return typeof label === "string" ? renamed(label, renamesOf(task, since)) : label;
}

/** A scale in its order. Else those with a key, and then the list's order or the commonest. New ones count at once. */
export function classesOf(task) {
  const known = session.tasks.get(task);
  const classes = new Map((known?.classes ?? []).map((entry) => [nameKey(entry.name), entry]));
  const add = (name, entry) => classes.has(nameKey(name)) || classes.set(nameKey(name), { name, hint: "", ...entry });
  for (const { label, task: of, renames } of session.unsent) {
    const names = of === task ? [presentLabel(label, task, renames)].flat() : [];
    for (const name of names) if (typeof name === "string") add(name, { count: 1 });
  }
  for (const name of known?.borrowed ?? []) add(name, { count: 0, isBorrowed: true });
  const [entries, isScale] = [[...classes.values()], session.kind === "ordered"];
  const names = entries.map(({ name }) => name);
  const areNumbers = isScale && names.every((name) => Number.isInteger(Number(name)));
  const keys = !known ? [] : areNumbers ? numberKeys(names, known.fixed) : keysOf(task, entries, known.fixed);
  const place = (entry) => (keys.includes(entry.name) ? keys.indexOf(entry.name) : KEYS.length);
  const keyed = entries.map((entry) => ({ ...entry, key: KEYS[place(entry)] }));
  if (isScale) return known?.fixed ? keyed : keyed.sort((a, b) => a.name - b.name);
  return keyed.sort((a, b) => place(a) - place(b) || (known?.fixed ? 0 : b.count - a.count));
}

/** A key follows its class through a rename. The key of a class that was merged away gives no other. */
function keysOf(task, classes, isFixed) {
  const byClaim = classes.length > KEYS.length ? classes.toSorted((a, b) => b.count - a.count) : classes;
  const names = byClaim.map((entry) => entry.name);
  const before = keysByTask.get(task) ?? kept.get(`class keys ${task}`) ?? { names: [], renames: 0 };
  const plainRenames = renamesOf(task, before.renames).filter((rename) => !rename.isMerge);
  const mergedAway = renamesOf(task, 0).flatMap((rename) => (rename.isMerge ? rename.old : []));
  const isTakenOver = (name) =>
    renamed(name, plainRenames) === name &&
    plainRenames.some((rename) => rename.new === name && mergedAway.includes(name));
  const held = before.names
    .map((name) => name && (isTakenOver(name) ? RETIRED : renamed(name, plainRenames)))
    .map((name) => ([...names, ...mergedAway, RETIRED].includes(name) ? name : null));
  const record = { names: assignKeys(held, names, isFixed), renames: session.renames.length };
  if (JSON.stringify(record) !== JSON.stringify(keysByTask.get(task))) kept.set(`class keys ${task}`, record);
  keysByTask.set(task, record);
  return record.names;
}
