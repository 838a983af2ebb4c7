// Whether the labels are classes, tags, numbers or a scale. That can change for as long as it loses nothing.

import { post } from "./api.js";
import { byId, h, redraw } from "./dom.js";
import { refresh, refuse, session, settled } from "./session.js";

const NAMES = { classes: "Classes", tags: "Tags", number: "Numbers", ordered: "Scale" };

let wasChosen = false;

const isFirstLabel = () => session.ready && !session.labelled && !session.unsent.length;

/** True if a number that is typed now could be meant either way. */
export const isKindOpen = () =>
  isFirstLabel() && !wasChosen && !["number", "ordered"].includes(session.kind) && session.kinds.includes("number");

/** True if the server took it. */
export async function chooseKind(kind) {
  const show = (kind) => {
    Object.assign(session, { kind, scope: session.scope + 1, edition: session.edition + 1 });
    for (const item of session.hand) item.guess = null;
    refresh();
  };
  const before = session.kind;
  show(kind); // at once, since the next key is meant for this kind
  await settled();
  const failure = await post("kind", { kind }).catch((failure) => failure);
  if (failure) refuse("The kind of label was not changed.", failure.message);
  wasChosen ||= !failure;
  show(failure ? before : kind);
  return !failure;
}

/** The welcome, or with `typed` the question of what that number is. */
export function drawFirstRun(typed, onChosen) {
  const isOpen = isFirstLabel() && session.kinds.length > 1;
  const choice = (kind) =>
    h(
      "button",
      {
        "data-key": kind,
        "aria-pressed": !typed && (session.kind ?? "classes") === kind,
        onclick: async () => (await chooseKind(kind)) && onChosen(),
      },
      NAMES[kind],
    );
  const [title, text] = typed
    ? [
        `Is ${typed} the name of a class, or a number?`,
        "Numbers are quantities, such as prices. A scale has a few steps, as ratings do. Shift+Tab goes to the other choices.",
      ]
    : ["Give your first label", "An item gets one class, any number of tags, a number, or a step on a scale."];
  redraw(
    byId("first-run"),
    [isOpen, session.kind, session.kinds, typed],
    () =>
      isOpen &&
      h(
        "div.welcome",
        {},
        h("div", { role: "status" }, h("h2", {}, title), h("p", {}, text)),
        h(
          "div.switch",
          { role: "group", "aria-label": "The labels are" },
          Object.keys(NAMES)
            .filter((kind) => session.kinds.includes(kind))
            .map(choice),
        ),
      ),
  );
}
