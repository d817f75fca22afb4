// Correcting a frame's boxes, so that the next model learns from it. No way out of the dialog loses work.

import { api, button, html, toast } from "./common.js";
import { closeDialog, showDialog, whileOpen } from "./dialog.js";
import { Editor, sameBoxes } from "./editor.js";
import { t } from "./language.js";
import { Picture } from "./picture.js";

const UNSAVED = "unsaved reviews";

// The edits that this tab has not saved, by frame. They outlast a reload.
export const unsaved = () => JSON.parse(sessionStorage.getItem(UNSAVED) ?? "{}");
const remember = (id, edit) => sessionStorage.setItem(UNSAVED, JSON.stringify({ ...unsaved(), [id]: edit }));

export async function restore(id) {
  await api(`reviews/${id}/restore`, "POST");
  toast(t`The review is back.`);
  dispatchEvent(new Event("changed"));
}

// `frame` has the `id`. A captured one has no event, so it also brings its `camera`, `recorded` and `detections`.
export async function review(title, frame) {
  const { id, camera, recorded, detections } = frame;
  const current = () => api(`reviews/${id}/draft?${new URLSearchParams(camera && { camera })}`);
  const [picture, stored] = await Promise.all([new Picture(`api/media/${id}.jpg`).loaded(), current()]);
  let { version } = stored;
  let start = version ? stored.boxes : (detections ?? stored.boxes);
  const earlier = unsaved()[id];
  const changed = (boxes) => remember(id, sameBoxes(boxes, start) ? undefined : { title, id, camera, recorded, detections, boxes, version, size: editor.size });
  const editor = new Editor(picture, { classes: stored.classes, boxes: start, changed });
  const help = html("p", { class: "dim", role: "status" },
    t`Box every object, and nothing else. Drag to add a box or to move one. Tap one to resize it or change its class.`);

  // Shows the stored review in place of this operator's boxes, which Undo brings back.
  function showTheirs(theirs) {
    [version, start] = [theirs.version, theirs.boxes];
    editor.replace(theirs.boxes);
    Object.assign(help, { className: "error", textContent: t`Someone else has changed this review, and you now see their boxes. Undo brings yours back.` });
  }

  async function save() {
    try {
      const { stored } = await api(`reviews/${id}`, "PUT", { boxes: editor.boxes, version, camera, recorded });
      remember(id, undefined);
      closeDialog(stored ? t`Saved under Reviewed.` : t`It is marked as a false alarm. Its boxes are unchanged, so no model will learn from them.`);
    } catch (error) {
      if (error.status !== 409) throw error;
      showTheirs(await current());
    }
  }

  async function discard() {
    await api(`reviews/${id}`, "DELETE");
    remember(id, undefined);
    closeDialog();
    toast(t`The review is discarded.`, "", button(t`Undo`, () => restore(id)));
  }

  if (earlier) editor.replace(earlier.boxes);
  if (earlier && earlier.version !== version) showTheirs(stored);
  showDialog(title, help, picture.node, editor.tools,
    html("div", { class: "bar" }, version && button(t`Discard review`, discard), html("span", { class: "gap" }), button(t`Save for training`, save, "primary")));
  whileOpen((event) => editor.key(event), () =>
    unsaved()[id] && toast(t`Your boxes are not saved. They wait under Reviewed.`, "", button(t`Go back`, () => review(title, frame))));
}
