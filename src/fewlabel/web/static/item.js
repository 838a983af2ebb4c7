// An item: its images, its texts and its other cells.

import { imageAddress, pool } from "./api.js";
import { h, percent, rounded } from "./dom.js";

const LONG = 400; // characters, above which a text is set smaller

const ofType = (item, ...types) => item.fields.filter((field) => types.includes(field.type));

export const hasImage = (item) => ofType(item, "image").length > 0;

export function itemContent(item) {
  const texts = ofType(item, "text");
  const cells = ofType(item, "number", "date", "category");
  const text = ({ name, value }) => [
    texts.length > 1 && h("h3", {}, name),
    value
      ? h(value.length > LONG ? "p.text.long" : "p.text", { dir: "auto" }, value)
      : h("p.text.muted", {}, "No text"),
  ];
  const cell = ({ name, value }) =>
    h(
      "div",
      {},
      h("dt", {}, name),
      value === null || value === "" ? h("dd.muted", {}, "empty") : h("dd", { dir: "auto" }, String(value)),
    );
  return h(
    "div.content",
    {},
    pictures(item),
    texts.map(text),
    cells.length > 0 && h("dl.cells", {}, cells.map(cell)),
    !item.fields.length && [
      h("p.text", {}, item.id),
      h("p.muted", {}, "This item is a vector, so there is only its id to show."),
    ],
  );
}

export const pictures = (item) => ofType(item, "image").map((field) => picture(item, field));

function picture(item, field) {
  const image = h("img", { src: imageAddress(item.id, field.name), alt: `Image ${item.id}` });
  image.onerror = () => image.replaceWith(h("p.error", {}, `The image of ${item.id} cannot be shown.`));
  return image;
}

const preloaded = new Map();

/** Fetches the images of the items to come, and holds them until they have passed. */
export function preload(items) {
  const addresses = items.flatMap((item) => ofType(item, "image").map((field) => imageAddress(item.id, field.name)));
  for (const src of preloaded.keys()) if (!addresses.includes(src)) preloaded.delete(src);
  for (const src of addresses) if (!preloaded.has(src)) preloaded.set(src, h("img", { src }));
}

/** A few words by which a person knows the item. */
export function itemName(item) {
  const text = ofType(item, "text").find(({ value }) => value)?.value;
  const cells = item.fields.slice(0, 3).map(({ name, value }) => `${name} ${value ?? "empty"}`);
  const name = text ?? (hasImage(item) || !cells.length ? item.id : cells.join(", "));
  return name.length > 60 ? `${name.slice(0, 60)}…` : name;
}

/** A task such as "1" means nothing without its column: "person 1". */
export const taskName = (task) => (/\p{L}{3}/u.test(task) ? task : `${pool.taskColumn} ${task}`);

export const labelText = (label) => (Array.isArray(label) ? label.join(", ") || "no tag" : String(label));

/** A number that was worked out, such as a consensus, has more digits than anyone gave. */
export const shortened = (label) => (typeof label === "number" ? Number(rounded(label, label % 1 ? 4 : 17)) : label);

export function labelTags(label, style = "") {
  const tags = [label].flat().map((name) => h(`span.tag${style}`, { title: name }, String(name)));
  return h("span.tags", {}, tags.length ? tags : h("span.tag.none", {}, "No tag"));
}

/** Names, or a number with no more digits than its spread justifies. */
export function guessedLabel({ label, spread }) {
  if (spread === null) return label;
  const magnitude = (number) => Math.floor(Math.log10(Math.abs(number) || 1));
  return Number(rounded(label, Math.max(1, Math.min(magnitude(label) - magnitude(spread) + 2, 7))));
}

export function guessText(guess) {
  return guess.spread === null
    ? `${percent(guess.confidence)} sure`
    : `${guessedLabel(guess)} ± ${rounded(guess.spread, 2)}`;
}
