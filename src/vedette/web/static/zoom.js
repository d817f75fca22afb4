// Zooming and panning a picture: by the wheel, by two fingers, or by dragging with the middle or right button.

const MOST = 12;

export class Zoom {
  scale = 1;
  offset = [0, 0]; // screen pixels from the stage's middle to the picture's
  pointers = new Map();

  // `taken` is called when a second finger turns a drag into a pinch.
  constructor(picture, taken) {
    this.picture = picture;
    const on = (type, handler) => picture.node.addEventListener(type, handler, { passive: false });
    on("contextmenu", (event) => event.preventDefault());
    on("wheel", (event) => {
      event.preventDefault();
      this.by(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 200, 0.3)), [event.clientX, event.clientY]);
    });
    on("pointerdown", (event) => {
      if (event.isPrimary) this.pointers.clear();
      this.pointers.set(event.pointerId, [event.clientX, event.clientY]);
      if (this.pointers.size > 1) taken();
    });
    on("pointermove", (event) => this.pointers.has(event.pointerId) && this.follow(event));
    for (const type of ["pointerup", "pointercancel"]) on(type, ({ pointerId }) => this.pointers.delete(pointerId));
  }

  follow({ pointerId, clientX, clientY, buttons }) {
    const [before, now] = [this.pointers.get(pointerId), [clientX, clientY]];
    const other = [...this.pointers].find(([id]) => id !== pointerId)?.[1];
    this.pointers.set(pointerId, now);
    if (!other && buttons < 2) return;
    const span = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
    this.offset = this.offset.map((value, axis) => value + (now[axis] - before[axis]) / (other ? 2 : 1));
    this.by(other ? span(now) / span(before) : 1, other?.map((value, axis) => (value + now[axis]) / 2));
  }

  // Shows the same part as another picture's zoom did.
  copy({ scale, offset }) {
    Object.assign(this, { scale, offset });
    this.by(1);
  }

  // Keeps the screen point `about` in its place. A factor of 0 shows the whole picture.
  by(factor, about) {
    const { node, frame } = this.picture;
    const stage = node.getBoundingClientRect();
    const middle = [stage.x + stage.width / 2, stage.y + stage.height / 2];
    const change = Math.min(Math.max(this.scale * factor, 1), MOST) / this.scale;
    node.style.setProperty("--zoom", (this.scale *= change));
    const spare = [frame.offsetWidth - stage.width, frame.offsetHeight - stage.height].map((length) => Math.max(length / 2, 0));
    this.offset = this.offset.map((value, axis) => {
      const fixed = (about ?? middle)[axis] - middle[axis];
      return Math.min(Math.max(fixed + (value - fixed) * change, -spare[axis]), spare[axis]);
    });
    frame.style.translate = this.offset.map((value) => `${value}px`).join(" ");
  }
}
