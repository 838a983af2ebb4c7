// The model's predictions, to confirm one by one or by the screenful.

import { amount, byId, counted, h } from "./dom.js";
import { guessText, guessedLabel, hasImage, labelTags } from "./item.js";
import { ListView } from "./list-view.js";
import { ifMeant, startGlance } from "./pace.js";
import { session, settled } from "./session.js";

const isOpen = (row) => row.label === undefined;

class ReviewView extends ListView {
  name = "review";
  loading = "The model is predicting every item.";

  nothing() {
    return this.reply?.withheld
      ? ["The rest are with others", `Other people are reviewing the last ${counted(this.reply.withheld, "prediction")}.`]
      : [
          "No predictions to review",
          "Unlabelled items appear here once the model has labels of two classes, or two numbers.",
        ];
  }

  loaded() {
    startGlance();
    if (this.reply) Object.assign(this.query, { label: this.reply.label, start: this.reply.start });
  }

  keepUp() {
    if (this.reply.renames < session.renames.length) this.load();
  }

  target() {
    const target = super.target();
    return target && { ...target, confirm: () => this.confirm([target.item]) };
  }

  confirm(rows) {
    const pairs = rows.filter(isOpen).map((row) => [row, guessedLabel(row.guess)]);
    if (pairs.length) this.give(pairs, { confirms: true, renames: this.reply.renames });
  }

  /** Only what a person can have seen: rows that are whole on the screen, with their pictures loaded. */
  confirmScreenful() {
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

  async give(pairs, how) {
    super.give(pairs, how);
    const [rows, loads] = [this.rows, this.loads];
    const next = [...rows.slice(rows.indexOf(pairs.at(-1)[0])), ...rows].find(isOpen);
    if (next) return this.move(rows.indexOf(next) - this.place);
    await settled(); // until when the answer may be taken back
    if (loads === this.loads && !rows.some(isOpen)) this.load();
  }

  /** To the next part of this class, and then to the next class. */
  turn(step) {
    if (!this.reply || this.isLoading) return;
    const { classes, label, start, size, total, rows } = this.reply;
    const next = classes[classes.findIndex(({ name }) => name === label) + step];
    // What has been answered has left the list, and moved the rest up.
    if (step > 0 && start + size < total) this.load({ start: start + rows.filter(isOpen).length });
    else if (step < 0 && start > 0) this.load({ start: Math.max(start - size, 0) });
    else if (next) this.load({ label: next.name, start: 0 });
  }

  tools() {
    const { classes, label, total } = this.reply;
    const { summary, earlier, later } = this.paging(", least sure first");
    return (
      total > 0 && {
        label,
        choices: classes.map(({ name, count }) => [name, `${name || "No tag"} (${amount(count)})`]),
        summary,
        earlier: earlier || (classes.length > 0 && label !== classes[0].name),
        later: later || (classes.length > 0 && label !== classes.at(-1).name),
      }
    );
  }

  toolbar(tools) {
    const onclick = ifMeant(() => this.confirmScreenful());
    const button = h("button.primary", { "data-key": "screenful", onclick }, "Confirm all in sight ", h("kbd", {}, "⇧ ↵"));
    return super.toolbar(tools, button);
  }

  verdict(row) {
    const guessed = guessedLabel(row.guess);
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
