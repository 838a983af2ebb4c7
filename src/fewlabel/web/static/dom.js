// Building elements. Strings only ever become text nodes, so nothing in a pool can be taken for markup.

export const byId = (id) => document.getElementById(id);

/** `h("p.note", {title: "x"}, "text")`. Children that are false, null or undefined are left out. */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...present(children));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
const drawn = new WeakMap();

/** Rebuilds an element's children if `data` has changed. The focus stays on the child with the same `data-key`. */
export function redraw(element, data, build) {
  const stamp = JSON.stringify(data);
  if (drawn.has(element) && drawn.get(element) === stamp) return;
  drawn.set(element, stamp);
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...present([build()]));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function setText(element, text) {
  redraw(element, text, () => text);
}

export function bar(share) {
  const fill = h("span");
  fill.style.width = `${100 * Math.min(share, 1)}%`;
  return h("span.bar", { "aria-hidden": true }, fill);
}

/** An empty, loading or failed stage. */
export function notice(mood, title, text, ...more) {
  return h(`div.notice.card.${mood}`, { role: "status" }, h("span.mark"), h("h2", {}, title), h("p", {}, text), more);
}

export const panel = (id, title, ...children) => h("section.card.panel", { id }, h("h2", {}, title), children);
export const figure = (value, caption) => h("p.figure", {}, h("b", {}, value), " ", h("span", {}, caption));

export const amount = (number) => number.toLocaleString("en", { maximumFractionDigits: 2 });
export const rounded = (number, digits) => String(Number(number.toPrecision(digits)));
export const grouped = (number, digits) => number.toLocaleString("en", { maximumSignificantDigits: digits });
export const counted = (number, noun) => `${amount(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
