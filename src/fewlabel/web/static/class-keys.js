// Which class is on each digit key. Fingers learn them, so a class never loses its key to another.

export const KEYS = [..."1234567890"];

const NUMERAL = /^-?[\d.,]+$/;

/** The name on each key, or null. Those in `held` stay, and the free keys go to `names` in their order. */
export function assignKeys(held, names, isFixed) {
  const starting = (key) => names.filter((name) => name.startsWith(key));
  // Where classes are numerals and more may come, any digit may start one: the 1 of "10" must not give a class.
  if (!isFixed && names.some((name) => NUMERAL.test(name))) return KEYS.map((_, place) => held[place] ?? null);
  const keyless = names.filter((name) => !held.includes(name) && !/^\d/.test(name));
  return KEYS.map((key, place) => {
    const [own, ...rivals] = starting(key);
    if (held[place]) return held[place];
    if (own) return isFixed && !rivals.length && !held.includes(own) ? own : null;
    return keyless.shift() ?? null;
  });
}

/** On a scale of whole numbers a key gives its own number, unless it starts another, as 1 may start 10. */
export function numberKeys(names, isFixed) {
  const longer = !isFixed && names.some((name) => Number(name) > 5) ? [...names, "10"] : names;
  const isPlain = (key) => names.includes(key) && !longer.some((name) => name !== key && name.startsWith(key));
  return KEYS.map((key) => (isPlain(key) ? key : null));
}
