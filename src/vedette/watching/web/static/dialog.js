// Dialogs. They cover the view and never the alarms, so they are not modal. Escape and Back close them.

import { $, toast } from "./common.js";

const dialogs = [...document.querySelectorAll(".sheet")]; // each lies over those before it
const opened = () => dialogs.filter((one) => one.open);
const openers = new Map();
const hooks = new Map();

function coverTheRest() {
  $("main").inert = $("nav").inert = opened().length > 0;
  for (const dialog of dialogs) dialog.inert = dialog !== opened().at(-1);
}

function show(dialog, title, content) {
  hooks.delete(dialog);
  dialog.querySelector("h2").textContent = title;
  dialog.querySelector(".content").replaceChildren(...content.filter(Boolean));
  if (dialog.open) return;
  openers.set(dialog, document.activeElement);
  dialog.show();
  coverTheRest();
  dialog.querySelector(".close").focus();
  history.pushState({ dialogs: opened().map(({ id }) => id) }, "");
}

function hide(dialog) {
  dialog.close();
  dialog.querySelector(".content").replaceChildren();
  coverTheRest();
  openers.get(dialog).focus({ preventScroll: true });
  hooks.get(dialog)?.closed();
  dispatchEvent(new Event("changed"));
}

function close(dialog) {
  if (!dialog?.open) return;
  hide(dialog);
  if (history.state?.dialogs.includes(dialog.id)) history.back();
}

export const showDialog = (title, ...content) => show($("#dialog"), title, content);

// For an alarm's snapshot. A drawing or a review that is under way waits beneath it.
export const showEvidence = (title, ...content) => show($("#evidence"), title, content);

// Until the dialog closes, `key` gets the first look at each key, and returns whether it has used it.
export const whileOpen = (key, closed) => hooks.set($("#dialog"), { key, closed });

export function closeDialog(message) {
  close($("#dialog"));
  if (message) toast(message);
}

history.replaceState(null, ""); // a reload opens no dialog
addEventListener("popstate", ({ state }) => opened().filter(({ id }) => !state?.dialogs.includes(id)).forEach(hide));
addEventListener("keydown", (event) => {
  const top = opened().at(-1);
  if (event.key === "Escape" && !event.repeat) close(top);
  else hooks.get(top)?.key(event);
});
for (const dialog of dialogs) dialog.querySelector(".close").addEventListener("click", () => close(dialog));
