// Nobody can judge an item in less than a glance, so a press that comes sooner was meant for the one before.

export const GLANCE_MILLISECONDS = 350;

let since = -Infinity;
let timer;

/** Call it when an answer is given, and when something new is put up to be answered. */
export function startGlance() {
  since = performance.now();
  document.body.dataset.fresh = "";
  clearTimeout(timer);
  timer = setTimeout(() => delete document.body.dataset.fresh, GLANCE_MILLISECONDS + 10);
}

/** By the event's own time, which a busy browser does not stretch. A held key and a double click are one press. */
export const isMeant = (event) => !event.repeat && event.detail !== 2 && event.timeStamp - since >= GLANCE_MILLISECONDS;

export const ifMeant = (action) => (event) => isMeant(event) && action(event);
