// Why the model predicts what it does: the words or columns that decided it, and the labels that weighed most.

import { post } from "./api.js";
import { bar, byId, counted, h, percent } from "./dom.js";
import { itemContent, itemName, labelTags, labelText, shortened } from "./item.js";
import { session, settled } from "./session.js";

let asked = 0;

export async function openWhy(item) {
  const mine = ++asked;
  const show = (...content) => mine === asked && byId("reasons").replaceChildren(h("div", {}, content));
  show(h("h2", {}, "Why?"), h("p.muted.working", {}, "Asking the model."));
  byId("why-dialog").showModal();
  await settled();
  await post("why", { tab: session.tab, item: item.id }).then(
    (why) => show(explanation(item, why)),
    ({ message }) => show(h("h2", {}, "Why?"), h("p.error", {}, message)),
  );
}

function explanation(item, { label, confidence, reasons, examples, withheld }) {
  const isNumber = session.kind === "number";
  const signed = (effect) => effect.toLocaleString("en", { signDisplay: "always", maximumSignificantDigits: 2 });
  const strongest = Math.max(...reasons.map(({ effect }) => Math.abs(effect)));
  const reason = ({ column, words, effect }) =>
    h(
      "li",
      {},
      h("span.name", { dir: "auto" }, words ? `“${words}”` : column),
      bar(Math.abs(effect) / strongest),
      h("span.count", {}, isNumber ? signed(effect) : `${signed(100 * effect)} points`),
    );
  const example = (row) =>
    h(
      "li.row",
      {},
      itemContent(row),
      h("div.verdict", {}, labelTags(shortened(row.label)), h("span.muted", {}, percent(row.weight))),
    );
  return [
    h(
      "h2",
      {},
      isNumber
        ? `It looks like ${shortened(label)}`
        : `It looks like “${labelText(label)}”, ${percent(confidence)} sure`,
    ),
    h("p.muted", { dir: "auto" }, itemName(item)),
    reasons.length > 0 && [h("h3", {}, "What decided it"), h("ul.reasons", {}, reasons.map(reason))],
    examples.length + withheld > 0 && h("h3", {}, "The labelled items that weighed most"),
    examples.length > 0 && h("ul.rows", {}, examples.map(example)),
    withheld > 0 && h("p.muted", {}, `This leaves out ${counted(withheld, "item")} that you may yet be asked about.`),
  ];
}
