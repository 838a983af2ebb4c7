// Whether the answers are saved, and what the person must be told about them.

import { byId, counted, h, redraw, setText } from "./dom.js";
import { labelText } from "./item.js";
import { refresh, session } from "./session.js";

export function drawBanners() {
  const { trouble, unsent, refusal, dispute } = session;
  setText(byId("saved"), savingState());
  byId("saved").dataset.state = savingState();
  redraw(byId("trouble"), [trouble?.message, unsent.length], () => trouble && troubleBanner(trouble, unsent));
  redraw(byId("refusals"), refusal, () => refusal && refusalBanner(refusal));
  redraw(byId("dispute"), dispute, () => dispute && disputeBanner(dispute));
}

function savingState() {
  if (session.trouble) return session.unsent.length ? "Not saved" : "Offline";
  if (session.unsent.length) return "Saving";
  return session.ready ? "Saved" : "";
}

const words = (title, text) => h("span", {}, h("b", {}, title), " ", text);

function dismissButton(name) {
  const onclick = () => {
    session[name] = null;
    refresh();
  };
  return h("button", { onclick }, "Dismiss");
}

function troubleBanner({ message }, unsent) {
  const kept = `This browser keeps ${counted(unsent.length, "unsaved answer")}, and goes on trying.`;
  return h("p.banner", {}, words(message, unsent.length ? kept : "Trying again."));
}

function refusalBanner({ title, message, count }) {
  const others = count > 1 ? ` Nor ${count > 2 ? "were" : "was"} ${counted(count - 1, "earlier change")}.` : "";
  return h("p.banner", {}, words(title + others, message), dismissButton("refusal"));
}

function disputeBanner({ about, votes }) {
  const answers = votes.map(({ who, label }) => `${who || "Someone"} answered “${labelText(label)}”.`).join(" ");
  const text = `${answers} Every answer is kept, and shows in History.`;
  return h("p.banner.warning", {}, words(`“${about}” is disputed.`, text), dismissButton("dispute"));
}
