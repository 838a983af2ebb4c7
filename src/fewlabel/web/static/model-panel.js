// What the model makes of a task: how good it is, how it has learned, and whether to go on.

import { post } from "./api.js";
import { amount, counted, figure, grouped, h, panel, percent, svg } from "./dom.js";
import { chooseScope, refresh, refuse, session, settled } from "./session.js";

const [WIDTH, HEIGHT, MARGIN] = [270, 92, 18];
const CURES = {
  table: "Columns that say more about the label may help. So may checking in History that like items got like labels.",
  embedding: "Clearer or merged classes may help. So may checking in History that like items got like labels.",
};

export const isOver = () => ["done", "spent"].includes(session.empty);

export function modelPanel(task) {
  const { insight } = task;
  if (session.problem) {
    return panel(
      "model",
      "Model",
      h("p.error", {}, session.problem),
      h("p.muted", {}, "Labels are still saved, and items come in random order. The model is tried again and again."),
    );
  }
  if (!insight) {
    const text = "Fetching the encoder and reading the items. Until that is done, they come in random order.";
    return panel("model", "Model", h("p.muted.working", {}, text));
  }
  const { curve, reason } = insight;
  const mood = { good: ".enough", "target met": ".enough", poor: ".poor" }[reason.code] ?? "";
  return panel(
    "model",
    "Model",
    curve && [h("p.measure", {}, curve.words), curve.caveat && h("p.muted", {}, curve.caveat)],
    curve?.points.length > 2 && chart(curve),
    !isOver() && h(`p.advice${mood}`, {}, advice(reason)),
    curve && auditControl(task),
    session.encoded !== null &&
      h("p.muted", {}, `${percent(session.encoded)} of the pool is read. Until all is, items come from a sample.`),
  );
}

/** How far each source of guesses can be trusted. */
export function guessesPanel({ insight }) {
  const { sources = [], curve } = insight ?? {};
  const source = ({ name, guesses, value, low, high, audited, model_ahead }) => {
    const show = formatOf(curve);
    const judge = audited ? "By the check" : "By the model's estimate";
    return [
      h("h3", {}, name, " ", h("span.muted", {}, `${amount(guesses)} ${guesses === 1 ? "guess" : "guesses"}`)),
      figure(show(value), measure(curve)),
      h(
        "p.muted",
        {},
        `${judge}: ${show(low)} to ${show(high)}. The model is ${model_ahead ? "" : "not clearly "}ahead of it.`,
      ),
    ];
  };
  return sources.length > 0 && panel("guesses", "Guesses", sources.map(source));
}

/** For tags it is the micro F1, in which a missing tag counts as a wrong one. */
const measure = (curve) =>
  curve.isError ? "typical error" : session.kind === "tags" ? "of tags right" : "of items right";

const formatOf = (curve) => (curve.isError ? (value) => grouped(value, 3) : percent);

/** The labels double from each point to the next. The last has its range. */
function chart(curve) {
  const { points, low, high } = curve;
  const values = [low, high, ...points.map(({ value }) => value)];
  const [least, most, show] = [Math.min(...values), Math.max(...values), formatOf(curve)];
  const x = (place) => 2 * MARGIN + (place * (WIDTH - 5 * MARGIN)) / Math.max(points.length - 1, 1);
  const y = (value) => HEIGHT - MARGIN - 4 - ((value - least) / (most - least || 1)) * (HEIGHT - 2 * MARGIN - 4);
  const beside = (place, value) => ({ class: "start", x: x(place) + 8, y: y(value) + 4 });
  const last = points.length - 1;
  const description = points.map(({ labels, value }) => `${show(value)} at ${counted(labels, "label")}`).join(", ");
  return svg(
    "svg",
    { class: "curve", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `Learning curve: ${description}` },
    svg("line", { class: "range", x1: x(last), x2: x(last), y1: y(low), y2: y(high) }),
    svg("polyline", { points: points.map(({ value }, place) => `${x(place)},${y(value)}`).join(" ") }),
    ...points.flatMap(({ labels, value }, place) => [
      svg("circle", { cx: x(place), cy: y(value), r: 3.5 }),
      svg("text", place === last ? beside(place, value) : { x: x(place), y: y(value) - 9 }, show(value)),
      svg("text", { x: x(place), y: HEIGHT - 3 }, counted(labels, "label")),
    ]),
  );
}

function advice(reason) {
  const { classes = [], fewest, inputs, labels = 0 } = reason.values;
  const more = classes.length > 3 ? [`${amount(classes.length - 3)} more`] : [];
  const names = new Intl.ListFormat("en-GB").format([...classes.slice(0, 3).map((name) => `“${name}”`), ...more]);
  const [title, text] = {
    "no labels": ["Keep going.", "There are no labels yet."],
    "unseen classes": ["Keep going.", `There is no label yet for ${names}. “Find a class” looks for one.`],
    "one class": ["Keep going.", "Only one class is known."],
    "one number": ["Keep going.", "All the labels are the same number."],
    "thin classes": ["Keep going.", `There are fewer than ${fewest} labels for ${names}.`],
    "too few": ["Keep going.", "There are too few labels to judge by."],
    suspects: ["Settle the doubts first.", "Enough labels look wrong to hold the model back."],
    target: ["Keep going.", `The labels cannot show the target yet. It needs about ${amount(labels)} more.`],
    "target met": ["You can stop.", "The target is met, and twice the labels would save little."],
    rising: ["Keep going.", "More labels are still making the model better."],
    good: ["You can stop.", "Twice the labels would add little."],
    poor: ["Levelled off, but poor.", `Twice the labels would add little. ${CURES[inputs] ?? ""}`],
  }[reason.code];
  return [h("b", {}, title), " ", text];
}

/** Random items narrow the model's range and the estimates. A campaign decides for itself what to ask. */
export function auditControl({ auditLeft }) {
  if (session.money) return null;
  if (auditLeft) return h("p.muted", {}, `Checking: ${counted(auditLeft, "random item")} to go.`);
  const properties = { "data-key": "audit", disabled: session.isDrawingAudit, onclick: startAudit };
  return h("button", properties, "Check on random items");
}

async function startAudit() {
  session.isDrawingAudit = true;
  location.hash = "label";
  refresh();
  await settled();
  await post("audit", { tab: session.tab }).catch(({ message }) => refuse("The check did not start.", message));
  session.isDrawingAudit = false;
  chooseScope({}); // for a new hand
}
