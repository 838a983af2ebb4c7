// What the labels say of the pool, what a target costs, and how accurate the people are.

import { pool, post } from "./api.js";
import { intervalTable, tradeOff } from "./charts.js";
import { classesOf } from "./classes.js";
import { amount, byId, counted, h, percent, redraw, setText } from "./dom.js";
import { auditControl } from "./model-panel.js";
import { refresh, session, settled } from "./session.js";

const MEANINGS = {
  recall: "Catch this share of the class, and flag as few items as that allows.",
  precision: "Be right on this share of the items that are given the class.",
  accuracy: "Be right on this share of the items that are answered, and leave the rest to people.",
};
const form = byId("target").querySelector("form");
// By route: the `reply` or the `failure`, or neither while it loads.
const found = { estimate: {}, promises: {}, team: {} };
let [by, columns, revision] = [null, [], 0];

async function load(route) {
  const mine = (found[route] = {});
  refresh();
  await settled();
  await post(route, { tab: session.tab, by }).then(
    (reply) => (mine.reply = reply),
    ({ message }) => (mine.failure = message),
  );
  columns = found.estimate.reply?.columns ?? columns;
  refresh();
}

/** Only when asked, since the model has items to choose as well. */
function loadAll() {
  revision = null;
  Object.keys(found).forEach(load);
}

const loaded = ({ reply, failure }, build) =>
  failure ? h("p", {}, failure) : reply === undefined ? h("p.muted.working", {}, "Working it out.") : build(reply);

export const resultsView = {
  open: loadAll,

  target: () => null,

  draw() {
    const task = session.tasks.get(session.tab.task);
    if (session.ready && !session.unsent.length) revision ??= session.revision;
    const isStale = revision !== null && revision < session.revision;
    const update = [h("span.muted", {}, "There are new answers."), h("button", { onclick: loadAll }, "Update")];
    redraw(byId("toolbar"), ["results", isStale], () => isStale && update);
    redraw(byId("stage"), "results", () => null);
    redraw(byId("estimate"), [found.estimate, columns, session.kind, task?.auditLeft], () => estimate(task));
    redraw(byId("team"), found.team.reply, () => found.team.reply && team(found.team.reply));
    drawTarget();
  },
};

function estimate(task) {
  const onchange = ({ target }) => {
    by = columns[target.selectedIndex - 1] ?? null;
    load("estimate");
  };
  const option = (name) => h("option", { selected: name === by }, `By ${name}`);
  const properties = { "aria-label": "Groups", "data-key": "by", onchange };
  return [
    h("h2", {}, session.kind === "number" ? "The pool's mean" : "Shares of the pool"),
    columns.length > 0 && h("select", properties, h("option", {}, "Overall"), columns.map(option)),
    loaded(found.estimate, ({ header, rows, notes }) => [
      intervalTable(header, rows),
      notes.map((note) => h("p.muted", {}, note)),
    ]),
    task && auditControl(task),
  ];
}

function drawTarget() {
  const { measure, name, clear } = form.elements;
  const [names, chosen] = [classesOf(session.tab.task).map((entry) => entry.name), name.value];
  byId("target").hidden = session.kind === "number";
  redraw(name, names, () => names.map((value) => h("option", { value, selected: value === chosen }, value)));
  name.hidden = name.disabled = measure.value === "accuracy";
  clear.hidden = found.promises.reply?.length === 0;
  setText(byId("target-meaning"), MEANINGS[measure.value]);
  const promise = (each) => [
    h(each.threshold === null ? "p.advice" : "p.advice.enough", {}, each.words),
    each.curve.length > 1 && tradeOff(each),
  ];
  redraw(byId("promises"), found.promises, () => loaded(found.promises, (promises) => promises.map(promise)));
}

async function setTarget(target) {
  await settled();
  const failure = await post("target", target).catch((failure) => failure);
  setText(byId("target-error"), failure?.message ?? "");
  if (!failure) load("promises");
}

form.onchange = refresh;
form.elements.clear.onclick = () => setTarget({});
form.onsubmit = (event) => {
  event.preventDefault();
  const { measure, name, percent } = form.elements;
  setTarget({ measure: measure.value, name: name.value, value: Number(`${percent.valueAsNumber}e-2`) });
};

function team({ labellers, alpha, shared, confused }) {
  const row = ({ who, answers, accuracy, low, high }) => ({
    cells: [who || pool.name, amount(answers), percent(accuracy), `${percent(low)} to ${percent(high)}`],
    ends: [accuracy, low, high],
  });
  const pairs = confused.map(([one, other, times]) => `“${one}” with “${other}” (${times})`);
  const agreement = `on ${counted(shared, "item")} with several answers. It is 1 if people always agree, and 0 by chance.`;
  return [
    h("h2", {}, "The people who label"),
    intervalTable(["who", "answers", "accuracy", "90% interval"], labellers.map(row)),
    alpha !== null && h("p", {}, `Krippendorff's alpha is ${alpha.toFixed(2)} ${agreement}`),
    pairs.length > 0 && h("p", {}, `People confuse ${pairs.join(", ")}.`),
  ];
}
