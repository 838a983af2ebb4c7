// Nobody can judge an item in less than a glance, so a press that comes sooner was meant for the one before.
// Such a press is dropped. The clock never gives a key another meaning.

const GLANCE_MILLISECONDS = 350;

let since = -Infinity;
let strayAt = -Infinity; // when a letter last had no item to go to
let timer;

/** Call it when an answer is given, and when something new is put up to be answered. */
export function startGlance() {
  since = performance.now();
  document.body.dataset.fresh = "";
  clearTimeout(timer);
  timer = setTimeout(() => delete document.body.dataset.fresh, GLANCE_MILLISECONDS + 10);
}

export const isGlancing = () => performance.now() - since < GLANCE_MILLISECONDS;

/** By the event's own time, which a busy browser does not stretch. A held key and a double click are one press. */
export const isMeant = (event) => !event.repeat && event.detail !== 2 && event.timeStamp - since >= GLANCE_MILLISECONDS;

export const ifMeant = (action) => (event) => isMeant(event) && action(event);

/** Call it when an item goes while a word is being typed for it. */
export const interruptTyping = () => (strayAt = performance.now());

/** True if the key goes on with a word that began before the item on show was there. */
export function isStray(event, hasItem) {
  if ([...event.key].length > 1 && event.key !== "Enter") return false;
  const isUnderWay = event.timeStamp - strayAt < GLANCE_MILLISECONDS;
  if (!isUnderWay && (hasItem || !/^[\p{L}\p{N}]$/u.test(event.key))) return false;
  strayAt = event.timeStamp;
  return true;
}
