// The guidelines, how far the task has come, and what the model makes of it.

import { post } from "./api.js";
import { classesOf } from "./classes.js";
import { openRename } from "./dialogs.js";
import { amount, bar, byId, counted, figure, h, panel, percent, redraw } from "./dom.js";
import { doubtsInWords } from "./doubts-view.js";
import { taskName } from "./item.js";
import { chooseKind } from "./kinds.js";
import { guessesPanel, isOver, modelPanel } from "./model-panel.js";
import { refuse, session, settled, showOwnChange } from "./session.js";

const MANY = 10; // classes, above which the commonest come first

export function drawSidebar() {
  const { money, problem, kind, kinds, encoded } = session;
  const task = session.tasks.get(session.tab.task);
  const classes = classesOf(session.tab.task).filter(({ isBorrowed }) => !isBorrowed);
  const sidebar = byId("panels");
  const scrolled = sidebar.querySelector(".counts")?.scrollTop;
  const panels = () => [
    money && campaignPanel(task, money),
    modelPanel(task),
    doubtsPanel(task),
    guessesPanel(task),
    labelsPanel(task, classes),
  ];
  const shown = [task, classes, money, problem, kind, kinds, percent(encoded), isOver(), session.isDrawingAudit];
  redraw(sidebar, shown, task ? panels : () => h("div.card.skeleton"));
  if (scrolled) sidebar.querySelector(".counts")?.scrollTo(0, scrolled);
  drawGuidelines(classes.filter(({ hint }) => hint).map(({ name, hint }) => [name, hint]));
}

/** Apart from the panels, so that no answer scrolls it back. */
function drawGuidelines(described) {
  const { guidelines } = session;
  const description = ([name, hint]) => h("li", { dir: "auto" }, h("b", {}, name), " ", hint);
  redraw(
    byId("guidelines"),
    [guidelines, described],
    () =>
      (guidelines || described.length > 0) && [
        h("summary", {}, "Guidelines"),
        h(
          "div",
          {},
          guidelines && h("p.text", { dir: "auto" }, guidelines.trim()),
          h("ul", {}, described.map(description)),
        ),
      ],
  );
}

function campaignPanel(task, { budget, spent, promised }) {
  return panel(
    "campaign",
    "Campaign",
    task.name !== null && h("p", {}, h("span.muted", {}, "Current task "), h("b", {}, taskName(task.name))),
    figure(amount(Math.max(budget - spent, 0)), `left of ${amount(budget)}`),
    bar(spent / budget),
    spent > budget && h("p.error", {}, `The labels cost ${amount(spent - budget)} more than the budget. All are kept.`),
    promised > 0 && h("p.muted", {}, `${amount(promised)} of it is held for open items.`),
  );
}

function doubtsPanel({ doubts }) {
  const button = h("button", { "data-key": "doubts", onclick: () => (location.hash = "doubts") }, "Settle them");
  return doubts.count > 0 && panel("doubted", "Doubts", h("p", {}, doubtsInWords(doubts)), button);
}

function labelsPanel(task, classes) {
  if (classes.length > MANY && session.kind !== "ordered") classes = classes.toSorted((a, b) => b.count - a.count);
  const skipped = task.skipped ? `, and ${amount(task.skipped)} skipped` : "";
  const most = Math.max(1, ...classes.map(({ count }) => count));
  const row = ({ name, count }) =>
    h(
      "li",
      {},
      h(
        "button",
        { "data-key": `class ${name}`, title: `Rename or merge ${name}`, onclick: () => openRename(task, name) },
        h("span.name", { dir: "auto" }, name),
        bar(count / most),
        h("span.count", {}, amount(count)),
      ),
    );
  return panel(
    "labels",
    "Labels",
    figure(amount(task.labelled), `of ${counted(task.items, "item")}${skipped}`),
    classes.length > 0 && [
      h("ul.counts", {}, classes.map(row)),
      h("p.muted", {}, "Choose a class to rename or merge it."),
    ],
    task.merge && h("button", { onclick: () => unmerge(task) }, `Undo the merge of “${task.merge.old}”`),
    session.labelled > 0 && otherKind(),
  );
}

async function unmerge({ name, merge }) {
  await settled();
  await post("unmerge", { tab: { ...session.tab, task: name }, number: merge.number }).catch(({ message }) =>
    refuse("The merge was not undone.", message),
  );
  await showOwnChange();
}

/** Labels such as ratings can be either classes or numbers. */
function otherKind() {
  const [kind, text] = session.kind === "number" ? ["classes", "classes"] : ["number", "numbers"];
  const isFew = session.kind !== "number" || session.labelled <= MANY;
  const button = h("button.quiet", { onclick: () => chooseKind(kind) }, `Treat these labels as ${text}`);
  return isFew && session.kinds.includes(kind) && button;
}
