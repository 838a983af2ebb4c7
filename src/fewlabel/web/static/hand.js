// The items that a tab holds. The first is the one to label.

/**
 * The hand once the server has `dealt` these. The item `onShow` stays, even if someone else has answered it meanwhile.
 * `unsent` has the answers that the server has yet to hear of.
 */
export function nextHand(hand, dealt, unsent, onShow) {
  const answers = unsent.filter(({ action }) => action !== "note");
  const lastAction = new Map(answers.map((answer) => [answer.item, answer.action]));
  const isOpen = (item) => (lastAction.get(item.id) ?? "undo") === "undo";
  const fresh = new Map(dealt.filter(isOpen).map((item) => [item.id, item]));
  const staying = hand.flatMap((item, place) => {
    if ((place === 0 && item.id === onShow) || lastAction.get(item.id) === "undo") return item;
    return fresh.get(item.id) ?? [];
  });
  for (const item of staying) fresh.delete(item.id);
  return [...staying, ...fresh.values()];
}
