// Renaming and merging, the labeller's name, a note, a picture in large, downloads and help.

import { download, kept, pool, post } from "./api.js";
import { classesOf } from "./classes.js";
import { byId, counted, h } from "./dom.js";
import { itemName, pictures } from "./item.js";
import { isSameName, tidy } from "./names.js";
import { chooseScope, leaveNote, refresh, session, settled, showOwnChange } from "./session.js";

function open(name) {
  const dialog = byId(`${name}-dialog`);
  dialog.querySelector(".error")?.replaceChildren();
  dialog.showModal();
  dialog.querySelector("input")?.select();
  return dialog;
}

/** Runs `work` once the server has every answer, and shows in the dialog why it failed. True if it did not. */
async function attempt(dialog, button, work) {
  if (button.ariaBusy) return false;
  button.ariaBusy = true;
  try {
    if (session.trouble) throw session.trouble;
    await settled();
    await work();
    dialog.querySelector(".error").replaceChildren();
    return true;
  } catch (failure) {
    dialog.querySelector(".error").textContent = failure.message;
    return false;
  } finally {
    button.ariaBusy = null;
  }
}

export function openRename(task, old) {
  const dialog = byId("rename-dialog");
  const { name, confirm } = dialog.querySelector("form").elements;
  const others = classesOf(task.name).filter((entry) => entry.name !== old);
  byId("rename-title").textContent = `Rename or merge “${old}”`;
  byId("class-names").replaceChildren(...others.map((entry) => h("option", { value: entry.name })));
  name.value = old;
  const tab = { ...session.tab, task: task.name };
  let labels = "labels"; // until the server has counted them
  name.oninput = () => {
    const joined = others.find((entry) => isSameName(entry.name, name.value));
    const effect = joined
      ? `Its ${labels} will go to “${joined.name}”. Until the next rename, that can be undone.`
      : `Its ${labels} will get the new name. To merge it into another class, give it that class's name.`;
    confirm.textContent = joined ? "Merge" : "Rename";
    dialog.querySelector(".note").textContent =
      effect + (task.fixed ? " The stored class list changes too, but not your file." : "");
  };
  name.oninput();
  post("rename/reach", { tab, name: old }).then(
    (reach) => {
      labels = counted(reach.labels, "label") + (reach.tasks > 1 ? `, in all ${reach.tasks} tasks,` : "");
      name.oninput();
    },
    () => {}, // the banner says why
  );
  dialog.onsubmit = async (event) => {
    event.preventDefault();
    const body = { tab, old, new: tidy(name.value) };
    if (await attempt(dialog, confirm, () => post("rename", body).then(showOwnChange))) dialog.close();
  };
  open("rename");
}

export function openFind() {
  const { name, example } = byId("find-dialog").querySelector("form").elements;
  const rarest = classesOf(session.tab.task).sort((a, b) => a.count - b.count);
  byId("class-names").replaceChildren(...rarest.map((entry) => h("option", { value: entry.name })));
  example.closest("label").hidden = !pool.hasText;
  open("find").onsubmit = () => chooseScope({ find: tidy(name.value) || null, example: tidy(example.value) });
}

export function openNote(item) {
  const { note } = byId("note-dialog").querySelector("form").elements;
  byId("note-title").textContent = `A note on “${itemName(item)}”`;
  note.value = "";
  open("note").onsubmit = () => note.value.trim() && leaveNote(item, note.value);
}

export function openZoom(item) {
  const dialog = byId("zoom-dialog");
  dialog.replaceChildren(...pictures(item));
  dialog.onclick = () => dialog.close();
  dialog.onkeydown = (event) => {
    if (event.key !== " ") return;
    event.preventDefault();
    event.stopPropagation(); // or the page would open it again
    if (!event.repeat) dialog.close();
  };
  open("zoom");
}

/** It stays until there is a name, since every label is credited to one. */
export function openName() {
  const dialog = byId("name-dialog");
  const { name } = dialog.querySelector("form").elements;
  name.value = session.tab.who;
  dialog.querySelector("[data-close]").hidden = !session.tab.who;
  dialog.oncancel = (event) => session.tab.who || event.preventDefault();
  dialog.onclose = () => session.tab.who || openName();
  open("name").onsubmit = () => {
    session.drafts.clear(); // which may be another person's answers
    kept.set("who", (session.tab.who = tidy(name.value) || session.tab.who));
    refresh();
  };
}

async function save(file) {
  const href = URL.createObjectURL(await download(file));
  h("a", { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

byId("open-name").onclick = openName;
byId("open-help").onclick = () => open("help");
byId("open-downloads").onclick = () => open("downloads");
for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => button.closest("dialog").close();
for (const button of document.querySelectorAll("[data-file]")) {
  button.onclick = () => attempt(byId("downloads-dialog"), button, () => save(button.dataset.file));
}
