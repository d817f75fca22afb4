// Correcting a frame's boxes, so that the next model learns from it.

import { api, button, html, options } from "./common.js";
import { closeDialog, showDialog } from "./dialog.js";
import { Picture } from "./picture.js";

const cornersOf = ([left, top, right, bottom]) => [[left, top], [right, top], [right, bottom], [left, bottom]];
const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);

export async function review(title, id, detections, classes, saved = false) {
  const picture = await new Picture(`api/media/${id}.jpg`).loaded();
  const size = [picture.image.naturalWidth, picture.image.naturalHeight];
  let boxes = (saved ? await api(`reviews/${id}`) : detections).map(({ label, box }) => ({ label, box: [...box] }));
  let chosen, drag;

  const labels = html("select", { "aria-label": "Class", change: relabel }, ...options(classes));
  const remove = button("Delete box", () => keep((one) => one !== chosen));

  function redraw() {
    remove.disabled = !chosen;
    picture.draw(size, () => [
      ...boxes.map((one) => picture.box(one, classes, one === chosen)),
      chosen ? cornersOf(chosen.box).map((corner) => picture.handle(corner)) : [],
    ]);
  }

  function choose(box) {
    chosen = box;
    if (chosen) labels.value = chosen.label;
    redraw();
  }

  function keep(wanted) {
    boxes = boxes.filter(wanted);
    choose(undefined);
  }

  function relabel() {
    if (chosen) chosen.label = labels.value;
    redraw();
  }

  const near = ([x, y], [u, v], reach) => Math.hypot(x - u, y - v) < reach * picture.unit;

  picture.layer.addEventListener("pointerdown", (event) => {
    if (event.button || !event.isPrimary) return;
    const point = picture.pointOf(event);
    const corners = chosen ? cornersOf(chosen.box) : [];
    const held = corners.findIndex((corner) => near(corner, point, 14));
    drag = held < 0 ? { from: point } : { from: corners[(held + 2) % 4], box: chosen };
    picture.layer.setPointerCapture(event.pointerId);
  });

  picture.layer.addEventListener("pointermove", (event) => {
    const point = drag && picture.pointOf(event);
    if (!drag || (!drag.box && near(point, drag.from, 6))) return;
    if (!drag.box) boxes.push((drag.box = { label: labels.value }));
    drag.box.box = [Math.min, Math.max].flatMap((pick) => [0, 1].map((axis) => pick(point[axis], drag.from[axis])));
    choose(drag.box);
  });

  picture.layer.addEventListener("pointerup", () => {
    if (drag && !drag.box) {
      const [x, y] = drag.from;
      const under = boxes.filter(({ box }) => box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3]);
      choose(under.sort((a, b) => area(a) - area(b))[0]);
    }
    drag = undefined;
  });

  async function send(method, body, message) {
    await api(`reviews/${id}`, method, body);
    closeDialog(message);
  }

  picture.node.classList.add("editing");
  showDialog(
    title,
    html("p", { class: "dim" }, "Box every object in the picture, and nothing else. Drag to add a box. Tap one to change its class, move its corners or delete it."),
    picture.node,
    html("div", { class: "bar" },
      labels,
      remove,
      button("Delete all", () => keep(() => false)),
      html("span", { class: "gap" }),
      saved && button("Discard review", () => send("DELETE", undefined, "The review is discarded.")),
      button("Save for training", () => send("PUT", { boxes }, "Saved under Reviewed."), "primary")),
  );
  redraw();
}
