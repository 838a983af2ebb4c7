// A list of items, with the picker aimed at one of them.

import { pool, post } from "./api.js";
import { presentLabel } from "./classes.js";
import { amount, byId, h, notice, redraw } from "./dom.js";
import { hasImage, itemContent, labelText, taskName } from "./item.js";
import { startGlance } from "./pace.js";
import { answer, refresh, session, settled } from "./session.js";

const RETRY_MILLISECONDS = 3000;

const vote = ({ who, label }) => h("li", {}, `${who || pool.name}: `, h("b", {}, labelText(label)));
const note = ({ who, text }) => h("p.remark", { dir: "auto" }, h("b", {}, who), " ", text);

/** False if the row's label is its only answer. */
export const hasAnswersToShow = ({ votes = [], label }) =>
  votes.length > 1 || votes.some((vote) => String(vote.label) !== String(label));

const said = (row) => [hasAnswersToShow(row) && h("ul.votes", {}, row.votes.map(vote)), row.notes?.map(note)];

export class ListView {
  query = {};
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

  /** A row may be of another task than the tab's, whose classes come with it. */
  async fetch(query = this.query) {
    const reply = await post(this.name, { tab: session.tab, ...query });
    const tasks = reply.renames === session.renames.length ? reply.tasks : [];
    for (const task of tasks ?? []) session.tasks.set(task.name, task);
    return reply;
  }

