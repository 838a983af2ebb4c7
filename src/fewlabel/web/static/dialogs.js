// Renaming and merging, the labeller's name, downloads and help.

import { download, kept, post } from "./api.js";
import { classesOf, nameKey, noteRename, tidy } from "./classes.js";
import { byId, counted, h } from "./dom.js";
import { refresh, session, settled } from "./session.js";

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

export function openRename(task, old, count) {
  const dialog = byId("rename-dialog");
  const { name, confirm } = dialog.querySelector("form").elements;
  const others = classesOf(task.name).filter((entry) => entry.name !== old);
  byId("rename-title").textContent = `Rename or merge “${old}”`;
  byId("class-names").replaceChildren(...others.map((entry) => h("option", { value: entry.name })));
  name.value = old;
  name.oninput = () => {
    const joined = others.find((entry) => nameKey(entry.name) === nameKey(name.value));
    const effect = joined
      ? `Its ${counted(count, "label")} will go to “${joined.name}”. A merge cannot be undone.`
      : "To merge it into another class, give it that class's name.";
    confirm.textContent = joined ? "Merge" : "Rename";
    dialog.querySelector(".note").textContent =
      effect + (task.fixed ? " The stored class list changes too, but not your file." : "");
  };
  name.oninput();
  dialog.onsubmit = async (event) => {
    event.preventDefault();
    const body = { seat: { ...session.seat, task: task.name }, old, new: tidy(name.value) };
    if (!(await attempt(dialog, confirm, () => post("rename", body)))) return;
    noteRename(task.name, old, body.new);
    dialog.close();
    dispatchEvent(new Event("renamed"));
  };
  open("rename");
}

export function openName() {
  const { name } = byId("name-dialog").querySelector("form").elements;
  name.value = session.seat.who;
  open("name").onsubmit = () => {
    kept.set("who", (session.seat.who = tidy(name.value)));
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
