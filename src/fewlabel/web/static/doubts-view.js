// Labels that look wrong, and items that people differ on. Any answer here settles its item.

import { counted, h, percent } from "./dom.js";
import { labelTags, labelText, shortened } from "./item.js";
import { QueueView, isOpen } from "./list-view.js";
import { ifMeant } from "./pace.js";
import { session } from "./session.js";

/** "3 labels are in doubt, and about 2 of them are wrong." */
export function doubtsInWords({ count, wrong }) {
  const verb = (number) => (number === 1 ? "is" : "are");
  const guess = wrong ? `, and about ${wrong} of them ${verb(wrong)} wrong` : ", though probably none is wrong";
  return `${counted(count, "label")} ${verb(count)} in doubt${wrong === null || count === 1 ? "" : guess}.`;
}

const count = () => session.tasks.get(session.tab.task)?.doubts.count;

class DoubtsView extends QueueView {
  name = "doubts";
  loading = "Fetching the labels that are in doubt.";

  nothing() {
    return [
      "No label is in doubt",
      "Labels that look wrong, and items that people differ on, come here to be settled.",
    ];
  }

  loaded() {
    super.loaded();
    this.count = count();
  }

  keepUp() {
    if (!this.rows.length && count() !== this.count) this.load({ start: 0 });
    else super.keepUp();
  }

  /** The label that a row has, and the likelier one if there is any. */
  choices({ label, likelier, task, votes }) {
    const isGiven = votes.some((vote) => vote.label === label);
    return [isGiven ? label : shortened(label), shortened(likelier)].map((choice) => this.present(choice, task));
  }

  target() {
    const target = super.target();
    if (!target || !isOpen(target.item)) return target;
    const [label] = this.choices(target.item);
    return { ...target, marked: label, suggestion: label };
  }

  settle(row, label) {
    if (isOpen(row) && label !== null) this.give([[row, label]], { renames: session.renames.length });
  }

  shiftEnter() {
    const row = this.rows[this.place];
    if (row) this.settle(row, this.choices(row)[1]);
  }

  tools() {
    const { total, wrong } = this.reply;
    return { ...this.paging(""), summary: total ? doubtsInWords({ count: total, wrong }) : "" };
  }

  verdict(row) {
    if (!isOpen(row)) return [h("span.muted", {}, "Settled"), labelTags(row.label, ".given")];
    const [label, likelier] = this.choices(row);
    const button = (verb, choice, key) =>
      h(
        "button",
        { tabIndex: -1, onclick: ifMeant(() => this.settle(row, choice)) },
        h("span", {}, `${verb} `, h("b", {}, labelText(choice))),
        h("kbd", {}, key),
      );
    return [
      h("span.muted", {}, row.doubt >= 0.01 && `${percent(row.doubt)} doubt`),
      h("div.choices", {}, button("Keep", label, "↵"), likelier !== null && button("Take", likelier, "⇧ ↵")),
    ];
  }
}

export const doubtsView = new DoubtsView();