  async load(query = {}) {
    const mine = ++this.loads;
    Object.assign(this.query, query);
    this.isLoading = true;
    refresh();
    await settled();
    const outcome = await this.fetch().then(
      (reply) => ({ reply, failure: null }),
      (failure) => ({ reply: null, failure }),
    );
    if (mine !== this.loads) return;
    Object.assign(this, outcome, { place: 0, isLoading: false });
    if (this.failure) setTimeout(() => mine === this.loads && this.load(), RETRY_MILLISECONDS);
    this.loaded();
    startGlance();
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

  get isGrid() {
    return this.rows.length > 0 && hasImage(this.rows[0]);
  }

  moveByLine(step) {
    const list = byId("stage").querySelector(".pictures");
    const columns = list ? getComputedStyle(list).gridTemplateColumns.split(" ").length : 1;
    const line = Math.floor(this.place / columns) + step;
    if (line >= 0 && line * columns < this.rows.length) this.move(step * columns);
  }

  target() {
    const item = this.rows[this.place];
    return item ? { item, marked: item.label, pick: (label, how) => this.give([[item, label]], how) } : null;
  }

  /** Labels rows, as one step to undo. */
  give(pairs, how = {}) {
    const rows = pairs.map(([row]) => row);
    const before = rows.map(({ label, who, at, votes }) => ({ label, who, at, votes }));
    const query = { ...this.query };
    const revert = (isRefused, id) => {
      rows.forEach((row, place) => (!isRefused || row.id === id) && Object.assign(row, before[place]));
      if (isRefused) return this.refused?.(id); // the person may have moved on, so the list is not loaded again
      if (this.rows.includes(rows[0])) this.move(this.rows.indexOf(rows[0]) - this.place);
      else if (document.body.dataset.view === this.name) this.load(query);
    };
    const answers = pairs.map(([item, label]) => ({ item, label, was: item.label }));
    const { who } = session.tab;
    for (const [row, label] of pairs) {
      const votes = [...(row.votes ?? []).filter((vote) => vote.who !== who), { who, label }];
      Object.assign(row, { label, who, at: new Date().toISOString(), votes });
    }
    answer(answers, { ...how, source: this.name }, { revert, repeat: () => this.give(pairs, how) });
  }

  draw() {
    const { reply, rows, failure, isLoading } = this;
    if (reply && !isLoading) this.keepUp();
    const tools = reply && this.tools();
    redraw(byId("toolbar"), [this.name, tools], () => tools && this.toolbar(tools));
    if (!rows.length) {
      const text = failure
        ? ["idle", "Not available yet", failure.message]
        : isLoading
          ? ["busy", "Loading", this.loading]
          : ["idle", ...this.nothing()];
      return redraw(byId("stage"), text, () => notice(...text));
    }
    const list = this.isGrid ? "ol.rows.pictures" : "ol.rows";
    const earlier = byId("stage").querySelector(`[data-load="${this.name} ${this.loads}"]`)?.scrollTop;
    redraw(byId("stage"), [this.name, this.loads, rows.map(({ id }) => id)], () =>
      h(
        list,
        { "data-load": `${this.name} ${this.loads}` },
        rows.map((row, place) => this.row(row, place)),
      ),
    );
    if (earlier && !byId("stage").firstChild.scrollTop) byId("stage").firstChild.scrollTop = earlier;
    byId("stage")
      .querySelectorAll(".row")
      .forEach((element, place) => {
        element.ariaCurrent = place === this.place;
        const row = rows[place];
        redraw(element.querySelector(".verdict"), [row, session.renames.length], () => this.verdict(row));
        redraw(element.querySelector(".said"), row, () => said(row));
      });
  }

  row(item, place) {
    const onclick = (event) => !event.target.closest("button") && this.move(place - this.place);
    const task = (session.tab.across || item.task !== session.tab.task) && h("span.tag.task", {}, taskName(item.task));
    return h(
      "li.row",
      { "data-id": item.id, onclick, ondblclick: () => hasImage(item) && byId("zoom").click() },
      task,
      h("div.told", {}, itemContent(item), h("div.said")),
      h("div.verdict"),
    );
  }

  turn(step) {
    const { start, size, total } = this.reply ?? {};
    if (start + step * size >= 0 && start + step * size < total) this.load({ start: start + step * size });
  }

  /** Which part of the whole is on show, and whether there is more on each side. */
  paging(order) {
    const { start, size, total } = this.reply;
    const part = `${amount(start + 1)} to ${amount(Math.min(start + size, total))} of ${amount(total)}`;
    return { summary: total ? part + order : "", earlier: start > 0, later: start + size < total };
  }

  toolbar({ choices = [], label, summary, earlier, later }, ...more) {
    const option = ([name, text]) => h("option", { selected: name === label }, text);
    const onchange = (event) => this.load({ label: choices[event.target.selectedIndex][0], start: 0 });
    const turn = (text, step, enabled) =>
      h("button.quiet", { "data-key": `turn ${step}`, disabled: !enabled, onclick: () => this.turn(step) }, text);
    return [
      choices.length > 0 && h("select", { "aria-label": "Class", "data-key": "class", onchange }, choices.map(option)),
      h("span.muted", {}, summary),
      (earlier || later) && h("div", {}, turn("Previous", -1, earlier), turn("Next", 1, later)),
      more,
    ];
  }
}

export const isOpen = (row) => row.at === undefined;

/** Rows to answer once each. They stay as they were loaded, and the next ones come when all are answered. */
export class QueueView extends ListView {
  loaded() {
    this.kind = session.kind;
  }

  keepUp() {
    if (this.kind !== session.kind) this.open();
  }

  /** Under the classes' present names. */
  present(label, task = session.tab.task) {
    return presentLabel(label, task, this.reply.renames);
  }

  refused(id) {
    const [current, rows] = [this.rows[this.place], this.rows.filter((row) => row.id !== id)];
    if (rows.length === this.rows.length) return;
    if (!rows.length) return this.load();
    if (current.id === id) startGlance();
    [this.reply.rows, this.place] = [rows, Math.max(rows.indexOf(current), 0)];
  }

  async give(pairs, how) {
    super.give(pairs, how);
    const [rows, loads] = [this.rows, this.loads];
    const next = [...rows.slice(rows.indexOf(pairs.at(-1)[0])), ...rows].find(isOpen);
    if (next) return this.move(rows.indexOf(next) - this.place);
    await settled(); // one of them may yet be refused
    if (loads === this.loads && !rows.some(isOpen)) this.load();
  }
}
