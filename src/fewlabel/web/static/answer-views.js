// The history and the search: items with their answers, which keep up with everyone's work.

import { classesOf, presentLabel } from "./classes.js";
import { byId, h } from "./dom.js";
import { labelTags, shortened } from "./item.js";
import { ListView, hasAnswersToShow } from "./list-view.js";
import { refresh, session } from "./session.js";

const isOwn = (vote) => vote.who === session.tab.who;

class AnswerView extends ListView {
  isUpdating = false;
  sent = 0; // how many answers this tab had made when the rows were fetched

  loaded() {
    this.sent = session.sent;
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
      if (latest.has(row.id)) Object.assign(row, { label: undefined, votes: [] }, latest.get(row.id));
      latest.delete(row.id);
    }
    this.reply = { ...fresh, rows: [...latest.values(), ...kept] };
    if (isOwnChange && JSON.stringify(current?.label) !== shown) session.edition++; // as after a refused undo
    this.place = Math.max(this.reply.rows.indexOf(current), 0);
    refresh();
  }

  /** With votes, the picker marks the person's own answer. */
  target() {
    const target = super.target();
    const own = session.hasVotes && !target?.item.isSettled && target?.item.votes?.find(isOwn);
    return own ? { ...target, marked: own.label } : target;
  }

  verdict(row) {
    const { label, who, at, isSettled } = row;
    if (label === undefined) return h("span.muted", {}, session.hasVotes ? "Not answered by you" : "Not labelled");
    if (hasAnswersToShow(row)) {
      const rule = isSettled ? "Settled" : session.hasVotes ? "Consensus" : "Latest";
      return [h("span.muted", {}, rule), labelTags(shortened(label))];
    }
    const when = new Date(at).toLocaleString([], {
      month: "short",
      day: "numeric",
      hour: "numeric",
      minute: "2-digit",
    });
    const credit = [who, h("time", {}, who ? ` · ${when}` : when)];
    return [
      h("span.muted.credit", { title: `${who} ${when}`.trim() }, credit),
      label === null ? h("span.tag.skipped", {}, "Skipped") : labelTags(label),
    ];
  }
}

class HistoryView extends AnswerView {
  name = "history";
  loading = "Fetching the labels.";

  nothing() {
    return this.query.label === null
      ? [
          "No labels yet",
          `Each ${session.hasVotes ? "item that you answer" : "label and skip"} appears here, where you can correct it.`,
        ]
      : ["No such labels", "Choose “All labels” to see the others."];
  }

  load(query = {}) {
    return super.load("label" in query ? { renames: session.renames.length, ...query } : query);
  }

  /** The class that is chosen, under its present name. */
  get label() {
    return presentLabel(this.query.label, session.tab.task, this.query.renames);
  }

  fetch() {
    return super.fetch({ start: this.query.start, label: this.label });
  }

  tools() {
    const choices = [[null, "All labels"], ...classesOf(session.tab.task).map(({ name }) => [name, name])];
    return { label: this.label, choices: choices.length > 1 ? choices : [], ...this.paging(", newest first") };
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
