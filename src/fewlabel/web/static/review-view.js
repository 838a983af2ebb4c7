// The model's predictions, to confirm one by one or by the screenful.

import { amount, byId, counted, h } from "./dom.js";
import { guessText, guessedLabel, hasImage, labelTags } from "./item.js";
import { QueueView, isOpen } from "./list-view.js";
import { ifMeant } from "./pace.js";
import { ownTicks } from "./picker.js";
import { session } from "./session.js";

class ReviewView extends QueueView {
  name = "review";
  loading = "The model is predicting every item.";

  nothing() {
    return this.reply?.withheld
      ? [
          "The rest are with others",
          `Other people are reviewing the last ${counted(this.reply.withheld, "prediction")}.`,
        ]
      : [
          "No predictions to review",
          "Unlabelled items appear here once the model has labels of two classes, or two numbers.",
        ];
  }

  /** The predictions stay as they were when the view opened, so that each row comes once. */
  open() {
    this.query.anew = true;
    super.open();
  }

  loaded() {
    if (this.reply) this.query = { label: this.reply.label, start: this.reply.cursor, anew: false };
    super.loaded();
  }

  guessed(row) {
    return this.present(guessedLabel(row.guess));
  }

  target() {
    const target = super.target();
    return target && isOpen(target.item)
      ? { ...target, guess: target.item.guess, suggestion: this.guessed(target.item) }
      : target;
  }

  confirm(rows) {
    const labelOf = (row) => (row === this.rows[this.place] && ownTicks()) || this.guessed(row);
    const pairs = rows.filter(isOpen).map((row) => [row, labelOf(row)]);
    if (pairs.length) this.give(pairs, { renames: session.renames.length });
  }

  /** Confirms what a person can have seen: rows that are whole on the screen, with their pictures loaded. */
  shiftEnter() {
    const list = byId("stage").querySelector(".rows");
    if (!list) return;
    const { top, bottom } = list.getBoundingClientRect();
    const isInSight = (element, row) => {
      const box = element.getBoundingClientRect();
      const isLoaded = !hasImage(row) || element.querySelector("img")?.naturalWidth > 0;
      return isLoaded && box.top >= Math.max(top, 0) - 1 && box.bottom <= Math.min(bottom, innerHeight) + 1;
    };
    this.confirm(this.rows.filter((row, place) => isInSight(list.children[place], row)));
    const next = list.querySelector("[aria-current=true]");
    if (next) list.scrollBy(0, next.getBoundingClientRect().top - top - 4);
  }

  /** To the next part of this class, and then to the next class. */
  turn(step) {
    if (!this.reply || this.isLoading) return;
    const { classes, label, earlier, later } = this.reply;
    const next = classes[classes.findIndex(({ name }) => name === label) + step];
    const start = step > 0 ? later : earlier;
    if (start !== null) this.load({ start });
    else if (next) this.load({ label: next.name, start: 0 });
  }

  tools() {
    const { classes, label, total } = this.reply;
    const { summary, earlier, later } = this.paging(", least sure first");
    return (
      total > 0 && {
        label,
        choices: classes.map(({ name, count }) => [name, `${this.present(name) || "No tag"} (${amount(count)})`]),
        summary,
        earlier: earlier || (classes.length > 0 && label !== classes[0].name),
        later: later || (classes.length > 0 && label !== classes.at(-1).name),
      }
    );
  }

  toolbar(tools) {
    const onclick = ifMeant(() => this.shiftEnter());
    const button = h(
      "button.primary",
      { "data-key": "screenful", onclick },
      "Confirm all in sight ",
      h("kbd", {}, "⇧ ↵"),
    );
    return super.toolbar(tools, button);
  }

  verdict(row) {
    const guessed = this.guessed(row);
    if (!isOpen(row)) {
      const isSame = JSON.stringify(row.label) === JSON.stringify(guessed);
      return [h("span.muted", {}, isSame ? "Confirmed" : "Fixed"), labelTags(row.label, ".given")];
    }
    return [
      Array.isArray(guessed) ? labelTags(guessed) : h("span.muted", {}, guessText(row.guess)),
      h("button", { tabIndex: -1, onclick: ifMeant(() => this.confirm([row])) }, "Confirm"),
    ];
  }
}

export const reviewView = new ReviewView();
