// Whether the answers are saved, and what the person must be told about them.

import { byId, counted, h, redraw, setText } from "./dom.js";
import { refresh, session } from "./session.js";

export function drawBanners() {
  const { trouble, unsent, refusal } = session;
  setText(byId("saved"), savingState());
  byId("saved").dataset.state = savingState();
  redraw(byId("trouble"), [trouble?.message, unsent.length], () => trouble && troubleBanner(trouble, unsent));
  redraw(byId("refusals"), refusal, () => refusal && refusalBanner(refusal));
}

function savingState() {
  if (session.trouble) return session.unsent.length ? "Not saved" : "Offline";
  if (session.unsent.length) return "Saving";
  return session.ready ? "Saved" : "";
}

const words = (title, text) => h("span", {}, h("b", {}, title), " ", text);

function dismiss() {
  session.refusal = null;
  refresh();
}

function troubleBanner({ message }, unsent) {
  const kept = `This browser keeps ${counted(unsent.length, "unsaved answer")}, and goes on trying.`;
  return h("p.banner", {}, words(message, unsent.length ? kept : "Trying again."));
}

function refusalBanner({ title, message, count }) {
  const others = count > 1 ? ` Nor ${count > 2 ? "were" : "was"} ${counted(count - 1, "earlier change")}.` : "";
  return h("p.banner", {}, words(title + others, message), h("button", { onclick: dismiss }, "Dismiss"));
}
