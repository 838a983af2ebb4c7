// The plots of the results.

import { h, percent, svg } from "./dom.js";

/** Rows have their `cells`, and as `ends` a value with its low and high. Bars start at zero, and share one scale. */
export function intervalTable(header, rows) {
  const all = [0, ...rows.flatMap(({ ends }) => ends)];
  const [least, most] = [Math.min(...all), Math.max(...all)];
  const x = (value) => `${(100 * (value - least)) / (most - least || 1)}%`;
  const line = (name, from, to) => svg("line", { class: name, x1: x(from), x2: x(to), y1: "50%", y2: "50%" });
  const plot = ([value, low, high]) =>
    svg("svg", { "aria-hidden": true }, line("value", 0, value), line("interval", low, high));
  const row = ({ cells, ends }) =>
    h(
      "tr",
      {},
      cells.map((cell) => h("td", { dir: "auto" }, cell || "empty")),
      h("td.plot", {}, plot(ends)),
    );
  const heading = h(
    "tr",
    {},
    header.map((name) => h("th", {}, name)),
    h("td"),
  );
  return h("div.intervals", {}, h("table", {}, h("thead", {}, heading), h("tbody", {}, rows.map(row))));
}

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [360, 200, 40, 340, 24, 160];

/** What the model expects of every threshold, with the target and the point that was chosen. */
export function tradeOff({ curve, measure, name, value, share, expected }) {
  const least = Math.floor(10 * Math.min(value - 0.05, ...curve.map(([, reached]) => reached))) / 10;
  const x = (part) => LEFT + part * (RIGHT - LEFT);
  const y = (reached) => BOTTOM - ((reached - least) / (1 - least)) * (BOTTOM - TOP);
  const text = (x, y, words, place = "") => svg("text", { x, y, class: place }, words);
  const level = (name, at) => svg("line", { class: name, x1: LEFT, x2: RIGHT, y1: y(at), y2: y(at) });
  const done = name === null ? "answered" : "flagged";
  const points = curve.toSorted(([a], [b]) => a - b).map(([part, reached]) => `${x(part)},${y(reached)}`);
  const description = `The chosen threshold has ${percent(share)} ${done}, at an expected ${measure} of ${percent(expected)}`;
  return [
    svg(
      "svg",
      { class: "curve trade-off", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": description },
      ...[least, 1].flatMap((at) => [level("axis", at), text(LEFT - 6, y(at) + 4, percent(at), "end")]),
      ...[0, 0.25, 0.5, 0.75, 1].map((part) => text(x(part), BOTTOM + 16, percent(part))),
      text(0, 12, `Expected ${measure}`, "start"),
      text(x(0.5), HEIGHT - 4, `Items ${done}`),
      level("target", value),
      svg("polyline", { points: points.join(" ") }),
      svg("circle", { cx: x(share), cy: y(expected), r: 5 }),
    ),
    h("p.muted", {}, "The dashed line is the target. The dot is the chosen threshold, with a margin for luck."),
  ];
}
