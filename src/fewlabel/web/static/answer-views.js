// The history and the search: items with their answers, which keep up with everyone's work.

import { classesOf } from "./classes.js";
import { byId, h } from "./dom.js";
import { labelTags } from "./item.js";
import { ListView } from "./list-view.js";
import { refresh, session } from "./session.js";

class AnswerView extends ListView {
  isUpdating = false;

  /** Rows keep their places, so that none moves from under a hand. New ones come above them. */
  async keepUp() {
    const { reply, loads } = this;
    if (this.isUpdating || reply.revision >= session.revision || session.unsent.length) return;
    const sent = session.sent;
    this.isUpdating = true;
    const fresh = await this.fetch().catch(() => null);
    this.isUpdating = false;
    if (!fresh || loads !== this.loads || sent !== session.sent) return;
    const current = reply.rows[this.place];
    const latest = new Map(fresh.rows.map((row) => [row.id, row]));
    const kept = reply.rows.filter((row) => latest.has(row.id) || row === current);
    for (const row of kept) {
      if (latest.has(row.id)) Object.assign(row, { label: undefined }, latest.get(row.id));
      latest.delete(row.id);
    }
    this.reply = { ...fresh, rows: [...latest.values(), ...kept] };
    this.place = Math.max(this.reply.rows.indexOf(current), 0);
    refresh();
  }

  verdict({ label, who, at }) {
    if (label === undefined) return h("span.muted", {}, "Not labelled");
    const when = new Date(at).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
    const credit = [who, when].filter(Boolean).join(" · ");
    return [
      h("span.muted.credit", { title: credit }, credit),
      label === null ? h("span.tag.skipped", {}, "Skipped") : labelTags(label),
    ];
  }
}

class HistoryView extends AnswerView {
  name = "history";
  loading = "Fetching the labels.";
  nothing = () => ["No labels yet", "Each label and skip appears here, where you can correct it."];

  tools() {
    const classes = classesOf(session.seat.task).map(({ name }) => [name, name]);
    const choices = classes.length ? [[null, "All classes"], ...classes] : [];
    return { label: this.query.label, choices, ...this.paging(", newest first") };
  }
}

class SearchView extends AnswerView {
  name = "search";
  loading = "Looking through the pool.";
  query = { words: "" };

  nothing() {
    return this.query.words
      ? ["Nothing found", `No item has all the words of “${this.query.words}”.`]
      : ["Search the pool", "Type some words and press Enter. The items that have them all can be labelled here."];
  }

  open() {
    super.open();
    byId("words").focus();
  }

  give(pairs, how) {
    super.give(pairs, how);
    this.move(1);
  }

  tools() {
    return this.paging("");
  }
}

export const historyView = new HistoryView();
export const searchView = new SearchView();

byId("search").onsubmit = (event) => {
  event.preventDefault();
  byId("words").blur(); // the keys are for labelling again
  searchView.load({ words: byId("words").value.trim(), start: 0 });
};
