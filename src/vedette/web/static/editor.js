// The box editor: drawing, moving, resizing and reclassing boxes, by mouse, keys or touch, with undo.

import { html, options } from "./common.js";
import { t } from "./language.js";
import { Zoom } from "./zoom.js";

const [GRIP, FINGER_GRIP, SLACK] = [9, 18, 5]; // screen pixels: a handle's reach, and a tap's wobble
const SMALLEST = 2; // picture pixels along a side
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// The coordinates of a box that each handle moves: first the corners, then the sides.
const HANDLES = [[0, 1], [2, 1], [2, 3], [0, 3], [0], [1], [2], [3]];

const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
const ordered = ([a, b, c, d]) => [Math.min(a, c), Math.min(b, d), Math.max(a, c), Math.max(b, d)];
const placeOf = (handle, box) => [0, 1].map((axis) => box[handle.find((one) => one % 2 === axis)] ?? (box[axis] + box[axis + 2]) / 2);
export const plain = (boxes) => boxes.map(({ label, box }) => ({ label, box: [...box] }));
export const sameBoxes = (a, b) => JSON.stringify(plain(a)) === JSON.stringify(plain(b));
export const isTyping = ({ target }) => target.matches?.("input, textarea, select");

export class Editor {
  // `changed` is called with the boxes after each edit. `history` lets a caller keep undo across pictures.
  constructor(picture, { classes, boxes, changed = () => {}, history = { past: [], future: [] }, next = classes[0] }) {
    Object.assign(this, { picture, changed, history, next, boxes: plain(boxes) });
    this.size = [picture.image.naturalWidth, picture.image.naturalHeight];
    this.zoom = new Zoom(picture, () => this.cancel());
    const tool = (text, key, click, name = false) => html("button", { title: t`Key: ${key}`, "aria-label": name, click }, text);
    this.caption = html("span");
    this.select = html("select", { "aria-label": t`Class`, change: () => (this.pick(this.select.value), this.select.blur()) });
    this.buttons = {
      draw: tool(t`New box`, "N", () => this.toggleDrawing()),
      remove: tool(t`Delete box`, "Delete", () => this.remove()),
      clear: html("button", { click: () => this.replace([]) }, t`Delete all`),
      undo: tool(t`Undo`, "Ctrl+Z", () => this.travel("past", "future")),
      redo: tool(t`Redo`, "Ctrl+Y", () => this.travel("future", "past")),
      out: tool("−", "-", () => this.zoom.by(1 / 1.5), t`Zoom out`),
      closer: tool("+", "+", () => this.zoom.by(1.5), t`Zoom in`),
    };
    this.tools = html("div", { class: "bar tools" }, html("label", { class: "check" }, this.caption, this.select), ...Object.values(this.buttons));
    picture.node.classList.add("editing");
    for (const [type, handler] of Object.entries({ down: this.press, move: this.move, up: this.release, cancel: this.cancel })) {
      picture.layer.addEventListener(`pointer${type}`, (event) => event.isPrimary && handler.call(this, event));
    }
    this.setClasses(classes);
  }

  setClasses(classes, next = this.next) {
    Object.assign(this, { classes, next: classes.includes(next) ? next : classes[0] });
    this.select.replaceChildren(...options(classes));
    this.choose();
  }

  // Only a box that was tapped takes the class that is picked next. One that was just drawn or dragged keeps its own.
  choose(box, tapped = false) {
    Object.assign(this, { chosen: box, tapped: Boolean(box) && tapped });
    const { picture, buttons, history } = this;
    this.caption.textContent = this.tapped ? t`This box` : t`Next box`;
    this.select.value = this.tapped ? box.label : this.next;
    buttons.draw.setAttribute("aria-pressed", Boolean(this.drawing));
    buttons.remove.disabled = !box;
    buttons.clear.disabled = !this.boxes.length;
    buttons.undo.disabled = !history.past.length;
    buttons.redo.disabled = !history.future.length;
    const tagged = (one) => this.classes.length > 1 || one === box; // one class's tags would only hide the objects
    picture.draw(this.size, () => [
      ...this.boxes.map((one) => picture.box(one, this.classes, one === box, tagged(one))),
      box ? this.handles(box).map((handle) => picture.handle(placeOf(handle, box.box))) : [],
    ]);
  }

  // On a box that is small on the screen, handles at the sides would leave nothing to move it by.
  handles({ box }) {
    return Math.min(box[2] - box[0], box[3] - box[1]) > 5 * GRIP * this.picture.unit ? HANDLES : HANDLES.slice(0, 4);
  }

  // Records an edit that led from `before` to the present boxes.
  commit(before, chosen, tapped) {
    const edited = !sameBoxes(before, this.boxes);
    if (edited) {
      this.history.past.push(before);
      this.history.future.length = 0;
    }
    this.choose(chosen, tapped);
    if (edited) this.changed(plain(this.boxes));
  }

  // Takes other boxes as one edit, which can be undone.
  replace(boxes) {
    const before = plain(this.boxes);
    this.boxes = plain(boxes);
    this.commit(before);
  }

