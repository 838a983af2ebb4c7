// Class names, and finding one by what is typed.

export const tidy = (name) => name.normalize("NFC").trim().replace(/\s+/g, " ");

/** What spellings of one name share. As on the server, a lone letter keeps its case. */
export const nameKey = (name) => (tidy(name).length === 1 ? tidy(name) : tidy(name).toLowerCase());

export const isSameName = (a, b) => nameKey(a) === nameKey(b);

/** True if two names differ only in what joins their words, as "card arrival" and "card_arrival" do. */
export function isNearName(a, b) {
  const joined = (name) => nameKey(name).replace(/(?<=\p{L})[\s_-]+(?=[\p{L}\p{N}])/gu, "");
  return joined(a) === joined(b);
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

/** Best first: the name itself, near ones, those that start so, those with words that do, then any that hold it. */
export function matching(classes, typed) {
  const plain = (text) =>
    text
      .toLowerCase()
      .replace(/[\s_-]+/g, " ")
      .trim();
  const words = plain(typed).split(" ");
  const rank = ({ name }) => {
    if (isSameName(name, typed)) return -1;
    if (isNearName(name, typed)) return 0;
    if (!plain(typed)) return Infinity;
    if (plain(name).startsWith(plain(typed))) return 1;
    if (words.every((word) => ` ${plain(name)}`.includes(` ${word}`))) return 2;
    return words.every((word) => plain(name).includes(word)) ? 3 : Infinity;
  };
  return classes.filter((entry) => rank(entry) < Infinity).sort((a, b) => rank(a) - rank(b));
}
