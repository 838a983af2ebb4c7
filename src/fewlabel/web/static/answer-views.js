// The history and the search: items with their answers, which keep up with everyone's work.

import { post } from "./api.js";
import { classesOf } from "./classes.js";
import { byId, h } from "./dom.js";
import { labelTags } from "./item.js";
import { ListView } from "./list-view.js";
import { refresh, session } from "./session.js";

const SUSPECTS = 0; // in place of a class, whose name is never a number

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

  verdict({ label, who, at, looksLike }) {
    if (label === undefined) return h("span.muted", {}, "Not labelled");
    const when = new Date(at).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
    const credit = [who, when].filter(Boolean).join(" · ");
    return [
      h("span.muted.credit", { title: credit }, looksLike ? `Looks like “${looksLike}”` : credit),
      label === null ? h("span.tag.skipped", {}, "Skipped") : labelTags(label),
    ];
  }
}

class HistoryView extends AnswerView {
  name = "history";
  loading = "Fetching the labels.";

  nothing() {
    return this.query.label === null
      ? ["No labels yet", "Each label and skip appears here, where you can correct it."]
      : ["No such labels", "Choose “All classes” to see the others."];
  }

  fetch() {
    return this.query.label === SUSPECTS ? post("suspects", { tab: session.tab, start: this.query.start }) : super.fetch();
  }

  tools() {
    const { label } = this.query;
    const classes = classesOf(session.tab.task).map(({ name }) => [name, name]);
    const hasSuspects = label === SUSPECTS || session.tasks.get(session.tab.task)?.insight?.suspectCount;
    const choices = [[null, "All classes"], ...(hasSuspects ? [[SUSPECTS, "Labels that look wrong"]] : []), ...classes];
    return { label, choices: classes.length ? choices : [], ...this.paging(label === SUSPECTS ? "" : ", newest first") };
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

export function showSuspects() {
  const show = () => historyView.load({ label: SUSPECTS, start: 0 });
  if (location.hash === "#history") return show();
  addEventListener("hashchange", show, { once: true }); // after the view has opened
  location.hash = "history";
}

byId("search").onsubmit = (event) => {
  event.preventDefault();
  byId("words").blur(); // the keys are for labelling again
  searchView.load({ words: byId("words").value.trim(), start: 0 });
};
