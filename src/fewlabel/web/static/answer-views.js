// The history and the search: items with their answers, which keep up with everyone's work.

import { post } from "./api.js";
import { classesOf, presentLabel } from "./classes.js";
import { byId, h } from "./dom.js";
import { labelTags } from "./item.js";
import { ListView } from "./list-view.js";
import { refresh, session } from "./session.js";

// In place of a class, whose name is never a number.
export const [SUSPECTS, DISPUTED] = [0, 1];
const ROUTES = ["suspects", "disputed"];

const vote = ({ who, label }) => h("li", {}, h("span.muted.credit", {}, who), labelTags(label));

class AnswerView extends ListView {
  isUpdating = false;
  sent = 0; // how many answers this tab had made when the rows were fetched

  loaded() {
    this.sent = session.sent;
  }

  /** A row may be of another task than the tab's, whose classes come with it. */
  async fetch() {
    const reply = await this.request();
    if (reply.renames === session.renames.length) for (const task of reply.tasks) session.tasks.set(task.name, task);
    return reply;
  }

  request() {
    return super.fetch();
  }

  /** Rows keep their places, so that none moves from under a hand. New ones come above them. */
  async keepUp() {
    const [{ reply, loads }, { sent }] = [this, session];
    const isOwnChange = this.sent !== sent;
    const isBehind = isOwnChange || reply.revision < session.revision || reply.renames < session.renames.length;
    if (this.isUpdating || !isBehind || session.unsent.length) return;
    this.isUpdating = true;
    const fresh = await this.fetch().catch(() => null);
    this.isUpdating = false;
    if (!fresh || loads !== this.loads || sent !== session.sent) return;
    this.sent = sent;
    const current = reply.rows[this.place];
    const shown = JSON.stringify(current?.label);
    const latest = new Map(fresh.rows.map((row) => [row.id, row]));
    const kept = reply.rows.filter((row) => latest.has(row.id) || row === current);
    for (const row of kept) {
      if (latest.has(row.id)) Object.assign(row, { label: undefined }, latest.get(row.id));
      latest.delete(row.id);
    }
    this.reply = { ...fresh, rows: [...latest.values(), ...kept] };
    if (isOwnChange && JSON.stringify(current?.label) !== shown) session.edition++; // as after a refused undo
    this.place = Math.max(this.reply.rows.indexOf(current), 0);
    refresh();
  }

  verdict({ label, who, at, looksLike, votes }) {
    if (label === undefined) return h("span.muted", {}, "Not labelled");
    if (votes) return [h("span.tag.disputed", {}, "Disputed"), h("ul.votes", {}, votes.map(vote))];
    const when = new Date(at).toLocaleString([], {
      month: "short",
      day: "numeric",
      hour: "numeric",
      minute: "2-digit",
    });
    const credit = [who, h("time", {}, who ? ` · ${when}` : when)];
    return [
      h("span.muted.credit", { title: `${who} ${when}`.trim() }, looksLike ? `Looks like “${looksLike}”` : credit),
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
      : ["No such labels", "Choose “All labels” to see the others."];
  }

  load(query = {}) {
    return super.load("label" in query ? { renames: session.renames.length, ...query } : query);
  }

  /** The class that is chosen, under its present name. */
  get label() {
    return presentLabel(this.query.label, session.tab.task, this.query.renames);
  }

  request() {
    const { label, query } = this;
    const body = { tab: session.tab, start: query.start };
    return typeof label === "number" ? post(ROUTES[label], body) : post("history", { ...body, label });
  }

  tools() {
    const { label } = this;
    const task = session.tasks.get(session.tab.task);
    const choices = [
      [null, "All labels"],
      (label === SUSPECTS || task?.insight?.suspectCount > 0) && [SUSPECTS, "Labels that look wrong"],
      (label === DISPUTED || task?.disputed > 0) && [DISPUTED, "Disputed"],
      ...classesOf(session.tab.task).map(({ name }) => [name, name]),
    ].filter(Boolean);
    return {
      label,
      choices: choices.length > 1 ? choices : [],
      ...this.paging(label === SUSPECTS ? "" : ", newest first"),
    };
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

/** Opens the history at `SUSPECTS` or `DISPUTED`. */
export function showHistory(label) {
  const show = () => historyView.load({ label, start: 0 });
  if (location.hash === "#history") return show();
  addEventListener("hashchange", show, { once: true }); // after the view has opened
  location.hash = "history";
}

byId("search").onsubmit = (event) => {
  event.preventDefault();
  byId("words").blur(); // the keys are for labelling again
  searchView.load({ words: byId("words").value.trim(), start: 0 });
};
