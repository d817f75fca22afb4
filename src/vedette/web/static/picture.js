// A picture with boxes, zones and lines over it, in the camera's own pixels. It fits the room that it is given.

import { Failure, html, svg } from "./common.js";
import { t } from "./language.js";

const [FONT, TAG, PADDING] = [12, 16, 3]; // screen pixels of a label
const SHAPE = "#7dd3fc";
const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = `600 ${FONT}px ${getComputedStyle(document.body).fontFamily}`;

// Every hue at one perceived lightness, so that no class is hard to see on a dark picture.
const colour = (index) => `oklch(0.84 0.14 ${(95 + Math.max(index, 0) * 137.5) % 360})`;
const clamp = (value, most) => Math.max(Math.min(value, most), 0);

export class Picture {
  constructor(source) {
    this.image = html("img", { alt: "", src: source ?? false });
    this.layer = svg("svg", { preserveAspectRatio: "none" });
    this.frame = html("div", { class: "picture" }, this.image, this.layer);
    this.node = html("div", { class: "stage" }, this.frame);
    new ResizeObserver(() => this.size && this.draw(this.size, this.parts)).observe(this.frame);
  }

  async loaded() {
    await this.image.decode().catch(() => Promise.reject(new Failure(t`The picture could not be loaded.`)));
    return this;
  }

  // Picture pixels per screen pixel, so that text and handles keep their size on a phone.
  get unit() {
    return this.size[0] / (this.frame.clientWidth || 800);
  }

  pointOf(event) {
    const area = this.layer.getBoundingClientRect();
    const shares = [(event.clientX - area.x) / area.width, (event.clientY - area.y) / area.height];
    return shares.map((share, axis) => clamp(share, 1) * this.size[axis]);
  }

  // Black text on a coloured tag, whose lower left corner is at (x, y) unless that would put it outside the picture.
  label(content, x, y, fill) {
    const unit = this.unit;
    const [width, height] = [Math.min((ruler.measureText(content).width + 2 * PADDING) * unit, this.size[0]), TAG * unit];
    const [left, top] = [clamp(x, this.size[0] - width), clamp(y - height, this.size[1] - height)];
    const text = { x: left + PADDING * unit, y: top + FONT * unit, "font-size": FONT * unit };
    return svg("g", { class: "label" },
      svg("path", { d: `M${left} ${top}h${width}v${height}h${-width}z`, fill }),
      svg("text", { ...text, textLength: width - 2 * PADDING * unit, lengthAdjust: "spacingAndGlyphs" }, content));
  }

  box({ label, score, box: [left, top, right, bottom] }, classes, chosen, tagged = true) {
    const stroke = colour(classes.indexOf(label));
    const sides = { x: Math.min(left, right), y: Math.min(top, bottom), width: Math.abs(right - left), height: Math.abs(bottom - top) };
    return [
      svg("path", { d: `M${left} ${top}H${right}V${bottom}H${left}z`, class: "halo" }), // for a bright picture
      svg("rect", { ...sides, stroke, class: chosen ? "chosen" : "" }),
      ...(tagged ? [this.label(score ? `${label} ${score.toFixed(2)}` : label, sides.x, sides.y, stroke)] : []),
    ];
  }

  shape({ name, kind, points, directions }) {
    if (!points.length) return [];
    const corners = points.map(([x, y]) => [x * this.size[0], y * this.size[1]]);
    const outline = svg("polygon", { points: corners.join(" ") });
    if (kind !== "crossing" || corners.length < 2) return [outline, this.label(name, ...corners[0], SHAPE)];
    const [[x, y], [u, v]] = corners;
    const across = Math.abs(v - y) > Math.abs(u - x);
    const arrow = across ? (v > y ? "→" : "←") : u > x ? "↑" : "↓";
    return [outline, this.label(`${name}: ${directions[0]} ${arrow}`, (3 * x + u) / 4, (3 * y + v) / 4, SHAPE)];
  }

  handle([x, y]) {
    return svg("circle", { cx: x, cy: y, r: 6 * this.unit });
  }

  // `parts` returns what lies over the picture. It is called again whenever the picture changes its size on the screen.
  draw(size, parts) {
    Object.assign(this, { size, parts });
    this.node.style.setProperty("--ratio", size[0] / size[1]);
    this.layer.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    this.layer.replaceChildren(...parts().flat());
  }
}
