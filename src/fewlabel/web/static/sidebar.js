// How far the task has come, and what the model makes of it.

import { post } from "./api.js";
import { classesOf } from "./classes.js";
import { openRename } from "./dialogs.js";
import { amount, bar, byId, counted, h, percent, redraw, rounded } from "./dom.js";
import { refresh, session } from "./session.js";

const MANY = 10; // classes, above which the commonest come first

let audit = { isDrawing: false, failure: "" };

const isOver = () => ["done", "spent"].includes(session.empty);
const panel = (id, title, ...children) => h("section.card.panel", { id }, h("h2", {}, title), children);
const figure = (value, caption) => h("p.figure", {}, h("b", {}, value), " ", h("span", {}, caption));

export function drawSidebar() {
  const { money, problem } = session;
  const task = session.tasks.get(session.seat.task);
  const classes = classesOf(session.seat.task);
  const sidebar = byId("sidebar");
  const scrolled = sidebar.querySelector(".counts")?.scrollTop;
  redraw(sidebar, [task, classes, money, problem, isOver(), audit], () =>
    task ? [money && campaignPanel(task, money), modelPanel(task), labelsPanel(task, classes)] : h("div.card.skeleton"),
  );
  if (scrolled) sidebar.querySelector(".counts")?.scrollTo(0, scrolled);
}

function campaignPanel(task, { budget, spent, promised }) {
  return panel(
    "campaign",
    "Campaign",
    task.name !== null && h("p", {}, h("span.muted", {}, "Current task "), h("b", {}, task.name)),
    figure(amount(Math.max(budget - spent, 0)), `left of ${amount(budget)}`),
    bar(spent / budget),
    promised > 0 && h("p.muted", {}, `${amount(promised)} of it is held for open items.`),
  );
}

function labelsPanel(task, classes) {
  if (classes.length > MANY) classes.sort((a, b) => b.count - a.count);
  const most = Math.max(1, ...classes.map(({ count }) => count));
  const row = ({ name, count }) =>
    h(
      "li",
      {},
      h(
        "button",
        { "data-key": `class ${name}`, title: `Rename or merge ${name}`, onclick: () => openRename(task, name, count) },
        h("span.name", { dir: "auto" }, name),
        bar(count / most),
        h("span.count", {}, amount(count)),
      ),
    );
  return panel(
    "labels",
    "Labels",
    figure(amount(task.labelled), `of ${counted(task.items, "item")}`),
    classes.length > 0 && [
      h("ul.counts", {}, classes.map(row)),
      h("p.muted", {}, "Choose a class to rename or merge it."),
    ],
  );
}

function modelPanel(task) {
  const { insight } = task;
  if (session.problem) {
    return panel(
      "model",
      "Model",
      h("p.error", {}, session.problem),
      h("p.muted", {}, "Labels are still saved, and items come in random order."),
    );
  }
  if (!insight)
    return panel(
      "model",
      "Model",
      h("p.muted.working", {}, "Reading the items. Until that is done, they come in random order."),
    );
  const { sure, sureAbove, spread, accuracy, advice, enough } = insight;
  return panel(
    "model",
    "Model",
    sure !== null && [figure(percent(sure), `of items are ${percent(sureAbove)} sure or more`), bar(sure)],
    spread !== null && figure(`± ${rounded(spread, 2)}`, "for a typical prediction"),
    accuracy && [
      figure(percent(accuracy.value), "accurate"),
      h(
        "p.muted",
        {},
        `90% interval: ${percent(accuracy.low)} to ${percent(accuracy.high)}, from ${counted(accuracy.items, "random item")}.`,
      ),
    ],
    sure !== null && !session.money && auditControl(task),
    !isOver() && h(enough ? "p.advice.enough" : "p.advice", {}, advice),
  );
}

function auditControl(task) {
  if (task.auditLeft) return h("p.muted", {}, `Checking accuracy: ${counted(task.auditLeft, "item")} to go.`);
  const text = task.insight.accuracy ? "Check more random items" : "Check accuracy on random items";
  return [
    h("button", { "data-key": "audit", disabled: audit.isDrawing, onclick: drawAudit }, text),
    audit.failure && h("p.error", {}, audit.failure),
  ];
}

async function drawAudit() {
  audit = { isDrawing: true, failure: "" };
  refresh();
  const failure = await post("audit", { seat: session.seat }).then(
    () => "",
    ({ message }) => message,
  );
  audit = { isDrawing: false, failure };
  location.hash = "label";
  refresh();
}