  travel(from, to) {
    if (!this.history[from].length) return;
    this.history[to].push(plain(this.boxes));
    this.boxes = this.history[from].pop();
    this.choose();
    this.changed(plain(this.boxes));
  }

  remove() {
    this.replace(this.boxes.filter((one) => one !== this.chosen));
  }

  pick(label) {
    const before = plain(this.boxes);
    if (this.tapped) this.chosen.label = label;
    this.next = label;
    this.commit(before, this.chosen, this.tapped);
  }

  toggleDrawing() {
    this.drawing = !this.drawing;
    this.choose();
  }

  shifted(box, by) {
    const step = by.map((length, axis) => Math.min(Math.max(length, -box[axis]), this.size[axis] - box[axis + 2]));
    return box.map((value, index) => value + step[index % 2]);
  }

  // What a press at `point` takes hold of: a handle of the chosen box, a box, or nothing.
  under([x, y], grip) {
    const inside = this.boxes.filter(({ box }) => box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3]);
    const smallest = inside.sort((a, b) => area(a) - area(b))[0];
    const distance = ([u, v]) => Math.hypot(x - u, y - v);
    for (const target of [this.chosen].filter(Boolean)) {
      const away = (handle) => distance(placeOf(handle, target.box));
      const [handle] = this.handles(target).toSorted((a, b) => away(a) - away(b));
      if (away(handle) < Math.min(grip * this.picture.unit, distance(placeOf([], target.box)))) return { target, handle };
    }
    return { target: inside.includes(this.chosen) ? this.chosen : smallest, smallest };
  }

  press(event) {
    if (event.button) return;
    const from = this.picture.pointOf(event);
    const held = this.drawing || event.shiftKey ? {} : this.under(from, event.pointerType === "touch" ? FINGER_GRIP : GRIP);
    this.drag = { ...held, from, start: held.target?.box, before: plain(this.boxes) };
    this.picture.layer.setPointerCapture(event.pointerId);
  }

  move(event) {
    const [drag, point] = [this.drag, this.picture.pointOf(event)];
    if (!drag) {
      const { target, handle } = this.drawing || event.shiftKey ? {} : this.under(point, GRIP);
      this.picture.layer.style.cursor = handle ? "grab" : target ? "move" : "";
      return;
    }
    const by = point.map((value, axis) => value - drag.from[axis]);
    if (!(drag.moved ||= Math.hypot(...by) > SLACK * this.picture.unit)) return;
    if (!drag.target) {
      if (!this.next) return;
      Object.assign(drag, { target: { label: this.next }, handle: [2, 3], start: [...drag.from, ...drag.from] });
      this.boxes.push(drag.target);
    }
    const { target, handle, start } = drag;
    target.box = handle ? ordered(start.map((value, index) => (handle.includes(index) ? point[index % 2] : value))) : this.shifted(start, by);
    this.choose(target);
  }

  release() {
    const { target, smallest, moved, before } = this.drag ?? {};
    if (!before) return;
    if (moved && !(target && [0, 1].every((axis) => target.box[axis + 2] - target.box[axis] >= SMALLEST))) return this.cancel();
    this.drag = undefined;
    if (moved) this.drawing = false;
    this.commit(before, moved ? target : (smallest ?? target), !moved);
  }

  // Gives up a drag, as when a second finger comes to zoom.
  cancel() {
    const { moved, before } = this.drag ?? {};
    this.drag = undefined;
    if (!moved) return;
    this.boxes = before;
    this.choose();
  }

  nudge(direction, step) {
    const before = plain(this.boxes);
    this.chosen.box = this.shifted(this.chosen.box, direction.map((sign) => sign * step));
    this.commit(before, this.chosen, this.tapped);
  }

  actionOf({ key, ctrlKey, metaKey, altKey, shiftKey }) {
    const letter = key.toLowerCase();
    if (altKey || this.drag) return undefined;
    if (ctrlKey || metaKey) {
      const [undo, redo] = [() => this.travel("past", "future"), () => this.travel("future", "past")];
      return { z: shiftKey ? redo : undo, y: redo }[letter];
    }
    if (/^[1-9]$/.test(key) && key <= this.classes.length) return () => this.pick(this.classes[key - 1]);
    if (this.chosen && key in ARROWS) return () => this.nudge(ARROWS[key], shiftKey ? 10 : 1);
    if (this.chosen && ["Delete", "Backspace"].includes(key)) return () => this.remove();
    if (this.chosen && key === "Escape") return () => this.choose();
    const following = this.boxes[(this.boxes.indexOf(this.chosen) + 1) % this.boxes.length];
    const closer = () => this.zoom.by(1.5);
    return { n: () => this.toggleDrawing(), b: () => this.choose(following, true), "+": closer, "=": closer, "-": () => this.zoom.by(1 / 1.5), 0: () => this.zoom.by(0) }[letter];
  }

  // Returns whether the editor has used the key.
  key(event) {
    const action = !isTyping(event) && this.actionOf(event);
    if (!action) return false;
    event.preventDefault();
    action();
    return true;
  }
}
