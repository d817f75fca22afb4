// Sends each change at once and in order, and tries again for as long as the server cannot be reached.

import { $, api, explain, setText } from "./common.js";
import { pathOf, showTally, update } from "./frames.js";

const RETRY = 1500; // milliseconds
export const waiting = new Map(); // each frame's latest edit that is not stored yet
let sending = false;

async function send(frame, edit, refused) {
  try {
    const { row, version, withheld } = await api(pathOf(frame), "PUT", { ...edit, version: frame.version });
    update(frame, { ...row, version });
    showTally();
    $("#withheld").hidden = !withheld;
    if (waiting.get(frame) === edit) waiting.delete(frame);
    setText($("#unsaved"), "");
  } catch (error) {
    if ([400, 409, 413, 422].includes(error.status)) {
      waiting.delete(frame);
      setText($("#unsaved"), "");
      return refused(frame, edit, error);
    }
    setText($("#unsaved"), `Your last changes are not saved yet, so keep this page open. ${explain(error)}`);
    await new Promise((resolve) => setTimeout(resolve, RETRY));
  }
}

// `refused` is called if the server will never take the edit.
export async function save(frame, edit, refused) {
  waiting.set(frame, edit);
  $("#saving").textContent = "Saving…";
  if (sending) return;
  sending = true;
  while (waiting.size) await send(...waiting.entries().next().value, refused);
  sending = false;
  $("#saving").textContent = "Saved";
}

addEventListener("beforeunload", (event) => waiting.size && event.preventDefault());
