// The review and the history: a list of items, with the picker aimed at one of them.

import { post } from "./api.js";
import { classesOf } from "./classes.js";
import { amount, byId, counted, h, notice, redraw } from "./dom.js";
import { guessText, guessedLabel, hasImage, itemContent } from "./item.js";
import { answer, refresh, session, settled } from "./session.js";

const RETRY_MILLISECONDS = 3000;

class ListView {
  query = { label: null };
  reply = null;
  failure = null;
  isLoading = false;
  place = 0;
  loads = 0;

  open() {
    this.reply = null;
    this.load({ label: null, start: 0 });
  }

  close() {
    this.loads++;
  }

  async load(query = {}) {
    const mine = ++this.loads;
    Object.assign(this.query, query);
    this.isLoading = true;
    refresh();
    await settled();
    const outcome = await post(this.name, { seat: session.seat, ...this.query }).then(
      (reply) => ({ reply, failure: null }),
      (failure) => ({ reply: null, failure }),
    );
    if (mine !== this.loads) return;
    Object.assign(this, outcome, { place: 0, isLoading: false });
    if (this.failure) setTimeout(() => mine === this.loads && this.load(), RETRY_MILLISECONDS);
    refresh();
  }

  get rows() {
    return this.isLoading ? [] : (this.reply?.rows ?? []);
  }

  move(step) {
    this.place = Math.max(0, Math.min(this.place + step, this.rows.length - 1));
    refresh();
    byId("stage").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  target() {
    const item = this.rows[this.place];
    return item ? { item, marked: item.label, pick: (label) => this.give(item, label) } : null;
  }

  give(row, label) {
    const before = { label: row.label, who: row.who, at: row.at };
    Object.assign(row, { label, who: session.seat.who, at: new Date().toISOString() });
    answer(row, label, this.name, () => {
      Object.assign(row, before);
      if (this.rows.includes(row)) this.place = this.rows.indexOf(row);
    });
  }

  draw() {
    const { reply, rows, failure, isLoading } = this;
    const tools = reply && this.tools();
    redraw(byId("toolbar"), [this.name, tools], () => tools && this.toolbar(tools));
    if (!rows.length) {
      const text = failure
        ? ["idle", "Not available yet", failure.message]
        : isLoading
          ? ["busy", "Loading", this.loading]
          : ["idle", ...this.nothing];
      return redraw(byId("stage"), text, () => notice(...text));
    }
    const list = hasImage(rows[0]) ? "ol.rows.pictures" : "ol.rows";
    redraw(byId("stage"), [this.name, this.loads], () =>
      h(
        list,
        {},
        rows.map((row, place) => this.row(row, place)),
      ),
    );
    byId("stage")
      .querySelectorAll(".row")
      .forEach((element, place) => {
        element.ariaCurrent = place === this.place;
        redraw(element.lastChild, [rows[place].label, rows[place].at], () => this.verdict(rows[place]));
      });
  }

  row(item, place) {
    const onclick = (event) => !event.target.closest("button") && this.move(place - this.place);
    return h("li.row", { "data-id": item.id, onclick }, itemContent(item), h("div.verdict"));
  }

  toolbar({ choices, label, summary, earlier, later }) {
    const option = ([name, text]) => h("option", { selected: name === label }, text);
    const onchange = (event) => this.load({ label: choices[event.target.selectedIndex][0], start: 0 });
    const turn = (text, step, enabled) =>
      h("button.quiet", { "data-key": `turn ${step}`, disabled: !enabled, onclick: () => this.turn(step) }, text);
    return [
      choices.length > 0 && h("select", { "aria-label": "Class", "data-key": "class", onchange }, choices.map(option)),
      h("span.muted", {}, summary),
      (earlier || later) && h("div", {}, turn("Previous", -1, earlier), turn("Next", 1, later)),
    ];
  }
}

class ReviewView extends ListView {
  name = "review";
  loading = "The model is predicting every item.";
  nothing = [
    "No predictions to review",
    "Unlabelled items appear here once the model has labels of two classes, or two numbers.",
  ];

  target() {
    const target = super.target();
    return target && { ...target, confirm: () => target.pick(guessedLabel(target.item.guess)) };
  }

  give(row, label) {
    super.give(row, label);
    const next = [...this.rows.slice(this.rows.indexOf(row)), ...this.rows].find((other) => other.label === undefined);
    if (next) this.move(this.rows.indexOf(next) - this.place);
    else this.load({ label: this.reply.label });
  }

  turn(step) {
    const classes = this.reply?.classes ?? [];
    const next = classes[classes.findIndex(({ name }) => name === this.reply.label) + step];
    if (next) this.load({ label: next.name });
  }

  tools() {
    const { classes, label, total } = this.reply;
    return (
      total > 0 && {
        label,
        choices: classes.map(({ name, count }) => [name, `${name} (${amount(count)})`]),
        summary: `${counted(total, "prediction")}, least sure first`,
        earlier: classes.length > 0 && label !== classes[0].name,
        later: classes.length > 0 && label !== classes.at(-1).name,
      }
    );
  }

  verdict(row) {
    const guessed = guessedLabel(row.guess);
    if (row.label !== undefined) {
      return [
        h("span.muted", {}, row.label === guessed ? "Confirmed" : "Fixed"),
        h("span.tag.given", {}, String(row.label)),
      ];
    }
    return [
      h("span.muted", {}, guessText(row.guess)),
      h("button", { tabIndex: -1, onclick: () => this.give(row, guessed) }, "Confirm"),
    ];
  }
}

class HistoryView extends ListView {
  name = "history";
  loading = "Fetching the labels.";
  nothing = ["No labels yet", "Each label and skip appears here, where you can correct it."];

  turn(step) {
    const { start, size, total } = this.reply ?? {};
    if (start + step * size >= 0 && start + step * size < total) this.load({ start: start + step * size });
  }

  tools() {
    const { start, size, total } = this.reply;
    const classes = classesOf(session.seat.task).map(({ name }) => [name, name]);
    return {
      label: this.query.label,
      choices: classes.length ? [[null, "All classes"], ...classes] : [],
      summary: total
        ? `${amount(start + 1)} to ${amount(Math.min(start + size, total))} of ${amount(total)}, newest first`
        : "",
      earlier: start > 0,
      later: start + size < total,
    };
  }

  verdict({ label, who, at }) {
    const when = new Date(at).toLocaleString([], {
      month: "short",
      day: "numeric",
      hour: "numeric",
      minute: "2-digit",
    });
    return [
      h("span.muted", {}, [who, when].filter(Boolean).join(" · ")),
      label === null ? h("span.tag.skipped", {}, "Skipped") : h("span.tag", {}, String(label)),
    ];
  }
}

export const reviewView = new ReviewView();
export const historyView = new HistoryView();
